"""Where on Earth a scene's pixels are."""

from collections.abc import Sequence

import numpy as np
from rasterio import warp
from rasterio.crs import CRS

from pliant._base.errors import PliantError
from pliant._base.scene import Scene, Window
from pliant._base.vectors import Floats
from pliant._sources.scenes.access import gdal


def footprints(scene: Scene, windows: Sequence[Window]) -> list[Floats | None]:
    """The corners of each window; None without a CRS, or where one lies off the globe."""
    if scene.crs is None or not windows:
        return [None] * len(windows)
    left, top, width, height = np.transpose(windows)[:, :, None]
    try:
        points = _degrees(scene, left + width * [0, 0, 1, 1], top + height * [0, 1, 1, 0])
    except PliantError:
        return [None] if len(windows) == 1 else [footprints(scene, [window])[0] for window in windows]
    if not CRS.from_wkt(scene.crs).is_geographic:
        points[..., 0] = np.unwrap(points[..., 0], period=360)
    points[..., 0] -= 360 * np.floor((points[..., 0].min(axis=1, keepdims=True) + 180) / 360)
    points[..., 1] = points[..., 1].clip(-90, 90)
    return [corners if np.isfinite(corners).all() else None for corners in points]


def metres_a_pixel(scene: Scene) -> float | None:
    """On the ground at the scene's centre, whatever the projection: the side of a square of the pixel's area."""
    if scene.crs is None:
        return None
    columns, rows = np.array([0, 1, 0]) + scene.width / 2, np.array([0, 0, 1]) + scene.height / 2
    longitude, latitude = np.radians(_degrees(scene, columns, rows)).T
    squashed = 1 - 0.00669438 * np.sin(latitude[0]) ** 2  # WGS 84
    east = np.unwrap(longitude) * 6_378_137 * np.cos(latitude[0]) / squashed**0.5
    north = latitude * 6_335_439 / squashed**1.5
    return float(abs(np.linalg.det([east[1:] - east[0], north[1:] - north[0]]))) ** 0.5 or None


def _degrees(scene: Scene, columns: Floats, rows: Floats) -> Floats:
    a, b, c, d, e, f = scene.transform
    with gdal(""):
        points = warp.transform(
            scene.crs, "EPSG:4326", (a * columns + b * rows + c).ravel(), (d * columns + e * rows + f).ravel()
        )
    return np.transpose(points).reshape(*columns.shape, 2)
