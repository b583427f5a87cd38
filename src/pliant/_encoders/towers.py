"""A loaded torch model behind one interface, whichever library built it."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
import transformers

from pliant._base.model import ModelCard, Preprocess
from pliant._base.vectors import unit
from pliant._encoders.fingerprint import FINGERPRINT_TEXT, fingerprint_pixels
from pliant._encoders.tokenizer import PADDING, PortableTokenizer, Tokenize, token_matrix


class ImageTower(torch.nn.Module):
    """(n, size, size, 3) bytes to (n, d) features."""

    def __init__(self, model: Any, features: Callable[[Any], Any], steps: Preprocess) -> None:
        super().__init__()
        self.model, self.features = model, features
        self.register_buffer("mean", 255 * torch.tensor(steps.mean).view(3, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(steps.std).view(3, 1, 1))

    def forward(self, pixels: Any) -> Any:
        return self.features((pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std)


class TextTower(torch.nn.Module):
    """(n, context) tokens, filled out with `PADDING`, to (n, d) features."""

    def __init__(self, model: Any, features: Callable[[Any, Any], Any], pad_token: int) -> None:
        super().__init__()
        self.model, self.features, self.pad_token = model, features, pad_token

    def forward(self, tokens: Any) -> Any:
        padding = tokens == PADDING
        return self.features(tokens.masked_fill(padding, self.pad_token), (~padding).long())


@dataclass
class Towers:
    name: str
    image: ImageTower
    text: TextTower
    preprocess: Preprocess
    context: int
    logit_scale: float | None
    tokenize: Tokenize  # the library's own
    portable: PortableTokenizer | None

    @cached_property
    def card(self) -> ModelCard:
        """First read while the model is on the CPU, so that the fingerprint is in float32 everywhere."""
        with torch.no_grad():
            image = self.image(torch.from_numpy(fingerprint_pixels(self.preprocess.size)))
            text = self.text(torch.from_numpy(token_matrix([FINGERPRINT_TEXT], self.tokenize, self.context)))
        fingerprint = unit(np.concatenate([image.numpy(), text.numpy()]))
        card = ModelCard(self.name, fingerprint.shape[1], self.preprocess, self.logit_scale)
        return replace(card, fingerprint=tuple(fingerprint.ravel().tolist()))


def logit_scale_of(model: Any) -> float | None:
    """The factor by which the model's training loss multiplied cosines."""
    return model.logit_scale.exp().item() if hasattr(model, "logit_scale") else None


@contextmanager
def quiet() -> Iterator[None]:
    """Hide the libraries' load reports and tracing warnings: whatever matters in them is checked here."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    hook = transformers.logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **{**options, "disable": True}))
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        transformers.logging.set_verbosity(verbosity)
        transformers.logging.set_tqdm_hook(hook)
