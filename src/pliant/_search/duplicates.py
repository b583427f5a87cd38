"""The groups of copies in a collection, found without comparing all pairs."""

import math
from collections.abc import Iterator
from numbers import Real

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.installs import import_faiss
from pliant._base.vectors import Floats, Ints
from pliant._search.copies import IDENTICAL, MAX_NEIGHBOURS, CopyTest
from pliant._store.reader import Reader
from pliant._store.vector_cache import VectorCache

_LEAST_SIMILARITY = 0.5
_MIN_CELL_SIZE = 256  # vectors, on average
_TRAINING_PER_CELL = 40  # vectors on which the cells' centres are fitted
_TRAINING_ROUNDS = 5
_CELLS_PER_VECTOR = 3
_BLOCK_SIZE = 1_024


def duplicate_groups(reader: Reader, cache: VectorCache, min_similarity: float | None) -> list[Ints]:
    """Return the groups of images that are linked by a `CopyTest`, or else by a cosine; the largest group first.

    Identical vectors are found by their hashes. The others are put into the few nearest of about √n cells, and only
    vectors of one cell are compared. The time so grows as n√n, and a pair is missed if it shares no cell.
    """
    are_copies = CopyTest(reader, cache)
    min_cosine = are_copies.min_cosine if min_similarity is None else min(_checked(min_similarity), IDENTICAL)

    _, distinct, copy_of = np.unique(cache.hashes, return_index=True, return_inverse=True)
    links = list(enumerate(distinct[copy_of].tolist()))
    for members in _cells(cache, np.sort(distinct)):
        for first, second, cosine in _near_pairs(members, cache.rows(members), min_cosine):
            if min_similarity is not None or are_copies(first, second, cosine):
                links.append((first, second))
    return sorted(_connected(np.array(links), len(cache)), key=len, reverse=True)


def _checked(value: object) -> float:
    if not isinstance(value, Real) or not _LEAST_SIMILARITY <= float(value) <= 1:
        raise PliantError(f"The similarity of copies is a cosine from {_LEAST_SIMILARITY} to 1, not {value!r}.")
    return float(value)


def _cells(cache: VectorCache, indices: Ints) -> list[Ints]:
    """Return the members of each cell of a k-means clustering, in which each vector joins its few nearest cells."""
    faiss = import_faiss()
    cell_count = min(math.isqrt(len(indices)), len(indices) // _MIN_CELL_SIZE)
    if cell_count <= _CELLS_PER_VECTOR:
        return [indices]
    training = np.random.default_rng(0).choice(indices, _TRAINING_PER_CELL * cell_count, replace=False)
    clustering = faiss.Kmeans(cache.dim, cell_count, niter=_TRAINING_ROUNDS, spherical=True)
    clustering.train(cache.rows(np.sort(training)))

    nearest = np.empty((len(indices), _CELLS_PER_VECTOR), np.int64)
    for start in range(0, len(indices), _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        cosines = cache.rows(indices[block]) @ clustering.centroids.T
        nearest[block] = np.argpartition(cosines, -_CELLS_PER_VECTOR, axis=1)[:, -_CELLS_PER_VECTOR:]
    order = np.argsort(nearest.ravel(), kind="stable")
    return np.split(indices[order // _CELLS_PER_VECTOR], np.cumsum(np.bincount(nearest.ravel()))[:-1])


def _near_pairs(indices: Ints, vectors: Floats, min_cosine: float) -> Iterator[tuple[int, int, float]]:
    """Yield each of m images with its few nearest later ones that reach a cosine, and with that cosine."""
    for start in range(0, len(indices), _BLOCK_SIZE):
        cosines = np.triu(vectors[start : start + _BLOCK_SIZE] @ vectors[start:].T, 1)
        for row in np.flatnonzero(cosines.max(axis=1) >= min_cosine).tolist():
            near = np.flatnonzero(cosines[row] >= min_cosine)
            for column in near[np.argsort(-cosines[row, near])[:MAX_NEIGHBOURS]].tolist():
                yield int(indices[start + row]), int(indices[start + column]), float(cosines[row, column])


def _connected(links: Ints, count: int) -> list[Ints]:
    """Return the sets of two or more, among `count` images, that some links (pairs, 2) join."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(links), bool), links.T), shape=(count, count))
    _, components = connected_components(graph, directed=False)
    grouped = np.flatnonzero(np.bincount(components)[components] > 1)
    grouped = grouped[np.argsort(components[grouped], kind="stable")]
    return np.split(grouped, np.flatnonzero(np.diff(components[grouped])) + 1) if len(grouped) else []
