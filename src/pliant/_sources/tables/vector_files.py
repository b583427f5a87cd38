"""Writing embeddings with their ids, labels and model as .npy, .npz and Parquet files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pliant._base.errors import PliantError, listing
from pliant._base.files import writing
from pliant._base.footprints import standard
from pliant._base.model import ModelCard
from pliant._sources.tables.labels import ID_COLUMNS

SUFFIXES = (".npy", ".npz", ".parquet")

VECTOR_NAMES = ("vectors", "vector", "embeddings", "embedding", "features")
LABEL = "label:"  # begins a factor's name where the bare name would be taken for something else
_GEO = {  # with no "crs", it is longitude and latitude on WGS 84
    "version": "1.0.0",
    "primary_column": "geometry",
    "columns": {"geometry": {"encoding": "WKB", "geometry_types": ["Polygon", "MultiPolygon"]}},
}


@dataclass(frozen=True)
class VectorFile:
    vectors: Any
    ids: Sequence[str]
    labels: Mapping[str, Sequence[str | None]]
    card: ModelCard
    places: tuple[Sequence[Any], Sequence[str | None]] | None = None  # corners and dates, for GeoParquet


def write_vectors(path: Path, content: VectorFile) -> None:
    suffix, model = vector_suffix(path), json.dumps(content.card.to_dict())
    with writing(path) as file:
        if suffix == ".npy":
            np.save(file, content.vectors)
            with writing(sidecar(path)) as beside:
                about = {"model": content.card.to_dict(), "ids": content.ids, "labels": content.labels}
                beside.write(json.dumps(about).encode())
        elif suffix == ".npz":
            labels: dict[str, Any] = {
                LABEL + factor: [value or "" for value in values] for factor, values in content.labels.items()
            }
            np.savez(file, vectors=content.vectors, ids=np.array(content.ids, str), model=model, **labels)
        else:
            import pyarrow as pa
            import pyarrow.parquet as pq

            columns = {"id": pa.array(content.ids, pa.string())}
            columns["vector"] = pa.FixedSizeListArray.from_arrays(content.vectors.ravel(), content.card.dim or 1)
            for factor, values in content.labels.items():
                reserved = factor in (*ID_COLUMNS, *VECTOR_NAMES, "geometry", "date")
                columns[LABEL * reserved + factor] = pa.array(values, pa.string())
            metadata = {"pliant.model": model}
            if content.places:
                corners, dates = content.places
                columns["date"] = pa.array(dates, pa.string()).cast(pa.date32())
                columns["geometry"] = pa.array([None if c is None else standard(c).wkb for c in corners], pa.binary())
                metadata["geo"] = json.dumps(_GEO)
            pq.write_table(pa.table(columns, metadata=metadata), file, row_group_size=16_384)


def vector_suffix(path: Path) -> str:
    if path.suffix.lower() not in SUFFIXES:
        raise PliantError(f"{path} is not named as a vector file is. Use {listing(SUFFIXES)}.")
    return path.suffix.lower()


def sidecar(path: Path) -> Path:
    return path.with_suffix(".ids.json")
