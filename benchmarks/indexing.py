"""Indexing UC Merced files end to end, beside a plain transformers loop and ONNX Runtime.

python -m benchmarks.indexing [NUMBER_OF_FILES]
"""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import pliant
from benchmarks.common import PLIANT, ProcessRun, row_cosines, show, time_process, ucm_files
from pliant._base.vectors import Floats, unit

DEFAULT_FILE_COUNT = 300
BASELINES = [sys.executable, "-m", "benchmarks.indexing_baselines"]


class Measurement(NamedTuple):
    """One way of embedding the files: its process, the seconds that it took after start-up, and its unit vectors."""

    run: ProcessRun
    embedding_seconds: float
    vectors: Floats


def copy_sample(folder: Path, count: int) -> Path:
    """Copy evenly spaced files of UC Merced into a new folder, and return the folder."""
    files = ucm_files()
    folder.mkdir()
    for index in np.linspace(0, len(files) - 1, count).astype(int):
        shutil.copy(files[index], folder)
    return folder


def time_indexing(images: Path, collection: Path, *options: str) -> ProcessRun:
    return time_process(*PLIANT, "index", images, "-c", collection, *options)


def measure_pliant(images: Path, single_image: Path, collection: Path, *options: str) -> Measurement:
    """The first run prepares the model, which is left out of the times. The second shows the time to start."""
    for name in ("warm", "single"):
        start_up = time_indexing(single_image, collection.with_suffix(f".{name}"), *options)
    run = time_indexing(images, collection, *options)
    return Measurement(run, run.seconds - start_up.seconds, pliant.Collection.open(collection).vectors)


def measure_baseline(name: str, images: Path, work: Path) -> Measurement:
    run = time_process(*BASELINES, name, images, work)
    return Measurement(run, float(run.output), unit(np.load(work / f"{name}.npy")))


def table_row(name: str, measurement: Measurement, reference: Measurement) -> list[str]:
    run = measurement.run
    return [
        name,
        f"{run.seconds:.1f}",
        f"{reference.run.seconds / run.seconds:.2f}×",
        f"{len(measurement.vectors) / measurement.embedding_seconds:.2f}",
        f"{run.peak_mb:,.0f}",
        f"{row_cosines(measurement.vectors, reference.vectors).min():.5f}",
    ]


def report_indexing(work: Path, file_count: int) -> None:
    images = copy_sample(work / "images", file_count)
    single_image = copy_sample(work / "single", 1)
    time_process(*BASELINES, "export", images, work)

    with_transformers = measure_baseline("transformers", images, work)
    exact = measure_pliant(images, single_image, work / "exact.pliant")
    with_onnx = measure_baseline("onnx", images, work)
    fast = measure_pliant(images, single_image, work / "fast.pliant", "--fast")
    second_run = time_indexing(images, work / "exact.pliant")

    rows = [
        table_row("transformers, float32, batches of 32", with_transformers, reference=with_transformers),
        table_row("ONNX Runtime, float32", with_onnx, reference=with_transformers),
        table_row("`pliant index`", exact, reference=with_transformers),
        table_row("`pliant index --fast`", fast, reference=with_transformers),
    ]
    header = ["Way", "Whole process, s", "Speed-up", "Images/s after start-up", "Peak MB", "Worst cosine"]
    show(f"Indexing {file_count} UC Merced files", header, rows)
    share = second_run.seconds / exact.run.seconds
    print(f"\nAgain, with nothing changed: {second_run.seconds:.2f} s, {share:.1%} of the first run.")


def main() -> None:
    file_count = int(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_FILE_COUNT
    with tempfile.TemporaryDirectory() as folder:
        report_indexing(Path(folder), file_count)


if __name__ == "__main__":
    main()
