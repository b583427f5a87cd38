"""Reading a search's arguments from text: the options of a command, or the rows of a table of queries."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pliant._base.errors import PliantError, listing
from pliant._base.text import fold_header
from pliant._search.terms import checked_weight
from pliant._sources.tables.frames import LIST_SEPARATOR, is_frame
from pliant._sources.tables.table import read_table

MAX_QUERIES = 100_000

_COORDINATES = re.compile(r"[-+.,\d\seE]*")
_NAME_COLUMN = "name"
_SYNONYMS = {"query": "text", "image": "like", "add": "plus", "subtract": "minus", "template": "templates"}
_log = logging.getLogger("pliant")


class QueryRow(NamedTuple):
    """One of many queries: what it is called, and the arguments of `Collection.search` or why there are none."""

    name: str
    arguments: dict[str, Any] | PliantError


def parse_place(text: str | None) -> str | Path | None:
    """Take a text as coordinates if it has only numbers, or else as a file."""
    if text is None or _COORDINATES.fullmatch(text):
        return text
    return Path(text)


def parse_weights(terms: list[str]) -> dict[str, float]:
    """Return terms such as "water" and "runway::2" as words with weights. A repeated word counts again."""
    weights: dict[str, float] = {}
    for term in terms:
        if "::" in term:
            words, _, text = term.rpartition("::")
            weight = checked_weight(text, f"The weight in {term!r}")
        else:
            words = term
            weight = 1
        weights[words] = weights.get(words, 0) + weight
    return weights


def parse_where(conditions: list[str]) -> dict[str, list[str]]:
    where: dict[str, list[str]] = {}
    for condition in conditions:
        factor, equals, value = condition.partition("=")
        if not equals:
            raise PliantError(f"--where takes FACTOR=VALUE, as in class=runway, not {condition!r}.")
        where.setdefault(fold_header(factor), []).append(value)
    return where


def read_queries(given: Any) -> list[QueryRow]:
    """Return the queries of a table or a data frame, or of a list of texts and dictionaries of arguments."""
    if isinstance(given, str | os.PathLike) or is_frame(given):
        rows = _from_table(given)
    elif isinstance(given, Iterable) and not isinstance(given, Mapping):
        rows = [QueryRow(str(number), _as_arguments(query)) for number, query in enumerate(given, 1)]
    else:
        raise PliantError("Queries are a list of texts or of dictionaries, a data frame, or the path of a table.")
    if len(rows) > MAX_QUERIES:
        raise PliantError(f"There are {len(rows):,} queries, and the limit is {MAX_QUERIES:,}. Run them in parts.")
    return rows


def _as_arguments(query: Any) -> dict[str, Any] | PliantError:
    if isinstance(query, str):
        return {"text": query}
    if isinstance(query, Mapping):
        return dict(query)
    return PliantError(f"A query is a text, or a dictionary of the arguments of search, and not {query!r}.")


def _from_table(given: Any) -> list[QueryRow]:
    table = read_table(given, [*_PARSERS, *_SYNONYMS], ragged=True)
    arguments = {column: _SYNONYMS.get(column, column) for column in table.columns}
    used = {column: name for column, name in arguments.items() if name in _PARSERS}
    if not used:
        raise PliantError(
            f"{table.name} has no column of a query, such as text, like or plus. It has: {listing(arguments)}."
        )
    if len(set(used.values())) < len(used):
        raise PliantError(f"Two columns of {table.name} mean the same, among: {listing(used)}. Keep one.")
    if others := [column for column in arguments if column not in used and column != _NAME_COLUMN]:
        _log.warning("These columns of %s are no part of a query, and are left out: %s.", table.name, listing(others))

    rows = []
    for row, line in enumerate(table.lines):
        name = table.columns[_NAME_COLUMN][row] if _NAME_COLUMN in table.columns else ""
        cells = {argument: table.columns[column][row] for column, argument in used.items()}
        rows.append(QueryRow(name or f"row {line}", _parse_cells(cells)))
    return rows


def _parse_cells(cells: Mapping[str, str]) -> dict[str, Any] | PliantError:
    arguments = {}
    for name, cell in cells.items():
        try:
            if cell:
                arguments[name] = _PARSERS[name](cell)
        except PliantError as error:
            return error
        except ValueError:
            return PliantError(f"{name} must be a {'whole ' if name == 'k' else ''}number, not {cell!r}.")
    return arguments


def _several(cell: str) -> list[str]:
    return [part.strip() for part in cell.split(LIST_SEPARATOR) if part.strip()]


_PARSERS: dict[str, Callable[[str], Any]] = {
    "text": lambda cell: parse_weights([cell]),
    **dict.fromkeys(("like", "unlike", "templates", "path"), _several),
    **dict.fromkeys(("plus", "minus"), lambda cell: parse_weights(_several(cell))),
    **dict.fromkeys(("at", "within"), parse_place),
    **dict.fromkeys(("method", "dates", "near", "distance", "before", "after"), str),
    **dict.fromkeys(("alpha", "min_score", "max_overlap"), float),
    "where": lambda cell: parse_where(_several(cell)),
    "k": int,
}
