"""The cells of a review: all that are in its scope, or the few that one call needs; and those that it may ask about."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from pliant._base.cache import FittedCache
from pliant._base.errors import PliantError
from pliant._base.vectors import Floats, Ints
from pliant._cells.blocks import TOKENS
from pliant._cells.inputs import CellReader
from pliant._cells.overlaps import are_repeats
from pliant._geo.areas import areas_of
from pliant._geo.footprints import geometries
from pliant._review.question import Question
from pliant._search.workspace import CollectionState, Workspace
from pliant._store.audits import EARLIER, LATEST, draws_of
from pliant._store.cells import CELL_SIDE, MAX_SCENE_SIDE, cell_numbers, items_of, split_cells
from pliant._store.places import all_footprints
from pliant._store.reviews import answers_of
from pliant._store.vector_cache import digest

Mask = NDArray[np.bool_]

MAX_CELLS = 50_000_000  # in one review, whose result takes about 40 bytes for each

_CACHED_ROWS = 8_192  # of inputs, so that the answers need not be read again for each fit
_POOL_BLOCKS = 256
_POOL_CELLS = 24_000
_CACHED_POOLS = 2

_rows_lock = threading.Lock()


class Pool(NamedTuple):
    """Cells to choose questions from: their numbers (m,) in rising order, and their inputs (m, k)."""

    numbers: Ints
    inputs: Floats


class CellScope:
    """The tiles whose cells a review is of, in one state of a collection.

    Attributes
    ----------
    tiles
        Their indices in the reader's grid.
    """

    def __init__(self, workspace: Workspace, view: CollectionState, question: Question) -> None:
        pairs = question.scope.pairs(view.reader) if question.scope.is_change else None
        self.view = view
        self.fitted: FittedCache = workspace.fitted
        # A vocabulary between two dates is asked of the later one alone.
        self.reader = CellReader(
            workspace.blocks, workspace.fitted, view.reader, pairs if question.is_yes_or_no else None
        )
        self.paired_reader = CellReader(workspace.blocks, workspace.fitted, view.reader, pairs)
        grid = self.reader.grid
        self.is_in_scope = question.scope.mask(*view, strict=False)[view.cache.indices_of(grid.items)]
        if pairs is not None:
            self.is_in_scope &= self.paired_reader.earlier_files > 0
        self.tiles = np.flatnonzero(self.is_in_scope)
        self._inputs_key = (view.cache, self.reader.pairs)
        self.key = (*self._inputs_key, digest(self.tiles))

    @property
    def cell_count(self) -> int:
        """How many cells the tiles have, valid or not."""
        return int(self.reader.grid.cell_counts[self.tiles].sum())

    def require_reviewable(self) -> None:
        if not len(self.tiles):
            raise PliantError(
                "Cells are parts of scenes, and no tile of a scene with pixels is among these images. Imported vectors "
                "have no pixels. For photos, review objects, or index a large picture as a GeoTIFF."
            )
        if self.reader.grid.owned[self.tiles].max() > MAX_SCENE_SIDE:
            raise PliantError(f"A scene may be up to {MAX_SCENE_SIDE:,} pixels wide and high for a review of cells.")
        if self.cell_count > MAX_CELLS:
            raise PliantError(
                f"These tiles have {self.cell_count:,} cells, and a review may have {MAX_CELLS:,}. Choose a part with "
                "within or dates, and start the reviews of the other parts from the first, once it is saved."
            )

    def worked_on(self, review: int) -> Ints:
        """Return the cells that have been answered, skipped or drawn."""
        reader = self.view.reader
        drawn = np.array(
            [draw.item for table in (LATEST, EARLIER) for draw in draws_of(reader, review, table)], np.int64
        )
        answered = np.array([answer.item for answer in answers_of(reader, review)], np.int64)
        return np.union1d(answered, drawn[np.isin(items_of(drawn), self.reader.grid.items)])

    def some(self, *numbers: Ints) -> "Cells":
        """Return some cells, and take them to be valid."""
        items = np.unique(np.concatenate(numbers))
        return Cells(self, items, self.has(items))

    def of_tiles(self, tiles: Ints, others: Ints) -> "Cells":
        """Return all cells of some tiles, whose features are computed first, with some others that are out of scope."""
        self.reader.blocks.require(self.reader.blocks_at(self.reader.places_of_tiles(tiles)), TOKENS)

        def valid_cells() -> Ints:
            numbers = self.reader.grid.cells_of(tiles)
            return numbers[self.reader.are_valid(numbers) & ~self._are_repeats(numbers)]

        valid = self.fitted.get("valid cells", valid_cells, (self.key, digest(tiles)), _CACHED_POOLS)
        items = np.union1d(valid, others) if not np.isin(others, valid).all() else valid
        return Cells(self, items, np.isin(items, valid) if items is not valid else np.ones(len(items), bool))

    def whole(self, others: Ints) -> "Cells":
        """Do as `of_tiles` for all tiles."""
        if len(self.tiles):
            self.require_reviewable()
        return self.of_tiles(self.tiles, others)

    def has(self, numbers: Ints) -> Mask:
        """Return whether the tile of each of some cells is in scope."""
        return self.is_in_scope[self.reader.grid.indices_of(items_of(numbers))]

    def inputs(self, numbers: Ints) -> Floats:
        """Do as `CellReader.inputs`. Those of a few cells are kept."""
        if not 0 < len(numbers) <= _CACHED_ROWS // 2:
            return self.reader.inputs(numbers)
        kept: LRUCache[int, Floats] = self.fitted.get("cell inputs", partial(LRUCache, _CACHED_ROWS), self._inputs_key)
        with _rows_lock:
            rows = {number: kept[number] for number in numbers.tolist() if number in kept}
        new = np.setdiff1d(numbers, np.fromiter(rows, np.int64))
        rows |= zip(new.tolist(), map(np.copy, self.reader.inputs(new)), strict=True)
        with _rows_lock:
            kept.update(rows)
        return np.array([rows[number] for number in numbers.tolist()])

    # The cells that may be asked about

    def pool(self, tile_scores: Callable[[], Floats | None], query_key: str, generation: int) -> Pool:
        """Return valid cells of a bounded number of blocks. If there are more, each generation has others.

        Half of those are under the tiles with the best `tile_scores` (tiles,), which a query gives by their vectors.
        `query_key` stands for that query.
        """
        is_small = len(self.tiles) <= 2 * _POOL_BLOCKS and len(self.reader.places_of_tiles(self.tiles)) <= _POOL_BLOCKS
        generation = 0 if is_small else generation

        def make() -> Pool:
            rng = np.random.default_rng(generation)
            places = (
                self.reader.places_of_tiles(self.tiles)
                if is_small
                else self._some_places(tile_scores(), rng, generation)
            )
            self.reader.blocks.require(self.reader.blocks_at(places), TOKENS)
            numbers = np.concatenate([self.reader.cells_in(place) for place in places])
            numbers = numbers[self.has(numbers) & self.reader.are_valid(numbers) & ~self._are_repeats(numbers)]
            numbers = rng.permutation(numbers)
            if self.reader.pairs is not None:  # change is rare, so half of the pool is of the likeliest
                likeliest = np.argsort(-self.reader.change_logits(numbers))[: len(numbers) // 10]
                numbers = np.concatenate([rng.permutation(numbers[likeliest])[: _POOL_CELLS // 2], numbers])
            numbers = np.unique(numbers[:_POOL_CELLS])
            return Pool(numbers, self.reader.inputs(numbers))

        return self.fitted.get("pool", make, (self.key, generation, None if is_small else query_key), _CACHED_POOLS)

    def _some_places(self, scores: Floats | None, rng: np.random.Generator, generation: int) -> Ints:
        chosen = rng.permutation(self.tiles)
        if scores is not None:
            best = np.roll(self.tiles[np.argsort(-scores, kind="stable")], -generation * _POOL_BLOCKS // 2)
            chosen = np.concatenate([best[: _POOL_BLOCKS // 2], chosen])
        chosen = chosen[:_POOL_BLOCKS]
        left, top, right, bottom = self.reader.grid.cell_edges[chosen].T
        has_cells = (left < right) & (top < bottom)
        spots = (rng.integers(low[has_cells], high[has_cells]) for low, high in ((left, right), (top, bottom)))
        numbers = cell_numbers(self.reader.grid.items[chosen[has_cells]], *spots)
        return np.unique(self.reader.places_of(numbers), axis=0)

    # The ground

    @cached_property
    def cell_areas(self) -> Floats:
        """(grid,) The square kilometres of each tile's cells, or 0. A tile's cells share its ground equally."""
        grid = self.reader.grid
        footprints = all_footprints(self.view.reader)
        footprints = footprints.only(np.isin(footprints.items, grid.items))
        areas = np.zeros(len(grid.items))
        areas[grid.indices_of(footprints.items)] = areas_of(geometries(footprints.corners, footprints.shapes))
        owned_share = np.prod(grid.owned[:, 2:] - grid.owned[:, :2], axis=1) / np.prod(grid.sizes, axis=1)
        return areas * owned_share / np.maximum(grid.cell_counts, 1)

    def _are_repeats(self, numbers: Ints) -> Mask:
        """Return whether each of some cells shows ground that an older scene of the same date has in scope too."""
        files = self.reader.places_of(numbers)[:, 0]
        _, columns, rows = split_cells(numbers)
        centres = (np.array([columns, rows]) + 0.5) * CELL_SIDE
        return are_repeats(self.view.reader, self.reader.grid, self.is_in_scope, files, centres)


@dataclass(frozen=True)
class Cells:
    """Some cells of a scope: their numbers (n,) in rising order, and whether each counts in the review."""

    scope: CellScope
    items: Ints
    in_scope: Mask

    def __len__(self) -> int:
        return len(self.items)

    @property
    def reader(self) -> CellReader:
        return self.scope.reader

    def indices_of(self, numbers: Ints) -> Ints:
        return np.searchsorted(self.items, numbers)

    def find(self, numbers: Ints | list[int]) -> Ints:
        """Return the indices of those of some cells that are among these, in the same order."""
        wanted = np.asarray(numbers, np.int64)
        return self.indices_of(wanted[np.isin(wanted, self.items)])

    def inputs(self, indices: Ints) -> Floats:
        return self.scope.inputs(self.items[indices])
