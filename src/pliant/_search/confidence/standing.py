"""Measuring how firmly a search's hits stand at the top.

A score is a sum of terms. Where the collection has images that meet all of them, those images stay on top
however the terms are weighted. Where it has none, the hits are compromises, and other weights choose other images.
"""

from dataclasses import dataclass

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._search.feature_sets import Feature, Features, majority_value


@dataclass(frozen=True)
class StandingParameters:
    """The tuned numbers of `standing_features`. A change to these needs a new calibration.

    Attributes
    ----------
    draws, spread
        How many sets of random weights are tried, and the standard deviation of their logarithms.
    rank_range
        Ranks count from the first number, so that the first few places are as good as one another.
        Beyond the second, one rank is as bad as another.
    gap_rank, min_gap
        The score's gap is measured from this rank, or from the best tenth of a small sample, and has this floor.
    """

    draws: int = 24
    spread: float = 1.5
    rank_range: tuple[int, int] = (5, 300)
    gap_rank: int = 100
    min_gap: float = 0.1


PARAMETERS = StandingParameters()


def standing_features(hit_terms: Floats, sample_terms: Floats) -> Features:
    """Return the features of some hits, from the weighted terms of the hits (terms, hits) and the sample (terms, s)."""
    rng = np.random.default_rng(0)
    weights = rng.lognormal(0, PARAMETERS.spread, (PARAMETERS.draws, len(hit_terms))).astype(np.float32)
    first_rank, last_rank = PARAMETERS.rank_range
    ranks = np.minimum(first_rank + _count_better(weights @ hit_terms, weights @ sample_terms), last_rank)

    worst_ranks = 1 + _count_better(hit_terms, sample_terms).max(axis=0)

    sample_scores = np.sort(sample_terms.sum(axis=0))[::-1]
    reference = sample_scores[min(PARAMETERS.gap_rank, len(sample_scores) // 10)]
    gap = max(majority_value(hit_terms.sum(axis=0)) - float(reference), 0)
    return {
        Feature.STABILITY: -float(np.log(ranks).mean()),
        Feature.WORST_RANK: majority_value(-np.log(worst_ranks)),
        Feature.SCORE_GAP: float(np.log(gap + PARAMETERS.min_gap)),
    }


def _count_better(hit_scores: Floats, sample_scores: Floats) -> Ints:
    """Return how many of the sample score above each hit: (scores, hits) and (scores, s) to (scores, hits)."""
    return np.count_nonzero(sample_scores[:, None, :] > hit_scores[:, :, None], axis=2)
