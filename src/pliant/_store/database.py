"""Creating and opening a collection's database, and the rule of one writer and any number of readers.

Answers to reviews are the exception: they are written between the transactions of whoever holds the lock.
"""

import errno
import json
import logging
import sqlite3
import tempfile
import threading
from collections.abc import Hashable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from typing import Any

from filelock import FileLock, Timeout

from pliant._base.cache import SharedCache
from pliant._base.errors import PliantError, gist
from pliant._base.files import replacing
from pliant._base.model import ModelCard
from pliant._base.text import printable
from pliant._store.integrity import DAMAGE_ERRORS, find_damage
from pliant._store.migrations import COLLECTION, migrate_database
from pliant._store.reader import DamagedCollectionError, Reader
from pliant._store.schema import APPLICATION_ID, SCHEMA
from pliant._store.writer import Writer

FILE_NAME = "collection.sqlite"
WRITER_PATIENCE = 10.0  # seconds that a second writer waits before it gives up

_OLDEST_SQLITE = (3, 37)
_SILENT_WAIT = 0.5  # seconds that it waits before it says so
_BUSY_TIMEOUT = 30  # seconds that SQLite waits for its own locks
_MAX_FORMAT = 200  # a higher number is not that of a later release
_CACHED_RESULTS = 8  # of slow queries
_LOCK_NAME = ".writer.lock"
_OWN_NAMES = (_LOCK_NAME, "scan", "codes", "fitted", "cells")  # in a collection's folder, beside the database
_CANNOT_WRITE = ("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_IOERR", "SQLITE_FULL")
_CANNOT_WRITE_ERRNOS = (errno.EROFS, errno.EACCES, errno.EPERM, errno.ENOSPC, errno.EDQUOT)
_log = logging.getLogger("pliant")


class _WriterBusyError(PliantError):
    """Another process has held the collection's write lock for too long."""


def is_collection(folder: Path) -> bool:
    return (folder / FILE_NAME).is_file()


def is_part_of_collection(path: Path) -> bool:
    """Whether a full path is, or would be, that of one of a collection's own files."""
    for entry in (path, *path.parents):
        name = entry.name.lower()
        if (name in _OWN_NAMES or name.startswith(FILE_NAME)) and is_collection(entry.parent):
            return True
    return False


