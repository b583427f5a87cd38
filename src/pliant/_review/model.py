"""Fitting a learner to a review's answers, and its predictions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._cells.blocks import TOKENS, Block
from pliant._geo.pairs import Pairs
from pliant._learn.classifiers import UNKNOWN, Labels
from pliant._learn.context import SearchContext
from pliant._learn.detection import Peaks
from pliant._learn.open_classifier import OpenClassifier, factor_prior
from pliant._learn.stats import SAMPLE_SIZE, directions
from pliant._learn.yes_or_no import MAX_ANSWERS, YES, Prior, YesOrNoLearner, local_space, smooth_space
from pliant._review import cell_learner
from pliant._review.asking import as_labels, as_request
from pliant._review.cell_learner import CellLearner
from pliant._review.cells import CellScope, Pool
from pliant._review.objects import ObjectModel, clicked
from pliant._review.question import Question
from pliant._review.state import Classes, Mask, ReviewState
from pliant._review.tag_learner import TagLearner
from pliant._search.change.search import ChangeSearch
from pliant._search.request import FrozenRequest
from pliant._search.search import ImageSearch, Search
from pliant._search.workspace import CollectionState, Workspace
from pliant._store.cells import ITEM, OBJECT
from pliant._store.review_file import Lessons, Start, start_of, start_version
from pliant._store.vector_cache import VectorCache, digest

BLOCK_SIZE = 4_096  # images that are classified at once
_CACHED_QUERIES = 2
_SAME_IMAGE = 0.9995  # a cosine, which half precision keeps
_SAME_CELL = 0.99999
_QUICK_CELLS, _QUICK_IMAGES = 150_000, 200
_ANSWERS_A_POOL = 200  # after which a large review looks at other ground


class ReviewModel(NamedTuple):
    """A learner that is fitted to one state of a review. The same answers always give the same one.

    Attributes
    ----------
    inputs
        Gives what the learner takes, for some images by their indices.
    order
        (n,) The images from the query's best down, if the review has a query.
    objects
        What finds the objects, in a review of those. The learner then says whether an image has any.
    """

    state: ReviewState
    learner: YesOrNoLearner | OpenClassifier | TagLearner | CellLearner
    inputs: Callable[[Ints], Floats]
    order: Ints | None = None
    objects: ObjectModel | None = None


def fit_model(workspace: Workspace, state: ReviewState) -> ReviewModel:
    """Nothing else that the collection knows has any part in it, apart from the labels of the review's own factors."""
    reader, cache, _ = state.view
    question = state.question
    version = (state.id, start_version(reader, state.id))
    start = workspace.fitted.get("start", lambda: start_of(reader, state.id), version, _CACHED_QUERIES)
    if state.cells is not None:
        key = (version, repr(question))
        untaught_cells = workspace.fitted.get(
            "cells", partial(CellLearner.untaught, question, start), key, _CACHED_QUERIES
        )
        labels = with_lessons(state, state.cells.inputs, start.taught, cell_learner.MAX_ANSWERS)
        return ReviewModel(state, untaught_cells.fit(labels), state.cells.inputs)

    objects = None
    if question.unit == OBJECT:
        taught = [(index, state.points[index]) for index in state.labels.indices.tolist()]
        objects_key = (version, cache, hash(tuple(taught)))
        objects = workspace.fitted.get(
            "objects", partial(ObjectModel.fit, workspace.blocks, state, start), objects_key, _CACHED_QUERIES
        )
        start = Start(start.composer)  # the rest is of patches

    context = state.view.context
    if len(start.sample):
        mix = partial(_mixed_context, workspace, context, start.sample.inputs)
        context = workspace.fitted.get("mixed context", mix, (version, cache), _CACHED_QUERIES)

    if question.tagged:
        of_tags = partial(_untaught_tags, workspace, state, start, context)
        tags_key = (version, cache, repr(question.tags), digest(state.in_scope))
        untaught_tags = workspace.fitted.get("tags", of_tags, tags_key, _CACHED_QUERIES)
        labels = with_lessons(state, cache.rows, start.taught, SAMPLE_SIZE)
        return ReviewModel(state, TagLearner.fit(question, untaught_tags, labels, context), cache.rows)

    if not question.is_yes_or_no:
        labels = with_lessons(state, cache.rows, start.taught, SAMPLE_SIZE) if len(start.sample) else state.labels
        priors = [factor_prior(words[:-1], context) for words in question.choices.words]
        return ReviewModel(state, OpenClassifier(question.choices, priors, labels, context), cache.rows)

    from_query = partial(_from_query, workspace, state, start, context)
    query_key = (version, cache, digest(state.in_scope))
    untaught, inputs, order = workspace.fitted.get("query", from_query, query_key, _CACHED_QUERIES)

    def unanswered() -> Floats:
        sample = state.view.context.stats.indices
        return inputs(np.random.default_rng(0).permutation(sample[state.taught[0, sample] == UNKNOWN]))

    labels = with_lessons(state, inputs, start.taught, MAX_ANSWERS)
    assert labels.vectors is not None
    return ReviewModel(
        state, untaught.fit(labels.vectors, np.minimum(labels.words[0], YES), unanswered), inputs, order, objects
    )


