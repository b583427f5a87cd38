"""Taking in vectors that were made elsewhere, with their ids and labels: all of them, or on any error none.

Python iterates a string by characters, a mapping by keys and a set in no fixed order. Taken for a
column of labels, any of them would silently give vectors the wrong ones. Ids are distinct, so the
keys of a mapping, or a set that the caller went through to make the vectors, do serve as ids.
"""

from collections.abc import Iterable, Iterator, KeysView, Mapping, Set, Sized
from dataclasses import replace
from itertools import compress
from numbers import Integral
from typing import Any

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.text import count_of, fold_header, fold_label, printable
from pliant._base.vectors import Floats, as_matrix, unit_rows
from pliant._geo.footprints import as_footprints
from pliant._indexing.report import IndexReport, record_note, record_stored
from pliant._io.tables.cells import cell_text
from pliant._io.tables.label_checks import warn_of_variants
from pliant._io.tables.own_columns import DECIDED_BY, without_guesses
from pliant._io.vectors.batches import VectorBatch
from pliant._io.vectors.quantised import dequantised
from pliant._io.vectors.readers import require_count
from pliant._store.places import Footprint, has_imported_dates, imported_date, place_imported
from pliant._store.vector_import import SeenItems, import_transaction
from pliant._store.writer import Writer

_GUESSES_LEFT_OUT = "those that a model had guessed were left out; to have them here, adopt a saved review's result"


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


# Storing them

_BLOCK_ROWS = 2048  # normalised at a time, so that a large matrix is never copied whole
_SAME_VECTOR_COSINE = 0.99999  # what a round trip through float16 keeps


def import_vectors(writer: Writer, batches: Iterable[VectorBatch], overwrite: bool) -> IndexReport:
    """Store batches of vectors with all that is known of them, in one transaction.

    An id that the collection holds with a different vector is an error, unless `overwrite` is set.
    """
    with import_transaction(writer) as seen:
        importer = _Importer(writer, seen, overwrite)
        for rows in batches:
            importer.add_batch(rows)
    if importer.missing:
        record_note(
            importer.report, "vectors", f"are missing in {count_of(importer.missing, 'row')}, which were left out"
        )
    if importer.factors:
        warn_of_variants(writer.label_counts(), importer.factors)
    return importer.report


class _Importer:
    """One import, within its transaction."""

    def __init__(self, writer: Writer, seen: SeenItems, overwrite: bool) -> None:
        self.report = IndexReport()
        self.factors: set[str] = set()
        self.missing = 0  # rows without a vector
        self._has_dated_items = has_imported_dates(writer)
        self._writer = writer
        self._seen = seen
        self._overwrite = overwrite
        self._rows_done = 0

    def add_batch(self, rows: VectorBatch) -> None:
        """Check a batch, then store its vectors, labels, places and dates."""
        if not rows.has_vectors:
            self._rows_done += len(rows.is_missing)
            self.missing += len(rows.is_missing)
            return
        card = self._writer.card()
        matrix, is_missing = dequantised(as_matrix(rows.vectors, card.dim))
        keys = checked_ids(rows.ids, len(matrix), first_row=self._rows_done)
        columns = checked_labels(rows.labels, len(matrix))
        self._rows_done += len(keys)
        if rows.dates is not None and self._has_dated_items:
            keys = list(map(self._key_at, keys, rows.dates))

        if rows.is_missing is not None:
            is_missing |= rows.is_missing
        if is_missing.any():
            self.missing += int(is_missing.sum())
            has_vector = ~is_missing
            matrix, keys = matrix[has_vector], list(compress(keys, has_vector))
            columns = {factor: list(compress(column, has_vector)) for factor, column in columns.items()}
            places = None if rows.places is None else rows.places[has_vector]
            rows = replace(rows, places=places, dates=rows.dates and list(compress(rows.dates, has_vector)))
        self._store(matrix, keys, columns, rows)

    def _key_at(self, key: str, date: str | None) -> str:
        """Return the id of a dated vector. One that the collection has at another date gets its own date added."""
        if date is None:
            return key
        bare = key.removesuffix(f"@{date}")
        stored_date = imported_date(self._writer, bare)
        if stored_date == date:
            return bare
        is_taken = stored_date is not None or self._writer.item(f"{bare}@{date}") is not None
        return f"{bare}@{date}" if is_taken else key

    def _store(self, matrix: Floats, keys: list[str], columns: dict[Any, Any], rows: VectorBatch) -> None:
        card = self._writer.card()
        if card.dim is None:
            self._writer.set_card(replace(card, dim=matrix.shape[1]))
        for start in range(0, len(keys), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            vectors = unit_rows(matrix[block], keys[block])
            for key, vector in zip(keys[block], vectors, strict=True):
                self._add_vector(key, vector)
        for factor, column in without_guesses(columns).items():
            self.factors.add(fold_header(str(factor)))
            self._writer.set_labels(_label_rows(keys, fold_header(str(factor)), column))
        if any(str(name).startswith(f"{DECIDED_BY}:") for name in columns):
            rows = replace(rows, notes=[*rows.notes, ("labels", _GUESSES_LEFT_OUT)])
        if rows.places is not None or rows.dates is not None:
            self._place(keys, rows)
        for path, note in rows.notes:
            if {"path": path, "note": note} not in self.report.notes:
                record_note(self.report, path, note)

    def _place(self, keys: list[str], rows: VectorBatch) -> None:
        footprints: dict[int, Footprint] = {}
        if rows.places is not None:
            placed = [row for row, place in enumerate(rows.places) if place is not None]
            footprints = dict(zip(placed, as_footprints(rows.places[placed]), strict=True))
        for row, key in enumerate(keys):
            place_imported(self._writer, key, footprints.get(row), rows.dates[row] if rows.dates else None)

    def _add_vector(self, key: str, vector: Floats) -> None:
        if (item := self._writer.item(key)) is not None:
            is_first_mention = self._seen.add(item)
            if not is_first_mention:
                raise PliantError(f"The id {key!r} is given more than once. Give each vector its own id.")
            stored = np.asarray(self._writer.vector(item))
            if np.dot(stored, vector) >= _SAME_VECTOR_COSINE:
                self.report.unchanged += 1
                return
            if not self._overwrite:
                raise PliantError(
                    f"The collection has another vector for {key!r}. Ask to replace it (--replace). "
                    "If this one is of another date, give both files a column 'date' to keep the two."
                )
        replaced = self._writer.put_vector(key, vector)
        record_stored(self.report, replaced=replaced)


def _label_rows(keys: list[str], factor: str, column: Iterable[Any]) -> Iterator[tuple[str, str, str]]:
    """Yield the arguments of `Writer.set_labels` for the cells of a column that are not empty."""
    for key, cell in zip(keys, column, strict=True):
        if label := fold_label(cell_text(cell)):
            yield key, factor, label
