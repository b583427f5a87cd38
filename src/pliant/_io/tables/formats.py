"""Reading the cells of a CSV, xlsx, JSON Lines or Parquet file as text, with each row's number in an editor."""

import csv
import io
import json
import logging
import os
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from pliant._base.errors import PliantError, gist, listing
from pliant._base.text import fold_header, unguard_cell
from pliant._io.tables.cells import MAX_BYTES, Row, cell_text, require_cell_limit
from pliant._io.tables.coco import coco_rows
from pliant._io.tables.decoding import decode
from pliant._io.tables.label_studio import is_task, task_row

_FILE_NAME = re.compile(r'[^"]+\.[A-Za-z][A-Za-z0-9]{2,3}')
_PARQUET_SIGNATURE = b"PAR1"
_ZIP_SIGNATURE = b"PK\x03\x04"  # xlsx
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"  # xls, and xlsx with a password
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_JSON_OBJECT_START = re.compile(r'\s*\{\s*"')

_DELIMITERS = ",;\t|"
_DELIMITER_SAMPLE_ROWS = 200
_DELIMITER_SAMPLE_CHARACTERS = 100_000
_EXCEL_DELIMITER_LINE = re.compile(r'"?sep=(?P<delimiter>.)"?[^\S\r\n]*(\r\n|\r|\n)', re.IGNORECASE)

_NO_LINE = 0  # the number of a header that is made from keys or a schema, and is no row of the file
_log = logging.getLogger("pliant")


def read_sheets(path: Path) -> list[list[Row]]:
    """Return the rows of each sheet. Every format but xlsx has one sheet."""
    try:
        with path.open("rb") as file:
            if file.peek().startswith(_PARQUET_SIGNATURE):  # of which only some columns are read
                return [_read_parquet(file if file.seekable() else io.BytesIO(read_limited(file, path)), path)]
            data = read_limited(file, path)
    except OSError as error:
        raise PliantError(f"Cannot read the table {path}: {gist(error)}.") from error
    if data.startswith(_ZIP_SIGNATURE):
        from pliant._io.tables.workbooks import read_workbook

        return read_workbook(data, path)
    if data.startswith(_OLE_SIGNATURE):
        raise PliantError(f"{path} is an old or encrypted Excel file. Save it as .xlsx or CSV.")
    text = decode(data, path)
    if path.suffix.lower() in _JSON_SUFFIXES or _JSON_OBJECT_START.match(text):
        return [_read_json(text, path)]
    return [_read_delimited(text, path)]


def read_limited(file: BinaryIO, path: Path) -> bytes:
    """A pipe has no size until it has been read."""
    if os.fstat(file.fileno()).st_size > MAX_BYTES or len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise PliantError(
            f"The table {path} is over the limit of {MAX_BYTES // 2**20} MB. Leave out some columns, or split it."
        )
    return data


def _read_delimited(text: str, path: Path) -> list[Row]:
    """Read CSV or TSV, with the delimiter that Excel's "sep=" line names, or else the one that fits best."""
    if declaration := _EXCEL_DELIMITER_LINE.match(text):
        delimiter = declaration["delimiter"]
        text = text[declaration.end() :]
        first_line = 2
    else:
        delimiter = max(_DELIMITERS, key=lambda candidate: _delimiter_score(text, candidate))
        first_line = 1

    require_cell_limit(text.count(delimiter) + max(text.count("\n"), text.count("\r")), path)
    lines = io.StringIO(text, newline=None).readlines()
    reader = _csv_reader(lines, delimiter)
    rows: list[Row] = []
    start = 0  # the index of a row's first line. A quoted cell may span several.
    try:
        for cells in reader:
            if "\n" in "".join(cells):
                _require_closed_quotes(lines[start : reader.line_num], delimiter)
            rows.append(Row(first_line + start, [unguard_cell(cell) for cell in cells]))
            start = reader.line_num
    except csv.Error as error:
        raise PliantError(f"{path}, row {first_line + start}: {gist(error)}. Correct that row.") from error
    return rows


