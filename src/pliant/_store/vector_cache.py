"""All of a collection's vectors as one memory-mapped matrix, derived from the database and rebuilt when wrong.

The files only ever grow at the end or are replaced whole, so a mapping that another process holds
stays valid. `state.json` says how many rows count, and for which epoch of the database. Each vector
has a hash of its own, so a search that reads a few vectors of a large collection checks only those.
"""

import json
import logging
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from filelock import FileLock
from numpy.typing import DTypeLike, NDArray

from pliant._base.errors import PliantError
from pliant._base.files import replacing
from pliant._base.vectors import Floats, Ints
from pliant._store.reader import VECTOR_TYPE, Reader

# With more numbers than this, an exact search takes longer than a whole approximate one.
LARGE = 200_000 * 768

_ITEM_TYPE = np.dtype("<i8")
_HASH_TYPE = np.dtype("<u8")
_ITEMS_FILE = "items.i64"
_HASHES_FILE = "hashes.u64"
_VECTORS_FILE = "vectors.f32"
_STATE_FILE = "state.json"
_LEFTOVERS = (".*.partial", "sums.u32")  # of a killed process, and of the first release
_log = logging.getLogger("pliant")


def is_large(numbers: int) -> bool:
    """Whether a collection of this many numbers (vectors × dimensions) is searched through an index."""
    return numbers > LARGE


def digest(*arrays: NDArray[Any]) -> int:
    """Return the 64-bit XXH3 hash of the arrays' bytes."""
    hasher = xxhash.xxh3_64()
    for array in arrays:
        hasher.update(np.ascontiguousarray(array).data)
    return hasher.intdigest()


class DamagedCacheError(PliantError):
    """A mapped vector does not match its hash. The next call to `VectorCacheFiles.current` rebuilds the files."""


@dataclass(eq=False)
class VectorCache:
    """The vectors of one state of a collection. An *index* is a row of `vectors`; an *item* is a database row.

    Attributes
    ----------
    epoch
        The database's token, which changes whenever its vectors change other than by growing at the end.
    items
        (n,) The item number of each row, in rising order.
    vectors
        (n, d) Read-only. Until `checked` is true, read them through `rows`.
    hashes
        (n,) The hash of each row.
    """

    epoch: str
    items: Ints
    vectors: Floats
    hashes: NDArray[np.uint64]
    checked: bool = False
    damaged: bool = False

    def __len__(self) -> int:
        return len(self.items)

    @property
    def last_item(self) -> int:
        return int(self.items[-1]) if len(self) else 0

    @property
    def is_large(self) -> bool:
        return is_large(self.vectors.size)

    def indices_of(self, items: Ints) -> Ints:
        """Return the rows of some items, all of which the cache must hold."""
        return np.searchsorted(self.items, items)

    def find(self, items: Ints | list[int]) -> Ints:
        """Return the rows of those of some items that the cache holds, in the same order."""
        wanted = np.asarray(items, np.int64)
        indices = np.minimum(self.indices_of(wanted), len(self) - 1)
        return indices[self.items[indices] == wanted]

    def rows(self, indices: Ints | slice) -> Floats:
        """Return some of the vectors, checked against their hashes."""
        rows = self.vectors[indices]
        if not self.checked and not np.array_equal(_row_hashes(rows), self.hashes[indices]):
            self.damaged = True
            raise DamagedCacheError("A derived file of the collection was damaged, and will be rebuilt. Try again.")
        return rows

    def check(self) -> bool:
        """Check every vector, and return whether all are sound."""
        with suppress(DamagedCacheError):
            self.rows(slice(None))
            self.checked = True
        return self.checked

    def extends(self, earlier: "VectorCache") -> bool:
        """Whether this begins with all the vectors of `earlier`."""
        return not earlier.damaged and np.array_equal(self.hashes[: len(earlier)], earlier.hashes)

    def head(self, count: int) -> "VectorCache":
        return replace(self, items=self.items[:count], vectors=self.vectors[:count], hashes=self.hashes[:count])


@dataclass(frozen=True)
class _State:
    """The content of `state.json`."""

    epoch: str
    count: int
    digest: int  # of the items and the hashes


