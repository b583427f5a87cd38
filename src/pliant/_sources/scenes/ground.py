"""Locating a scene's pixels on the Earth."""

from collections.abc import Sequence

import numpy as np
from rasterio import warp
from rasterio.crs import CRS

from pliant._base.errors import PliantError
from pliant._base.scene import Scene, Window
from pliant._base.vectors import Floats
from pliant._sources.scenes.access import gdal_env

# The WGS 84 ellipsoid.
_SEMI_MAJOR_AXIS = 6_378_137  # a, in metres
_ECCENTRICITY_SQUARED = 0.00669438  # e²
_EQUATORIAL_MERIDIAN_RADIUS = 6_335_439  # a (1 − e²), in metres

# A window's corners as shares of its width and height: top left, bottom left, bottom right, top right.
_CORNER_COLUMNS = [0, 0, 1, 1]
_CORNER_ROWS = [0, 1, 1, 0]


def footprints(scene: Scene, windows: Sequence[Window]) -> list[Floats | None]:
    """Return each window's corners as a (4, 2) array of longitude and latitude, in degrees.

    A window gets None if the scene has no CRS or a corner lies off the globe. The westernmost corner's longitude is
    in [−180, 180), and the others run past 180 if the window crosses the antimeridian.
    """
    if scene.crs is None or not windows:
        return [None] * len(windows)
    left, top, width, height = np.transpose(windows)[:, :, None]  # each (n, 1)
    try:
        corners = _to_degrees(scene, left + width * _CORNER_COLUMNS, top + height * _CORNER_ROWS)  # (n, 4, 2)
    except PliantError:
        if len(windows) == 1:
            return [None]
        # One point off the globe fails the whole call, so each window is tried by itself.
        return [footprints(scene, [window])[0] for window in windows]

    longitudes = corners[..., 0]
    if not CRS.from_wkt(scene.crs).is_geographic:
        longitudes = np.unwrap(longitudes, period=360)
    whole_turns = np.floor((longitudes.min(axis=1, keepdims=True) + 180) / 360)
    corners[..., 0] = longitudes - 360 * whole_turns
    corners[..., 1] = corners[..., 1].clip(-90, 90)
    return [footprint if np.isfinite(footprint).all() else None for footprint in corners]


def metres_per_pixel(scene: Scene) -> float | None:
    """Return the size of a pixel on the ground at the scene's centre, whatever the projection; None without a CRS.

    The size is the side of a square with the pixel's area. Steps of longitude λ and latitude φ become metres through
    the ellipsoid's radii of curvature in the prime vertical and in the meridian:

        east = a cos φ / (1 − e² sin² φ)^½ · Δλ        north = a (1 − e²) / (1 − e² sin² φ)^(3/2) · Δφ
    """
    if scene.crs is None:
        return None
    # Three points: the centre, one pixel to its right, and one pixel below it.
    columns = np.array([0, 1, 0]) + scene.width / 2
    rows = np.array([0, 0, 1]) + scene.height / 2
    longitudes, latitudes = np.radians(_to_degrees(scene, columns, rows)).T

    centre_latitude = latitudes[0]
    curvature_term = 1 - _ECCENTRICITY_SQUARED * np.sin(centre_latitude) ** 2
    east = np.unwrap(longitudes) * _SEMI_MAJOR_AXIS * np.cos(centre_latitude) / curvature_term**0.5
    north = latitudes * _EQUATORIAL_MERIDIAN_RADIUS / curvature_term**1.5

    jacobian = [east[1:] - east[0], north[1:] - north[0]]
    area = float(abs(np.linalg.det(jacobian)))
    return area**0.5 or None


def _to_degrees(scene: Scene, columns: Floats, rows: Floats) -> Floats:
    """Return the longitude and latitude of pixel coordinates, on a new last axis of length 2."""
    a, b, c, d, e, f = scene.transform
    x = a * columns + b * rows + c
    y = d * columns + e * rows + f
    with gdal_env(""):
        points = warp.transform(scene.crs, "EPSG:4326", x.ravel(), y.ravel())
    return np.transpose(points).reshape(*columns.shape, 2)
