"""A large collection's approximate index: FAISS product-quantisation (PQ) codes of one bit a dimension.

Every code is scanned. A composed query lies far from every image, which is where inverted lists and
graphs do badly, whereas a scan of short codes does not care where the query lies.

The index is derived from the database, in shards of the cache's slots. Slots are only ever added, so a removal leaves
every shard as it is. Each records a hash of the vectors that it holds, and is built again if those are others.
The newest few vectors are in no shard, and are always candidates.
"""

import logging
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from pliant._base.files import replacing
from pliant._base.installs import import_faiss
from pliant._base.vectors import Floats, Ints
from pliant._store.fit_files import ARCHIVE_ERRORS
from pliant._store.reader import Reader
from pliant._store.vector_cache import VectorCache, digest

SHARD_SIZE = 2**18  # vectors
MAX_UNINDEXED = 2_000  # the most vectors that may be in no shard

_TRAINING_SIZE = 8_192  # vectors on which a shard's rotation and codebooks are fitted
_BLOCK_SIZE = 2_048  # vectors that are encoded at once
_SUBVECTOR_SIZE = 4  # dimensions for each quantiser
_DEEPENING = 4  # how much further each try of a filtered search looks, where FAISS cannot filter
_CODE_BITS = 4  # for each quantiser; FAISS's fast scan takes no other number
_log = logging.getLogger("pliant")


@dataclass(frozen=True)
class Shard:
    """The codes of the slots from `start` up to `stop`. A vector x is encoded as ``(x − mean) @ rotation``."""

    start: int
    stop: int
    digest: int  # of the hashes of its vectors
    mean: Floats  # (d,)
    rotation: Floats  # (d, d padded to a multiple of 8)
    faiss_index: Any

    def search(self, direction: Floats, count: int, allowed: NDArray[np.bool_]) -> tuple[Ints, Floats]:
        """Return up to `count` slots, and their approximate products with `direction`.

        `allowed` has an entry for each slot of this shard. If it rules out only a few, it is ignored,
        because a scan without a selector is faster, and the caller filters the result anyway.
        """
        import_faiss()  # which sets it up for this thread
        query = (direction @ self.rotation)[None]
        if np.count_nonzero(allowed) < len(allowed) - count // 10:
            products, rows = self._search_among(query, count, allowed)
        else:
            products, rows = self.faiss_index.search(query, count)
        found = rows >= 0
        return rows[found] + self.start, products[found] + direction @ self.mean

    def _search_among(self, query: Floats, count: int, allowed: NDArray[np.bool_]) -> tuple[Floats, Ints]:
        faiss = import_faiss()
        bitmap = np.packbits(allowed, bitorder="little")
        selector = faiss.IDSelectorBitmap(bitmap)
        with suppress(RuntimeError):  # before release 1.16, FAISS's fast scan takes no selector
            return self.faiss_index.search(query, count, params=faiss.SearchParameters(sel=selector))

        depth = count * len(allowed) // int(np.count_nonzero(allowed))
        while True:
            depth = min(_DEEPENING * depth, len(allowed))
            products, rows = self.faiss_index.search(query, depth)
            passes = (rows >= 0) & allowed[rows]
            if np.count_nonzero(passes) >= count or depth == len(allowed):
                return products[passes][:count], rows[passes][:count]


@dataclass(frozen=True)
class PQIndex:
    """The shards of one state of a collection, which has `size` slots. `slots` is as in its `VectorCache`."""

    size: int
    slots: Ints | None
    shards: Sequence[Shard]

    def candidates(self, direction: Floats, count: int, mask: NDArray[np.bool_]) -> Ints:
        """Return about `count` indices under `mask` that probably lie furthest along `direction`, the furthest first.

        Those that are in no shard come before them all.
        """
        if self.slots is None:
            return self._candidate_slots(direction, count, mask)
        slot_mask = np.zeros(self.size, bool)
        slot_mask[self.slots] = mask
        return self._index_of_slot[self._candidate_slots(direction, count, slot_mask)]

    def count_unindexed(self, mask: NDArray[np.bool_]) -> int:
        """Return how many of the indices under `mask` are in no shard."""
        is_unindexed = slice(self._first_unindexed, None) if self.slots is None else self.slots >= self._first_unindexed
        return int(np.count_nonzero(mask[is_unindexed]))

    @property
    def _first_unindexed(self) -> int:
        return self.shards[-1].stop if self.shards else 0

    @cached_property
    def _index_of_slot(self) -> Ints:
        assert self.slots is not None
        indices = np.zeros(self.size, np.int64)
        indices[self.slots] = np.arange(len(self.slots))
        return indices

    def _candidate_slots(self, direction: Floats, count: int, mask: NDArray[np.bool_]) -> Ints:
        direction = direction.astype(np.float32)
        shards = [shard for shard in self.shards if mask[shard.start : shard.stop].any()]
        results = [shard.search(direction, count, mask[shard.start : shard.stop]) for shard in shards]
        best: Ints = np.empty(0, np.int64)
        if results:
            rows = np.concatenate([rows for rows, _ in results])
            products = np.concatenate([products for _, products in results])
            best = rows[np.argsort(-products)[:count]]

        indices = np.concatenate([np.arange(self._first_unindexed, self.size), best])
        return indices[mask[indices]]


