"""The arithmetic study against the indexing that precedes it, and the memory of uniformity at PatternNet's size."""

import sys
import tempfile
from pathlib import Path

from benchmarks.common import PLIANT, data, show, timed

_UNIFORMITY = """
import numpy as np
from pliant._base.vectors import unit_rows
from pliant._studies.arithmetic.geometry import uniformity
uniformity(unit_rows(np.random.default_rng(0).standard_normal((30_400, 768), np.float32)))
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        indexing = timed(*PLIANT, "index", data("ucm/images"), "-c", work / "c").seconds
        command = [*PLIANT, "study", "arithmetic", "-c", work / "c", "--no-tirg", "-o", work / "r.html"]
        timed(*command)  # fills the cache of text vectors
        study = timed(*command).seconds
    rows = [
        ["`pliant index`", f"{indexing:.0f}", "100%"],
        ["`pliant study arithmetic --no-tirg`", f"{study:.1f}", f"{study / indexing:.1%}"],
    ]
    show("UC Merced", ["Process", "Seconds", "Share"], rows)
    run = timed(sys.executable, "-c", _UNIFORMITY)
    print(f"\nUniformity of 30,400 vectors: {run.seconds:.1f} s, with a peak of {run.peak_mb:.0f} MB.")


if __name__ == "__main__":
    main()
