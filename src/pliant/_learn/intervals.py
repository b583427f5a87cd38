"""Bounds on how many of a stratum's images have some property, from a simple random sample of it.

For one stratum, the bounds are much like Clopper and Pearson's: the upper comes from a beta distribution that adds an
imaginary hit to the sample, and the lower from one that adds an imaginary miss. For several strata, those
distributions are simulated and summed, and the strata share the imaginary image among them. Each gets a share in
proportion to the images that one of its draws stands for, since that is how many its sample can overlook. Unlike a
normal interval, this one does not shrink to nothing when the sample has no hit.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pliant._base.vectors import Floats, Ints

LEVEL = 0.95
SIMULATIONS = 4_000

_DECIMALS = 10  # so that a whole number is reported as one
_ALMOST_NONE = 1e-9  # stands for a beta distribution's parameter of zero


class Counts(NamedTuple):
    """A sample of h strata. Each array is (h,).

    Attributes
    ----------
    hits, misses
        The sampled images that have the property, and that lack it. Weighted counts need not be whole.
    gaps
        Those that got no answer. Each bound assumes the worst of them, since people skip the hard images.
    rest
        The images that are neither hits nor misses.
    """

    hits: Floats
    misses: Floats
    gaps: Floats
    rest: Ints


class Simulated(NamedTuple):
    """An unknown amount: its estimate, and (simulations,) values from which its two bounds are read.

    Before it is summed, each has a last axis for the strata.
    """

    value: Floats
    low: Floats
    high: Floats

    def total(self) -> "Simulated":
        return Simulated(self.value.sum(axis=-1), self.low.sum(axis=-1), self.high.sum(axis=-1))

    def at_most(self, limit: float | np.integer[Any]) -> "Simulated":
        return Simulated(*(np.minimum(part, limit) for part in self))

    def interval(self) -> tuple[float, float, float]:
        """Return the estimate with its lower and upper bound."""
        tail = (1 - LEVEL) / 2
        low = float(np.quantile(self.low, tail, method="lower"))
        high = float(np.quantile(self.high, 1 - tail, method="higher"))
        value = min(max(float(self.value), low), high)
        return round(value, _DECIMALS), round(low, _DECIMALS), round(high, _DECIMALS)


def hits_in_rest(
    counts: Counts, matters: NDArray[np.bool_], rng: np.random.Generator, taken: tuple[Any, Any] = (0, 0)
) -> tuple[Floats, Floats]:
    """Return (simulations, h) numbers of hits among the `rest`, for the lower bound and for the upper.

    `matters` (h,) says which strata can still hold a hit. A stratum with no sample may hold any number.
    `taken` has, for each bound, how many (simulations, h) of the rest have something else, and so cannot be hits.
    """
    sampled = counts.hits + counts.misses
    is_sampled = sampled > 0
    draw_weights = matters * is_sampled * counts.rest / np.maximum(sampled, 1)
    imaginary_misses = _shares_of_one(draw_weights * (counts.hits > 0))  # with no hit, the lower bound is zero anyway
    imaginary_hits = _shares_of_one(draw_weights * (counts.misses > 0))
    shape = (SIMULATIONS, len(counts.rest))
    low_rates = rng.beta(counts.hits + _ALMOST_NONE, counts.misses + counts.gaps + imaginary_misses, shape)
    high_rates = rng.beta(counts.hits + counts.gaps + imaginary_hits, counts.misses + _ALMOST_NONE, shape)
    for_low, for_high = (counts.rest - np.asarray(own, np.int64) for own in taken)
    low = rng.binomial(for_low, np.where(is_sampled, low_rates, 0))
    high = rng.binomial(for_high, np.where(is_sampled, high_rates, 1))
    return low.astype(np.float64), high.astype(np.float64)


def _shares_of_one(weights: Floats) -> Floats:
    return weights / max(weights.sum(), _ALMOST_NONE) + _ALMOST_NONE
