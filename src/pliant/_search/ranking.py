"""From scores to the best places."""

import math
from numbers import Integral, Real

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats, Ints

DEFAULT_K = 10


def check_limits(k: int | None, min_score: float | None) -> int | None:
    """How many hits are wanted: ten unless told, or with a `min_score` all that reach it."""
    if k is not None and (not isinstance(k, Integral) or k < 1):
        raise PliantError(f"k must be a whole number from 1 up, not {k!r}.")
    if min_score is not None and (not isinstance(min_score, Real) or math.isnan(min_score)):
        raise PliantError(f"The least score must be a number, not {min_score!r}.")
    return DEFAULT_K if k is None and min_score is None else k


def best(scores: Floats, mask: NDArray[np.bool_], k: int | None) -> Ints:
    """The places of the `k` highest scores under `mask`, or of all. Ties go to the earlier place."""
    step = 32 if k is not None and len(scores) > 1_000 * k else 1
    if k is not None and k < len(sample := scores[::step][mask[::step]]):
        mask = mask & (scores >= np.partition(sample, -k)[-k])  # the k-th best of a sample is at most that of all
    places = np.flatnonzero(mask)
    return places[np.argsort(-scores[places], kind="stable")[:k]]
