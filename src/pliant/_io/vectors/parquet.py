"""Reading embeddings from a Parquet or GeoParquet file, or from a folder of them, with their places and dates."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pliant._base.dates import as_day
from pliant._base.errors import PliantError, gist
from pliant._base.model import ModelCard
from pliant._base.text import fold_header
from pliant._geo.geoparquet import GeometryColumn
from pliant._geo.projections import to_degrees
from pliant._geo.scenes.dating import period_in
from pliant._io.tables.cells import cell_text
from pliant._io.tables.labels import ID_COLUMNS
from pliant._io.tables.own_columns import LABEL_PREFIX
from pliant._io.vectors.batches import VectorBatch, VectorStream, find_vector_name, parse_card
from pliant._io.vectors.files import MODEL_METADATA_KEY, PARQUET_SUFFIXES, VECTOR_NAMES, numbered_columns

_BATCH_SIZE = 4096  # vectors
_BUFFER_BYTES = 2**20
_MIN_DIMENSION_COLUMNS = 4
_DATE_COLUMNS = ("date", "datetime", "start_datetime", "acquired", "timestamp", "time", "start_time", "year")
_DATE_FOLDER = re.compile(r"(?:date|year)=([\d-]+)")  # as Hive partitions a table
_UNIQUE_ID = "unique_id"  # as Major TOM has it
_EMBEDDING_METADATA_KEY = b"emb"  # as Earth Index has it


@dataclass(frozen=True)
class _Layout:
    """What the columns of one file mean. `name` is its path within the folder that is imported."""

    path: Path
    name: str
    count: int
    card: ModelCard | None
    vectors: list[str]  # one column of lists, or a column for each dimension
    ids: str | None
    dates: str | None
    date: str | None  # of the whole file
    geometry: GeometryColumn | None
    labels: list[str]


def read_parquet(path: Path) -> VectorStream:
    """Open a file, or all the files under a folder in the order of their paths."""
    layouts = [_layout(file, name) for name, file in _files(path).items()]
    cards = [layout.card for layout in layouts if layout.card is not None]
    if any(card.name != cards[0].name for card in cards):
        raise PliantError(f"The files in {path} name different models. Import each model's into its own collection.")
    dated_ids = _ids_repeat_by_date(layouts)
    batches = (batch for layout in layouts for batch in _batches(layout, dated_ids=dated_ids))
    return VectorStream(cards[0] if cards else None, sum(layout.count for layout in layouts), batches)


def _files(path: Path) -> dict[str, Path]:
    if not path.is_dir():
        return {path.name: path}
    files = {}
    for file in sorted(path.rglob("*")):
        relative = file.relative_to(path)
        is_hidden = any(part.startswith((".", "_")) for part in relative.parts)  # as are Spark's own files
        if file.suffix.lower() in PARQUET_SUFFIXES and file.is_file() and not is_hidden:
            files[relative.as_posix()] = file
    if not files:
        raise PliantError(f"There is no Parquet file in the folder {path}.")
    return files


def _layout(path: Path, name: str) -> _Layout:
    try:
        with path.open("rb") as file:
            parquet = pq.ParquetFile(file)
            schema = parquet.schema_arrow
            geometry = GeometryColumn.of(parquet)
            count = parquet.metadata.num_rows
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise PliantError(f"Cannot read vectors from {path}: {gist(error)}.") from error

    vectors = _vector_columns(path, schema, geometry)
    plain = {
        fold_header(column.name): column
        for column in schema
        if _holds_texts(column.type)
        and column.name not in vectors
        and not column.name.startswith("__")  # pandas' index
    }
    id_names = ID_COLUMNS if "id" in plain else (_UNIQUE_ID, *ID_COLUMNS)
    ids = next((plain[name].name for name in id_names if name in plain), None)
    named_dates = [plain[name].name for name in _DATE_COLUMNS if name in plain]
    typed_dates = [column.name for column in plain.values() if _holds_dates(column.type)]
    dates = next(iter(named_dates + typed_dates), None)

    model = (schema.metadata or {}).get(MODEL_METADATA_KEY.encode())
    if model:  # Pliant wrote the file, so its dates are not labels as well, and no label is a date
        dates = "date" if "date" in typed_dates else None
    labels = [column.name for column in plain.values() if column.name != ids and not (model and column.name == dates)]
    if model and geometry is not None and geometry.names != ["geometry"]:
        geometry = None
    card = parse_card(model.decode()) if model else None
    date = _footer_date(schema.metadata or {}) or _folder_date(path)
    if date is None and geometry is not None and not model:
        date = as_day(period_in(path) or "")
    return _Layout(path, name, count, card, vectors, ids, dates, date, geometry, labels)


def _holds_texts(kind: Any) -> bool:
    kind = getattr(kind, "storage_type", kind)
    is_binary = pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind)
    return not (pa.types.is_nested(kind) or is_binary)


def _holds_dates(kind: Any) -> bool:
    return pa.types.is_date(kind) or pa.types.is_timestamp(kind)


def _vector_columns(path: Path, schema: Any, geometry: GeometryColumn | None) -> list[str]:
    """Return the column of lists that holds the vectors, or else the longest run of numbered columns."""
    not_vectors = ["bbox", *(geometry.names if geometry else [])]
    lists = [
        column.name
        for column in schema
        if pa.types.is_nested(column.type) and not pa.types.is_struct(column.type) and column.name not in not_vectors
    ]
    run = numbered_columns(
        one.name for one in schema if pa.types.is_floating(one.type) or pa.types.is_integer(one.type)
    )

    is_named = any(name.lower() in VECTOR_NAMES for name in schema.names)
    has_number_lists = any(
        pa.types.is_floating(getattr(schema.field(name).type, "value_type", pa.null())) for name in lists
    )
    if is_named or has_number_lists or len(run) < _MIN_DIMENSION_COLUMNS:
        return [find_vector_name(path, schema.names, fallbacks=lists)]
    if missing := sorted(set(range(min(min(run), 1), max(run))) - set(run)):
        raise PliantError(f"{path} has a column for each dimension, but none for dimension {missing[0]}.")
    return [run[number] for number in sorted(run)]


def _ids_repeat_by_date(layouts: list[_Layout]) -> bool:
    """Whether dated files name each place and not each vector. Pliant's own files do not."""
    dated = [layout for layout in layouts if layout.ids and layout.card is None and (layout.dates or layout.date)]
    if not dated:
        return False
    ids = pa.chunked_array([pa.array([], pa.string())])
    for layout in dated:
        with layout.path.open("rb") as file:
            column = pq.ParquetFile(file).read([layout.ids])[0]
        ids = pa.chunked_array([*ids.chunks, *column.cast(pa.string()).chunks])
    return pc.count_distinct(ids).as_py() < len(ids)


