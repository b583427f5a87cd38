"""A whole `pliant search` process with words it has never seen, against importing torch."""

import random
import statistics
import string
import sys
import tempfile
from pathlib import Path

import numpy as np

import pliant
from benchmarks.common import PLIANT, show, timed


def main(repeats: int = 7) -> None:
    with tempfile.TemporaryDirectory() as name:
        collection = pliant.Collection.create(Path(name, "c.pliant"))
        collection.add_vectors(np.random.default_rng(0).normal(size=(2100, 768)), ids=map(str, range(2100)))
        search = [*PLIANT, "search", "-c", collection.path, "--like", "0"]
        ways: dict[str, list[float]] = {}
        for _ in range(repeats + 1):  # the first round warms the disk cache, and is dropped
            minus, plus = ("".join(random.choices(string.ascii_lowercase, k=12)) for _ in range(2))
            for way, command in (
                ('`python -c "import torch"`', [sys.executable, "-c", "import torch"]),
                ("`pliant search`, new words", [*search, "--minus", minus, "--plus", plus]),
                ("`pliant search`, cached words", [*search, "--minus", minus, "--plus", plus]),
            ):
                ways.setdefault(way, []).append(timed(*command).seconds)
    medians = {way: statistics.median(seconds[1:]) for way, seconds in ways.items()}
    torch = next(iter(medians.values()))
    rows = [[way, f"{seconds:.2f}", f"{seconds / torch:.2f}"] for way, seconds in medians.items()]
    show(f"Whole processes, median of {repeats}", ["Process", "Seconds", "Against importing torch"], rows)


if __name__ == "__main__":
    main()
