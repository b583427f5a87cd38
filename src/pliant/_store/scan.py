"""All vectors as one memory-mapped matrix, derived from the database and mended from it when wrong.

The files only ever grow at the end or are replaced whole, so a mapping that another process holds
stays valid. `state.json` says how much of them counts, for which epoch, and with what checksum.
"""

import json
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from pliant._base.files import replacing
from pliant._base.vectors import Floats, Ints
from pliant._store.reader import VECTOR_TYPE, Reader

_ITEMS, _VECTORS, _STATE = "items.i64", "vectors.f32", "state.json"


@dataclass(frozen=True)
class Scan:
    epoch: str
    items: Ints  # (n,) row numbers in the database, rising
    vectors: Floats  # (n, d), read-only

    @property
    def last(self) -> int:
        return int(self.items[-1]) if len(self.items) else 0

    def places(self, items: Ints) -> Ints:
        """The positions of items that the scan holds."""
        return np.searchsorted(self.items, items)


@dataclass(frozen=True)
class _State:
    epoch: str
    count: int = 0
    checksum: int = 0


class ScanFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: Scan | None = None

    def current(self, reader: Reader) -> Scan:
        """The vectors exactly as `reader` sees them."""
        epoch, last = reader.meta("epoch"), reader.value("SELECT max(item) FROM vectors") or 0
        held = self._held
        if held is None or (held.epoch, held.last) != (epoch, last) or not _ends_alike(held, reader):
            held = self._held = self._load(reader, epoch, last)
        return held

    def _load(self, reader: Reader, epoch: str, last: int) -> Scan:
        dim = reader.card().dim or 0
        if last:
            with suppress(OSError):  # on a read-only or full disk, memory serves
                self._folder.mkdir(exist_ok=True)
                with FileLock(self._folder / ".lock"):
                    return self._mend(reader, epoch, last, dim)
        count = reader.count()
        items, vectors, start = np.empty(count, np.int64), np.empty((count, dim), VECTOR_TYPE), 0
        for numbers, block in reader.vector_blocks():
            items[start : start + len(block)], vectors[start : start + len(block)] = numbers, block
            start += len(block)
        vectors.flags.writeable = False
        return Scan(epoch, items, vectors)

    def _mend(self, reader: Reader, epoch: str, last: int, dim: int) -> Scan:
        state, scan = self._sound_part(reader, epoch, last, dim)
        if scan is not None and scan.last == last:
            return scan
        with ExitStack() as stack:
            if scan is None:
                for leftover in self._folder.glob(".*.partial"):
                    leftover.unlink()
                files = [stack.enter_context(replacing(self._folder / name)) for name in (_ITEMS, _VECTORS)]
            else:
                files = [stack.enter_context((self._folder / name).open("r+b")) for name in (_ITEMS, _VECTORS)]
                files[0].seek(scan.items.nbytes)
                files[1].seek(scan.vectors.nbytes)
            state = _append(reader, scan.last if scan else 0, state, files)
        with replacing(self._folder / _STATE) as file:
            file.write(json.dumps(asdict(state)).encode())
        return self._map(state, dim)

    def _sound_part(self, reader: Reader, epoch: str, last: int, dim: int) -> tuple[_State, Scan | None]:
        """What the files hold of the reader's vectors, if they can be trusted."""
        with suppress(OSError, ValueError, TypeError):
            state = _State(**json.loads((self._folder / _STATE).read_text()))
            scan = self._map(state, dim)
            if state.epoch == epoch and _checksum(scan.items, scan.vectors) == state.checksum:
                count = int(np.searchsorted(scan.items, last, "right"))  # a newer reader may have added more
                scan = Scan(epoch, scan.items[:count], scan.vectors[:count])
                if (count == state.count or scan.last == last) and _ends_alike(scan, reader):
                    return state, scan
        return _State(epoch), None

    def _map(self, state: _State, dim: int) -> Scan:
        items = np.memmap(self._folder / _ITEMS, "<i8", "r", shape=(state.count,))
        vectors = np.memmap(self._folder / _VECTORS, VECTOR_TYPE, "r", shape=(state.count, dim))
        return Scan(state.epoch, np.asarray(items), np.asarray(vectors))


def _ends_alike(scan: Scan, reader: Reader) -> bool:
    """A database restored from a backup can have the same epoch and other vectors."""
    stored = reader.vector(scan.last)
    return stored is not None and np.array_equal(stored, scan.vectors[-1])


def _append(reader: Reader, after: int, state: _State, files: list[BinaryIO]) -> _State:
    count, checksum = state.count, state.checksum
    for block in reader.vector_blocks(after):
        for file, array in zip(files, block, strict=True):
            file.write(array.data)
        count, checksum = count + len(block[0]), (checksum + _checksum(*block)) % 2**32
    return _State(state.epoch, count, checksum)


def _checksum(*arrays: NDArray[Any]) -> int:
    """The sum of all 32-bit words: it runs at the speed of memory, and adds up over appended blocks."""
    return sum(int(array.view("<u4").sum(dtype=np.uint32)) for array in arrays) % 2**32
