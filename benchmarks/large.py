"""Importing, opening and warm queries at 100,000 and 1,000,000 vectors, beside NumPy and a flat FAISS index."""

import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import numpy as np

import pliant
from benchmarks.common import PLIANT, median_milliseconds, show, time_process
from benchmarks.large_sets import edit_queries, write_parquet
from pliant._base.vectors import Floats, unit

SMALL = 100_000  # vectors; too few for an approximate index
MEDIUM = 300_000  # only imported and opened, to show the import's trend once it builds an index
LARGE = 1_000_000

QUERY_COUNT = 90
EXACT_QUERIES = range(0, QUERY_COUNT, 3)  # the slower searches are timed on fewer queries
FAISS_QUERIES = range(9)
TOP_K = 10  # the default number of hits
ALPHA = 3  # the default weight of the words against the example
APPROXIMATE_METHODS = ("arithmetic", "weicom", "lexicon")
PROCESS_REPEATS = 5

NUMPY = "NumPy product and top-k"
FAISS = "FAISS flat"


class Searches:
    """The same composed queries, run by Pliant and by the two baselines. Each method takes a query's index."""

    def __init__(self, collection: pliant.Collection) -> None:
        self._collection = collection
        self._queries = edit_queries(QUERY_COUNT)
        self._query_vectors = [self._compose(query) for query in self._queries]
        self._vectors = collection.vectors
        self._flat_index = faiss.IndexFlatIP(self._vectors.shape[1])
        self._flat_index.add(self._vectors)

    def with_numpy(self, index: int) -> np.ndarray:
        scores = self._vectors @ self._query_vectors[index]
        best = np.argpartition(scores, -TOP_K)[-TOP_K:]
        return best[np.argsort(-scores[best])]

    def with_faiss(self, index: int) -> object:
        return self._flat_index.search(self._query_vectors[index][None], TOP_K)

    def with_pliant(self, index: int, method: str, exact: bool = False) -> pliant.Hits:
        return self._collection.search(**self._queries[index], method=method, exact=exact)

    def _compose(self, query: dict[str, Any]) -> Floats:
        """Return the baselines' (d,) query vector: example + α (plus − minus), normalised."""
        plus = self._collection.embed_texts(query["plus"])[0]
        minus = self._collection.embed_texts(query["minus"])[0]
        return unit(query["like"] + ALPHA * (plus - minus))


def mean_milliseconds(searches: Searches, method: str) -> float:
    """Return a method's mean time, which its few hard queries raise above the median."""
    start = time.perf_counter()
    for index in range(QUERY_COUNT):
        searches.with_pliant(index, method)
    return 1000 * (time.perf_counter() - start) / QUERY_COUNT


def mean_recall(searches: Searches, method: str) -> float:
    """Return the share of a method's exact hits that its approximate search finds too, over all queries."""
    overlaps = []
    for index in range(QUERY_COUNT):
        approximate_ids = set(searches.with_pliant(index, method).ids)
        exact_ids = set(searches.with_pliant(index, method, exact=True).ids)
        overlaps.append(len(approximate_ids & exact_ids))
    return float(np.mean(overlaps) / TOP_K)


def measure_warm_queries(collection: pliant.Collection) -> list[list[str]]:
    """Return a table row for each way of searching: its median time, its ratios to the baselines, and its recall."""
    searches = Searches(collection)
    exact_calls = {
        NUMPY: searches.with_numpy,
        "Pliant, exact": partial(searches.with_pliant, method="arithmetic", exact=True),
    }
    times = median_milliseconds(exact_calls, EXACT_QUERIES)
    times |= median_milliseconds({FAISS: searches.with_faiss}, FAISS_QUERIES)
    recalls = dict.fromkeys(times, "1")
    means = dict.fromkeys(times, "")

    if len(collection) > SMALL:
        for method in APPROXIMATE_METHODS:
            name = f"Pliant, approximate, `{method}`"
            times |= median_milliseconds({name: partial(searches.with_pliant, method=method)}, range(QUERY_COUNT))
            means[name] = f"{mean_milliseconds(searches, method):.1f}"
            recalls[name] = f"{mean_recall(searches, method):.3f}"

    rows = []
    for name, milliseconds in times.items():
        ratios = [f"{milliseconds / times[baseline]:.2f}" for baseline in (NUMPY, FAISS)]
        rows.append([f"{len(collection):,}", name, f"{milliseconds:.1f}", *ratios, means[name], recalls[name]])
    return rows


def measure_processes(collection_path: Path, count: int) -> list[str]:
    """Create a collection of `count` vectors with `pliant import`, search it with `pliant search`, and return a row."""
    vectors_file = collection_path.with_name("v.parquet")
    write_parquet(vectors_file, count)
    import_run = time_process(*PLIANT, "import", "-c", collection_path, vectors_file)
    vectors_file.unlink()

    search = [*PLIANT, "search", "-c", collection_path, "--like", "0/0.jpg", "--minus", "water", "--plus", "runway"]
    time_process(*search)  # warms the caches
    search_seconds = np.median([time_process(*search).seconds for _ in range(PROCESS_REPEATS)])
    return [
        f"{count:,}",
        f"{import_run.seconds:.1f}",
        f"{1e6 * import_run.seconds / count:.0f}",
        f"{import_run.peak_mb:.0f}",
        f"{search_seconds:.2f}",
    ]


def main() -> None:
    process_rows = []
    query_rows = []
    with tempfile.TemporaryDirectory() as folder:
        for count in (SMALL, MEDIUM, LARGE):
            collection_path = Path(folder, f"{count}.pliant")
            process_rows.append(measure_processes(collection_path, count))
            if count != MEDIUM:
                query_rows += measure_warm_queries(pliant.Collection.open(collection_path))

    process_header = ["Vectors", "Import, s", "µs a vector", "Import's peak MB", "Open and answer, s"]
    show("Whole processes", process_header, process_rows)
    query_header = ["Vectors", "Way", "ms", "÷ NumPy", "÷ FAISS flat", "Mean ms", f"Recall@{TOP_K}"]
    show("Warm composed queries, medians", query_header, query_rows)


if __name__ == "__main__":
    main()
