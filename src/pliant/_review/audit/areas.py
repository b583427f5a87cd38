"""Each tile's own share of the ground, so that ground under several tiles is counted once."""

from typing import Any

import numpy as np

from pliant._base.footprints import polygons, standard_polygon
from pliant._base.vectors import Floats

# The WGS 84 ellipsoid.
_EQUATORIAL_RADIUS_KM = 6378.137
_ECCENTRICITY = 0.0818191908426

_GRID_KM = 1e-6  # corners are rounded to a millimetre, so that the edges of neighbouring tiles coincide


def own_areas(corners: Floats) -> Floats:
    """Return the square kilometres (n,) of footprints (n, 4, 2), with shared ground divided equally among its tiles.

    The tiles' edges cut the ground into pieces, each of which lies wholly inside or outside any tile.
    The result sums to the area of the tiles' union.
    """
    import shapely

    outlines = polygons(corners)
    for index in np.flatnonzero(corners[:, :, 0].max(axis=1) > 180):
        outlines[index] = standard_polygon(corners[index])
    tiles = shapely.transform(outlines, _equal_area)

    edges = shapely.union_all(shapely.boundary(tiles), grid_size=_GRID_KM)
    pieces: Any = shapely.get_parts(shapely.polygonize(shapely.get_parts(edges)))
    piece, tile = shapely.STRtree(tiles).query(shapely.point_on_surface(pieces), predicate="within")
    shares = shapely.area(pieces)[piece] / np.bincount(piece)[piece]
    return np.bincount(tile, shares, len(corners)).astype(np.float64)


def _equal_area(points: Floats) -> Floats:
    """Project longitudes and latitudes (n, 2) to kilometres on Lambert's cylinder (Snyder, 1987, equation 3-12)."""
    longitudes, latitudes = np.radians(points).T
    e = _ECCENTRICITY
    sines = np.sin(latitudes)
    q = (1 - e**2) * (sines / (1 - (e * sines) ** 2) + np.arctanh(e * sines) / e)
    return _EQUATORIAL_RADIUS_KM * np.column_stack([longitudes, q / 2])
