"""What identifies an embedding space. Collections store this; encoders produce it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
from PIL import Image

from pliant._base.vectors import Floats, Pixels

# The same weights reach this cosine with themselves in float32, whatever the runtime, library version or CPU.
SAME_WEIGHTS_COSINE = 0.9999

_DECODE_FACTOR = 3  # a photo is decoded at no less than this many times the size that it is then scaled to
_MAX_ASPECT_RATIO = 32  # a longer strip is cropped before it is scaled, since scaling it whole could take gigabytes
_CROPPED_ASPECT_RATIO = 3  # of what is kept of such a strip

Fit = Literal["squash", "crop", "pad", "keep"]


@dataclass(frozen=True)
class Preprocess:
    """How a picture becomes the model's square input of `size` pixels a side.

    `squash` ignores the aspect ratio; `crop` scales the short side to `resize` and takes the
    centre; `pad` scales the long side and fills the rest with black. `keep` leaves all that to a
    user's own model, and only reduces a picture whose short side is above `decode_size`.
    """

    size: int
    fit: Fit
    resize: int
    resample: str  # the name of a Pillow filter, such as "bicubic"
    mean: tuple[float, ...]  # of each channel, on a scale of 0 to 1
    std: tuple[float, ...]

    @property
    def decode_size(self) -> int:
        """A photo may be decoded this small: its vector barely moves, and decoding is many times faster."""
        return _DECODE_FACTOR * self.resize

    @property
    def is_sound(self) -> bool:
        """Whether its settings are such as a model has. Those read from a damaged file may not be."""
        return self.fit in get_args(Fit) and self.resample.upper() in Image.Resampling.__members__ and self.size > 0

    def pixels(self, image: Image.Image) -> Pixels:
        """Return an RGB image as (size, size, 3) bytes. The model itself applies `mean` and `std`."""
        if self.fit == "keep":
            return np.asarray(image.reduce(max(min(image.size) // self.decode_size, 1)))
        if self.fit == "squash":
            width = height = self.resize
        elif self.fit == "crop":
            image = _shorten_strip(image)
            short_side = min(image.size)
            width = self.resize * image.width // short_side
            height = self.resize * image.height // short_side
        else:
            ratio = self.resize / max(image.size)
            width = max(1, round(image.width * ratio))
            height = max(1, round(image.height * ratio))
        image = image.resize((width, height), Image.Resampling[self.resample.upper()])
        return np.asarray(_centre_crop(image, self.size, self.size))


def _shorten_strip(image: Image.Image) -> Image.Image:
    """Return the middle of a very long and thin image, and any other image as it is."""
    short_side = min(image.size)
    if max(image.size) <= _MAX_ASPECT_RATIO * short_side:
        return image
    long_side = _CROPPED_ASPECT_RATIO * short_side
    return _centre_crop(image, min(image.width, long_side), min(image.height, long_side))


def _centre_crop(image: Image.Image, width: int, height: int) -> Image.Image:
    """Return the middle of an image. Where the image is smaller than the crop, Pillow pads it with black."""
    left = int((image.width - width) / 2)
    top = int((image.height - height) / 2)
    return image.crop((left, top, left + width, top + height))


@dataclass(frozen=True)
class ModelCard:
    """A model's name and what is known of it so far.

    `fingerprint` is the float32 embedding of a fixed picture followed by that of a fixed text. It tells
    sets of weights apart whatever their file format, location or library version. `fast` says that images are
    embedded by the model's fast mode. The fingerprint is always that of the exact model.
    """

    name: str
    dim: int | None = None
    preprocess: Preprocess | None = None
    logit_scale: float | None = None
    fingerprint: tuple[float, ...] | None = None
    fast: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Return the card in the form that files store as JSON."""
        return asdict(self)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "ModelCard":
        """Undo `to_dict`."""
        fields = dict(fields)
        fingerprint = fields["fingerprint"]
        fields["fingerprint"] = tuple(map(float, fingerprint)) if fingerprint else None
        if stored := fields["preprocess"]:
            settings = {**stored, "mean": tuple(stored["mean"]), "std": tuple(stored["std"])}
            fields["preprocess"] = Preprocess(**settings)
        if not (isinstance(fields["name"], str) and isinstance(fields.get("dim"), int | None)):
            raise TypeError("a model's name is a text, and its dimensions a whole number")
        return cls(**fields)

    def contradicts(self, other: "ModelCard") -> bool:
        """Return whether something that both cards know shows them to be different models."""
        if self.dim and other.dim and self.dim != other.dim:
            return True
        if self.preprocess and other.preprocess and self.preprocess != other.preprocess:
            return True
        if self.fingerprint is None or other.fingerprint is None:
            return False
        return not same_fingerprint(self.fingerprint_array, other.fingerprint_array)

    @cached_property
    def fingerprint_array(self) -> Floats:
        """The fingerprint in the form in which every search compares it."""
        return np.array(self.fingerprint)


def same_fingerprint(first: Sequence[float] | Floats, second: Sequence[float] | Floats) -> bool:
    """Return whether two flat fingerprints come from the same weights. Those of different lengths never do."""
    if len(first) != len(second):
        return False
    return agree(fingerprint_vectors(first), fingerprint_vectors(second), SAME_WEIGHTS_COSINE)


def fingerprint_vectors(fingerprint: Sequence[float] | Floats) -> Floats:
    """Return a flat fingerprint as a (2, d) array: the unit vector of the picture, then that of the text."""
    return np.reshape(fingerprint, (2, -1))


def agree(first: Floats, second: Floats, cosine: float) -> bool:
    """Return whether every pair of corresponding unit vectors has at least this cosine. NaN never does."""
    return bool(np.all(np.sum(first * second, axis=-1) >= cosine))
