"""As many vectors as wanted, with the spread of real ones, and composed queries for them."""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.common import data
from pliant._base.vectors import Floats, unit

_SETS = ("apparel", "ucm", "eurosat")


def real(names: tuple[str, ...] = _SETS) -> Floats:
    return unit(np.concatenate([np.load(data(name) / "vectors.npy") for name in names]).astype(np.float32))


def blocks(count: int, names: tuple[str, ...] = _SETS, seed: int = 0) -> Iterator[Floats]:
    """Each is a real vector mixed with two of the 200 after it, which are much like it, plus noise of length 0.2."""
    rng, pool = np.random.default_rng(seed), real(names)
    for start in range(0, count, 10_000):
        size = min(10_000, count - start)
        places = (rng.integers(len(pool), size=size) + rng.integers(200, size=(3, size)) * [[0], [1], [1]]) % len(pool)
        mixed = unit(np.einsum("nk,knd->nd", rng.dirichlet([1, 0.3, 0.3], size).astype(np.float32), pool[places]))
        yield unit(mixed + rng.standard_normal(mixed.shape, np.float32) * np.float32(0.2 / mixed.shape[1] ** 0.5))


def write_parquet(path: Path, count: int) -> Path:
    schema = pa.schema({"id": pa.string(), "vector": pa.list_(pa.float32(), 768)})
    with pq.ParquetWriter(path, schema, compression="none", use_dictionary=False) as file:
        for number, block in enumerate(blocks(count)):
            ids = [f"{number}/{row}.jpg" for row in range(len(block))]
            file.write_table(pa.table([ids, pa.FixedSizeListArray.from_arrays(block.ravel(), 768)], schema=schema))
    return path


def edits(count: int) -> list[dict]:
    """Real images with the words of the apparel edits and the aerial probes, a third from each."""
    rng, found = np.random.default_rng(0), []
    for name, table in (("apparel", "edits.csv"), ("ucm", "probes.csv"), ("eurosat", "probes.csv")):
        rows, labels = (
            list(csv.DictReader((data(name) / file).read_text().splitlines())) for file in (table, "labels.csv")
        )
        ids, vectors = [row["image"] for row in labels], real((name,))
        for row in (rows[place] for place in rng.integers(len(rows), size=count // 3)):
            fitting = [
                n for n, key in enumerate(ids) if key == row.get("image") or key.startswith(f"{row.get('reference')}/")
            ]
            found.append({"like": vectors[rng.choice(fitting)], "minus": row["subtract"], "plus": row["add"]})
    return found
