"""Reading a raster's header into a `Scene`: its size, its look, its location on the ground and its date."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from rasterio.transform import from_gcps

from pliant._base.errors import listing
from pliant._base.scene import Scene, is_address
from pliant._sources.images import SceneError
from pliant._sources.scenes.access import gdal_env, open_raster
from pliant._sources.scenes.bands import file_look, product_look
from pliant._sources.scenes.dates import date_of
from pliant._sources.scenes.products import product_of, true_colour_quality
from pliant._sources.scenes.vrt import uncropped_members, vrt_members

_MIN_CONTROL_POINTS = 3  # the fewest that determine an affine transform
_MAX_MEMBERS_LISTED = 3


def describe(location: str, bands: tuple[str, ...] | None = None) -> tuple[Scene, list[str]]:
    """Return the scene at a path or an address, with no stretch yet, and notes on what was guessed or left out.

    `bands` names the one or three bands to draw, and None chooses them from the header. Each note is a clause that
    follows the scene's name.
    """
    is_remote = is_address(location)
    path = Path(unquote(urlsplit(location).path)) if is_remote else Path(location).absolute()
    product = None if is_remote else product_of(path)
    notes: list[str] = []
    with gdal_env(location), open_raster(location) as dataset:
        if not dataset.count or any("complex" in dtype for dtype in dataset.dtypes):
            raise SceneError("it has no bands of real numbers")

        if product:
            look = product_look(dataset, path, product, bands, notes)
        else:
            quality = None if is_remote else true_colour_quality(path)
            look = file_look(dataset, bands, quality, notes)

        crs, transform = _georeference(dataset, notes)
        date = date_of(dataset.tags() | dataset.tags(ns="IMAGERY"), path.parts)
        if dataset.driver == "VRT":
            date = date or _common_date(vrt_members(path))
            if members := uncropped_members(path):
                names = listing((member.name for member in members), _MAX_MEMBERS_LISTED)
                notes.append(f"is indexed instead of its source files: {names}")
        return Scene(dataset.width, dataset.height, look, crs, transform, date), notes


def _georeference(dataset: Any, notes: list[str]) -> tuple[str | None, tuple[float, ...]]:
    """Return a raster's CRS as WKT, and the six coefficients of its affine transform.

    The CRS is None unless the two together locate the pixels on the Earth.
    """
    crs = dataset.crs
    transform = dataset.transform
    if transform.is_identity:
        control_points, control_crs = dataset.gcps
        if len(control_points) >= _MIN_CONTROL_POINTS:
            crs = control_crs
            transform = from_gcps(control_points)
            notes.append("is georeferenced by control points, so its footprints are approximate")

    coefficients = tuple(transform)[:6]
    has_earth_crs = bool(crs) and (crs.is_projected or crs.is_geographic)
    if not has_earth_crs or transform.is_identity or transform.is_degenerate:
        notes.append("has no CRS or no geotransform, so its tiles have no footprints")
        return None, coefficients
    return crs.to_wkt(), coefficients


def _common_date(files: list[Path]) -> str | None:
    """Return the date in the names of these files, if they all have the same one."""
    dates = {date_of({}, file.parts) for file in files}
    return dates.pop() if len(dates) == 1 else None
