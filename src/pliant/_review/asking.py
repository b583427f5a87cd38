"""From the arguments of a search to a review's question, and back to a search."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.text import printable
from pliant._base.vectors import Floats
from pliant._review.question import Question, checked_vocabulary
from pliant._search.concepts.vocabulary import Vocabulary
from pliant._search.examples import listed_examples
from pliant._search.geography import as_geojson
from pliant._search.knowledge import COMPOSER
from pliant._search.methods.edit_scorer import EditScorer
from pliant._search.methods.registry import AUTO
from pliant._search.query import ALPHA, Part
from pliant._search.request import Request
from pliant._search.searcher import CollectionState, PreparedQuery, Searcher
from pliant._search.terms import checked_alpha, weighted_words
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
    return not (_query_arguments(request) or has_knowledge or request.filters.are_given)


def new_review(request: Request, searcher: Searcher, view: CollectionState) -> NewReview:
    """Return the review that a request asks for, after checking all of it against the collection."""
    if not request.filters.mask(view.reader, view.cache).any():
        raise PliantError("No image passes these filters, so there is nothing to review.")
    filters = request.filters.to_dict()
    arguments = _query_arguments(request)
    if arguments.keys().isdisjoint({"text", "plus", "minus", "like", "unlike", "at"}):
        if request.vocabulary is None:
            raise PliantError("A review needs a question. Give words or an example, or else a vocabulary.")
        vocabulary = checked_vocabulary(request.vocabulary)
        for words in vocabulary.values():
            view.context.word_logits(words)  # refuses a word that the model cannot embed
        return NewReview(Question(vocabulary=vocabulary, filters=filters), None, [])

    prepared = searcher.prepare(view, replace(request, min_score=None))  # a minimum score would change the method
    sides = {"like": prepared.query.like, "unlike": prepared.query.unlike}
    question = Question(
        query=arguments,
        examples={side: vectors.tolist() for side, vectors in sides.items() if len(vectors)},
        vocabulary=None if request.vocabulary is None else Vocabulary.of(request.vocabulary).to_dict(),
        filters=filters,
    )
    composer = None if request.composer is None else COMPOSER.encode(request.composer)
    return NewReview(question, composer, _marks(prepared, view))


def as_request(question: Question, composer: bytes | None) -> Request:
    """Return the search, without its filters, from which a question of yes or no starts."""
    arguments = {name: value for name, value in question.query.items() if name not in ("like", "unlike", "at")}
    arguments |= {side: np.array(vectors, np.float32) for side, vectors in question.examples.items()}
    decoded = None if composer is None else COMPOSER.decode(composer)
    return Request(**arguments, vocabulary=question.vocabulary, composer=decoded)


def _query_arguments(request: Request) -> dict[str, Any]:
    """Return, as plain data, those of a request's arguments that rank and are not at their defaults."""
    templates = request.templates
    arguments: dict[str, Any] = {
        "text": weighted_words(request.text, "text"),
        "like": [_example_name(example) for example in listed_examples(request.like)],
        "unlike": [_example_name(example) for example in listed_examples(request.unlike)],
        "at": None if request.at is None else as_geojson(request.at),
        "minus": weighted_words(request.minus, "minus"),
        "plus": weighted_words(request.plus, "plus"),
        "templates": [templates] if isinstance(templates, str) else list(templates or []),
    }
    arguments = {name: value for name, value in arguments.items() if value}
    if request.method != AUTO:
        arguments["method"] = request.method
    if checked_alpha(request.alpha) != ALPHA:
        arguments["alpha"] = checked_alpha(request.alpha)
    return arguments


def _example_name(example: Any) -> str:
    if isinstance(example, os.PathLike):
        return printable(Path(example).name)
    return str(example) if isinstance(example, str) else "an image"


def _marks(prepared: PreparedQuery, view: CollectionState) -> list[NewAnswer]:
    """Return "no" for the counter-examples, and "yes" for the examples that are what is wanted and need no edit."""
    good: Floats = prepared.query.like
    if Part.WORDS in prepared.query.parts:
        good = prepared.scorer.good_marks if isinstance(prepared.scorer, EditScorer) else good[:0]

    values = {}
    for items, vectors, value in ((prepared.liked, good, True), (prepared.unliked, prepared.query.unlike, False)):
        for item in items if len(vectors) else []:
            # An example that is a whole scene stands for all its tiles, but says nothing of each.
            if np.max(view.cache.rows(view.cache.find([item])) @ vectors.T) > _SAME_VECTOR:
                values[item] = value
    return [NewAnswer(item, YES_OR_NO, value) for item, value in values.items()]
