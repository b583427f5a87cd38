"""Reading a damaged database page by page, and copying all that is sound into a new one.

SQLite finds a table's rows through its definition and its tree of pages, and one bad byte in either hides them all. But
each leaf of such a tree is a sound table by itself. So here SQLite is pointed at each leaf in turn, in a copy of the
file, and the types in a leaf's rows tell which table it was of. The layout is that of sqlite.org/fileformat2.html.
"""

import json
import re
import shutil
import sqlite3
import struct
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from pliant._base.addresses import without_login
from pliant._store.cells import items_of
from pliant._store.integrity import BROKEN_ITEMS, DAMAGE_ERRORS, Column, Row, is_sound, read_any_text, sound_schema
from pliant._store.migrations import issue_missing_tickets
from pliant._store.privacy import protect_secrets
from pliant._store.reader import VECTOR_TYPE
from pliant._store.reviews import Value, all_reviews, lost_question
from pliant._store.schema import PAGE_SIZE
from pliant._store.writer import Writer

_TABLE_LEAF, _INDEX_LEAF, _INDEX_BRANCH = 0x0D, 0x0A, 0x02  # a page's first byte
_PAGE_HEADER = struct.Struct(">BHHHB")  # its type, first free block, number of cells, start of cells, and fragments
_PAGE_NUMBER = np.dtype(">u4")
_CELL_OFFSET = np.dtype(">u2")
_STORED_PAGE_COUNT = slice(28, 32)  # of the file's header. With zero here, SQLite takes the file's size
_FIRST_FREE_LIST = slice(32, 36)

_KEYED_TABLES = ("labels", "parked_labels")  # have no row numbers, and so are stored as indexes are
_ADDED_COLUMNS = ("exclude", "revision")  # that rows of an older format lack, though they may not be empty
_TYPES = {"INTEGER": int, "REAL": int | float, "TEXT": str, "BLOB": bytes}
_WIDEST_ROW = 12  # columns
_TELLING_ROWS = 5  # of a leaf, by which its table is chosen


class _Leaf(NamedTuple):
    number: int
    is_keyed: bool
    cells: int


class Wreck:
    """A temporary copy of a damaged database. `review_names` has, by number, those that their index still holds."""

    def __init__(self, db: sqlite3.Connection, leaves: list[_Leaf], review_names: dict[int, str]) -> None:
        self.review_names = review_names
        self._db = db
        self._leaves: dict[str | None, list[_Leaf]] = defaultdict(list)
        for leaf in leaves:
            self._leaves[_table_of(list(islice(self._records(leaf), _TELLING_ROWS)), leaf)].append(leaf)

    def rows(self, table: str) -> Iterator[Row | None]:
        """Yield a table's rows, sound or not, with None for each that cannot be read."""
        for leaf in self._leaves[table]:
            for record in self._records(leaf):
                yield None if record is None else _as_row(table, record)

    def _records(self, leaf: _Leaf) -> Iterator[tuple[Any, ...] | None]:
        """Yield each cell of a leaf as its row number and its values, or as None."""
        columns = ", ".join(f"c{number}" for number in range(_WIDEST_ROW))
        layout = f"({columns}, PRIMARY KEY (c0)) WITHOUT ROWID" if leaf.is_keyed else f"({columns})"
        self._db.execute("PRAGMA writable_schema = ON")
        self._db.execute("DELETE FROM sqlite_schema")
        entry = (leaf.number, f"CREATE TABLE leaf {layout}")
        self._db.execute("INSERT INTO sqlite_schema VALUES ('table', 'leaf', 'leaf', ?, ?)", entry)
        self._db.execute("PRAGMA writable_schema = RESET")

        sql = f"SELECT {'NULL' if leaf.is_keyed else 'rowid'}, * FROM leaf"
        try:
            records = self._db.execute(sql).fetchall()
        except DAMAGE_ERRORS:
            records = [self._one(f"{sql} LIMIT 1 OFFSET {cell}") for cell in range(leaf.cells)]
        return iter(records)

    def _one(self, sql: str) -> tuple[Any, ...] | None:
        try:
            return next(iter(self._db.execute(sql).fetchall()), None)
        except DAMAGE_ERRORS:
            return None


