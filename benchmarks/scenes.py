"""Scenes: memory as they grow, with a tiny model; and the real model's rate on tiles against plain files."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image

from benchmarks.common import PLIANT, data, show, timed

_PLACE = {"crs": "EPSG:32631", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 5_700_000)}
_LAYOUT = {"driver": "GTiff", "tiled": True, "blockxsize": 512, "blockysize": 512, "compress": "zstd", "bigtiff": "yes"}


def write_scene(path: Path, side: int, pattern: np.ndarray) -> None:
    """uint16, with a square pattern over and over."""
    path.parent.mkdir(exist_ok=True)
    with rasterio.open(
        path, "w", width=side, height=side, count=3, dtype="uint16", zstd_level=1, **_PLACE, **_LAYOUT
    ) as file:
        for top in range(0, side, step := pattern.shape[1]):
            for left in range(0, side, step):
                block = pattern[:, : side - top, : side - left]
                file.write(block, window=((top, top + block.shape[1]), (left, left + block.shape[2])))


def rate(work: Path) -> None:
    files = sorted(data("ucm/images").glob("*/*.jpg"))[::4][: 22 * 22]
    (work / "plain").mkdir()
    mosaic = np.empty((3, 22 * 224, 22 * 224), np.uint16)
    for number, file in enumerate(files):
        (image := Image.open(file).crop((0, 0, 224, 224))).save(work / "plain" / file.name)
        top, left = (224 * place for place in divmod(number, 22))
        mosaic[:, top : top + 224, left : left + 224] = np.transpose(image, (2, 0, 1)).astype(np.uint16) * 12 + 1
    write_scene(work / "scene" / "a.tif", mosaic.shape[1], mosaic)
    seconds = {"plain": [], "scene": []}
    for turn in range(2):
        for name, times in seconds.items():
            times.append(timed(*PLIANT, "index", work / name, "-c", work / f"{name}{turn}.pliant").seconds)
    rows = [
        [name, f"{len(files) / min(t):.1f}", f"{min(seconds['plain']) / min(t):.0%}"] for name, t in seconds.items()
    ]
    show(f"{len(files)} files, or as many tiles of a uint16 scene; best of two", ["Source", "Items/s", "Rate"], rows)


def memory(work: Path) -> None:
    os.environ["PLIANT_CACHE"] = str(work / "cache")
    timed(sys.executable, "-m", "tests.tiny_models", work / "model")
    pattern = np.random.default_rng(0).integers(1, 4000, (3, 32, 32), np.uint16).repeat(32, 1).repeat(32, 2)
    index = [*PLIANT, "index", "--model", work / "model", "--tile", 224]
    for turn in range(2):  # the first converts the model
        base = timed(*index, work / "plain", "-c", work / f"base{turn}.pliant").peak_mb
    rows = []
    for side in (10_980, 34_722):
        write_scene(work / str(side) / "a.tif", side, pattern)
        run = timed(*index, work / str(side), "-c", work / f"{side}.pliant")
        rows.append([f"{side:,}²", f"{run.seconds:.0f}", f"{run.peak_mb:.0f}", f"{run.peak_mb - base:.0f}"])
    show("One uint16 scene, tiny model", ["Pixels", "Seconds", "Peak MB", "Beyond plain files, MB"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        rate(Path(folder))
        memory(Path(folder))
