"""Checking the ids and label columns that come with imported vectors.

Python iterates a string by characters, a mapping by keys and a set in no fixed order. Taken for a
column of labels, any of them would silently give vectors the wrong ones. Ids are distinct, so the
keys of a mapping, or a set that the caller went through to make the vectors, do serve as ids.
"""

from collections.abc import KeysView, Mapping, Set, Sized
from numbers import Integral
from typing import Any

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.text import printable
from pliant._sources.tables.vector_readers import require_count


def checked_ids(ids: Any, count: int, first_row: int) -> list[str]:
    """Return the ids of `count` vectors as text. `first_row` is the number of the first one, for messages."""
    mistake = None if isinstance(ids, Mapping | Set) else _why_not_a_column(ids)
    if mistake:
        raise PliantError(f"ids must be a list with one id for each vector, in the same order, not {mistake}.")
    keys = []
    for row, value in enumerate(ids, first_row):
        key = str(value)
        if not isinstance(value, str | Integral) or not key.strip() or printable(key) != key:
            raise PliantError(f"The id in row {row} (counting from 0) is {value!r}. Each id must be a line of text.")
        keys.append(key)
    require_count(count, len(keys), "ids")
    return keys


def checked_labels(labels: Any, count: int) -> dict[Any, Any]:
    """Return a mapping or a data frame as a dict from each factor to its column of `count` values."""
    if isinstance(labels, Sized) and _dimensions(labels) == 1 and len(labels) == 0:
        return {}
    is_data_frame = hasattr(labels, "keys") and _dimensions(labels) == 2
    if not isinstance(labels, Mapping) and not is_data_frame:
        raise PliantError(
            f"labels must map each factor to a column of values, not be of type {type(labels).__name__}. "
            "Give a data frame, or a dict such as {'colour': ['red', 'blue']}."
        )
    columns = {}
    for factor in labels:
        column = labels[factor]
        mistake = _why_not_a_column(column)
        if mistake is None and not isinstance(column, Sized):
            mistake = "an iterator"
        if mistake:
            raise PliantError(
                f"The labels of the factor '{factor}' are {mistake}, not a column. "
                "Give a list with one value for each vector, in the same order."
            )
        require_count(count, len(column), f"'{factor}' labels")
        columns[factor] = column
    return columns


def _why_not_a_column(values: Any) -> str | None:
    """Return what `values` is, as a phrase for a message, or None if iterating it gives a value for each row."""
    if isinstance(values, str | bytes | bytearray | memoryview):
        return "a single string"
    if isinstance(values, Mapping):
        return "a mapping"
    if isinstance(values, Set) and not isinstance(values, KeysView):  # a dict's keys do have an order
        return "a set"
    if _dimensions(values) > 1:
        return "a table"
    if not np.iterable(values):
        return "a single value"
    return None


def _dimensions(values: Any) -> int:
    """Return the number of axes of an array, tensor, Series or data frame, and 1 for anything else."""
    return getattr(values, "ndim", 1)
