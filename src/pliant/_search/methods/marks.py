"""Relevance feedback: learning from hits that the user has marked as good or bad."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pliant._base.vectors import Floats
from pliant._search.concepts.classifier import MIN_LOG_ODDS

_BLOCK_SIZE = 8_192  # images that are compared with the marks at once


@dataclass(frozen=True)
class MarkParameters:
    """The tuned numbers of `Marks`.

    Attributes
    ----------
    good_quantile, good_margin
        An example is a good mark if its score for the change is within `good_margin` of this quantile of the sample's.
    noise
        The ridge of the regression. The smaller it is, the more closely the marks are fitted.
    weight
        The score for being just like a good mark.
    """

    good_quantile: float = 0.97
    good_margin: float = 3.0
    noise: float = 0.3
    weight: float = 7.5


class Marks:
    """Kernel ridge regression of +1 for the good marks and −1 for the bad, with a Gaussian kernel on profiles.

    Marks that look alike and disagree cancel where they agree, so what remains is what tells them apart.
    """

    def __init__(self, profiles: Floats, is_good: NDArray[np.bool_], parameters: MarkParameters) -> None:
        """`profiles` (k, marks) are those of the marked images, and `is_good` is (marks,)."""
        self._marked = profiles
        gram = _gaussian_kernel(profiles, profiles) + parameters.noise * np.eye(len(is_good))
        self._coefficients = (parameters.weight * np.linalg.solve(gram, np.where(is_good, 1, -1))).astype(np.float32)

    def score(self, profiles: Floats) -> Floats:
        """Return the regression's value (n,) for the profiles (k, n) of some images, times its weight."""
        scores = np.empty(profiles.shape[1], np.float32)
        for start in range(0, len(scores), _BLOCK_SIZE):
            block = slice(start, start + _BLOCK_SIZE)
            scores[block] = self._coefficients @ _gaussian_kernel(self._marked, profiles[:, block])
        return scores


def _gaussian_kernel(first: Floats, second: Floats) -> Floats:
    """Return e^(−|a − b|² / 2) as (m, n), for the columns a of `first` (k, m) and b of `second` (k, n)."""
    exponents = first.T @ second
    exponents -= np.einsum("km,km->m", first, first)[:, None] / 2
    exponents -= np.einsum("kn,kn->n", second, second) / 2
    return np.exp(np.maximum(exponents, MIN_LOG_ODDS))
