"""Results as rows, and rows as a terminal table in which users' text stays text."""

from collections.abc import Sequence
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from pliant._base.text import printable
from pliant._curation.duplicates import Duplicates
from pliant._io.tables.csv_output import Cell
from pliant._io.tables.own_columns import GUESS_COLUMNS, NONE_OF_THESE, PROBABILITY, label_column
from pliant._search.hits import SCORE_DECIMALS, Hits, hit_rows

_SEEN = {True: "yes", False: "no", None: None}


def terminal_table(header: Sequence[str], rows: Sequence[Sequence[Cell]], decimals: int = 4) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, name in enumerate(header):
        numeric = any(isinstance(row[column], int | float) for row in rows)
        table.add_column(Text(printable(name)), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell_string(cell, decimals))) for cell in row))
    return table


def in_words(cell: Cell) -> Cell:
    """Return True and False as yes and no, and any other cell as it is."""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return cell


def cell_string(cell: Cell, decimals: int) -> str:
    if isinstance(cell, float):
        return f"{cell:.{decimals}f}"
    if isinstance(cell, int):
        return f"{cell:,}"
    return "" if cell is None else cell


def many_hit_rows(searches: Sequence[tuple[str, Hits]]) -> tuple[list[str], list[list[Cell]]]:
    """Return one table of the hits of several named searches, each row with its search's name and chances."""
    chances = ["confidence", "kept"] if any(hits.kept is not None for _, hits in searches) else ["confidence"]
    query_columns = ["query", *chances]
    records = []
    for name, hits in searches:
        own_header, own_rows = hit_rows(hits)
        own_header = [label_column(column, query_columns) for column in own_header]
        about: dict[str, Cell] = {"query": name}
        for column in chances:
            chance = getattr(hits, column)
            about[column] = None if chance is None else round(chance, SCORE_DECIMALS)
        records += [about | dict(zip(own_header, row, strict=True)) for row in own_rows]
    header = list(dict.fromkeys([*query_columns, *(column for record in records for column in record)]))
    return header, [[record.get(column) for column in header] for record in records]


def guess_rows(factors: Sequence[str], images: Sequence[dict[str, Any]]) -> tuple[list[str], list[list[Cell]]]:
    """Return the header and rows of a table of `Classification.images`, with a row for each guess."""
    has_probabilities = any("probabilities" in guess for image in images[:1] for guess in image["top"])
    header = [
        "image",
        "rank",
        *(label_column(factor, ("image", *GUESS_COLUMNS)) for factor in factors),
        "score",
        "seen",
    ]
    if has_probabilities:
        header += [f"{PROBABILITY}:{factor}" for factor in factors]

    rows: list[list[Cell]] = []
    for image in images:
        for rank, guess in enumerate(image["top"], 1):
            words = [NONE_OF_THESE if word is None else word for word in guess["labels"].values()]
            score = round(guess["score"], SCORE_DECIMALS)
            probabilities = [round(value, SCORE_DECIMALS) for value in guess.get("probabilities", {}).values()]
            rows.append([image["id"], rank, *words, score, _SEEN[guess["seen"]], *probabilities])
    return header, rows


def group_rows(groups: Sequence[Duplicates]) -> tuple[list[str], list[list[Cell]]]:
    """Return the header and rows of a table of groups of copies, with a row for each image."""
    rows: list[list[Cell]] = [
        [number, key, group.kind, _keep_cell(key, group), group.reasons[key]]
        for number, group in enumerate(groups, 1)
        for key in group
    ]
    return ["group", "id", "kind", "keep", "why"], rows


def _keep_cell(key: str, group: Duplicates) -> str:
    if key not in group.keep:
        return "no"
    return "on disk only" if key in group.left_out else "yes"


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
