"""What the benchmarks share: the data's place, timed processes, and their tables."""

import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pliant._encoders.privacy import import_openvino

DATA = Path(os.environ.get("PLIANT_DATA") or Path(__file__).parents[2] / "shared" / "data")
PLIANT = [sys.executable, "-m", "pliant"]

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has bytecode, which start-up depends on


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float
    output: str


def data(name: str) -> Path:
    if not (DATA / name).exists():
        sys.exit(f"This benchmark needs {DATA / name}. Set PLIANT_DATA to the folder that holds the data sets.")
    return DATA / name


# A process's peak memory starts at its parent's, so each is launched from a small one.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


def timed(*command: object) -> Run:
    """Run a whole process."""
    launch = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
    *output, measures = subprocess.run(launch, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    seconds, peak = map(float, measures.split())
    return Run(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), "\n".join(output))


def in_turn(ways: Mapping[str, Callable[[int], object]], numbers: Sequence[int]) -> dict[str, float]:
    """Each way's median milliseconds over the numbered queries, taking turns, after a round to warm up."""
    times: dict[str, list[float]] = {name: [] for name in ways}
    for number in [*numbers, *numbers]:
        for name, way in ways.items():
            start = time.perf_counter()
            way(number)
            times[name].append(1000 * (time.perf_counter() - start))
    return {name: statistics.median(own[len(numbers) :]) for name, own in times.items()}


def show(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a Markdown table under the machine's description."""
    core = import_openvino().Core()
    bfloat16 = "with" if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES") else "without"
    processor = core.get_property("CPU", "FULL_DEVICE_NAME")
    print(f"\n{title}\n{processor}, {os.cpu_count()} cores, {bfloat16} bfloat16, Python {platform.python_version()}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
