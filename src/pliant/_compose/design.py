"""Factors and their primitives as integers, and the array operations on combinations of them.

A *factor* is a kind of concept, such as colour, and a *primitive* is one of its values, such as red. Primitives are
numbered consecutively through all factors, and a primitive's number is its *code*. A *combination* has one primitive
of each factor, so an array of `codes` has the shape (combinations, factors).
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np
from scipy import sparse

from pliant._base.errors import PliantError, unknown
from pliant._base.vectors import Floats, Ints

Combination = tuple[str, ...]

MAX_COMBINATIONS = 2_000_000  # the largest product of factors that is listed in full
MAX_PRIMITIVES = 10_000  # of all factors together; `joint` solves a dense system of this size


@dataclass(frozen=True)
class Design:
    """The factors of a data set and their primitives. It translates between names and codes."""

    factors: tuple[str, ...]
    primitives: tuple[tuple[str, ...], ...]  # for each factor, sorted

    @classmethod
    def of(cls, factors: Sequence[str], rows: Sequence[Combination], *, are_numbers: bool = False) -> "Design":
        """Return the design whose primitives are the values that occur in `rows`, sorted as texts or as numbers."""
        order = Decimal if are_numbers else str
        primitives = tuple(tuple(sorted(set(column), key=order)) for column in zip(*rows, strict=True))
        design = cls(tuple(factors), primitives)
        if len(design.names) > MAX_PRIMITIVES:
            sizes = [len(names) for names in primitives]
            largest = sizes.index(max(sizes))
            raise PliantError(
                f"The factor {design.factors[largest]!r} has {sizes[largest]:,} values, and all factors together may "
                f"have {MAX_PRIMITIVES:,}. If it is a name or a caption, leave it out (--factor)."
            )
        return design

    @cached_property
    def names(self) -> list[str]:
        """The name of every primitive, indexed by code."""
        return [name for names in self.primitives for name in names]

    @cached_property
    def codes(self) -> list[dict[str, int]]:
        """For each factor, the code of each of its primitives."""
        by_factor = []
        first_code = 0
        for names in self.primitives:
            by_factor.append({name: code for code, name in enumerate(names, first_code)})
            first_code += len(names)
        return by_factor

    @property
    def size(self) -> int:
        """The number of combinations in the full product of the factors."""
        return math.prod(len(names) for names in self.primitives)

    def knows(self, row: Combination) -> bool:
        """Return whether every value in `row` is a primitive of its factor."""
        return all(name in codes for name, codes in zip(row, self.codes, strict=True))

    def encode(self, rows: Sequence[Combination]) -> Ints:
        """Return the (rows, factors) codes of combinations that are given by name."""
        if rows and len(rows[0]) != len(self.factors):
            raise PliantError(f"A combination needs one value for each of {', '.join(self.factors)}, not {rows[0]!r}.")
        encoded = np.empty((len(rows), len(self.factors)), np.int64)
        for column, names in enumerate(zip(*rows, strict=True)):
            code_of = self.codes[column]
            try:
                encoded[:, column] = [code_of[name] for name in names]
            except KeyError as error:
                raise unknown(self.factors[column], error.args[0], code_of) from None
        return encoded

    def decode(self, codes: Ints) -> list[Combination]:
        """Return the names of the primitives in each row of `codes`."""
        return [tuple(self.names[code] for code in row) for row in codes.tolist()]

    def product(self) -> Ints:
        """Return the codes of every combination, with the last factor changing fastest."""
        if self.size > MAX_COMBINATIONS:
            shape = " × ".join(f"{len(names):,}" for names in self.primitives)
            raise PliantError(
                f"The factors give {shape} = {self.size:,} combinations, and the limit is {MAX_COMBINATIONS:,}. "
                "Name the candidates, keep to the closed world, or use fewer factors."
            )
        product = np.empty((self.size, len(self.factors)), np.int64)
        rest = np.arange(self.size)
        for column, codes in reversed(list(enumerate(self.codes))):
            rest, position = np.divmod(rest, len(codes))
            product[:, column] = min(codes.values()) + position
        return product


def lexical_order(codes: Ints) -> Ints:
    """Return the indices that sort the rows of `codes` by the first column, then by the second, and so on."""
    if codes.shape[1] == 0:
        return np.arange(len(codes))
    return np.lexsort(codes.T[::-1])


def unique_rows(codes: Ints) -> tuple[Ints, Ints]:
    """Return the distinct rows of `codes`, sorted, and the index of each row of `codes` among them.

    This is `np.unique(codes, axis=0, return_inverse=True)`, but much faster.
    """
    order = lexical_order(codes)
    sorted_rows = codes[order]
    is_new = np.ones(len(codes), dtype=bool)
    is_new[1:] = (sorted_rows[1:] != sorted_rows[:-1]).any(axis=1)
    inverse = np.empty(len(codes), np.int64)
    inverse[order] = np.cumsum(is_new) - 1
    return sorted_rows[is_new], inverse


def row_indices(table: Ints, codes: Ints) -> Ints:
    """Return the index in `table` of each row of `codes`, or −1 for a row that `table` lacks."""
    distinct_rows, inverse = unique_rows(np.concatenate([table, codes]))
    index_in_table = np.full(len(distinct_rows), -1)
    index_in_table[inverse[: len(table)]] = np.arange(len(table))
    return index_in_table[inverse[len(table) :]]


def group_indices(keys: Ints) -> Iterator[tuple[int, Ints]]:
    """Yield each distinct key with the indices at which it occurs. Both keys and indices are in ascending order."""
    order = np.argsort(keys, kind="stable")
    values, starts = np.unique(keys[order], return_index=True)
    return zip(values.tolist(), np.split(order, starts[1:]), strict=False)


def batches(indices: Ints, size: int) -> list[Ints]:
    """Split `indices` into consecutive batches of nearly equal length, none longer than `size`."""
    return np.array_split(indices, len(indices) // size + 1)


def one_hot(codes: Ints, primitives: int) -> sparse.csr_array:
    """Return a sparse (combinations, primitives) matrix with a one for each primitive that a combination holds."""
    combinations, factors = codes.shape
    ones = np.ones(codes.size, np.float32)
    row_starts = np.arange(combinations + 1) * factors
    return sparse.csr_array((ones, codes.ravel(), row_starts), shape=(combinations, primitives))


def weighted_sums_by_key(keys: Ints, count: int, weights: Floats, rows: Floats) -> Floats:
    """Return, for each key from 0 to `count` − 1, the weighted sum of the rows that have it.

    `keys` and `weights` are (n,), and `rows` is (n, d). The result is (count, d), in float64.
    """
    row_numbers = np.arange(len(keys))
    membership = sparse.csr_array((weights.astype(rows.dtype), (keys, row_numbers)), shape=(count, len(keys)))
    return (membership @ rows).astype(np.float64, copy=False)
