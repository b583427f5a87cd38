"""The pixels of a scene or a photo at some zoom, and those of an earlier scene on the grid of a later one."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from pliant._base.errors import PliantError, gist
from pliant._base.scene import Picture, Scene, Window
from pliant._base.vectors import Floats, Pixels
from pliant._io.images import read_image, upright_size

MAX_PHOTO_SIDE = 1280  # pixels; a larger photo is reduced to this, so that its cost is bounded

_OPAQUE = 255
_WARP_POINTS = 9  # along each side of a window, between which the way to another scene is taken as straight
_WARP_MARGIN = 2  # pixels
_CACHED_PHOTOS = 4


@dataclass(frozen=True)
class Imagery:
    """A whole file's pixels, as the features see them.

    Attributes
    ----------
    content
        The file's SHA-256.
    zoom
        Working pixels for each of a scene's own, or for each of a photo's at up to `MAX_PHOTO_SIDE`.
    onto
        Another scene, on whose grid this one is resampled.
    """

    picture: Picture
    content: bytes
    zoom: float = 1
    onto: Scene | None = None

    @cached_property
    def identity(self) -> str:
        """A digest of all that decides its pixels. Where its file lies is no part of that."""
        parts = [
            self.content.hex(),
            float(self.zoom),
            *(one and one.to_json() for one in (self.picture.scene, self.onto)),
        ]
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]

    def own_size(self) -> tuple[int, int]:
        """Return the width and height in the file's own pixels, once it is upright. A photo is decoded for that."""
        if scene := self.onto or self.picture.scene:
            return scene.width, scene.height
        try:
            return _photo(self.picture.location, self.content)[1]
        except (ValueError, OSError) as error:
            raise self._unreadable(error) from error

    def scale(self, own_size: tuple[int, int]) -> float:
        """Return the working pixels for each of the file's."""
        return self.zoom * (1 if self.picture.scene else min(MAX_PHOTO_SIDE / max(own_size), 1))

    def working_size(self, own_size: tuple[int, int]) -> tuple[int, int]:
        width, height = (max(round(side * self.scale(own_size)), 1) for side in own_size)
        return width, height

    def read(self, window: Window) -> Pixels:
        """Return a window of working pixels as (height, width, 4) RGBA, which is clear where nothing is valid."""
        try:
            if self.picture.scene is None:
                return self._read_photo(window)
            if self.onto is None or _same_grid(self.onto, self.picture.scene):
                return self._read_scene(window)
            return self._read_resampled(window, self.onto)
        except (ValueError, OSError) as error:
            raise self._unreadable(error) from error

    def _unreadable(self, error: Exception) -> PliantError:
        return PliantError(
            f"Cannot read the pixels of {self.picture.location}: {gist(error)}. "
            "Put the file back, or index again so that the collection follows it."
        )

    def _read_photo(self, window: Window) -> Pixels:
        image, own_size = _photo(self.picture.location, self.content)
        edges = np.array([window.column, window.row, window.column + window.width, window.row + window.height])
        left, top, right, bottom = (edges * np.tile(image.size, 2) / np.tile(self.working_size(own_size), 2)).tolist()
        return np.asarray(
            image.resize(window[2:], Image.Resampling.BICUBIC, (left, top, right, bottom)).convert("RGBA")
        )

    def _read_scene(self, window: Window) -> Pixels:
        scene = self.picture.scene
        assert scene is not None
        column, row = (math.floor(start / self.zoom) for start in window[:2])
        width = min(math.ceil(window.width / self.zoom), scene.width - column)
        height = min(math.ceil(window.height / self.zoom), scene.height - row)
        rgba = self._valid_pixels(Window(column, row, width, height), max(window[2:]))
        if rgba.shape[:2] == (window.height, window.width):
            return rgba
        bands = [Image.fromarray(band).resize(window[2:], Image.Resampling.BICUBIC) for band in rgba.transpose(2, 0, 1)]
        return np.dstack(list(map(np.asarray, bands)))

    def _read_resampled(self, window: Window, onto: Scene) -> Pixels:
        from scipy.ndimage import map_coordinates

        scene = self.picture.scene
        assert scene is not None
        places = _places_in(scene, onto, window)  # (2, height, width)
        start = np.floor(places.min(axis=(1, 2)) - _WARP_MARGIN).clip(0).astype(int)
        end = np.minimum(np.ceil(places.max(axis=(1, 2)) + _WARP_MARGIN), [scene.width, scene.height]).astype(int)
        if np.any(end <= start):
            return np.zeros((window.height, window.width, 4), np.uint8)

        # A finer scene is averaged down as it is read, and not merely sampled.
        extent = max(np.ptp(places, axis=(1, 2)).max(), 1)
        max_side = math.ceil((end - start).max() * math.sqrt(2) * max(window[2:]) / extent)
        rgba = self._valid_pixels(Window(*start.tolist(), *(end - start).tolist()), max_side)
        read_per_own = np.array(rgba.shape[1::-1]) / (end - start)
        columns, rows = (places - start[:, None, None]) * read_per_own[:, None, None] - 0.5
        bands = [map_coordinates(band, [rows, columns], order=1, mode="nearest") for band in rgba.transpose(2, 0, 1)]
        is_inside = np.all((places >= 0) & (places <= np.reshape([scene.width, scene.height], (2, 1, 1))), axis=0)
        bands[3] = (is_inside & (bands[3] == _OPAQUE)) * np.uint8(_OPAQUE)
        return np.dstack(bands)

    def _valid_pixels(self, window: Window, max_side: int) -> Pixels:
        from pliant._geo.scenes.render import SceneReader  # which imports rasterio

        assert self.picture.scene is not None
        with SceneReader(self.picture.location, self.picture.scene) as reader:
            return np.asarray(reader.cutout(window, max_side, with_clouds=False))


def _same_grid(one: Scene, other: Scene) -> bool:
    fields = ("width", "height", "crs", "transform", "control_points")
    return all(getattr(one, name) == getattr(other, name) for name in fields)


def _places_in(scene: Scene, other: Scene, window: Window) -> Floats:
    """Return the columns and rows (2, height, width) in a scene of the centres of a window's pixels in another."""
    from scipy.ndimage import map_coordinates

    from pliant._geo.scenes.ground import from_scene_to_scene

    steps = np.linspace(0, 1, _WARP_POINTS)
    columns, rows = np.meshgrid(window.column + window.width * steps, window.row + window.height * steps)
    coarse = np.nan_to_num(from_scene_to_scene(other, scene, columns, rows), nan=-1, posinf=-1, neginf=-1)
    at = np.meshgrid(*((np.arange(side) + 0.5) / side * (_WARP_POINTS - 1) for side in window[:1:-1]), indexing="ij")
    return np.array([map_coordinates(values, at, order=1) for values in coarse])


@lru_cache(_CACHED_PHOTOS)
def _photo(location: str, content: bytes) -> tuple[Image.Image, tuple[int, int]]:
    """Return a photo, which may be reduced, and its whole upright size. `content` is only a part of the key."""
    return read_image(Path(location), MAX_PHOTO_SIDE), upright_size(Path(location))
