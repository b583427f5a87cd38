"""What a map shows of a review: the tiles of one class, or the cells and the objects that are in sight."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError
from pliant._base.scene import Window
from pliant._base.vectors import Floats, Ints
from pliant._learn.classifiers import UNKNOWN
from pliant._learn.yes_or_no import YES
from pliant._review.model import fit_model, is_result_quick
from pliant._review.placed_answers import cells_under
from pliant._review.rasters import by_scene
from pliant._review.result import Result
from pliant._review.state import ReviewState
from pliant._search.workspace import Workspace
from pliant._store.cells import CELL_SIDE, ITEM, items_of, tile_grid, unit_keys
from pliant._store.scenes import StoredScene

MAX_TILES_IN_SIGHT = 200
NO_CELL = -1


class Members(NamedTuple):
    """The item numbers (m,) of the images of one class, in rising order, and whether a person has said so of each.

    `others` are the numbers of the review's other images, and `denied` those of them that a person has answered.
    """

    items: Ints
    is_answered: NDArray[np.bool_]
    others: Ints
    denied: Ints


class CellsInSight(NamedTuple):
    """The classes (factors, rows, columns) of a scene's cells, or `NO_CELL`, and whether each is an answer.

    `start` is the pixel at which they begin.
    """

    start: Ints
    classes: NDArray[np.int16]
    is_answered: NDArray[np.bool_]


class ObjectsInSight(NamedTuple):
    """The columns and rows (m, 2) of a scene's objects, and whether each was clicked."""

    places: Floats
    is_answered: NDArray[np.bool_]


Sight = dict[int, CellsInSight | ObjectsInSight]  # by the scene's file


def members_of(workspace: Workspace, state: ReviewState, factor: str | None, word: str | None) -> Members:
    """Return the images that are called yes, or in a review with a vocabulary those called a factor's word."""
    question = state.question
    number = 0 if question.is_yes_or_no else question.row_of_word(factor, word)
    wanted = question.class_to_show(number, word)

    result = Result("", fit_model(workspace, state), workspace.fitted)
    items = result.items
    is_member = result.predictions.classes[number] == wanted
    is_answered = result.predictions.answered[number] != UNKNOWN
    return Members(items[is_member], is_answered[is_member], items[~is_member], items[is_answered & ~is_member])


def items_with_results(workspace: Workspace, state: ReviewState, factor: str | None, word: str | None) -> Ints:
    """Return the numbers of the items in which a review finds a class, once for each cell that it finds there.

    If it finds none, or that would take long, return those of all of its images.
    """
    found: Ints = np.empty(0, np.int64)
    if state.question.unit == ITEM:
        found = members_of(workspace, state, factor, word).items
    elif state.question.is_yes_or_no and is_result_quick(workspace, state):
        result = Result("", fit_model(workspace, state.whole()), workspace.fitted)
        found = items_of(result.items[result.predictions.classes[0] >= YES])
    return found if len(found) else state.items_in_scope


def cell_keys_under(state: ReviewState, stored: StoredScene, shape: Any) -> list[str]:
    """Return the ids of a review's cells under a Shapely geometry, which is in the pixels of a scene."""
    if state.cells is None:
        raise PliantError("The review is not of cells.")
    numbers = state.cells.reader.grid.cells_at(stored.file, *cells_under(shape, stored).T)
    numbers = np.unique(numbers[numbers > 0])
    return unit_keys(state.view.reader, numbers[state.cells.scope.has(numbers)])


def result_in_sight(workspace: Workspace, state: ReviewState, windows: Mapping[int, Window]) -> Sight | None:
    """Return the result in a window of each of some scenes, or None if too many tiles lie in those."""
    grid = tile_grid(state.view.reader)
    is_seen = np.zeros(len(grid.items), bool)
    for file, window in windows.items():
        meets = (grid.owned[:, :2] < np.add(window[:2], window[2:])) & (grid.owned[:, 2:] > window[:2])
        is_seen |= (grid.files == file) & meets.all(axis=1)
    is_seen &= (
        state.in_scope[state.units.indices_of(grid.items)] if state.cells is None else state.cells.scope.is_in_scope
    )
    if np.count_nonzero(is_seen) > MAX_TILES_IN_SIGHT and not is_result_quick(workspace, state):
        return None

    if state.cells is not None:
        state = state.over(state.cells.scope.of_tiles(np.flatnonzero(is_seen), state.cells.items))
    model = fit_model(workspace, state)
    if state.cells is None:
        model = model._replace(state=replace(state, in_scope=np.isin(state.units.items, grid.items[is_seen])))
    if not model.state.in_scope.any():
        return {}
    result = Result("", model, workspace.fitted)
    classes, is_answered = result.predictions.classes, result.predictions.answered != UNKNOWN

    if state.cells is None:
        rows, places, _ = result.objects
        files = grid.files[grid.indices_of(result.items[rows])]
        return {file: ObjectsInSight(places[files == file], is_answered[0, rows[files == file]]) for file in windows}
    return {
        scene.stored.file: CellsInSight(
            np.array(scene.start) * CELL_SIDE,
            np.array([scene.painted(own, NO_CELL) for own in classes]),
            np.array([scene.painted(own, False) for own in is_answered]),
        )
        for scene in by_scene(result)
    }
