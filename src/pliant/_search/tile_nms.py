"""Keeping one hit for each place, where tiles overlap."""

import itertools
from collections.abc import Sequence

import numpy as np

from pliant._base.footprints import TURNS, polygons
from pliant._base.scene import Window
from pliant._base.vectors import Floats
from pliant._store.reader import Item

MAX_OVERLAP = 0.2


class Places:
    """The hits taken so far. An example shuts out only its own scene's tiles: its place at another date may do."""

    def __init__(self, examples: Sequence[Item], most: float) -> None:
        self._most = most + 1e-9
        self._cells: dict[tuple[int | None, int, int], list[Window]] = {}  # a scene's tiles are of one size
        self._mapped: dict[int | None, list[Floats]] = {}
        self._files: list[int | None] = []
        self._boxes = np.empty((16, 4))  # around all that is taken of each file
        for example in examples:
            self._add_window(example)

    def take(self, item: Item) -> bool:
        """False if it and an earlier one share too much of the larger of the two."""
        if self._in_scene(item) or (item.corners is not None and self._on_ground(item.file, item.corners)):
            return False
        self._add_window(item)
        if item.corners is not None:
            self._add_footprint(item.file, item.corners)
        return True

    def _add_window(self, item: Item) -> None:
        if item.picture and (window := item.picture.window):
            cell = item.file, window.column // window.width, window.row // window.height
            self._cells.setdefault(cell, []).append(window)

    def _add_footprint(self, file: int | None, corners: Floats) -> None:
        if file not in self._mapped:
            if len(self._files) == len(self._boxes):
                self._boxes = np.concatenate([self._boxes, self._boxes])
            self._boxes[len(self._files)] = np.inf, np.inf, -np.inf, -np.inf
            self._files.append(file)
        box = self._boxes[self._files.index(file) if file in self._mapped else len(self._files) - 1]
        box[:] = *np.minimum(box[:2], corners.min(axis=0)), *np.maximum(box[2:], corners.max(axis=0))
        self._mapped.setdefault(file, []).append(corners)

    def _in_scene(self, item: Item) -> bool:
        if not (item.picture and item.picture.window):
            return False
        column, row, width, height = item.picture.window
        return any(
            max(width - abs(other.column - column), 0) * max(height - abs(other.row - row), 0)
            > self._most * width * height
            for across, down in itertools.product((-1, 0, 1), repeat=2)
            for other in self._cells.get((item.file, column // width + across, row // height + down), ())
        )

    def _on_ground(self, file: int | None, footprint: Floats) -> bool:
        boxes = self._boxes[: len(self._files)]
        for corners in (footprint + np.array([turn, 0]) for turn in TURNS):
            low, high = corners.min(axis=0), corners.max(axis=0)
            files = (
                self._files[n] for n in np.flatnonzero(np.all((boxes[:, :2] < high) & (boxes[:, 2:] > low), axis=1))
            )
            if near := [other for own in files if own != file for other in self._mapped[own]]:
                import shapely

                others = np.array(near)
                others = others[np.all((others.min(axis=1) < high) & (others.max(axis=1) > low), axis=1)]
                own, theirs = polygons(corners), polygons(others)
                shared = shapely.area(shapely.intersection(own, theirs))
                if np.any(shared > self._most * np.maximum(own.area, shapely.area(theirs))):
                    return True
        return False
