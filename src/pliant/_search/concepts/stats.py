"""How a collection's vectors are spread, from a sample of fixed size, so that nothing here grows with it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from pliant._base.vectors import Floats, Ints

SAMPLE = 4096

_SHRINKAGE = 5  # mean eigenvalues added to the covariance before it is inverted


def sampled(count: int) -> int:
    """How many of the first vectors the sample is drawn from. Of many, it moves in steps of 2 to 3%."""
    spare = count.bit_length() - 6 if count > 4 * SAMPLE else 0
    return count >> spare << spare


class Spread:
    def __init__(self, count: int, rows: Callable[[Ints], Floats]) -> None:
        vectors = rows(np.sort(np.random.default_rng(0).choice(sampled(count), min(count, SAMPLE), replace=False)))
        self.mean: Floats = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        self.centred: Floats = vectors.astype(np.float32, copy=False) - self.mean

    @cached_property
    def covariance(self) -> Floats:
        return self.centred.T @ self.centred / len(self.centred)

    @cached_property
    def precision(self) -> Floats:
        dim = len(self.mean)
        floor = max(_SHRINKAGE * float(np.trace(self.covariance)) / dim, 1e-6)
        return np.linalg.inv(self.covariance + np.float32(floor) * np.eye(dim, dtype=np.float32))

    def axis(self, direction: Floats) -> Floats:
        """`direction` scaled so that ``(vector - mean) @ axis`` is a z-score over the collection."""
        direction = direction.astype(np.float32, copy=False)
        return direction / np.float32(max(float(direction @ self.covariance @ direction), 1e-10) ** 0.5)