@contextmanager
def open_wreck(file: Path, scratch: Path) -> Iterator[Wreck]:
    """Copy a damaged database into the folder `scratch` for the time of the block."""
    with tempfile.TemporaryDirectory(prefix=".", dir=scratch) as folder:
        copy = Path(shutil.copyfile(file, Path(folder, file.name)))
        _apply_log(Path(f"{file}-wal"), copy)
        review_names = _review_names(copy)
        with copy.open("r+b") as opened:
            leaves = _find_leaves(opened, page_count=-(-copy.stat().st_size // PAGE_SIZE))
            opened.seek(0)
            opened.write(_blank_first_page())
        with closing(sqlite3.connect(copy, isolation_level=None)) as db:
            read_any_text(db)
            db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cell_size_check = ON")
            yield Wreck(db, leaves, review_names)


def _apply_log(log: Path, copy: Path) -> None:
    """Bring into a copy the latest changes, which may still be in the original's write-ahead log."""
    with suppress(FileNotFoundError):
        own_log = Path(shutil.copyfile(log, f"{copy}-wal"))
        with suppress(*DAMAGE_ERRORS), closing(sqlite3.connect(copy)) as db:
            db.execute("PRAGMA writable_schema = ON")  # with which SQLite overlooks definitions that it cannot parse
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        own_log.unlink()


def _review_names(file: Path) -> dict[int, str]:
    """Read the reviews' names from their index, which has pages of its own."""
    with suppress(*DAMAGE_ERRORS), closing(sqlite3.connect(file)) as db:
        rows = db.execute("SELECT id, name FROM reviews INDEXED BY sqlite_autoindex_reviews_1 ORDER BY name")
        return {number: name for number, name in rows if isinstance(name, str) and name.isprintable()}
    return {}


def _blank_first_page() -> bytes:
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(f"PRAGMA page_size = {PAGE_SIZE}; CREATE TABLE leaf (c0)")
        page = bytearray(db.serialize()[:PAGE_SIZE])
    page[_STORED_PAGE_COUNT] = bytes(_PAGE_NUMBER.itemsize)
    return bytes(page)


def _find_leaves(file: BinaryIO, page_count: int) -> list[_Leaf]:
    """Return the pages that hold rows. The branches of an index hold some too, and are rewritten as leaves."""
    file.truncate(page_count * PAGE_SIZE)  # which fills a last page that was cut short
    free = _free_pages(file, page_count)
    leaves = []
    for number in range(2, page_count + 1):
        kind, _, cells, _, _ = _PAGE_HEADER.unpack(_read_page(file, number, _PAGE_HEADER.size))
        if number in free or kind not in (_TABLE_LEAF, _INDEX_LEAF, _INDEX_BRANCH) or not 0 < cells < PAGE_SIZE // 4:
            continue
        if kind == _INDEX_BRANCH:
            _rewrite_as_leaf(file, number, cells)
        leaves.append(_Leaf(number, kind != _TABLE_LEAF, cells))
    return leaves


def _free_pages(file: BinaryIO, page_count: int) -> set[int]:
    """Return the pages that are out of use, and may still hold deleted rows."""
    free: set[int] = set()
    number = int.from_bytes(_read_page(file, 1)[_FIRST_FREE_LIST])
    while 1 < number <= page_count and number not in free:
        following, count, *listed = np.frombuffer(_read_page(file, number), _PAGE_NUMBER).tolist()
        if following > page_count or count > len(listed):  # this is no such list
            break
        free.update([number, *listed[:count]])
        number = following
    return free


def _rewrite_as_leaf(file: BinaryIO, number: int, cells: int) -> None:
    """A branch differs from a leaf by the number of a further page after its header, and before each cell."""
    page = _read_page(file, number)
    offsets = np.frombuffer(page, _CELL_OFFSET, cells, _PAGE_HEADER.size + _PAGE_NUMBER.itemsize)
    file.seek((number - 1) * PAGE_SIZE)
    file.write(bytes([_INDEX_LEAF]) + page[1 : _PAGE_HEADER.size])
    file.write((offsets + _PAGE_NUMBER.itemsize).astype(_CELL_OFFSET).tobytes())


def _read_page(file: BinaryIO, number: int, size: int = PAGE_SIZE) -> bytes:
    file.seek((number - 1) * PAGE_SIZE)
    return file.read(size)


def _table_of(records: list[tuple[Any, ...] | None], leaf: _Leaf) -> str | None:
    """Return the table whose columns most of some records fit, and among equals the one in which most are sound."""

    def evidence(table: str) -> tuple[int, int]:
        fitting = [record for record in records if record and _fits(sound_schema().tables[table], record[1:])]
        return len(fitting), sum(is_sound(table, _as_row(table, record)) for record in fitting)

    best = max((table for table in sound_schema().tables if (table in _KEYED_TABLES) == leaf.is_keyed), key=evidence)
    fitting, _ = evidence(best)
    return best if fitting else None


def _fits(columns: list[Column], values: tuple[Any, ...]) -> bool:
    for column, value in zip(columns, values, strict=False):
        if value is None:
            if column.is_required and not _is_row_number(column) and column.name not in _ADDED_COLUMNS:
                return False
        elif _is_row_number(column) or not isinstance(value, _TYPES[column.type]):
            return False
    return all(value is None for value in values[len(columns) :])


def _as_row(table: str, record: tuple[Any, ...]) -> Row:
    row_number, *values = record
    cells = zip(sound_schema().tables[table], values, strict=False)
    return {column.name: row_number if _is_row_number(column) else value for column, value in cells}


def _is_row_number(column: Column) -> bool:
    """Such a column's own cell is empty."""
    return column.type == "INTEGER" and column.key_position == 1


# Copying all that is sound in a damaged database into a new one

# In the order of copying: first what people gave, and then what can be computed again.
_PEOPLES_TABLES = (
    *("answers", "labels", "parked_files", "parked_labels", "parked_pictures", "audits", "earlier_audits"),
    *("former_items", "knowledge", "lessons", "adopted_labels", "copy_decisions"),
)
_DERIVED_TABLES = ("sources", "files", "scenes", "items", "vectors", "miniatures", "footprints", "imported_dates")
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

    def copy(*tables: str) -> None:
        for table in tables:
            for row in wreck.rows(table):
                dropped[table] += not (row and _is_usable(table, row, writer) and _insert(writer, table, row))

    with writer.transaction():
        copy("reviews")
        _stand_in_for_lost_reviews(wreck, writer)
        copy(*_PEOPLES_TABLES)
        issue_missing_tickets(writer.db)
    with writer.transaction():
        copy(*_DERIVED_TABLES)

    with writer.transaction():
        for row in wreck.rows("meta"):
            if row and row["key"] == "factors" and is_sound("meta", row):
                _insert(writer, "meta", row)
        _reserve_audited_numbers(writer)
        dropped["items"] += _drop_broken_items(writer)
    return +dropped


def _stand_in_for_lost_reviews(wreck: Wreck, writer: Writer) -> None:
    """Make a review for the answers of each one whose own row is lost. It keeps its name if that can be read."""
    known = {review.id for review in all_reviews(writer)}
    orphans: dict[int, list[tuple[str | None, Value]]] = defaultdict(list)
    for row in wreck.rows("answers"):
        if row and isinstance(row["review"], int) and row["review"] not in known and is_sound("answers", row):
            orphans[row["review"]].append((row["factor"], json.loads(row["value"])))
    for number, answers in orphans.items():
        row = {"id": number, "question": json.dumps(lost_question(answers))}
        if not _insert(writer, "reviews", {**row, "name": wreck.review_names.get(number)}):
            _insert(writer, "reviews", {**row, "name": f"recovered {number}"})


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
    if table == "sources":
        protect_secrets(writer.db, *cells.values())
        cells["folder"] = without_login(str(cells.get("folder", "")))
    try:
        writer.db.execute(
            f"INSERT INTO {table} ({', '.join(cells)}) VALUES ({', '.join('?' * len(cells))})", [*cells.values()]
        )
    except sqlite3.IntegrityError:
        return False
    return True


def _reserve_audited_numbers(writer: Writer) -> None:
    """An audit names items and answers by their numbers, so no later one may get the number of one that is gone."""
    sql = "SELECT items, draws FROM audits UNION ALL SELECT items, draws FROM earlier_audits"
    for items, draws in writer.db.execute(sql).fetchall():
        last_item = int(items_of(np.frombuffer(items, "<i8")).max(initial=0))
        last_answer = max((answer for _, answer in json.loads(draws)), default=0)
        for table, number in (("items", last_item), ("answers", last_answer)):
            used = writer.value("SELECT seq FROM sqlite_sequence WHERE name = ?", table) or 0
            writer.db.execute("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
            writer.db.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, max(used, number)))


def _drop_broken_items(writer: Writer) -> int:
    broken = writer.db.execute(BROKEN_ITEMS).fetchall()
    writer.db.executemany("DELETE FROM items WHERE id = ?", [(item,) for item, _ in broken])
    sql = """SELECT id FROM files WHERE id NOT IN (SELECT file FROM scenes)
             AND id NOT IN (SELECT file FROM items WHERE file IS NOT NULL)"""
    for (file,) in writer.db.execute(sql).fetchall():
        writer.remove_file(file)
    writer.db.execute("UPDATE files SET stamp = '' WHERE id IN (SELECT file FROM scenes)")  # any may have lost tiles
    return len(broken)
