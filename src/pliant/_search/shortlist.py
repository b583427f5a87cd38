"""Approximate search: finding the few thousand vectors of a large collection that are worth scoring exactly."""

import numpy as np
from numpy.typing import NDArray

from pliant._base.vectors import Floats, Ints
from pliant._learn.context import SearchContext
from pliant._search.methods.base import Scorer
from pliant._search.ranking import highest
from pliant._store.pq_index import PQIndex

MAX_HITS = 1_000  # a search for more is exact
CANDIDATES = 2_000  # that the index is first asked for

_CANDIDATES_FOR_EACH_HIT = 10  # on top of those
_GROWTH = 4  # times as many are asked for, each time that they were too few
_MAX_CANDIDATES = 32_000
_BLOCK_SIZE = 8_192  # candidates that are scored at once
_SEEDS = 5  # the best of the sample, around which the index looks for such a score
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

    How loosely varies much between queries. If the best `k` all come from the first half of the candidates, deeper
    ones are unlikely to beat them. Otherwise the index is asked for more.
    """
    direction = _search_direction(scorer, context)
    count = CANDIDATES + _CANDIDATES_FOR_EACH_HIT * k
    indices: Ints = np.empty(0, np.int64)
    scores: Floats = np.empty(0, np.float32)
    while True:
        proposed = index.candidates(direction, count, mask)
        new = np.setdiff1d(proposed, indices, assume_unique=True)
        indices = np.concatenate([indices, new])
        scores = np.concatenate([scores, _score(scorer, context, new)])

        best = indices[highest(scores, k)]
        is_settled = not np.isin(best, proposed[-(count // 2) :]).any()
        if is_settled or count >= _MAX_CANDIDATES:
            order = np.argsort(indices)
            return indices[order], scores[order]
        count = min(_GROWTH * count, _MAX_CANDIDATES)


def _search_direction(scorer: Scorer, context: SearchContext) -> Floats:
    """Return the direction (d,) in which to look for the best vectors under a score that is not a cosine.

    It is the score's gradient at the mean of the sample's best few. A score that saturates has little gradient at its
    best images, so for those the direction of that mean is added, and some of its linear discriminant.
    """
    stats = context.stats
    centre = context.sample.vectors[highest(scorer.score(context.sample), _SEEDS)].mean(axis=0)
    direction = stats.standardize(_gradient(scorer, centre))
    if not scorer.is_smooth:
        direction += stats.standardize(centre - stats.mean)
        direction += _DISCRIMINANT_WEIGHT * stats.standardize(stats.precision @ (centre - stats.mean))
    return direction


def _gradient(scorer: Scorer, point: Floats) -> Floats:
    """Return the score's gradient (d,) at a point, by forward differences."""
    steps = point + _GRADIENT_STEP * np.eye(len(point), dtype=np.float32)
    scores = scorer.score_vectors(np.vstack([point, steps]))
    return (scores[1:] - scores[0]) / _GRADIENT_STEP


def _score(scorer: Scorer, context: SearchContext, indices: Ints) -> Floats:
    scores = np.empty(len(indices), np.float32)
    for start in range(0, len(indices), _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        scores[block] = scorer.score_vectors(context.read_rows(indices[block]))
    return scores
