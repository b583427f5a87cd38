"""Rows as a terminal table or as CSV. Users' text stays text in both."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from pliant._base.text import guard_cell, printable
from pliant._search.hits import Hits, details_of
from pliant._store.reader import Item

Cell = str | int | float | None

_SCORE_DECIMALS = 6
_DEGREE_DECIMALS = 6  # about 10 cm


def terminal_table(header: Sequence[str], rows: Sequence[Sequence[Cell]], decimals: int = 4) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, name in enumerate(header):
        numeric = any(isinstance(row[column], int | float) for row in rows)
        table.add_column(Text(printable(name)), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell_string(cell, decimals))) for cell in row))
    return table


def cell_string(cell: Cell, decimals: int) -> str:
    if isinstance(cell, float):
        return f"{cell:.{decimals}f}"
    if isinstance(cell, int):
        return f"{cell:,}"
    return "" if cell is None else cell


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in [header, *rows]:
        writer.writerow(guard_cell(cell) if isinstance(cell, str) else cell for cell in row)
    return text.getvalue()


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> bytes:
    """Return CSV as bytes. Text beyond ASCII gets the byte order mark by which Excel recognises UTF-8."""
    text = csv_text(header, rows)
    return text.encode("ascii" if text.isascii() else "utf-8-sig", errors="backslashreplace")


def hit_rows(hits: Hits) -> tuple[list[str], list[list[Cell]]]:
    """Return the header and rows of a table of hits. Tiles also get their centre and their date."""
    columns: dict[str, Sequence[Cell]] = {
        "rank": range(1, len(hits) + 1),
        "score": [round(score, _SCORE_DECIMALS) for score in hits.scores.tolist()],
        "id": hits.ids,
    }
    items = details_of(hits).items
    if any(item.corners is not None for item in items):
        columns["lon"], columns["lat"] = zip(*(_centre(item) for item in items), strict=True)
    if any(hits.dates):
        columns["date"] = hits.dates
    for factor in sorted({factor for labels in hits.labels for factor in labels}):
        name = f"label:{factor}" if factor in columns else factor
        columns[name] = [labels.get(factor) for labels in hits.labels]
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]


def guess_rows(factors: Sequence[str], images: Sequence[dict[str, Any]]) -> tuple[list[str], list[list[Cell]]]:
    """Return the header and rows of a table of `Classification.images`, with a row for each guess."""
    fixed_columns = ("image", "rank", "score", "seen")
    factor_columns = [f"label:{factor}" if factor in fixed_columns else factor for factor in factors]
    rows: list[list[Cell]] = []
    for image in images:
        for rank, guess in enumerate(image["top"], 1):
            score = round(guess["score"], _SCORE_DECIMALS)
            rows.append([image["id"], rank, *guess["labels"].values(), score, "yes" if guess["seen"] else "no"])
    return ["image", "rank", *factor_columns, "score", "seen"], rows


def evaluation_rows(records: Sequence[dict[str, Any]]) -> tuple[list[str], list[list[Cell]]]:
    """Return the header and rows of a table of `Comparison.run`'s records."""
    first = records[0]
    has_differences = any("difference" in record for record in records)
    header = ["method", "world", *first["figures"]]
    if first["intervals"]:
        header.append("auc 95%")
    if has_differences:
        header.append(f"auc − {first['method']}")

    rows = []
    for record in records:
        row: list[Cell] = [record["method"], record["world"], *record["figures"].values()]
        if record["intervals"]:
            low, high = record["intervals"]["auc"]
            row.append(f"{low:.1f} to {high:.1f}")
        if "difference" in record:
            difference, low, high = record["difference"]["auc"]
            row.append(f"{difference:.1f} ({low:.1f} to {high:.1f})")
        elif has_differences:
            row.append(None)
        rows.append(row)
    return header, rows


def _centre(item: Item) -> tuple[float | None, float | None]:
    """Return the longitude, from −180 to 180, and the latitude of the centre of an item's footprint."""
    if item.corners is None:
        return None, None
    longitude, latitude = item.corners.mean(axis=0).tolist()
    return round((longitude + 180) % 360 - 180, _DEGREE_DECIMALS), round(latitude, _DEGREE_DECIMALS)
