"""Choosing the images or cells whose answers would teach most: unsure, typical, and unlike those already asked."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._learn.classifiers import UNKNOWN
from pliant._learn.stats import directions as unit_directions
from pliant._learn.yes_or_no import YES, YesOrNoLearner, local_space, nearness
from pliant._review.cell_learner import CellLearner
from pliant._review.cells import Pool
from pliant._review.model import ReviewModel
from pliant._review.state import Mask, ReviewState
from pliant._review.tag_learner import TagLearner
from pliant._search.ranking import highest
from pliant._store.cells import tile_grid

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
    cell_sharpness, rarity_power, spare_answers
        For cells. A cell's value is divided by (the answers of its predicted class + spare_answers) ^ rarity_power.
    """

    sharpness: float = 6.0
    density_power: float = 0.5
    cell_sharpness: float = 4.0
    rarity_power: float = 0.5
    spare_answers: float = 3.0


PARAMETERS = SelectionParameters()


def choose(model: ReviewModel, count: int, pool: Pool | None = None) -> Ints:
    """Return up to `count` images that can be asked about: first some with stale answers, and then the instructive.

    Cells are chosen from a `pool`, all of whose cells the model's state must hold.
    """
    if model.objects is not None:
        return _most_instructive_for_objects(model, count)
    stale = _to_ask_again(model)
    wanted = count - min(len(stale), count // 2)
    fresh = _most_instructive(model, wanted) if pool is None else _most_instructive_cells(model, pool, wanted)
    return np.concatenate([stale[: count - len(fresh)], fresh])


def _to_ask_again(model: ReviewModel) -> Ints:
    """Return the images with stale answers, from the one that is likeliest to have one of today's words."""
    state = model.state
    indices = np.flatnonzero(state.in_scope & state.is_stale.any(axis=0))
    if not len(indices):
        return indices
    of_none = np.array([table[-1] for table in model.learner.probabilities(model.inputs(indices))])
    return indices[np.argsort(np.where(state.is_stale[:, indices], of_none, 1).min(axis=0), kind="stable")]


def _most_instructive(model: ReviewModel, count: int) -> Ints:
    state = model.state
    context = state.view.context
    stats = context.stats
    askable = state.askable(count) & ~state.is_stale.any(axis=0)
    sampled = np.random.default_rng(0).permutation(stats.indices[askable[stats.indices]])
    pool = np.union1d(sampled[:_POOL_FROM_SAMPLE], _promising(model, askable, _POOL_FROM_REST))
    if not len(pool):
        return pool

    directions = local_space(context).directions(state.view.cache.rows(pool))
    values = _uncertainty(model, pool)
    asked = state.labels.indices[:_MAX_COMPARED_ANSWERS]
    if len(asked := asked[state.is_answered[asked]]):
        asked_directions = local_space(context).directions(state.view.cache.rows(asked))
        values *= np.prod(_novelty(nearness(asked_directions, directions, PARAMETERS.sharpness)), axis=0)

    finalists = highest(values, max(_FINALISTS, count))
    picks = _varied(values[finalists], directions[:, finalists], count, PARAMETERS.sharpness, PARAMETERS.density_power)
    return pool[finalists[picks]]


def _promising(model: ReviewModel, askable: Mask, count: int) -> Ints:
    """Return up to `count` of the `askable` images (n,) that a small random sample might lack.

    With a query, those are its best images and ever fewer of the worse: the edge of a rare class lies at an early rank.
    """
    if model.order is None:
        indices = np.flatnonzero(askable)
        rng = np.random.default_rng(len(model.state.labels.indices))
        return rng.choice(indices, min(count, len(indices)), replace=False)

    ranked = model.order[askable[model.order]]
    if len(ranked) <= count:
        return ranked
    ranks = np.arange(count) + np.geomspace(1, len(ranked) - count + 1, count).astype(np.int64) - 1
    return ranked[np.minimum(ranks, len(ranked) - 1)]


def _uncertainty(model: ReviewModel, indices: Ints) -> Floats:
    """Return how unsure the model is of each of m images, from 0 to 1.

    With a vocabulary, that is one less the product, over the unanswered factors, of a label's probability or else the
    margin between the two best words. Any tags count together as one more factor.
    """
    state, learner, inputs = model.state, model.learner, model.inputs
    if isinstance(learner, YesOrNoLearner):
        return learner.uncertainty(inputs(indices))

    certainty = np.ones(len(indices), np.float32)
    if isinstance(learner, TagLearner):
        certainty -= learner.uncertainty(inputs(indices))
        if learner.others is None:
            return 1 - certainty
        learner = learner.others

    rows = [row for row in range(len(state.answered)) if row not in state.question.tags]
    for factor, table in zip(rows, learner.probabilities(inputs(indices)), strict=True):
        second, best = np.partition(table, -2, axis=0)[-2:]
        labels = state.taught[factor, indices]
        own = np.where(labels == UNKNOWN, best - second, table[labels, np.arange(len(indices))])
        certainty *= np.where(state.answered[factor, indices] == UNKNOWN, own, 1)
    return 1 - certainty


def _varied(values: Floats, directions: Floats, count: int, sharpness: float, density_power: float) -> list[int]:
    """Pick greedily by value (m,) and by the value nearby. Each pick devalues its neighbours in `directions` (k, m)."""
    near = nearness(directions, directions, sharpness)
    is_left = np.ones(len(values), bool)
    picks = []
    for _ in range(min(count, len(values))):
        values = np.maximum(values / max(values[is_left].max(), _MIN_VALUE), _MIN_VALUE) * is_left
        merits = values * (near @ values) ** density_power
        pick = int(np.argmax(np.where(is_left, merits, -1)))
        picks.append(pick)
        is_left[pick] = False
        values = values * _novelty(near[pick])
    return picks


def _novelty(near: Floats) -> Floats:
    return np.maximum(1 - near, 0)


# Cells

_CONSIDERED_CELLS = 4_000
_CELL_FINALISTS = 400


def _most_instructive_cells(model: ReviewModel, pool: Pool, count: int) -> Ints:
    """Do as `_most_instructive`, and favour the classes that have had few answers."""
    state, learner = model.state, model.learner
    assert isinstance(learner, CellLearner)
    indices = state.units.indices_of(pool.numbers)
    rows = np.flatnonzero((state.askable(count) & ~state.is_stale.any(axis=0))[indices])
    rows = np.random.default_rng(len(state.labels.indices)).permutation(rows)[: max(_CONSIDERED_CELLS, count)]
    if not len(rows):
        return rows

    values = np.zeros(len(rows), np.float32)
    for classes, table in zip(state.labels.words, learner.probabilities(pool.inputs[rows]), strict=True):
        second, best = np.partition(table, -2, axis=0)[-2:]
        answered = np.bincount(classes[classes != UNKNOWN], minlength=len(table)) + PARAMETERS.spare_answers
        values += (1 - best + second) * answered[table.argmax(axis=0)] ** -PARAMETERS.rarity_power

    directions = unit_directions(learner.scaling.apply(pool.inputs[rows])).T
    if len(asked := state.labels.indices[:_MAX_COMPARED_ANSWERS]):
        asked_directions = unit_directions(learner.scaling.apply(model.inputs(asked))).T
        values *= _novelty(nearness(asked_directions, directions, PARAMETERS.cell_sharpness).max(axis=0))
    finalists = highest(values, max(_CELL_FINALISTS, count))
    picks = _varied(values[finalists], directions[:, finalists], count, PARAMETERS.cell_sharpness, density_power=0)
    return indices[rows[finalists[picks]]]


# Images in which to mark objects

_SPARE_IMAGES = 1  # that are looked at beyond those that are asked for, among the promising ones
_MAX_SHARED = 0.5  # of a tile, that another may show too
_SURPRISE_IMAGES = 10  # that are looked at for false objects


def _most_instructive_for_objects(model: ReviewModel, count: int) -> Ints:
    """Half are images whose vectors promise the thing, with unsure peaks if possible.

    Those show few kinds of background. So once an object has been clicked, the other half are images in which the
    detector finds much although their vectors promise nothing. Only those that are looked at need features.
    """
    state, objects = model.state, model.objects
    assert objects is not None
    askable = state.askable(count)

    def promise(indices: Ints) -> Floats:
        return model.learner.probabilities(model.inputs(indices))[0][YES]

    def chances(indices: Ints) -> list[Floats]:
        return [peaks.chances for peaks in objects.peaks(state.view.reader, state.units.items[indices])]

    promising = _promising(model, askable, _POOL_FROM_REST)
    promising = promising[np.argsort(-promise(promising), kind="stable")]
    if state.taught.max() <= 0:
        return _of_new_ground(state, promising, count)

    best = _of_new_ground(state, promising, count + _SPARE_IMAGES)
    doubts = np.minimum([np.sum(own * (1 - own)) for own in chances(best)], 1)
    best = best[np.argsort(-promise(best) * (1 + doubts), kind="stable")]

    others = np.setdiff1d(np.flatnonzero(askable), best)
    others = np.random.default_rng(len(state.labels.indices)).permutation(others)
    others = _of_new_ground(state, others, max(_SURPRISE_IMAGES, count), best)
    surprises = (1 - promise(others)) * np.log1p([own.sum() for own in chances(others)])
    surprising = others[np.argsort(-surprises, kind="stable")[: (count + len(state.labels.indices) % 2) // 2]]
    return np.concatenate([best[: count - len(surprising)], surprising])


def _of_new_ground(state: ReviewState, ordered: Ints, count: int, others: Iterable[int] = ()) -> Ints:
    """Return the first `count` of some images, passing over each tile that mostly repeats another while any are left.

    The others are the earlier ones, the answered ones, and some `others`.
    """
    grid = tile_grid(state.view.reader)
    is_tile = np.isin(state.units.items, grid.items)
    seen = [index for index in [*state.labels.indices[:_MAX_COMPARED_ANSWERS], *others] if is_tile[index]]

    def is_repeat(index: int) -> bool:
        tile, earlier = grid.indices_of(state.units.items[index]), grid.indices_of(state.units.items[seen])
        shared = np.maximum(1 - np.abs(grid.starts[earlier] - grid.starts[tile]) / grid.sizes[tile], 0).prod(axis=1)
        return bool(np.any((grid.files[earlier] == grid.files[tile]) & (shared > _MAX_SHARED)))

    new: list[int] = []
    repeats: list[int] = []
    for index in ordered.tolist():
        if len(new) == count:
            break
        if is_tile[index] and is_repeat(index):
            repeats.append(index)
            continue
        new.append(index)
        if is_tile[index]:
            seen.append(index)
    return np.array((new + repeats)[:count], np.int64)
