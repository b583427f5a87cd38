"""Taking in vectors that were made elsewhere: all of them, or on any error none."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.text import fold_header, fold_label, printable
from pliant._base.vectors import as_matrix, unit_rows
from pliant._indexing.report import IndexReport
from pliant._sources.table_formats import cell_text
from pliant._store.writer import Writer

_BLOCK = 2048
_SAME = 0.99999  # the cosine that a round trip through float16 keeps


def import_vectors(
    writer: Writer, vectors: Any, ids: Iterable[Any], labels: Mapping[str, Sequence[Any]], overwrite: bool
) -> IndexReport:
    card = writer.card()
    matrix, keys = as_matrix(vectors, card.dim), _keys(ids)
    for what, count in [
        ("ids", len(keys)),
        *((f"'{factor}' labels", len(labels[factor])) for factor in labels),
    ]:
        if count != len(matrix):
            raise PliantError(f"There are {len(matrix):,} vectors and {count:,} {what}. Give one for each vector.")
    report = IndexReport()
    with writer.transaction():
        if card.dim is None:
            writer.set_card(replace(card, dim=matrix.shape[1]))
        for start in range(0, len(keys), _BLOCK):
            block = keys[start : start + _BLOCK]
            for key, vector in zip(block, unit_rows(matrix[start : start + _BLOCK], block), strict=True):
                item = writer.item(key)
                stored = None if item is None else writer.vector(item)
                if stored is not None and np.dot(stored, vector) >= _SAME:
                    report.unchanged += 1
                elif stored is None or overwrite:
                    report._stored(writer.put_vector(key, vector))
                else:
                    raise PliantError(f"The collection has another vector for {key!r}. Ask to replace it (--replace).")
        for factor in labels:
            name, values = (
                fold_header(str(factor)),
                (fold_label(cell_text(value)) for value in labels[factor]),
            )
            writer.set_labels((key, name, value) for key, value in zip(keys, values, strict=True) if value)
    return report


def _keys(ids: Iterable[Any]) -> list[str]:
    if isinstance(ids, str) or not isinstance(ids, Iterable):
        raise PliantError("ids must be a list with one id for each vector.")
    keys = []
    for row, key in enumerate(ids):
        if not isinstance(key, str | Integral) or not str(key).strip() or printable(str(key)) != str(key):
            raise PliantError(f"The id in row {row} (counting from 0) is {key!r}. Each id must be a line of text.")
        keys.append(str(key))
    if len(set(keys)) < len(keys):
        key, count = Counter(keys).most_common(1)[0]
        raise PliantError(f"The id {key!r} is given {count} times. Give each vector its own id.")
    return keys
