"""What a sample says of a collection's embeddings: their covariance, smaller spaces, and their neighbours."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._store.fit_files import Arrays, FitFiles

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

    def __init__(self, count: int, read_rows: Callable[[Ints], Floats], files: FitFiles) -> None:
        """`read_rows` returns the vectors at some indices of a collection of `count`."""
        self._files = files
        indices = np.random.default_rng(0).choice(population_size(count), min(count, SAMPLE_SIZE), replace=False)
        self.indices: Ints = np.sort(indices)
        sample = read_rows(self.indices)
        self.mean: Floats = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
        self.centred: Floats = sample.astype(np.float32, copy=False) - self.mean

    def stored(self, name: str, fit: Callable[[], Arrays], *inputs: Floats | str) -> Arrays:
        """Return the arrays of a slow fit to the sample and to any other inputs. Another process may have made them."""
        return self._files.get(name, [self.mean, self.centred, *inputs], fit)

    @cached_property
    def neighbours(self) -> "NeighbourGraph":
        """The graph that joins each sampled vector to its nearest."""
        return NeighbourGraph(self)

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
        return Spectrum(*self.stored("spectrum", lambda: Spectrum.of(self.covariance)))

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


# Spaces of a few dimensions in which images are compared
#
# What an image is of lies in a collection's largest principal components. The rest is mostly pose, light and noise.

_MIN_LENGTH = 1e-9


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


# The nearest-neighbour graph of a collection's sample

_NEIGHBOURS = 10
_DIMENSIONS = 64
_WHITENING = 0.25  # the power of its variance by which each axis is divided: ½ would whiten fully, and amplify noise
_DIFFUSION_STEPS = 10


class NeighbourGraph:
    """Links each sampled image to its nearest others, by the cosine in a partly whitened principal space."""

    def __init__(self, stats: EmbeddingStats) -> None:
        (self._links,) = stats.stored("neighbours", lambda: [self._nearest(stats)])

    @staticmethod
    def _nearest(stats: EmbeddingStats) -> Ints:
        """Return the nearest others (s, neighbours) of each sampled image."""
        spectrum = stats.spectrum
        scales = spectrum.shrunk_variances(1)[:_DIMENSIONS] ** -_WHITENING
        points = directions(stats.centred @ (spectrum.axes[:, :_DIMENSIONS] * scales))
        cosines = points @ points.T
        np.fill_diagonal(cosines, -np.inf)
        count = max(min(_NEIGHBOURS, len(points) - 1), 1)
        return np.argpartition(cosines, -count, axis=1)[:, -count:].copy()

    def mean_around(self, values: Floats, images: Ints) -> float:
        """Return the mean of some values (s,) over the neighbours of some of the sampled images."""
        return float(values[self._links[images]].mean())

    def diffuse(self, values: Floats, share: float) -> Floats:
        """Return the v (s,) for which v = (1 − share) · values + share · (the mean of v over each image's neighbours).

        Noise in `values` averages out, and what whole groups of similar images have in common remains.
        Values of the shape (s, k) are diffused column by column.
        """
        diffused = values
        for _ in range(_DIFFUSION_STEPS):
            diffused = (1 - share) * values + share * diffused[self._links].mean(axis=1)
        return diffused
