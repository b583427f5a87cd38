"""Reading embeddings with their ids, labels and model, a batch at a time.

A Parquet file, and a .npy file with its ids in a .txt file, are never in memory whole. A .npy file with its ids in
a table or a sidecar needs room for the ids, and a .npz file for everything.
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
from pliant._sources.tables.own_columns import LABEL_PREFIX
from pliant._sources.tables.vector_files import MODEL_METADATA_KEY, VECTOR_NAMES, sidecar, vector_suffix

_BATCH_SIZE = 4096  # vectors
_MAX_SMALL_ID_FILE_BYTES = (
    2**20
)  # bytes; a longer .txt file of ids must be UTF-8, since its encoding cannot be guessed line by line
_PARQUET_BUFFER_BYTES = 2**20


@dataclass(frozen=True)
class VectorBatch:
    """A batch of vectors, with an id and a label of each factor for every one."""

    vectors: Any  # (n, d)
    ids: Any = None  # None if the file has none
    labels: Mapping[str, Sequence[Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class VectorStream:
    """A vector file that is ready to be imported. Its batches can be iterated once."""

    card: ModelCard | None  # None if the file does not name its model
    count: int  # of vectors
    batches: Iterable[VectorBatch]


def read_vectors(path: Path, ids: Path | None = None) -> VectorStream:
    """Open a .npy, .npz or Parquet file of vectors.

    `ids` is a labels table, or a .txt file with an id on each line, in the order of the vectors. It overrides any
    ids in the file itself.
    """
    readers = {".npy": _read_npy, ".npz": _read_npz, ".parquet": _read_parquet}
    reader = readers[vector_suffix(path)]
    with _translate_read_errors(path):
        content = reader(path)

    batches = content.batches
    if ids is not None:
        with _translate_read_errors(ids, "ids"):
            given_ids, given_labels = _read_ids(ids, content.count)
            batches = _attach_ids(batches, given_ids, given_labels)
    return VectorStream(content.card, content.count, _checked_batches(batches, path))


def require_count(vectors: int, others: int, what: str = "ids") -> None:
    """Raise an error unless there are as many ids, or `what` else, as vectors."""
    if vectors != others:
        raise PliantError(f"There are {vectors:,} vectors and {others:,} {what}. Give one for each vector.")


@contextmanager
def _translate_read_errors(path: Path, what: str = "vectors") -> Iterator[None]:
    """Turn the errors of NumPy, Arrow and the file system into a `PliantError` that names the file."""
    try:
        yield
    except PliantError:
        raise
    except (OSError, ValueError, EOFError, KeyError, TypeError, zipfile.BadZipFile) as error:
        message = str(error).lower()
        is_pickle = "pickle" in message or "python objects" in message
        cause = "it is not plain NumPy arrays, and Pliant loads no pickle" if is_pickle else gist(error)
        raise PliantError(f"Cannot read {what} from {path}: {cause}.") from error


def _checked_batches(batches: Iterable[VectorBatch], path: Path) -> Iterator[VectorBatch]:
    """Yield the batches, each of which must have ids. They are read lazily, so reading can still fail here."""
    with _translate_read_errors(path):
        for rows in batches:
            if rows.ids is None:
                raise PliantError(
                    f"{path} holds no ids. Give a table or text file that has one for each vector (--ids)."
                )
            yield rows


def _read_ids(path: Path, count: int) -> tuple[Iterable[str], Mapping[str, Iterable[Any]]]:
    """Return the `count` ids in a text file or a table, and the table's other columns as labels."""
    if path.suffix.lower() == ".txt":
        require_count(count, sum(1 for _ in _id_lines(path)))
        return _id_lines(path), {}

    label_table = LabelTable.read(path)
    (cells,) = label_table.table.require(label_table.id_column)
    require_count(count, len(cells))
    ids = [cell.replace("\\", "/") for cell in cells]
    labels = {factor: label_table.table.columns[factor] for factor in label_table.factors}
    return ids, labels


