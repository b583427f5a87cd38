"""Ideal words as Gaussians (appendix A.1), held in low rank so that no d × d matrix is needed.

With C the sample covariance, the shrunk covariance is Σ = (1 − α)C + cI, where the *floor* is c = α·tr(C)/d + ε.
Its inverse, the precision, is P = I/c − WᵀW. The matrix W has a row for each eigenvector of C whose eigenvalue is
not zero. If v is the matching eigenvalue of (1 − α)C, the squared length of that row is v / (c(v + c)).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pliant._base.vectors import Floats

_NO_VARIANCE = 1e-12  # identical unit vectors have a total variance below this after rounding
_RANK_TOLERANCE = 1e-13  # an eigenvalue below this share of the largest is rounding error


@dataclass(frozen=True)
class Gaussian:
    """The distribution of one primitive, with a covariance that is a multiple of I plus a term of low rank."""

    mean: Floats  # m, (d,)
    floor: float  # c
    variances: Floats  # (rank,), the eigenvalues of (1 − α)C that are not zero
    axes: Floats  # W, (rank, d), with orthogonal rows
    diagonal: Floats  # (d,), the diagonal of Σ
    delta: float  # the OAS coefficient of eq. 31; 1 where the samples say nothing about the covariance

    @classmethod
    def fit(cls, samples: Floats, mean: Floats, shrinkage: float, epsilon: float) -> "Gaussian":
        """Estimate the covariance of (n, d) samples about their own mean, with α = `shrinkage` and ε = `epsilon`."""
        count, dim = samples.shape
        deviations = (samples - samples.mean(axis=0)) / np.sqrt(max(count - 1, 1))  # C = deviationsᵀ·deviations
        sample_diagonal = np.einsum("ij,ij->j", deviations, deviations)
        if sample_diagonal.sum() < _NO_VARIANCE:
            return cls._isotropic(mean, epsilon, dim)

        # The n × n Gram matrix has the same nonzero eigenvalues as C, so the smaller of the two is decomposed.
        use_gram = count <= dim
        eigenvalues, eigenvectors = np.linalg.eigh(deviations @ deviations.T if use_gram else deviations.T @ deviations)
        nonzero = eigenvalues > _RANK_TOLERANCE * eigenvalues[-1]
        eigenvalues = eigenvalues[nonzero]
        eigenvectors = eigenvectors[:, nonzero]

        floor = shrinkage * sample_diagonal.mean() + epsilon
        variances = (1 - shrinkage) * eigenvalues
        eigenvectors *= np.sqrt((1 - shrinkage) / (floor * (variances + floor)))
        # Either way, each row gains a factor of √eigenvalue, which completes its length.
        axes = eigenvectors.T @ deviations if use_gram else (eigenvectors * np.sqrt(eigenvalues)).T
        return cls(
            mean=mean,
            floor=floor,
            variances=variances,
            axes=axes,
            diagonal=(1 - shrinkage) * sample_diagonal + floor,
            delta=oas_coefficient(eigenvalues, count, dim),
        )

    @classmethod
    def _isotropic(cls, mean: Floats, variance: float, dim: int) -> "Gaussian":
        """Return the Gaussian of samples that do not vary, whose covariance is the floor alone."""
        return cls(
            mean=mean,
            floor=variance,
            variances=np.empty(0),
            axes=np.empty((0, dim)),
            diagonal=np.full(dim, variance),
            delta=1.0,
        )

    @property
    def rank(self) -> int:
        return len(self.axes)

    @cached_property
    def squared_axis_lengths(self) -> Floats:
        """The (rank,) diagonal of WWᵀ, which has no other entries."""
        return self.variances / (self.floor * (self.variances + self.floor))

    @cached_property
    def weighted_mean(self) -> Floats:
        """The precision-weighted mean Pm."""
        return self.precision_times(self.mean)

    def precision_times(self, rows: Floats) -> Floats:
        """Return rows·P, for rows of shape (..., d)."""
        return rows / self.floor - (rows @ self.axes.T) @ self.axes

    def covariance_times(self, rows: Floats) -> Floats:
        """Return rows·Σ, for rows of shape (..., d). In terms of W, Σ = cI + Wᵀ·diag(c(v + c))·W."""
        axis_weights = self.floor * (self.variances + self.floor)
        return rows * self.floor + ((rows @ self.axes.T) * axis_weights) @ self.axes


def oas_coefficient(eigenvalues: Floats, count: int, dim: int) -> float:
    """Return the oracle approximating shrinkage (OAS) coefficient δ of eq. 31, clipped at 1.

        δ = ((1 − 2/d)·tr(C²) + tr(C)²) / ((n + 1 − 2/d)·(tr(C²) − tr(C)²/d))

    `eigenvalues` are those of the unshrunk C, from n = `count` samples. The formula keeps the 2/d terms, which
    scikit-learn's `oas` drops.
    """
    trace = eigenvalues.sum()
    trace_of_square = eigenvalues @ eigenvalues
    numerator = (1 - 2 / dim) * trace_of_square + trace**2
    denominator = (count + 1 - 2 / dim) * (trace_of_square - trace**2 / dim)
    if denominator > 0:
        return min(1.0, float(numerator / denominator))
    return 1.0
