"""Finding the pairs of near vectors, and of related photos, without comparing all pairs."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal

import numpy as np

from pliant._base.installs import import_faiss
from pliant._base.miniatures import signature
from pliant._base.vectors import Floats, Ints
from pliant._curation.crops import edit_between, likely_places
from pliant._search.copies import MAX_NEIGHBOURS, WORTH_A_LOOK, Photo, are_copies

Kind = Literal["identical", "same picture", "cropped", "nearly the same", "similar"]  # from the closest to the loosest
Rows = Callable[[Ints], Floats]  # from indices (m,) to their unit vectors (m, d)
Pair = tuple[int, int]

_CROP_COSINE = 0.8  # of two photos' embeddings or signatures, from which one may be cut from the other
_MIN_CELL_SIZE = 256  # vectors, on average
_TRAINING_PER_CELL = 40  # vectors on which the cells' centres are fitted
_TRAINING_ROUNDS = 5
_CELLS_PER_VECTOR = 3
_BLOCK_SIZE = 1_024


def kind_between(whole: Photo, other: Photo) -> Kind | None:
    """Return how a photo is related to another, from which it may be cut."""
    if are_copies(whole, other):
        return "identical" if whole.digest == other.digest else "same picture"
    (place,) = likely_places(whole, [other])
    return None if place is None else edit_between(whole, other, place)


def related_photos(photos: Sequence[Photo], embeddings: Rows | None, split: int | None = None) -> dict[Pair, Kind]:
    """Return the pairs of related photos by their indices. Of a cropped pair, the whole comes first.

    With a `split`, a pair has one photo before that index, and one from it on.
    """
    signatures = np.array([signature(photo.miniature) for photo in photos])
    _, first_alike, alike = np.unique([photo.miniature for photo in photos], return_index=True, return_inverse=True)
    indices = np.arange(len(photos))
    candidates: set[Pair] = set()
    if split is None:  # many equal files would crowd out all other neighbours, so the first stands for them
        candidates |= {(first, index) for index, first in enumerate(first_alike[alike].tolist()) if first != index}
        indices = np.sort(first_alike)
    candidates |= near_pairs(signatures.__getitem__, indices, _CROP_COSINE, split)
    if embeddings is not None:
        candidates |= near_pairs(embeddings, indices, _CROP_COSINE, split)

    related: dict[Pair, Kind] = {}
    unrelated = []
    for first, second in sorted(candidates):
        if signatures[first] @ signatures[second] >= WORTH_A_LOOK and are_copies(photos[first], photos[second]):
            related[first, second] = "identical" if photos[first].digest == photos[second].digest else "same picture"
        else:
            unrelated.append((first, second))
    return related | _edited(photos, unrelated)


def _edited(photos: Sequence[Photo], candidates: Iterable[Pair]) -> dict[Pair, Kind]:
    """Try each photo of a pair as the whole. All crops of one miniature are tried on all of its partners at once."""
    partners = defaultdict(list)
    for first, second in candidates:
        partners[first].append(second)
        partners[second].append(first)
    edits: dict[Pair, Kind] = {}
    for whole, parts in partners.items():
        for part, place in zip(parts, likely_places(photos[whole], [photos[part] for part in parts]), strict=True):
            if place is None or edits.get((part, whole)) == "cropped":
                continue
            if edit := edit_between(photos[whole], photos[part], place):
                edits.pop((part, whole), None)
                edits[whole, part] = edit
    return edits


def near_pairs(rows: Rows, indices: Ints, min_cosine: float, split: int | None = None) -> set[Pair]:
    """Return each of some vectors with its few nearest that reach a cosine. `split` is as for `related_photos`.

    Each vector is put into the few nearest of about √n cells, and only vectors of one cell are compared. The time so
    grows as n√n, and a pair is missed if it shares no cell.
    """
    if len(indices) < 2:
        return set()
    return {pair for cell in _cells(rows, indices) for pair in _near_in_cell(cell, rows(cell), min_cosine, split)}


def _cells(rows: Rows, indices: Ints) -> list[Ints]:
    """Return the members of each cell of a k-means clustering, in which each vector joins its few nearest cells."""
    faiss = import_faiss()
    cell_count = min(math.isqrt(len(indices)), len(indices) // _MIN_CELL_SIZE)
    if cell_count <= _CELLS_PER_VECTOR:
        return [indices]
    training = rows(np.sort(np.random.default_rng(0).choice(indices, _TRAINING_PER_CELL * cell_count, replace=False)))
    clustering = faiss.Kmeans(training.shape[1], cell_count, niter=_TRAINING_ROUNDS, spherical=True)
    clustering.train(training)

    nearest = np.empty((len(indices), _CELLS_PER_VECTOR), np.int64)
    for start in range(0, len(indices), _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        cosines = rows(indices[block]) @ clustering.centroids.T
        nearest[block] = np.argpartition(cosines, -_CELLS_PER_VECTOR, axis=1)[:, -_CELLS_PER_VECTOR:]
    order = np.argsort(nearest.ravel(), kind="stable")
    return np.split(indices[order // _CELLS_PER_VECTOR], np.cumsum(np.bincount(nearest.ravel()))[:-1])


def _near_in_cell(indices: Ints, vectors: Floats, min_cosine: float, split: int | None) -> Iterator[Pair]:
    """Yield each of m images with its few nearest, and the lower index first."""
    sides = indices if split is None else indices >= split
    count = min(MAX_NEIGHBOURS, len(indices))
    for start in range(0, len(indices), _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        cosines = np.where(sides[block, None] != sides, vectors[block] @ vectors.T, -1)
        for row in np.flatnonzero(cosines.max(axis=1) >= min_cosine).tolist():
            nearest = np.argpartition(cosines[row], -count)[-count:]
            for other in indices[nearest[cosines[row, nearest] >= min_cosine]].tolist():
                yield min(int(indices[start + row]), other), max(int(indices[start + row]), other)


def connected(pairs: Iterable[Pair], count: int) -> list[Ints]:
    """Return the sets of two or more, among `count` images, that some pairs join."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = np.array(list(pairs), np.int64).reshape(-1, 2)
    graph = coo_array((np.ones(len(links), bool), links.T), shape=(count, count))
    _, components = connected_components(graph, directed=False)
    grouped = np.flatnonzero(np.bincount(components)[components] > 1)
    grouped = grouped[np.argsort(components[grouped], kind="stable")]
    return np.split(grouped, np.flatnonzero(np.diff(components[grouped])) + 1) if len(grouped) else []