class VectorCacheFiles:
    """Keeps the files of a `VectorCache` in step with the database."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._latest: VectorCache | None = None

    def current(self, reader: Reader, *, check_all: bool = True) -> VectorCache:
        """Return the vectors exactly as `reader` sees them.

        Without `check_all`, the vectors of a large collection are not read, and are checked when they are used.
        """
        latest = self._latest
        if latest is not None:
            if check_all:
                latest.check()
            if not latest.damaged and _is_current(latest, reader):
                return latest
            check_all = check_all or latest.damaged
        cache = self._latest = self._load(reader, check_all)
        return cache

    def _load(self, reader: Reader, check_all: bool) -> VectorCache:
        """Map the files, after updating them. On a read-only or full disk, hold the vectors in memory instead."""
        if reader.last_item():
            with suppress(OSError):
                self._folder.mkdir(exist_ok=True)
                with FileLock(self._folder / ".lock"):
                    return self._update(reader, check_all)
            cache = self._valid_part(reader, check_all)
            if cache is not None and cache.last_item == reader.last_item():
                return cache
            if is_large(reader.count() * (reader.card().dim or 0)):
                _log.warning(
                    "The files in %s are out of date and cannot be written, so searches start slowly and need more "
                    "memory. Search the collection once where it can be written.",
                    self._folder,
                )
        return _read_into_memory(reader)

    def _update(self, reader: Reader, check_all: bool) -> VectorCache:
        """Append the vectors that the files lack, or write the files afresh if they are wrong."""
        valid = self._valid_part(reader, check_all)
        if valid is not None and valid.last_item == reader.last_item():
            return valid

        count = self._write_after(valid, reader)
        cache = self._map(reader, count)
        state = _State(cache.epoch, count, digest(cache.items, cache.hashes))
        with replacing(self._folder / _STATE_FILE) as file:
            file.write(json.dumps(asdict(state)).encode())
        cache.checked = valid is None or valid.checked
        return cache

    def _write_after(self, valid: VectorCache | None, reader: Reader) -> int:
        """Write the vectors that follow the valid part, or all of them. Return how many the files then hold."""
        paths = [self._folder / name for name in (_ITEMS_FILE, _HASHES_FILE, _VECTORS_FILE)]
        with ExitStack() as stack:
            if valid is None:
                self._remove_leftovers()
                files = [stack.enter_context(replacing(path)) for path in paths]
                count = 0
            else:
                files = [stack.enter_context(path.open("r+b")) for path in paths]
                for file, array in zip(files, (valid.items, valid.hashes, valid.vectors), strict=True):
                    file.seek(array.nbytes)
                count = len(valid)

            for items, vectors in reader.vector_blocks(0 if valid is None else valid.last_item):
                for file, array in zip(files, (items, _row_hashes(vectors), vectors), strict=True):
                    file.write(array.data)
                count += len(items)
        return count

    def _remove_leftovers(self) -> None:
        for pattern in _LEFTOVERS:
            for leftover in self._folder.glob(pattern):
                leftover.unlink()

    def _valid_part(self, reader: Reader, check_all: bool) -> VectorCache | None:
        """Return what the files hold of the reader's vectors, or None if the files cannot be trusted."""
        try:
            state = _State(**json.loads((self._folder / _STATE_FILE).read_text()))
            cache = self._map(reader, state.count)
        except (OSError, ValueError, TypeError, OverflowError):
            return None
        if state.epoch != cache.epoch or state.digest != digest(cache.items, cache.hashes):
            return None

        last_item = reader.last_item()
        if cache.last_item > last_item:  # a process with a newer view of the database has added more
            cache = cache.head(int(np.searchsorted(cache.items, last_item, "right")))
            if cache.last_item != last_item:
                return None
        if not _ends_like_database(cache, reader):
            return None
        if (check_all or not cache.is_large) and not cache.check():
            return None
        return cache

    def _map(self, reader: Reader, count: int) -> VectorCache:
        def mapped(name: str, dtype: DTypeLike, shape: tuple[int, ...]) -> Any:
            return np.asarray(np.memmap(self._folder / name, dtype, "r", shape=shape))

        return VectorCache(
            epoch=reader.meta("epoch"),
            items=mapped(_ITEMS_FILE, _ITEM_TYPE, (count,)),
            vectors=mapped(_VECTORS_FILE, VECTOR_TYPE, (count, reader.card().dim or 0)),
            hashes=mapped(_HASHES_FILE, _HASH_TYPE, (count,)),
        )


def _read_into_memory(reader: Reader) -> VectorCache:
    count = reader.count()
    items = np.empty(count, np.int64)
    vectors = np.empty((count, reader.card().dim or 0), VECTOR_TYPE)
    start = 0
    for block_items, block_vectors in reader.vector_blocks():
        stop = start + len(block_items)
        items[start:stop] = block_items
        vectors[start:stop] = block_vectors
        start = stop
    vectors.flags.writeable = False
    return VectorCache(reader.meta("epoch"), items, vectors, _row_hashes(vectors), checked=True)


def _row_hashes(rows: Floats) -> NDArray[np.uint64]:
    """Return the 64-bit XXH3 hash of each row: (n, d) to (n,)."""
    return np.fromiter(map(xxhash.xxh3_64_intdigest, rows), _HASH_TYPE, len(rows))


def _is_current(cache: VectorCache, reader: Reader) -> bool:
    same_state = cache.epoch == reader.meta("epoch") and cache.last_item == reader.last_item()
    return same_state and _ends_like_database(cache, reader)


def _ends_like_database(cache: VectorCache, reader: Reader) -> bool:
    """Compare the last vector, because a database restored from a backup can have the same epoch and other vectors."""
    stored = reader.vector(cache.last_item)
    return stored is not None and np.array_equal(stored, cache.vectors[-1])
