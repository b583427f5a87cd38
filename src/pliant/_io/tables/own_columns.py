"""The columns that Pliant writes beside labels. They are no factors when such a table is read back."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pliant._io.tables.table import Table

LABEL_PREFIX = "label:"  # goes before a factor's name where the bare name could be taken for something else
NONE_OF_THESE = "none of these"  # says that none of a factor's words suits an image

PROBABILITY = "probability"  # alone, or before a colon and a factor
DECIDED_BY = "decided_by"  # likewise
PERSON, LABEL, MODEL = "person", "label", "model"  # who can have decided
GUESS_COLUMNS = ("rank", "score", "seen")  # of `pliant classify`
PLACE_COLUMNS = ("lon", "lat", "date", "before_id", "before_date", "geometry")
REVIEW_COLUMNS = (*PLACE_COLUMNS, "review", "query", "model", "estimate", "path")  # of a review's export

_SEEN_VALUES = {"yes", "no", ""}


def label_column(factor: str, reserved: Collection[str]) -> str:
    """Return the column of a factor's labels, in a table whose other columns are `reserved`."""
    return LABEL_PREFIX + factor if factor in reserved or _is_about_a_label(factor) else factor


def decider_columns(labels: Mapping[str, Sequence[str | None]], guessed: Mapping[str, Iterable[int]]) -> dict[str, Any]:
    """Return a column that says who decided each label, for each factor that has guesses in some rows."""
    columns = {}
    for factor, rows in guessed.items():
        column = [label and LABEL for label in labels[factor]]
        for row in rows:
            column[row] = MODEL
        columns[f"{DECIDED_BY}:{factor}"] = column
    return columns


def without_guesses(columns: Mapping[str, Any]) -> dict[str, Any]:
    """Undo `decider_columns`, and blank the labels that they mark as the model's, lest they pass for a person's."""
    labels = {name: cells for name, cells in columns.items() if not str(name).startswith(f"{DECIDED_BY}:")}
    for factor, cells in labels.items():
        if (deciders := columns.get(f"{DECIDED_BY}:{factor}")) is not None:
            labels[factor] = [None if decider == MODEL else cell for cell, decider in zip(cells, deciders, strict=True)]
    return labels


def only_labels(table: Table) -> Table:
    """Return a table that Pliant wrote as a plain table of labels, and any other table as it is.

    Of several guesses for an image the best is kept, and "none of these" becomes no label.
    """
    columns = table.columns
    rows = list(range(len(table.lines)))
    own_columns: Collection[str]
    if all(name in columns for name in GUESS_COLUMNS) and _SEEN_VALUES.issuperset(columns["seen"]):
        own_columns = GUESS_COLUMNS
        rows = [row for row in rows if columns["rank"][row] in ("1", "")] or rows
    elif {PROBABILITY, DECIDED_BY} <= {name.partition(":")[0] for name in columns}:
        own_columns = REVIEW_COLUMNS
    else:
        return table

    labels = {}
    for name, cells in columns.items():
        if name not in own_columns and not _is_about_a_label(name):
            factor = name.removeprefix(LABEL_PREFIX)
            kept = ["" if cells[row] == NONE_OF_THESE else cells[row] for row in rows]
            labels[name if factor == "image" else factor] = kept
    return replace(table, lines=[table.lines[row] for row in rows], columns=labels)


def _is_about_a_label(column: str) -> bool:
    return column.partition(":")[0] in (PROBABILITY, DECIDED_BY)
