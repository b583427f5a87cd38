"""The cells of scenes: their numbers, their ids, and the tile to which each belongs.

A cell is a square of 8 pixels on its scene's own grid, whatever the tiles are. Its number holds its tile's item number,
and then its row and its column among the cells. So it is above any item's, and cells sort by tile.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pliant._base.cache import SharedCache
from pliant._base.vectors import Ints
from pliant._store.reader import Reader

ITEM, CELL, OBJECT = "item", "cell", "object"  # the units that a review can have
CELL_SIDE = 8  # pixels
NO_TILE = -1

_COORDINATE_BITS = 18
_TILE_SHIFT = 2 * _COORDINATE_BITS
_COORDINATE_MASK = 2**_COORDINATE_BITS - 1
MAX_SCENE_SIDE = CELL_SIDE * 2**_COORDINATE_BITS  # pixels

_CELL_ID = re.compile(rf"(.*)#([0-9]{{1,9}}),([0-9]{{1,9}}),{CELL_SIDE}", re.DOTALL)
_grids = SharedCache[tuple[Any, ...], "TileGrid"](2)


def cell_numbers(tiles: Any, columns: Any, rows: Any) -> Ints:
    """Return the numbers of cells, from their tiles' item numbers and their columns and rows among the cells."""
    return np.asarray(tiles, np.int64) << _TILE_SHIFT | np.asarray(rows, np.int64) << _COORDINATE_BITS | columns


def split_cells(numbers: Any) -> tuple[Any, Any, Any]:
    """Undo `cell_numbers`."""
    return numbers >> _TILE_SHIFT, numbers & _COORDINATE_MASK, numbers >> _COORDINATE_BITS & _COORDINATE_MASK


def is_cell(number: Any) -> Any:
    return number >> _TILE_SHIFT > 0


def cell_part(column: int, row: int) -> str:
    """Return what follows the file's id in the id of a cell."""
    return f"#{column * CELL_SIDE},{row * CELL_SIDE},{CELL_SIDE}"


def items_of(numbers: Ints) -> Ints:
    """Return the item number of each item, or of each cell's tile."""
    return np.where(is_cell(numbers), numbers >> _TILE_SHIFT, numbers)


def with_items(numbers: Ints, items: Ints) -> Ints:
    """Return the numbers of some items or cells, with other item numbers."""
    return np.where(is_cell(numbers), items << _TILE_SHIFT | numbers & 2**_TILE_SHIFT - 1, items)


def unit_keys(reader: Reader, numbers: Ints) -> list[str]:
    """Return the ids of some items, or of some cells."""
    if not np.any(is_cell(numbers)):
        return reader.keys_of(numbers)
    tiles, columns, rows = split_cells(numbers)
    distinct, which = np.unique(tiles, return_inverse=True)
    grid = tile_grid(reader)
    is_cut = grid.is_cut[grid.indices_of(distinct)].tolist()
    files = [key.rpartition("#")[0] if cut else key for key, cut in zip(reader.keys_of(distinct), is_cut, strict=True)]
    places = zip(which.tolist(), columns.tolist(), rows.tolist(), strict=True)
    return [files[tile] + cell_part(column, row) for tile, column, row in places]


def find_cells(reader: Reader, keys: list[str]) -> Ints:
    """Return the number of the cell that each id names, or 0 if it names none that lies in a tile."""
    by_file: dict[str, list[tuple[int, int, int]]] = {}
    for position, key in enumerate(keys):
        if match := _CELL_ID.fullmatch(key):
            by_file.setdefault(match[1], []).append((position, int(match[2]), int(match[3])))

    numbers = np.zeros(len(keys), np.int64)
    grid = tile_grid(reader)
    for file_key, places in by_file.items():
        if (file := reader.file_of_scene(file_key)) is not None:
            positions, columns, rows = np.transpose(places)
            is_aligned = (columns % CELL_SIDE == 0) & (rows % CELL_SIDE == 0)
            numbers[positions] = grid.cells_at(file, columns, rows) * is_aligned
    return numbers


