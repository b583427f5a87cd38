"""Finding damage in a collection's database: in its pages, in its tables' definitions, and in what its rows hold.

A text or a number that has turned into another sound one cannot be told from it, unless an index has a copy.
"""

import hashlib
import json
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from pliant._base.dates import span_of
from pliant._base.errors import gist
from pliant._base.miniatures import MINIATURE_BYTES
from pliant._base.model import ModelCard
from pliant._base.scene import Scene
from pliant._base.text import printable
from pliant._store.migrations import migrated_card
from pliant._store.reader import VECTOR_TYPE, are_unit, as_corners
from pliant._store.schema import SCHEMA

Row = dict[str, Any]

# What reading damaged pages and decoding damaged values can raise.
DAMAGE_ERRORS = (sqlite3.Error, ValueError, TypeError, LookupError, AttributeError, ArithmeticError, MemoryError)

# Items that lack their vector or their scene, or whose key is not their file's.
BROKEN_ITEMS = """SELECT items.id, file FROM items
                  LEFT JOIN files ON files.id = file LEFT JOIN sources ON sources.id = source
                  WHERE items.id NOT IN (SELECT item FROM vectors) OR file IS NOT NULL AND (
                      key IS NOT prefix || path || part OR part != '' AND file NOT IN (SELECT file FROM scenes))"""


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    key_position: int  # in the primary key, from 1; or 0
    is_required: bool


@dataclass(frozen=True)
class SoundSchema:
    """What a database of the current format defines: each table's columns, and the SQL of each thing by its name."""

    tables: dict[str, list[Column]]
    definitions: dict[str, str]


@cache
def sound_schema() -> SoundSchema:
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(SCHEMA)
        rows = db.execute("SELECT type, name, sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite_%'").fetchall()
        tables = {name: _columns(db, name) for kind, name, _ in rows if kind == "table"}
        return SoundSchema(tables, {name: sql for _, name, sql in rows})


def read_any_text(db: sqlite3.Connection) -> None:
    """Let a connection read texts that are not UTF-8, which `is_sound` then refuses."""
    db.text_factory = lambda data: data.decode(errors="surrogateescape")


def find_damage(db: sqlite3.Connection, *, with_vectors: bool = True) -> Iterator[str]:
    """Yield a clause for each kind of damage. The vectors take nearly all of the time."""
    read_any_text(db)
    tables = [table for table in sound_schema().tables if with_vectors or table != "vectors"]
    checks: dict[str, Callable[[sqlite3.Connection], Iterator[str]]] = {"its definitions": _wrong_definitions}
    checks |= {f"the table {table}": partial(_damage_in, table) for table in tables}
    checks["its list of free pages"] = _damage_in_free_pages
    checks["the table sqlite_sequence"] = _wrong_sequences
    checks["the links between its tables"] = _broken_links
    for part, check in checks.items():
        try:
            yield from check(db)
        except DAMAGE_ERRORS as error:
            yield f"{part} cannot be read whole: {printable(gist(error))}"


def is_sound(table: str, row: Row) -> bool:
    """Whether a row holds what Pliant could have written."""
    try:
        for value in row.values():
            if isinstance(value, str) and not value.isascii():
                value.encode()
        return table not in _ROW_CHECKS or bool(_ROW_CHECKS[table](row))
    except (*DAMAGE_ERRORS, RecursionError):
        return False


def _columns(db: sqlite3.Connection, table: str) -> list[Column]:
    return [Column(*row) for row in db.execute("SELECT name, type, pk, [notnull] FROM pragma_table_info(?)", (table,))]


def _wrong_definitions(db: sqlite3.Connection) -> Iterator[str]:
    """A migrated table's SQL differs from a new one's, so tables are compared by their columns."""
    sound = sound_schema()
    found = dict(db.execute("SELECT name, sql FROM sqlite_schema"))
    for name, sql in sound.definitions.items():
        if name in sound.tables:
            is_right = _columns(db, name) == sound.tables[name]
        else:
            is_right = str(found.get(name)).split() == sql.split()
        if not is_right:
            yield f"the definition of {name} is wrong"


def _damage_in(table: str, db: sqlite3.Connection) -> Iterator[str]:
    if db.execute(f"PRAGMA integrity_check({table})").fetchall() != [("ok",)]:
        yield f"the table {table} does not match its pages or its indexes"
    names = [column.name for column in sound_schema().tables[table]]
    rows = db.execute(f"SELECT {', '.join(names)} FROM {table} NOT INDEXED")
    if count := sum(not is_sound(table, dict(zip(names, row, strict=True))) for row in rows):
        yield f"the table {table} has unsound rows: {count:,}"


