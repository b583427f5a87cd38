"""The time of a whole `pliant search` process, with new words and with cached ones, beside that of importing torch."""

import random
import statistics
import string
import sys
import tempfile
from pathlib import Path

import numpy as np

import pliant
from benchmarks.common import DEFAULT_MODEL_DIM, PLIANT, show, time_process

VECTOR_COUNT = 2100  # as many as UC Merced has
IMPORT_TORCH = '`python -c "import torch"`'


def random_word() -> str:
    """Return a word that no cache of text vectors holds yet."""
    return "".join(random.choices(string.ascii_lowercase, k=12))


def time_one_round(collection_path: Path) -> dict[str, float]:
    """Return the seconds of each process. The same search runs twice, so that the second finds its words cached."""
    words = ["--minus", random_word(), "--plus", random_word()]
    search = [*PLIANT, "search", "-c", collection_path, "--like", "0", *words]
    return {
        IMPORT_TORCH: time_process(sys.executable, "-c", "import torch").seconds,
        "`pliant search`, new words": time_process(*search).seconds,
        "`pliant search`, cached words": time_process(*search).seconds,
    }


def main(repeats: int = 7) -> None:
    with tempfile.TemporaryDirectory() as folder:
        collection = pliant.Collection.create(Path(folder, "c.pliant"))
        vectors = np.random.default_rng(0).normal(size=(VECTOR_COUNT, DEFAULT_MODEL_DIM))
        collection.add_vectors(vectors, ids=[str(row) for row in range(VECTOR_COUNT)])
        time_one_round(collection.path)  # warms the disk cache
        rounds = [time_one_round(collection.path) for _ in range(repeats)]

    medians = {}
    for name in rounds[0]:
        medians[name] = statistics.median(seconds[name] for seconds in rounds)
    rows = [[name, f"{median:.2f}", f"{median / medians[IMPORT_TORCH]:.2f}"] for name, median in medians.items()]
    show(f"Whole processes, median of {repeats}", ["Process", "Seconds", "Against importing torch"], rows)


if __name__ == "__main__":
    main()
