"""Vectors, labels and prompts in the forms that users have them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pliant._base.errors import PliantError, unknown
from pliant._base.vectors import Floats, as_matrix, unit_rows
from pliant._compose.design import Combination, Design
from pliant._compose.training import Prompts
from pliant._sources.tables.formats import cell_text

_MISSING = ("", "<NA>", "NaT")


def unit_vectors(vectors: Any, width: int | None = None) -> Floats:
    """float64 stays float64; all else becomes float32."""
    matrix = as_matrix(vectors, width)
    return unit_rows(matrix, dtype=np.float64 if matrix.dtype == np.float64 else np.float32)


def label_rows(labels: Any, factors: Sequence[str] | None = None) -> tuple[list[str] | None, list[Combination]]:
    """The factors' names, where the labels carry them, and a row of strings for each item.

    `factors` picks and orders named columns.
    """
    names: list[str] | None = None
    if hasattr(labels, "columns") or isinstance(labels, Mapping):
        keys = list(labels if isinstance(labels, Mapping) else getattr(labels, "column_names", None) or labels.columns)
        columns = {str(key): _as_list(labels[key]) for key in keys}
        if all(isinstance(key, str) for key in keys):
            names = list(factors or columns)
            if absent := [name for name in names if name not in columns]:
                raise unknown("factor", absent[0], columns)
        if len({len(column) for column in columns.values()}) > 1:
            raise PliantError("The columns of labels differ in length.")
        rows: list[Any] = list(zip(*(columns[name] for name in names or columns), strict=True))
    elif isinstance(labels, Iterable) and not isinstance(labels, str):
        rows = [row if isinstance(row, tuple | list | np.ndarray) else (row,) for row in _as_list(labels)]
    else:
        raise PliantError("Labels must be rows with a value for each factor, or a data frame.")
    if not rows or not len(rows[0]):
        raise PliantError("There are no labels.")
    return names, [_row(number, row, len(rows[0]), names) for number, row in enumerate(rows)]


def combinations(rows: Any, design: Design) -> list[Combination]:
    """Rows for a design that is known. Named columns are put in its order, and one bare tuple is one row."""
    if isinstance(rows, tuple) and len(rows) == len(design.factors) and all(isinstance(name, str) for name in rows):
        rows = [rows]
    names = rows if isinstance(rows, Mapping) else getattr(rows, "column_names", None) or getattr(rows, "columns", ())
    found = label_rows(rows, design.factors if set(design.factors) <= set(map(str, names)) else None)[1]
    if len(found[0]) != len(design.factors):
        raise PliantError(f"A combination needs one value for each of {', '.join(design.factors)}, not {found[0]!r}.")
    return found


def require_pairs(vectors: Floats, rows: Sequence[Combination]) -> None:
    if len(vectors) != len(rows):
        raise PliantError(f"There are {len(vectors):,} vectors and {len(rows):,} rows of labels. Give a row for each.")


def as_prompts(prompts: Mapping[Any, Any] | str, design: Design, width: int) -> Prompts:
    """Prompts for primitives that the labels lack are of no use, and are left out."""
    if not isinstance(prompts, Mapping) or not prompts:
        raise PliantError("prompts must map combinations to text vectors. A template needs a collection to embed it.")
    rows = combinations(list(prompts), design)
    vectors = unit_vectors(np.concatenate([as_matrix(_as_row(vector), width) for vector in prompts.values()]))
    known = [place for place, row in enumerate(rows) if design.knows(row)]
    return Prompts(design.encode([rows[place] for place in known]), vectors[known])


def _as_row(vector: Any) -> Any:
    return vector.reshape(1, -1) if hasattr(vector, "reshape") else [vector]


def _as_list(values: Any) -> list[Any]:
    for method in ("tolist", "to_pylist", "to_list"):
        if hasattr(values, method):
            return getattr(values, method)()
    return list(values)


def _row(number: int, row: Any, width: int, names: Sequence[str] | None) -> Combination:
    if len(row) != width:
        raise PliantError(f"Row {number} of the labels (counting from 0) has {len(row)} values, and row 0 has {width}.")
    texts = tuple(value if type(value) is str else cell_text(value) for value in row)
    for place, text in enumerate(texts):
        if text.strip() in _MISSING:
            factor = names[place] if names else f"factor {place + 1}"
            raise PliantError(
                f"Row {number} of the labels (counting from 0) has no {factor}. Label it, or leave it out."
            )
    return texts
