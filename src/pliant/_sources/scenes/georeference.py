"""Finding where a raster lies: from its own transform and CRS, from the files beside it, or from control points."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rasterio import Affine, warp
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.transform import from_gcps

from pliant._base.scene import ControlPoint
from pliant._sources.scenes.headers import projection_files

_MIN_CONTROL_POINTS = 3  # the fewest that determine an affine transform
_MAX_CONTROL_POINTS = 500  # of more, an even sample is kept; a spline's cost grows with the cube of their number
_MAX_PROJECTION_BYTES = 2**16


class Georeference(NamedTuple):
    """The fields of a `Scene` that place it. The CRS is None unless they locate the pixels on the Earth."""

    crs: str | None
    transform: tuple[float, ...]
    control_points: tuple[ControlPoint, ...] = ()

    @property
    def is_mirrored(self) -> bool:
        """Whether the rows, as stored, show the ground as in a mirror. They do if south is up and east is right."""
        transform = Affine(*self.transform)
        return self.crs is not None and transform.determinant > 0


def georeference(dataset: Any, path: Path | None, notes: list[str]) -> Georeference:
    """Return the place of an open dataset. `path` is None for one on the web, which has no files beside it."""
    crs, transform = dataset.crs, dataset.transform
    control_points: tuple[ControlPoint, ...] = ()
    if transform.is_identity:
        given, control_crs = dataset.gcps
        if len(given) >= _MIN_CONTROL_POINTS and _is_of_earth(control_crs):
            crs, control_points = _in_local_projection(given, control_crs)
            transform = from_gcps([GroundControlPoint(row, column, x, y) for column, row, x, y in control_points])
            notes.append("is georeferenced by control points, so its footprints are interpolated between them")
    elif not _is_of_earth(crs) and path is not None:
        crs = _read_projection_file(path, notes)

    coefficients = tuple(transform)[:6]
    if not _is_of_earth(crs) or transform.is_identity or transform.is_degenerate:
        notes.append("has no CRS or no geotransform, so its tiles have no footprints")
        return Georeference(None, coefficients)
    return Georeference(crs.to_wkt(), coefficients, control_points)


def _is_of_earth(crs: CRS | None) -> bool:
    return crs is not None and bool(crs) and (crs.is_projected or crs.is_geographic)


def _read_projection_file(path: Path, notes: list[str]) -> CRS | None:
    for file in projection_files(path):
        if file.is_file() and file.stat().st_size <= _MAX_PROJECTION_BYTES:
            try:
                return CRS.from_wkt(file.read_text("utf-8-sig", errors="replace").strip())
            except (CRSError, ValueError):
                notes.append("has a .prj file that holds no CRS in WKT")
    return None


def _in_local_projection(given: list[Any], crs: CRS) -> tuple[CRS, tuple[ControlPoint, ...]]:
    """Return an azimuthal projection centred on some control points, and the points in it.

    Degrees jump at the antimeridian and bend near the poles, so nothing can be interpolated in them.
    """
    distinct = list({(point.col, point.row): point for point in given}.values())
    kept = [distinct[index] for index in np.unique(np.linspace(0, len(distinct) - 1, _MAX_CONTROL_POINTS).astype(int))]
    longitudes, latitudes = warp.transform(crs, "EPSG:4326", [point.x for point in kept], [point.y for point in kept])

    centre_longitude = np.angle(np.exp(1j * np.radians(longitudes)).mean(), deg=True)
    local = CRS.from_dict(
        proj="aeqd", lon_0=round(centre_longitude, 3), lat_0=round(np.mean(latitudes), 3), datum="WGS84"
    )
    xs, ys = warp.transform("EPSG:4326", local, longitudes, latitudes)
    return local, tuple((point.col, point.row, x, y) for point, x, y in zip(kept, xs, ys, strict=True))
