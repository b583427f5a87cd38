"""What the benchmarks share: the data's place, timed processes, and their tables."""

import os
import platform
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pliant._encoders.privacy import import_openvino

DATA = Path(os.environ.get("PLIANT_DATA") or Path(__file__).parents[2] / "shared" / "data")
PLIANT = [sys.executable, "-m", "pliant"]


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float
    output: str


def data(name: str) -> Path:
    if not (DATA / name).exists():
        sys.exit(f"This benchmark needs {DATA / name}. Set PLIANT_DATA to the folder that holds the data sets.")
    return DATA / name


def timed(*command: object) -> Run:
    """Run a whole process."""
    start = time.perf_counter()
    with subprocess.Popen([str(part) for part in command], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    peak_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Run(time.perf_counter() - start, peak_mb, output)


def show(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a Markdown table under the machine's description."""
    core = import_openvino().Core()
    bfloat16 = "with" if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES") else "without"
    processor = core.get_property("CPU", "FULL_DEVICE_NAME")
    print(f"\n{title}\n{processor}, {os.cpu_count()} cores, {bfloat16} bfloat16, Python {platform.python_version()}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
