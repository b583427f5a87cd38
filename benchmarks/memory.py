"""Peak memory of `pliant index` as the folder grows, with a tiny model so that growth would show."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.common import PLIANT, show, timed


def main() -> None:
    rng, rows = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        os.environ["PLIANT_CACHE"] = str(work / "cache")
        timed(sys.executable, "-m", "tests.tiny_models", work / "model")
        written = 0
        for count in (2, 2_000, 20_000):  # the first run converts the model, and is dropped
            for number in range(written, count):
                path = work / "images" / str(number // 1000) / f"{number}.jpg"
                path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(rng.integers(256, size=(64, 64, 3), dtype=np.uint8)).save(path)
            written = count
            run = timed(*PLIANT, "index", work / "images", "-c", work / f"{count}.pliant", "--model", work / "model")
            rows.append((count, run))
    table = [
        [f"{count:,}", f"{run.seconds:.1f}", f"{run.peak_mb:.0f}", f"{run.peak_mb / rows[1][1].peak_mb:.2f}×"]
        for count, run in rows[1:]
    ]
    show("Indexing with a tiny model", ["Files", "Seconds", "Peak MB", "Against 2,000"], table)


if __name__ == "__main__":
    main()
