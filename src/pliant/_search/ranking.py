"""From scores to the best hits, of which no two cover the same ground."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pliant._base.scene import Window
from pliant._base.vectors import Floats, Ints
from pliant._geo.footprints import LONGITUDE_SHIFTS, geometries, shifted
from pliant._search.copies import CopyFilter
from pliant._store.places import Footprint
from pliant._store.reader import Item, Reader

MAX_OVERLAP = 0.2  # the default share of its ground that a hit may have in common with a better one

_ROUNDING = 1e-9  # so that an overlap of exactly the limit passes
_MIN_CELL = 1e-5  # degrees, which is about a metre

File = int | None  # a scene's number in the database; an imported vector has none
Box = tuple[float, float, float, float]  # west, south, east and north


class TileNMS:
    """Takes tiles from the best to the worst, and accepts each that no accepted tile overlaps too much.

    Tiles of one scene are compared by their pixels, and tiles of different scenes by their footprints.
    An example suppresses only tiles of its own scene, so that the same ground at another date can be a hit.
    """

    def __init__(self, examples: Sequence[Item], max_overlap: float) -> None:
        self._windows = _WindowGrid(max_overlap + _ROUNDING)
        self._footprints = _Footprints(max_overlap + _ROUNDING)
        for example in examples:
            if example.picture and example.picture.window:
                self._windows.add(example.file, example.picture.window)

    def accept(self, item: Item) -> bool:
        """Return whether an item is a hit, and if so let it suppress later ones."""
        window = item.picture.window if item.picture else None
        if window is not None and self._windows.overlaps(item.file, window):
            return False
        footprint = None if item.corners is None else Footprint(item.corners, item.shape)
        placed = None if footprint is None else _Placed(item.file, footprint, footprint.bounds)
        if placed is not None and self._footprints.overlaps(placed):
            return False

        if window is not None:
            self._windows.add(item.file, window)
        if placed is not None:
            self._footprints.add(placed)
        return True


class _WindowGrid:
    """Pixel windows, hashed into cells of one tile's size. A scene's tiles all have that size."""

    def __init__(self, max_overlap: float) -> None:
        self._max_overlap = max_overlap
        self._cells: dict[tuple[File, int, int], list[Window]] = {}

    def add(self, file: File, window: Window) -> None:
        cell = (file, window.column // window.width, window.row // window.height)
        self._cells.setdefault(cell, []).append(window)

    def overlaps(self, file: File, window: Window) -> bool:
        column, row, width, height = window
        for across, down in itertools.product((-1, 0, 1), repeat=2):
            cell = (file, column // width + across, row // height + down)
            for other in self._cells.get(cell, ()):
                shared_width = max(width - abs(other.column - column), 0)
                shared_height = max(height - abs(other.row - row), 0)
                if shared_width * shared_height > self._max_overlap * width * height:
                    return True
        return False


class _Placed(NamedTuple):
    file: File
    footprint: Footprint
    box: Box


class _Footprints:
    """Footprints, hashed into square cells. Each size of footprint has a grid whose cells are about that large."""

    def __init__(self, max_overlap: float) -> None:
        self._max_overlap = max_overlap
        self._grids: dict[float, dict[tuple[int, int], list[_Placed]]] = {}  # by the side of their cells

    def add(self, placed: _Placed) -> None:
        west, south, east, north = placed.box
        side = 2.0 ** math.ceil(math.log2(max(east - west, north - south, _MIN_CELL)))
        grid = self._grids.setdefault(side, {})
        for cell in itertools.product(*_cell_ranges(placed.box, side)):
            grid.setdefault(cell, []).append(placed)

    def overlaps(self, placed: _Placed) -> bool:
        """Whether a footprint shares too much of the larger of the two with one that is not of its own scene."""
        return any(self._overlaps(placed, turn) for turn in LONGITUDE_SHIFTS)

    def _overlaps(self, placed: _Placed, turn: int) -> bool:
        west, south, east, north = placed.box
        west, east = west + turn, east + turn
        others = [
            other.footprint
            for other in self._in_cells_of((west, south, east, north))
            if (other.file is None or other.file != placed.file)
            and (other.box[0] <= east and other.box[1] <= north and other.box[2] >= west and other.box[3] >= south)
        ]
        if not others:
            return False

        import shapely

        corners, stored_shapes = zip(placed.footprint, *others, strict=True)
        shapes = shapely.make_valid(geometries(np.array(corners), stored_shapes))
        areas = shapely.area(shapes)
        shared = shapely.area(shapely.intersection(shifted(shapes[0], turn), shapes[1:]))
        larger = np.maximum(areas[0], areas[1:])
        return bool(np.any((shared > self._max_overlap * larger) | (larger == 0)))  # two points here are one place

    def _in_cells_of(self, box: Box) -> Iterator[_Placed]:
        for side, grid in self._grids.items():
            columns, rows = _cell_ranges(box, side)
            cells = itertools.product(columns, rows) if len(columns) * len(rows) <= len(grid) else grid
            for cell in cells:
                yield from grid.get(cell, ())


def _cell_ranges(box: Box, side: float) -> tuple[range, range]:
    west, south, east, north = (math.floor(edge / side) for edge in box)
    return range(west, east + 1), range(south, north + 1)


# Ranking

_SAMPLING_STEP = 32
_SCORES_FOR_EACH_HIT = 1_000  # with more scores than this for each hit, a sample of them gives the first cut


@dataclass(frozen=True)
class Candidates:
    """The images that were scored: all of a collection, or those that its index proposed. Each array is (n,).

    Attributes
    ----------
    items
        Their item numbers in the database, in rising order.
    allowed
        Whether each may be a hit.
    """

    items: Ints
    scores: Floats
    allowed: NDArray[np.bool_]


class PassedOver(NamedTuple):
    """An image that is no hit for another reason than its score. Its ground still belongs to the hits' area."""

    item: int
    score: float
    record: Item


