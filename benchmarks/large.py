"""Import, opening, and warm queries at 100,000 and 1,000,000 vectors, beside NumPy and FAISS flat."""

import tempfile
from pathlib import Path

import faiss
import numpy as np

import pliant
from benchmarks.common import PLIANT, in_turn, show, timed
from benchmarks.large_sets import edits, write_parquet
from pliant._base.vectors import unit

SIZES = (100_000, 300_000, 1_000_000)  # the middle one shows the import's trend, once it builds an index


def queries(collection: pliant.Collection) -> list[list[object]]:
    asked, vectors = edits(90), collection.vectors
    embed, flat = collection.embed_texts, faiss.IndexFlatIP(vectors.shape[1])
    points = [unit(edit["like"] + 3 * (embed(edit["plus"])[0] - embed(edit["minus"])[0])) for edit in asked]
    flat.add(vectors)

    def bare(number: int) -> object:
        best = np.argpartition(scores := vectors @ points[number], -10)[-10:]
        return best[np.argsort(-scores[best])]

    def search(number: int, method: str = "arithmetic", **options: object) -> pliant.Hits:
        return collection.search(**asked[number], method=method, **options)

    ways = {"NumPy product and top-k": bare, "Pliant, exact": lambda n: search(n, exact=True)}
    times = in_turn(ways, range(0, 90, 3)) | in_turn(
        {"FAISS flat": lambda n: flat.search(points[n][None], 10)}, range(9)
    )
    recalls = {}
    for method in ("arithmetic", "weicom", "lexicon") if len(vectors) > SIZES[0] else ():
        name = f"Pliant, approximate, `{method}`"
        times |= in_turn({name: lambda n, method=method: search(n, method)}, range(90))
        found = [len({*search(n, method).ids} & {*search(n, method, exact=True).ids}) for n in range(90)]
        recalls[name] = f"{np.mean(found) / 10:.3f}"
    bases = times["NumPy product and top-k"], times["FAISS flat"]
    return [
        [f"{len(vectors):,}", name, f"{t:.1f}", *(f"{t / base:.2f}" for base in bases), recalls.get(name, 1)]
        for name, t in times.items()
    ]


def main() -> None:
    whole, warm = [], []
    with tempfile.TemporaryDirectory() as folder:
        for count in SIZES:
            file, place = write_parquet(Path(folder, "v.parquet"), count), Path(folder, f"{count}.pliant")
            load = timed(*PLIANT, "import", "-c", place, file)
            file.unlink()
            command = [*PLIANT, "search", "-c", place, "--like", "0/0.jpg", "--minus", "water", "--plus", "runway"]
            seconds = np.median([timed(*command).seconds for _ in range(6)][1:])
            whole.append(
                [
                    f"{count:,}",
                    f"{load.seconds:.1f}",
                    f"{1e6 * load.seconds / count:.0f}",
                    f"{load.peak_mb:.0f}",
                    f"{seconds:.2f}",
                ]
            )
            warm += [] if count == SIZES[1] else queries(pliant.Collection.open(place))
    show("Whole processes", ["Vectors", "Import, s", "µs a vector", "Import's peak MB", "Open and answer, s"], whole)
    show("Warm composed queries, medians", ["Vectors", "Way", "ms", "÷ NumPy", "÷ FAISS flat", "Recall@10"], warm)


if __name__ == "__main__":
    main()
