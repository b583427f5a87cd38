"""What a learner sees of a cell: its patch's tokens, those around it, and its colour; at one date or at two."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from pliant._base.cache import FittedCache
from pliant._base.vectors import Floats, Ints, Pixels
from pliant._cells.blocks import BLOCK, COLOURS, EARLY_DIMENSIONS, LAST_DIMENSIONS, PATCH, TOKENS, Block, Blocks
from pliant._cells.change import PARAMETERS, Relighting, are_valid, cell_means
from pliant._cells.imagery import Imagery
from pliant._geo.pairs import Pairs
from pliant._learn.detection import interpolated
from pliant._store.cells import CELL_SIDE, split_cells, tile_grid
from pliant._store.reader import Reader
from pliant._store.scenes import StoredScene, stored_scenes

CELLS_A_SIDE = BLOCK // CELL_SIDE  # of a block

# The widths of the groups of a cell's inputs. Those of change come before those of the later and the earlier date.
AROUND_DIMENSIONS = 32
STILL_GROUPS = {"last": LAST_DIMENSIONS, "early": EARLY_DIMENSIONS, "around": AROUND_DIMENSIONS, "colour": 4}
CHANGE_GROUPS = {"distances": 5, "relit": 6}  # the first distance is the log-odds of change
STILL_WIDTH, CHANGE_WIDTH = sum(STILL_GROUPS.values()), sum(CHANGE_GROUPS.values())

OPPONENTS = np.array([(1 / 3, 1 / 3, 1 / 3), (2, -2, 0), (1, 1, -2)], np.float32).T  # grey, red − green, yellow − blue
_ROUGHNESS_SCALE = 40  # grey levels for a factor of e in the roughness, so that it counts about as much as a colour
_MIN_ROUGHNESS = 2  # grey levels
_MIN_DISTANCE = 0.05
_RELIGHTING_BLOCKS = 48  # of a pair of scenes
_CACHED_RELIGHTINGS = 1_024


def smoothed(array: Floats) -> Floats:
    """Return the mean of each 3 × 3 of an array (rows, columns, ...)."""
    padded = np.pad(array, [(1, 1), (1, 1)] + [(0, 0)] * (array.ndim - 2), "edge")
    down = padded[:-2] + padded[1:-1] + padded[2:]
    return (down[:, :-2] + down[:, 1:-1] + down[:, 2:]) / 9


def colour_inputs(colours: Pixels) -> Floats:
    """Return (32, 32, 4) each cell's grey, its two opponent colours, and how rough its grey is."""
    opponents = colours[..., :3].astype(np.float32) @ OPPONENTS
    own = cell_means(opponents)
    roughness = np.sqrt(np.maximum(cell_means(opponents[..., 0] ** 2) - own[..., 0] ** 2, 0))
    return np.dstack([own, _ROUGHNESS_SCALE * np.log(roughness + _MIN_ROUGHNESS)])


