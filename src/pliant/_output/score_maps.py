"""A search's scores over a whole scene, as a grid and as a GeoTIFF."""

import math
import re
from pathlib import Path

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.files import writing
from pliant._base.vectors import Floats
from pliant._search.hits import Hits
from pliant._store.reader import Reader
from pliant._store.scenes import StoredScene, stored_scenes, tiles_of

_CELLS_A_TILE = 8
_MOST_CELLS = 4096  # each way


def score_grid(reader: Reader, hits: Hits, stored: StoredScene, most: int = _MOST_CELLS) -> Floats:
    """Cells that span the scene, each with the mean score of the tiles over its centre, or NaN."""
    scene, (items, windows) = stored.scene, tiles_of(reader, stored)
    cell = max(windows[0].width / _CELLS_A_TILE, max(scene.width, scene.height) / most, 1)
    shape = math.ceil(scene.height / cell), math.ceil(scene.width / cell)
    down, across = shape[0] / scene.height, shape[1] / scene.width
    sums, counts = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    for start in range(0, len(items), 8192):
        scores = hits._score(items[start : start + 8192]).tolist()
        for (column, row, width, height), score in zip(windows[start : start + 8192], scores, strict=True):
            if not math.isnan(score):
                area = np.s_[
                    round(row * down) : round((row + height) * down),
                    round(column * across) : round((column + width) * across),
                ]
                sums[area] += score
                counts[area] += 1
    return np.divide(sums, counts, out=np.full(shape, np.nan, np.float32), where=counts > 0)


def write_scores(reader: Reader, hits: Hits, target: Path) -> list[Path]:
    """To a .tif, the scene of the best tile; to a folder, every tiled scene."""
    if target.suffix.lower() in (".tif", ".tiff"):
        files = [item.file for item in hits._items if item.picture and item.picture.scene]
        chosen = {target: stored_scenes(reader, files[0])[0]} if files else {}
    else:
        scenes = stored_scenes(reader, tiled=True)
        chosen = {target / (re.sub(r"[^\w.-]+", "_", s.id)[-150:] + f".{s.file}.scores.tif"): s for s in scenes}
    if not chosen:
        raise PliantError("There is no scene among these results to draw scores for.")
    for path, stored in chosen.items():
        with writing(path) as file:
            file.write(_geotiff(score_grid(reader, hits, stored), stored))
    return list(chosen)


def _geotiff(grid: Floats, stored: StoredScene) -> bytes:
    from rasterio import Affine, MemoryFile

    from pliant._sources.scenes.access import gdal

    scene, (height, width) = stored.scene, grid.shape
    (a, b, c, d, e, f), across, down = scene.transform, scene.width / width, scene.height / height
    place = {"crs": scene.crs, "transform": Affine(a * across, b * down, c, d * across, e * down, f)}
    with gdal(""), MemoryFile() as memory:
        with memory.open(
            "GTiff", width, height, 1, dtype="float32", nodata=np.nan, compress="deflate", **place
        ) as tiff:
            tiff.write(grid, 1)
            tiff.set_band_description(1, "score")
        return memory.read()
