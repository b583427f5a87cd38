"""The footprints of a collection's imported vectors, which have no scene, as one ground on the map."""

from dataclasses import dataclass

import numpy as np

from pliant._base.dates import span_of
from pliant._base.vectors import Floats
from pliant._store.places import Footprints

IMPORTED = 0  # the number under which the API lists this ground among the scenes, whose own start at 1

_MIN_MARGIN = 0.002  # degrees round the footprints, so that a single point has an outline
_MAX_LATITUDE = 85.05  # of Web Mercator


@dataclass(frozen=True, eq=False)
class ImportedGround:
    """Footprints from the earliest to the latest, and the degrees (n,) that move each east onto the map's sheet."""

    footprints: Footprints
    shifts: Floats

    @classmethod
    def of(cls, footprints: Footprints, meridian: float) -> "ImportedGround":
        ordered = footprints.only(np.argsort(footprints.dates, kind="stable"))
        return cls(ordered, 360 * np.round((meridian - ordered.corners[:, 0, 0]) / 360))

    def __len__(self) -> int:
        return len(self.shifts)

    @property
    def corners(self) -> Floats:
        """(n, 4, 2) on the sheet."""
        return self.footprints.corners + self.shifts[:, None, None] * [1, 0]

    @property
    def outline(self) -> Floats:
        """A ring (4, 2) round all of them."""
        points = self.corners.reshape(-1, 2)
        west, south = points.min(axis=0) - _MIN_MARGIN
        east, north = points.max(axis=0) + _MIN_MARGIN
        south, north = np.clip([south, north], -_MAX_LATITUDE, _MAX_LATITUDE)
        return np.array([(west, north), (west, south), (east, south), (east, north)])

    def dated(self, dates: str | None) -> "ImportedGround":
        """Return those of some dates, in the form of a search's filter, or all."""
        if not dates:
            return self
        first, last = span_of(dates)
        is_kept = (first <= self.footprints.dates) & (self.footprints.dates <= last)
        return ImportedGround(self.footprints.only(is_kept), self.shifts[is_kept])

    def item_at(self, longitude: float, latitude: float, reach: float) -> int | None:
        """Return the item nearest to a place on the sheet, within `reach` degrees. Of equals, it is the latest."""
        import shapely

        corners = self.corners
        place = np.array([longitude, latitude])
        is_near = np.all((corners.min(axis=1) - reach <= place) & (place <= corners.max(axis=1) + reach), axis=1)
        near = np.flatnonzero(is_near)[::-1]
        points = shapely.points(longitude - self.shifts[near], np.full(len(near), latitude))
        distances = shapely.distance(self.footprints.only(near).geometries(), points)
        if not np.any(distances <= reach):
            return None
        return int(self.footprints.items[near[distances.argmin()]])
