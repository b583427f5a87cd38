"""Keeping one hit for each place, where tiles overlap."""

from collections.abc import Sequence

import numpy as np

from pliant._base.footprints import polygons
from pliant._store.reader import Item

MAX_OVERLAP = 0.2


class Places:
    """The hits taken so far. An example shuts out only its own scene's tiles: its place at another date may do."""

    def __init__(self, examples: Sequence[Item], most: float) -> None:
        self._most = most
        self._windows: dict[int | None, list[tuple[int, ...]]] = {}
        self._mapped: list[Item] = []
        self._boxes = np.empty((16, 4))
        for example in examples:
            self._add_window(example)

    def take(self, item: Item) -> bool:
        """False if it and an earlier one share too much of the larger of the two."""
        if self._in_scene(item) or self._on_ground(item):
            return False
        self._add_window(item)
        if item.corners is not None:
            if len(self._mapped) == len(self._boxes):
                self._boxes = np.concatenate([self._boxes, self._boxes])
            self._boxes[len(self._mapped)] = *item.corners.min(axis=0), *item.corners.max(axis=0)
            self._mapped.append(item)
        return True

    def _add_window(self, item: Item) -> None:
        if item.picture and item.picture.window:
            self._windows.setdefault(item.file, []).append(item.picture.window)

    def _in_scene(self, item: Item) -> bool:
        if not (item.picture and (window := item.picture.window) and item.file in self._windows):
            return False
        apart = np.abs(np.array(self._windows[item.file])[:, :2] - window[:2])  # a scene's tiles are of one size
        return bool(np.any(np.prod(np.maximum(1 - apart / window[2:], 0), axis=1) > self._most + 1e-9))

    def _on_ground(self, item: Item) -> bool:
        if item.corners is None:
            return False
        boxes = self._boxes[: len(self._mapped)]
        for corners in (item.corners + np.array([turn, 0]) for turn in (-360, 0, 360)):
            near = np.all((boxes[:, :2] < corners.max(axis=0)) & (boxes[:, 2:] > corners.min(axis=0)), axis=1)
            if others := [o.corners for n in np.flatnonzero(near) if (o := self._mapped[n]).file != item.file]:
                import shapely

                own, theirs = polygons(corners), polygons(np.array(others))
                shared = shapely.area(shapely.intersection(own, theirs))
                if np.any(shared > (self._most + 1e-9) * np.maximum(own.area, shapely.area(theirs))):
                    return True
        return False
