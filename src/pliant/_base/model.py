"""What identifies an embedding space. Collections store this; encoders produce it."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
from PIL import Image

from pliant._base.vectors import Floats, Pixels

_MOST_ELONGATED = 32
_FINGERPRINT_KEY = "witness"  # what stored files call the fingerprint


@dataclass(frozen=True)
class Preprocess:
    """How a picture becomes the model's square input.

    `squash` ignores the aspect ratio; `crop` scales the short side to `resize` and takes the
    centre; `pad` scales the long side and fills the rest with black.
    """

    size: int
    fit: Literal["squash", "crop", "pad"]
    resize: int
    resample: str
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @property
    def decode_size(self) -> int:
        """A photo may be decoded this small: its vector barely moves, and decoding is many times faster."""
        return 3 * self.resize

    def pixels(self, image: Image.Image) -> Pixels:
        """An RGB image as (size, size, 3) bytes. Scaling by `mean` and `std` is the model's first step."""
        if self.fit == "squash":
            scaled = (self.resize, self.resize)
        elif self.fit == "crop":
            side = min(image.size)
            if max(image.size) > _MOST_ELONGATED * side:  # scaling a whole sliver up could take gigabytes
                image = _centre(image, *(min(length, 3 * side) for length in image.size))
            scaled = (self.resize * image.width // side, self.resize * image.height // side)
        else:
            ratio = self.resize / max(image.size)
            scaled = (max(1, round(image.width * ratio)), max(1, round(image.height * ratio)))
        image = image.resize(scaled, Image.Resampling[self.resample.upper()])
        return np.asarray(_centre(image, self.size, self.size))


def _centre(image: Image.Image, width: int, height: int) -> Image.Image:
    left, top = int((image.width - width) / 2), int((image.height - height) / 2)
    return image.crop((left, top, left + width, top + height))


@dataclass(frozen=True)
class ModelCard:
    """A model's name and what is known of it so far.

    `fingerprint` is the float32 embedding of a fixed picture followed by that of a fixed text. It tells
    sets of weights apart whatever their file format, location or library version.
    """

    name: str
    dim: int | None = None
    preprocess: Preprocess | None = None
    logit_scale: float | None = None
    fingerprint: tuple[float, ...] | None = None

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self)
        fields[_FINGERPRINT_KEY] = fields.pop("fingerprint")
        return fields

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "ModelCard":
        fields = dict(fields)
        fingerprint = fields.pop(_FINGERPRINT_KEY)
        steps = fields["preprocess"]
        if steps:
            steps = Preprocess(**{**steps, "mean": tuple(steps["mean"]), "std": tuple(steps["std"])})
        return cls(**{**fields, "preprocess": steps, "fingerprint": fingerprint and tuple(fingerprint)})

    def contradicts(self, other: "ModelCard") -> bool:
        """Whether something that both cards know shows them to be different models."""
        for mine, theirs in ((self.dim, other.dim), (self.preprocess, other.preprocess)):
            if mine and theirs and mine != theirs:
                return True
        if self.fingerprint is None or other.fingerprint is None:
            return False
        return not agree(np.reshape(self.fingerprint, (2, -1)), np.reshape(other.fingerprint, (2, -1)), 0.9999)


def agree(first: Floats, second: Floats, cosine: float) -> bool:
    """Whether corresponding unit vectors all reach `cosine`. NaN never does."""
    return bool(np.all(np.sum(first * second, axis=-1) >= cosine))