class Database:
    """A collection's SQLite file, migrated to the current format when it is opened.

    It holds no open file between calls, so it needs no closing and suits any thread.
    """

    def __init__(self, folder: Path) -> None:
        require_usable_sqlite()
        self.folder = folder.absolute()
        self._file = self.folder / FILE_NAME
        self._copy: _MigratedCopy | None = None
        self._results = SharedCache[Hashable, Any](_CACHED_RESULTS)
        if not is_collection(folder):
            raise PliantError(f"There is no collection at {folder}. Make one with 'pliant index'.")

        with _explaining_errors(self.folder), closing(_connect_to_read(self._file)) as db:
            (application,) = db.execute("PRAGMA application_id").fetchone()
            (found,) = db.execute("PRAGMA user_version").fetchone()
        if application != APPLICATION_ID:
            raise DamagedCollectionError(self.folder, f"{FILE_NAME} does not begin as Pliant's files do")
        if not 1 <= found <= _MAX_FORMAT:
            raise DamagedCollectionError(self.folder, f"its format number is {found}")
        if COLLECTION.require_readable(found, str(folder)) < COLLECTION.current:
            with _explaining_errors(self.folder):
                self._migrate(found)

    @classmethod
    def create(cls, folder: Path, card: ModelCard) -> "Database":
        """Make an empty collection for a model. Its file appears whole or not at all."""
        require_usable_sqlite()
        with closing(sqlite3.connect(":memory:")) as db:
            db.executescript(SCHEMA)
            db.execute(f"PRAGMA user_version = {COLLECTION.current}")
            with db:
                db.execute("INSERT INTO meta VALUES ('model', ?)", (json.dumps(card.to_dict()),))
            content = db.serialize()

        with _explaining_errors(folder):
            if folder.is_file():
                raise PliantError(f"{folder} is a file, and a collection is a folder. Choose another name.")
            folder.mkdir(parents=True, exist_ok=True)
            _require_vacant(folder)  # before the lock's file is put among someone else's
            with _write_lock(folder):
                _require_vacant(folder)
                with replacing(folder / FILE_NAME) as file:
                    file.write(content)
        return cls(folder)

    def damage(self) -> list[str]:
        """Return a clause for each kind of damage. This reads the whole database."""
        with self.reading() as reader:
            return list(dict.fromkeys(find_damage(reader.db)))

    def discard_if_empty(self) -> None:
        """Delete the database if it has no items."""
        with _write_lock(self.folder):
            with self.reading() as reader:
                if reader.count():
                    return
            self._file.unlink()
        (self.folder / _LOCK_NAME).unlink(missing_ok=True)

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        """Give one consistent view, whatever a writer commits meanwhile."""
        with _explaining_errors(self.folder):
            file = self._file if self._copy is None else self._copy.current()
            with closing(_connect_to_read(file)) as db:
                reader = Reader(db, self.folder, self._results)
                COLLECTION.require_readable(reader.format(), str(self.folder))  # a newer release may have migrated it
                yield reader

    @contextmanager
    def writing(self, *, patient: bool = False) -> Iterator[Writer]:
        """Give the collection's one writer, after waiting for any other: a while, or if `patient` until it is done."""
        with (
            _explaining_errors(self.folder),
            _write_lock(self.folder, patient=patient),
            closing(_connect(self._file)) as db,
        ):
            # Since it was opened, a newer release may have migrated it, or its folder may have become writable.
            (found,) = db.execute("PRAGMA user_version").fetchone()
            if found != COLLECTION.current:
                migrate_database(db, str(self.folder))
            self._copy = None

            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = NORMAL")
            db.execute("PRAGMA foreign_keys = ON")
            yield Writer(db, self.folder)

    @contextmanager
    def answering(self) -> Iterator[Writer]:
        """Give a writer inside one transaction, without waiting for the lock that an indexing run holds for hours.

        It is for reviews, and must not change the items. Its commit reaches the disk before the block ends.
        """
        if self._copy is not None:
            with self.writing():  # which migrates the collection itself, or says why it cannot
                pass
        with _explaining_errors(self.folder), closing(_connect(self._file)) as db:
            db.execute("PRAGMA synchronous = FULL")
            db.execute("PRAGMA foreign_keys = ON")
            writer = Writer(db, self.folder)
            with writer.transaction():
                COLLECTION.require_readable(writer.format(), str(self.folder))
                yield writer

    def _migrate(self, found: int) -> None:
        """Migrate the collection in place, or else read it through a migrated copy."""
        try:
            with _write_lock(self.folder), closing(_connect(self._file)) as db:
                migrate_database(db, str(self.folder))
        except (OSError, sqlite3.DatabaseError, _WriterBusyError) as error:
            if not (isinstance(error, _WriterBusyError) or _means_unwritable(error)):
                raise
            _log.info(
                "%s has format %d and cannot be written now, so a temporary copy is migrated.", self.folder, found
            )
            self._copy = _MigratedCopy(self._file)
        else:
            _log.info("Migrated %s from format %d to format %d.", self.folder, found, COLLECTION.current)


class _MigratedCopy:
    """A temporary copy, in the current format, of an old database that cannot be written."""

    def __init__(self, original: Path) -> None:
        self._original = original
        self._folder = tempfile.TemporaryDirectory(prefix="pliant-", ignore_cleanup_errors=True)
        self._lock = threading.Lock()
        self._copied_at: list[tuple[int, int]] | None = None

    def current(self) -> Path:
        """Return the copy, made afresh if someone who may write the original has changed it."""
        copy = Path(self._folder.name, FILE_NAME)
        with self._lock:
            stamps = self._stamps()
            if stamps != self._copied_at:
                partial = copy.with_suffix(".partial")
                with (
                    closing(_connect_to_read(self._original)) as original,
                    closing(_connect(partial, "mode=rwc")) as db,
                ):
                    original.backup(db)
                    db.execute("PRAGMA journal_mode = DELETE")  # one file, which can replace the last copy
                    migrate_database(db, str(self._original.parent))
                partial.replace(copy)
                self._copied_at = stamps
        return copy

    def _stamps(self) -> list[tuple[int, int]]:
        """Return the time and size of the original and of its write-ahead log."""
        stats = [file.stat() for file in (self._original, _log_file(self._original)) if file.exists()]
        return [(stat.st_mtime_ns, stat.st_size) for stat in stats]


