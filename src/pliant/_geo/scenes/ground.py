"""Locating a scene's pixels on the Earth."""

import math
from collections.abc import Sequence

import numpy as np
import shapely
from rasterio import Affine, warp
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.features import rasterize
from rasterio.transform import GCPTransformer

from pliant._base.errors import PliantError
from pliant._base.scene import Scene, Window, WrittenBlocks, is_stac_item
from pliant._base.vectors import Floats
from pliant._geo.footprints import EARTH_RADIUS, on_sphere
from pliant._geo.outlines import are_curved, region_in_degrees
from pliant._geo.scenes.access import gdal_env
from pliant._geo.scenes.item_scene import ItemScene
from pliant._store.places import Footprint

# The WGS 84 ellipsoid.
_SEMI_MAJOR_AXIS = 6_378_137  # a, in metres
_ECCENTRICITY_SQUARED = 0.00669438  # e²

# A window's corners as shares of its width and height: top left, bottom left, bottom right, top right,
# and the first again.
_CORNER_COLUMNS = [0, 0, 1, 1, 0]
_CORNER_ROWS = [0, 1, 1, 0, 0]

MAX_MAP_LATITUDE = 85.0511  # degrees; Web Mercator ends here

_OUTLINE_STEPS = 4  # along each edge of a scene, which is a curve in another projection
_WEB_MERCATOR = 3857  # its EPSG code


@np.errstate(invalid="ignore")  # a point off the globe is infinite
def footprints(scene: Scene, windows: Sequence[Window]) -> list[Footprint | None]:
    """Return each window's footprint, or None if the scene has no CRS or the window reaches off the globe."""
    if scene.crs is None or not windows:
        return [None] * len(windows)
    try:
        return _footprints_on_globe(scene, windows)
    except PliantError:
        if len(windows) == 1:
            return [None]
        # One point off the globe fails the whole call, so each window is tried by itself.
        return [footprints(scene, [window])[0] for window in windows]


def _footprints_on_globe(scene: Scene, windows: Sequence[Window]) -> list[Footprint | None]:
    def unproject(pixels: Floats) -> Floats:
        return in_degrees(scene, pixels[..., 0], pixels[..., 1])

    left, top, width, height = np.transpose(windows)[:, :, None].astype(np.float64)  # each (n, 1)
    rings = np.stack([left + width * _CORNER_COLUMNS, top + height * _CORNER_ROWS], axis=-1)  # (n, 5, 2)
    corners = unproject(rings[:, :4])
    longitudes = corners[..., 0]
    is_curved = np.zeros(len(windows), bool)
    if not CRS.from_wkt(scene.crs).is_geographic:
        longitudes = np.unwrap(longitudes, period=360)
        is_curved = are_curved(rings, unproject)
    whole_turns = np.floor((longitudes.min(axis=1, keepdims=True) + 180) / 360)
    corners[..., 0] = longitudes - 360 * whole_turns
    corners[..., 1] = corners[..., 1].clip(-90, 90)

    result: list[Footprint | None] = [None] * len(windows)
    for index in np.flatnonzero(np.isfinite(corners).all(axis=(1, 2))):
        shape = region_in_degrees(rings[index], unproject).wkb if is_curved[index] else None
        result[index] = Footprint(corners[index], shape)
    return result


def outline(scene: Scene) -> Floats | None:
    """Return a closed ring (m, 2) of longitudes and latitudes round a scene. The longitudes run on without a jump.

    It is None if the scene has no place on a Web Mercator map: with no CRS, partly off the globe, or at a pole.
    """
    if scene.crs is None:
        return None
    steps = np.linspace(0, 4, 4 * _OUTLINE_STEPS + 1)
    columns = scene.width * np.interp(steps, range(5), _CORNER_COLUMNS)
    rows = scene.height * np.interp(steps, range(5), _CORNER_ROWS)
    try:
        longitudes, latitudes = in_degrees(scene, columns, rows).T
    except PliantError:
        return None
    if not np.isfinite([longitudes, latitudes]).all():
        return None

    longitudes = np.unwrap(longitudes, period=360)
    encloses_pole = abs(longitudes[-1] - longitudes[0]) > 180
    is_beyond_map = np.abs(latitudes) > MAX_MAP_LATITUDE
    is_mostly_polar = is_beyond_map.any() and np.ptp(latitudes) < 90  # a whole globe only loses its rim
    if encloses_pole or is_mostly_polar:
        return None
    return np.stack([longitudes, latitudes.clip(-MAX_MAP_LATITUDE, MAX_MAP_LATITUDE)], axis=1)


