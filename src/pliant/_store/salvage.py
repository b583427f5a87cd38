"""Copying all that is sound in a damaged database into a new one. The damaged one is only read."""

import difflib
import json
import re
import shutil
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pliant._store.integrity import BROKEN_ITEMS, DAMAGE_ERRORS, Row, is_sound, read_any_text, sound_schema
from pliant._store.reader import VECTOR_TYPE
from pliant._store.schema import SCHEMA
from pliant._store.writer import Writer

# In the order of copying: first what people gave, and then what can be computed again.
_PEOPLES_TABLES = ("reviews", "answers", "labels", "parked_labels", "audits", "knowledge")
_DERIVED_TABLES = ("sources", "files", "scenes", "items", "vectors", "footprints", "imported_dates")
_KEYED_TABLES = {"labels": "key", "parked_labels": "sha256"}  # those with no row numbers, and what they are sorted by

_FIXED_HEADER_BYTES = (slice(0, 18), slice(20, 24), slice(44, 48), slice(56, 60))  # the same in all collections
_HEADER_SIZE = 100
_JOURNAL_BYTES = slice(18, 20)
_WRITE_AHEAD_LOG = b"\x02\x02"
_STORED_PAGE_COUNT = slice(28, 32)  # with zero here, SQLite takes the file's size
_SAME_DEFINITION = 0.6  # the similarity from which a damaged text is taken for a table's SQL
_COMPARED_LENGTH = 60  # characters of those texts
_MAX_FAILED_SEEKS = 20_000  # in a row, after which the rest of a table counts as lost
_SEEKS_PER_STEP = 2_000  # after so many of them, the step between two grows by one row
_MODEL_NAME = re.compile(r'"name": "([^"\\]+)"')


class Wreck:
    """A temporary copy of a damaged database, with the definitions of its tables set right."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def model(self) -> tuple[str | None, str | None]:
        """Return the model's card as JSON if that is sound, and the model's name if that can be read."""
        for row in self.rows("meta"):
            if name := _MODEL_NAME.search(str(row["value"])):
                return (row["value"] if is_sound("meta", {**row, "key": "model"}) else None), name[1]
        return None, None

    def rows(self, table: str) -> Iterator[Row]:
        """Yield a table's rows, sound or not. After a page that cannot be read, go on with the next that can."""
        names = [column.name for column in sound_schema().tables[table]]
        order = _KEYED_TABLES.get(table, "rowid")
        sql = f"SELECT {order}, {', '.join(names)} FROM {table}"
        starts = self._later_keys if table in _KEYED_TABLES else _later_numbers
        queries: Iterator[tuple[str, tuple[Any, ...]]] = iter([(sql, ())])
        seen = set()
        while (query := next(queries, None)) is not None:
            positions = []
            try:
                for position, *values in _fetch(self._db, *query):
                    row = dict(zip(names, values, strict=True))
                    identity = position if order == "rowid" else tuple(values)
                    if identity not in seen:
                        seen.add(identity)
                        positions.append(position)
                        yield row
                return
            except DAMAGE_ERRORS:
                if positions or not query[1]:
                    queries = ((f"{sql} WHERE {order} >= ?", (start,)) for start in starts(positions))

    def _later_keys(self, read: list[Any]) -> Iterator[str]:
        """Yield keys at which a table of labels may go on: those of the items, past the last that was read."""
        last = str(read[-1]) if read else ""
        keys = sorted(
            row["key"] for row in self.rows("items") if is_sound("items", row) and isinstance(row["key"], str)
        )
        return (key for key in keys if key > last)


def _later_numbers(read: list[int]) -> Iterator[int]:
    """Yield row numbers at which a table may go on. The last that was read may itself be damaged."""
    start = min(read[-2:], default=0) + 1
    for failures in range(_MAX_FAILED_SEEKS):
        start += 1 + failures // _SEEKS_PER_STEP
        yield min(start, 2**63 - 1)


