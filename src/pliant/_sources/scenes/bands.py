"""Choosing a scene's `Look` from its header: which bands make the picture, and which pixels are valid.

Bands are numbered from 1, as in GDAL. A function that takes `notes` appends to it whatever it had to guess.
"""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.errors import RasterioError
from rasterio.windows import Window as RasterWindow

from pliant._base.errors import listing
from pliant._base.scene import Layer, Look
from pliant._sources.images import SceneError
from pliant._sources.scenes.access import open_raster
from pliant._sources.scenes.products import RGB_BANDS, Product, QualityFile, band_number, calibration
from pliant._sources.scenes.render import sample_windows

_COLOUR_NAMES = ("red", "green", "blue")
_RGB_BY_BAND_COUNT = {
    8: (5, 3, 2),  # WorldView
    12: (4, 3, 2),  # Sentinel-2, level 2A
    13: (4, 3, 2),  # Sentinel-2, level 1C
}
_MAX_BANDS_LISTED = 13  # all of Sentinel-2's

_LOSSY_COMPRESSIONS = ("jpeg", "webp")
_LOSSY_BLACK = 8  # lossy compression lifts a black border up to this value

_ALPHA_SAMPLE_WINDOWS = 9
_ALPHA_EXTREMES = (0, 255, 65535)  # transparent, and opaque in 8 and in 16 bits
_MIN_EXTREME_SHARE = 0.8  # of the pixels in a true alpha band


def product_look(lead: Any, path: Path, product: Product, bands: tuple[str, ...] | None, notes: list[str]) -> Look:
    """Return the look of a product with a file for each band. `lead` is the open dataset at `path`."""
    numbers = [band_number(name) for name in bands] if bands else product.rgb_bands
    layers = [_product_layer(lead, path, product, number) for number in numbers]
    if product.sensor == "unknown" and not bands:
        notes.append("has files B4, B3 and B2, which are guessed to be red, green and blue; choose others with --bands")
    kind = _scene_kind(lead, layers, product.sensor, ",".join(bands) if bands else "rgb")
    return Look(tuple(layers), kind, quality=product.quality)


def file_look(dataset: Any, bands: tuple[str, ...] | None, quality: QualityFile | None, notes: list[str]) -> Look:
    """Return the look of a scene whose bands are all in one dataset."""
    roles = [role.name for role in dataset.colorinterp]
    alpha = _find_alpha_band(dataset, roles, notes)
    chosen = [_find_band(dataset, name) for name in bands] if bands else _default_bands(dataset, roles, alpha, notes)
    layers = [_file_layer(dataset, band) for band in chosen]

    first_index = chosen[0] - 1
    mask_flags = {flag.name for flag in dataset.mask_flag_enums[first_index]}
    has_mask = "per_dataset" in mask_flags and "alpha" not in mask_flags
    has_palette = roles[first_index] == "palette"

    # Black is taken for a border in any colour picture. In a single band zero may well be data, so it is a border
    # only if the band is unsigned and the file has no other way to mark one.
    can_mark_border = layers[0].nodata is not None or alpha or has_mask or has_palette
    is_unsigned = dataset.dtypes[0].startswith("u")
    black = None
    if len(layers) == 3 or (is_unsigned and not can_mark_border):
        black = _LOSSY_BLACK if _is_lossy(dataset) else 0

    return Look(
        tuple(layers),
        _scene_kind(dataset, layers, f"{dataset.count} bands", ",".join(map(str, chosen))),
        palette=has_palette and len(layers) == 1,
        alpha=None if alpha in chosen else alpha,
        masked=has_mask,
        black=black,
        quality=quality,
    )


def _product_layer(lead: Any, path: Path, product: Product, number: str) -> Layer:
    """Return the layer for one band of a product, which must cover the same ground as the lead, to a pixel."""
    if number not in product.bands:
        raise SceneError(f"it has no band {number}, only {listing(product.bands, _MAX_BANDS_LISTED)}")
    name = product.bands[number]
    with open_raster(str(path.with_name(name))) as dataset:
        coarsest_pixel = max(*dataset.res, *lead.res)
        if not np.allclose(dataset.bounds, lead.bounds, rtol=0, atol=coarsest_pixel):
            raise SceneError(f"its band {name} covers a different area")
        scale = dataset.scales[0]
        offset = dataset.offsets[0]
        if scale == 1 and offset == 0:
            scale, offset = calibration(product, path)
        nodata = _finite_or_none(dataset.nodata) or 0  # both sensors fill with zero
    file = "" if name == path.name else name
    return Layer(file, band=1, scale=scale, offset=offset, nodata=nodata)


