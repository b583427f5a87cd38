"""Choosing the images whose answers would teach most: unsure, typical, and unlike those already asked."""

from dataclasses import dataclass

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._review.learners.base import Learner
from pliant._review.learners.spaces import local_space, nearness
from pliant._search.ranking import highest

_POOL_FROM_SAMPLE = 3_072  # images that are considered, from the collection's sample,
_POOL_FROM_REST = 1_024  # and from what the learner finds promising
_FINALISTS = 1_000  # the best of those, which are compared with one another
_MAX_COMPARED_ANSWERS = 200  # the latest, from which new images should differ
_MIN_VALUE = 1e-12  # lets the choice go on among images of which the model is sure


@dataclass(frozen=True)
class SelectionParameters:
    """The tuned numbers of `choose`.

    Attributes
    ----------
    sharpness
        As for `nearness`, which says what share of an image's value is lost once another has been asked about.
    density_power
        How much it counts that an image has unsure neighbours.
    """

    sharpness: float = 6.0
    density_power: float = 0.5


PARAMETERS = SelectionParameters()


def choose(learner: Learner, count: int) -> Ints:
    """Return up to `count` images that can be asked about, the most instructive first."""
    state = learner.state
    stats = state.view.context.stats
    askable = state.askable(count)
    sampled = np.random.default_rng(0).permutation(stats.indices[askable[stats.indices]])
    pool = np.union1d(sampled[:_POOL_FROM_SAMPLE], learner.promising(askable, _POOL_FROM_REST))
    if not len(pool):
        return pool

    vectors = state.view.cache.rows(pool)
    directions = local_space(stats).directions(vectors)
    values = learner.uncertainty(pool, vectors)
    asked = state.labels.indices[:_MAX_COMPARED_ANSWERS]
    if len(asked := asked[state.is_answered[asked]]):
        asked_directions = local_space(stats).directions(state.view.cache.rows(asked))
        values *= np.prod(_novelty(nearness(asked_directions, directions, PARAMETERS.sharpness)), axis=0)

    finalists = highest(values, max(_FINALISTS, count))
    return pool[finalists[_varied(values[finalists], directions[:, finalists], count)]]


def _varied(values: Floats, directions: Floats, count: int) -> list[int]:
    """Pick greedily by value (m,) and by the value nearby. Each pick devalues its neighbours in `directions` (k, m)."""
    near = nearness(directions, directions, PARAMETERS.sharpness)
    is_left = np.ones(len(values), bool)
    picks = []
    for _ in range(min(count, len(values))):
        values = np.maximum(values / max(values[is_left].max(), _MIN_VALUE), _MIN_VALUE) * is_left
        merits = values * (near @ values) ** PARAMETERS.density_power
        pick = int(np.argmax(np.where(is_left, merits, -1)))
        picks.append(pick)
        is_left[pick] = False
        values = values * _novelty(near[pick])
    return picks


def _novelty(near: Floats) -> Floats:
    return np.maximum(1 - near, 0)
