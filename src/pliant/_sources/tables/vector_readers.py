"""Reading embeddings with their ids, labels and model, a batch at a time.

Parquet, and .npy with its ids in a .txt file, are never held whole. The other forms hold their ids, or all.
"""

import json
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from pliant._base.errors import PliantError, gist, listing
from pliant._base.model import ModelCard
from pliant._base.text import fold_header
from pliant._sources.tables.formats import cell_text, decode
from pliant._sources.tables.labels import ID_COLUMNS, LabelTable
from pliant._sources.tables.vector_files import LABEL, VECTOR_NAMES, sidecar, vector_suffix

_BATCH = 4096
_SMALL_LIST = 2**20  # bytes; a longer .txt file of ids must be UTF-8, since its encoding cannot be guessed line by line


@dataclass(frozen=True)
class Rows:
    vectors: Any
    ids: Any = None
    labels: Mapping[str, Sequence[Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Incoming:
    card: ModelCard | None
    count: int
    batches: Iterable[Rows]


def read_vectors(path: Path, ids: Path | None = None) -> Incoming:
    """`ids` is a table, or a .txt file with an id on each line, in the order of the vectors."""
    reader = {".npy": _read_npy, ".npz": _read_npz, ".parquet": _read_parquet}[vector_suffix(path)]
    with _explaining(path):
        found = reader(path)
    batches = found.batches
    if ids is not None:
        with _explaining(ids, "ids"):
            batches = _with_ids(batches, *_read_ids(ids, found.count))

    def checked() -> Iterator[Rows]:
        with _explaining(path):
            for rows in batches:
                if rows.ids is None:
                    raise PliantError(
                        f"{path} holds no ids. Give a table or text file that has one for each vector (--ids)."
                    )
                yield rows

    return Incoming(found.card, found.count, checked())


@contextmanager
def _explaining(path: Path, what: str = "vectors") -> Iterator[None]:
    try:
        yield
    except PliantError:
        raise
    except (OSError, ValueError, EOFError, KeyError, TypeError, zipfile.BadZipFile) as error:
        pickled = "pickle" in str(error).lower() or "python objects" in str(error).lower()
        cause = "it is not plain NumPy arrays, and Pliant loads no pickle" if pickled else gist(error)
        raise PliantError(f"Cannot read {what} from {path}: {cause}.") from error


def _read_ids(path: Path, count: int) -> tuple[Iterable[str], Mapping[str, Iterable[Any]]]:
    def lines() -> Iterator[str]:
        if path.stat().st_size <= _SMALL_LIST:
            yield from filter(None, map(str.strip, decode(path.read_bytes(), path).splitlines()))
        else:
            with path.open(encoding="utf-8-sig") as file:
                yield from filter(None, map(str.strip, file))

    if path.suffix.lower() == ".txt":
        require_count(count, sum(1 for _ in lines()))
        return lines(), {}
    labels = LabelTable.read(path)
    (ids,) = labels.table.require(labels.id_column)
    require_count(count, len(ids))
    return [key.replace("\\", "/") for key in ids], {factor: labels.table.columns[factor] for factor in labels.factors}


def require_count(vectors: int, others: int, what: str = "ids") -> None:
    if vectors != others:
        raise PliantError(f"There are {vectors:,} vectors and {others:,} {what}. Give one for each vector.")


def _with_ids(batches: Iterable[Rows], ids: Iterable[str], labels: Mapping[str, Iterable[Any]]) -> Iterator[Rows]:
    keys, columns = iter(ids), {factor: iter(values) for factor, values in labels.items()}
    for rows in batches:
        own = {factor: list(islice(values, len(rows.vectors))) for factor, values in columns.items()}
        yield Rows(rows.vectors, list(islice(keys, len(rows.vectors))), {**rows.labels, **own})


def _read_npy(path: Path) -> Incoming:
    """The file is mapped anew for each batch, so that the pages already read are let go."""
    count = len(np.load(path, mmap_mode="r"))
    batches = (Rows(np.array(np.load(path, mmap_mode="r")[at : at + _BATCH])) for at in range(0, count, _BATCH))
    if not sidecar(path).exists():
        return Incoming(None, count, batches)
    about = json.loads(sidecar(path).read_bytes())
    require_count(count, len(about["ids"]))
    return Incoming(ModelCard.from_dict(about["model"]), count, _with_ids(batches, about["ids"], about["labels"]))


def _read_npz(path: Path) -> Incoming:
    with np.load(path) as arrays:
        vectors = arrays[_vector_name(path, arrays.files if len(arrays.files) == 1 else [], arrays.files)]
        ids = next((_texts(arrays[key]) for key in ("ids", *ID_COLUMNS) if key in arrays.files), None)
        labels = {key.removeprefix(LABEL): _texts(arrays[key]) for key in arrays.files if key.startswith(LABEL)}
        card = _card(str(arrays["model"])) if "model" in arrays.files else None
    return Incoming(card, len(vectors), [Rows(vectors, ids, labels)])


def _read_parquet(path: Path) -> Incoming:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    with path.open("rb") as file:
        schema, count = (whole := pq.ParquetFile(file)).schema_arrow, whole.metadata.num_rows
    nested = [column.name for column in schema if pa.types.is_nested(column.type)]
    name = _vector_name(path, nested, schema.names)
    plain = [
        c.name
        for c in schema
        if c.name not in nested and not c.name.startswith("__") and not pa.types.is_binary(c.type)
    ]

    def batches() -> Iterator[Rows]:
        with path.open("rb") as file:
            for batch in pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False).iter_batches(
                _BATCH, use_threads=False
            ):
                lists = batch[name]
                if name not in nested or lists.null_count or len(pc.unique(pc.list_value_length(lists))) != 1:
                    raise PliantError(
                        f"In {path}, '{name}' must hold a list of numbers in every row, all of one length."
                    )
                columns = {fold_header(key): _texts(batch[key].to_pylist()) for key in plain}
                ids = columns.pop(next((key for key in ID_COLUMNS if key in columns), ""), None)
                vectors = pc.list_flatten(lists).to_numpy(zero_copy_only=False).reshape(len(batch), -1)
                yield Rows(vectors, ids, {key.removeprefix(LABEL): values for key, values in columns.items()})

    model = (schema.metadata or {}).get(b"pliant.model")
    return Incoming(_card(model.decode()) if model else None, count, batches())


def _vector_name(path: Path, candidates: list[str], names: list[str]) -> str:
    named = [name for name in names if name.lower() in VECTOR_NAMES] or candidates
    if len(named) != 1:
        raise PliantError(
            f"Cannot tell which part of {path} holds the vectors. Call it 'vectors'; it has: {listing(names)}."
        )
    return named[0]


def _texts(values: Any) -> list[str]:
    return [cell_text(value) for value in (values.tolist() if isinstance(values, np.ndarray) else values)]


def _card(text: str) -> ModelCard:
    return ModelCard.from_dict(json.loads(text)) if text.startswith("{") else ModelCard(text)
