"""Starting a review of cells or of objects, from that of the items which the same request would start."""

from dataclasses import replace

from pliant._base.errors import PliantError
from pliant._review.asking import NewReview, as_request
from pliant._review.cells import CellScope
from pliant._review.guessing import start_of_cells, start_of_objects
from pliant._review.model import cell_pool
from pliant._review.objects import require_pixels
from pliant._review.question import Question
from pliant._search.change.search import ChangeSearch
from pliant._search.search import ImageSearch, Search
from pliant._search.workspace import CollectionState, Workspace
from pliant._store.cells import CELL, OBJECT
from pliant._store.review_file import Start


def require_suitable(question: Question, workspace: Workspace, view: CollectionState) -> None:
    """Refuse a question whose unit these images cannot have."""
    if question.unit == CELL:
        CellScope(workspace, view, question).require_reviewable()
    elif question.unit == OBJECT:
        if not question.is_yes_or_no or question.scope.is_change:
            raise PliantError("A review of objects looks for one thing, at one time. Give words or an example alone.")
        require_pixels(view.reader, view.cache.items[question.scope.mask(*view)])


def with_first_guesses(new: NewReview, workspace: Workspace, view: CollectionState) -> NewReview:
    """A mark on a whole tile says nothing of its parts, so none becomes an answer."""
    question, plain = new.question, Start(new.start.composer)
    search: Search | None = None
    if question.is_yes_or_no:
        request = as_request(question, plain)
        search = (
            ChangeSearch(workspace, view, request, looks_inside=False)
            if request.is_change
            else ImageSearch(workspace, view, request)
        )
    if question.unit == OBJECT:
        assert isinstance(search, ImageSearch)
        search.passes_filters = question.scope.mask(*view)
        start = start_of_objects(workspace, search)
    else:
        scope = CellScope(workspace, view, question)
        pool = cell_pool(workspace, scope, question, plain, 0)
        if not len(pool.numbers):
            raise PliantError("These tiles have no valid cell: all is cloud, border or missing data.")
        start = start_of_cells(workspace, scope, pool, question, search)
    return NewReview(question, replace(start, composer=plain.composer), [])