def _fetch(db: sqlite3.Connection, sql: str, parameters: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    """Yield a query's rows. Python reads a row ahead and so drops the last before a fault; that is asked for again."""
    fetched = 0
    try:
        for row in db.execute(sql, parameters):
            fetched += 1
            yield row
    except DAMAGE_ERRORS:
        yield from db.execute(f"{sql} LIMIT 1 OFFSET {fetched}", parameters)
        raise


@contextmanager
def open_wreck(file: Path, scratch: Path) -> Iterator[Wreck]:
    """Copy a damaged database into the folder `scratch` for the time of the block, and mend what can be mended."""
    with tempfile.TemporaryDirectory(prefix=".", dir=scratch) as folder:
        copy = Path(shutil.copyfile(file, Path(folder, file.name)))
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{file}-wal", f"{copy}-wal")
        _mend_header(copy)
        with suppress(*DAMAGE_ERRORS), closing(_connect(copy)) as db:
            _mend_definitions(db)
        with closing(_connect(copy)) as db:
            yield Wreck(db)


def _connect(file: Path) -> sqlite3.Connection:
    db = sqlite3.connect(file, isolation_level=None)
    read_any_text(db)
    with suppress(*DAMAGE_ERRORS):
        db.execute("PRAGMA writable_schema = ON")  # with which SQLite also overlooks definitions that it cannot parse
        db.execute("PRAGMA cell_size_check = ON")
    return db


def _mend_header(file: Path) -> None:
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(SCHEMA)
        sound = db.serialize()
    with file.open("r+b") as opened:
        header = bytearray(opened.read(_HEADER_SIZE).ljust(_HEADER_SIZE, b"\0"))
        for part in _FIXED_HEADER_BYTES:
            header[part] = sound[part]
        header[_JOURNAL_BYTES] = _WRITE_AHEAD_LOG
        header[_STORED_PAGE_COUNT] = bytes(4)
        opened.seek(0)
        opened.write(header)


def _mend_definitions(db: sqlite3.Connection) -> None:
    """Replace all definitions by plain ones of the tables, with no index. This also reads an older format's tables."""
    found = list(db.execute("SELECT name, tbl_name, rootpage, sql FROM sqlite_schema WHERE sql IS NOT NULL"))
    roots = {}
    for table in sound_schema().tables:
        sql = sound_schema().definitions[table]
        namesakes = [
            (difflib.SequenceMatcher(None, str(own_sql)[:_COMPARED_LENGTH], sql[:_COMPARED_LENGTH]).ratio(), root)
            for *names, root, own_sql in found
            if table in names
        ]
        similarity, root = max(namesakes, key=lambda pair: pair[0], default=(0, None))
        if similarity >= _SAME_DEFINITION:
            roots[table] = root

    db.execute("BEGIN")
    db.execute("DELETE FROM sqlite_schema")
    for table, root in roots.items():
        db.execute("INSERT INTO sqlite_schema VALUES ('table', ?, ?, ?, ?)", (table, table, root, _plain_sql(table)))
    db.execute("COMMIT")


def _plain_sql(table: str) -> str:
    """Return a definition under which a table's rows are laid out as they are, and that asks nothing of them."""
    columns = sound_schema().tables[table]
    key = [column for column in sorted(columns, key=lambda column: column.key_position) if column.key_position]
    parts = [f"{column.name} {column.type}" for column in columns]
    if table in _KEYED_TABLES or key[0].type == "INTEGER":
        parts.append(f"PRIMARY KEY ({', '.join(column.name for column in key)})")
    return f"CREATE TABLE {table} ({', '.join(parts)}){' WITHOUT ROWID' if table in _KEYED_TABLES else ''}"


def copy_sound_rows(wreck: Wreck, writer: Writer) -> Counter[str]:
    """Fill an empty collection from a wreck, and return how many rows of each table were read and had to be dropped.

    A file that has lost anything is left for the next indexing run to read again. Its labels and answers wait for it.
    """
    dropped: Counter[str] = Counter()
    for tables in (_PEOPLES_TABLES, _DERIVED_TABLES):
        with writer.transaction():
            for table in tables:
                for row in wreck.rows(table):
                    dropped[table] += not (_is_usable(table, row, writer) and _insert(writer, table, row))
    with writer.transaction():
        for row in wreck.rows("meta"):
            if row["key"] == "factors" and is_sound("meta", row):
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
