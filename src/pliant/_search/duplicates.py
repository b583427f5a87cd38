"""The groups of copies in a collection, found without comparing all pairs."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import Any, Literal

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.files import real_path
from pliant._base.installs import import_faiss
from pliant._base.vectors import Floats, Ints
from pliant._io.images import image_size, suffix_of
from pliant._io.photos.raw import RAW_SUFFIXES
from pliant._search.copies import MAX_NEIGHBOURS, SIMILAR, WORTH_A_LOOK, CopyTest
from pliant._search.query import unknown_id
from pliant._store.parking import has_work
from pliant._store.reader import Reader
from pliant._store.vector_cache import VectorCache
from pliant._store.writer import Writer

Kind = Literal["identical", "same picture", "similar"]
Rows = Callable[[Ints], Floats]  # from indices (m,) to their unit vectors (m, d)

_SAME_VECTOR = 0.9999  # cosine
_LEAST_SIMILARITY = 0.5
_MIN_CELL_SIZE = 256  # vectors, on average
_TRAINING_PER_CELL = 40  # vectors on which the cells' centres are fitted
_TRAINING_ROUNDS = 5
_CELLS_PER_VECTOR = 3
_BLOCK_SIZE = 1_024


class Duplicates(list[str]):
    """A group of duplicates: a list of ids, with the largest picture first.

    Attributes
    ----------
    kind : str
        ``"identical"`` if its files have the same bytes, and ``"same picture"`` if each is a copy of the first.
        It is ``"similar"`` if only embeddings were compared. Those may be of different things, so keep them all.
    keep : list of str
        The ids to keep: as `Collection.keep_copies` was told, and otherwise the first, and any whose labels or answers
        would be lost. It is never empty: if all were turned down, the group is undecided, and all are kept.
    decisions : dict
        What `Collection.keep_copies` was told of its images.
    """

    def __init__(self, ids: Iterable[str], kind: Kind, keep: Iterable[str], decisions: dict[str, bool]) -> None:
        super().__init__(ids)
        self.kind = kind
        self.keep = list(keep)
        self.decisions = decisions


def duplicate_groups(reader: Reader, cache: VectorCache, min_similarity: float | None) -> list[Duplicates]:
    """Return the groups of copies among the photos, and then those of similar vectors among the rest.

    With `min_similarity`, all are compared by their vectors.
    """
    others = np.arange(len(cache))
    groups: list[tuple[list[int], Kind]] = []
    if min_similarity is None:
        test = CopyTest(reader)
        digests = dict(reader.photos())
        signatures = {item: found for item in digests if (found := test.signature(item)) is not None}
        groups += _copies(digests, signatures, test)
        others = others[~np.isin(cache.items, list(signatures))]
    min_cosine = SIMILAR if min_similarity is None else min(_checked(min_similarity), _SAME_VECTOR)
    for group in _linked(others, cache.hashes[others], cache.rows, min_cosine, lambda *_: True):
        groups.append((cache.items[group].tolist(), "similar"))

    groups.sort(key=lambda group: (group[1] == "similar", -len(group[0])))
    decisions = reader.copy_decisions()
    return [_with_advice(reader, reader.keys_of(np.array(items)), kind, decisions) for items, kind in groups]


def store_decisions(writer: Writer, decisions: Mapping[str, bool | None]) -> None:
    if not isinstance(decisions, Mapping) or not all(isinstance(one, bool | None) for one in decisions.values()):
        raise PliantError("Give the decisions by id, as in {'a.jpg': True, 'copy of a.jpg': False}.")
    for given, is_kept in decisions.items():
        item = writer.find(given) if isinstance(given, str) else None
        if item is None:
            raise unknown_id(str(given), writer.keys())
        (record,) = writer.describe([item])
        if record.picture is None or record.picture.scene is not None:
            raise PliantError(f"{given!r} is no photo, so it has no file of its own to keep or to spare.")
        writer.decide_copy(record.id, is_kept)


def _with_advice(reader: Reader, ids: list[str], kind: Kind, decisions: dict[str, bool]) -> Duplicates:
    """Of identical files, those with labels or answers come first: theirs are the names that a catalogue knows."""
    if kind == "similar":
        return Duplicates(ids, kind, ids, {})
    with_work = [key for key in ids if has_work(reader, key)]
    if kind == "identical":
        ids = list(dict.fromkeys([*with_work, *ids]))
    advised = {ids[0], *with_work}
    keep = [key for key in ids if decisions.get(key, key in advised)]
    return Duplicates(ids, kind, keep or ids, {key: decisions[key] for key in ids if key in decisions})


def _copies(
    digests: Mapping[int, bytes], signatures: Mapping[int, Floats], test: CopyTest
) -> Iterator[tuple[list[int], Kind]]:
    """Yield the groups of copies among some photos, given the SHA-256 and the signature of each by its item number.

    Links can chain unlike pictures, as a tiny thumbnail of two invoices does. So each member is tested on the first.
    """
    items = list(signatures)
    table = np.array(list(signatures.values()))
    contents = np.array([digests[item] for item in items])

    def are_copies(first: int, second: int) -> bool:
        return test.are_copies(items[first], items[second])

    for linked in _linked(np.arange(len(items)), contents, table.__getitem__, WORTH_A_LOOK, are_copies):
        left = _best_first([items[index] for index in linked], test)
        while len(left) > 1:
            best, *rest = left
            members = {item: None for item in rest if test.are_copies(best, item)}
            left = [item for item in rest if item not in members]
            if members:
                is_identical = len({test.digest(item) for item in (best, *members)}) == 1
                yield [best, *members], "identical" if is_identical else "same picture"


def _best_first(items: Sequence[int], test: CopyTest) -> list[int]:
    """Order photos from the most pixels down, and then from the oldest file on, which is likeliest the original.

    Of several that lead to one file through links, only that file is kept: to delete it would delete them all.
    """
    merits = {}
    for item in items:
        with suppress(OSError, ValueError):
            if (path := test.photo(item)) is not None:
                merit = (_count_pixels(path), real_path(path) == path, -int(path.stat().st_mtime), -len(path.name))
                merits[item] = (merit, real_path(path))
    by_file: dict[Path, int] = {}
    for item in sorted(merits, key=lambda item: merits[item][0], reverse=True):
        by_file.setdefault(merits[item][1], item)
    return list(by_file.values())


def _count_pixels(path: Path) -> float:
    """A RAW file counts as the largest, whatever its header says."""
    return math.inf if suffix_of(path.name) in RAW_SUFFIXES else math.prod(image_size(path))


def _linked(
    indices: Ints, contents: Any, rows: Rows, min_cosine: float, is_link: Callable[[int, int], bool]
) -> list[Ints]:
    """Return the sets of two or more among some images that equal `contents`, or near vectors that pass a test, join.

    Each vector is put into the few nearest of about √n cells, and only vectors of one cell are compared. The time so
    grows as n√n, and a pair is missed if it shares no cell.
    """
    if len(indices) < 2:
        return []
    _, distinct, copy_of = np.unique(contents, return_index=True, return_inverse=True)
    links = list(zip(indices.tolist(), indices[distinct[copy_of]].tolist(), strict=True))
    cells = _cells(rows, indices[np.sort(distinct)])
    near = {pair for members in cells for pair in _near_pairs(members, rows(members), min_cosine)}
    links += [pair for pair in sorted(near) if is_link(*pair)]
    return _connected(np.array(links), int(indices.max()) + 1)


def _checked(value: object) -> float:
    if not isinstance(value, Real) or not _LEAST_SIMILARITY <= float(value) <= 1:
        raise PliantError(f"The similarity of copies is a cosine from {_LEAST_SIMILARITY} to 1, not {value!r}.")
    return float(value)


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


def _near_pairs(indices: Ints, vectors: Floats, min_cosine: float) -> Iterator[tuple[int, int]]:
    """Yield each of m images with its few nearest later ones that reach a cosine."""
    for start in range(0, len(indices), _BLOCK_SIZE):
        cosines = np.triu(vectors[start : start + _BLOCK_SIZE] @ vectors[start:].T, 1)
        for row in np.flatnonzero(cosines.max(axis=1) >= min_cosine).tolist():
            near = np.flatnonzero(cosines[row] >= min_cosine)
            for column in near[np.argsort(-cosines[row, near])[:MAX_NEIGHBOURS]].tolist():
                yield int(indices[start + row]), int(indices[start + column])


def _connected(links: Ints, count: int) -> list[Ints]:
    """Return the sets of two or more, among `count` images, that some links (pairs, 2) join."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(links), bool), links.T), shape=(count, count))
    _, components = connected_components(graph, directed=False)
    grouped = np.flatnonzero(np.bincount(components)[components] > 1)
    grouped = grouped[np.argsort(components[grouped], kind="stable")]
    return np.split(grouped, np.flatnonzero(np.diff(components[grouped])) + 1) if len(grouped) else []
