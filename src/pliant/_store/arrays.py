"""Arrays that took long to compute from pixels, on disk by key. They are derived, and can be deleted at any time."""

import io
import json
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError, gist
from pliant._base.files import cache_folder

_FILE_NAME = "arrays.sqlite"
_BUSY_TIMEOUT = 60  # seconds
_SCHEMA = "CREATE TABLE IF NOT EXISTS arrays (key TEXT NOT NULL UNIQUE, content BLOB NOT NULL, data BLOB NOT NULL)"


class ArrayKey(NamedTuple):
    """The SHA-256 of the file that an array is of, and a name that holds all else on which it depends."""

    content: bytes
    name: str


class ArrayFile:
    """One SQLite file of compressed arrays. One that fails its checksum counts as missing."""

    def __init__(self, folder: Path) -> None:
        """If the folder cannot be written, the arrays go to Pliant's cache."""
        self._is_shared = not os.access(folder if folder.exists() else folder.parent, os.W_OK)
        self._path = (cache_folder() / folder.name if self._is_shared else folder) / _FILE_NAME

    def get(self, key: ArrayKey) -> NDArray[Any] | None:
        """Return an array, if it is stored and intact."""
        with self._connect() as db:
            for (data,) in db.execute("SELECT data FROM arrays WHERE key = ?", (key.name,)).fetchall():
                try:
                    return np.load(io.BytesIO(zlib.decompress(data)))
                except (zlib.error, TypeError):
                    db.execute("DELETE FROM arrays WHERE key = ?", (key.name,))
        return None

    def missing(self, keys: Sequence[ArrayKey]) -> list[ArrayKey]:
        stored = set()
        with self._connect() as db:
            sql = "SELECT key FROM arrays WHERE key IN (SELECT value FROM json_each(?))"
            stored = {name for (name,) in db.execute(sql, (json.dumps([key.name for key in keys]),))}
        return [key for key in keys if key.name not in stored]

    def put(self, arrays: Mapping[ArrayKey, NDArray[Any]]) -> None:
        rows = []
        for key, array in arrays.items():
            file = io.BytesIO()
            np.save(file, array)
            rows.append((key.name, key.content, zlib.compress(file.getvalue())))
        with self._connect() as db:
            db.executemany("REPLACE INTO arrays VALUES (?, ?, ?)", rows)

    def keep_only(self, contents: Callable[[], Iterable[bytes]]) -> None:
        """Delete the arrays of all files but some, which are listed only if there are any arrays."""
        if self._path.exists() and not self._is_shared:
            with self._connect() as db:
                db.create_function("is_kept", 1, set(contents()).__contains__)
                db.execute("PRAGMA secure_delete = ON")
                db.execute("DELETE FROM arrays WHERE NOT is_kept(content)")

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        """Open the file for one transaction, and start it afresh if it is damaged."""
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with closing(self._open()) as db, db:
                yield db
        except (OSError, sqlite3.OperationalError) as error:
            raise PliantError(f"Cannot keep the features of cells in {self._path}: {gist(error)}.") from error
        except sqlite3.DatabaseError:
            self._path.unlink(missing_ok=True)

    def _open(self) -> sqlite3.Connection:
        db = sqlite3.connect(self._path, timeout=_BUSY_TIMEOUT)
        try:
            db.execute(_SCHEMA)
        except sqlite3.DatabaseError as error:
            db.close()
            if isinstance(error, sqlite3.OperationalError):
                raise
            self._path.unlink(missing_ok=True)
            return self._open()
        return db
