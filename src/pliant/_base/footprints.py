"""Footprints: four corners in degrees of longitude and latitude.

Longitudes run on without a jump, so those of a footprint across the antimeridian pass 180. Its
westmost is always from −180 up to 180.
"""

from typing import Any

import numpy as np

from pliant._base.vectors import Floats

TURNS = (-360, 0, 360)


def polygons(corners: Floats) -> Any:
    """(n, 4, 2) as an array of Shapely polygons."""
    import shapely

    return shapely.polygons(corners)


def shifted(geometry: Any, degrees: float) -> Any:
    import shapely

    return shapely.transform(geometry, lambda points: points + np.array([degrees, 0]))


def standard(corners: Floats) -> Any:
    """One footprint as RFC 7946 and GeoParquet want it: anticlockwise, and cut in two at the antimeridian."""
    import shapely

    polygon = shapely.Polygon(corners)
    if corners[:, 0].max() > 180 + 1e-9:
        halves = [shapely.clip_by_rect(shifted(polygon, turn), -180, -90, 180, 90) for turn in (0, -360)]
        polygon = shapely.MultiPolygon([part for part in shapely.get_parts(halves) if part.area])
    return shapely.orient_polygons(polygon)


def geojson(corners: Floats) -> dict[str, Any]:
    """To a millimetre or so."""
    import json

    import shapely

    return json.loads(shapely.to_geojson(shapely.transform(standard(corners), lambda points: points.round(8))))