def _file_layer(dataset: Any, band: int) -> Layer:
    index = band - 1
    nodata = _finite_or_none(dataset.nodatavals[index])
    return Layer(file="", band=band, scale=dataset.scales[index], offset=dataset.offsets[index], nodata=nodata)


def _find_alpha_band(dataset: Any, roles: list[str], notes: list[str]) -> int | None:
    """Return the band that holds transparency, if there is one.

    GDAL marks a fourth byte band as alpha by default, even if it is near-infrared, so the mark alone is not trusted.
    """
    if "alpha" not in roles:
        return None
    band = roles.index("alpha") + 1
    if _looks_like_alpha(dataset, band):
        return band
    notes.append(f"has a band {band} that is marked alpha but looks like near-infrared, so it is not used as a mask")
    return None


def _looks_like_alpha(dataset: Any, band: int) -> bool:
    """Return whether a sample of a band is nearly all transparent or opaque, or else cannot be read at all."""
    extreme_shares = []
    for window in sample_windows(dataset.width, dataset.height, _ALPHA_SAMPLE_WINDOWS):
        with suppress(RasterioError):  # a corrupt block costs only its tiles
            values = dataset.read(band, window=RasterWindow(*window))
            extreme_shares.append(np.isin(values, _ALPHA_EXTREMES).mean())
    if not extreme_shares:
        return True
    return bool(np.mean(extreme_shares) >= _MIN_EXTREME_SHARE)


def _default_bands(dataset: Any, roles: list[str], alpha: int | None, notes: list[str]) -> list[int]:
    """Return the bands to draw: by their descriptions, else by their colour interpretation, else by their count."""
    descriptions = [(description or "").lower() for description in dataset.descriptions]
    sensor_numbers = [band_number(description.rpartition("_")[2]) for description in descriptions]  # "sr_b4" is "4"
    for labels, wanted in ((descriptions, _COLOUR_NAMES), (sensor_numbers, RGB_BANDS), (roles, _COLOUR_NAMES)):
        if all(label in labels for label in wanted):
            return [labels.index(label) + 1 for label in wanted]

    count = dataset.count - 1 if alpha else dataset.count
    if count >= 3:
        chosen = list(_RGB_BY_BAND_COUNT.get(count, (1, 2, 3)))
        meaning = "red, green and blue"
    else:
        chosen = [1]
        meaning = "grey"
    if count > 1:
        numbers = ",".join(map(str, chosen))
        notes.append(f"does not name its bands, so {numbers} as {meaning} is a guess; choose others with --bands")
    return chosen


def _find_band(dataset: Any, name: str) -> int:
    """Return the band that a user means by a number, a description or a colour interpretation."""
    if name.isdecimal() and 1 <= int(name) <= dataset.count:
        return int(name)
    roles = [role.name for role in dataset.colorinterp]
    for labels in (dataset.descriptions, roles):
        for band, label in enumerate(labels, 1):
            if label and band_number(label) == band_number(name):
                return band
    available = f"1 to {dataset.count}" if dataset.count > 1 else "1"
    raise SceneError(f"it has no band {name}, only {available}")


def _is_lossy(dataset: Any) -> bool:
    if dataset.dtypes[0] != "uint8":
        return False
    compression = str(dataset.compression).lower()
    return any(name in compression for name in _LOSSY_COMPRESSIONS)


def _scene_kind(dataset: Any, layers: list[Layer], sensor: str, bands: str) -> str:
    """Return the stored key under which scenes share a stretch, such as "uint16 scaled, landsat, rgb"."""
    sample_type = dataset.dtypes[layers[0].band - 1]
    if any(layer.scale != 1 for layer in layers):
        sample_type += " scaled"
    return f"{sample_type}, {sensor}, {bands}"


def _finite_or_none(nodata: float | None) -> float | None:
    """Return a declared no-data value if it is finite. NaN and infinity are never valid, declared or not."""
    if nodata is None or not math.isfinite(nodata):
        return None
    return nodata