def _connect(file: Path, options: str = "mode=rw") -> sqlite3.Connection:
    return sqlite3.connect(f"{_uri(file)}?{options}", uri=True, timeout=_BUSY_TIMEOUT, isolation_level=None)


def _uri(file: PurePath) -> str:
    """Return a file's URI. SQLite takes none with a host, so the server of a UNC path stays in the path."""
    path = file.as_uri().removeprefix("file://")
    return f"file://{path}" if path.startswith("/") else f"file:////{path}"


def require_usable_sqlite() -> None:
    """Refuse an SQLite that cannot read STRICT tables, and would call any collection damaged."""
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise PliantError(
            f"Pliant needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or newer, and this Python has "
            f"{sqlite3.sqlite_version}. Use a Python from python.org, conda-forge or uv, which bring their own."
        )


def _connect_to_read(file: Path) -> sqlite3.Connection:
    """Return a connection that holds a snapshot of the database."""
    db = _connect(file)
    try:
        db.execute("BEGIN")
        db.execute("PRAGMA schema_version")  # the snapshot begins with the first read
    except sqlite3.DatabaseError as error:
        db.close()
        # On a read-only or full disk SQLite cannot make its side files. With no log to replay,
        # the main file is all there is, and can be read without them.
        log = _log_file(file)
        if not _means_unwritable(error) or (log.exists() and log.stat().st_size):
            raise
        return _connect(file, "immutable=1")
    return db


def _log_file(file: Path) -> Path:
    return file.with_name(f"{file.name}-wal")


def _means_unwritable(error: Exception) -> bool:
    """Whether an error comes from a read-only or full disk."""
    if isinstance(error, OSError):
        return error.errno in _CANNOT_WRITE_ERRNOS
    return getattr(error, "sqlite_errorname", "").startswith(_CANNOT_WRITE)


def _require_vacant(folder: Path) -> None:
    if is_collection(folder):
        raise PliantError(f"There is already a collection at {folder}. Open it, or choose another name.")
    if any(not entry.name.startswith(".") for entry in folder.iterdir()):
        raise PliantError(f"{folder} holds other files. Give the collection a new or empty folder.")


@contextmanager
def _write_lock(folder: Path, *, patient: bool = False) -> Iterator[None]:
    lock = FileLock(folder / _LOCK_NAME)
    try:
        lock.acquire(timeout=_SILENT_WAIT)
    except Timeout:
        _log.info("Waiting for another process that is writing to %s.", folder)
        try:
            lock.acquire(timeout=-1 if patient else WRITER_PATIENCE)
        except Timeout:
            raise _WriterBusyError(f"Another process is writing to {folder}. Try again when it has finished.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _explaining_errors(folder: Path) -> Iterator[None]:
    """Turn the failures of the disk into messages.

    Damage can make any code fail, so after any other error the database is checked. If it is sound, the error is a
    fault in Pliant, and stays what it is.
    """
    try:
        yield
    except PliantError:
        raise
    except (*DAMAGE_ERRORS, OSError, AssertionError) as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise DamagedCollectionError(folder, printable(gist(error))) from error
        if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise PliantError(
                f"The disk under {folder} is full or failing ({gist(error)}). "
                "What was saved is safe: make room, and run this again."
            ) from error
        if code.startswith("SQLITE_BUSY"):
            raise PliantError(f"Another process is writing to {folder}. Try again when it has finished.") from error
        if isinstance(error, OSError) or code.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
            raise PliantError(f"Cannot use the collection {folder}: {gist(error)}.") from error
        if damage := _first_damage(folder):
            raise DamagedCollectionError(folder, damage) from error
        raise


def _first_damage(folder: Path) -> str | None:
    try:
        with closing(_connect_to_read(folder / FILE_NAME)) as db:
            if db.execute("PRAGMA user_version").fetchone() != (COLLECTION.current,):  # its tables are others
                return None if db.execute("PRAGMA quick_check").fetchone() == ("ok",) else "its pages do not fit"
            return next(find_damage(db, with_vectors=False), None)
    except DAMAGE_ERRORS as error:
        return printable(gist(error)) if is_collection(folder) else None
