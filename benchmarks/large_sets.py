"""Any number of synthetic vectors that are spread like real ones, and composed queries for them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.common import DEFAULT_MODEL_DIM, data, read_csv
from pliant._base.vectors import Floats, unit

_QUERY_FILES = {"apparel": "edits.csv", "ucm": "probes.csv", "eurosat": "probes.csv"}
_DATA_SETS = tuple(_QUERY_FILES)

_VECTORS_PER_BLOCK = 10_000
_NEIGHBOURHOOD = 200  # rows; real vectors that are this close in their file are much alike
_MIXING_CONCENTRATIONS = [1, 0.3, 0.3]  # of the Dirichlet weights: a base vector and two of its neighbours
_NOISE_LENGTH = 0.2


def real_vectors(data_sets: tuple[str, ...]) -> Floats:
    """Return the stored vectors of the data sets, one set after another, as (n, d) unit vectors."""
    vectors = np.concatenate([np.load(data(name) / "vectors.npy") for name in data_sets])
    return unit(vectors.astype(np.float32))


def synthetic_blocks(count: int, data_sets: tuple[str, ...] = _DATA_SETS, seed: int = 0) -> Iterator[Floats]:
    """Yield `count` unit vectors in blocks. Each is a real vector mixed with two that follow it closely, plus noise."""
    rng = np.random.default_rng(seed)
    real = real_vectors(data_sets)
    noise_deviation = np.float32(_NOISE_LENGTH / real.shape[1] ** 0.5)
    for start in range(0, count, _VECTORS_PER_BLOCK):
        size = min(_VECTORS_PER_BLOCK, count - start)
        base_rows = rng.integers(len(real), size=size)
        offsets = rng.integers(_NEIGHBOURHOOD, size=(len(_MIXING_CONCENTRATIONS), size))
        offsets[0] = 0  # the first ingredient is the base vector itself
        ingredients = real[(base_rows + offsets) % len(real)]  # (3, size, d)
        weights = rng.dirichlet(_MIXING_CONCENTRATIONS, size).astype(np.float32)  # (size, 3)
        mixed = unit(np.einsum("nk,knd->nd", weights, ingredients))
        yield unit(mixed + rng.standard_normal(mixed.shape, np.float32) * noise_deviation)


def write_parquet(path: Path, count: int) -> None:
    """Write `count` synthetic vectors for `pliant import`, with ids of the form BLOCK/ROW.jpg."""
    schema = pa.schema({"id": pa.string(), "vector": pa.list_(pa.float32(), DEFAULT_MODEL_DIM)})
    with pq.ParquetWriter(path, schema, compression="none", use_dictionary=False) as file:
        for block_number, block in enumerate(synthetic_blocks(count)):
            ids = [f"{block_number}/{row}.jpg" for row in range(len(block))]
            vectors = pa.FixedSizeListArray.from_arrays(block.ravel(), DEFAULT_MODEL_DIM)
            file.write_table(pa.table([ids, vectors], schema=schema))


def edit_queries(count: int, seed: int = 0) -> list[dict[str, Any]]:
    """Return the arguments of `count` searches, each with a real image's vector and the words of a real edit.

    The first third come from the apparel edits, the second from UC Merced's probes, and the last from EuroSAT's.
    The depth of the approximate search was chosen on the queries of seed 1.
    """
    rng = np.random.default_rng(seed)
    queries = []
    for name, query_file in _QUERY_FILES.items():
        edits = read_csv(data(name) / query_file)
        ids = [row["image"] for row in read_csv(data(name) / "labels.csv")]
        vectors = real_vectors((name,))
        for index in rng.integers(len(edits), size=count // len(_QUERY_FILES)):
            edit = edits[index]
            example_row = rng.choice(_example_rows(edit, ids))
            queries.append({"like": vectors[example_row], "minus": edit["subtract"], "plus": edit["add"]})
    return queries


def _example_rows(edit: dict[str, str], ids: list[str]) -> list[int]:
    """Return the rows that may serve as the example. An apparel edit names one image, and a probe names a class."""
    if "image" in edit:
        return [ids.index(edit["image"])]
    class_folder = f"{edit['reference']}/"
    return [row for row, image_id in enumerate(ids) if image_id.startswith(class_folder)]
