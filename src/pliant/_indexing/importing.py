"""Taking in vectors that were made elsewhere: all of them, or on any error none."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.text import fold_header, fold_label, printable
from pliant._base.vectors import Floats, as_matrix, unit_rows
from pliant._indexing.report import IndexReport
from pliant._sources.tables.formats import cell_text
from pliant._sources.tables.vector_readers import Rows, require_count
from pliant._store.writer import Writer

_BLOCK = 2048
_SAME = 0.99999  # the cosine that a round trip through float16 keeps


def import_vectors(writer: Writer, batches: Iterable[Rows], overwrite: bool) -> IndexReport:
    report = IndexReport()
    writer.db.execute("PRAGMA cache_size = -32000")  # kB, for the index of ids
    with writer.transaction():
        writer.db.execute("CREATE TEMP TABLE met (item INTEGER PRIMARY KEY)")  # those that were there before
        newest = writer.value("SELECT max(id) FROM items") or 0
        for rows in batches:
            matrix = as_matrix(rows.vectors, (card := writer.card()).dim)
            keys = _keys(rows.ids, report.added + report.changed + report.unchanged)
            for what, column in [
                ("ids", keys),
                *((f"'{factor}' labels", rows.labels[factor]) for factor in rows.labels),
            ]:
                require_count(len(matrix), len(column), what)
            if card.dim is None:
                writer.set_card(replace(card, dim=matrix.shape[1]))
            for start in range(0, len(keys), _BLOCK):
                block = keys[start : start + _BLOCK]
                for key, vector in zip(block, unit_rows(matrix[start : start + _BLOCK], block), strict=True):
                    _put(writer, key, vector, newest, overwrite, report)
            for factor in rows.labels:
                name, values = fold_header(str(factor)), (fold_label(cell_text(value)) for value in rows.labels[factor])
                writer.set_labels((key, name, value) for key, value in zip(keys, values, strict=True) if value)
    return report


def _put(writer: Writer, key: str, vector: Floats, newest: int, overwrite: bool, report: IndexReport) -> None:
    if (item := writer.item(key)) is not None:
        if item > newest or not writer.db.execute("INSERT OR IGNORE INTO met VALUES (?)", (item,)).rowcount:
            raise PliantError(f"The id {key!r} is given more than once. Give each vector its own id.")
        if np.dot(np.asarray(writer.vector(item)), vector) >= _SAME:
            report.unchanged += 1
            return
        if not overwrite:
            raise PliantError(f"The collection has another vector for {key!r}. Ask to replace it (--replace).")
    report._stored(writer.put_vector(key, vector))


def _keys(ids: Iterable[Any], first_row: int) -> list[str]:
    if isinstance(ids, str) or not isinstance(ids, Iterable):
        raise PliantError("ids must be a list with one id for each vector.")
    keys = []
    for row, key in enumerate(ids, first_row):
        if not isinstance(key, str | Integral) or not str(key).strip() or printable(str(key)) != str(key):
            raise PliantError(f"The id in row {row} (counting from 0) is {key!r}. Each id must be a line of text.")
        keys.append(str(key))
    return keys
