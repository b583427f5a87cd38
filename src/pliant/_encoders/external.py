"""Models that Pliant does not load: a researcher's own object, or a table of the vectors of some texts."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Protocol, runtime_checkable

import numpy as np
from PIL import Image

from pliant._base.errors import MissingTextsError, PliantError, gist
from pliant._base.model import ModelCard, Preprocess
from pliant._base.text import fold_label
from pliant._base.vectors import Floats, Pixels, as_matrix, unit, unit_rows
from pliant._encoders.encoder import Encoder
from pliant._encoders.fingerprint import FINGERPRINT_TEXT, fingerprint_pixels, fingerprinted_card
from pliant._encoders.registry import EXTERNAL
from pliant._encoders.runtime import ImageRunner

ENTRY_POINTS = "pliant.models"

TextTable = Mapping[str, Floats]  # a unit vector (d,) for each text

_IMAGE_SIZE = 224  # pixels, of a model that states none
_BATCH_SIZE = 16  # images


@runtime_checkable
class EmbeddingModel(Protocol):
    """Any object with these two methods can be the `model` of a collection. It needs no base class.

    Each returns an array or a tensor of shape (n, d), which need not be normalised.

    It may also have three attributes. ``name`` is what reports call it, and is by default that of its class.
    ``image_size`` is the side of its input in pixels, by default 224. ``logit_scale`` turns its cosines into logits,
    and is by default 100.
    """

    def embed_images(self, images: list[Image.Image]) -> Any:
        """Embed n upright RGB images. They are not cropped, and only one above three times `image_size` is reduced."""

    def embed_texts(self, texts: list[str]) -> Any:
        """Embed n texts."""


@dataclass
class OwnModel:
    """Runs an `EmbeddingModel` as an `ImageRunner` and on texts, one call at a time, and checks what it returns."""

    model: EmbeddingModel
    label: str = "its own code"
    batch_size: int = _BATCH_SIZE
    streams: int = 1
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @classmethod
    def of(cls, given: Any) -> "OwnModel":
        if isinstance(given, type):
            raise PliantError(f"Give an instance as the model, as in {given.__name__}(), and not its class.")
        if not isinstance(given, EmbeddingModel):
            raise PliantError(
                f"A model is a name, a path, or an object with the methods embed_images and embed_texts, not {given!r}."
            )
        return cls(given)

    @cached_property
    def card(self) -> ModelCard:
        size = getattr(self.model, "image_size", _IMAGE_SIZE)
        if not isinstance(size, Integral) or size < 1:
            raise PliantError(f"A model's image_size is a whole number of pixels, not {size!r}.")
        picture, text = self(fingerprint_pixels(int(size))), self.embed_texts([FINGERPRINT_TEXT])
        if picture.shape != text.shape:
            raise PliantError(f"The model gives images {picture.shape[1]} dimensions, and texts {text.shape[1]}.")

        name = getattr(self.model, "name", None) or type(self.model).__name__.lower()
        logit_scale = getattr(self.model, "logit_scale", None)
        preprocess = Preprocess(int(size), "keep", int(size), "bicubic", mean=(), std=())
        return fingerprinted_card(
            f"{EXTERNAL}{name}", preprocess, logit_scale and float(logit_scale), unit_rows(picture), unit_rows(text)
        )

    def __call__(self, pixels: Pixels) -> Floats:
        return self._run(self.model.embed_images, [Image.fromarray(picture) for picture in pixels], "images")

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        return self._run(self.model.embed_texts, list(texts), "texts")

    def _run(self, embed: Callable[[Any], Any], inputs: list[Any], what: str) -> Floats:
        with self._lock:
            features = as_matrix(embed(inputs))
        if len(features) != len(inputs):
            raise PliantError(f"The model gave {len(features):,} vectors for {len(inputs):,} {what}.")
        return features.astype(np.float32)


def installed_model(name: str) -> OwnModel | None:
    """Return the model that an installed package offers under the name after "external:", if one does."""
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINTS, name=name.removeprefix(EXTERNAL)):
        try:
            loaded = entry.load()
            return OwnModel.of(loaded() if isinstance(loaded, type) else loaded)
        except Exception as error:  # a stranger's code may raise anything
            raise PliantError(f"The installed model {entry.name} cannot be loaded: {gist(error)}.") from error
    return None


class ExternalEncoder(Encoder):
    """Embeds with the user's own model if there is one. Otherwise it can only look texts up in a table.

    Attributes
    ----------
    missing_texts
        Unless it is None, the texts that the table lacks are added to it, and get arbitrary vectors. A whole study can
        so tell all that it needs in one run, whose results are then thrown away.
    """

    def __init__(self, card: ModelCard, given: OwnModel | None, table: Callable[[], TextTable | None]) -> None:
        super().__init__(card)
        self._given = given
        self._table = table
        self.missing_texts: dict[str, None] | None = None

    @cached_property
    def _own(self) -> OwnModel | None:
        return self._given or installed_model(self.card.name)

    @property
    def embeds_any_text(self) -> bool:
        return self._own is not None

    def load(self) -> ModelCard:
        if self._own is None:
            raise PliantError(
                f"The vectors of {self.card.name} were made elsewhere, so Pliant cannot embed images for it. "
                "Open the collection with that model, as in Collection.open(path, model=my_model)."
            )
        card = replace(self._own.card, name=self.card.name)
        if card.contradicts(self.card):
            which = f"has {card.dim} dimensions, and not {self.card.dim}" if card.dim != self.card.dim else "differs"
            raise PliantError(
                f"This is not the model that the vectors of {card.name} were made with: its output {which}. "
                "Use a collection for each model."
            )
        self.pin(card)
        return card

    def image_runner(self, *, bulk: bool = True) -> ImageRunner:
        self.load()
        assert self._own is not None
        return self._own

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        return super().embed_texts(texts) if self.embeds_any_text or not texts else self._look_up(texts)

    def embed_truncating(self, texts: Sequence[str]) -> tuple[Floats, list[str]]:
        """Only the model knows how long a text may be."""
        return self.embed_texts(texts), []

    def _features_of(self, texts: list[str], *, bulk: bool, truncated: bool) -> Floats:
        self.load()
        assert self._own is not None
        return self._own.embed_texts(texts)

    def _look_up(self, texts: Sequence[str]) -> Floats:
        """A text that the table lacks as it is may be there in another case."""
        table = self._table() or {}
        spellings = {text: text for text in texts}
        if not all(text in table for text in texts):
            by_folded = {fold_label(text): text for text in table}
            spellings |= {text: by_folded.get(fold_label(text), text) for text in texts if text not in table}
        missing = [text for text, spelling in spellings.items() if spelling not in table]
        if not missing:
            return np.stack([table[spellings[text]] for text in texts])
        if self.missing_texts is None:
            raise MissingTextsError.of(self.card.name, missing)
        self.missing_texts |= dict.fromkeys(missing)
        rng = np.random.default_rng(len(self.missing_texts))
        return unit(rng.standard_normal((len(texts), self.card.dim or 1), np.float32))
