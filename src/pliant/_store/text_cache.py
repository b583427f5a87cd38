"""Text vectors on disk, shared by all collections of a model. A cache that fails is only a slow one."""

import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from pliant._base.vectors import Floats


class TextCache:
    def __init__(self, path: Path) -> None:
        self._path = path

    def get(self, texts: Sequence[str]) -> dict[str, Floats]:
        found: dict[str, Floats] = {}
        with self._tolerating(), self._connect() as db:
            for text in texts:
                row = db.execute("SELECT vector, crc FROM texts WHERE text = ?", (text,)).fetchone()
                if row and zlib.crc32(row[0]) == row[1]:
                    found[text] = np.frombuffer(row[0], "<f4")
        return found

    def put(self, vectors: Mapping[str, Floats]) -> None:
        with self._tolerating(), self._connect() as db:
            for text, vector in vectors.items():
                blob = vector.astype("<f4").tobytes()
                db.execute("REPLACE INTO texts VALUES (?, ?, ?)", (text, blob, zlib.crc32(blob)))

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path, timeout=2)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS texts (text TEXT PRIMARY KEY, vector BLOB, crc INTEGER)")
            yield db

    @contextmanager
    def _tolerating(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError):  # read-only, full or busy
            pass
        except sqlite3.DatabaseError:  # damaged
            with suppress(OSError):
                self._path.unlink()
