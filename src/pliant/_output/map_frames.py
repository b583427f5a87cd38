"""A picture's frame on a map, and how a scene is warped into it."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from PIL import Image

from pliant._base.errors import PliantError
from pliant._base.scene import Scene, Window
from pliant._base.vectors import Floats, Ints
from pliant._geo.atlas import MappedScene

_MESH_STEP = 32  # picture pixels between the points that are projected exactly
_MIN_SCENE_SIDE = 24  # picture pixels; a smaller scene is left to its outline
_FAR_OUTSIDE = -1_000  # picture pixels
_MAX_READ_SIDE = 4096  # pixels


@dataclass(frozen=True)
class Placement:
    """Where a scene falls in a picture, as a mesh.

    Attributes
    ----------
    xs, ys
        The mesh's lines, in pixels of the picture.
    columns, rows
        (ys, xs) The scene's pixel coordinates at each crossing.
    """

    scene: Scene
    xs: Ints
    ys: Ints
    columns: Floats
    rows: Floats

    @property
    def box(self) -> tuple[int, int, int, int]:
        """The part of the picture that the mesh spans: left, top, right and bottom."""
        return int(self.xs[0]), int(self.ys[0]), int(self.xs[-1]), int(self.ys[-1])

    @property
    def window(self) -> Window:
        """The part of the scene that is in sight. It has no area if none is."""
        left, right = np.clip([math.floor(self.columns.min()), math.ceil(self.columns.max())], 0, self.scene.width)
        top, bottom = np.clip([math.floor(self.rows.min()), math.ceil(self.rows.max())], 0, self.scene.height)
        return Window(int(left), int(top), int(right - left), int(bottom - top))

    @property
    def reduction(self) -> float:
        """How many of the scene's pixels may become one without loss to the picture. It is at least 1."""
        along_top = math.hypot(self.columns[0, -1] - self.columns[0, 0], self.rows[0, -1] - self.rows[0, 0])
        longer_side = max(self.window.width, self.window.height)
        return max(1, along_top / (self.xs[-1] - self.xs[0]), longer_side / _MAX_READ_SIDE)

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width at which to draw the `window`."""
        return math.ceil(self.window.height / self.reduction), math.ceil(self.window.width / self.reduction)

    def in_box(self, places: Floats) -> Floats:
        """Return where some of the scene's columns and rows (m, 2) lie in the `box`. Those outside it lie far off."""
        from scipy.interpolate import griddata

        mesh = np.stack(np.meshgrid(self.xs - self.xs[0], self.ys - self.ys[0]), axis=-1).reshape(-1, 2)
        return np.nan_to_num(griddata((self.columns.ravel(), self.rows.ravel()), mesh, places), nan=_FAR_OUTSIDE)

    def warp(self, image: Image.Image, resampling: Image.Resampling = Image.Resampling.NEAREST) -> Image.Image:
        """Return an image of the `window`, of any size, as it appears in the `box`. What lies outside it is zero."""
        window = self.window
        columns = (self.columns - window.column) * image.width / window.width
        rows = (self.rows - window.row) * image.height / window.height
        points = np.stack([columns, rows], axis=-1)
        left, top, right, bottom = self.box

        mesh = []
        for i, (y0, y1) in enumerate(pairwise((self.ys - top).tolist())):
            for j, (x0, x1) in enumerate(pairwise((self.xs - left).tolist())):
                corners = points[[i, i + 1, i + 1, i], [j, j, j + 1, j + 1]]  # anticlockwise from the top left
                mesh.append(((x0, y0, x1, y1), corners.ravel().tolist()))
        return image.transform((right - left, bottom - top), Image.Transform.MESH, mesh, resampling)


@dataclass(frozen=True)
class Frame:
    """A picture's edges and its size in pixels.

    The edges are longitudes and latitudes of a Web Mercator map, or with `in_pixels` one scene's columns and rows.
    """

    left: float
    top: float
    right: float
    bottom: float
    width: int
    height: int
    in_pixels: bool

    def __post_init__(self) -> None:
        is_upright = self.top < self.bottom if self.in_pixels else -90 < self.bottom < self.top < 90
        if not (is_upright and self.left < self.right):
            raise PliantError("The box must be left, top, right and bottom, with some room between them.")

    def shows(self, mapped: MappedScene) -> bool:
        """Whether a scene's bounding box is in the frame, and large enough to draw."""
        low, high = self._bounds(mapped)
        is_inside = np.all(high > 0) and np.all(low < [self.width, self.height])
        return bool(is_inside and (high - low).max() >= _MIN_SCENE_SIDE)

    def place(self, mapped: MappedScene) -> Placement | None:
        """Return where a scene that the frame `shows` falls, or None if only a corner of its bounding box does."""
        low, high = self._bounds(mapped)
        xs = _mesh_lines(low[0], high[0], self.width)
        ys = _mesh_lines(low[1], high[1], self.height)
        across, down = np.meshgrid(xs / self.width, ys / self.height)
        scene = mapped.stored.scene

        columns: Floats
        rows: Floats
        eastings = self.left + across * (self.right - self.left)
        if self.in_pixels:
            columns, rows = eastings, self.top + down * (self.bottom - self.top)
        else:
            from pliant._geo.scenes.ground import to_pixels  # which imports rasterio

            northings = _northing(self.top) + down * (_northing(self.bottom) - _northing(self.top))
            columns, rows = to_pixels(scene, eastings, _latitude(northings))
        if not np.isfinite([columns, rows]).all():
            raise PliantError("it cannot be projected on the map")

        placement = Placement(scene, xs, ys, columns, rows)
        return placement if placement.window.width and placement.window.height else None

    def pixels_of(self, points: Floats) -> Floats:
        """Return points (..., 2), in the units of the frame's edges, in pixels of the picture."""
        xs, ys = np.moveaxis(points, -1, 0)
        if self.in_pixels:
            down = (ys - self.top) / (self.bottom - self.top)
        else:
            down = (_northing(ys) - _northing(self.top)) / (_northing(self.bottom) - _northing(self.top))
        across = (xs - self.left) / (self.right - self.left)
        return np.stack([across * self.width, down * self.height], axis=-1)

    def _bounds(self, mapped: MappedScene) -> tuple[Floats, Floats]:
        """Return the top left and bottom right (2,) of a scene's bounding box, in pixels of the picture."""
        scene = mapped.stored.scene
        outline = np.array([(0, 0), (scene.width, scene.height)]) if self.in_pixels else mapped.outline
        assert outline is not None
        points = self.pixels_of(outline)
        return points.min(axis=0), points.max(axis=0)


def _mesh_lines(low: float, high: float, length: int) -> Ints:
    start = max(math.floor(low), 0)
    end = min(math.ceil(high), length)
    return np.append(np.arange(start, end, _MESH_STEP), end)


def _northing(latitude: float | Floats) -> Floats:
    """Return Mercator's y = arsinh(tan φ) for a latitude φ in degrees."""
    return np.arcsinh(np.tan(np.radians(latitude)))


def _latitude(northing: Floats) -> Floats:
    return np.degrees(np.arctan(np.sinh(northing)))
