"""Spaces of a few dimensions in which images are compared.

What an image is of lies in a collection's largest principal components. The rest is mostly pose, light and noise.
"""

import numpy as np

from pliant._base.vectors import Floats
from pliant._search.concepts.stats import EmbeddingStats, Spectrum

_MIN_LENGTH = 1e-9
_SHRINKAGE = 5  # mean eigenvalues that are added to each variance before whitening


def directions(vectors: Floats, axis: int = -1) -> Floats:
    """Return vectors scaled to length one along an axis. A vector of zeros stays as it is."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=axis, keepdims=True), _MIN_LENGTH)


class Projection:
    """The linear map x ↦ basisᵀ(x − μ) to k dimensions.

    Attributes
    ----------
    basis
        (d, k) Its axes.
    sample
        (k, s) The coordinates of the collection's sample.
    """

    def __init__(self, stats: EmbeddingStats, basis: Floats) -> None:
        self._rows = np.ascontiguousarray(basis.T, np.float32)
        self.basis = self._rows.T
        self._origin = self._rows @ stats.mean
        self.sample = self._rows @ stats.centred.T

    @classmethod
    def principal(cls, stats: EmbeddingStats, dimensions: int) -> "Projection":
        """Return the projection on a collection's first principal axes."""
        return cls(stats, stats.spectrum.axes[:, :dimensions])

    @classmethod
    def principal_within(cls, stats: EmbeddingStats, transform: Floats, dimensions: int) -> "Projection":
        """Return the projection on the first principal axes of the images after x ↦ transformᵀx, for (d, d)."""
        spectrum = Spectrum.of(transform.T @ stats.covariance @ transform)
        return cls(stats, transform @ spectrum.axes[:, :dimensions])

    @classmethod
    def whitened(cls, stats: EmbeddingStats, dimensions: int, power: float) -> "Projection":
        """Return the principal projection with each axis divided by a power of its shrunk variance.

        The power ½ whitens, and less leaves the main axes in the lead. The sample's mean square length is one.
        """
        scales = stats.spectrum.shrunk_variances(_SHRINKAGE)[:dimensions] ** -power
        return cls.normalised(stats, stats.spectrum.axes[:, :dimensions] * scales)

    @classmethod
    def normalised(cls, stats: EmbeddingStats, basis: Floats) -> "Projection":
        """Return the projection on a basis (d, k), scaled so that the sample's mean square length is one."""
        mean_square = max(float(np.sum(basis * (stats.covariance @ basis))), _MIN_LENGTH)
        return cls(stats, basis / mean_square**0.5)

    def coordinates(self, vectors: Floats) -> Floats:
        """Return the (k, n) coordinates of vectors (n, d)."""
        return (vectors.astype(np.float32, copy=False) @ self._rows.T - self._origin).T

    def directions(self, vectors: Floats) -> Floats:
        """Return the `coordinates` of each vector scaled to length one, so that their products are cosines."""
        return np.ascontiguousarray(directions(self.coordinates(vectors), axis=0))
