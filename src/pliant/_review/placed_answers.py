"""Answers as a GIS gives them: points and polygons, with a word or a yes or no in their attributes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pliant._base.errors import PliantError, listing
from pliant._base.text import YES_AND_NO, fold_header, fold_label
from pliant._base.vectors import Ints
from pliant._geo.footprints import geometries
from pliant._geo.gis_files import LAYER_SUFFIXES, Features, read_features, split_layer
from pliant._io.tables.cells import cell_text
from pliant._io.tables.own_columns import DECIDED_BY
from pliant._review.question import Question
from pliant._review.state import ReviewState
from pliant._review.table_answers import (
    ASKED_BY,
    PROPOSED,
    VERSION,
    answer_columns,
    name_of_table,
    no_answer_column,
    no_answer_yet,
    read_cell,
    require_asked_by,
    require_version,
)
from pliant._search.workspace import CollectionState
from pliant._store.cells import CELL, CELL_SIDE, OBJECT, TileGrid, items_of, tile_grid, unit_keys
from pliant._store.places import all_footprints
from pliant._store.reader import Reader
from pliant._store.scenes import StoredScene, stored_scenes

MAX_PLACED_CELLS = 250_000  # that one file may answer

_NUMBERINGS = ("id", "fid")  # columns that a GIS adds, and may fill with zeros
_SEARCHED_SHARE = 0.9  # of a tile, that a polygon must cover to say that all its objects are marked
_ID = "image"  # the column that names the tile or the cell of a question

_Columns = dict[str, list[str]]


class _Placed(NamedTuple):
    """A feature's row, a scene that it meets, and its shape in that scene's pixels."""

    row: int
    stored: StoredScene
    shape: Any


def is_layer(path: Path) -> bool:
    return split_layer(path, LAYER_SUFFIXES)[0].suffix.lower() in LAYER_SUFFIXES


def read_placed_answers(path: Path, name: str, state: ReviewState) -> tuple[list[dict[str, Any]], str | None]:
    """Do as `read_answers` for a layer. A smaller shape overrules a larger."""
    question, view = state.question, state.view
    if question.unit not in (CELL, OBJECT):
        raise PliantError("Only a review of cells or of objects takes its answers from a layer. Give a table.")
    features = read_features(path)
    columns = {fold_header(header): list(map(cell_text, cells)) for header, cells in features.columns.items()}
    require_asked_by(name, path.name, columns)
    if any(header.startswith(DECIDED_BY) for header in columns):
        raise PliantError(
            f"{path} is an export, which is mostly the model's guesses. Give a layer of your own answers."
        )

    grid = tile_grid(view.reader)
    is_in_scope = question.scope.mask(*view, strict=False)[view.cache.indices_of(grid.items)]
    placed = list(_in_scenes(features, columns.get("date"), view, grid, is_in_scope))
    if not placed:
        raise PliantError(f"{path} has no feature that lies in the tiles of the review {name!r}.")
    placed.sort(key=lambda one: -one.shape.area)

    asked_rows = _rows_of_questions(features, columns, question)
    asked = {header: [cells[row] for row in sorted(asked_rows)] for header, cells in columns.items()}
    if question.unit == OBJECT:
        drawn = [one for one in placed if one.row not in asked_rows]
        awaited = state.units.items[state.latest.pending]
        written, skips = _written_objects(asked, path.name, question, view.reader)
        parts = [_objects(drawn, view, grid, is_in_scope, awaited) | written, skips]
    else:
        parts = _cells(placed, _values(columns, len(features.shapes), question, path), view, grid, is_in_scope)
    if not any(parts):
        raise no_answer_yet(str(path), question)
    return parts, name_of_table(asked, _ID)


def _rows_of_questions(features: Features, columns: _Columns, question: Question) -> set[int]:
    """Return the features that are the tiles or cells which `next` or `audit` wrote, and not what a person drew."""
    if _ID not in columns or columns.keys().isdisjoint([ASKED_BY, *answer_columns(question)]):
        return set()
    shapes = zip(columns[_ID], features.shapes, strict=True)
    return {row for row, (key, shape) in enumerate(shapes) if key and shape is not None and shape.area}


def _written_objects(asked: _Columns, file_name: str, question: Question, reader: Reader) -> list[dict[str, Any]]:
    """Return the answers and the skips that are typed into the questions. A tile left blank says nothing."""
    (header,) = answer_columns(question)
    answers: dict[str, Any] = {}
    skips: dict[str, Any] = {}
    for cells in zip(*asked.values(), strict=True):
        row = dict(zip(asked, cells, strict=True))
        if cell := row.get(header, "").strip().lower():
            require_version(row[_ID], row.get(VERSION), file_name, reader)
            text = read_cell(cell, row.get(PROPOSED + header) or None, 0, question)
            (skips if text is None else answers)[row[_ID]] = text
    return [answers, skips]


def _in_scenes(
    features: Features, dates: list[str] | None, view: CollectionState, grid: TileGrid, is_in_scope: Any
) -> Iterator[_Placed]:
    import shapely

    from pliant._geo.scenes.ground import to_pixels

    footprints = all_footprints(view.reader)
    footprints = footprints.only(np.isin(footprints.items, grid.items[is_in_scope]))
    rows, tiles = shapely.STRtree(geometries(footprints.corners, footprints.shapes)).query(
        features.shapes, "intersects"
    )
    files = grid.files[grid.indices_of(footprints.items[tiles])]
    scenes = {stored.file: stored for stored in stored_scenes(view.reader)}
    met: dict[int, list[StoredScene]] = {}
    for row, file in np.unique([rows, files], axis=1).T.tolist():
        if not (dates and dates[row]) or (scenes[file].scene.date or "").startswith(dates[row][:10]):
            met.setdefault(row, []).append(scenes[file])

    for row, own in met.items():
        if len(days := sorted({stored.scene.date or "no date" for stored in own})) > 1:
            raise PliantError(
                f"Feature {row + 1} lies on scenes of several dates ({listing(days)}), so no answer was stored. "
                "Give the layer a column 'date', or the review a filter of dates."
            )
        for stored in own:

            def in_pixels(points: Any, stored: StoredScene = stored) -> Any:
                return np.column_stack([axis[0] for axis in to_pixels(stored.scene, *points.T[:, None])])

            yield _Placed(row, stored, shapely.transform(features.shapes[row], in_pixels))


def _values(columns: _Columns, count: int, question: Question, path: Path) -> list[dict[str, str | None]]:
    """Return each feature's word for each factor, where None is a skip. With no such column, each is a yes."""
    headers = dict(zip(question.choices.factors, answer_columns(question), strict=True))
    if columns.keys().isdisjoint(headers.values()):
        if not question.is_yes_or_no:
            raise no_answer_column(str(path), question)
        if others := [name for name, cells in columns.items() if name not in _NUMBERINGS and _says_no(cells)]:
            raise PliantError(f"{path} seems to have its answers under {others[0]!r}. Call that column 'answer'.")
        return [dict.fromkeys(headers, "yes")] * count
    values: list[dict[str, str | None]] = [{} for _ in range(count)]
    for number, (factor, header) in enumerate(headers.items()):
        for row, cell in enumerate(columns.get(header, [])):
            proposed = columns[PROPOSED + header][row] if PROPOSED + header in columns else None
            if cell.strip():
                values[row][factor] = read_cell(cell.strip().lower(), proposed, number, question)
    return values


