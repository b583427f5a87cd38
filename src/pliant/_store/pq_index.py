"""A large collection's approximate index: FAISS product codes of one bit a dimension, all of which are scanned.

A composed query lies far from every image, and so from what cells or graphs are built for. A scan of short
codes does not care where the query lies. The vectors are first turned to their principal axes, which are dealt
out among the quantisers so that each gets its share of the variance.

It is derived from the database, in shards. Each records which vectors it holds, and is made again if they have changed.
The newest few vectors are in none, and are always candidates.
"""

import logging
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from pliant._base.files import replacing
from pliant._base.vectors import Floats, Ints
from pliant._store.reader import Reader
from pliant._store.vector_cache import Scan

SHARD = 2**18  # vectors
LOOSE = 2_000  # the most that may be in no shard

_TRAINED_ON = 8_192
_log = logging.getLogger("pliant")


@dataclass(frozen=True)
class _Shard:
    start: int
    stop: int
    mark: int  # of the vectors that it holds
    mean: Floats
    axes: Floats  # (d, d padded to a multiple of 8)
    index: Any


class Codes:
    def __init__(self, scan: Scan, shards: list[_Shard]) -> None:
        self._count, self._shards = len(scan.items), shards

    def candidates(self, point: Floats, count: int, mask: NDArray[np.bool_]) -> Ints:
        """The places, rising, of about `count` vectors under `mask` that are likely to lie furthest along `point`."""
        import faiss

        point, found, scores = point.astype(np.float32), [], []
        for shard in self._shards:
            own = mask[shard.start : shard.stop]
            allowed, bits = np.count_nonzero(own), np.packbits(own, bitorder="little")
            if allowed:
                selector = faiss.IDSelectorBitmap(bits) if allowed < len(own) - count // 10 else None
                limits = selector and faiss.SearchParameters(sel=selector)
                near, places = shard.index.search((point @ shard.axes)[None], count, params=limits)
                found.append(places[places >= 0] + shard.start)
                scores.append(near[places >= 0] + point @ shard.mean)
        best = np.concatenate(found)[np.argsort(-np.concatenate(scores))[:count]] if found else np.empty(0, np.int64)
        places = np.concatenate([np.sort(best), np.arange(self._shards[-1].stop if self._shards else 0, self._count)])
        return places[mask[places]]


class CodeFiles:
    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._held: tuple[Scan, Codes] | None = None

    def current(self, reader: Reader, scan: Scan) -> Codes:
        with self._lock:
            if self._held is None or self._held[0] is not scan:
                known = {shard.start: shard for shard in self._held[1]._shards} if self._held else {}
                self._held = scan, Codes(scan, list(self._shards(reader, scan, known)))
            return self._held[1]

    def renew(self, reader: Reader, scan: Scan) -> None:
        """Bring the files up to date, holding one shard at a time."""
        for _ in self._shards(reader, scan, {}):
            pass

    def _shards(self, reader: Reader, scan: Scan, known: dict[int, _Shard]) -> Iterator[_Shard]:
        starts = range(0, (count := len(scan.items)) - LOOSE, SHARD)
        with ExitStack() as stack:
            with suppress(OSError):  # on a read-only or full disk, memory serves
                self._folder.mkdir(exist_ok=True)
                stack.enter_context(FileLock(self._folder / ".lock"))
                for leftover in self._folder.glob(".*.partial"):
                    leftover.unlink()
            for start in starts:
                path, stop = self._folder / f"{start // SHARD}.npz", min(start + SHARD, count)
                least = stop if count - stop > LOOSE else count - LOOSE
                shard = _fitting(known.get(start), scan, least, stop) or _fitting(_load(path), scan, least, stop)
                if shard is None or shard.start != start:
                    _log.info("Building the index for fast search: part %d of %d.", start // SHARD + 1, len(starts))
                    shard = _build(reader, scan, start, stop)
                    with suppress(OSError):
                        _save(path, shard)
                yield shard


def _fitting(shard: _Shard | None, scan: Scan, least: int, most: int) -> _Shard | None:
    return (
        shard if shard and least <= shard.stop <= most and shard.mark == _mark(scan, shard.start, shard.stop) else None
    )


def _mark(scan: Scan, start: int, stop: int) -> int:
    return zlib.crc32(scan.sums[start:stop].data)


def _build(reader: Reader, scan: Scan, start: int, stop: int) -> _Shard:
    """From the database, so that the mapped vectors are not all brought into memory."""
    import faiss

    chosen = np.random.default_rng(0).choice(scan.items[start:stop], min(_TRAINED_ON, stop - start), replace=False)
    sample = np.array([reader.vector(item) for item in np.sort(chosen).tolist()])
    sample -= (mean := sample.mean(axis=0))
    dim, quantisers = len(mean), 2 * -(-len(mean) // 8)
    principal = np.linalg.eigh(sample.T @ sample)[1][:, ::-1]
    axes = (
        np.pad(principal, ((0, 0), (0, 4 * quantisers - dim))).reshape(dim, 4, -1).transpose(0, 2, 1).reshape(dim, -1)
    )
    index = faiss.IndexPQFastScan(4 * quantisers, quantisers, 4, faiss.METRIC_INNER_PRODUCT)
    index.pq.cp.min_points_per_centroid = 1
    index.train(sample @ axes)
    for _, vectors in reader.vector_blocks(int(scan.items[start]) - 1, int(scan.items[stop - 1]), 2048):
        index.add((vectors - mean) @ axes)
    return _Shard(start, stop, _mark(scan, start, stop), mean, axes, index)


def _save(path: Path, shard: _Shard) -> None:
    """FAISS is given bytes and never a path, since it fails on some."""
    import faiss

    with replacing(path) as file:
        about = np.array([shard.start, shard.stop, shard.mark])
        np.savez(file, about=about, mean=shard.mean, axes=shard.axes, index=faiss.serialize_index(shard.index))


def _load(path: Path) -> _Shard | None:
    """None if it is missing or damaged, which the archive's own checksums show."""
    import faiss

    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            start, stop, mark = arrays["about"].tolist()
            return _Shard(start, stop, mark, arrays["mean"], arrays["axes"], faiss.deserialize_index(arrays["index"]))
    except (OSError, ValueError, KeyError, EOFError, RuntimeError, SyntaxError, zipfile.BadZipFile):
        return None
