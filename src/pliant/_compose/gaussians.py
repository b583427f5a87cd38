"""Ideal words as Gaussians (appendix A.1), held in low rank so that no d × d matrix is needed.

With C the sample covariance, Σ = (1 − α)C + cI, where the floor c = α·tr(C)/d + ε. Its inverse is
P = I/c − WᵀW, where W has a row for each eigenvector of C whose eigenvalue is not zero.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pliant._base.vectors import Floats

_NO_VARIANCE = 1e-12  # identical unit vectors differ by less than this after rounding


@dataclass(frozen=True)
class Gaussian:
    mean: Floats
    floor: float
    variances: Floats  # (rank,), the eigenvalues of (1 − α)C
    axes: Floats  # W, (rank, d), with orthogonal rows
    diagonal: Floats  # that of Σ
    delta: float  # the OAS coefficient of eq. 31; 1 where the samples say nothing of the covariance

    @classmethod
    def fit(cls, samples: Floats, mean: Floats, shrinkage: float, epsilon: float) -> "Gaussian":
        count, dim = samples.shape
        scaled = (samples - samples.mean(axis=0)) / np.sqrt(max(count - 1, 1))  # C = scaledᵀ·scaled
        spread = np.einsum("ij,ij->j", scaled, scaled)
        if spread.sum() < _NO_VARIANCE:
            return cls(mean, epsilon, np.empty(0), np.empty((0, dim)), np.full(dim, epsilon), 1.0)
        values, vectors = np.linalg.eigh(scaled @ scaled.T if count <= dim else scaled.T @ scaled)
        kept = values > 1e-13 * values[-1]
        values, vectors = values[kept], vectors[:, kept]
        floor, variances = shrinkage * spread.mean() + epsilon, (1 - shrinkage) * values
        vectors *= np.sqrt((1 - shrinkage) / (floor * (variances + floor)))
        axes = vectors.T @ scaled if count <= dim else (vectors * np.sqrt(values)).T
        return cls(mean, floor, variances, axes, (1 - shrinkage) * spread + floor, oas(values, count, dim))

    @property
    def rank(self) -> int:
        return len(self.axes)

    @cached_property
    def gains(self) -> Floats:
        """The squared lengths of `axes`."""
        return self.variances / (self.floor * (self.variances + self.floor))

    @cached_property
    def pull(self) -> Floats:
        """P·m."""
        return self.precision_times(self.mean)

    def precision_times(self, rows: Floats) -> Floats:
        return rows / self.floor - (rows @ self.axes.T) @ self.axes

    def covariance_times(self, rows: Floats) -> Floats:
        return rows * self.floor + ((rows @ self.axes.T) * (self.floor * (self.variances + self.floor))) @ self.axes


def oas(eigenvalues: Floats, count: int, dim: int) -> float:
    """Eq. 31, clipped. It keeps the 2/D terms, which scikit-learn's `oas` drops."""
    first, second = eigenvalues.sum(), eigenvalues @ eigenvalues
    denominator = (count + 1 - 2 / dim) * (second - first**2 / dim)
    return min(1.0, float(((1 - 2 / dim) * second + first**2) / denominator)) if denominator > 0 else 1.0
