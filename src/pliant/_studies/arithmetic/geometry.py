"""Two measures of how a collection's embeddings are spread: separation and uniformity (appendix C)."""

import numpy as np
from scipy.spatial.distance import pdist

from pliant._base.vectors import Floats

_BLOCK = 2048  # vectors along each side of a block of pairs


def separation(centroids: Floats) -> float | None:
    """Return the mean distance between two of the (classes, d) centroids (eq. 3), or None if there is only one."""
    return float(pdist(centroids).mean()) if len(centroids) > 1 else None


def uniformity(vectors: Floats) -> float:
    """Return log E exp(−2‖x − y‖²) over all pairs of different rows of the (n, d) unit `vectors` (eq. 4).

    For unit vectors, −2‖x − y‖² = 4(x·y − 1). The pairs are summed a block at a time, so memory does not grow with n.
    """
    count = len(vectors)
    total = 0.0
    for row_start in range(0, count, _BLOCK):
        for column_start in range(row_start, count, _BLOCK):
            cosines = vectors[row_start : row_start + _BLOCK] @ vectors[column_start : column_start + _BLOCK].T
            kernel = np.exp(4 * (cosines - 1), out=cosines)
            if column_start == row_start:
                kernel = np.triu(kernel, k=1)  # each pair once, and no vector with itself
            total += kernel.sum(dtype=np.float64)
    pair_count = count * (count - 1) / 2
    return float(np.log(total / pair_count))
