"""The mean and covariance of a collection's embeddings, from a sample whose size does not grow with it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pliant._base.vectors import Floats, Ints

Fitted = TypeVar("Fitted")

SAMPLE_SIZE = 4096

_SHRINKAGE = 5  # mean eigenvalues that are added to the covariance before it is inverted
_REGRESSION_SHRINKAGE = 0.1  # likewise, for a regression that should reproduce its targets closely
_MIN_RIDGE = 1e-6  # keeps the inverse finite when all embeddings are the same
_MIN_VARIANCE = 1e-10  # likewise for a z-score
_POPULATION_BITS = 6  # a large population is rounded down to this many significant bits


def population_size(count: int) -> int:
    """Return how many of a collection's first vectors the sample is drawn from.

    In a large collection this moves in steps of 2 to 3%, so that a little growth keeps the sample,
    and with it everything that was fitted to the sample.
    """
    if count <= 4 * SAMPLE_SIZE:
        return count
    step = 2 ** (count.bit_length() - _POPULATION_BITS)
    return count - count % step


class Spectrum(NamedTuple):
    """The eigenvalues (d,) of a covariance in falling order, and its eigenvectors as the columns of (d, d)."""

    variances: Floats
    axes: Floats

    @classmethod
    def of(cls, covariance: Floats) -> "Spectrum":
        variances, axes = np.linalg.eigh(covariance)
        return cls(np.maximum(variances[::-1], 0), np.ascontiguousarray(axes[:, ::-1]))

    def shrunk_variances(self, shrinkage: float) -> Floats:
        """Return the variances (d,), each with `shrinkage` times their mean added. None is zero."""
        return self.variances + np.float32(max(shrinkage * float(self.variances.mean()), _MIN_RIDGE))

    def shrunk_inverse(self, shrinkage: float) -> Floats:
        """Return (Σ + shrinkage · tr(Σ)/d · I)⁻¹ as (d, d)."""
        return (self.axes / self.shrunk_variances(shrinkage)) @ self.axes.T


class EmbeddingStats:
    """Statistics of a seeded sample of s embeddings of d dimensions.

    Attributes
    ----------
    indices
        (s,) Which of the collection's vectors were drawn, in rising order.
    mean
        (d,) The sample's mean, μ.
    centred
        (s, d) The sample less its mean.
    """

    def __init__(self, count: int, read_rows: Callable[[Ints], Floats]) -> None:
        """`read_rows` returns the vectors at some indices of a collection of `count`."""
        indices = np.random.default_rng(0).choice(population_size(count), min(count, SAMPLE_SIZE), replace=False)
        self.indices: Ints = np.sort(indices)
        sample = read_rows(self.indices)
        self.mean: Floats = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
        self.centred: Floats = sample.astype(np.float32, copy=False) - self.mean
        self._fitted: dict[Callable[[EmbeddingStats], Any], Any] = {}

    def fitted(self, fit: Callable[["EmbeddingStats"], Fitted]) -> Fitted:
        """Return what a function or class makes of this sample. It is made once, and kept as long as the sample."""
        if fit not in self._fitted:
            self._fitted[fit] = fit(self)
        return self._fitted[fit]

    @cached_property
    def covariance(self) -> Floats:
        """(d, d) The sample's covariance, Σ."""
        return self.centred.T @ self.centred / len(self.centred)

    @cached_property
    def precision(self) -> Floats:
        """(d, d) The inverse of the shrunk covariance: (Σ + shrinkage · tr(Σ)/d · I)⁻¹."""
        return self.spectrum.shrunk_inverse(_SHRINKAGE)

    @cached_property
    def spectrum(self) -> Spectrum:
        """The covariance's principal axes and their variances."""
        return Spectrum.of(self.covariance)

    @cached_property
    def _regression_precision(self) -> Floats:
        return self.spectrum.shrunk_inverse(_REGRESSION_SHRINKAGE)

    def regress(self, targets: Floats) -> Floats:
        """Return the ridge regression w (d,) of a value (s,) for each sampled image: targets ≈ w·(x − μ) + their mean.

        This turns anything that was computed on the sample into a linear function of any image.
        Targets of the shape (s, k) give a regression for each column, as (d, k).
        """
        return self._regression_precision @ (targets.T.astype(np.float32) @ self.centred).T / len(targets)

    def deviation_along(self, direction: Floats) -> float:
        """Return √(wᵀΣw), the standard deviation of the products with a direction w (d,). It is never zero."""
        return max(float(direction @ self.covariance @ direction), _MIN_VARIANCE) ** 0.5

    def standardize(self, direction: Floats) -> Floats:
        """Return the axis w / √(wᵀΣw) of a direction w, so that ``(x − μ) @ axis`` is a z-score. Both are (d,)."""
        direction = direction.astype(np.float32, copy=False)
        return direction / np.float32(self.deviation_along(direction))

    def similarity_axis(self, examples: Floats) -> Floats:
        """Return the axis (d,) whose z-score says how alike an image is to some examples (m, d)."""
        return self.standardize(examples.mean(axis=0) - self.mean)
