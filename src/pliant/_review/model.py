"""Fitting a learner to a review's answers, its predictions, and what it should ask next."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._geo.pairs import Pairs
from pliant._learn.classifiers import UNKNOWN, Labels
from pliant._learn.context import SearchContext
from pliant._learn.open_classifier import OpenClassifier, factor_prior
from pliant._learn.stats import SAMPLE_SIZE
from pliant._learn.yes_or_no import MAX_ANSWERS, Prior, YesOrNoLearner, local_space, nearness, smooth_space
from pliant._review.asking import as_labels, as_request
from pliant._review.state import Classes, Mask, ReviewState
from pliant._search.change.search import ChangeSearch
from pliant._search.ranking import highest
from pliant._search.request import FrozenRequest
from pliant._search.search import ImageSearch, Search
from pliant._search.workspace import Workspace
from pliant._store.review_file import Lessons, Start, start_of, start_version
from pliant._store.vector_cache import VectorCache, digest

BLOCK_SIZE = 2_048  # images that are classified at once
_CACHED_QUERIES = 2
_SAME_IMAGE = 0.9995  # a cosine, which half precision keeps


class ReviewModel(NamedTuple):
    """A learner that is fitted to one state of a review. The same answers always give the same one.

    Attributes
    ----------
    inputs
        Gives what the learner takes, for some images by their indices.
    order
        (n,) The images from the query's best down, if the review has a query.
    """

    state: ReviewState
    learner: YesOrNoLearner | OpenClassifier
    inputs: Callable[[Ints], Floats]
    order: Ints | None = None


def fit_model(workspace: Workspace, state: ReviewState) -> ReviewModel:
    """Nothing else that the collection knows has any part in it, apart from the labels of the review's own factors."""
    reader, cache, _ = state.view
    question = state.question
    version = (state.id, start_version(reader, state.id))
    start = workspace.fitted.get("start", lambda: start_of(reader, state.id), version, _CACHED_QUERIES)
    context = state.view.context
    if len(start.sample):
        mix = partial(_mixed_context, workspace, context, start.sample.inputs)
        context = workspace.fitted.get("mixed context", mix, (version, cache), _CACHED_QUERIES)

    if not question.is_yes_or_no:
        labels = with_lessons(state, cache.rows, start.taught, SAMPLE_SIZE) if len(start.sample) else state.labels
        priors = [factor_prior(words[:-1], context) for words in question.choices.words]
        return ReviewModel(state, OpenClassifier(question.choices, priors, labels, context), cache.rows)

    from_query = partial(_from_query, workspace, state, start, context)
    key = (version, cache, digest(state.in_scope))
    untaught, inputs, order = workspace.fitted.get("query", from_query, key, _CACHED_QUERIES)

    def unanswered() -> Floats:
        sample = state.view.context.stats.indices
        return inputs(np.random.default_rng(0).permutation(sample[state.taught[0, sample] == UNKNOWN]))

    labels = with_lessons(state, inputs, start.taught, MAX_ANSWERS)
    assert labels.vectors is not None
    return ReviewModel(state, untaught.fit(labels.vectors, labels.words[0], unanswered), inputs, order)


def with_lessons(state: ReviewState, inputs: Callable[[Ints], Floats], lessons: Lessons, limit: int) -> Labels:
    """Return up to `limit` labels with their inputs: the review's own, and then those that it was taught elsewhere."""
    vectors, classes = inputs(state.labels.indices[:limit]), state.labels.words[:, :limit]
    if len(lessons):
        taught = as_labels(lessons, state.question)
        assert taught.vectors is not None
        # An image that was taught elsewhere may be here too. It counts once, and with the answer that it has here.
        dim = len(state.view.context.stats.mean)
        is_other = np.max(taught.vectors[:, :dim] @ vectors[:, :dim].T, axis=1, initial=0) < _SAME_IMAGE
        vectors = np.concatenate([vectors, taught.vectors[is_other]])[:limit]
        classes = np.concatenate([classes, taught.words[:, is_other]], axis=1)[:, :limit]
    return Labels.from_elsewhere(vectors, classes)


def _mixed_context(workspace: Workspace, own: SearchContext, others: Floats) -> SearchContext:
    """Return the context of a review that was taught elsewhere: a sample of this collection, and one of those."""
    return workspace.new_context(np.concatenate([own.sample.vectors, others]))


