"""Some embeddings that are scored together, with the tables that have been computed from them."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Self

import numpy as np

from pliant._base.cache import SharedCache
from pliant._base.vectors import Floats, Ints

Tabulate = Callable[[Floats], Floats]  # from vectors (n, d) to a table (rows, n), each column from its own vector

_CACHED_TABLES = 10  # enough for the lexicon's, a vocabulary's and a composer's
_BLOCK_SIZE = 1024  # vectors that fit in the processor's cache


class EmbeddingBatch:
    """A whole collection, candidates from it, or the centroids of its classes.

    Attributes
    ----------
    is_selection
        Whether they were chosen for a query. Their own mean and variance then say nothing of the collection.
    """

    def __init__(self, vectors: Floats, *, is_selection: bool = False, slots: Ints | None = None) -> None:
        """With `slots` (n,), the batch is only those rows of `vectors`, which are not copied to be scored."""
        self._stored = vectors
        self._slots = slots
        self.is_selection = is_selection
        self._tables = SharedCache[Tabulate, Floats](_CACHED_TABLES)
        self._inherited_tables: dict[Tabulate, Floats] = {}

    def __len__(self) -> int:
        return len(self._stored if self._slots is None else self._slots)

    @cached_property
    def vectors(self) -> Floats:
        """(n, d) Unit vectors."""
        return self._rows_from(0)

    def table(self, tabulate: Tabulate) -> Floats:
        """Return a method's table for these vectors, such as a classifier's `probabilities`. It is computed once."""
        return self._tables.get_or_make(tabulate, lambda: self._tabulate(tabulate))

    def shared(self, key: Hashable, compute: Callable[[], Floats]) -> Floats:
        """Return a part (n,) of a score. A batch that serves many searches at once computes each key's only once."""
        return compute()

    def inherit_from(self, shorter: Self) -> None:
        """Take over the tables of a batch that holds this one's first vectors."""
        self._inherited_tables = shorter._tables.to_dict() or shorter._inherited_tables

    def cosines(self, point: Floats) -> Floats:
        """Return each vector's product (n,) with a unit vector (d,)."""
        point = point.astype(self._stored.dtype)  # a wider type would make NumPy copy the whole matrix
        return self._own_columns(self._stored @ point)

    def products(self, axes: Floats) -> Floats:
        """Return ``axes @ vectors.T`` as (m, n), for many axes (m, d) at once."""
        return self._own_columns(axes.astype(self._stored.dtype) @ self._stored.T)

    def project(self, axes: Floats, origin: Floats) -> Floats:
        """Return ``axes @ (vectors − origin).T`` as (m, n), for axes (m, d).

        BLAS is slow at a product with so thin a matrix. Each block of vectors is therefore multiplied
        by one axis after another while it is in the cache, so that memory is read only once.
        """
        axes = axes.astype(self._stored.dtype)
        axis_count, dim = axes.shape
        columns = axes[:, :, None]  # (m, d, 1)

        in_blocks = len(self._stored) - len(self._stored) % _BLOCK_SIZE
        blocks = self._stored[:in_blocks].reshape(-1, 1, _BLOCK_SIZE, dim)
        block_products = (blocks @ columns).transpose(1, 0, 2, 3).reshape(axis_count, in_blocks)
        last_products = (self._stored[in_blocks:] @ columns)[:, :, 0]

        products = np.concatenate([block_products, last_products], axis=1)
        return self._own_columns(products) - (axes @ origin)[:, None]

    def _tabulate(self, tabulate: Tabulate) -> Floats:
        inherited = self._inherited_tables.pop(tabulate, None)
        if inherited is None:
            return self._own_columns(tabulate(self._stored))
        new_vectors = self._rows_from(inherited.shape[1])
        return np.concatenate([inherited, tabulate(new_vectors)], axis=1)

    def _rows_from(self, start: int) -> Floats:
        return self._stored[start:] if self._slots is None else self._stored[self._slots[start:]]

    def _own_columns(self, table: Floats) -> Floats:
        """Return, of a table with a column for each stored vector, the columns of this batch."""
        return table if self._slots is None else table.take(self._slots, axis=-1)
