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


def time_indexing(images: Path, collection: Path) -> ProcessRun:
    return time_process(*PLIANT, "index", images, "-c", collection)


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
    collection = work / "c.pliant"

    # ONNX Runtime and Pliant each convert the model once, which is left out of the times.
    time_process(*BASELINES, "export", images, work)
    time_indexing(single_image, work / "warm.pliant")

    with_transformers = measure_baseline("transformers", images, work)
    first_run = time_indexing(images, collection)
    with_onnx = measure_baseline("onnx", images, work)
    second_run = time_indexing(images, collection)
    start_up_seconds = time_indexing(single_image, work / "single.pliant").seconds
    vectors = pliant.Collection.open(collection).vectors
    with_pliant = Measurement(first_run, first_run.seconds - start_up_seconds, vectors)

    rows = [
        table_row("transformers, float32, batches of 32", with_transformers, reference=with_transformers),
        table_row("ONNX Runtime, float32", with_onnx, reference=with_transformers),
        table_row("`pliant index`", with_pliant, reference=with_transformers),
    ]
    header = ["Way", "Whole process, s", "Speed-up", "Images/s after start-up", "Peak MB", "Worst cosine"]
    show(f"Indexing {file_count} UC Merced files", header, rows)
    share = second_run.seconds / first_run.seconds
    print(f"\nAgain, with nothing changed: {second_run.seconds:.2f} s, {share:.1%} of the first run.")


def main() -> None:
    file_count = int(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_FILE_COUNT
    with tempfile.TemporaryDirectory() as folder:
        report_indexing(Path(folder), file_count)


if __name__ == "__main__":
    main()
