"""Separation and uniformity (appendix C)."""

import numpy as np
from scipy.spatial.distance import pdist

from pliant._base.vectors import Floats

_BLOCK = 2048


def separation(centroids: Floats) -> float | None:
    """The mean distance between two classes (eq. 3)."""
    return float(pdist(centroids).mean()) if len(centroids) > 1 else None


def uniformity(vectors: Floats) -> float:
    """log E exp(−2‖x − y‖²) over all pairs of distinct unit vectors (eq. 4), a block at a time."""
    total = 0.0
    for start in range(0, len(vectors), _BLOCK):
        for other in range(start, len(vectors), _BLOCK):
            kernel = vectors[start : start + _BLOCK] @ vectors[other : other + _BLOCK].T
            np.exp(4 * (kernel - 1), out=kernel)
            total += (np.triu(kernel, 1) if other == start else kernel).sum(dtype=np.float64)
    return float(np.log(total / (len(vectors) * (len(vectors) - 1) / 2)))
