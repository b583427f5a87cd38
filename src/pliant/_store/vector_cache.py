"""All of a collection's vectors as one matrix, which `vector_files` maps from disk.

An *item* is a row of the database, an *index* its place among the present items, and a *slot* a row of the matrix. A
vector that is removed leaves its slot behind, and one that is changed gets a new slot. Each vector has a hash of its
own, so a search that reads a few vectors of a large collection checks only those.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats, Ints

# With more numbers than this, an exact search takes longer than a whole approximate one.
LARGE = 200_000 * 768

HASH_TYPE = np.dtype("<u8")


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
    """The n vectors of one state of a collection, in m slots.

    Attributes
    ----------
    epoch
        The database's token, which changes whenever its vectors change other than by growing at the end.
    slot_items, slot_vectors, slot_hashes
        (m,), (m, d) and (m,), all read-only. Until `checked` is true, read vectors through `rows`.
    slots
        (n,) The slot of each index, or None if every index is its own slot.
    """

    epoch: str
    slot_items: Ints
    slot_vectors: Floats
    slot_hashes: NDArray[np.uint64]
    slots: Ints | None = None
    checked: bool = False
    damaged: bool = False

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def items(self) -> Ints:
        """(n,) The item number of each index, in rising order."""
        return self.slot_items[self.slots_of(slice(None))]

    @cached_property
    def hashes(self) -> NDArray[np.uint64]:
        """(n,) The hash of each vector."""
        return self.slot_hashes[self.slots_of(slice(None))]

    @property
    def dim(self) -> int:
        return self.slot_vectors.shape[1]

    @property
    def last_item(self) -> int:
        return int(self.items[-1]) if len(self) else 0

    @property
    def is_large(self) -> bool:
        return is_large(len(self) * self.dim)

    def slots_of(self, indices: Ints | slice) -> Ints | slice:
        return indices if self.slots is None else self.slots[indices]

    def indices_of(self, items: Ints) -> Ints:
        """Return the indices of some items, all of which the cache must hold."""
        return np.searchsorted(self.items, items)

    def find(self, items: Ints | list[int]) -> Ints:
        """Return the indices of those of some items that the cache holds, in the same order."""
        wanted = np.asarray(items, np.int64)
        indices = np.minimum(self.indices_of(wanted), len(self) - 1)
        return indices[self.items[indices] == wanted]

    def rows(self, indices: Ints | slice) -> Floats:
        """Return some of the vectors, checked against their hashes."""
        return self._read_slots(self.slots_of(indices))

    def check(self) -> bool:
        """Check every vector, and return whether all are sound."""
        with suppress(DamagedCacheError):
            self._read_slots(slice(None))
            self.checked = True
        return self.checked

    def extends(self, earlier: "VectorCache") -> bool:
        """Whether this begins with all the vectors of `earlier`."""
        return not earlier.damaged and np.array_equal(self.hashes[: len(earlier)], earlier.hashes)

    def _read_slots(self, slots: Ints | slice) -> Floats:
        rows = self.slot_vectors[slots]
        if not self.checked and not np.array_equal(row_hashes(rows), self.slot_hashes[slots]):
            self.damaged = True
            raise DamagedCacheError("A derived file of the collection was damaged, and will be rebuilt. Try again.")
        return rows


def row_hashes(rows: Floats) -> NDArray[np.uint64]:
    """Return the 64-bit XXH3 hash of each row: (n, d) to (n,)."""
    return np.fromiter(map(xxhash.xxh3_64_intdigest, rows), HASH_TYPE, len(rows))
