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
_ROUNDS = 2  # of asking the index, for a score that is not a cosine
_ROUND_SIZE = 1.5  # the candidates of each round, as a multiple of those for a cosine
_FIRST_SEEDS = 10  # the best of the sample, around which the first round looks
_MIN_LATER_SEEDS = 30  # the best of the candidates so far, around which a later round looks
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
        return _climb(scorer, context, index, mask, k, int(_ROUND_SIZE * count))
    return indices, _score(scorer, context, indices)


def _climb(
    scorer: Scorer, context: SearchContext, index: PQIndex, mask: NDArray[np.bool_], k: int, count: int
) -> tuple[Ints, Floats]:
    """Find candidates for a score that is not a cosine, by asking the index around the best vectors so far."""
    seeds = context.sample.vectors[np.argsort(-scorer.score(context.sample))[:_FIRST_SEEDS]]
    indices: Ints = np.empty(0, np.int64)
    scores: Floats = np.empty(0, np.float32)
    for _ in range(_ROUNDS):
        proposed = index.candidates(_search_direction(scorer, context, seeds), count, mask)
        new = np.setdiff1d(proposed, indices, assume_unique=True)
        indices = np.concatenate([indices, new])
        scores = np.concatenate([scores, _score(scorer, context, new)])
        seeds = context.read_rows(indices[np.argsort(-scores)[: max(k, _MIN_LATER_SEEDS)]])
    order = np.argsort(indices)
    return indices[order], scores[order]


def _search_direction(scorer: Scorer, context: SearchContext, seeds: Floats) -> Floats:
    """Return the direction (d,) in which to look for better vectors than the seeds (m, d).

    It is the score's gradient at the seeds' mean. A score that saturates has little gradient at its best
    images, so for those the linear discriminant between the seeds and the collection is added.
    """
    stats = context.stats
    centre = seeds.mean(axis=0)
    direction = stats.standardize(_gradient(scorer, centre))
    if not scorer.is_smooth:
        direction += stats.standardize(stats.precision @ (centre - stats.mean))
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
