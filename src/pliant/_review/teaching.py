"""Saving what a review was taught, and starting from that in another collection."""

import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from pliant._base.errors import PliantError
from pliant._cells.inputs import CHANGE_WIDTH, STILL_WIDTH
from pliant._cells.patches import PATCH_WIDTH
from pliant._learn.classifiers import UNKNOWN
from pliant._learn.stats import SAMPLE_SIZE
from pliant._review.asking import NewReview, as_request, require_images
from pliant._review.model import fit_model, with_lessons
from pliant._review.objects import LESSON_WIDTH, as_lessons
from pliant._review.question import Question, checked_vocabulary
from pliant._review.state import ReviewState
from pliant._search.request import Request, query_arguments
from pliant._search.running import start_search
from pliant._search.workspace import CollectionState, Workspace
from pliant._store import review_file
from pliant._store.cells import CELL, ITEM, OBJECT
from pliant._store.review_file import Lessons, SavedReview, start_of

_SAVED_SAMPLE = 2_048  # vectors
_DATES = ("before", "after")
_QUERY_PARTS = {"text", "like", "unlike", "at", "minus", "plus", "keep", "templates", "method", "alpha", *_DATES}


def saved_review(name: str, workspace: Workspace, state: ReviewState) -> SavedReview:
    """Return a review's question without its filters, and all that it learns from. `state` must hold nothing out."""
    question = state.question
    start = start_of(state.view.reader, state.id)
    model = fit_model(workspace, state)
    plain = asdict(replace(question, filters={}))
    if model.objects is not None:
        detector = model.objects.detector
        if detector is not None and (len(start.taught) or state.taught.max() > 0):  # else it has only first guesses
            start = replace(start, taught=as_lessons(detector.examples, model.objects.zoom, detector.spacing))
        return SavedReview(name, plain, workspace.card(), start)

    labels = with_lessons(state, model.inputs, start.taught, SAMPLE_SIZE)
    assert labels.vectors is not None
    names = question.row_names
    answers = [
        {names[row]: question.stored_value(row, one) for row, one in enumerate(classes) if one != UNKNOWN}
        for classes in labels.words.T.tolist()
    ]

    start = replace(start, taught=Lessons(labels.vectors, answers))
    if question.unit == CELL:  # its sample is that with which it started
        return SavedReview(name, plain, workspace.card(), start)

    vectors = state.view.context.sample.vectors
    if len(start.sample):
        vectors = np.concatenate([vectors, start.sample.inputs])
    sample = np.random.default_rng(0).permutation(vectors)[:_SAVED_SAMPLE]
    return SavedReview(name, plain, workspace.card(), replace(start, sample=Lessons(sample, [{}] * len(sample))))


def load_review(given: Any) -> SavedReview:
    if isinstance(given, SavedReview):
        return given
    if not isinstance(given, str | os.PathLike):
        raise PliantError(f"taught must be the path of a saved review, not a {type(given).__name__}.")
    try:
        with Path(given).open("rb") as file:
            return review_file.read(file, str(given))
    except OSError as error:
        raise PliantError(f"Cannot read the saved review {given}: {error.strerror}.") from error


def taught_review(saved: SavedReview, request: Request, workspace: Workspace, view: CollectionState) -> NewReview:
    """Return the review that starts from a saved one. The request gives its filters, and may add words."""
    workspace.require_model(saved.card)
    question = _checked_question(saved, dim=len(view.context.stats.mean))
    adds_to_query = query_arguments(request) or request.composer is not None
    if adds_to_query or (question.is_yes_or_no and request.vocabulary is not None):
        raise PliantError(f"The saved review has its own question ({question.describe()}). Give only filters with it.")
    if request.vocabulary is not None:
        added = request.vocabulary  # a mapping may add a single word, which is no vocabulary by itself
        words = added if isinstance(added, Mapping) else checked_vocabulary(added)
        question = question.with_words(words, view.reader.label_counts())

    is_of_change = "before" in question.query
    if question.is_yes_or_no and request.is_change != is_of_change:
        kind = "is of change. Give it two dates, before and after" if is_of_change else "is not of change between dates"
        raise PliantError(f"The saved review {kind}.")
    require_images(request, view)
    filters = request.filter_arguments()
    dates = {side: filters[side] for side in _DATES if is_of_change}
    question = replace(question, query=question.query | dates, filters=filters)

    if question.is_yes_or_no and not is_of_change:
        start_search(workspace, view, as_request(question, saved.start))  # refuses a query that cannot run here
    return NewReview(question, saved.start, [])


def _checked_question(saved: SavedReview, dim: int) -> Question:
    """A saved review may come from anyone, so nothing in it may name a file for Pliant to read."""
    try:
        question = Question(**saved.question)
        vocabularies = [one for one in (question.vocabulary, question.remembered_vocabulary) if one is not None]
        is_of_change = "before" in question.query
        of_cell = CHANGE_WIDTH + 2 * STILL_WIDTH if is_of_change else STILL_WIDTH
        sampled, width, guessed = {
            ITEM: (dim, 2 * dim + 1 if is_of_change else dim, dim),
            CELL: (of_cell, of_cell, STILL_WIDTH),
            OBJECT: (PATCH_WIDTH, LESSON_WIDTH, LESSON_WIDTH),
        }[question.unit]
        start = saved.start
        is_sound = (
            question.query.keys() <= _QUERY_PARTS
            and question.examples.keys() <= {"like", "unlike"}
            and all(np.array(vectors, np.float32).shape[1:] == (dim,) for vectors in question.examples.values())
            and all(isinstance(one, dict) for one in vocabularies)
            and set(question.tagged) <= set(question.vocabulary or () if question.unit == ITEM else ())
            and bool(question.query or question.vocabulary)
            and len(start.sample) > 0
            and start.sample.inputs.shape[1] == sampled
            and (not len(start.taught) or start.taught.inputs.shape[1] == width)
            and (not len(start.for_query) or start.for_query.inputs.shape[1] == guessed)
        )
    except (TypeError, ValueError, AttributeError, KeyError):
        is_sound = False
    if not is_sound:
        raise review_file.damaged(f"The saved review {saved.name!r}")
    if question.is_yes_or_no:
        return question
    return replace(question, vocabulary=checked_vocabulary(question.vocabulary))
