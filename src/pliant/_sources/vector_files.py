"""Embeddings with their ids, labels and model in .npy, .npz and Parquet files."""

import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from pliant._base.errors import PliantError, gist, listing
from pliant._base.files import writing
from pliant._base.footprints import standard
from pliant._base.model import ModelCard
from pliant._base.text import fold_header
from pliant._sources.labels import ID_COLUMNS, LabelTable
from pliant._sources.table_formats import cell_text, decode

SUFFIXES = (".npy", ".npz", ".parquet")

_VECTOR_NAMES = ("vectors", "vector", "embeddings", "embedding", "features")
_LABEL = "label:"  # begins a factor's name where the bare name would be taken for something else
_GEO = {  # with no "crs", it is longitude and latitude on WGS 84
    "version": "1.0.0",
    "primary_column": "geometry",
    "columns": {"geometry": {"encoding": "WKB", "geometry_types": ["Polygon", "MultiPolygon"]}},
}


@dataclass(frozen=True)
class VectorFile:
    vectors: Any
    ids: Sequence[str] | None = None
    labels: Mapping[str, Sequence[str | None]] = field(default_factory=dict)
    card: ModelCard | None = None
    places: tuple[Sequence[Any], Sequence[str | None]] | None = None  # corners and dates, for GeoParquet


def read_vectors(path: Path, ids: Path | None = None) -> VectorFile:
    """`ids` is a table, or a .txt file with an id on each line, in the order of the vectors."""
    reader = {".npy": _read_npy, ".npz": _read_npz, ".parquet": _read_parquet}[_suffix(path)]
    try:
        found = reader(path)
    except PliantError:
        raise
    except (OSError, ValueError, EOFError, KeyError, TypeError, zipfile.BadZipFile) as error:
        pickled = "pickle" in str(error).lower() or "python objects" in str(error).lower()
        cause = "it is not plain NumPy arrays, and Pliant loads no pickle" if pickled else gist(error)
        raise PliantError(f"Cannot read vectors from {path}: {cause}.") from error
    if ids is not None:
        found = _with_ids(found, ids)
    if found.ids is None:
        raise PliantError(f"{path} holds no ids. Give a table or text file that has one for each vector (--ids).")
    return found


def write_vectors(path: Path, content: VectorFile) -> None:
    assert content.ids is not None and content.card is not None
    suffix, model = _suffix(path), json.dumps(content.card.to_dict())
    with writing(path) as file:
        if suffix == ".npy":
            np.save(file, content.vectors)
            with writing(_sidecar(path)) as beside:
                about = {"model": content.card.to_dict(), "ids": content.ids, "labels": content.labels}
                beside.write(json.dumps(about).encode())
        elif suffix == ".npz":
            labels: dict[str, Any] = {
                _LABEL + factor: [value or "" for value in values] for factor, values in content.labels.items()
            }
            np.savez(file, vectors=content.vectors, ids=np.array(content.ids, str), model=model, **labels)
        else:
            import pyarrow as pa
            import pyarrow.parquet as pq

            columns = {"id": pa.array(content.ids, pa.string())}
            columns["vector"] = pa.FixedSizeListArray.from_arrays(content.vectors.ravel(), content.card.dim or 1)
            for factor, values in content.labels.items():
                reserved = factor in (*ID_COLUMNS, *_VECTOR_NAMES, "geometry", "date")
                columns[_LABEL * reserved + factor] = pa.array(values, pa.string())
            metadata = {"pliant.model": model}
            if content.places:
                corners, dates = content.places
                columns["date"] = pa.array(dates, pa.string()).cast(pa.date32())
                columns["geometry"] = pa.array([None if c is None else standard(c).wkb for c in corners], pa.binary())
                metadata["geo"] = json.dumps(_GEO)
            pq.write_table(pa.table(columns, metadata=metadata), file, row_group_size=16_384)


def _suffix(path: Path) -> str:
    if path.suffix.lower() not in SUFFIXES:
        raise PliantError(f"{path} is not named as a vector file is. Use {listing(SUFFIXES)}.")
    return path.suffix.lower()


def _sidecar(path: Path) -> Path:
    return path.with_suffix(".ids.json")


def _with_ids(found: VectorFile, path: Path) -> VectorFile:
    if path.suffix.lower() == ".txt":
        try:
            lines = decode(path.read_bytes(), path).splitlines()
        except OSError as error:
            raise PliantError(f"Cannot read {path}: {gist(error)}.") from error
        return replace(found, ids=[line.strip() for line in lines if line.strip()])
    labels = LabelTable.read(path)
    (ids,) = labels.table.require(labels.id_column)
    columns = {factor: labels.table.columns[factor] for factor in labels.factors}
    return replace(found, ids=[key.replace("\\", "/") for key in ids], labels={**found.labels, **columns})


def _read_npy(path: Path) -> VectorFile:
    vectors = np.load(path, mmap_mode="r")
    if not _sidecar(path).exists():
        return VectorFile(vectors)
    about = json.loads(_sidecar(path).read_bytes())
    return VectorFile(vectors, about["ids"], about["labels"], ModelCard.from_dict(about["model"]))


def _read_npz(path: Path) -> VectorFile:
    with np.load(path) as arrays:
        name = _vector_name(path, arrays.files if len(arrays.files) == 1 else [], arrays.files)
        ids = next((_texts(arrays[key]) for key in ("ids", *ID_COLUMNS) if key in arrays.files), None)
        labels = {key.removeprefix(_LABEL): _texts(arrays[key]) for key in arrays.files if key.startswith(_LABEL)}
        return VectorFile(arrays[name], ids, labels, _card(str(arrays["model"])) if "model" in arrays.files else None)


def _read_parquet(path: Path) -> VectorFile:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    with path.open("rb") as file:
        table = pq.ParquetFile(file).read()
    nested = [column.name for column in table.schema if pa.types.is_nested(column.type)]
    name = _vector_name(path, nested, table.column_names)
    if name not in nested or table[name].null_count or len(pc.unique(pc.list_value_length(table[name]))) != 1:
        raise PliantError(f"In {path}, '{name}' must hold a list of numbers in every row, all of one length.")
    vectors = pc.list_flatten(table[name]).to_numpy().reshape(len(table), -1)
    columns = {
        fold_header(key): _texts(table[key].to_pylist())
        for key in table.column_names
        if key not in nested and not key.startswith("__") and not pa.types.is_binary(table[key].type)
    }
    id_name = next((key for key in ID_COLUMNS if key in columns), None)
    ids = columns.pop(id_name) if id_name else None
    model = (table.schema.metadata or {}).get(b"pliant.model")
    labels = {key.removeprefix(_LABEL): values for key, values in columns.items()}
    return VectorFile(vectors, ids, labels, _card(model.decode()) if model else None)


def _vector_name(path: Path, candidates: list[str], names: list[str]) -> str:
    named = [name for name in names if name.lower() in _VECTOR_NAMES] or candidates
    if len(named) != 1:
        raise PliantError(
            f"Cannot tell which part of {path} holds the vectors. Call it 'vectors'; it has: {listing(names)}."
        )
    return named[0]


def _texts(values: Any) -> list[str]:
    return [cell_text(value) for value in (values.tolist() if isinstance(values, np.ndarray) else values)]


def _card(text: str) -> ModelCard:
    return ModelCard.from_dict(json.loads(text)) if text.startswith("{") else ModelCard(text)
