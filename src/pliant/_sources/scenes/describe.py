"""From a raster's header to a `Scene`: which bands are the picture, and which pixels count."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np
from rasterio.errors import RasterioError
from rasterio.transform import from_gcps
from rasterio.windows import Window as RasterWindow

from pliant._base.errors import listing
from pliant._base.scene import Layer, Look, Scene, is_address
from pliant._sources.images import SceneError
from pliant._sources.scenes.access import gdal, open_raster
from pliant._sources.scenes.dates import date_of
from pliant._sources.scenes.headers import shown_whole, vrt_members
from pliant._sources.scenes.products import Product, band_number, calibration, product_of, true_colour_quality
from pliant._sources.scenes.render import sample_windows

_COLOURS = ("red", "green", "blue")
_USUAL_ORDERS = {8: (5, 3, 2), 12: (4, 3, 2), 13: (4, 3, 2)}  # WorldView, and Sentinel-2
_LOSSY_BLACK = 8


def describe(location: str, bands: tuple[str, ...] | None = None) -> tuple[Scene, list[str]]:
    """The scene with no stretch yet, and what had to be guessed or left out."""
    remote, notes = is_address(location), list[str]()
    path = Path(unquote(urlsplit(location).path)) if remote else Path(location).absolute()
    product = None if remote else product_of(path)
    with gdal(location), open_raster(location) as dataset:
        if not dataset.count or any("complex" in dtype for dtype in dataset.dtypes):
            raise SceneError("it has no bands of real numbers")
        if product:
            look = _of_product(dataset, path, product, bands, notes)
        else:
            look = _of_file(dataset, bands, None if remote else true_colour_quality(path), notes)
        crs, transform = dataset.crs, dataset.transform
        if transform.is_identity and len(dataset.gcps[0]) >= 3:
            crs, transform = dataset.gcps[1], from_gcps(dataset.gcps[0])
            notes.append("is placed by control points, so its footprints are approximate")
        if not crs or not (crs.is_projected or crs.is_geographic) or transform.is_identity or transform.is_degenerate:
            crs = None
            notes.append("has no CRS or no place in it, so its tiles have no footprints")
        date = date_of(dataset.tags() | dataset.tags(ns="IMAGERY"), path.parts)
        if dataset.driver == "VRT":
            dates = {date_of({}, member.parts) for member in vrt_members(path)}
            date = date or (dates.pop() if len(dates) == 1 else None)
            if whole := shown_whole(path):
                notes.append(f"stands for {listing((member.name for member in whole), 3)}, not indexed otherwise")
        return Scene(dataset.width, dataset.height, look, crs and crs.to_wkt(), tuple(transform)[:6], date), notes


def _of_product(lead: Any, path: Path, product: Product, bands: tuple[str, ...] | None, notes: list[str]) -> Look:
    numbers, layers = tuple(map(band_number, bands)) if bands else product.colours, []
    for number in numbers:
        if number not in product.bands:
            raise SceneError(f"it has no band {number}, only {listing(product.bands, 13)}")
        with open_raster(str(path.with_name(name := product.bands[number]))) as dataset:
            if not np.allclose(dataset.bounds, lead.bounds, rtol=0, atol=max(*dataset.res, *lead.res)):
                raise SceneError(f"its band {name} covers other ground")
            declared = dataset.scales[0], dataset.offsets[0]
            scale, offset = calibration(product, path) if declared == (1, 0) else declared
            layers.append(Layer("" if name == path.name else name, 1, scale, offset, _nodata(dataset.nodata) or 0))
    if product.sensor == "unknown" and not bands:
        notes.append("has files B4, B3 and B2, which are guessed to be red, green and blue; --bands says otherwise")
    return Look(tuple(layers), _kind(lead, layers, product.sensor, ",".join(bands or ["rgb"])), quality=product.quality)


def _of_file(dataset: Any, bands: tuple[str, ...] | None, quality: tuple[str, str] | None, notes: list[str]) -> Look:
    roles = [role.name for role in dataset.colorinterp]
    alpha = roles.index("alpha") + 1 if "alpha" in roles else None
    if alpha and not _is_mask(dataset, alpha):
        notes.append(f"has a band {alpha} that is marked alpha but looks like near-infrared, so it hides nothing")
        alpha = None
    chosen = [_band(dataset, name) for name in bands] if bands else _colours(dataset, roles, alpha, notes)
    layers = [
        Layer("", n, dataset.scales[n - 1], dataset.offsets[n - 1], _nodata(dataset.nodatavals[n - 1])) for n in chosen
    ]
    flags = {flag.name for flag in dataset.mask_flag_enums[chosen[0] - 1]}
    palette, masked = roles[chosen[0] - 1] == "palette", "per_dataset" in flags and "alpha" not in flags
    undeclared = layers[0].nodata is None and not (alpha or masked or palette) and dataset.dtypes[0].startswith("u")
    lossy = dataset.dtypes[0] == "uint8" and any(name in str(dataset.compression).lower() for name in ("jpeg", "webp"))
    return Look(
        tuple(layers),
        _kind(dataset, layers, f"{dataset.count} bands", ",".join(map(str, chosen))),
        palette=palette and len(layers) == 1,
        alpha=None if alpha in chosen else alpha,
        masked=masked,
        black=_LOSSY_BLACK * lossy if len(layers) == 3 or undeclared else None,
        quality=quality,
    )


def _colours(dataset: Any, roles: list[str], alpha: int | None, notes: list[str]) -> list[int]:
    names = [(name or "").lower() for name in dataset.descriptions]
    numbers = [band_number(name.rpartition("_")[2]) for name in names]
    for known, wanted in ((names, _COLOURS), (numbers, ("4", "3", "2")), (roles, _COLOURS)):
        if all(name in known for name in wanted):
            return [known.index(name) + 1 for name in wanted]
    count = dataset.count - bool(alpha)
    chosen = list(_USUAL_ORDERS.get(count, (1, 2, 3))) if count >= 3 else [1]
    if count > 1:
        shown = f"{','.join(map(str, chosen))} as {'red, green and blue' if count >= 3 else 'grey'}"
        notes.append(f"does not name its bands, so {shown} is a guess; --bands says otherwise")
    return chosen


def _band(dataset: Any, name: str) -> int:
    if name.isdecimal() and 1 <= int(name) <= dataset.count:
        return int(name)
    for names in (dataset.descriptions, [role.name for role in dataset.colorinterp]):
        for number, own in enumerate(names, 1):
            if own and band_number(own) == band_number(name):
                return number
    raise SceneError(f"it has no band {name}, only {'1 to ' * (dataset.count > 1)}{dataset.count}")


def _is_mask(dataset: Any, band: int) -> bool:
    """GDAL marks a fourth byte band as alpha by default. True alpha is nearly all clear or opaque."""
    shares = []
    for window in sample_windows(dataset.width, dataset.height, 9):
        with suppress(RasterioError):  # a corrupt block costs only its tiles
            shares.append(np.isin(dataset.read(band, window=RasterWindow(*window)), (0, 255, 65535)).mean())
    return not shares or bool(np.mean(shares) >= 0.8)


def _kind(dataset: Any, layers: list[Layer], sensor: str, bands: str) -> str:
    scaled = [" scaled"] * any(layer.scale != 1 for layer in layers)
    return f"{dataset.dtypes[layers[0].band - 1]}{''.join(scaled)}, {sensor}, {bands}"


def _nodata(value: float | None) -> float | None:
    """NaN and infinity never count, declared or not."""
    return value if value is not None and math.isfinite(value) else None
