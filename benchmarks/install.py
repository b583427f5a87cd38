"""A fresh `make demo`, and preparing the model, beside the first release. The weights must be downloaded already."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import show, time_process

FIRST_RELEASE = "a4e1267"

_CHECKOUT = Path(__file__).parents[1]
_PREPARE = "from pliant._encoders.encoder import Encoder; Encoder.for_model('siglip-b16', 'openvino').load()"


def measure(commit: str, work: Path) -> dict[str, float]:
    """Return the figures of one commit, with an empty cache of converted models for each step."""
    copy = work / "checkout"
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", _CHECKOUT, copy], check=True)
    subprocess.run(["git", "-C", copy, "checkout", "--quiet", commit], check=True)
    os.environ["PLIANT_CACHE"] = str(work / "cache")
    demo = time_process("make", "--directory", copy, "demo", f"PYTHON={sys.executable}")
    files = [path for path in (copy / ".venv").rglob("*") if path.is_file() and not path.is_symlink()]
    shutil.rmtree(work / "cache")
    preparing = time_process(copy / ".venv/bin/python", "-c", _PREPARE)
    return {
        "The environment, MB": sum(file.stat().st_size for file in files) / 1e6,
        "`make demo`, s": demo.seconds,
        "Preparing the model, s": preparing.seconds,
        "Its peak memory, MB": preparing.peak_mb,
    }


def main() -> None:
    os.environ.pop("PYTHONPATH", None)
    figures = []
    for commit in (FIRST_RELEASE, "HEAD"):
        with tempfile.TemporaryDirectory() as work:
            figures.append(measure(commit, Path(work)))
    first, now = figures
    rows = [[name, f"{first[name]:,.1f}", f"{now[name]:,.1f}", f"{now[name] / first[name]:.2f}"] for name in first]
    show("A fresh checkout", ["Measure", "The first release", "Now", "Ratio"], rows)


if __name__ == "__main__":
    main()
