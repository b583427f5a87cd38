"""A table of texts and their vectors, for a model that Pliant does not run."""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pliant._base.errors import PliantError, gist, listing
from pliant._base.vectors import Floats, as_matrix, unit_rows
from pliant._io.tables.table import Table, read_table
from pliant._io.vectors.files import VECTOR_NAMES, numbered_columns
from pliant._store.fit_files import ARCHIVE_ERRORS

_TEXT_COLUMNS = ("text", "texts", "prompt", "caption", "word")
_BETWEEN_NUMBERS = re.compile(r"[\s,;|\[\]()]+")


def read_text_vectors(given: Any, dim: int | None) -> dict[str, Floats]:
    """Return the unit vector (dim,) of each text of a dictionary, a .npz file, a table or a data frame."""
    suffix = Path(given).suffix.lower() if isinstance(given, str | os.PathLike) else None
    texts: list[Any]
    if isinstance(given, Mapping):
        texts = list(given)
        vectors = [as_matrix(one[None] if hasattr(one, "ndim") else [one], dim)[0] for one in given.values()]
    elif suffix == ".npz":
        texts, vectors = _read_archive(Path(given))
    else:
        texts, vectors = _read_rows(read_table(_read_parquet(given) if suffix == ".parquet" else given, _TEXT_COLUMNS))
    if not texts or len(texts) != len(vectors) or not all(isinstance(text, str) for text in texts):
        raise PliantError("Give one text or more, with a vector for each.")
    return dict(zip(texts, unit_rows(as_matrix(vectors, dim), texts), strict=True))


def _read_archive(source: Path | io.BytesIO) -> tuple[list[Any], Any]:
    try:
        with np.load(source) as arrays:
            return list(arrays["texts"].tolist()), arrays["vectors"]
    except (*ARCHIVE_ERRORS, TypeError) as error:
        raise PliantError(f"Cannot read the arrays 'texts' and 'vectors' of {source}: {gist(error)}.") from error


def _read_parquet(path: Any) -> Any:
    """Return it as a data frame, since the reader of tables leaves vectors out of a file."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return pq.read_table(path)
    except (pa.ArrowException, OSError) as error:
        raise PliantError(f"Cannot read the table {path}: {gist(error)}.") from error


def _read_rows(table: Table) -> tuple[list[Any], Any]:
    """A vector is a list in one column, or has a column for each number."""
    name = next((name for name in _TEXT_COLUMNS if name in table.columns), None)
    if name is None:
        raise PliantError(f"{table.name} has no column 'text'. It has: {listing(table.columns)}.")
    (texts,) = table.require(name)
    run = numbered_columns(table.columns)
    columns = [one for one in table.columns if one in VECTOR_NAMES][:1] or [run[number] for number in sorted(run)]
    columns = columns or [one for one in table.columns if one != name]
    vectors = []
    for row, cells in enumerate(zip(*(table.columns[one] for one in columns), strict=True)):
        numbers = [cell.replace(",", ".") for cell in cells]  # as a spreadsheet may write a decimal point
        if len(cells) == 1:
            numbers = list(filter(None, _BETWEEN_NUMBERS.split(cells[0])))
        try:
            vectors.append(np.array(numbers, np.float32))
        except ValueError as error:
            raise table.error(row, f"its vector has something other than a number: {gist(error)}.") from error
    return texts, vectors


def encode_text_vectors(table: Mapping[str, Floats]) -> bytes:
    """Return a table as a .npz file, in which a collection stores it."""
    file = io.BytesIO()
    np.savez(file, texts=list(table), vectors=np.stack(list(table.values())))
    return file.getvalue()


def decode_text_vectors(data: bytes) -> dict[str, Floats]:
    return dict(zip(*_read_archive(io.BytesIO(data)), strict=True))
