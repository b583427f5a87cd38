"""Indexing scenes: the real model's rate on tiles beside plain files, and a tiny model's memory as scenes grow."""

import tempfile
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image

from benchmarks.common import PLIANT, ProcessRun, show, time_process, ucm_files, write_tiny_model

TILE_SIDE = 224  # pixels; the default model's input
MOSAIC_TILES_PER_SIDE = 22
UINT16_GAIN = 12  # spreads 8-bit values over the range of a typical 16-bit scene
SCENE_SIDES = (10_980, 34_722)  # pixels: a Sentinel-2 scene, and one of ten times its area

_GEOTIFF_PROFILE = {
    "driver": "GTiff",
    "count": 3,
    "dtype": "uint16",
    "crs": "EPSG:32631",
    "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 5_700_000),
    "tiled": True,
    "blockxsize": 512,
    "blockysize": 512,
    "compress": "zstd",
    "zstd_level": 1,
    "bigtiff": "yes",
}


def write_scene(folder: Path, side: int, pattern: np.ndarray) -> None:
    """Write a square GeoTIFF into the folder, filled by repeating a square uint16 pattern of shape (3, n, n)."""
    folder.mkdir(exist_ok=True)
    pattern_side = pattern.shape[1]
    with rasterio.open(folder / "a.tif", "w", width=side, height=side, **_GEOTIFF_PROFILE) as file:
        for top in range(0, side, pattern_side):
            for left in range(0, side, pattern_side):
                block = pattern[:, : side - top, : side - left]
                _, height, width = block.shape
                file.write(block, window=((top, top + height), (left, left + width)))


def write_files_and_mosaic(files_folder: Path, scene_folder: Path) -> int:
    """Write the same crops of UC Merced images as plain files and as the tiles of one scene. Return their number."""
    files = ucm_files()[::4][: MOSAIC_TILES_PER_SIDE**2]
    side = MOSAIC_TILES_PER_SIDE * TILE_SIDE
    mosaic = np.empty((3, side, side), np.uint16)
    files_folder.mkdir()
    for index, file in enumerate(files):
        image = Image.open(file).crop((0, 0, TILE_SIDE, TILE_SIDE))
        image.save(files_folder / file.name)

        row, column = divmod(index, MOSAIC_TILES_PER_SIDE)
        top = row * TILE_SIDE
        left = column * TILE_SIDE
        bands = np.transpose(image, (2, 0, 1)).astype(np.uint16)
        mosaic[:, top : top + TILE_SIDE, left : left + TILE_SIDE] = bands * UINT16_GAIN + 1  # 0 could mean no data
    write_scene(scene_folder, side, mosaic)
    return len(files)


def report_rate(work: Path, sources: dict[str, Path], item_count: int) -> None:
    """Print how fast the default model indexes each source, and that rate against the "plain" source's."""
    seconds: dict[str, list[float]] = {name: [] for name in sources}
    for repeat in range(2):
        for name, folder in sources.items():
            run = time_process(*PLIANT, "index", folder, "-c", work / f"{name}{repeat}.pliant")
            seconds[name].append(run.seconds)

    best_seconds = {name: min(times) for name, times in seconds.items()}
    rows = []
    for name, best in best_seconds.items():
        rows.append([name, f"{item_count / best:.1f}", f"{best_seconds['plain'] / best:.0%}"])
    show(f"{item_count} files, or as many tiles of a uint16 scene; best of two", ["Source", "Items/s", "Rate"], rows)


def blocky_pattern() -> np.ndarray:
    """Return a (3, 1024, 1024) pattern of flat squares in random colours, which keeps a huge scene's file small."""
    colours = np.random.default_rng(0).integers(1, 4000, (3, 32, 32), np.uint16)
    return colours.repeat(32, axis=1).repeat(32, axis=2)


def report_memory(work: Path, plain_files: Path) -> None:
    """Print the peak memory of indexing each size of scene, and how much more that is than for plain files."""
    model = write_tiny_model(work)

    def index(source: Path, collection_name: str) -> ProcessRun:
        collection = work / f"{collection_name}.pliant"
        return time_process(*PLIANT, "index", "--model", model, "--tile", TILE_SIDE, source, "-c", collection)

    index(plain_files, "warm-up")  # converts the model
    plain_peak_mb = index(plain_files, "baseline").peak_mb

    pattern = blocky_pattern()
    rows = []
    for side in SCENE_SIDES:
        scene_folder = work / str(side)
        write_scene(scene_folder, side, pattern)
        run = index(scene_folder, str(side))
        rows.append([f"{side:,}²", f"{run.seconds:.0f}", f"{run.peak_mb:.0f}", f"{run.peak_mb - plain_peak_mb:.0f}"])
    show("One uint16 scene, tiny model", ["Pixels", "Seconds", "Peak MB", "Beyond plain files, MB"], rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        plain_files = work / "plain"
        scene_folder = work / "scene"
        item_count = write_files_and_mosaic(plain_files, scene_folder)
        report_rate(work, {"plain": plain_files, "scene": scene_folder}, item_count)
        report_memory(work, plain_files)


if __name__ == "__main__":
    main()
