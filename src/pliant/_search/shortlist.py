"""Approximate search: finding the few thousand vectors of a large collection that are worth scoring exactly."""

import numpy as np
from numpy.typing import NDArray

from pliant._base.vectors import Floats, Ints
from pliant._search.context import SearchContext
from pliant._search.embedding_batch import EmbeddingBatch
from pliant._search.scorer import Scorer
from pliant._store.pq_index import PQIndex

MAX_HITS = 1_000  # a search for more is exact
CANDIDATES = 3_000  # that the index is asked for

_CANDIDATES_FOR_EACH_HIT = 10  # on top of those
_NONLINEAR_RATIO = 2.5  # times as many are asked for if the score is not a cosine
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
        indices = index.candidates(scorer.point, count, mask)
    else:
        indices = index.candidates(_search_direction(scorer, context), int(_NONLINEAR_RATIO * count), mask)
    return indices, _score(scorer, context, indices)


def _search_direction(scorer: Scorer, context: SearchContext) -> Floats:
    """Return the direction (d,) in which to look for the best vectors under a score that is not a cosine.

    It is the score's gradient at the mean of the sample's best few. A score that saturates has little gradient at its
    best images, so for those the direction of that mean is added, and some of its linear discriminant.
    """
    stats = context.stats
    centre = context.sample.vectors[np.argsort(-scorer.score(context.sample))[:_SEEDS]].mean(axis=0)
    direction = stats.standardize(_gradient(scorer, centre))
    if not scorer.is_smooth:
        direction += stats.standardize(centre - stats.mean)
        direction += _DISCRIMINANT_WEIGHT * stats.standardize(stats.precision @ (centre - stats.mean))
    return direction


def _gradient(scorer: Scorer, point: Floats) -> Floats:
    """Return the score's gradient (d,) at a point, by forward differences."""
    steps = point + _GRADIENT_STEP * np.eye(len(point), dtype=np.float32)
    scores = scorer.score(EmbeddingBatch(np.vstack([point, steps]), is_selection=True))
    return (scores[1:] - scores[0]) / _GRADIENT_STEP


def _score(scorer: Scorer, context: SearchContext, indices: Ints) -> Floats:
    if not len(indices):
        return np.empty(0, np.float32)
    return scorer.score(EmbeddingBatch(context.read_rows(indices), is_selection=True))
