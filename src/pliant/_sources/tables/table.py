"""The one reader of tables: finds the header, and gives tidy cells under folded column names."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from pliant._base.errors import PliantError, listing
from pliant._base.files import StrPath
from pliant._base.text import fold_header, tidy
from pliant._sources.tables.formats import Row, read_sheets

_HEADER_WITHIN = 30  # rows that are not blank


@dataclass(frozen=True)
class Table:
    name: str
    lines: Sequence[int]  # each row's number in its file
    columns: dict[str, list[str]]

    def error(self, row: int, cause: str) -> PliantError:
        return PliantError(f"{self.name}, row {self.lines[row]}: {cause}")

    def require(self, *names: str) -> list[list[str]]:
        """These columns, each of which must be there and have no empty cell."""
        for name in names:
            if name not in self.columns:
                raise PliantError(f"{self.name} has no column '{name}'. It has: {listing(self.columns)}.")
            if "" in self.columns[name]:
                raise self.error(self.columns[name].index(""), f"'{name}' is empty. Fill it, or remove the row.")
        return [self.columns[name] for name in names]


def read_table(path: StrPath, expect: Collection[str] = (), *, ragged: bool = False) -> Table:
    """Read CSV, TSV, xlsx, JSON Lines or Parquet.

    `expect` holds column names, any of which marks the header and so the right sheet. Without one
    of them, the header is the first row that is as full as most rows are; or as the fullest is,
    if the columns are `ragged` lists of different lengths.
    """
    if not isinstance(path, str | os.PathLike):
        raise PliantError(f"A table is given as the path of its file, not as a {type(path).__name__}.")
    sheets = [rows for rows in map(_without_blanks, read_sheets(Path(path))) if rows]
    if not sheets:
        raise PliantError(f"The table {path} is empty.")
    marked = [(rows, at) for rows in sheets if (at := _marked_header(rows, expect)) is not None]
    if len(marked or sheets) > 1:
        raise PliantError(f"{path} has several sheets that could be the table. Save the right one by itself.")
    rows, at = marked[0] if marked else (sheets[0], _first_full_row(sheets[0], ragged))
    header = [fold_header(cell) for cell in rows[at][1]]
    body = [row for row in rows[at + 1 :] if not _repeats(row[1], header)]
    if not body:
        raise PliantError(f"The table {path} has a header and no rows.")
    return Table(str(path), [line for line, _ in body], _columns(header, body, path))


def _without_blanks(rows: list[Row]) -> list[Row]:
    """And without the fence around a table that was pasted from Markdown."""
    tidied = ((line, [tidy(cell) for cell in cells]) for line, cells in rows)
    return [(line, cells) for line, cells in tidied if any(cells) and not cells[0].startswith("```")]


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _usual_width(rows: list[Row]) -> int:
    counts = Counter(_filled(cells) for _, cells in rows[:1000])
    return max(counts, key=lambda width: (counts[width], width))


def _marked_header(rows: list[Row], expect: Collection[str]) -> int | None:
    """A title may be a word such as 'Image' too, so a row as wide as the data is preferred, and of two the second."""
    marked = [at for at, (_, cells) in enumerate(rows[:_HEADER_WITHIN]) if any(fold_header(c) in expect for c in cells)]
    wide = [at for at in marked if _filled(rows[at][1]) >= _usual_width(rows)] or marked
    if len(wide) > 1 and wide[1] == wide[0] + 1 and all(fold_header(rows[at][1][0]) in expect for at in wide[:2]):
        return wide[1]
    return wide[0] if wide else None


def _first_full_row(rows: list[Row], ragged: bool) -> int:
    width = max(_filled(cells) for _, cells in rows[:_HEADER_WITHIN]) if ragged else _usual_width(rows)
    for at, (_, cells) in enumerate(rows):
        if _filled(cells) >= width or (width > 2 and not cells[0] and _filled(cells) == width - 1):
            return at
    return 0


def _repeats(cells: list[str], header: list[str]) -> bool:
    """Files that were joined end to end repeat their header."""
    return len(cells) == len(header) and all(
        fold_header(cell) == name for cell, name in zip(cells, header, strict=True)
    )


def _columns(header: list[str], body: list[Row], path: StrPath) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for place in range(max(len(header), *(len(cells) for _, cells in body))):
        name = header[place] if place < len(header) else ""
        values = [cells[place] if place < len(cells) else "" for _, cells in body]
        if name and not name.startswith(("unnamed:", "index_level_")):
            if columns.setdefault(name, values) != values:
                raise PliantError(f"{path} has two different columns called '{name}'. Rename one.")
        elif any(values) and not (all(value.isdigit() for value in values) and (place == 0 or name)):
            row = next(row for row, value in enumerate(values) if value)  # digits alone are a data frame's index
            raise PliantError(
                f"{path}, row {body[row][0]}: {values[row]!r} stands in a column with no name. "
                "Name the column, or put quotes around a cell that holds the separator."
            )
    return columns
