"""What the benchmarks share: finding the data sets, timing processes and calls, and printing tables."""

import csv
import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pliant._base.vectors import Floats
from pliant._encoders.privacy import import_openvino

DATA = Path(os.environ.get("PLIANT_DATA") or Path(__file__).parents[2] / "shared" / "data")
PLIANT = [sys.executable, "-m", "pliant"]
DEFAULT_MODEL_DIM = 768  # the length of the default model's vectors

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has bytecode, which start-up depends on

# A process's peak memory starts at its parent's, so each command is run by this small launcher.
# Its last line of output holds the command's seconds and peak resident memory.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""
_MAXRSS_UNITS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10  # macOS counts bytes, and Linux kilobytes


@dataclass(frozen=True)
class ProcessRun:
    """A finished process: its wall-clock time, its peak resident memory and its standard output."""

    seconds: float
    peak_mb: float
    output: str


def data(name: str) -> Path:
    """Return the path of a file or folder among the data sets, or exit if it is missing."""
    path = DATA / name
    if not path.exists():
        sys.exit(f"This benchmark needs {path}. Set PLIANT_DATA to the folder that holds the data sets.")
    return path


def ucm_files() -> list[Path]:
    """Return the 2,100 image files of UC Merced, sorted by class."""
    return sorted(data("ucm/images").glob("*/*.jpg"))


def read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write_csv(path: Path, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def row_cosines(first: Floats, second: Floats) -> Floats:
    """Return the (n,) cosines between the matching rows of two (n, d) arrays of unit vectors."""
    return np.sum(first * second, axis=1)


def time_process(*command: object) -> ProcessRun:
    """Run a command to its end and measure it. Raise CalledProcessError if it fails."""
    launch = [sys.executable, "-c", _LAUNCHER, *(str(argument) for argument in command)]
    finished = subprocess.run(launch, stdout=subprocess.PIPE, text=True, check=True)
    *output_lines, measurements = finished.stdout.splitlines()
    seconds, max_rss = measurements.split()
    return ProcessRun(float(seconds), float(max_rss) / _MAXRSS_UNITS_PER_MB, "\n".join(output_lines))


def median_milliseconds(calls: Mapping[str, Callable[[int], object]], query_indices: Sequence[int]) -> dict[str, float]:
    """Return each call's median time over the queries, after one pass over them to warm up.

    A call takes the index of a query. The calls take turns on each query, so that a change in the machine's speed
    affects them all alike.
    """
    _time_one_pass(calls, query_indices)
    times = _time_one_pass(calls, query_indices)
    return {name: statistics.median(milliseconds) for name, milliseconds in times.items()}


def _time_one_pass(
    calls: Mapping[str, Callable[[int], object]], query_indices: Sequence[int]
) -> dict[str, list[float]]:
    milliseconds: dict[str, list[float]] = {name: [] for name in calls}
    for index in query_indices:
        for name, call in calls.items():
            start = time.perf_counter()
            call(index)
            milliseconds[name].append(1000 * (time.perf_counter() - start))
    return milliseconds


def write_tiny_model(work: Path) -> Path:
    """Write the tests' tiny model under `work`, and return its folder.

    This also points the cache of all later processes into `work`, which keeps the model out of the user's cache.
    """
    os.environ["PLIANT_CACHE"] = str(work / "cache")
    model = work / "model"
    subprocess.run([sys.executable, "-m", "tests.tiny_models", model], stdout=subprocess.DEVNULL, check=True)
    return model


def show(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a Markdown table under its title and a description of the machine."""
    print(f"\n{title}\n{_describe_machine()}\n")
    rule = ["---"] * len(header)
    for row in (header, rule, *rows):
        cells = " | ".join(str(cell) for cell in row)
        print(f"| {cells} |", flush=True)


def _describe_machine() -> str:
    core = import_openvino().Core()
    processor = core.get_property("CPU", "FULL_DEVICE_NAME")
    has_bfloat16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    bfloat16 = "with bfloat16" if has_bfloat16 else "without bfloat16"
    return f"{processor}, {os.cpu_count()} cores, {bfloat16}, Python {platform.python_version()}"