def to_pixels(scene: Scene, longitudes: Floats, latitudes: Floats) -> tuple[Floats, Floats]:
    """Return the columns and rows of a scene at a grid of places (rows, columns) that runs eastward."""
    wrapped = (longitudes + 180) % 360 - 180
    with gdal_env(""):
        crs = CRS.from_wkt(scene.crs)
        points = warp.transform("EPSG:4326", crs, wrapped.ravel(), latitudes.ravel())
        period = _width_of_globe(crs)
    x, y = np.reshape(points, (2, *longitudes.shape))

    if scene.control_points:
        with gdal_env(""), _spline(scene) as spline:
            rows, columns = spline.rowcol(x.ravel(), y.ravel(), op=np.positive)
        return np.reshape(columns, x.shape), np.reshape(rows, x.shape)
    if period is not None:  # the scene may run on past the edge of its CRS
        a, b, c = scene.transform[:3]
        centre_x = a * scene.width / 2 + b * scene.height / 2 + c
        x = np.unwrap(x, period=period, axis=1)
        x += period * np.round((centre_x - x.mean()) / period)
    inverse = ~Affine(*scene.transform)
    return inverse.a * x + inverse.b * y + inverse.c, inverse.d * x + inverse.e * y + inverse.f


def from_scene_to_scene(scene: Scene, other: Scene, columns: Floats, rows: Floats) -> Floats:
    """Return the columns and rows (2, r, c) in another scene of a grid (r, c) of one scene's pixel coordinates."""
    return np.array(to_pixels(other, *np.moveaxis(in_degrees(scene, columns, rows), -1, 0)))


def _spline(scene: Scene) -> GCPTransformer:
    """Return the thin-plate spline through a scene's control points."""
    return GCPTransformer(
        [GroundControlPoint(row, column, x, y) for column, row, x, y in scene.control_points], tps=True
    )


def _width_of_globe(crs: CRS) -> float | None:
    """Return the distance in x after which a CRS repeats itself, if it does."""
    if crs.is_geographic:
        return 360
    return 2 * np.pi * _SEMI_MAJOR_AXIS if crs.to_epsg() == _WEB_MERCATOR else None


@np.errstate(invalid="ignore")
def metres_per_pixel(scene: Scene) -> float | None:
    """Return the size of a pixel on the ground at the scene's centre, whatever the projection; None without a CRS.

    The size is the side of a square with the pixel's area. Longitude λ and latitude φ become metres from the Earth's
    centre through the ellipsoid's radius of curvature N = a / (1 − e² sin² φ)^½:

        (x, y, z) = N · (cos φ cos λ,  cos φ sin λ,  (1 − e²) sin φ)
    """
    if scene.crs is None:
        return None
    # Three points: the centre, one pixel to its right, and one pixel below it.
    columns = np.array([0, 1, 0]) + scene.width / 2
    rows = np.array([0, 0, 1]) + scene.height / 2
    degrees = in_degrees(scene, columns, rows)

    radii = _SEMI_MAJOR_AXIS / np.sqrt(1 - _ECCENTRICITY_SQUARED * np.sin(np.radians(degrees[:, 1:])) ** 2)
    centre, right, below = radii * on_sphere(degrees) / EARTH_RADIUS * [1, 1, 1 - _ECCENTRICITY_SQUARED]
    area = float(np.linalg.norm(np.cross(right - centre, below - centre)))
    return area**0.5 if 0 < area < np.inf else None


def in_degrees(scene: Scene, columns: Floats, rows: Floats) -> Floats:
    """Return the longitude and latitude of pixel coordinates, on a new last axis of length 2."""
    a, b, c, d, e, f = scene.transform
    x = a * columns + b * rows + c
    y = d * columns + e * rows + f
    with gdal_env(""):
        if scene.control_points:
            with _spline(scene) as spline:
                x, y = np.array(spline.xy(rows.ravel(), columns.ravel(), offset="ul"))
        points = warp.transform(scene.crs, "EPSG:4326", x.ravel(), y.ravel())
    return np.transpose(points).reshape(*columns.shape, 2)


# Which pixels of a STAC item lie in the area that was searched for

_SEGMENT_DEGREES = 0.01  # since a straight edge in degrees is a curve in the scene


def wanted_blocks(location: str, scene: Scene, side: int) -> WrittenBlocks | None:
    """Return which squares of `side` pixels meet the area, or None if all of the scene is wanted."""
    area = ItemScene.at(location).area if is_stac_item(location) else None
    if area is None or scene.crs is None:
        return None

    def in_blocks(points: np.ndarray) -> np.ndarray:
        return (
            np.column_stack([values[0] for values in to_pixels(scene, points[None, :, 0], points[None, :, 1])]) / side
        )

    parts = shapely.get_parts(shapely.segmentize(shapely.from_wkt(area), _SEGMENT_DEGREES))
    shapes = [shapely.transform(part, in_blocks) for part in parts]
    shape = (math.ceil(scene.height / side), math.ceil(scene.width / side))
    return WrittenBlocks(rasterize(shapes, shape, all_touched=True, dtype="uint8") > 0, side, side)
