"""A loaded torch model behind one interface, whichever library built it."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
import transformers

from pliant._base.model import ModelCard, Preprocess
from pliant._encoders.fingerprint import FINGERPRINT_TEXT, fingerprint_pixels, fingerprinted_card
from pliant._encoders.tokenizer import PADDING, PortableTokenizer, Tokenize, token_matrix


class ImageTower(torch.nn.Module):
    """Maps (n, size, size, 3) bytes to (n, d) features.

    `features` takes normalised (n, 3, size, size) floats. `model` is kept so that its weights belong to this
    module, and move with it to a device or into a trace.
    """

    def __init__(self, model: Any, features: Callable[[Any], Any], preprocess: Preprocess) -> None:
        super().__init__()
        self.model = model
        self.features = features
        self.register_buffer("mean", 255 * torch.tensor(preprocess.mean).view(3, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(preprocess.std).view(3, 1, 1))

    def forward(self, pixels: Any) -> Any:
        channels_first = pixels.permute(0, 3, 1, 2).float()
        return self.features((channels_first - self.mean) / self.std)


class TextTower(torch.nn.Module):
    """Maps (n, context) tokens, filled out with `PADDING`, to (n, d) features.

    `features` takes tokens that are padded with the model's own `pad_token`, and their attention mask.
    """

    def __init__(self, model: Any, features: Callable[[Any, Any], Any], pad_token: int) -> None:
        super().__init__()
        self.model = model
        self.features = features
        self.pad_token = pad_token

    def forward(self, tokens: Any) -> Any:
        is_padding = tokens == PADDING
        padded = tokens.masked_fill(is_padding, self.pad_token)
        attention_mask = (~is_padding).long()
        return self.features(padded, attention_mask)


@dataclass
class Towers:
    """The two halves of a model, with what is needed to prepare their inputs."""

    name: str
    image: ImageTower
    text: TextTower
    preprocess: Preprocess
    context: int  # the most tokens that a text may have
    logit_scale: float | None
    tokenize: Tokenize  # the library's own
    portable: PortableTokenizer | None  # its equivalent without the library, if there is one

    @cached_property
    def card(self) -> ModelCard:
        """The full card. Read it first while the model is on the CPU, so that the fingerprint is always in float32."""
        pixels = fingerprint_pixels(self.preprocess.size)
        tokens = token_matrix([FINGERPRINT_TEXT], self.tokenize, self.context)
        with torch.no_grad():
            image_features = self.image(torch.from_numpy(pixels)).numpy()
            text_features = self.text(torch.from_numpy(tokens)).numpy()
        return fingerprinted_card(self.name, self.preprocess, self.logit_scale, image_features, text_features)


def logit_scale_of(model: Any) -> float | None:
    """Return the factor by which the model's training loss multiplied cosines, if it has one."""
    return model.logit_scale.exp().item() if hasattr(model, "logit_scale") else None


@contextmanager
def quiet() -> Iterator[None]:
    """Hide the libraries' load reports and tracing warnings: whatever matters in them is checked here."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    previous_hook = transformers.logging.set_tqdm_hook(_disabled_progress_bar)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        transformers.logging.set_verbosity(verbosity)
        transformers.logging.set_tqdm_hook(previous_hook)


def _disabled_progress_bar(make_bar: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    options = {**options, "disable": True}
    return make_bar(*args, **options)
