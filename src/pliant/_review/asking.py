"""From the arguments of a search to a review's question, and back to a search."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats
from pliant._learn.classifiers import UNKNOWN, Labels
from pliant._review.question import Question, checked_vocabulary
from pliant._search.change.search import ChangeSearch
from pliant._search.methods.edits import EditScorer
from pliant._search.query import Part
from pliant._search.request import FrozenRequest, Request, query_arguments
from pliant._search.search import ImageSearch, Search
from pliant._search.workspace import COMPOSER, CollectionState, Workspace
from pliant._store.cells import ITEM
from pliant._store.review_file import Lessons, Start
from pliant._store.reviews import NewAnswer, Value
from pliant._store.schema import YES_OR_NO

_SAME_VECTOR = 0.9999  # cosine
_MAX_FROZEN_ANSWERS = 1_500  # the latest


class NewReview(NamedTuple):
    """A question, what it starts from, and the answers that its marks amount to."""

    question: Question
    start: Start
    marks: list[NewAnswer]


def asks_nothing(request: Request) -> bool:
    """Whether a request has no part of a question, so that it can only open a review."""
    has_knowledge = request.vocabulary is not None or request.composer is not None
    return not (query_arguments(request) or has_knowledge or request.has_filters)


def require_images(request: Request, view: CollectionState) -> None:
    if not request.mask(*view).any():
        raise PliantError("No image passes these filters, so there is nothing to review.")


def new_review(request: Request, workspace: Workspace, view: CollectionState) -> NewReview:
    """Return the review that a request asks for, after checking all of it against the collection."""
    if not isinstance(request.method, str):
        raise PliantError("A review stores its method by name, so it takes only one of Pliant's or an installed one.")
    require_images(request, view)
    filters = request.filter_arguments()
    arguments = query_arguments(request)
    has_terms = not arguments.keys().isdisjoint({"text", "plus", "minus", "keep", "like", "unlike", "at"})
    if request.is_change and (has_terms or request.vocabulary is None):
        return _review_of_change(request, workspace, view, arguments, filters)
    if not has_terms:
        if request.vocabulary is None:
            raise PliantError("A review needs a question. Give words or an example, or else a vocabulary.")
        vocabulary = checked_vocabulary(request.vocabulary)
        for words in vocabulary.values():
            view.context.word_logits(words)  # refuses a word that the model cannot embed
        return NewReview(Question(vocabulary=vocabulary, filters=filters), Start(), [])

    search = ImageSearch(workspace, view, request)
    sides = {"like": search.query.like, "unlike": search.query.unlike}
    question = Question(
        query=arguments,
        examples={side: vectors.tolist() for side, vectors in sides.items() if len(vectors)},
        filters=filters,
    )
    return NewReview(_with_vocabulary(question, search), _start_of(search), _marks(search))


def _with_vocabulary(question: Question, search: Search) -> Question:
    """Give a question the vocabulary with which its search ranks, wherever that came from."""
    words = None if search.query.vocabulary is None else search.query.vocabulary.to_dict()
    if search.request.vocabulary is None:
        return replace(question, remembered_vocabulary=words)
    return replace(question, vocabulary=words)


def _start_of(search: ImageSearch) -> Start:
    """Return copies of the composer and of the answers with which a search ranks."""
    workspace, request, query = search.workspace, search.request, search.query
    start = Start()
    if request.composer is not None:
        start = Start(COMPOSER.encode(workspace.checked_composer(request.composer)))
    elif Part.COMPOSER in search.method.needs:
        start = Start(search.state.reader.knowledge(COMPOSER.name))
    if query.vocabulary is None or query.answers is None or Part.VOCABULARY not in search.method.needs:
        return start

    factors, words = query.vocabulary.factors, query.vocabulary.words
    answers: list[dict[str, Value]] = [
        {factors[factor]: words[factor][number] for factor, number in enumerate(numbers) if number != UNKNOWN}
        for numbers in query.answers.words[:, :_MAX_FROZEN_ANSWERS].T.tolist()
    ]
    vectors = search.state.cache.rows(query.answers.indices[:_MAX_FROZEN_ANSWERS])
    return replace(start, for_query=Lessons(vectors, answers))


def _review_of_change(
    request: Request, workspace: Workspace, view: CollectionState, arguments: dict[str, Any], filters: dict[str, Any]
) -> NewReview:
    """Its examples become answers, and are no part of the question: they are tiles, which may leave the collection."""
    search = ChangeSearch(workspace, view, request, looks_inside=False)
    marked = search.query
    query = {name: value for name, value in arguments.items() if name not in ("like", "unlike", "at")}
    query |= {"before": filters["before"], "after": filters["after"]}
    values = dict.fromkeys(marked.liked, True) | dict.fromkeys(marked.unliked, False)
    marks = [NewAnswer(item, YES_OR_NO, value) for item, value in values.items()]
    return NewReview(_with_vocabulary(Question(query=query, filters=filters), search), Start(), marks)


def as_request(question: Question, start: Start) -> FrozenRequest:
    """Return the search from which a question of yes or no starts. Its only filters are the dates of a change."""
    arguments = {name: value for name, value in question.query.items() if name not in ("like", "unlike", "at")}
    arguments |= {side: np.array(vectors, np.float32) for side, vectors in question.examples.items()}
    composer = None if start.composer is None else COMPOSER.decode(start.composer)
    vocabulary = question.vocabulary or question.remembered_vocabulary
    answers = None
    if len(start.for_query) and question.unit == ITEM:
        answers = as_labels(start.for_query, Question(vocabulary=vocabulary))
    return FrozenRequest(**arguments, vocabulary=vocabulary, composer=composer, answers=answers)


def as_labels(lessons: Lessons, question: Question) -> Labels:
    """Return some lessons as a question's classes. An answer that the question no longer offers teaches nothing."""
    classes = np.full((len(question.choices.factors), len(lessons)), UNKNOWN)
    for factor, name in enumerate(question.row_names):
        for image, answers in enumerate(lessons.words):
            if name in answers:
                classes[factor, image] = question.class_of(factor, answers[name])
    is_known = np.any(classes != UNKNOWN, axis=0)
    return Labels.from_elsewhere(lessons.inputs[is_known], classes[:, is_known])


def _marks(search: ImageSearch) -> list[NewAnswer]:
    """Return "no" for the counter-examples, and "yes" for the examples that are what is wanted and need no edit."""
    query, cache = search.query, search.state.cache
    good: Floats = query.like
    if Part.WORDS in query.parts:
        good = search.scorer.good_marks if isinstance(search.scorer, EditScorer) else good[:0]

    values = {}
    for items, vectors, value in ((query.liked, good, True), (query.unliked, query.unlike, False)):
        for item in items if len(vectors) else []:
            # An example that is a whole scene stands for all its tiles, but says nothing of each.
            if np.max(cache.rows(cache.find([item])) @ vectors.T) > _SAME_VECTOR:
                values[item] = value
    return [NewAnswer(item, YES_OR_NO, value) for item, value in values.items()]
