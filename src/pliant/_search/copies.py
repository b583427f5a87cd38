"""Whether two photos are copies: the same picture, perhaps resized, re-encoded, brightened, turned or mirrored.

Embeddings cannot tell, and nor can small thumbnails: one shirt in two colours, or two invoices on one form, are alike
in both. So miniatures only propose a pair, and the files themselves decide, by their largest local difference.
"""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
from PIL import Image

from pliant._base.cache import SharedCache
from pliant._base.files import content_hash
from pliant._base.miniatures import LUMA, ORIENTATIONS, correlations_by_orientation, oriented, signature
from pliant._base.scene import Picture
from pliant._base.vectors import Floats
from pliant._io.images import is_one_frame, read_image, read_transparency
from pliant._io.pictures import read_miniature, resize_to_fit
from pliant._store.reader import Reader
from pliant._store.vector_cache import VectorCache

Planes = list[Image.Image]  # a picture, and any transparency
Seen = TypeVar("Seen")

SIMILAR = 0.98  # the cosine of two embeddings from which items that are no photos are grouped
WORTH_A_LOOK = 0.95  # the cosine of two photos' signatures
MAX_NEIGHBOURS = 5  # of an image, that are tested as its copies

_MIN_CORRELATION = 0.99  # of two miniatures, from which the files are read
_COMPARED_SIDE = 1024  # pixels, at most. A page's print is still legible
_MAX_ASPECT_CHANGE = 1.04
_MAX_GAIN = 1.35  # by which one copy may be brighter than the other
_NEARLY_WHITE = 245  # of 255. A pixel above this may be clipped, and so tells nothing of the gain

# Each is the radius of a Gaussian blur in pixels, and the most levels by which two copies differ anywhere after it.
# They lie above what JPEG at quality 60 and resizing leave, and below one changed digit, or navy against teal.
_BRIGHTNESS_LIMITS = ((1, 20), (3, 8))
_COLOUR_LIMITS = ((3, 12), (6, 4))

_CACHED_IMAGES = 16
_FIRST_CAPACITY = 64  # hits


class Photo:
    """An item's file, which is read only as far as a comparison needs.

    Attributes
    ----------
    miniature
        That of its picture when it was indexed.
    """

    def __init__(self, item: int, path: Path, miniature: bytes, images: SharedCache[Path, Planes | None]) -> None:
        self.item = item
        self.path = path
        self.miniature = miniature
        self._images = images

    @cached_property
    def digest(self) -> bytes | None:
        """The SHA-256 of the file as it is now, which may not be as it was indexed."""
        try:
            return content_hash(self.path)
        except OSError:
            return None

    @property
    def planes(self) -> Planes | None:
        return self._images.get_or_make(self.path, lambda: _read_whole(self.path))


