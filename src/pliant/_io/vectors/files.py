"""The layout of vector files, and writing embeddings with their ids, labels and model as .npy, .npz or Parquet."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from pliant._base.errors import PliantError, listing
from pliant._base.files import writing
from pliant._base.model import ModelCard
from pliant._geo.geoparquet import geometry_column
from pliant._io.tables.labels import ID_COLUMNS
from pliant._io.tables.own_columns import LABEL_PREFIX

PARQUET_SUFFIXES = (".parquet", ".geoparquet", ".gpq")
SUFFIXES = (".npy", ".npz", *PARQUET_SUFFIXES)

VECTOR_NAMES = ("vectors", "vector", "embeddings", "embedding", "features")  # of the array or column of vectors
MODEL_METADATA_KEY = "pliant.model"  # in a Parquet file's schema

_DIMENSION_COLUMN = re.compile(r"(?P<prefix>\D*)(?P<number>\d+)")  # as in A00, emb_17 or 3
_RESERVED_COLUMNS = (*ID_COLUMNS, *VECTOR_NAMES, "geometry", "date")
_ROW_GROUP_SIZE = 16_384  # rows; small enough for a reader to hold one group at a time


@dataclass(frozen=True)
class VectorFile:
    """The content of a vector file. Every sequence has one entry for each vector."""

    vectors: Any  # (n, d)
    ids: Sequence[str]
    labels: Mapping[str, Sequence[str | None]]  # by factor
    card: ModelCard
    places_and_dates: tuple[Any, Sequence[str | None]] | None = None  # the places are an array of geometries


def write_vectors(path: Path, content: VectorFile) -> None:
    """Write a vector file in the format that its suffix names."""
    suffix = vector_suffix(path)
    with writing(path) as file:
        if suffix == ".npy":
            np.save(file, content.vectors)
            _write_sidecar(sidecar(path), content)
        elif suffix == ".npz":
            _write_npz(file, content)
        else:
            _write_parquet(file, content)


def vector_suffix(path: Path) -> str:
    """Return a vector file's suffix in lower case, which must be one of `SUFFIXES`."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise PliantError(f"{path} does not have the extension of a vector file. Use {listing(SUFFIXES)}.")
    return suffix


def vector_paths(path: Path) -> list[Path]:
    """Return the files that `write_vectors` writes."""
    return [path, sidecar(path)] if vector_suffix(path) == ".npy" else [path]


def sidecar(path: Path) -> Path:
    """Return the JSON file that holds the ids, labels and model of a .npy file."""
    return path.with_suffix(".ids.json")


def _write_sidecar(path: Path, content: VectorFile) -> None:
    metadata = {"model": content.card.to_dict(), "ids": content.ids, "labels": content.labels}
    with writing(path) as file:
        file.write(json.dumps(metadata).encode())


def _write_npz(file: IO[bytes], content: VectorFile) -> None:
    label_arrays: dict[str, Any] = {}
    for factor, values in content.labels.items():
        label_arrays[LABEL_PREFIX + factor] = [value or "" for value in values]  # None would need a pickle
    model = json.dumps(content.card.to_dict())
    np.savez(file, vectors=content.vectors, ids=np.array(content.ids, str), model=model, **label_arrays)


def _write_parquet(file: IO[bytes], content: VectorFile) -> None:
    """Write Parquet, or GeoParquet if the content has footprints."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns = {
        "id": pa.array(content.ids, pa.string()),
        "vector": pa.FixedSizeListArray.from_arrays(content.vectors.ravel(), content.card.dim or 1),
    }
    for factor, values in content.labels.items():
        name = LABEL_PREFIX + factor if factor in _RESERVED_COLUMNS else factor
        columns[name] = pa.array(values, pa.string())

    metadata = {MODEL_METADATA_KEY: json.dumps(content.card.to_dict())}
    if content.places_and_dates:
        footprints, dates = content.places_and_dates
        columns["date"] = pa.array(dates, pa.string()).cast(pa.date32())
        columns["geometry"], about_geometry = geometry_column(footprints)
        metadata |= about_geometry
    pq.write_table(pa.table(columns, metadata=metadata), file, row_group_size=_ROW_GROUP_SIZE)


def numbered_columns(names: Iterable[str]) -> dict[int, str]:
    """Return the longest run of columns that differ only in a number, by that. Each may hold one dimension."""
    runs: dict[str, dict[int, str]] = defaultdict(dict)
    for name in names:
        if match := _DIMENSION_COLUMN.fullmatch(name):
            runs[match["prefix"]][int(match["number"])] = name
    return max(runs.values(), key=len, default={})