def blocks_of_result(workspace: Workspace, state: ReviewState) -> list[Block]:
    """Return the blocks whose features the whole result needs."""
    if state.cells is not None:
        cells = state.cells.scope.paired_reader
        return cells.blocks_at(cells.places_of_tiles(state.cells.scope.tiles))
    objects = fit_model(workspace, state).objects
    return [] if objects is None else objects.blocks_of(state.view.reader, state.units.items[state.in_scope])


def is_result_quick(workspace: Workspace, state: ReviewState) -> bool:
    """Whether the whole result takes about a second or less."""
    if state.question.unit == ITEM:
        return True
    if state.cells is not None and state.cells.scope.cell_count > _QUICK_CELLS:
        return False
    if state.cells is None and np.count_nonzero(state.in_scope) > _QUICK_IMAGES:
        return False
    return not workspace.blocks.missing(blocks_of_result(workspace, state), TOKENS)


def search_of_items(workspace: Workspace, view: CollectionState, question: Question, start: Start) -> Search | None:
    """Return the search that tells a review of cells where to look, by vectors alone. A vocabulary has none."""
    if not question.is_yes_or_no:
        return None
    request = as_request(question, start)
    if request.is_change:
        return ChangeSearch(workspace, view, request, looks_inside=False)
    return ImageSearch(workspace, view, request)


