"""What cells cost: computing them beside indexing, and `answer` and then `next` beside a warm exact search."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np
import rasterio
from PIL import Image

import pliant
from benchmarks.common import DEFAULT_MODEL_DIM, data, median_milliseconds, show, time_process
from benchmarks.large_sets import synthetic_blocks
from pliant._cells.blocks import TOKENS
from pliant._cells.inputs import CellReader
from pliant._encoders.encoder import Encoder
from pliant._encoders.patches import patch_runner

TILE = 224  # pixels
COSTED_SIDE = 8  # tiles along each side of the scene whose cells are computed
SIDES = (24, 71)  # likewise, of the scenes in which rounds are timed
VECTOR_COUNT = 100_000
ROUNDS = 10  # of ten answers each; they are timed after as many more
WORDS = ["building", "bare land", "road", "vegetation", "water"]
SEARCH = "A search by words"


def write_scene(path: Path, side: int) -> None:
    """Write a scene of so many tiles a side, which repeats a real image."""
    image = Image.open(min(data("ground/dubai/images").iterdir())).convert("RGB").resize((4 * TILE, 4 * TILE))
    bands = np.moveaxis(np.asarray(image).clip(1, 254), -1, 0)
    profile = {"count": 3, "dtype": "uint8", "width": side * TILE, "height": side * TILE, "tiled": True}
    path.parent.mkdir()
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(1, 0, 500_000, 0, -1, 5_700_000)}
    with rasterio.open(path, "w", "GTiff", **place, **profile) as file:
        for row in range(side):
            strip = np.tile(bands[:, row % 4 * TILE :][:, :TILE], side // 4 + 1)[..., : side * TILE]
            file.write(strip, window=rasterio.windows.Window(0, row * TILE, side * TILE, TILE))


def report_computing(folder: Path) -> None:
    write_scene(folder / "costed/scene.tif", COSTED_SIDE)
    collection = pliant.Collection.create(folder / "costed.pliant")
    collection.encoder.image_runner()  # both models are loaded beforehand
    patch_runner()
    start = time.perf_counter()
    collection.index(folder / "costed", tile=TILE)
    indexed = time.perf_counter()
    with collection.workspace.viewing() as view:
        cells = CellReader(collection.workspace.blocks, collection.workspace.fitted, view.reader, None)
        cells.blocks.require(cells.blocks_at(cells.places_of_tiles(np.arange(len(collection)))), TOKENS)
    ratio = (time.perf_counter() - indexed) / (indexed - start)
    size = sum(file.stat().st_size for file in (collection.path / "cells").iterdir())
    row = [len(collection), f"{ratio:.2f}×", f"{size / len(collection) / 1e3:.1f}"]
    show("Computing cells", ["Tiles", "Time ÷ indexing", "kB a tile"], [row])


class RandomVectors:
    """Stands in for the collection's model, since a vocabulary's cells do not use the tiles' vectors."""

    label, batch_size, streams = "random", 16, 1

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        return np.random.default_rng().normal(size=(len(pixels), DEFAULT_MODEL_DIM)).astype(np.float32)


def round_of(collection: pliant.Collection) -> Callable[[int], None]:
    """Return the work of one round. Each proposal stands, but for one in three."""
    review = collection.review("cover", vocabulary={"cover": WORDS}, unit="cell")
    asked = review.propose(10)

    def answer_and_ask(_: int) -> None:
        other = {"cover": WORDS[len(asked[0].item.id) % len(WORDS)]}
        review.answer({one.item.id: one.value if number % 3 else other for number, one in enumerate(asked)})
        asked[:] = review.propose(10)

    return answer_and_ask


def take_back(collection: pliant.Collection) -> None:
    while collection.review("cover").undo():
        pass


def report_rounds(folder: Path) -> None:
    searched = pliant.Collection.create(folder / "vectors.pliant")
    searched.add_vectors(np.concatenate(list(synthetic_blocks(VECTOR_COUNT, ("apparel",)))), range(VECTOR_COUNT))
    rows = []
    for side in SIDES:
        write_scene(folder / f"{side}/scene.tif", side)
        collection = pliant.Collection.create(folder / f"{side}.pliant")
        collection.encoder.load()
        with mock.patch.object(Encoder, "image_runner", lambda *_, **__: RandomVectors()):
            collection.index(folder / str(side), tile=TILE)
            calls = {SEARCH: lambda _: searched.search(plus="jeans", exact=True), "round": round_of(collection)}
        times = median_milliseconds(calls, range(ROUNDS - 1))
        take_back(collection)
        peak = time_process(sys.executable, "-m", "benchmarks.cell_speed", collection.path).peak_mb
        rows.append(
            [f"{len(collection):,}", f"{times['round']:.0f}", f"{times['round'] / times[SEARCH]:.1f}×", f"{peak:.0f}"]
        )
    show("A round of ten cells", ["Tiles", "ms", f"÷ a search of {VECTOR_COUNT:,} vectors", "Process's peak MB"], rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        report_computing(Path(folder))
        report_rounds(Path(folder))


def run_alone(path: str) -> None:
    """Do some rounds in this process, whose memory is being measured."""
    call = round_of(pliant.Collection.open(path))
    for index in range(ROUNDS):
        call(index)


if __name__ == "__main__":
    if sys.argv[1:]:
        run_alone(*sys.argv[1:])
    else:
        main()
