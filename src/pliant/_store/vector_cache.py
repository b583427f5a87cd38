"""All vectors as one memory-mapped matrix, derived from the database and mended from it when wrong.

The files only ever grow at the end or are replaced whole, so a mapping that another process holds
stays valid. `state.json` says how much of them counts, and for which epoch. Each vector has a checksum
of its own, so a search that reads only a few of a large collection's can check only those.
"""

import json
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from pliant._base.errors import PliantError
from pliant._base.files import replacing
from pliant._base.vectors import Floats, Ints
from pliant._store.reader import VECTOR_TYPE, Reader

LARGE = 200_000 * 768  # numbers. Past this, an exact search takes longer than a whole approximate one

_ITEMS, _SUMS, _VECTORS, _STATE = "items.i64", "sums.u32", "vectors.f32", "state.json"


def is_large(numbers: int) -> bool:
    return numbers > LARGE


class DamagedScanError(PliantError):
    """The next call to `ScanFiles.current` mends it."""


@dataclass(eq=False)
class Scan:
    epoch: str
    items: Ints  # (n,) row numbers in the database, rising
    vectors: Floats  # (n, d), read-only; to be used whole only if `checked`
    sums: NDArray[np.uint32]
    checked: bool = False
    damaged: bool = False

    @property
    def last(self) -> int:
        return int(self.items[-1]) if len(self.items) else 0

    @property
    def large(self) -> bool:
        return is_large(self.vectors.size)

    def places(self, items: Ints) -> Ints:
        """The positions of items that the scan holds."""
        return np.searchsorted(self.items, items)

    def rows(self, places: Ints | slice) -> Floats:
        rows = self.vectors[places]
        if not self.checked and not np.array_equal(_sums(rows), self.sums[places]):
            self.damaged = True
            raise DamagedScanError("A derived file of the collection was damaged, and will be rebuilt. Try again.")
        return rows

    def check(self) -> bool:
        """Whether all the vectors are sound."""
        with suppress(DamagedScanError):
            self.rows(slice(None))
            self.checked = True
        return self.checked

    def begins_with(self, other: "Scan") -> bool:
        return not other.damaged and np.array_equal(self.sums[: len(other.sums)], other.sums)

    def first(self, count: int) -> "Scan":
        return replace(self, items=self.items[:count], vectors=self.vectors[:count], sums=self.sums[:count])


@dataclass(frozen=True)
class _State:
    epoch: str
    count: int = 0
    checksum: int = 0  # of the items and the sums


class ScanFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: Scan | None = None

    def current(self, reader: Reader, *, whole: bool = True) -> Scan:
        """The vectors exactly as `reader` sees them. Without `whole`, those of a large collection are not read."""
        epoch, last = reader.meta("epoch"), reader.value("SELECT max(item) FROM vectors") or 0
        held = self._held
        if held is not None and whole:
            held.check()
        if held is None or held.damaged or (held.epoch, held.last) != (epoch, last) or not _ends_alike(held, reader):
            held = self._held = self._load(reader, epoch, last, whole or (held is not None and held.damaged))
        return held

    def _load(self, reader: Reader, epoch: str, last: int, whole: bool) -> Scan:
        dim = reader.card().dim or 0
        if last:
            with suppress(OSError):  # on a read-only or full disk, memory serves
                self._folder.mkdir(exist_ok=True)
                with FileLock(self._folder / ".lock"):
                    return self._mend(reader, epoch, last, dim, whole)
            if (scan := self._sound_part(reader, epoch, last, dim, whole)[1]) and scan.last == last:
                return scan
        count = reader.count()
        items, vectors, start = np.empty(count, np.int64), np.empty((count, dim), VECTOR_TYPE), 0
        for numbers, block in reader.vector_blocks():
            items[start : start + len(block)], vectors[start : start + len(block)] = numbers, block
            start += len(block)
        vectors.flags.writeable = False
        return Scan(epoch, items, vectors, _sums(vectors), checked=True)

    def _mend(self, reader: Reader, epoch: str, last: int, dim: int, whole: bool) -> Scan:
        state, scan = self._sound_part(reader, epoch, last, dim, whole)
        if scan is not None and scan.last == last:
            return scan
        with ExitStack() as stack:
            paths = [self._folder / name for name in (_ITEMS, _SUMS, _VECTORS)]
            if scan is None:
                for leftover in self._folder.glob(".*.partial"):
                    leftover.unlink()
                files = [stack.enter_context(replacing(path)) for path in paths]
            else:
                files = [stack.enter_context(path.open("r+b")) for path in paths]
                for file, width in zip(files, (8, 4, 4 * dim), strict=True):
                    file.seek(state.count * width)
            state = _append(reader, scan.last if scan else 0, state, files)
        with replacing(self._folder / _STATE) as file:
            file.write(json.dumps(asdict(state)).encode())
        return replace(self._map(state, dim), checked=scan is None or scan.checked)

    def _sound_part(self, reader: Reader, epoch: str, last: int, dim: int, whole: bool) -> tuple[_State, Scan | None]:
        """What the files hold of the reader's vectors, if they can be trusted."""
        with suppress(OSError, ValueError, TypeError, OverflowError):
            state = _State(**json.loads((self._folder / _STATE).read_text()))
            scan = self._map(state, dim)
            if state.epoch == epoch and _checksum(scan.items, scan.sums) == state.checksum:
                scan = scan.first(int(np.searchsorted(scan.items, last, "right")))  # a newer reader may have added more
                ends = (len(scan.items) == state.count or scan.last == last) and _ends_alike(scan, reader)
                if ends and ((not whole and scan.large) or scan.check()):
                    return state, scan
        return _State(epoch), None

    def _map(self, state: _State, dim: int) -> Scan:
        def mapped(name: str, kind: Any, *width: int) -> Any:
            return np.asarray(np.memmap(self._folder / name, kind, "r", shape=(state.count, *width)))

        return Scan(state.epoch, mapped(_ITEMS, "<i8"), mapped(_VECTORS, VECTOR_TYPE, dim), mapped(_SUMS, "<u4"))


def _checksum(*arrays: NDArray[Any]) -> int:
    """The sum of all 32-bit words: it runs at the speed of memory, and adds up over appended blocks."""
    return sum(int(array.view("<u4").sum(dtype=np.uint32)) for array in arrays) % 2**32


def _sums(rows: Floats) -> NDArray[np.uint32]:
    return rows.view("<u4").sum(axis=1, dtype=np.uint32)


def _ends_alike(scan: Scan, reader: Reader) -> bool:
    """A database restored from a backup can have the same epoch and other vectors."""
    stored = reader.vector(scan.last)
    return stored is not None and np.array_equal(stored, scan.vectors[-1])


def _append(reader: Reader, after: int, state: _State, files: list[BinaryIO]) -> _State:
    count, total = state.count, state.checksum
    for items, vectors in reader.vector_blocks(after):
        sums = _sums(vectors).astype("<u4")
        for file, array in zip(files, (items, sums, vectors), strict=True):
            file.write(array.data)
        count, total = count + len(items), (total + _checksum(items, sums)) % 2**32
    return _State(state.epoch, count, total)
