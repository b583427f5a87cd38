"""Creating and opening a collection's database, and the rule of one writer and any number of readers."""

import json
import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pliant._base.errors import PliantError, gist
from pliant._base.files import replacing
from pliant._base.model import ModelCard
from pliant._store.reader import Reader
from pliant._store.schema import APPLICATION_ID, FORMAT, SCHEMA
from pliant._store.writer import Writer

FILE_NAME = "collection.sqlite"
WRITER_PATIENCE = 10.0  # seconds

_LOCK_NAME = ".writer.lock"
_log = logging.getLogger("pliant")


def is_collection(folder: Path) -> bool:
    return (folder / FILE_NAME).is_file()


class Database:
    """Holds no open file between calls, so it needs no closing and suits any thread."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._file = self.folder / FILE_NAME
        if not is_collection(folder):
            raise PliantError(f"There is no collection at {folder}. Make one with 'pliant index'.")
        with self.reading() as reader:
            application, version = reader.value("PRAGMA application_id"), reader.value("PRAGMA user_version")
        if application != APPLICATION_ID:
            raise PliantError(f"{self._file} is damaged, or is not Pliant's. Restore it from a backup.")
        if version > FORMAT:
            raise PliantError(
                f"The collection {folder} has format {version}, and this Pliant reads up to format {FORMAT}. "
                "Upgrade Pliant."
            )

    @classmethod
    def create(cls, folder: Path, card: ModelCard) -> "Database":
        with closing(sqlite3.connect(":memory:")) as db:
            db.executescript(SCHEMA)
            with db:
                db.execute("INSERT INTO meta VALUES ('model', ?)", (json.dumps(card.to_dict()),))
            empty = db.serialize()
        with _explaining(folder):
            if folder.is_file():
                raise PliantError(f"{folder} is a file, and a collection is a folder. Choose another name.")
            folder.mkdir(parents=True, exist_ok=True)
            _require_vacant(folder)
            with _write_lock(folder):
                _require_vacant(folder)
                with replacing(folder / FILE_NAME) as file:
                    file.write(empty)
        return cls(folder)

    def discard_if_empty(self) -> None:
        with _write_lock(self.folder):
            with self.reading() as reader:
                if reader.count():
                    return
            self._file.unlink()
        (self.folder / _LOCK_NAME).unlink(missing_ok=True)

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        """One consistent view, whatever a writer commits meanwhile."""
        with _explaining(self.folder), closing(self._connect_to_read()) as db:
            yield Reader(db)

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        with _explaining(self.folder), _write_lock(self.folder), closing(self._connect("mode=rw")) as db:
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = NORMAL")
            db.execute("PRAGMA foreign_keys = ON")
            yield Writer(db)

    def _connect(self, options: str) -> sqlite3.Connection:
        return sqlite3.connect(f"{self._file.as_uri()}?{options}", uri=True, timeout=30, isolation_level=None)

    def _connect_to_read(self) -> sqlite3.Connection:
        db = self._connect("mode=rw")
        try:
            db.execute("BEGIN")
            db.execute("PRAGMA schema_version")  # the snapshot begins with the first read
        except sqlite3.DatabaseError as error:
            db.close()
            # On a read-only or full disk SQLite cannot make its side files. With no log to replay,
            # the main file is all there is.
            log = self._file.with_name(f"{FILE_NAME}-wal")
            cramped = error.sqlite_errorname.startswith(
                ("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_IOERR", "SQLITE_FULL")
            )
            if not cramped or (log.exists() and log.stat().st_size):
                raise
            return self._connect("immutable=1")
        return db


def _require_vacant(folder: Path) -> None:
    if is_collection(folder):
        raise PliantError(f"There is already a collection at {folder}. Open it, or choose another name.")
    if any(not entry.name.startswith(".") for entry in folder.iterdir()):
        raise PliantError(f"{folder} holds other files. Give the collection a new or empty folder.")


@contextmanager
def _write_lock(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / _LOCK_NAME)
    try:
        lock.acquire(timeout=0.5)
    except Timeout:
        _log.info("Waiting for another process that is writing to %s.", folder)
        try:
            lock.acquire(timeout=WRITER_PATIENCE)
        except Timeout:
            raise PliantError(f"Another process is writing to {folder}. Try again when it has finished.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _explaining(folder: Path) -> Iterator[None]:
    """Turn the failures of the disk into messages. Faults of Pliant's own SQL stay what they are."""
    try:
        yield
    except (sqlite3.DatabaseError, OSError) as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise PliantError(
                f"The collection {folder} is damaged ({gist(error)}). Restore it, or index into a new one."
            ) from error
        if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise PliantError(
                f"The disk under {folder} is full or failing ({gist(error)}). "
                "What was saved is safe: make room, and run this again."
            ) from error
        if isinstance(error, OSError) or code.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_BUSY")):
            raise PliantError(f"Cannot use the collection {folder}: {gist(error)}.") from error
        raise