class Photos:
    """Finds a collection's photos. They share a small cache of decoded images."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._images = SharedCache[Path, Planes | None](_CACHED_IMAGES)

    def among(self, items: Sequence[int]) -> list[Photo]:
        """Return those of some items that are photos on the disk now, and no tiles or imported vectors."""
        photos = []
        for item, record in zip(items, self._reader.describe(items), strict=True):
            if record.is_photo and record.path and os.path.isfile(record.path):  # noqa: PTH113 (it never raises)
                miniature = self._reader.miniature(item) or read_miniature(Picture(str(record.path)))
                photos += [Photo(item, record.path, miniature, self._images)] if miniature else []
        return photos

    def all(self) -> list[Photo]:
        return self.among([item for item, _ in self._reader.photos()])


def are_copies(first: Photo, second: Photo) -> bool:
    correlations = correlations_by_orientation(first.miniature, second.miniature)
    likely = [ORIENTATIONS[index] for index in np.argsort(-correlations) if correlations[index] >= _MIN_CORRELATION]
    if not likely:
        return False
    if first.miniature == second.miniature and first.digest == second.digest is not None:
        return True
    first_planes, second_planes = first.planes, second.planes
    if first_planes is None or second_planes is None or len(first_planes) != len(second_planes):
        return False
    pairs = list(zip(first_planes, second_planes, strict=True))
    return any(all(is_same_picture(one, oriented(other, turn)) for one, other in pairs) for turn in likely)


def _read_whole(path: Path) -> Planes | None:
    """Return all that a file shows: its picture, and any transparency, which may hold a white drawing.

    It is None if the file cannot be read or has further frames, which may differ.
    """
    try:
        if not is_one_frame(path):
            return None
        planes = [read_image(path, _COMPARED_SIDE), read_transparency(path)]
    except (ValueError, OSError):
        return None
    return [resize_to_fit(one, _COMPARED_SIDE) if max(one.size) > _COMPARED_SIDE else one for one in planes if one]


def is_same_picture(first: Image.Image, second: Image.Image) -> bool:
    """Whether two RGB images differ nowhere by more than resizing, compression and a change of brightness explain."""
    aspect_change = (first.width / first.height) / (second.width / second.height)
    if not 1 / _MAX_ASPECT_CHANGE <= aspect_change <= _MAX_ASPECT_CHANGE:
        return False
    smaller, larger = sorted((first, second), key=lambda image: image.size)
    if have_same_pixels(smaller, larger.resize(smaller.size, Image.Resampling.LANCZOS)):
        return True
    # Reducing by a whole factor pads an odd side, which shifts the picture by a part of a pixel.
    reduced = larger.reduce(round(larger.width / smaller.width))
    return reduced.size == smaller.size != larger.size and have_same_pixels(smaller, reduced)


def have_same_pixels(first: Image.Image, second: Image.Image) -> bool:
    darker, brighter = sorted((np.asarray(image, np.float32) for image in (first, second)), key=np.mean)
    differences = brighter - np.minimum(darker * _gain(darker, brighter), 255)
    brightness = (differences @ LUMA)[..., None]
    return _is_within(brightness, _BRIGHTNESS_LIMITS) and _is_within(differences - brightness, _COLOUR_LIMITS)


def _gain(darker: Floats, brighter: Floats) -> float:
    """Return the factor by which one picture (height, width, 3) may be a brightened copy of another.

    It is 1 for a thing on a white ground, since a paler thing on the same ground would look just like such a copy.
    """
    is_telling = brighter.max(axis=2) < _NEARLY_WHITE
    is_on_white = np.median(darker.min(axis=2)) >= _NEARLY_WHITE
    if is_on_white or not is_telling.any():
        return 1
    return float(np.clip(brighter[is_telling].sum() / (darker[is_telling].sum() + 1), 1, _MAX_GAIN))


def _is_within(differences: Floats, limits: Sequence[tuple[int, int]]) -> bool:
    """Whether some differences (height, width, channels) stay under each limit after its blur."""
    from scipy.ndimage import gaussian_filter

    return all(np.abs(gaussian_filter(differences, (radius, radius, 0))).max() <= most for radius, most in limits)


class CopyFilter:
    """Takes a search's hits from the best down, and accepts each that is no copy of an example or of an earlier one.

    A copy of a copy is passed over too. Items that are no photos are compared by their embeddings.
    """

    def __init__(self, reader: Reader, cache: VectorCache, examples: Sequence[int]) -> None:
        self._cache = cache
        self._finder = Photos(reader)
        self._photos = _Seen[Photo]()
        self._others = _Seen[int]()
        for item in examples:
            self.accept(item)

    def accept(self, item: int) -> bool:
        for photo in self._finder.among([item]):
            alike = self._photos.add(photo, signature(photo.miniature), WORTH_A_LOOK)
            return not any(are_copies(photo, other) for other in alike)
        (vector,) = self._cache.rows(self._cache.find([item]))
        return not self._others.add(item, vector, SIMILAR)


class _Seen(Generic[Seen]):
    """A growing list of items with a unit vector each."""

    def __init__(self) -> None:
        self._items: list[Seen] = []
        self._vectors = np.empty((0, 0), np.float32)

    def add(self, item: Seen, vector: Floats, min_cosine: float) -> list[Seen]:
        """Add an item, and return the few earlier ones that are nearest to it, if they reach a cosine."""
        count = len(self._items)
        if count == len(self._vectors):
            self._vectors = np.resize(self._vectors, (max(2 * count, _FIRST_CAPACITY), len(vector)))
        cosines = self._vectors[:count] @ vector
        nearest = [self._items[row] for row in np.argsort(-cosines)[:MAX_NEIGHBOURS] if cosines[row] >= min_cosine]
        self._vectors[count] = vector
        self._items.append(item)
        return nearest