@dataclass(frozen=True)
class TileGrid:
    """The n tiles of all scenes, in rising order of item number. A scene that is one item counts as a tile.

    Attributes
    ----------
    is_cut
        (n,) Whether a tile is only a part of its scene.
    starts, sizes
        (n, 2) Its first column and row, and its width and height.
    owned
        (n, 4) The left, top, right and bottom edge, in pixels, of the part of each tile that is its own. Where tiles
        overlap, each has the nearer half. A cell belongs to the tile that owns its first pixel.
    """

    items: Ints
    files: Ints
    is_cut: Any
    starts: Ints
    sizes: Ints
    owned: Ints

    def indices_of(self, items: Ints) -> Ints:
        return np.searchsorted(self.items, items)

    @cached_property
    def cell_edges(self) -> Ints:
        """(n, 4) As `owned`, in cells."""
        return -(-self.owned // CELL_SIDE)

    @cached_property
    def cell_counts(self) -> Ints:
        return np.prod(self.cell_edges[:, 2:] - self.cell_edges[:, :2], axis=1)

    def cells_of(self, indices: Ints) -> Ints:
        """Return the numbers of all cells of some tiles. They rise if the indices do."""
        parts: list[Ints] = [np.empty(0, np.int64)]
        for item, (left, top, right, bottom) in zip(self.items[indices], self.cell_edges[indices], strict=True):
            parts.append(cell_numbers(item, np.arange(left, right), np.arange(top, bottom)[:, None]).ravel())
        return np.concatenate(parts)

    def owners(self, file: int, columns: Any, rows: Any) -> Ints:
        """Return the index of the tile that owns each of some pixels of a scene, or `NO_TILE`."""
        own = np.flatnonzero(self.files == file)
        if not len(own):
            return np.full(np.shape(columns), NO_TILE)
        lefts, across = np.unique(self.owned[own, 0], return_inverse=True)
        tops, down = np.unique(self.owned[own, 1], return_inverse=True)
        table = np.full((len(tops) + 1, len(lefts) + 1), NO_TILE)
        table[down + 1, across + 1] = own
        found = table[np.searchsorted(tops, rows, "right"), np.searchsorted(lefts, columns, "right")]
        return np.where((columns < self.owned[found, 2]) & (rows < self.owned[found, 3]), found, NO_TILE)

    def cells_at(self, file: int, columns: Any, rows: Any) -> Ints:
        """Return the number of the cell at each of some pixels of a scene, or 0 if that lies in no tile."""
        columns, rows = (np.floor_divide(values, CELL_SIDE).astype(np.int64) for values in (columns, rows))
        owners = self.owners(file, columns * CELL_SIDE, rows * CELL_SIDE)
        return np.where(owners == NO_TILE, 0, cell_numbers(self.items[owners], columns, rows))


def tile_grid(reader: Reader) -> TileGrid:
    """It is kept until the items change, so a review's answers do not end it."""
    return _grids.get_or_make((reader.folder, reader.meta("epoch"), reader.last_item()), lambda: _read_grid(reader))


def _read_grid(reader: Reader) -> TileGrid:
    sql = """SELECT id, file, part, iif(part = '', json_extract(scene, '$.width', '$.height'), NULL)
             FROM scenes JOIN items USING (file) ORDER BY id"""
    rows = []
    for item, file, part, size in reader.db.execute(sql):
        numbers = [int(number) for number in re.findall("[0-9]+", part or size)]
        rows.append([item, file, bool(part), *([*numbers, numbers[-1]] if part else [0, 0, *numbers])])
    table = np.array(rows, np.int64).reshape(-1, 7)
    files, starts, sizes = table[:, 1], table[:, 3:5], table[:, 5:]

    owned = np.column_stack([starts, starts + sizes])
    order = np.argsort(files, kind="stable")
    for tiles in np.split(order, np.flatnonzero(np.diff(files[order])) + 1) if len(order) else ():
        for axis in (0, 1):
            begins, position = np.unique(starts[tiles, axis], return_inverse=True)
            ends = begins + sizes[tiles[0], axis]
            middles = (begins[1:] + ends[:-1]) // 2
            owned[tiles, axis] = np.maximum(begins, [0, *middles])[position]
            owned[tiles, axis + 2] = np.minimum(ends, [*middles, ends[-1]])[position]
    return TileGrid(table[:, 0], files, table[:, 2] > 0, starts, sizes, owned)