def _batches(layout: _Layout, *, dated_ids: bool) -> Iterator[VectorBatch]:
    first_row = 0
    with layout.path.open("rb") as file:
        parquet = pq.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        for rows in parquet.iter_batches(_BATCH_SIZE, use_threads=False):
            notes: list[str] = []
            dates = _dates(layout, rows, notes)
            if layout.ids is None:
                ids = [f"{layout.name}#{row}" for row in range(first_row, first_row + len(rows))]
            else:
                ids = _texts(rows[layout.ids])
            if dated_ids and dates is not None:
                ids = [f"{key}@{date}" if date else key for key, date in zip(ids, dates, strict=True)]
                notes.append("has ids that repeat, so each id ends in @ and its date")

            labels = {fold_header(name).removeprefix(LABEL_PREFIX): _texts(rows[name]) for name in layout.labels}
            places = _places(layout, rows, notes)
            matrix, is_missing = _matrix(layout, rows)
            yield VectorBatch(matrix, ids, labels, places, dates, [(layout.name, note) for note in notes], is_missing)
            first_row += len(rows)


def _matrix(layout: _Layout, rows: Any) -> tuple[Any, Any]:
    """Return the (n, d) vectors of an Arrow batch, and whether each row (n,) is null instead."""
    are_null = [_is_blank(rows[name]) for name in layout.vectors]
    is_missing = np.all(are_null, axis=0)
    if len(layout.vectors) > 1:
        return np.column_stack([rows[name].to_numpy(zero_copy_only=False) for name in layout.vectors]), is_missing
    if is_missing.all():
        return np.empty((len(rows), 0)), is_missing

    (name,) = layout.vectors
    lists = rows[name].filter(~is_missing) if is_missing.any() else rows[name]
    if not pa.types.is_nested(lists.type) or len(pc.unique(pc.list_value_length(lists))) != 1:
        raise PliantError(f"In {layout.path}, '{name}' must hold a list of numbers in every row, all of one length.")
    present = pc.list_flatten(lists).to_numpy(zero_copy_only=False).reshape(len(lists), -1)
    return present[np.cumsum(~is_missing) - 1] if is_missing.any() else present, is_missing


def _is_blank(column: Any) -> Any:
    """Return whether each cell (n,) is null, or an empty list."""
    is_list = hasattr(column.type, "value_field")
    is_blank = pc.equal(pc.list_value_length(column), 0).fill_null(True) if is_list else column.is_null()
    return is_blank.to_numpy(zero_copy_only=False)


def _places(layout: _Layout, rows: Any, notes: list[str]) -> Any:
    """A geometry that cannot be used costs only the footprints, since the vectors can still be searched."""
    import shapely

    if layout.geometry is None:
        return None
    try:
        places = to_degrees(layout.geometry.as_stored(rows), layout.geometry.crs)
    except (ValueError, KeyError, TypeError) as error:
        notes.append(f"gives no footprints, because {gist(error)}")
        return None
    if layout.card is None and shapely.is_missing(places).any():
        notes.append("has rows with an empty or damaged geometry, which get no footprint")
    return places


def _dates(layout: _Layout, rows: Any, notes: list[str]) -> list[str | None] | None:
    if layout.dates is None:
        return None if layout.date is None else [layout.date] * len(rows)
    column = rows[layout.dates]
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp(column.type.unit)).cast(pa.date32())  # in UTC
    texts = _texts(column)
    dates = [as_day(text) for text in texts]
    if layout.geometry is not None and any(text and not date for text, date in zip(texts, dates, strict=True)):
        notes.append(f"has values in '{layout.dates}' that are not dates as in 2024-06-15, so those rows get no date")
    return dates


def _footer_date(metadata: dict[bytes, bytes]) -> str | None:
    """Return the day on which a file's time begins, if its metadata has that as STAC would."""
    with suppress(KeyError, ValueError, TypeError, AttributeError):
        time = json.loads(metadata[_EMBEDDING_METADATA_KEY])["datetime"]
        return as_day(time if isinstance(time, str) else time.get("datetime") or time["start_datetime"])
    return None


def _folder_date(path: Path) -> str | None:
    found = _DATE_FOLDER.findall(path.absolute().parent.as_posix())
    return as_day(found[-1]) if found else None


def _texts(column: Any) -> list[str]:
    return [cell_text(value) for value in column.to_pylist()]
