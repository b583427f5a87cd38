"""Non-maximum suppression (NMS) of tiles: of several that cover the same ground, only the best is a hit."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pliant._base.footprints import LONGITUDE_SHIFTS, polygons
from pliant._base.scene import Window
from pliant._base.vectors import Floats
from pliant._store.reader import Item

MAX_OVERLAP = 0.2  # the default share of its ground that a hit may have in common with a better one

_ROUNDING = 1e-9  # so that an overlap of exactly the limit passes
_FIRST_CAPACITY = 16  # scenes

File = int | None  # a scene's number in the database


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
        if item.corners is not None and self._footprints.overlaps(item.file, item.corners):
            return False

        if window is not None:
            self._windows.add(item.file, window)
        if item.corners is not None:
            self._footprints.add(item.file, item.corners)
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


class _Footprints:
    """Footprints (4, 2) by scene, with a bounding box for each scene so that most scenes need no closer look."""

    def __init__(self, max_overlap: float) -> None:
        self._max_overlap = max_overlap
        self._row_of: dict[File, int] = {}
        self._footprints: list[list[Floats]] = []  # for each row
        self._boxes = np.empty((_FIRST_CAPACITY, 2, 2))  # for each row, the south-west and north-east corners

    def add(self, file: File, corners: Floats) -> None:
        if file not in self._row_of:
            self._add_scene(file)
        row = self._row_of[file]
        self._footprints[row].append(corners)
        self._boxes[row, 0] = np.minimum(self._boxes[row, 0], corners.min(axis=0))
        self._boxes[row, 1] = np.maximum(self._boxes[row, 1], corners.max(axis=0))

    def overlaps(self, file: File, corners: Floats) -> bool:
        """Whether a footprint shares too much of the larger of the two with one of another scene."""
        return any(self._overlaps_at(file, corners + np.array([turn, 0])) for turn in LONGITUDE_SHIFTS)

    def _add_scene(self, file: File) -> None:
        row = self._row_of[file] = len(self._footprints)
        if row == len(self._boxes):
            self._boxes = np.concatenate([self._boxes, np.empty_like(self._boxes)])
        self._boxes[row] = [[np.inf], [-np.inf]]
        self._footprints.append([])

    def _overlaps_at(self, file: File, corners: Floats) -> bool:
        rows = np.flatnonzero(_boxes_meet(self._boxes[: len(self._footprints)], corners))
        nearby = [footprint for row in rows if row != self._row_of.get(file) for footprint in self._footprints[row]]
        if not nearby:
            return False

        import shapely

        footprints = np.array(nearby)
        boxes = np.stack([footprints.min(axis=1), footprints.max(axis=1)], axis=1)
        others = polygons(footprints[_boxes_meet(boxes, corners)])
        polygon = polygons(corners)
        shared = shapely.area(shapely.intersection(polygon, others))
        return bool(np.any(shared > self._max_overlap * np.maximum(polygon.area, shapely.area(others))))


def _boxes_meet(boxes: Floats, corners: Floats) -> NDArray[np.bool_]:
    """Return which of some boxes (n, 2, 2) meet the bounding box of a footprint (4, 2)."""
    meets = (boxes[:, 0] < corners.max(axis=0)) & (boxes[:, 1] > corners.min(axis=0))
    return np.all(meets, axis=1)
