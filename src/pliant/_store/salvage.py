"""Copying all that is sound in a damaged database into a new one."""

import json
import re
import sqlite3
from collections import Counter
from dataclasses import replace

import numpy as np

from pliant._store.integrity import BROKEN_ITEMS, Row, is_sound
from pliant._store.reader import VECTOR_TYPE
from pliant._store.wreck import Wreck
from pliant._store.writer import Writer

# In the order of copying: first what people gave, and then what can be computed again.
_PEOPLES_TABLES = ("reviews", "answers", "labels", "parked_labels", "audits", "knowledge")
_DERIVED_TABLES = ("sources", "files", "scenes", "items", "vectors", "footprints", "imported_dates")
_MODEL_NAME = re.compile(r'"name": "([^"\\]+)"')


def stored_model(wreck: Wreck) -> tuple[str | None, str | None]:
    """Return the model's card as JSON if that is sound, and the model's name if that can be read."""
    for row in filter(None, wreck.rows("meta")):
        if name := _MODEL_NAME.search(str(row["value"])):
            return (row["value"] if is_sound("meta", {**row, "key": "model"}) else None), name[1]
    return None, None


def was_fast(wreck: Wreck) -> bool:
    """Return whether what is left of the model's card says that the collection was in fast mode."""
    return any('"fast": true' in str(row["value"]) for row in filter(None, wreck.rows("meta")))


def copy_sound_rows(wreck: Wreck, writer: Writer) -> Counter[str]:
    """Fill an empty collection from a wreck, and return how many rows of each table were found and had to be dropped.

    A file that has lost anything is left for the next indexing run to read again. Its labels and answers wait for it.
    """
    dropped: Counter[str] = Counter()
    for tables in (_PEOPLES_TABLES, _DERIVED_TABLES):
        with writer.transaction():
            for table in tables:
                for row in wreck.rows(table):
                    dropped[table] += not (row and _is_usable(table, row, writer) and _insert(writer, table, row))
    with writer.transaction():
        for row in wreck.rows("meta"):
            if row and row["key"] == "factors" and is_sound("meta", row):
                _insert(writer, "meta", row)
        _reserve_audited_numbers(writer)
        dropped["items"] += _drop_broken_items(writer)
    return +dropped


def _is_usable(table: str, row: Row, writer: Writer) -> bool:
    if not is_sound(table, row):
        return False
    if table != "vectors":
        return True
    dim = len(row["data"]) // VECTOR_TYPE.itemsize
    if (card := writer.card()).dim is None:
        writer.set_card(replace(card, dim=dim))
    return card.dim in (None, dim)


def _insert(writer: Writer, table: str, row: Row) -> bool:
    """Return whether the new database takes a row. Empty cells get their defaults, as an older format needs."""
    cells = {name: value for name, value in row.items() if value is not None}
    if not cells:
        return False
    try:
        writer.db.execute(
            f"INSERT INTO {table} ({', '.join(cells)}) VALUES ({', '.join('?' * len(cells))})", [*cells.values()]
        )
    except sqlite3.IntegrityError:
        return False
    return True


def _reserve_audited_numbers(writer: Writer) -> None:
    """An audit names items and answers by their numbers, so no later one may get the number of one that is gone."""
    for items, draws in writer.db.execute("SELECT items, draws FROM audits").fetchall():
        last_item = int(np.frombuffer(items, "<i8").max(initial=0))
        last_answer = max((answer for _, answer in json.loads(draws)), default=0)
        for table, number in (("items", last_item), ("answers", last_answer)):
            used = writer.value("SELECT seq FROM sqlite_sequence WHERE name = ?", table) or 0
            writer.db.execute("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
            writer.db.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, max(used, number)))


def _drop_broken_items(writer: Writer) -> int:
    broken = writer.db.execute(BROKEN_ITEMS).fetchall()
    writer.db.executemany("DELETE FROM items WHERE id = ?", [(item,) for item, _ in broken])
    writer.db.execute(
        """DELETE FROM files WHERE id NOT IN (SELECT file FROM scenes)
           AND id NOT IN (SELECT file FROM items WHERE file IS NOT NULL)"""
    )
    writer.db.execute("UPDATE files SET stamp = '' WHERE id IN (SELECT file FROM scenes)")  # any may have lost tiles
    return len(broken)
