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
    own = ["rank", "score", "id"]
    factors = sorted({factor for labels in hits.labels for factor in labels})
    rows: list[list[Cell]] = [
        [rank, round(score, 6), key, *map(labels.get, factors)]
        for rank, (score, key, labels) in enumerate(zip(hits.scores.tolist(), hits.ids, hits.labels, strict=True), 1)
    ]
    return [*own, *(f"label:{factor}" if factor in own else factor for factor in factors)], rows
