"""Rows as a terminal table or as CSV. Users' text stays text in both."""

import csv
import io
from collections.abc import Iterable, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from pliant._base.text import guard_cell, printable
from pliant._search.hits import Hits

Cell = str | int | float | None


def terminal_table(header: Sequence[str], rows: Sequence[Sequence[Cell]], decimals: int = 4) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, name in enumerate(header):
        numeric = any(isinstance(row[place], int | float) for row in rows)
        table.add_column(Text(printable(name)), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell_string(cell, decimals))) for cell in row))
    return table


def cell_string(cell: Cell, decimals: int) -> str:
    if isinstance(cell, float):
        return f"{cell:.{decimals}f}"
    return "" if cell is None else f"{cell:,}" if isinstance(cell, int) else cell


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in [header, *rows]:
        writer.writerow(guard_cell(cell) if isinstance(cell, str) else cell for cell in row)
    return text.getvalue()


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> bytes:
    """With the mark by which Excel knows UTF-8, where that matters."""
    text = csv_text(header, rows)
    return text.encode("ascii" if text.isascii() else "utf-8-sig", errors="backslashreplace")


def hit_rows(hits: Hits) -> tuple[list[str], list[list[Cell]]]:
    """With scenes, also each tile's centre and date."""
    columns: dict[str, Sequence[Cell]] = {
        "rank": range(1, len(hits) + 1),
        "score": [round(score, 6) for score in hits.scores.tolist()],
        "id": hits.ids,
    }
    centres = [(None, None) if item.corners is None else item.corners.mean(axis=0).tolist() for item in hits._items]
    if any(lon is not None for lon, _ in centres):
        columns["lon"] = [lon and round((lon + 180) % 360 - 180, 6) for lon, _ in centres]
        columns["lat"] = [lat and round(lat, 6) for _, lat in centres]
    if any(hits.dates):
        columns["date"] = hits.dates
    for factor in sorted({factor for labels in hits.labels for factor in labels}):
        columns[f"label:{factor}" if factor in columns else factor] = [labels.get(factor) for labels in hits.labels]
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]
