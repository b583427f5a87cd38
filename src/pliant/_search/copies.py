"""Whether two images are copies: the same picture, perhaps resized, re-encoded or brightened.

Vectors alone cannot tell. A re-encoded photo may lie further from its original than another photo of the same
thing does. So vectors only propose a pair, and small thumbnails decide, wherever both files can be read.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from pliant._base.cache import SharedCache
from pliant._base.vectors import Floats
from pliant._search.concepts.projection import directions
from pliant._sources.pictures import thumbnail
from pliant._store.reader import Reader
from pliant._store.vector_cache import VectorCache

# Cosines of two vectors.
IDENTICAL = 0.9999
COPY_WITHOUT_PIXELS = 0.98
WORTH_A_LOOK = 0.88

MAX_NEIGHBOURS = 5  # of an image, that are tested as its copies

_MIN_CORRELATION = 0.992  # of two thumbnails
_DECODED_SIDE = 96  # pixels; a JPEG is decoded at about this size, which is fast
_THUMBNAIL_SIZE = (24, 24)
_CACHED_THUMBNAILS = 16_384
_FIRST_CAPACITY = 64  # hits


class CopyTest:
    """Tests pairs of a collection's images, which are given by their indices."""

    def __init__(self, reader: Reader, cache: VectorCache) -> None:
        self._reader = reader
        self._cache = cache
        self._thumbnails = SharedCache[int, Floats | None](_CACHED_THUMBNAILS)
        self.min_cosine = WORTH_A_LOOK if reader.sources() else COPY_WITHOUT_PIXELS

    def __call__(self, first: int, second: int, cosine: float) -> bool:
        if not self.min_cosine <= cosine < IDENTICAL:
            return cosine >= IDENTICAL
        pixels = [self._thumbnail(first), self._thumbnail(second)]
        if pixels[0] is None or pixels[1] is None:
            return cosine >= COPY_WITHOUT_PIXELS
        return float(pixels[0] @ pixels[1]) >= _MIN_CORRELATION

    def _thumbnail(self, index: int) -> Floats | None:
        return self._thumbnails.get_or_make(index, lambda: self._read_thumbnail(index))

    def _read_thumbnail(self, index: int) -> Floats | None:
        """Return an image's pixels less their mean colour, as a unit vector. Scenes are slow to read, and have none."""
        (item,) = self._reader.describe([int(self._cache.items[index])])
        image = None if item.picture is None or item.picture.scene else thumbnail(item.picture, _DECODED_SIDE)
        if image is None:
            return None
        pixels = np.asarray(image.resize(_THUMBNAIL_SIZE, Image.Resampling.BOX), np.float32)
        return directions((pixels - pixels.mean(axis=(0, 1))).ravel())


class CopyFilter:
    """Takes a search's hits from the best down, and accepts each that is no copy of an example or of an earlier one.

    A copy of a copy is passed over too, as it would be in the same group.
    """

    def __init__(self, reader: Reader, cache: VectorCache, examples: Sequence[int]) -> None:
        self._cache = cache
        self._are_copies = CopyTest(reader, cache)
        self._indices: list[int] = []
        self._vectors = np.empty((_FIRST_CAPACITY, cache.dim), np.float32)
        for item in examples:
            self.accept(item)

    def accept(self, item: int) -> bool:
        indices = self._cache.find([item])
        (index,) = indices.tolist()
        (vector,) = self._cache.rows(indices)
        cosines = self._vectors[: len(self._indices)] @ vector
        nearest = np.argsort(-cosines)[:MAX_NEIGHBOURS].tolist()
        is_copy = any(self._are_copies(index, self._indices[row], float(cosines[row])) for row in nearest)
        if cosines.max(initial=0) < IDENTICAL:
            self._remember(index, vector)
        return not is_copy

    def _remember(self, index: int, vector: Floats) -> None:
        if len(self._indices) == len(self._vectors):
            self._vectors = np.concatenate([self._vectors, np.empty_like(self._vectors)])
        self._vectors[len(self._indices)] = vector
        self._indices.append(index)
