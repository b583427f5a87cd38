"""Starting a review, or going on with one whose question is asked again."""

from dataclasses import asdict, replace
from typing import Any

from pliant._base.errors import PliantError
from pliant._review.asking import NewReview, as_request, new_review
from pliant._review.cells import CellScope
from pliant._review.first_cells import start_of_cells
from pliant._review.first_objects import start_of_objects
from pliant._review.model import cell_pool, search_of_items
from pliant._review.objects import require_pixels
from pliant._review.question import LabelsByFactor, Question, checked_unit
from pliant._review.teaching import taught_review
from pliant._search.request import Request
from pliant._search.search import ImageSearch
from pliant._search.workspace import CollectionState, Workspace
from pliant._store import reviews as store
from pliant._store.cells import CELL, ITEM, OBJECT
from pliant._store.review_file import SavedReview, Start, set_start, start_of


def start_review(workspace: Workspace, name: str, request: Request, saved: SavedReview | None, unit: Any) -> None:
    """Create a review. If it exists, the request must agree with it, and may add words or replace what was taught."""
    with workspace.viewing(check_all=True) as view:
        labels = view.reader.label_counts()
        if saved is None:
            new = new_review(request, workspace, view)
            new = new._replace(question=replace(new.question, unit=checked_unit(unit)).with_tags(labels))
        else:
            new = taught_review(saved, request, workspace, view)
            require_unit(new.question, unit, "The saved review")
        _require_suitable(new.question, workspace, view)
        stored = store.find_review(view.reader, name)
        if new.question.unit != ITEM and saved is None and stored is None:
            new = _with_first_guesses(new, workspace, view)
    if stored is not None and saved is None and _merged(stored, new.question, labels) == Question(**stored.question):
        return  # nothing is written, so this works in a read-only folder

    with workspace.database.answering() as writer:
        if (stored := store.find_review(writer, name)) is not None:
            store.set_question(writer, stored.id, asdict(_merged(stored, new.question, labels)))
            if saved is not None:
                set_start(writer, stored.id, _taught_anew(start_of(writer, stored.id), new))
        else:
            number = store.add_review(writer, name, asdict(new.question))
            set_start(writer, number, new.start)
            store.add_answers(writer, number, [mark for mark in new.marks if writer.vector(mark.item) is not None])


def require_unit(question: Question, unit: Any, subject: str) -> None:
    if unit is not None and checked_unit(unit) != question.unit:
        raise PliantError(f"{subject} is of {question.unit}s, and not of {checked_unit(unit)}s.")


def _merged(stored: store.StoredReview, asked: Question, labels: LabelsByFactor) -> Question:
    question = Question(**stored.question)
    merged = question.merged_with(asked, labels)
    if merged is None:
        question.require_known(stored.name)
        raise PliantError(
            f"The review {stored.name!r} asks another question ({question.describe()}). "
            "Open it by its name alone, or choose another name."
        )
    return merged


def _taught_anew(own: Start, saved: NewReview) -> Start:
    """A review of items keeps the search that it started from. The first guesses of parts belong with their sample."""
    for_query = own.for_query if saved.question.unit == ITEM else saved.start.for_query
    return replace(own, for_query=for_query, taught=saved.start.taught, sample=saved.start.sample)


def _require_suitable(question: Question, workspace: Workspace, view: CollectionState) -> None:
    """Refuse a question whose unit these images cannot have."""
    if question.unit == CELL:
        CellScope(workspace, view, question).require_reviewable()
    elif question.unit == OBJECT:
        if not question.is_yes_or_no or question.scope.is_change:
            raise PliantError("A review of objects looks for one thing, at one time. Give words or an example alone.")
        require_pixels(view.reader, view.cache.items[question.scope.mask(*view)])


def _with_first_guesses(new: NewReview, workspace: Workspace, view: CollectionState) -> NewReview:
    """Turn a new review of items into one of their parts. A mark on a whole tile says nothing of those."""
    question, plain = new.question, Start(new.start.composer)
    if question.unit == OBJECT:
        search = ImageSearch(workspace, view, as_request(question, plain))
        start = start_of_objects(workspace, search, question.scope.mask(*view))
    else:
        scope = CellScope(workspace, view, question)
        pool = cell_pool(workspace, scope, question, plain, 0)
        if not len(pool.numbers):
            raise PliantError("These tiles have no valid cell: all is cloud, border or missing data.")
        start = start_of_cells(workspace, scope, pool, question, search_of_items(workspace, view, question, plain))
    return NewReview(question, replace(start, composer=plain.composer), [])
