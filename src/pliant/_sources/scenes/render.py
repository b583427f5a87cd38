"""Drawing windows of a scene as RGB pictures, and measuring the contrast stretch to draw them with.

A pixel is *valid* if it holds data and is neither cloud nor black border.
"""

import math
import os
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from rasterio.enums import Resampling
from rasterio.windows import Window as RasterWindow

from pliant._base.errors import PliantError
from pliant._base.scene import Scene, Window
from pliant._base.vectors import Floats
from pliant._sources.images import FILL_VALUE, SceneError
from pliant._sources.scenes.access import gdal_env, open_raster
from pliant._sources.scenes.tiling import Stretch

Mask = NDArray[np.bool_]

_STRETCH_PERCENTILES = (0.5, 99)  # of the valid values, which are drawn black and white
_SAMPLE_SIDE = 64  # pixels
_STRETCH_SAMPLE_WINDOWS = 144  # shared among the scenes that a stretch is measured on
_MIN_WINDOWS_PER_SCENE = 4
_REFLECTANCE_KINDS = ("sentinel-2", "scaled, landsat")  # parts of `Look.kind`

_SENTINEL_UNUSABLE_CLASSES = (0, 1, 3, 8, 9, 10)  # SCL: no data, defective, cloud shadow, cloud (two classes), cirrus
_LANDSAT_UNUSABLE_BITS = 0b11001  # QA_PIXEL, from the lowest bit: fill, cloud, cloud shadow

_MAIN_FILE = ""  # how a `Layer` names the scene's own file


class _Pixels(NamedTuple):
    """What is read for one window."""

    raw: NDArray[Any]  # (layers, height, width), before scale and offset
    has_data: Mask  # (height, width)
    is_clear: Mask  # (height, width): neither cloud nor black border

    @property
    def valid(self) -> Mask:
        return self.has_data & self.is_clear


