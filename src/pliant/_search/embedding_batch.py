"""Some embeddings that are scored together, with the tables that have been computed from them."""

from collections.abc import Callable
from typing import Self

import numpy as np

from pliant._base.cache import SharedCache
from pliant._base.vectors import Floats

Tabulate = Callable[[Floats], Floats]  # from vectors (n, d) to a table (rows, n), each column from its own vector

_CACHED_TABLES = 10  # enough for the lexicon's, a vocabulary's and a composer's
_BLOCK_SIZE = 1024  # vectors that fit in the processor's cache


class EmbeddingBatch:
    """A whole collection, candidates from it, or the centroids of its classes.

    Attributes
    ----------
    vectors
        (n, d) Unit vectors.
    is_selection
        Whether they were chosen for a query. Their own mean and variance then say nothing of the collection.
    """

    def __init__(self, vectors: Floats, *, is_selection: bool = False) -> None:
        self.vectors = vectors
        self.is_selection = is_selection
        self._tables = SharedCache[Tabulate, Floats](_CACHED_TABLES)
        self._inherited_tables: dict[Tabulate, Floats] = {}

    def __len__(self) -> int:
        return len(self.vectors)

    def table(self, tabulate: Tabulate) -> Floats:
        """Return a method's table for these vectors, such as a classifier's `probabilities`. It is computed once."""
        return self._tables.get_or_make(tabulate, lambda: self._tabulate(tabulate))

    def inherit_from(self, shorter: Self) -> None:
        """Take over the tables of a batch that holds this one's first vectors."""
        self._inherited_tables = shorter._tables.to_dict() or shorter._inherited_tables

    def cosines(self, point: Floats) -> Floats:
        """Return each vector's product (n,) with a unit vector (d,)."""
        return self.vectors @ point.astype(self.vectors.dtype)  # a wider type would make NumPy copy the whole matrix

    def project(self, axes: Floats, origin: Floats) -> Floats:
        """Return ``axes @ (vectors − origin).T`` as (m, n), for axes (m, d).

        BLAS is slow at a product with so thin a matrix. Each block of vectors is therefore multiplied
        by one axis after another while it is in the cache, so that memory is read only once.
        """
        axes = axes.astype(self.vectors.dtype)
        axis_count, dim = axes.shape
        columns = axes[:, :, None]  # (m, d, 1)

        in_blocks = len(self) - len(self) % _BLOCK_SIZE
        blocks = self.vectors[:in_blocks].reshape(-1, 1, _BLOCK_SIZE, dim)
        block_products = (blocks @ columns).transpose(1, 0, 2, 3).reshape(axis_count, in_blocks)
        last_products = (self.vectors[in_blocks:] @ columns)[:, :, 0]

        products = np.concatenate([block_products, last_products], axis=1)
        return products - (axes @ origin)[:, None]

    def _tabulate(self, tabulate: Tabulate) -> Floats:
        inherited = self._inherited_tables.pop(tabulate, None)
        if inherited is None:
            return tabulate(self.vectors)
        new_vectors = self.vectors[inherited.shape[1] :]
        return np.concatenate([inherited, tabulate(new_vectors)], axis=1)
