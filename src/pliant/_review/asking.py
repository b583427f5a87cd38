"""From the arguments of a search to a review's question, and back to a search."""

from typing import Any, NamedTuple

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats
from pliant._learn.vocabulary import Vocabulary
from pliant._review.question import Question, checked_vocabulary
from pliant._search.change.search import ChangeSearch
from pliant._search.methods.edits import EditScorer
from pliant._search.query import Part
from pliant._search.request import Request, query_arguments
from pliant._search.search import ImageSearch
from pliant._search.workspace import COMPOSER, CollectionState, Workspace
from pliant._store.reviews import YES_OR_NO, NewAnswer

_SAME_VECTOR = 0.9999  # cosine


class NewReview(NamedTuple):
    """A question, the composer that its query was given, and the answers that its marks amount to."""

    question: Question
    composer: bytes | None
    marks: list[NewAnswer]


def asks_nothing(request: Request) -> bool:
    """Whether a request has no part of a question, so that it can only open a review."""
    has_knowledge = request.vocabulary is not None or request.composer is not None
    return not (query_arguments(request) or has_knowledge or request.has_filters)


def new_review(request: Request, workspace: Workspace, view: CollectionState) -> NewReview:
    """Return the review that a request asks for, after checking all of it against the collection."""
    if not request.mask(*view).any():
        raise PliantError("No image passes these filters, so there is nothing to review.")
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
        return NewReview(Question(vocabulary=vocabulary, filters=filters), None, [])

    search = ImageSearch(workspace, view, request)
    sides = {"like": search.query.like, "unlike": search.query.unlike}
    question = Question(
        query=arguments,
        examples={side: vectors.tolist() for side, vectors in sides.items() if len(vectors)},
        vocabulary=None if request.vocabulary is None else Vocabulary.of(request.vocabulary).to_dict(),
        filters=filters,
    )
    composer = None if request.composer is None else COMPOSER.encode(workspace.checked_composer(request.composer))
    return NewReview(question, composer, _marks(search))


def _review_of_change(
    request: Request, workspace: Workspace, view: CollectionState, arguments: dict[str, Any], filters: dict[str, Any]
) -> NewReview:
    """Its examples become answers, and are no part of the question: they are tiles, which may leave the collection."""
    marked = ChangeSearch(workspace, view, request).query
    query = {name: value for name, value in arguments.items() if name not in ("like", "unlike", "at")}
    query |= {"before": filters["before"], "after": filters["after"]}
    vocabulary = None if request.vocabulary is None else Vocabulary.of(request.vocabulary).to_dict()
    values = dict.fromkeys(marked.liked, True) | dict.fromkeys(marked.unliked, False)
    marks = [NewAnswer(item, YES_OR_NO, value) for item, value in values.items()]
    return NewReview(Question(query=query, vocabulary=vocabulary, filters=filters), None, marks)


def as_request(question: Question, composer: bytes | None) -> Request:
    """Return the search from which a question of yes or no starts. Its only filters are the dates of a change."""
    arguments = {name: value for name, value in question.query.items() if name not in ("like", "unlike", "at")}
    arguments |= {side: np.array(vectors, np.float32) for side, vectors in question.examples.items()}
    decoded = None if composer is None else COMPOSER.decode(composer)
    return Request(**arguments, vocabulary=question.vocabulary, composer=decoded)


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
