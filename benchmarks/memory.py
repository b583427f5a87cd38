"""Peak memory of `pliant index` as the folder grows, with a tiny model so that any growth would show."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.common import PLIANT, ProcessRun, show, time_process, write_tiny_model

WARM_UP_FILE_COUNT = 2  # for a first run, which converts the model and is not reported
FILE_COUNTS = (2_000, 20_000)
FILES_PER_FOLDER = 1000
IMAGE_SHAPE = (64, 64, 3)


def write_noise_images(folder: Path, numbers: range, rng: np.random.Generator) -> None:
    for number in numbers:
        path = folder / str(number // FILES_PER_FOLDER) / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=IMAGE_SHAPE, dtype=np.uint8)).save(path)


def index_growing_folder(work: Path) -> dict[int, ProcessRun]:
    """Grow a folder to each number of files, index it into a new collection each time, and return the runs."""
    model = write_tiny_model(work)
    images = work / "images"
    rng = np.random.default_rng(0)
    runs = {}
    written = 0
    for count in (WARM_UP_FILE_COUNT, *FILE_COUNTS):
        write_noise_images(images, range(written, count), rng)
        written = count
        runs[count] = time_process(*PLIANT, "index", images, "-c", work / f"{count}.pliant", "--model", model)
    return runs


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        runs = index_growing_folder(Path(folder))

    smallest = FILE_COUNTS[0]
    rows = []
    for count in FILE_COUNTS:
        run = runs[count]
        growth = run.peak_mb / runs[smallest].peak_mb
        rows.append([f"{count:,}", f"{run.seconds:.1f}", f"{run.peak_mb:.0f}", f"{growth:.2f}×"])
    show("Indexing with a tiny model", ["Files", "Seconds", "Peak MB", f"Against {smallest:,}"], rows)


if __name__ == "__main__":
    main()