def _csv_reader(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _require_closed_quotes(lines: list[str], delimiter: str) -> None:
    """Require a row with a line break in a cell to be strictly valid, or it may have swallowed the rows below.

    Other rows are read leniently, since people type a space or a word after a closing quotation mark.
    """
    try:
        list(_csv_reader(lines, delimiter, strict=True))
    except csv.Error as error:
        raise csv.Error("a quotation mark is not closed") from error

    # Two stray marks, such as ditto marks, close each other. The rows between them begin as their first one does.
    first, *others = (line.partition(delimiter) for line in lines)
    beginning = _kind_of_name(first[0])
    if beginning and any(has_delimiter and _kind_of_name(cell) == beginning for cell, has_delimiter, _ in others):
        raise csv.Error("a quotation mark is not closed before the next row")


def _kind_of_name(cell: str) -> str:
    """Return "file" or "number" for a cell that could name an image, and nothing for any other."""
    if _FILE_NAME.fullmatch(cell):
        return "file"
    return "number" if cell.isdecimal() else ""


def _delimiter_score(text: str, delimiter: str) -> tuple[int, int]:
    """Return how many of the first rows a delimiter splits into the same number of cells, and that number.

    `csv.Sniffer` and CleverCSV are both misled by a title above the header, and by cells that hold lists.
    """
    sample = io.StringIO(text[:_DELIMITER_SAMPLE_CHARACTERS], newline=None)
    rows_by_width: Counter[int] = Counter()
    with suppress(csv.Error):
        for cells in islice(_csv_reader(sample, delimiter), _DELIMITER_SAMPLE_ROWS):
            is_split = len(cells) > 1
            rows_by_width[len(cells)] += 1 if is_split else 0
    return max(((count, width) for width, count in rows_by_width.items()), default=(0, 0))


def _read_json(text: str, path: Path) -> list[Row]:
    """Read JSON Lines, or one JSON array of objects. The header is every key, in order of first appearance.

    One object in the layout of COCO gives the classes of its images, and Label Studio's tasks give their annotations.
    """
    if (rows := coco_rows(text, path)) is not None:
        return rows
    records = _json_records(text, path)
    if all(map(is_task, records.values())):
        try:
            records = {line: _fold_keys(list(task_row(task).items())) for line, task in records.items()}
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise PliantError(f"{path} has tasks of Label Studio, but one is damaged: {gist(error)}.") from error
    keys: dict[str, None] = {}  # an ordered set
    for line, record in records.items():
        if not isinstance(record, dict):
            raise PliantError(f"{path}, row {line}: each row must be a JSON object, with a key for each column.")
        keys.update(dict.fromkeys(record))

    require_cell_limit(len(records) * len(keys), path)
    nested = [key for key in keys if any(_is_nested(record.get(key)) for record in records.values())]
    if nested:
        _log.warning("These columns of %s hold objects or lists of lists, and are not read: %s.", path, listing(nested))
    columns = [key for key in keys if key not in nested]
    rows = [Row(_NO_LINE, columns)]
    for line, record in records.items():
        values = [record.get(key) for key in columns]
        rows.append(Row(line, [cell_text(value) for value in values]))
    return rows


def _is_nested(value: Any) -> bool:
    """Whether a value is more than a plain one or a list of those, as a box or an object is."""
    parts = value if isinstance(value, list) else [value]
    return any(isinstance(part, dict | list) for part in parts)


def _json_records(text: str, path: Path) -> dict[int, Any]:
    """Return the records by their line, or by their position from 1 if the file is one array."""
    if text.lstrip().startswith("["):
        return dict(enumerate(_parse_json(text, path, first_line=1), 1))
    records = {}
    for line, source in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        if source.strip():
            # In files that were joined end to end, any line may begin with a byte-order mark.
            records[line] = _parse_json(source.lstrip("\ufeff"), path, first_line=line)
    return records


def _parse_json(source: str, path: Path, first_line: int) -> Any:
    try:
        return json.loads(source, object_pairs_hook=_fold_keys)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise PliantError(f"{path}, row {line}: not valid JSON ({error.msg}).") from error
    except (ValueError, RecursionError) as error:
        raise PliantError(f"{path}, row {first_line}: not valid JSON ({error}).") from error


def _fold_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Return a JSON object with its keys folded. Keys that fold to the same name must have the same value."""
    record: dict[str, Any] = {}
    for key, value in pairs:
        first_value = record.setdefault(fold_header(key), value)
        if first_value is not value and first_value != value:  # NaN is unequal even to itself
            raise ValueError(f"the key {key!r} has two values")
    return record


def _read_parquet(source: BinaryIO, path: Path) -> list[Row]:
    """Read a Parquet file, leaving out nested columns such as vectors, but not lists of texts."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def is_read(kind: Any) -> bool:
        return not pa.types.is_nested(kind) or getattr(kind, "value_type", None) in (pa.string(), pa.large_string())

    try:
        file = pq.ParquetFile(source)
        names = [field.name for field in file.schema_arrow if is_read(field.type)]
        require_cell_limit(file.metadata.num_rows * len(names), path)
        columns = [column.to_pylist() for column in file.read(names, use_threads=False).columns]
    except (pa.ArrowException, OSError, UnicodeError, OverflowError) as error:
        raise PliantError(f"{path} is a damaged Parquet file: {gist(error)}.") from error

    rows = [Row(_NO_LINE, names)]
    for line, values in enumerate(zip(*columns, strict=True), 1):
        rows.append(Row(line, [cell_text(value) for value in values]))
    return rows
