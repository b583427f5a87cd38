"""Indexing UC Merced files end to end, against a plain transformers loop and ONNX Runtime."""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import pliant
from benchmarks.common import PLIANT, data, show, timed
from pliant._base.vectors import unit


def main(count: int = 500) -> None:
    files = sorted(data("ucm/images").glob("*/*.jpg"))
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        images, single = work / "images", work / "single"
        for folder, size in ((images, count), (single, 1)):
            folder.mkdir()
            for place in np.linspace(0, len(files) - 1, size).astype(int):
                shutil.copy(files[place], folder)
        baseline = [sys.executable, "-m", "benchmarks.baselines"]
        timed(*baseline, "export", images, work)  # one-time conversions are left out for both
        timed(*PLIANT, "index", single, "-c", work / "warm.pliant")

        plain = timed(*baseline, "transformers", images, work)
        ours = timed(*PLIANT, "index", images, "-c", work / "c.pliant")
        onnx = timed(*baseline, "onnx", images, work)
        again = timed(*PLIANT, "index", images, "-c", work / "c.pliant")
        start_up = timed(*PLIANT, "index", single, "-c", work / "single.pliant").seconds

        reference = unit(np.load(work / "transformers.npy"))
        ways = [
            ("transformers, float32, batches of 32", plain, float(plain.output), reference),
            ("ONNX Runtime, float32", onnx, float(onnx.output), unit(np.load(work / "onnx.npy"))),
            ("`pliant index`", ours, ours.seconds - start_up, pliant.Collection.open(work / "c.pliant").vectors),
        ]
        rows = [
            [
                way,
                f"{run.seconds:.1f}",
                f"{plain.seconds / run.seconds:.2f}×",
                f"{count / loop:.2f}",
                f"{run.peak_mb:,.0f}",
                f"{np.sum(vectors * reference, axis=1).min():.5f}",
            ]
            for way, run, loop, vectors in ways
        ]
    header = ["Way", "Whole process, s", "Speed-up", "Images/s after start-up", "Peak MB", "Worst cosine"]
    show(f"Indexing {count} UC Merced files", header, rows)
    print(f"\nAgain, with nothing changed: {again.seconds:.2f} s, {again.seconds / ours.seconds:.1%} of the first run.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