class CellReader:
    """Reads cells, by their numbers, from one state of a collection. With `pairs`, each has an earlier date too."""

    def __init__(self, blocks: Blocks, fitted: FittedCache, reader: Reader, pairs: Pairs | None) -> None:
        self.blocks = blocks
        self.grid = tile_grid(reader)
        self.pairs = pairs
        self._fitted = fitted
        self._reader = reader
        self._imagery: dict[tuple[int, int], Imagery] = {}

    @cached_property
    def scenes(self) -> dict[int, StoredScene]:
        """By file."""
        return {stored.file: stored for stored in stored_scenes(self._reader)}

    @cached_property
    def _contents(self) -> dict[int, bytes]:
        return self._reader.contents()

    @cached_property
    def earlier_files(self) -> Ints:
        """(tiles,) The scene that shows each tile's ground at the earlier date, or 0."""
        files = np.zeros(len(self.grid.items), np.int64)
        if self.pairs is not None:
            later, earlier = self.pairs.later, self.pairs.earlier[:, 0]
            has_pixels = np.isin(later, self.grid.items) & np.isin(earlier, self.grid.items)
            files[self.grid.indices_of(later[has_pixels])] = self.grid.files[self.grid.indices_of(earlier[has_pixels])]
        return files

    def imagery(self, file: int, onto: int = 0) -> Imagery:
        """Return that of a scene, on its own grid or on that of another."""
        if (file, onto) not in self._imagery:
            grid = self.scenes[onto].scene if onto else None
            self._imagery[file, onto] = Imagery(self.scenes[file].picture, self._contents[file], onto=grid)
        return self._imagery[file, onto]

    def places_of_tiles(self, tiles: Ints) -> Ints:
        """Return the distinct blocks under some tiles, by their indices. Each is a row as of `places_of`."""
        edges = self.grid.cell_edges[tiles]
        firsts, lasts = (edges[:, :2] // CELLS_A_SIDE).tolist(), ((edges[:, 2:] - 1) // CELLS_A_SIDE).tolist()
        files = np.column_stack([self.grid.files[tiles], self.earlier_files[tiles]]).tolist()
        places = {
            (*own, row, column)
            for own, (left, top), (right, bottom) in zip(files, firsts, lasts, strict=True)
            for row in range(top, bottom + 1)
            for column in range(left, right + 1)
        }
        return np.array(sorted(places), np.int64).reshape(-1, 4)

    def places_of(self, numbers: Ints) -> Ints:
        """Return (m, 4) for each cell its scene's file, the earlier scene's or 0, and its block's row and column."""
        items, columns, rows = split_cells(numbers)
        tiles = self.grid.indices_of(items)
        return np.column_stack(
            [self.grid.files[tiles], self.earlier_files[tiles], rows // CELLS_A_SIDE, columns // CELLS_A_SIDE]
        )

    def cells_in(self, place: Ints) -> Ints:
        """Return the numbers of the cells of one place."""
        file, earlier, row, column = place.tolist()
        steps = np.arange(0, BLOCK, CELL_SIDE)
        numbers = self.grid.cells_at(file, *np.meshgrid(column * BLOCK + steps, row * BLOCK + steps))
        numbers = numbers[numbers > 0]
        return numbers[self.places_of(numbers)[:, 1] == earlier]

    def blocks_at(self, places: Ints) -> list[Block]:
        """Return the later block of each of some places, and after it any earlier one."""
        return [
            Block(imagery, column, row)
            for file, earlier, row, column in places.tolist()
            for imagery in [self.imagery(file), *([self.imagery(earlier, file)] if earlier else [])]
        ]

    def _by_place(self, numbers: Ints, kind: str) -> Iterator[tuple[Ints, Ints, tuple[Ints, Ints]]]:
        """Yield each place of some cells, the positions of its cells among them, and their rows and columns in it."""
        if not len(numbers):
            return
        places = self.places_of(numbers)
        order = np.lexsort(places.T[::-1])
        starts = np.flatnonzero(np.any(np.diff(places[order], axis=0, prepend=-1), axis=1))
        self.blocks.require(self.blocks_at(places[order[starts]]), kind)
        _, columns, rows = split_cells(numbers)
        for positions in np.split(order, starts[1:]):
            yield places[positions[0]], positions, (rows[positions] % CELLS_A_SIDE, columns[positions] % CELLS_A_SIDE)

    def _colours(self, place: Ints) -> list[Pixels]:
        return [self.blocks.read(block, COLOURS) for block in self.blocks_at(place[None])]

    def are_valid(self, numbers: Ints) -> NDArray[np.bool_]:
        """Return whether each cell has data that is neither cloud nor border, at every date."""
        result = np.zeros(len(numbers), bool)
        for place, positions, within in self._by_place(numbers, COLOURS):
            result[positions] = are_valid(*self._colours(place))[within] & (self.pairs is None or place[1] > 0)
        return result

    def change_logits(self, numbers: Ints) -> Floats:
        """Return the log-odds that each cell has changed, from colours alone. It is −∞ for one that is not valid."""
        result = np.full(len(numbers), -np.inf, np.float32)
        for place, positions, within in self._by_place(numbers, COLOURS):
            if place[1]:
                later, earlier = self._colours(place)
                logits = self._relighting(place).logits(earlier, later)
                result[positions] = np.where(are_valid(earlier, later), logits, -np.inf)[within]
        return result

    def inputs(self, numbers: Ints) -> Floats:
        """Return (m, `STILL_WIDTH`) those of some cells, or with pairs (m, `CHANGE_WIDTH` + 2 `STILL_WIDTH`)."""
        result = np.zeros((len(numbers), STILL_WIDTH if self.pairs is None else CHANGE_WIDTH + 2 * STILL_WIDTH), "f4")
        for place, positions, within in self._by_place(numbers, TOKENS):
            dates = [self._still_inputs(block, *within) for block in self.blocks_at(place[None])]
            if self.pairs is None:
                result[positions] = dates[0]
            elif place[1]:
                result[positions] = np.column_stack([self._change_inputs(place, within, *dates), *dates])
        return result

    def _still_inputs(self, block: Block, rows: Ints, columns: Ints) -> Floats:
        tokens = self.blocks.read(block, TOKENS).astype(np.float32)
        both = np.dstack([tokens, smoothed(tokens[..., :AROUND_DIMENSIONS])])
        at = [(cells + 0.5) * CELL_SIDE / PATCH - 0.5 for cells in (columns, rows)]
        return np.column_stack(
            [interpolated(both, *at), colour_inputs(self.blocks.read(block, COLOURS))[rows, columns]]
        )

    def _change_inputs(self, place: Ints, within: tuple[Ints, Ints], now: Floats, then: Floats) -> Floats:
        later, earlier = self._colours(place)
        relighting = self._relighting(place)
        logits = relighting.logits(earlier, later)
        x, y = relighting.earlier.apply(earlier), relighting.later.apply(later)
        plain = cell_means(np.linalg.norm(y - x, axis=-1))[within]
        tokens = now[:, : LAST_DIMENSIONS + EARLY_DIMENSIONS] - then[:, : LAST_DIMENSIONS + EARLY_DIMENSIONS]
        others = [plain, *(np.linalg.norm(part, axis=1) for part in np.split(tokens, [LAST_DIMENSIONS], axis=1))]
        log_others = PARAMETERS.slope * np.log(np.transpose(others) + _MIN_DISTANCE)
        relit = [cell_means(colours @ OPPONENTS)[within] for colours in (y, x)]
        return np.column_stack([logits[within], smoothed(logits)[within], log_others, *relit])

    def _relighting(self, place: Ints) -> Relighting:
        file, earlier = place[:2].tolist()
        tiles = np.flatnonzero((self.grid.files == file) & (self.earlier_files == earlier))
        key = (self.imagery(file).identity, self.imagery(earlier, file).identity, self.grid.owned[tiles].tobytes())
        return self._fitted.get("relighting", partial(self._fit_relighting, tiles), key, _CACHED_RELIGHTINGS)

    def _fit_relighting(self, tiles: Ints) -> Relighting:
        places = np.random.default_rng(0).permutation(self.places_of_tiles(tiles))[:_RELIGHTING_BLOCKS]
        self.blocks.require(self.blocks_at(places), COLOURS)
        later, earlier = zip(*map(self._colours, places), strict=True)
        return Relighting.fit(earlier, later)
