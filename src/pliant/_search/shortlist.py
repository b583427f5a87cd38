"""Approximate search: finding the few thousand vectors of a large collection that are worth scoring exactly."""

import numpy as np
from numpy.typing import NDArray

from pliant._base.vectors import Floats, Ints
from pliant._learn.context import SearchContext
from pliant._search.methods.base import Scorer
from pliant._search.ranking import highest
from pliant._store.pq_index import PQIndex

MAX_HITS = 1_000  # a search for more is exact
CANDIDATES = 2_000  # that are scored, where the score is a cosine

_CANDIDATES_FOR_EACH_HIT = 10  # on top of those
_FIRST_DEPTH = 900  # candidates that are scored at first, where it is not
_FIRST_SMOOTH_DEPTH = 2_500  # the same for a smooth score, which costs less
_GROWTH = 1.5  # times as many are scored, each time that they were too few
_MAX_DEEPENING = 8  # times the first depth
_LEADERS_FOR_EACH_HIT = 3
_EARLY_SHARE = 0.6  # of the candidates that have been scored
_MAX_LATE_LEADERS = 0.07  # the share of the leaders that may come after those
_BLOCK_SIZE = 8_192  # candidates that are scored at once
_SEEDS = 5  # the best of the sample, around which the index looks for such a score
_MEAN_WEIGHT = 0.3
_DISCRIMINANT_WEIGHT = 0.3
_GRADIENT_STEP = 0.01


def shortlist(
    scorer: Scorer, context: SearchContext, index: PQIndex, mask: NDArray[np.bool_], k: int
) -> tuple[Ints, Floats]:
    """Return candidates under `mask` for the best `k`: their indices in rising order, and their exact scores."""
    count = CANDIDATES + _CANDIDATES_FOR_EACH_HIT * k
    indices: Ints
    if np.count_nonzero(mask) <= 2 * count:  # so few pass the filters that the index would save nothing
        indices = np.flatnonzero(mask)
    elif scorer.point is not None:
        indices = np.sort(index.candidates(scorer.point, count, mask))
    else:
        return _deepen_until_settled(scorer, context, index, mask, k)
    return indices, _score(scorer, context, indices)


def _deepen_until_settled(
    scorer: Scorer, context: SearchContext, index: PQIndex, mask: NDArray[np.bool_], k: int
) -> tuple[Ints, Floats]:
    """Do `shortlist` for a score that is not a cosine, which the index's order follows only loosely.

    How loosely varies much between queries. So the candidates are scored in the index's order, more and more of them,
    until hardly any of the leaders is among the later ones. Deeper ones are then unlikely to beat the best `k`.
    """
    first_depth = (_FIRST_SMOOTH_DEPTH if scorer.is_smooth else _FIRST_DEPTH) + _CANDIDATES_FOR_EACH_HIT * k
    proposed = index.candidates(_search_direction(scorer, context), _MAX_DEEPENING * first_depth, mask)
    unindexed = index.count_unindexed(mask)  # these come first, in no useful order

    scores: Floats = np.empty(0, np.float32)
    depth = first_depth
    while len(scores) < len(proposed):
        scores = np.concatenate([scores, _score(scorer, context, proposed[len(scores) : unindexed + depth])])
        leaders = highest(scores, _LEADERS_FOR_EACH_HIT * k)
        if np.mean(leaders >= unindexed + _EARLY_SHARE * depth) <= _MAX_LATE_LEADERS:
            break
        depth = int(_GROWTH * depth)
    order = np.argsort(proposed[: len(scores)])
    return proposed[order], scores[order]


def _search_direction(scorer: Scorer, context: SearchContext) -> Floats:
    """Return the direction (d,) in which to look for the best vectors under a score that is not a cosine.

    It is the score's gradient at the mean of the sample's best few. A score that saturates has little gradient at its
    best images, so for those the direction of that mean is added, and some of its linear discriminant.
    """
    stats = context.stats
    centre = context.sample.vectors[highest(scorer.score(context.sample), _SEEDS)].mean(axis=0)
    direction = stats.standardize(_gradient(scorer, centre))
    if not scorer.is_smooth:
        direction += _MEAN_WEIGHT * stats.standardize(centre - stats.mean)
        direction += _DISCRIMINANT_WEIGHT * stats.standardize(stats.precision @ (centre - stats.mean))
    return direction


def _gradient(scorer: Scorer, point: Floats) -> Floats:
    """Return the score's gradient (d,) at a point, by forward differences."""
    points = np.tile(point, (1 + len(point), 1))
    np.fill_diagonal(points[1:], point + _GRADIENT_STEP)
    scores = scorer.score_vectors(points)
    return (scores[1:] - scores[0]) / _GRADIENT_STEP


def _score(scorer: Scorer, context: SearchContext, indices: Ints) -> Floats:
    scores = np.empty(len(indices), np.float32)
    for start in range(0, len(indices), _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        scores[block] = scorer.score_vectors(context.read_rows(indices[block]))
    return scores
