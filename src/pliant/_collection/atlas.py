"""Where a collection's scenes lie on a map, and in what order they cover each other."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pliant._base.cache import SharedCache
from pliant._base.dates import span_of
from pliant._base.errors import PliantError
from pliant._base.scene import Scene
from pliant._base.vectors import Floats
from pliant._collection.imported_ground import IMPORTED, ImportedGround
from pliant._store.database import Database
from pliant._store.places import imported_footprints
from pliant._store.reader import Reader
from pliant._store.scenes import StoredScene, stored_scenes

MAX_SCENES = 5_000  # that are listed; any other is found by its number


class MappedScene(NamedTuple):
    """A scene, with a ring (m, 2) of longitudes and latitudes round it if it has a place on the map."""

    stored: StoredScene
    outline: Floats | None

    def pixel_at(self, longitude: float, latitude: float) -> tuple[float, float] | None:
        """Return the column and row of a place, or None if that is outside the outline's bounding box."""
        from pliant._sources.scenes.ground import to_pixels  # which imports rasterio

        place = np.array([longitude, latitude])
        if self.outline is None or np.any(place < self.outline.min(axis=0)) or np.any(place > self.outline.max(axis=0)):
            return None
        columns, rows = to_pixels(self.stored.scene, np.array([[longitude]]), np.array([[latitude]]))
        return columns.item(), rows.item()


class Layout(NamedTuple):
    """Scenes on one sheet, whose middle is at the longitude `meridian`. So longitudes may pass ±180."""

    scenes: list[MappedScene]
    meridian: float
    has_more: bool  # whether the collection has scenes beyond these
    imported: ImportedGround


class Atlas:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._layouts = SharedCache[str, Layout](1)

    def layout(self) -> Layout:
        """Return the first `MAX_SCENES` scenes."""
        with self._database.reading() as reader:
            version = reader.meta("version")
            return self._layouts.get_or_make(version, lambda: _lay_out(reader))

    def find(self, number: int) -> MappedScene:
        with self._database.reading() as reader:
            found = stored_scenes(reader, number)
        if not found:
            raise PliantError("The collection has no such scene.")
        return _mapped(found[0], self.layout().meridian)

    def stack(self, top: int | None, dates: str | None) -> list[MappedScene]:
        """Return the scenes that have a place on the map, from the top down: the scene `top`, and then the latest.

        With `dates`, in the form of a search's filter, the scenes of other dates are left out.
        """
        scenes = [mapped for mapped in self.layout().scenes if mapped.stored.file != top]
        scenes.sort(key=_date_of, reverse=True)
        if top is not None and top != IMPORTED:
            scenes.insert(0, self.find(top))
        if dates:
            first, last = span_of(dates)
            scenes = [mapped for mapped in scenes if first <= _date_of(mapped) <= last]
        return [mapped for mapped in scenes if mapped.outline is not None]


def _date_of(mapped: MappedScene) -> str:
    return mapped.stored.scene.date or ""


def _lay_out(reader: Reader) -> Layout:
    found = stored_scenes(reader, limit=MAX_SCENES + 1)
    scenes = found[:MAX_SCENES]
    outlines = [_outline(stored.scene) for stored in scenes]
    footprints = imported_footprints(reader)
    longitudes = [_middle_longitude(outline) for outline in outlines if outline is not None]
    meridian = _central_meridian([*longitudes, *np.unique(footprints.corners[:, 0, 0].round(1)).tolist()])
    mapped = [_mapped(stored, meridian) for stored in scenes]
    return Layout(mapped, meridian, len(found) > MAX_SCENES, ImportedGround.of(footprints, meridian))


def _central_meridian(longitudes: list[float]) -> float:
    """Return the longitude opposite the widest gap between some others, so that the edge parts no neighbours."""
    if not longitudes:
        return 0
    ordered = np.sort(np.mod(longitudes, 360))
    gaps = np.diff(ordered, append=ordered[0] + 360)
    middle_of_gap = ordered[gaps.argmax()] + gaps.max() / 2
    return float(middle_of_gap % 360 - 180)


def _mapped(stored: StoredScene, meridian: float) -> MappedScene:
    outline = _outline(stored.scene)
    if outline is None:
        return MappedScene(stored, None)
    turns = round((meridian - _middle_longitude(outline)) / 360)
    return MappedScene(stored, outline + np.array([360 * turns, 0]))


def _middle_longitude(outline: Floats) -> float:
    return float(outline[:, 0].min() + outline[:, 0].max()) / 2


@lru_cache(2 * MAX_SCENES)
def _outline(scene: Scene) -> Floats | None:
    """Cached, since every answer in a review gives the collection a new version."""
    from pliant._sources.scenes.ground import outline  # which imports rasterio

    return outline(scene)
