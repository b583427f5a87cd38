"""Reading a raster's header into a `Scene`: its size, its look, its location on the ground and its date."""

from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from pliant._base.errors import listing
from pliant._base.scene import READING_REVISION, Look, Scene, is_address, is_file, is_stac_item
from pliant._sources.images import SceneError
from pliant._sources.scenes.access import gdal_env, open_raster
from pliant._sources.scenes.bands import file_look, product_look
from pliant._sources.scenes.dates import date_of
from pliant._sources.scenes.georeference import georeference
from pliant._sources.scenes.item_look import item_look
from pliant._sources.scenes.item_scene import ItemScene
from pliant._sources.scenes.products import is_band_name, product_of, true_colour_quality
from pliant._sources.scenes.vrt import uncropped_members, vrt_members

_MAX_MEMBERS_LISTED = 3


def describe(location: str, bands: tuple[str, ...] | None = None) -> tuple[Scene, list[str]]:
    """Return the scene at a location, with no stretch yet, and notes on what was guessed or left out.

    `bands` names the one or three bands to draw, and None chooses them from the header. Each note is a clause that
    follows the scene's name.
    """
    if is_stac_item(location):
        return _describe_item(ItemScene.at(location), bands)
    is_remote = is_address(location)
    path = Path(unquote(urlsplit(location).path)) if is_remote else Path(location).absolute()
    product = None if is_remote else product_of(path)
    notes: list[str] = []
    with gdal_env(location), open_raster(location) as dataset:
        _require_real_bands(dataset)
        date = date_of(dataset.tags() | dataset.tags(ns="IMAGERY"), path.parts)
        if dataset.driver == "VRT":
            date = date or _common_date(vrt_members(path))

        if product:
            look = product_look(dataset, path, product, bands, date, notes)
        else:
            look = file_look(dataset, path, bands, date, notes)
            look = replace(look, quality=None if is_remote else true_colour_quality(path))
            if is_remote and is_band_name(path.name):
                notes.append("is one band of a product, so it is drawn grey; for colour, index the product's STAC item")
        if dataset.driver == "VRT" and (members := uncropped_members(path)):
            names = listing((member.name for member in members), _MAX_MEMBERS_LISTED)
            notes.append(f"is indexed instead of its source files: {names}")
        return _placed_scene(dataset, None if is_remote else path, look, date, notes), notes


def _describe_item(item: ItemScene, bands: tuple[str, ...] | None) -> tuple[Scene, list[str]]:
    href = item.layers[0].href
    notes: list[str] = []
    with gdal_env(href), open_raster(href) as lead:
        _require_real_bands(lead)
        look = item_look(lead, item, bands, notes)
        return _placed_scene(lead, Path(href) if is_file(href) else None, look, item.date, notes), notes


def _require_real_bands(dataset: Any) -> None:
    if not dataset.count or any("complex" in dtype for dtype in dataset.dtypes):
        raise SceneError("it has no bands of real numbers")


def _placed_scene(dataset: Any, path: Path | None, look: Look, date: str | None, notes: list[str]) -> Scene:
    """Return the scene of an open dataset, with its place on the ground. `path` is None for one on the web."""
    place = georeference(dataset, path, notes)
    look = replace(look, mirrored=place.is_mirrored, revision=READING_REVISION)
    return Scene(dataset.width, dataset.height, look, place.crs, place.transform, date, place.control_points)


def _common_date(files: list[Path]) -> str | None:
    """Return the date in the names of these files, if they all have the same one."""
    dates = {date_of({}, file.parts) for file in files}
    return dates.pop() if len(dates) == 1 else None