@dataclass(frozen=True)
class Ranking:
    """The best images, best first: their item numbers, their scores, and their records.

    `overlapping` and `copies` are the images that were passed over, because they repeat a better one in that way.
    """

    items: Ints
    scores: Floats
    records: list[Item]
    overlapping: list[PassedOver]
    copies: list[PassedOver]


def top_indices(scores: Floats, mask: NDArray[np.bool_], k: int | None) -> Ints:
    """Return the indices of the `k` highest scores under `mask`, or of all of them. Ties go to the lower index."""
    if k is not None:
        step = _SAMPLING_STEP if len(scores) > _SCORES_FOR_EACH_HIT * k else 1
        sample = scores[::step][mask[::step]]
        if len(sample) > k:
            # The k-th best of a sample is at most the k-th best of all, so this cut loses no hit.
            mask = mask & (scores >= np.partition(sample, -k)[-k])
    indices = np.flatnonzero(mask)
    return indices[np.argsort(-scores[indices], kind="stable")[:k]]


def highest(scores: Floats, k: int) -> Ints:
    """Return the indices of the `k` highest of all the scores, as `top_indices` does."""
    return top_indices(scores, np.ones(len(scores), bool), k)


def rank(reader: Reader, candidates: Candidates, count: int, nms: TileNMS | None, copies: CopyFilter | None) -> Ranking:
    """Return the best `count` candidates. `nms` and `copies` pass over those that repeat a better one."""
    chosen: list[int] = []
    records: list[Item] = []
    overlapping: list[PassedOver] = []
    copied: list[PassedOver] = []
    examined = 0
    while len(chosen) < count:
        depth = 2 * examined + count
        ranked = top_indices(candidates.scores, candidates.allowed, depth)
        new = ranked[examined:]
        for index, record in zip(new.tolist(), reader.describe(candidates.items[new].tolist()), strict=True):
            if len(chosen) == count:
                break
            item, score = int(candidates.items[index]), float(candidates.scores[index])
            if copies is not None and not copies.accept(item):
                copied.append(PassedOver(item, score, record))
            elif nms is not None and not nms.accept(record):
                overlapping.append(PassedOver(item, score, record))
            else:
                chosen.append(index)
                records.append(record)
        if len(ranked) < depth:  # there are no more
            break
        examined = depth
    indices = np.array(chosen, np.int64)
    return Ranking(candidates.items[indices], candidates.scores[indices], records, overlapping, copied)
