"""Images that are the same or nearly so: their groups in a collection, and one of each among a search's hits."""

import math
from collections.abc import Iterator
from numbers import Real

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats, Ints
from pliant._store.vector_cache import VectorCache

MIN_SIMILARITY = 0.98  # the default cosine from which two images count as copies

_LEAST_SIMILARITY = 0.5
_ROUNDING = 1e-5  # so that identical vectors pass a limit of one
_MIN_CELL_SIZE = 256  # vectors, on average
_TRAINING_PER_CELL = 40  # vectors on which the cells' centres are fitted
_TRAINING_ROUNDS = 5
_CELLS_PER_VECTOR = 3
_BLOCK_SIZE = 1_024


def checked_similarity(value: object) -> float:
    if not isinstance(value, Real) or not _LEAST_SIMILARITY <= float(value) <= 1:
        raise PliantError(f"The similarity of copies is a cosine from {_LEAST_SIMILARITY} to 1, not {value!r}.")
    return float(value)


def duplicate_groups(cache: VectorCache, min_similarity: float) -> list[Ints]:
    """Return the groups of two images or more that are linked by cosines of at least `min_similarity`, largest first.

    Identical vectors are found by their hashes. The others are put into the few nearest of about √n cells, and only
    vectors of one cell are compared. The time so grows as n√n, and a pair is missed only if it shares no cell.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    _, distinct, copy_of = np.unique(cache.hashes, return_index=True, return_inverse=True)
    links = [np.array([np.arange(len(cache)), distinct[copy_of]])]
    for members in _cells(cache, np.sort(distinct)):
        links += [members[pairs] for pairs in _links(cache.rows(members), min_similarity - _ROUNDING)]

    first, second = np.concatenate(links, axis=1)
    graph = coo_array((np.ones(len(first), bool), (first, second)), shape=(len(cache), len(cache)))
    _, components = connected_components(graph, directed=False)
    grouped = np.flatnonzero(np.bincount(components)[components] > 1)
    grouped = grouped[np.argsort(components[grouped], kind="stable")]
    groups = np.split(grouped, np.flatnonzero(np.diff(components[grouped])) + 1) if len(grouped) else []
    return sorted(groups, key=len, reverse=True)


def _cells(cache: VectorCache, indices: Ints) -> list[Ints]:
    """Return the members of each cell of a k-means clustering, in which each vector joins its few nearest cells."""
    import faiss

    cell_count = min(math.isqrt(len(indices)), len(indices) // _MIN_CELL_SIZE)
    if cell_count <= _CELLS_PER_VECTOR:
        return [indices]
    training = np.random.default_rng(0).choice(indices, _TRAINING_PER_CELL * cell_count, replace=False)
    clustering = faiss.Kmeans(cache.vectors.shape[1], cell_count, niter=_TRAINING_ROUNDS, spherical=True)
    clustering.train(cache.rows(np.sort(training)))

    nearest = np.empty((len(indices), _CELLS_PER_VECTOR), np.int64)
    for start in range(0, len(indices), _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        cosines = cache.rows(indices[block]) @ clustering.centroids.T
        nearest[block] = np.argpartition(cosines, -_CELLS_PER_VECTOR, axis=1)[:, -_CELLS_PER_VECTOR:]
    order = np.argsort(nearest.ravel(), kind="stable")
    return np.split(indices[order // _CELLS_PER_VECTOR], np.cumsum(np.bincount(nearest.ravel()))[:-1])


def _links(vectors: Floats, min_similarity: float) -> Iterator[Ints]:
    """Yield (2, pairs) rows of some vectors (m, d): enough links to join all that are similar, up to m at a time."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    for start in range(0, len(vectors), _BLOCK_SIZE):
        rows, columns = np.nonzero(vectors[start : start + _BLOCK_SIZE] @ vectors[start:].T >= min_similarity)
        is_pair = rows < columns
        if is_pair.any():
            size = len(vectors) - start
            graph = coo_array((is_pair[is_pair], (rows[is_pair], columns[is_pair])), shape=(size, size))
            _, components = connected_components(graph, directed=False)
            leaders = np.unique(components, return_index=True)[1][components]
            followers = np.flatnonzero(leaders != np.arange(size))
            yield start + np.array([followers, leaders[followers]])


class CopyFilter:
    """Takes hits from the best to the worst, and accepts each that is no copy of an example or of an earlier one.

    A copy of a copy is passed over too, as it would be in the same group.
    """

    def __init__(self, cache: VectorCache, examples: Floats) -> None:
        self._cache = cache
        self._seen = np.zeros((max(2 * len(examples), _MIN_CELL_SIZE), cache.vectors.shape[1]), np.float32)
        self._count = len(examples)
        if len(examples):
            self._seen[: len(examples)] = examples

    def accept(self, item: int) -> bool:
        (vector,) = self._cache.rows(self._cache.find([item]))
        best = (self._seen[: self._count] @ vector).max(initial=0)
        if best < 1 - _ROUNDING:
            if self._count == len(self._seen):
                self._seen = np.concatenate([self._seen, np.empty_like(self._seen)])
            self._seen[self._count] = vector
            self._count += 1
        return bool(best < MIN_SIMILARITY)
