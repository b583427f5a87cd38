"""Footprints: four corners in degrees of longitude and latitude.

Longitudes run on without a jump, so those of a footprint across the antimeridian pass 180. The
westernmost is always from −180 up to 180.
"""

import json
from typing import Any

import numpy as np

from pliant._base.vectors import Floats

LONGITUDE_SHIFTS = (-360, 0, 360)  # the shifts of longitude, in degrees, under which two footprints can meet

_ANTIMERIDIAN_TOLERANCE = 1e-9  # degrees; a footprint that passes 180 by less only touches the antimeridian
_CENTRE_DECIMALS = 6  # of a degree, which is about 10 cm
_GEOJSON_DECIMALS = 8  # of a degree, which is about a millimetre


def polygons(corners: Floats) -> Any:
    """Return (n, 4, 2) corners as an array of n Shapely polygons."""
    import shapely

    return shapely.polygons(corners)


def centre(corners: Floats | None) -> tuple[float | None, float | None]:
    """Return the longitude, from −180 to 180, and the latitude of the centre of a footprint (4, 2), if there is one."""
    if corners is None:
        return None, None
    longitude, latitude = corners.mean(axis=0).tolist()
    return round((longitude + 180) % 360 - 180, _CENTRE_DECIMALS), round(latitude, _CENTRE_DECIMALS)


def shifted(geometry: Any, degrees: float) -> Any:
    """Return a Shapely geometry, or an array of them, moved east by `degrees`."""
    import shapely

    return shapely.transform(geometry, lambda points: points + np.array([degrees, 0]))


def standard_polygon(corners: Floats) -> Any:
    """Return (4, 2) corners as RFC 7946 and GeoParquet want them: anticlockwise, and cut in two at the antimeridian."""
    import shapely

    polygon = shapely.Polygon(corners)
    if corners[:, 0].max() > 180 + _ANTIMERIDIAN_TOLERANCE:
        halves = [shapely.clip_by_rect(shifted(polygon, turn), -180, -90, 180, 90) for turn in (0, -360)]
        polygon = shapely.MultiPolygon([part for part in shapely.get_parts(halves) if part.area])
    return shapely.orient_polygons(polygon)


def geojson(corners: Floats) -> dict[str, Any]:
    """Return (4, 2) corners as a GeoJSON geometry, rounded to about a millimetre."""
    import shapely

    rounded = shapely.transform(standard_polygon(corners), lambda points: points.round(_GEOJSON_DECIMALS))
    return json.loads(shapely.to_geojson(rounded))
