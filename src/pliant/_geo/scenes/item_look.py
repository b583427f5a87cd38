"""Choosing the `Look` of a STAC item, from its metadata first and its assets' headers second."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pliant._base.errors import SceneError
from pliant._base.scene import Layer, Look
from pliant._base.vectors import Floats
from pliant._geo.scenes.access import gdal_env, open_raster
from pliant._geo.scenes.bands import file_layer, file_look, holds_stored_numbers, require_same_ground, scene_kind
from pliant._geo.scenes.item_scene import AssetBand, ItemScene
from pliant._geo.scenes.sampling import nonzero_sample
from pliant._geo.scenes.sensors import SENTINEL, implied_calibration

# Noise over dark water gives reflectance a little under zero. Much more than that means a wrong offset.
_IMPOSSIBLE_REFLECTANCE = -0.02
_MAX_IMPOSSIBLE_SHARE = 0.05


def item_look(lead: Any, item: ItemScene, bands: tuple[str, ...] | None, notes: list[str]) -> Look:
    """Return an item's look. `lead` is the open dataset of its first layer, and `bands` are the user's, if any."""
    notes.extend(item.notes)
    if len({layer.asset for layer in item.layers}) == 1:
        look = _look_of_one_asset(lead, item, bands, notes)
    else:
        look = _look_of_several(lead, item, bands, notes)
    if item.mask is None:
        return look
    with _opened(item.mask) as mask:
        require_same_ground(lead, mask, item.mask.asset)
    return replace(look, quality=(item.mask.asset, item.mask_scheme))


def _look_of_one_asset(lead: Any, item: ItemScene, bands: tuple[str, ...] | None, notes: list[str]) -> Look:
    has_numbers = item.layers[0].band is not None
    names_the_asset = [name.lower() for name in bands or ()] == [item.layers[0].asset.lower()]
    numbers = tuple(str(layer.band) for layer in item.layers) if has_numbers else None if names_the_asset else bands
    guesses: list[str] = []
    look = file_look(lead, _as_path(item), numbers, item.date, guesses)
    if all(layer.scale is None and layer.offset is None for layer in item.layers):
        notes.extend(guesses)
    declared = item.layers if has_numbers else item.layers * len(look.layers)
    layers = [_as_declared(layer, band) for layer, band in zip(look.layers, declared, strict=True)]
    if layers == list(look.layers):
        return look
    layers = _with_possible_offset(item, layers, notes)
    _, maker, chosen = look.kind.split(", ")
    return replace(look, layers=tuple(layers), kind=scene_kind(lead, layers, maker, chosen))


def _look_of_several(lead: Any, item: ItemScene, bands: tuple[str, ...] | None, notes: list[str]) -> Look:
    layers = []
    for declared in item.layers:
        with _opened(declared) as dataset:
            require_same_ground(lead, dataset, declared.asset)
            if (declared.band or 1) > dataset.count:
                raise SceneError(f"its asset {declared.asset} has fewer bands than the item says")
            layer = _as_declared(file_layer(dataset, declared.band or 1), declared)
        name = "" if declared.asset == item.layers[0].asset else declared.asset
        layers.append(replace(layer, file=name, nodata=layer.nodata or 0))  # products fill with zero

    if holds_stored_numbers(lead, layers):
        tags = {"PROCESSING_BASELINE": item.baseline} if item.baseline else lead.tags()
        scale, offset = implied_calibration(
            item.sensor, _as_path(item), tags, item.date, lambda: _raw_sample(item, layers), notes
        )
        layers = [replace(layer, scale=scale, offset=offset) for layer in layers]
    else:
        layers = _with_possible_offset(item, layers, notes)
    return Look(tuple(layers), scene_kind(lead, layers, item.sensor, ",".join(bands) if bands else "rgb"))


def _as_declared(layer: Layer, declared: AssetBand) -> Layer:
    if declared.scale is not None or declared.offset is not None:
        layer = replace(layer, scale=declared.scale or 1, offset=declared.offset or 0)
    return layer if declared.nodata is None else replace(layer, nodata=declared.nodata)


def _with_possible_offset(item: ItemScene, layers: list[Layer], notes: list[str]) -> list[Layer]:
    """Some catalogues declare ESA's offset for Sentinel-2 files from which they have taken it off already."""
    scale, offset = layers[0].scale, layers[0].offset
    if item.sensor != SENTINEL or offset >= 0 or scale >= 1:
        return layers
    values = _raw_sample(item, layers) * scale + offset
    if not len(values) or np.mean(values < _IMPOSSIBLE_REFLECTANCE) <= _MAX_IMPOSSIBLE_SHARE:
        return layers
    notes.append(
        f"declares an offset of {offset:g} that would make it darker than black, so that is guessed to be wrong"
    )
    return [replace(layer, offset=0) for layer in layers]


def _raw_sample(item: ItemScene, layers: list[Layer]) -> Floats:
    values = []
    for layer in layers:
        href = item.hrefs[layer.file]
        with gdal_env(href), open_raster(href) as dataset:
            values.append(nonzero_sample(dataset, [layer.band]))
    return np.concatenate(values)


def _as_path(item: ItemScene) -> Path:
    """An item's id tells of its sensor and its processing, as a product's file name does."""
    return Path(item.id)


@contextmanager
def _opened(band: AssetBand) -> Iterator[Any]:
    with gdal_env(band.href), open_raster(band.href) as dataset:
        yield dataset