def _says_no(cells: list[str]) -> bool:
    """Whether a column has only yes and no, and some no."""
    meanings = {YES_AND_NO.get(fold_label(cell)) for cell in cells if cell.strip()}
    return False in meanings and None not in meanings


def _cells(
    placed: list[_Placed], values: list[dict[str, str | None]], view: CollectionState, grid: TileGrid, is_in_scope: Any
) -> list[dict[str, Any]]:
    answers: dict[int, dict[str, str | None]] = {}
    for row, stored, shape in placed:
        numbers = grid.cells_at(stored.file, *cells_under(shape, stored).T) if values[row] else np.empty(0, np.int64)
        numbers = numbers[numbers > 0]
        for number in numbers[is_in_scope[grid.indices_of(items_of(numbers))]].tolist():
            answers[number] = answers.get(number, {}) | values[row]
        if len(answers) > MAX_PLACED_CELLS:
            raise _too_many()

    words: dict[str, Any] = {}
    skips: dict[str, Any] = {}
    for key, own in zip(unit_keys(view.reader, np.fromiter(answers, np.int64)), answers.values(), strict=True):
        if given := {factor: word for factor, word in own.items() if word is not None}:
            words[key] = given.get("", given)
        if None in own.values():
            skips[key] = None
    return [words, skips]