def cell_pool(workspace: Workspace, scope: CellScope, question: Question, start: Start, answered: int) -> Pool:
    """Return the cells that a review may ask about, once it has had so many answers."""

    def tile_scores() -> Floats | None:
        search = search_of_items(workspace, scope.view, question, start)
        return None if search is None else search.score_items(scope.reader.grid.items[scope.tiles])

    return scope.pool(tile_scores, repr(question), answered // _ANSWERS_A_POOL)


def with_lessons(state: ReviewState, inputs: Callable[[Ints], Floats], lessons: Lessons, limit: int) -> Labels:
    """Return up to `limit` labels with their inputs: the review's own, and then those that it was taught elsewhere."""
    vectors, classes = inputs(state.labels.indices[:limit]), state.labels.words[:, :limit]
    if len(lessons):
        taught = as_labels(lessons, state.question)
        assert taught.vectors is not None
        # An image that was taught elsewhere may be here too. It counts once, and with the answer that it has here.
        dim = len(state.view.context.stats.mean) if state.cells is None else None
        cosines = directions(taught.vectors[:, :dim]) @ directions(vectors[:, :dim]).T
        is_other = np.max(cosines, axis=1, initial=0) < (_SAME_IMAGE if state.cells is None else _SAME_CELL)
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
        learner = YesOrNoLearner(Prior.fit(_last_column, scores[state.in_scope]), *spaces, dim, 2, is_scarce(change))
        if change.scorer.has_words:
            learner = _within_any_change(learner, change)
        return learner, partial(_pair_inputs, cache, change.pairs, scores), np.argsort(-scores, kind="stable")

    search = ImageSearch(workspace, state.view._replace(context=context), request)
    if len(start.sample):
        scores = np.concatenate([search.scorer.score_vectors(cache.rows(block)) for block in _blocks(len(cache))])
        population = np.append(scores[state.in_scope], search.scorer.score_vectors(start.sample.inputs))
        starts_with_no = True  # until it has been taught a yes
    else:
        scores = search.all_scores = search.scorer.score(context.collection)
        population, starts_with_no = scores[state.in_scope], is_scarce(search)
    learner = YesOrNoLearner(Prior.fit(search.scorer.score_vectors, population), *spaces, dim, 1, starts_with_no)
    return learner, cache.rows, np.argsort(-scores, kind="stable")


def _untaught_tags(
    workspace: Workspace, state: ReviewState, start: Start, context: SearchContext
) -> dict[int, YesOrNoLearner]:
    """Return the learner of each tag by its row, as a review of that word alone would begin."""
    tags = state.question.tags
    if not context.has_text_model:
        no_prior = Prior.fit(lambda X: np.zeros(len(X), np.float32), np.zeros(1))
        spaces = smooth_space(context), local_space(context)
        return dict.fromkeys(tags, YesOrNoLearner(no_prior, *spaces, len(context.stats.mean), is_scarce=True))
    context.lexicon.prefetch(list(tags.values()))
    alone = {row: replace(state, question=Question(query={"plus": [tag]})) for row, tag in tags.items()}
    return {row: _from_query(workspace, own, start, context)[0] for row, own in alone.items()}


def _blocks(count: int) -> list[Ints]:
    return np.split(np.arange(count), range(BLOCK_SIZE, count, BLOCK_SIZE))


def is_scarce(search: Search) -> bool:
    """Whether the collection seems to have few images of what a search asks for, or none."""
    search.hits()  # which the verdict is about
    return search.verdict.is_scarce


def _within_any_change(learner: YesOrNoLearner, named: ChangeSearch) -> YesOrNoLearner:
    """Return the learner of a named change, such that it starts with no yes that a review of any change would lack."""
    request = FrozenRequest(before=named.request.before, after=named.request.after)
    unnamed = ChangeSearch(named.workspace, named.state, request)
    is_unchanged = Prior.fit(_last_column, unnamed.scores).logits(unnamed.scores[:, None]) <= 0
    margin = learner.prior.logits(named.scores[is_unchanged, None]).max(initial=0)
    return replace(learner, margin=float(margin), is_scarce=learner.is_scarce or is_scarce(unnamed))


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
    peaks
        In a review of objects, those that the model finds in each image, with the unsure noes. A class is a number of
        objects then.
    """

    indices: Ints
    blind: Classes
    blind_chances: Floats
    answered: Classes
    is_labelled: Mask
    peaks: list[Peaks] | None = None

    @classmethod
    def of(cls, model: ReviewModel, indices: Ints) -> "Predictions":
        state = model.state
        blind = state.taught[:, indices]
        is_labelled = blind != UNKNOWN
        if model.objects is not None:
            return cls._of_objects(model, model.objects, indices)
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

    @classmethod
    def _of_objects(cls, model: ReviewModel, objects: ObjectModel, indices: Ints) -> "Predictions":
        state = model.state
        is_taught = state.taught[0, indices] != UNKNOWN
        found = iter(objects.peaks(state.view.reader, state.units.items[indices[~is_taught]]))
        peaks = [
            clicked(state, index) if own else next(found)
            for index, own in zip(indices.tolist(), is_taught, strict=True)
        ]
        counts = np.array([len(one.found.chances) for one in peaks], np.int16)

        # An image in which nothing is found is as doubtful as its vector makes it likely to have the thing.
        chances = np.array([np.prod(np.maximum(one.chances, 1 - one.chances)) for one in peaks], np.float32)
        for block in _blocks(len(indices)):
            has_any = model.learner.probabilities(model.inputs(indices[block]))[0][YES]
            chances[block] *= np.where((counts[block] > 0) | is_taught[block], 1, 1 - has_any / 2)
        return cls(indices, counts[None], chances[None], state.answered[:, indices], is_taught[None], peaks)

    def objects(self, state: ReviewState) -> list[Peaks]:
        """Return the objects in each image, in which an answer overrules the model."""
        assert self.peaks is not None
        pairs = zip(self.indices.tolist(), self.peaks, strict=True)
        return [clicked(state, index) if index in state.points else peaks.found for index, peaks in pairs]

    @property
    def classes(self) -> Classes:
        """(f, m) The final classes, in which every answer overrules the model."""
        return np.where(self.answered == UNKNOWN, self.blind, self.answered)

    @property
    def chances(self) -> Floats:
        """(f, m) The probability that each of the final classes is right."""
        return np.where(self.answered == UNKNOWN, self.blind_chances, 1)
