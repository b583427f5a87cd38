"""Factors and their primitives, as numbers.

Primitives are numbered through all factors, so a combination is a row of `codes`, one for each factor.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from pliant._base.errors import PliantError, unknown
from pliant._base.vectors import Floats, Ints

Combination = tuple[str, ...]

MAX_COMBINATIONS = 2_000_000
MAX_PRIMITIVES = 10_000


@dataclass(frozen=True)
class Design:
    factors: tuple[str, ...]
    primitives: tuple[tuple[str, ...], ...]  # for each factor, sorted

    @classmethod
    def of(cls, factors: Sequence[str], rows: Sequence[Combination]) -> "Design":
        design = cls(tuple(factors), tuple(tuple(sorted(set(column))) for column in zip(*rows, strict=True)))
        if len(design.names) > MAX_PRIMITIVES:
            factor, names = max(zip(design.factors, design.primitives, strict=True), key=lambda pair: len(pair[1]))
            raise PliantError(
                f"The factor {factor!r} has {len(names):,} values, and all factors together may have "
                f"{MAX_PRIMITIVES:,}. If it is a name or a caption, leave it out (--factor)."
            )
        return design

    @cached_property
    def names(self) -> list[str]:
        """Every primitive, by code."""
        return [name for names in self.primitives for name in names]

    @cached_property
    def codes(self) -> list[dict[str, int]]:
        """For each factor, the code of each of its primitives."""
        numbers = iter(range(len(self.names)))
        return [{name: next(numbers) for name in names} for names in self.primitives]

    @property
    def size(self) -> int:
        return math.prod(map(len, self.primitives))

    def knows(self, row: Combination) -> bool:
        return all(name in codes for name, codes in zip(row, self.codes, strict=True))

    def encode(self, rows: Sequence[Combination]) -> Ints:
        if rows and len(rows[0]) != len(self.factors):
            raise PliantError(f"A combination needs one value for each of {', '.join(self.factors)}, not {rows[0]!r}.")
        encoded = np.empty((len(rows), len(self.factors)), np.int64)
        for place, column in enumerate(zip(*rows, strict=True)):
            try:
                encoded[:, place] = [*map(self.codes[place].__getitem__, column)]
            except KeyError as error:
                raise unknown(self.factors[place], error.args[0], self.codes[place]) from None
        return encoded

    def decode(self, codes: Ints) -> list[Combination]:
        return [tuple(self.names[code] for code in row) for row in codes.tolist()]

    def product(self) -> Ints:
        """Every combination, with the last factor changing fastest."""
        if self.size > MAX_COMBINATIONS:
            shape = " × ".join(f"{len(names):,}" for names in self.primitives)
            raise PliantError(
                f"The factors give {shape} = {self.size:,} combinations, and the limit is {MAX_COMBINATIONS:,}. "
                "Name the candidates, keep to the closed world, or use fewer factors."
            )
        axes = np.meshgrid(*(list(codes.values()) for codes in self.codes), indexing="ij")
        return np.stack(axes, axis=-1).reshape(-1, len(self.factors))


def distinct(codes: Ints) -> tuple[Ints, Ints]:
    """The distinct rows in order, and each row's place among them. Much faster than `np.unique(axis=0)`."""
    order = np.lexsort(codes.T[::-1]) if codes.shape[1] else np.arange(len(codes))
    ordered = codes[order]
    first = np.ones(len(codes), dtype=bool)
    first[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    places = np.empty(len(codes), np.int64)
    places[order] = np.cumsum(first) - 1
    return ordered[first], places


def places_in(table: Ints, codes: Ints) -> Ints:
    """Where each row of `codes` is in `table`, or −1."""
    rows, places = distinct(np.concatenate([table, codes]))
    lookup = np.full(len(rows), -1)
    lookup[places[: len(table)]] = np.arange(len(table))
    return lookup[places[len(table) :]]


def groups(keys: Ints) -> Iterator[tuple[int, Ints]]:
    """Each distinct key with the places that hold it, rising."""
    order = np.argsort(keys, kind="stable")
    values, starts = np.unique(keys[order], return_index=True)
    return zip(values.tolist(), np.split(order, starts[1:]), strict=False)


def one_hot(codes: Ints, primitives: int) -> sparse.csr_array:
    """(combinations, primitives): a one for each primitive that a combination holds."""
    starts = np.arange(len(codes) + 1) * codes.shape[1]
    return sparse.csr_array((np.ones(codes.size, np.float32), codes.ravel(), starts), (len(codes), primitives))


def sums_by(keys: Ints, count: int, weights: Floats, rows: Floats) -> Floats:
    """For each of `count` keys, the weighted sum of its rows, in float64."""
    matrix = sparse.csr_array((weights.astype(rows.dtype), (keys, np.arange(len(keys)))), (count, len(keys)))
    return (matrix @ rows).astype(np.float64, copy=False)
