"""The nearest-neighbour graph of a collection's sample."""

import numpy as np

from pliant._base.vectors import Floats
from pliant._search.concepts.projection import directions
from pliant._search.concepts.stats import EmbeddingStats

_NEIGHBOURS = 10
_DIMENSIONS = 64
_WHITENING = 0.25  # the power of its variance by which each axis is divided: ½ would whiten fully, and amplify noise
_DIFFUSION_STEPS = 10


class NeighbourGraph:
    """Links each sampled image to its nearest others, by the cosine in a partly whitened principal space."""

    def __init__(self, stats: EmbeddingStats) -> None:
        spectrum = stats.spectrum
        scales = spectrum.shrunk_variances(1)[:_DIMENSIONS] ** -_WHITENING
        points = directions(stats.centred @ (spectrum.axes[:, :_DIMENSIONS] * scales))
        cosines = points @ points.T
        np.fill_diagonal(cosines, -np.inf)
        count = max(min(_NEIGHBOURS, len(points) - 1), 1)
        self._links = np.argpartition(cosines, -count, axis=1)[:, -count:].copy()  # (s, neighbours)

    def diffuse(self, values: Floats, share: float) -> Floats:
        """Return the v (s,) for which v = (1 − share) · values + share · (the mean of v over each image's neighbours).

        Noise in `values` averages out, and what whole groups of similar images have in common remains.
        Values of the shape (s, k) are diffused column by column.
        """
        diffused = values
        for _ in range(_DIFFUSION_STEPS):
            diffused = (1 - share) * values + share * diffused[self._links].mean(axis=1)
        return diffused
