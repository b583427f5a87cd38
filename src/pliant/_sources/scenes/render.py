"""Windows of a scene as RGB pictures, with the share of their pixels that count."""

import math
import os
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from rasterio.enums import Resampling
from rasterio.windows import Window as RasterWindow

from pliant._base.errors import PliantError
from pliant._base.scene import Scene, Window
from pliant._base.vectors import Floats
from pliant._sources.images import SceneError
from pliant._sources.scenes.access import gdal, open_raster

PERCENTILES = (0.5, 99)

_SAMPLE_SIDE = 64
_UNUSABLE_CLASSES = (0, 1, 3, 8, 9, 10)  # Sentinel-2: no data, defective, cloud shadow, cloud twice, cirrus
_UNUSABLE_BITS = 0b11001  # Landsat: fill, cloud, cloud shadow
_FILL = -9999  # the customary marker in files that declare none; others are lower still


class SceneReader:
    """Keeps a scene's files open, so that tiles share decoded blocks. Threads take turns to read."""

    def __init__(self, location: str, scene: Scene) -> None:
        self._location, self._scene, self._look = location, scene, scene.look
        self._open: dict[str, Any] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock, gdal(self._location):
            while self._open:
                self._open.popitem()[1].close()

    def picture(self, window: Window, most: int) -> tuple[Image.Image, float]:
        """At most `most` pixels each way. What is not data is black; clouds are drawn, but do not count."""
        raw, present, clear = self._read(window, most)
        if self._look.palette:
            with self._lock, gdal(self._location):
                colours = self._dataset("").colormap(self._look.layers[0].band)
            table = np.array([colours.get(n, (0, 0, 0))[:3] for n in range(max(colours) + 1)], np.uint8)
            pixels = table.take(raw[0], axis=0, mode="clip")
        else:
            if self._look.stretch:
                low, high = self._look.stretch
                levels = (np.where(present, self._physical(raw), low) - low) * (255 / (high - low)) + 0.5
                raw = np.nan_to_num(levels.clip(0, 255))
            pixels = np.repeat(raw.astype(np.uint8), 3 // len(raw), axis=0).transpose(1, 2, 0)
        return Image.fromarray(pixels * present[:, :, None]), float(np.mean(present & clear))

    def values(self, windows: Iterable[Window]) -> Floats:
        """The values that count in these windows, after scale and offset, passing over any that are damaged."""
        found = [np.empty(0, np.float32)]
        for window in windows:
            with suppress(PliantError):
                raw, present, clear = self._read(window, _SAMPLE_SIDE)
                found.append(self._physical(raw)[:, present & clear].ravel())
        return np.concatenate(found)

    def _physical(self, raw: NDArray[Any]) -> Floats:
        scales, offsets = np.array([(layer.scale, layer.offset) for layer in self._look.layers], np.float32).T
        with np.errstate(all="ignore"):
            return raw.astype(np.float32) * scales[:, None, None] + offsets[:, None, None]

    def _read(self, window: Window, most: int) -> tuple[NDArray[Any], NDArray[np.bool_], NDArray[np.bool_]]:
        """The layers' values, which pixels are data, and which are free of cloud."""
        look, shrink = self._look, max(1, max(window.width, window.height) / most)
        shape = max(1, round(window.height / shrink)), max(1, round(window.width / shrink))
        smooth = Resampling.nearest if look.palette else Resampling.average
        present, clear = np.ones(shape, bool), np.ones(shape, bool)
        with self._lock, gdal(self._location):
            raw = np.stack([self._band(layer.file, layer.band, window, shape, smooth) for layer in look.layers])
            if look.alpha:
                present &= self._band("", look.alpha, window, shape) > 0
            if look.masked:
                present &= (
                    self._dataset("").read_masks(look.layers[0].band, window=RasterWindow(*window), out_shape=shape) > 0
                )
            if look.quality:
                marks = self._band(look.quality[0], 1, window, shape)
                clear = (
                    marks & _UNUSABLE_BITS == 0 if look.quality[1] == "landsat" else ~np.isin(marks, _UNUSABLE_CLASSES)
                )
        if all(layer.nodata is not None for layer in look.layers):  # dark water has zeros in single bands
            with np.errstate(all="ignore"):
                present &= np.any([band != layer.nodata for band, layer in zip(raw, look.layers, strict=True)], axis=0)
        if raw.dtype.kind != "u":
            present &= (np.isfinite(raw) & (raw.astype(np.float64) > _FILL)).all(axis=0)
        if look.black is not None:
            clear &= (raw != 0).any(axis=0) if look.black == 0 else (raw > look.black).any(axis=0)
        return raw, present, clear

    def _band(self, file: str, band: int, window: Window, shape: tuple[int, int], how: Any = Resampling.nearest) -> Any:
        """A file with coarser or finer pixels covers the same ground."""
        dataset = self._dataset(file)
        across, down = dataset.width / self._scene.width, dataset.height / self._scene.height
        own = RasterWindow(window.column * across, window.row * down, window.width * across, window.height * down)
        return dataset.read(band, window=own, out_shape=shape, resampling=how)

    def _dataset(self, file: str) -> Any:
        if file not in self._open:
            dataset = open_raster(os.path.normpath(Path(self._location).parent / file) if file else self._location)
            if not file and dataset.shape != (self._scene.height, self._scene.width):
                dataset.close()
                raise SceneError("the scene has changed since it was indexed")
            self._open[file] = dataset
        return self._open[file]


def sample_windows(width: int, height: int, count: int) -> list[Window]:
    """About `count` small windows, spread evenly."""
    wide, high, each = min(width, _SAMPLE_SIDE), min(height, _SAMPLE_SIDE), math.isqrt(count)
    columns, rows = (
        np.unique(
            ((np.arange(n := min(each, -(-length // side))) + 0.5) / n * length - side / 2)
            .clip(0, length - side)
            .astype(int)
        ).tolist()
        for length, side in ((width, wide), (height, high))
    )
    return [Window(column, row, wide, high) for row in rows for column in columns]


def find_stretch(scenes: Sequence[tuple[str, Scene]]) -> tuple[float, float] | None:
    """One range for all bands, which keeps their balance. None if the sample holds no valid pixel."""
    values = []
    for location, scene in scenes:
        with suppress(OSError), SceneReader(location, scene) as reader:
            found = reader.values(sample_windows(scene.width, scene.height, max(4, 144 // len(scenes))))
            values.append(found if len(found) else reader.values([scene.whole]))
    if not sum(map(len, values)):
        return None
    low, high = np.percentile(np.concatenate(values), PERCENTILES).tolist()
    if high > 0 and any(name in scenes[0][1].look.kind for name in ("sentinel-2", "scaled, landsat")):
        low = 0  # reflectance has a true black; lifting it would make a desert garish
    return (low, high) if high > low else (min(low, 0), 2 * abs(high) or 1)