def _damage_in_free_pages(db: sqlite3.Connection) -> Iterator[str]:
    """SQLite checks that list together with the table of definitions."""
    if db.execute("PRAGMA integrity_check(sqlite_schema)").fetchall() != [("ok",)]:
        yield "its definitions or its list of free pages do not match its pages"


def _wrong_sequences(db: sqlite3.Connection) -> Iterator[str]:
    """SQLite's own table holds the highest number that each counted table has ever given to a row."""
    highest = dict(db.execute("SELECT name, seq FROM sqlite_sequence"))
    for table, sql in sound_schema().definitions.items():
        if "AUTOINCREMENT" in sql:
            (used,) = db.execute(f"SELECT coalesce(max(id), 0) FROM {table}").fetchone()
            if highest.get(table, 0) < used:
                yield f"the count of the rows of {table} is lost"


def _broken_links(db: sqlite3.Connection) -> Iterator[str]:
    for table, count in Counter(table for table, *_ in db.execute("PRAGMA foreign_key_check")).items():
        yield f"the table {table} has rows that belong to nothing: {count:,}"
    if count := len(db.execute(BROKEN_ITEMS).fetchall()):
        yield f"items lack their vector, file or scene: {count:,}"
    if len(db.execute("SELECT 1 FROM meta WHERE key IN ('model', 'epoch')").fetchall()) < 2:
        yield "the record of its model or of its vectors' epoch is missing"


def _is_unit(vector: bytes) -> bool:
    return bool(are_unit(np.frombuffer(vector, VECTOR_TYPE)[None]).all())


def _is_sound_meta(row: Row) -> bool:
    value = json.loads(row["value"])
    if row["key"] != "model":
        return isinstance(value, {"factors": list, "epoch": str, "version": str}[row["key"]])
    card = ModelCard.from_dict(migrated_card(value))
    if card.preprocess is not None and not card.preprocess.is_sound:
        return False
    return card.fingerprint is None or bool(are_unit(np.reshape(card.fingerprint, (2, card.dim or 0))).all())


def _is_sound_source(row: Row) -> bool:
    kinds = {"files": dict, "tiling": dict, "stretches": dict, "stac": list, "exclude": list}
    return all(row[name] is None or isinstance(json.loads(row[name]), kind) for name, kind in kinds.items())


def _is_sound_review(row: Row) -> bool:
    parts = {"query", "examples", "vocabulary", "remembered_vocabulary", "filters", "is_lost", "unit", "tagged"}
    return json.loads(row["question"]).keys() <= parts


def _is_sound_lesson(row: Row) -> bool:
    is_finite = bool(np.isfinite(np.frombuffer(row["inputs"], VECTOR_TYPE)).all())
    return is_finite and isinstance(json.loads(row["words"]), dict)


def _is_sound_audit(row: Row) -> bool:
    strata = np.frombuffer(row["strata"], np.uint8)
    items = np.frombuffer(row["items"], "<i8")
    is_rising = len(items) == len(strata) and bool(np.all(np.diff(items) > 0))
    drawn = [item for item, _ in json.loads(row["draws"])]
    return is_rising and bool(np.all(strata < len(json.loads(row["shares"]))) and np.isin(drawn, items).all())


def _is_sound_footprint(row: Row) -> bool:
    (corners,) = as_corners(row["corners"])
    return bool(np.all(np.abs(corners) <= (720, 90.001)))


def _is_answer(value: object) -> bool:
    if isinstance(value, dict):
        return value.keys() == {"shown", "absent"} and all(isinstance(tags, list) for tags in value.values())
    return isinstance(value, bool | str | int | list | None)


_ROW_CHECKS: dict[str, Callable[[Row], object]] = {
    "meta": _is_sound_meta,
    "sources": _is_sound_source,
    "scenes": lambda row: Scene.from_json(row["scene"]).date == row["date"],
    "vectors": lambda row: _is_unit(row["data"]),
    "miniatures": lambda row: len(row["data"]) == MINIATURE_BYTES,
    "parked_files": lambda row: row["ticket"].startswith(row["sha256"]),
    "parked_pictures": lambda row: _is_unit(row["vector"]) and len(row["miniature"] or b"") in (0, MINIATURE_BYTES),
    "footprints": _is_sound_footprint,
    "imported_dates": lambda row: span_of(row["date"]),
    "knowledge": lambda row: hashlib.sha256(row["data"]).digest() == row["sha256"],
    "reviews": _is_sound_review,
    "answers": lambda row: _is_answer(json.loads(row["value"])),
    "audits": _is_sound_audit,
    "earlier_audits": _is_sound_audit,
    "lessons": _is_sound_lesson,
}