def _too_many() -> PliantError:
    return PliantError(f"These shapes cover more than {MAX_PLACED_CELLS:,} cells. A few small ones teach as much.")


def cells_under(shape: Any, stored: StoredScene) -> Ints:
    """Return a pixel (m, 2) of each cell that a point or a line meets, or whose centre lies in a polygon."""
    import shapely
    from rasterio import Affine, features

    shape = shapely.clip_by_rect(shapely.make_valid(shape), -1, -1, stored.scene.width + 1, stored.scene.height + 1)
    if shape.is_empty:
        return np.empty((0, 2), np.int64)
    if shape.area > MAX_PLACED_CELLS * CELL_SIDE**2:
        raise _too_many()
    found = [shapely.get_coordinates(shape.representative_point()) // CELL_SIDE]  # of a shape smaller than a cell
    for part in shapely.get_parts(shape):
        left, top, right, bottom = (np.array(part.bounds) // CELL_SIDE).astype(int).tolist()
        transform = Affine(CELL_SIDE, 0, left * CELL_SIDE, 0, CELL_SIDE, top * CELL_SIDE)
        is_under = features.rasterize([part], (bottom - top + 1, right - left + 1), transform=transform, dtype="uint8")
        found.append(np.argwhere(is_under)[:, ::-1] + [left, top])
    return (np.concatenate(found[1:] if any(map(len, found[1:])) else found) * CELL_SIDE).astype(np.int64)


def _objects(
    placed: list[_Placed], view: CollectionState, grid: TileGrid, is_in_scope: Any, awaited: Ints
) -> dict[str, Any]:
    """The tiles that polygons cover are answered, or else those that hold the objects, which are any smaller shapes."""
    import shapely

    tiles = shapely.box(*grid.starts.T, *(grid.starts + grid.sizes).T)
    searched: set[int] = set()
    points: dict[int, list[Any]] = {}  # by file
    for _, stored, shape in placed:
        own = np.flatnonzero((grid.files == stored.file) & is_in_scope)
        for part in shapely.get_parts(shape):
            shares = shapely.area(shapely.intersection(tiles[own], part)) / shapely.area(tiles[own]) if part.area else 0
            if np.any(shares >= _SEARCHED_SHARE):
                searched.update(own[shares >= _SEARCHED_SHARE].tolist())
            else:
                points.setdefault(stored.file, []).append(shapely.get_coordinates(part.centroid)[0])

    if not searched:
        for file, places in points.items():
            own = np.flatnonzero((grid.files == file) & is_in_scope)
            searched.update(own[_tiles_holding(tiles[own], places, np.isin(grid.items[own], awaited))].tolist())
    answers = {}
    for tile in sorted(searched):
        own = np.reshape(points.get(grid.files[tile], []), (-1, 2))
        is_inside = np.all((own >= grid.starts[tile]) & (own < grid.starts[tile] + grid.sizes[tile]), axis=1)
        answers[view.reader.keys_of(grid.items[[tile]])[0]] = own[is_inside].tolist()
    return answers


def _tiles_holding(tiles: Any, places: list[Any], is_awaited: Any) -> list[int]:
    """Return the indices of a few of some boxes that together hold some places.

    A place may also lie in a neighbour that nobody has searched. So the tiles that an audit awaits come first, and then
    always the one that holds most of the places that are left.
    """
    import shapely

    place_of, tile_of = shapely.STRtree(tiles).query(shapely.points(places), "intersects")
    chosen = np.unique(tile_of[is_awaited[tile_of]]).tolist()
    is_left = ~np.isin(place_of, place_of[is_awaited[tile_of]])
    while is_left.any():
        chosen.append(int(np.bincount(tile_of[is_left]).argmax()))
        is_left &= ~np.isin(place_of, place_of[tile_of == chosen[-1]])
    return chosen
