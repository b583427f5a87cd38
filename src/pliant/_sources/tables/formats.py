"""The cells of a table file as text, with the numbers that its rows have in an editor."""

import codecs
import csv
import datetime
import io
import json
import math
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pliant._base.errors import PliantError, gist
from pliant._base.text import fold_header, unguard_cell

Row = tuple[int, list[str]]

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 200


def read_sheets(path: Path) -> list[list[Row]]:
    """The rows of each sheet. Every format but xlsx has one."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise PliantError(f"Cannot read the table {path}: {gist(error)}.") from error
    if data.startswith(b"PAR1"):
        return [_parquet(data, path)]
    if data.startswith(b"PK\x03\x04"):
        return _xlsx(data, path)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise PliantError(f"{path} is an old or encrypted Excel file. Save it as .xlsx or CSV.")
    text = decode(data, path)
    if path.suffix.lower() in (".jsonl", ".ndjson", ".json") or re.match(r'\s*\{\s*"', text):
        return [_json_lines(text, path)]
    return [_delimited(text, path)]


def decode(data: bytes, path: Path) -> str:
    """By the byte-order mark, else UTF-16 where its zero bytes show, else UTF-8, else Windows-1252."""
    even, odd = data[0:400:2].count(0), data[1:400:2].count(0)
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encodings = ["utf-32"]
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    elif max(even, odd) > 4 * min(even, odd):
        encodings = ["utf-16-le" if odd > even else "utf-16-be"]
    else:
        encodings = ["utf-8", "cp1252"]
        lenient = data.decode(errors="surrogateescape")
        stray = re.search("[\udc80-\udcff]", lenient)
        if stray and re.search("[\x80-\udc7f\udd00-\U0010ffff]", lenient):
            line = lenient.count("\n", 0, stray.start()) + 1
            raise PliantError(f"{path}, row {line}: the file mixes UTF-8 with another encoding. Save it as UTF-8.")
    for encoding in encodings:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        text = text.lstrip("\ufeff").rstrip("\x1a\0")
        if "\0" not in text:
            return text
    raise PliantError(f"{path} is not a table that Pliant reads. Use CSV, TSV, xlsx, JSON Lines or Parquet.")


def cell_text(value: Any) -> str:
    """A typed value as a CSV file would hold it."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value)


def _delimited(text: str, path: Path) -> list[Row]:
    first_line = 1
    if hint := re.match(r'"?sep=(.)"?[^\S\r\n]*(\r\n|\r|\n)', text, re.IGNORECASE):  # as Excel writes
        text, delimiter, first_line = text[hint.end() :], hint[1], 2
    else:
        delimiter = max(_DELIMITERS, key=lambda candidate: _regularity(text, candidate))
    rows: list[Row] = []
    line = first_line
    try:
        for cells, lines_read in _split(text, delimiter):
            if any("\n" in cell and cell.count(delimiter) >= max(len(cells) - 1, 1) for cell in cells):
                raise csv.Error("a quotation mark is not closed")
            rows.append((line, [unguard_cell(cell) for cell in cells]))
            line = first_line + lines_read
    except csv.Error as error:
        raise PliantError(f"{path}, row {line}: {gist(error)}. Mend that row.") from error
    return rows


def _split(text: str, delimiter: str) -> Iterable[tuple[list[str], int]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    return ((cells, reader.line_num) for cells in reader)


def _regularity(text: str, delimiter: str) -> tuple[int, int]:
    """How many of the first rows this delimiter cuts into one and the same number of cells, and that number."""
    widths: Counter[int] = Counter()
    try:
        for cells, line in _split(text[:100_000], delimiter):
            if line > _SAMPLE_ROWS:
                break
            widths[len(cells)] += len(cells) > 1
    except csv.Error:
        pass
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _json_lines(text: str, path: Path) -> list[Row]:
    def parse(source: str, line: int) -> Any:
        try:
            return json.loads(source, object_pairs_hook=_record)
        except (ValueError, RecursionError) as error:
            line += getattr(error, "lineno", 1) - 1
            raise PliantError(f"{path}, row {line}: not valid JSON ({getattr(error, 'msg', error)}).") from error

    if text.lstrip().startswith("["):
        records = list(enumerate(parse(text, 1), 1))
    else:
        lines = enumerate(re.split(r"\r\n|\r|\n", text), 1)
        records = [(line, parse(source.lstrip("\ufeff"), line)) for line, source in lines if source.strip()]
    for line, record in records:
        if not isinstance(record, dict):
            raise PliantError(f"{path}, row {line}: each row must be a JSON object, with a key for each column.")
    header = list(dict.fromkeys(name for _, record in records for name in record))
    return [(0, header), *((line, _flat(map(record.get, header), line, path)) for line, record in records)]


def _record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for name, value in pairs:
        if record.setdefault(fold_header(name), value) is not value and record[fold_header(name)] != value:
            raise ValueError(f"the key {name!r} has two values")
    return record


def _flat(values: Iterable[Any], line: int, path: Path) -> list[str]:
    cells = list(values)
    if any(isinstance(value, dict | list) for value in cells):
        raise PliantError(f"{path}, row {line}: a cell holds a list or object. Give each cell one value.")
    return [cell_text(value) for value in cells]


def _parquet(data: bytes, path: Path) -> list[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        names = [field.name for field in file.schema_arrow if not pa.types.is_nested(field.type)]
        columns = [column.to_pylist() for column in file.read(names).columns]
    except (pa.ArrowException, OSError) as error:
        raise PliantError(f"{path} is a damaged Parquet file: {gist(error)}.") from error
    rows = enumerate(zip(*columns, strict=True), 1)
    return [(0, names), *((line, [cell_text(value) for value in values]) for line, values in rows)]


def _xlsx(data: bytes, path: Path) -> list[list[Row]]:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):
            book, typed = (openpyxl.load_workbook(io.BytesIO(data), data_only=shown) for shown in (True, False))
    except Exception as error:  # zip, XML and style errors
        raise PliantError(f"{path} is not a readable .xlsx workbook: {gist(error)}.") from error
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    for cell in (cell for sheet in sheets for cells in sheet.iter_rows() for cell in cells):
        if cell.value is None and cell.data_type == "n" and typed[cell.parent.title][cell.coordinate].data_type == "f":
            raise PliantError(
                f"{path}, row {cell.row}: a formula has no stored result. Save the workbook from a spreadsheet."
            )
    return [_sheet(sheet) for sheet in sheets]


def _sheet(sheet: Any) -> list[Row]:
    rows = [(line, [_shown(cell) for cell in cells]) for line, cells in enumerate(sheet.iter_rows(), 1)]
    for merged in sheet.merged_cells.ranges:  # a label merged down over several rows is each row's label
        if merged.min_col == merged.max_col:
            for _, cells in rows[merged.min_row : merged.max_row]:
                cells[merged.min_col - 1] = rows[merged.min_row - 1][1][merged.min_col - 1]
    return rows


def _shown(cell: Any) -> str:
    """The value, with the leading zeros that a format such as 000 displays."""
    text = cell_text(cell.value)
    padded = text.isdigit() and re.fullmatch("0+", cell.number_format or "")
    return text.zfill(len(cell.number_format)) if padded else text