class SceneReader:
    """Reads windows of one scene.

    Its files stay open, so that neighbouring tiles share decoded blocks. Threads may share a reader, and take turns.
    """

    def __init__(self, location: str, scene: Scene) -> None:
        self._location = location
        self._scene = scene
        self._look = scene.look
        self._open_datasets: dict[str, Any] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock, gdal_env(self._location):
            while self._open_datasets:
                _, dataset = self._open_datasets.popitem()
                dataset.close()

    def picture(self, window: Window, max_side: int) -> tuple[Image.Image, float]:
        """Return a window as an RGB image of at most `max_side` pixels each way, and the share of it that is valid.

        Pixels without data are black. Clouds are drawn, although they are not valid.
        """
        pixels = self._read(window, max_side)
        image = Image.fromarray(self._colours(pixels) * pixels.has_data[:, :, None])
        return image, float(np.mean(pixels.valid))

    def cutout(self, window: Window, max_side: int) -> Image.Image:
        """Return a window as `picture` does, but as RGBA in which a border and pixels without data are clear."""
        pixels = self._read(window, max_side)
        is_shown = pixels.has_data if self._look.quality else pixels.valid  # clouds are shown
        return Image.fromarray(np.dstack([self._colours(pixels), is_shown * np.uint8(255)]))

    def valid_values(self, windows: Iterable[Window]) -> Floats:
        """Return the valid values of all layers in these windows, after scale and offset, as one flat array.

        Large windows are read at a lower resolution, and damaged ones are skipped.
        """
        values = [np.empty(0, np.float32)]
        for window in windows:
            with suppress(PliantError):
                pixels = self._read(window, _SAMPLE_SIDE)
                values.append(self._calibrate(pixels.raw)[:, pixels.valid].ravel())
        return np.concatenate(values)

    def _colours(self, pixels: _Pixels) -> NDArray[np.uint8]:
        return self._apply_palette(pixels) if self._look.palette else self._apply_stretch(pixels)

    def _apply_palette(self, pixels: _Pixels) -> NDArray[np.uint8]:
        """Return the (height, width, 3) colours that the file's colour table gives to the values."""
        with self._lock, gdal_env(self._location):
            rgba_by_value = self._dataset(_MAIN_FILE).colormap(self._look.layers[0].band)
        colours = [rgba_by_value.get(value, (0, 0, 0))[:3] for value in range(max(rgba_by_value) + 1)]
        return np.array(colours, np.uint8).take(pixels.raw[0], axis=0, mode="clip")

    def _apply_stretch(self, pixels: _Pixels) -> NDArray[np.uint8]:
        """Return (height, width, 3) bytes, with the stretch mapped linearly to 0–255. A single layer is grey."""
        levels = pixels.raw
        if self._look.stretch:
            low, high = self._look.stretch
            values = np.where(pixels.has_data, self._calibrate(pixels.raw), low)
            levels = (values - low) * (255 / (high - low)) + 0.5  # the half makes the cast below round
            levels = np.nan_to_num(levels.clip(0, 255))
        channels = np.repeat(levels.astype(np.uint8), 3 // len(levels), axis=0)
        return channels.transpose(1, 2, 0)

    def _calibrate(self, raw: NDArray[Any]) -> Floats:
        """Return raw × scale + offset for each layer of a (layers, height, width) array, in float32."""
        scales = np.array([layer.scale for layer in self._look.layers], np.float32)
        offsets = np.array([layer.offset for layer in self._look.layers], np.float32)
        with np.errstate(all="ignore"):
            return raw.astype(np.float32) * scales[:, None, None] + offsets[:, None, None]

    def _read(self, window: Window, max_side: int) -> _Pixels:
        """Read a window's layers and masks, reduced if need be to `max_side` pixels each way."""
        look = self._look
        shape = _reduced_shape(window, max_side)
        resampling = Resampling.nearest if look.palette else Resampling.average
        with self._lock, gdal_env(self._location):
            bands = [self._read_band(layer.file, layer.band, window, shape, resampling) for layer in look.layers]
            raw = np.stack(bands)
            has_data = self._read_data_mask(window, shape)
            is_clear = self._read_clear_mask(window, shape)

        if all(layer.nodata is not None for layer in look.layers):
            # One layer with data is enough, because dark water has zeros in single bands.
            with np.errstate(all="ignore"):
                layer_has_data = [band != layer.nodata for band, layer in zip(raw, look.layers, strict=True)]
            has_data &= np.any(layer_has_data, axis=0)
        if raw.dtype.kind != "u":
            is_measurement = np.isfinite(raw) & (raw.astype(np.float64) > FILL_VALUE)
            has_data &= is_measurement.all(axis=0)
        if look.black == 0:
            is_clear &= (raw != 0).any(axis=0)  # a negative value is not border
        elif look.black is not None:
            is_clear &= (raw > look.black).any(axis=0)
        return _Pixels(raw, has_data, is_clear)

    def _read_data_mask(self, window: Window, shape: tuple[int, int]) -> Mask:
        """Return which pixels neither the alpha band nor the file's mask hides."""
        has_data = np.ones(shape, bool)
        if self._look.alpha:
            has_data &= self._read_band(_MAIN_FILE, self._look.alpha, window, shape) > 0
        if self._look.masked:
            band = self._look.layers[0].band
            mask = self._dataset(_MAIN_FILE).read_masks(band, window=RasterWindow(*window), out_shape=shape)
            has_data &= mask > 0
        return has_data

    def _read_clear_mask(self, window: Window, shape: tuple[int, int]) -> Mask:
        """Return which pixels the product's quality file, if it has one, marks as usable."""
        if not self._look.quality:
            return np.ones(shape, bool)
        file, scheme = self._look.quality
        quality = self._read_band(file, 1, window, shape)
        if scheme == "landsat":
            return (quality & _LANDSAT_UNUSABLE_BITS) == 0
        return ~np.isin(quality, _SENTINEL_UNUSABLE_CLASSES)

    def _read_band(
        self, file: str, band: int, window: Window, shape: tuple[int, int], resampling: Any = Resampling.nearest
    ) -> NDArray[Any]:
        """Read the ground under `window` from one band of a file, whose pixels may be coarser or finer."""
        dataset = self._dataset(file)
        x_scale = dataset.width / self._scene.width
        y_scale = dataset.height / self._scene.height
        file_window = RasterWindow(
            window.column * x_scale, window.row * y_scale, window.width * x_scale, window.height * y_scale
        )
        return dataset.read(band, window=file_window, out_shape=shape, resampling=resampling)

    def _dataset(self, file: str) -> Any:
        """Return one of the scene's files, opening it on first use. The caller holds the lock."""
        if file not in self._open_datasets:
            self._open_datasets[file] = self._open(file)
        return self._open_datasets[file]

    def _open(self, file: str) -> Any:
        if file != _MAIN_FILE:
            return open_raster(os.path.normpath(Path(self._location).parent / file))
        dataset = open_raster(self._location)
        if dataset.shape != (self._scene.height, self._scene.width):
            dataset.close()
            raise SceneError("the scene has changed since it was indexed")
        return dataset


def sample_windows(width: int, height: int, count: int) -> list[Window]:
    """Return up to `count` small windows, spread evenly over a raster of this size."""
    window_width = min(width, _SAMPLE_SIDE)
    window_height = min(height, _SAMPLE_SIDE)
    per_side = math.isqrt(count)
    columns = _spread_starts(width, window_width, per_side)
    windows: list[Window] = []
    for row in _spread_starts(height, window_height, per_side):
        windows.extend(Window(column, row, window_width, window_height) for column in columns)
    return windows


def find_stretch(scenes: Sequence[tuple[str, Scene]]) -> Stretch | None:
    """Return a percentile stretch for scenes of one kind, given with their locations; None if no pixel is valid.

    All bands get the same range, which keeps their colour balance.
    """
    samples = []
    for location, scene in scenes:
        window_count = max(_MIN_WINDOWS_PER_SCENE, _STRETCH_SAMPLE_WINDOWS // len(scenes))
        with suppress(OSError), SceneReader(location, scene) as reader:
            values = reader.valid_values(sample_windows(scene.width, scene.height, window_count))
            if len(values) == 0:
                values = reader.valid_values([scene.whole])
            samples.append(values)
    if not any(len(values) for values in samples):
        return None

    low, high = np.percentile(np.concatenate(samples), _STRETCH_PERCENTILES).tolist()
    _, first_scene = scenes[0]
    is_reflectance = any(kind in first_scene.look.kind for kind in _REFLECTANCE_KINDS)
    if is_reflectance and high > 0:
        low = 0  # reflectance has a true black; lifting it would make a desert garish
    if high > low:
        return low, high
    # The sample is constant, so any range around its value will do.
    return min(low, 0), 2 * abs(high) or 1


def _reduced_shape(window: Window, max_side: int) -> tuple[int, int]:
    """Return the height and width at which to read a window so that neither exceeds `max_side`."""
    reduction = max(1, max(window.width, window.height) / max_side)
    height = max(1, round(window.height / reduction))
    width = max(1, round(window.width / reduction))
    return height, width


def _spread_starts(length: int, side: int, max_count: int) -> list[int]:
    """Return the offsets of up to `max_count` windows of `side` pixels, centred in equal parts of `length`."""
    count = min(max_count, math.ceil(length / side))
    centres = (np.arange(count) + 0.5) / count * length
    starts = (centres - side / 2).clip(0, length - side).astype(int)
    return np.unique(starts).tolist()
