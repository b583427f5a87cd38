"""The few thousand vectors of a large collection that are worth scoring exactly."""

import numpy as np
from numpy.typing import NDArray

from pliant._base.vectors import Floats, Ints
from pliant._search.context import Space, View
from pliant._search.scorer import Plan
from pliant._store.pq_index import Codes

CANDIDATES = 3_000
MOST_HITS = 1_000  # for more, the search is exact

_ROUNDS = 2
_STEP = 0.01


def shortlist(plan: Plan, space: Space, codes: Codes, mask: NDArray[np.bool_], k: int) -> tuple[Ints, Floats]:
    """Places, rising, and their exact scores.

    A score that is no cosine is chased. The index is asked along the score's gradient at the best vectors so far,
    first of the sample and then of the candidates, and along the direction that tells those from the collection.
    """

    def scored(places: Ints) -> Floats:
        return plan.score(View(space.rows(places), partial=True))

    places: Ints
    count = CANDIDATES + 10 * k
    if np.count_nonzero(mask) <= 2 * count:
        return (places := np.flatnonzero(mask)), scored(places) if len(places) else np.empty(0, np.float32)
    if plan.point is not None:
        return (places := codes.candidates(plan.point, count, mask)), scored(places)
    spread, count = space.spread, 3 * count // 2
    leaders = space.sample.vectors[np.argsort(-plan.score(space.sample))[:10]]
    places, scores = np.empty(0, np.int64), np.empty(0, np.float32)
    for _ in range(_ROUNDS):
        toward = spread.axis(_gradient(plan, centre := leaders.mean(axis=0)))
        toward += 0 if plan.plain else spread.axis(spread.precision @ (centre - spread.mean))
        if len(new := np.setdiff1d(codes.candidates(toward, count, mask), places, assume_unique=True)):
            places, scores = np.concatenate([places, new]), np.concatenate([scores, scored(new)])
        leaders = space.rows(places[np.argsort(-scores)[: max(k, 30)]])
    order = np.argsort(places)
    return places[order], scores[order]


def _gradient(plan: Plan, point: Floats) -> Floats:
    scores = plan.score(View(np.vstack([point, point + _STEP * np.eye(len(point), dtype=np.float32)]), partial=True))
    return (scores[1:] - scores[0]) / _STEP
