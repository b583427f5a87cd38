"""Finding a collection's reviews by their names, and opening the state or the result of one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pliant._base.errors import PliantError, unknown
from pliant._review.cells import CellScope
from pliant._review.model import fit_model
from pliant._review.question import Question
from pliant._review.result import Result
from pliant._review.state import ReviewState
from pliant._search.workspace import CollectionState, Workspace
from pliant._store import reviews as store
from pliant._store.cells import CELL
from pliant._store.reader import Reader
from pliant._store.writer import Writer


def find_review(name: str, reader: Reader) -> tuple[int, Question]:
    """Return a review's number and its question."""
    stored = store.find_review(reader, name)
    if stored is None:
        if name in [deleted.name for deleted in store.deleted_reviews(reader)]:
            raise PliantError(f"The review {name!r} was deleted. 'pliant review restore' brings it back.")
        error = unknown("review", name, store.review_names(reader))
        raise PliantError(f"{error} To start one, give it a question.")
    return stored.id, Question(**stored.question)


def current_state(workspace: Workspace, name: str, view: CollectionState) -> ReviewState:
    """Return a review's state. Of cells, it has only those that have been answered or drawn."""
    number, question = find_review(name, view.reader)
    cells = None
    if question.unit == CELL:
        scope = CellScope(workspace, view, question)
        cells = scope.some(scope.worked_on(number))
    return ReviewState.current(number, question, view, cells)


@contextmanager
def reviewing(workspace: Workspace, name: str, *, is_whole: bool = False) -> Iterator[ReviewState]:
    """Give the state of a review that can be worked on. With `is_whole`, that of a review of cells has all of them."""
    with workspace.viewing(check_all=True) as view:
        state = current_state(workspace, name, view)
        state.question.require_known(name)
        has_tiles = state.cells is not None and len(state.cells.scope.tiles) > 0
        if is_whole:
            state = state.whole()
        if not (state.in_scope.any() or (has_tiles and not is_whole)):
            raise PliantError(f"No image passes the filters of the review {name!r} now. Its answers are kept.")
        yield state


@contextmanager
def whole_result(workspace: Workspace, name: str, dates: Any = None) -> Iterator[Result]:
    with reviewing(workspace, name, is_whole=True) as state:
        yield Result(name, fit_model(workspace, state), workspace.fitted, dates)


def list_reviews(reader: Reader, *, deleted: bool = False) -> list[dict[str, Any]]:
    """Return each review's name, its question, and how many images have an answer. No model is fitted."""
    present = [one for one in store.all_reviews(reader) if one.name in store.review_names(reader)]
    records = []
    for number, name, stored in store.deleted_reviews(reader) if deleted else present:
        question = Question(**stored)
        answers = store.answers_of(reader, number)
        answered = {answer.item for answer in answers if answer.factor in question.choices.factors}
        count = len(answered) + store.count_absent(reader, number)
        records.append({"name": name, "question": question.describe(), "answered": count})
    return records


def restore_review(writer: Writer, name: str, new_name: str) -> None:
    """Bring back the latest deleted review of a name."""
    deleted = {review.name: review.id for review in store.deleted_reviews(writer)}
    if name not in deleted:
        raise unknown("deleted review", name, deleted)
    if store.find_review(writer, new_name) is not None:
        raise PliantError(f"There is a review {new_name!r} now. Restore the deleted one under another name.")
    store.restore_review(writer, deleted[name], new_name)