class PQIndexFiles:
    """Keeps the files of a `PQIndex` in step with a collection's vectors."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._indexed_vectors: VectorCache | None = None
        self._index = PQIndex(0, None, [])

    def current(self, reader: Reader, cache: VectorCache) -> PQIndex:
        """Return the index of these vectors, and build whatever is missing or stale."""
        with self._lock:
            if self._indexed_vectors is not cache:
                shards = list(self._shards(reader, cache, self._index.shards))
                self._index = PQIndex(len(cache.slot_items), cache.slots, shards)
                self._indexed_vectors = cache
            return self._index

    def update(self, reader: Reader, cache: VectorCache) -> None:
        """Bring the files up to date, with one shard in memory at a time."""
        for _ in self._shards(reader, cache, []):
            pass

    def _shards(self, reader: Reader, cache: VectorCache, loaded: Sequence[Shard]) -> Iterator[Shard]:
        """Yield each shard: from those already `loaded`, or else from its file, or else newly built."""
        size = len(cache.slot_items)
        starts = range(0, size - MAX_UNINDEXED, SHARD_SIZE)
        with ExitStack() as stack:
            with suppress(OSError):  # on a read-only or full disk, the shards are kept in memory only
                self._folder.mkdir(exist_ok=True)
                stack.enter_context(FileLock(self._folder / ".lock"))
                for leftover in self._folder.glob(".*.partial"):
                    leftover.unlink()

            for number, start in enumerate(starts):
                path = self._folder / f"{number}.npz"
                shard = loaded[number] if number < len(loaded) else None
                if not _is_usable(shard, cache, start):
                    shard = _load(path)
                if shard is None or not _is_usable(shard, cache, start):
                    _log.info("Building the index for fast search: part %d of %d.", number + 1, len(starts))
                    shard = _build(reader, cache, start, min(start + SHARD_SIZE, size))
                    with suppress(OSError):
                        _save(path, shard)
                yield shard


def _is_usable(shard: Shard | None, cache: VectorCache, start: int) -> bool:
    """Whether a shard holds today's vectors from `start` on. The last may stop short by `MAX_UNINDEXED`."""
    if shard is None or shard.start != start:
        return False
    hashes = cache.slot_hashes
    latest_stop = min(start + SHARD_SIZE, len(hashes))
    earliest_stop = min(latest_stop, len(hashes) - MAX_UNINDEXED)
    return earliest_stop <= shard.stop <= latest_stop and shard.digest == digest(hashes[start : shard.stop])


def _build(reader: Reader, cache: VectorCache, start: int, stop: int) -> Shard:
    """Train and fill a shard."""
    faiss = import_faiss()
    slots = np.arange(start, stop)
    chosen = np.random.default_rng(0).choice(slots, min(_TRAINING_SIZE, len(slots)), replace=False)
    sample = _read_slots(reader, cache, np.sort(chosen))
    mean = sample.mean(axis=0)
    sample -= mean

    rotation = _balanced_rotation(sample)
    width = rotation.shape[1]
    index = faiss.IndexPQFastScan(width, width // _SUBVECTOR_SIZE, _CODE_BITS, faiss.METRIC_INNER_PRODUCT)
    index.pq.cp.min_points_per_centroid = 1  # or FAISS prints a warning for a small shard
    index.train(sample @ rotation)
    for first in range(0, len(slots), _BLOCK_SIZE):
        index.add((_read_slots(reader, cache, slots[first : first + _BLOCK_SIZE]) - mean) @ rotation)
    return Shard(start, stop, digest(cache.slot_hashes[start:stop]), mean, rotation, index)


def _read_slots(reader: Reader, cache: VectorCache, slots: Ints) -> Floats:
    """Return the vectors (m, d) of some slots.

    Those in use are read from the database, so that the mapped vectors are not all brought into memory.
    """
    items = cache.slot_items[slots]
    indices = np.minimum(cache.indices_of(items), len(cache) - 1)
    is_in_use = cache.slots_of(indices) == slots
    vectors = np.empty((len(slots), cache.dim), np.float32)
    vectors[~is_in_use] = np.nan_to_num(cache.slot_vectors[slots[~is_in_use]]).clip(-1, 1)  # these are not checked

    rows = np.flatnonzero(is_in_use)
    rows = rows[np.argsort(items[rows])]
    for found, block in reader.vector_blocks_of(items[rows]):
        vectors[rows[np.searchsorted(items[rows], found)]] = block
    return vectors


def _balanced_rotation(centred: Floats) -> Floats:
    """Return the principal axes of an (n, d) sample as columns, dealt out among the quantisers in turn.

    With m quantisers, quantiser j gets the axes j, j + m, j + 2m and j + 3m, so each has its share of
    the variance. Columns of zeros pad the result to an even number of quantisers.
    """
    dim = centred.shape[1]
    quantisers = 2 * math.ceil(dim / (2 * _SUBVECTOR_SIZE))
    principal = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1]
    padded = np.pad(principal, ((0, 0), (0, _SUBVECTOR_SIZE * quantisers - dim)))
    return padded.reshape(dim, _SUBVECTOR_SIZE, quantisers).transpose(0, 2, 1).reshape(dim, -1)


def _save(path: Path, shard: Shard) -> None:
    """Write a shard. FAISS is given bytes and never a path, since it fails on some paths."""
    faiss = import_faiss()
    about = np.array([shard.start, shard.stop, shard.digest], np.uint64)
    with replacing(path) as file:
        np.savez(
            file, about=about, mean=shard.mean, axes=shard.rotation, index=faiss.serialize_index(shard.faiss_index)
        )


def _load(path: Path) -> Shard | None:
    """Read a shard. Return None if it is missing, or if the archive's own checksums show damage."""
    faiss = import_faiss()
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            start, stop, vectors_digest = arrays["about"].tolist()
            index = faiss.deserialize_index(arrays["index"])
            return Shard(start, stop, vectors_digest, arrays["mean"], arrays["axes"], index)
    except ARCHIVE_ERRORS:
        return None