def _from_query(
    workspace: Workspace, state: ReviewState, start: Start, context: SearchContext
) -> tuple[YesOrNoLearner, Callable[[Ints], Floats], Ints]:
    """Return a review's learner before any answer, with the `inputs` and the `order` of a `ReviewModel`."""
    cache = state.view.cache
    request = as_request(state.question, start)
    spaces = smooth_space(context), local_space(context)
    dim = len(context.stats.mean)
    if request.is_change:
        # The score of change rests on all the pairs of the two dates, so it is the last of a pair's inputs.
        change = ChangeSearch(workspace, state.view, request)
        scores = np.nan_to_num(change.score_items(cache.items), nan=change.scores.min())
        learner = YesOrNoLearner(Prior.fit(_last_column, scores[state.in_scope]), *spaces, dim, 2, _is_scarce(change))
        if change.scorer.has_words:
            learner = _within_any_change(learner, change)
        return learner, partial(_pair_inputs, cache, change.pairs, scores), np.argsort(-scores, kind="stable")

    search = ImageSearch(workspace, state.view._replace(context=context), request)
    if len(start.sample):
        scores = np.concatenate([search.scorer.score_vectors(cache.rows(block)) for block in _blocks(len(cache))])
        population = np.append(scores[state.in_scope], search.scorer.score_vectors(start.sample.inputs))
        is_scarce = True  # until it has been taught a yes
    else:
        scores = search.all_scores = search.scorer.score(context.collection)
        population, is_scarce = scores[state.in_scope], _is_scarce(search)
    learner = YesOrNoLearner(Prior.fit(search.scorer.score_vectors, population), *spaces, dim, 1, is_scarce)
    return learner, cache.rows, np.argsort(-scores, kind="stable")


def _blocks(count: int) -> list[Ints]:
    return np.split(np.arange(count), range(BLOCK_SIZE, count, BLOCK_SIZE))


def _is_scarce(search: Search) -> bool:
    search.hits()  # which the verdict is about
    return search.verdict.is_scarce


def _within_any_change(learner: YesOrNoLearner, named: ChangeSearch) -> YesOrNoLearner:
    """Return the learner of a named change, such that it starts with no yes that a review of any change would lack."""
    request = FrozenRequest(before=named.request.before, after=named.request.after)
    unnamed = ChangeSearch(named.workspace, named.state, request)
    is_unchanged = Prior.fit(_last_column, unnamed.scores).logits(unnamed.scores[:, None]) <= 0
    margin = learner.prior.logits(named.scores[is_unchanged, None]).max(initial=0)
    return replace(learner, margin=float(margin), is_scarce=learner.is_scarce or _is_scarce(unnamed))


def _pair_inputs(cache: VectorCache, pairs: Pairs, scores: Floats, indices: Ints) -> Floats:
    """Return (m, 2d + 1) each tile's vector, its earlier one, and its score. A tile with no pair has not changed."""
    later = cache.rows(indices)
    found, is_paired = pairs.find(cache.items[indices])
    earlier, _ = pairs.vectors(cache, found)
    return np.column_stack([later, np.where(is_paired[:, None], earlier, later), scores[indices]])


def _last_column(X: Floats) -> Floats:
    return X[:, -1]


@dataclass(frozen=True)
class Predictions:
    """A review's result for m images and f factors.

    Attributes
    ----------
    indices
        (m,) The images.
    blind
        (f, m) Their classes as they would be without the answers to the audit, which is what the audit tests.
    blind_chances
        (f, m) The probability that each of those is right.
    answered
        (f, m) The classes that a person has given, or `UNKNOWN`.
    is_labelled
        (f, m) Whether a class in `blind` is an answer or a label, and not the model's guess.
    """

    indices: Ints
    blind: Classes
    blind_chances: Floats
    answered: Classes
    is_labelled: Mask

    @classmethod
    def of(cls, model: ReviewModel, indices: Ints) -> "Predictions":
        state = model.state
        blind = state.taught[:, indices]
        is_labelled = blind != UNKNOWN
        chances = np.empty(blind.shape, np.float32)
        for start in range(0, len(indices), BLOCK_SIZE):
            block = slice(start, start + BLOCK_SIZE)
            for factor, table in enumerate(model.learner.probabilities(model.inputs(indices[block]))):
                classes = np.where(is_labelled[factor, block], blind[factor, block], table.argmax(axis=0))
                blind[factor, block] = classes
                chances[factor, block] = table[classes, np.arange(len(classes))]

        answered = state.answered[:, indices]
        chances[(answered != UNKNOWN) & ~state.held_out[:, indices]] = 1
        return cls(indices, blind, chances, answered, is_labelled)

    @property
    def classes(self) -> Classes:
        """(f, m) The final classes, in which every answer overrules the model."""
        return np.where(self.answered == UNKNOWN, self.blind, self.answered)

    @property
    def chances(self) -> Floats:
        """(f, m) The probability that each of the final classes is right."""
        return np.where(self.answered == UNKNOWN, self.blind_chances, 1)


# Choosing the images whose answers would teach most: unsure, typical, and unlike those already asked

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


def choose(model: ReviewModel, count: int) -> Ints:
    """Return up to `count` images that can be asked about: first some with stale answers, and then the instructive."""
    stale = _to_ask_again(model)
    fresh = _most_instructive(model, count - min(len(stale), count // 2))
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
    return pool[finalists[_varied(values[finalists], directions[:, finalists], count)]]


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
    margin between the two best words.
    """
    state, learner, inputs, _ = model
    if isinstance(learner, YesOrNoLearner):
        return learner.uncertainty(inputs(indices))

    certainty = np.ones(len(indices), np.float32)
    for factor, table in enumerate(learner.probabilities(inputs(indices))):
        second, best = np.partition(table, -2, axis=0)[-2:]
        labels = state.taught[factor, indices]
        own = np.where(labels == UNKNOWN, best - second, table[labels, np.arange(len(indices))])
        certainty *= np.where(state.answered[factor, indices] == UNKNOWN, own, 1)
    return 1 - certainty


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