def _id_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a text file that are not blank, stripped. A large file is streamed."""
    if path.stat().st_size <= _MAX_SMALL_ID_FILE_BYTES:
        yield from _non_blank(decode(path.read_bytes(), path).splitlines())
    else:
        with path.open(encoding="utf-8-sig") as file:
            yield from _non_blank(file)


def _non_blank(lines: Iterable[str]) -> Iterator[str]:
    return filter(None, map(str.strip, lines))


def _attach_ids(
    batches: Iterable[VectorBatch], ids: Iterable[str], labels: Mapping[str, Iterable[Any]]
) -> Iterator[VectorBatch]:
    """Yield each batch with its share of these ids and labels, which override those that it has."""
    remaining_ids = iter(ids)
    remaining_labels = {factor: iter(values) for factor, values in labels.items()}
    for rows in batches:
        count = len(rows.vectors)
        batch_labels = dict(rows.labels)
        for factor, values in remaining_labels.items():
            batch_labels[factor] = list(islice(values, count))
        yield VectorBatch(rows.vectors, list(islice(remaining_ids, count)), batch_labels)


def _read_npy(path: Path) -> VectorStream:
    count = len(np.load(path, mmap_mode="r"))
    batches = _npy_batches(path, count)
    if not sidecar(path).exists():
        return VectorStream(None, count, batches)
    metadata = json.loads(sidecar(path).read_bytes())
    ids = _as_column(metadata["ids"], "ids")
    labels = {factor: _as_column(values, factor) for factor, values in metadata["labels"].items()}
    require_count(count, len(ids))
    card = ModelCard.from_dict(metadata["model"])
    return VectorStream(card, count, _attach_ids(batches, ids, labels))


def _npy_batches(path: Path, count: int) -> Iterator[VectorBatch]:
    for start in range(0, count, _BATCH_SIZE):
        # The file is mapped anew for each batch, so that the pages already read are released.
        vectors = np.array(np.load(path, mmap_mode="r")[start : start + _BATCH_SIZE])
        yield VectorBatch(vectors)


def _read_npz(path: Path) -> VectorStream:
    with np.load(path) as arrays:
        names = arrays.files
        vectors = arrays[_find_vector_name(path, names, fallbacks=names)]

        id_name = next((name for name in ("ids", *ID_COLUMNS) if name in names), None)
        ids = None if id_name is None else _to_texts(arrays[id_name].tolist(), id_name)

        labels = {}
        for name in names:
            if name.startswith(LABEL_PREFIX):
                labels[name.removeprefix(LABEL_PREFIX)] = _to_texts(arrays[name].tolist(), name)

        card = _parse_card(str(arrays["model"])) if "model" in names else None
    return VectorStream(card, len(vectors), [VectorBatch(vectors, ids, labels)])


def _read_parquet(path: Path) -> VectorStream:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with path.open("rb") as file:
        parquet = pq.ParquetFile(file)
        schema = parquet.schema_arrow
        count = parquet.metadata.num_rows

    nested_columns = [column.name for column in schema if pa.types.is_nested(column.type)]
    vector_column = _find_vector_name(path, schema.names, fallbacks=nested_columns)

    text_columns = []
    for column in schema:
        is_frame_index = column.name.startswith("__")  # as pandas names it
        if column.name not in nested_columns and not is_frame_index and not pa.types.is_binary(column.type):
            text_columns.append(column.name)

    model = (schema.metadata or {}).get(MODEL_METADATA_KEY.encode())
    card = _parse_card(model.decode()) if model else None
    return VectorStream(card, count, _parquet_batches(path, vector_column, text_columns))


def _parquet_batches(path: Path, vector_column: str, text_columns: list[str]) -> Iterator[VectorBatch]:
    """Yield a Parquet file's batches. One of `text_columns` may hold the ids, and the rest are labels."""
    import pyarrow.parquet as pq

    with path.open("rb") as file:
        parquet = pq.ParquetFile(file, buffer_size=_PARQUET_BUFFER_BYTES, pre_buffer=False)
        for batch in parquet.iter_batches(_BATCH_SIZE, use_threads=False):
            vectors = _to_matrix(batch[vector_column], path, vector_column)
            columns = {fold_header(name): _to_texts(batch[name].to_pylist(), name) for name in text_columns}
            id_column = next((name for name in ID_COLUMNS if name in columns), "")
            ids = columns.pop(id_column, None)
            labels = {name.removeprefix(LABEL_PREFIX): values for name, values in columns.items()}
            yield VectorBatch(vectors, ids, labels)


def _to_matrix(lists: Any, path: Path, column_name: str) -> Any:
    """Return an Arrow array of n lists, each of length d, as an (n, d) NumPy array."""
    import pyarrow as pa
    import pyarrow.compute as pc

    has_list_in_every_row = pa.types.is_nested(lists.type) and not lists.null_count
    if not has_list_in_every_row or len(pc.unique(pc.list_value_length(lists))) != 1:
        raise PliantError(f"In {path}, '{column_name}' must hold a list of numbers in every row, all of one length.")
    values = pc.list_flatten(lists).to_numpy(zero_copy_only=False)
    return values.reshape(len(lists), -1)


def _find_vector_name(path: Path, names: list[str], fallbacks: list[str]) -> str:
    """Return the one array or column that is named as vectors are, or else the only one in `fallbacks`."""
    candidates = [name for name in names if name.lower() in VECTOR_NAMES] or fallbacks
    if len(candidates) != 1:
        raise PliantError(
            f"Cannot tell which part of {path} holds the vectors. Call it 'vectors'; it has: {listing(names)}."
        )
    return candidates[0]


def _to_texts(values: Any, name: str) -> list[str]:
    return [cell_text(value) for value in _as_column(values, name)]


def _as_column(values: Any, name: str) -> list[Any]:
    """Refuse a single value in place of a list. A string would otherwise be read letter by letter."""
    if not isinstance(values, list):
        raise ValueError(f"'{name}' must be a list, with a value for each vector")
    return values


def _parse_card(text: str) -> ModelCard:
    """Return the model that a file gives either as a JSON card or as a bare name."""
    if text.startswith("{"):
        return ModelCard.from_dict(json.loads(text))
    return ModelCard(text)
