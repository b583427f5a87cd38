"""Which pixels of a STAC item lie in the area that was searched for."""

import math

import numpy as np
import shapely
from rasterio.features import rasterize

from pliant._base.scene import Scene, WrittenBlocks, is_stac_item
from pliant._sources.scenes.ground import to_pixels
from pliant._sources.scenes.item_scene import ItemScene

_SEGMENT_DEGREES = 0.01  # since a straight edge in degrees is a curve in the scene


def wanted_blocks(location: str, scene: Scene, side: int) -> WrittenBlocks | None:
    """Return which squares of `side` pixels meet the area, or None if all of the scene is wanted."""
    area = ItemScene.at(location).area if is_stac_item(location) else None
    if area is None or scene.crs is None:
        return None

    def in_blocks(points: np.ndarray) -> np.ndarray:
        return (
            np.column_stack([values[0] for values in to_pixels(scene, points[None, :, 0], points[None, :, 1])]) / side
        )

    parts = shapely.get_parts(shapely.segmentize(shapely.from_wkt(area), _SEGMENT_DEGREES))
    shapes = [shapely.transform(part, in_blocks) for part in parts]
    shape = (math.ceil(scene.height / side), math.ceil(scene.width / side))
    return WrittenBlocks(rasterize(shapes, shape, all_touched=True, dtype="uint8") > 0, side, side)
