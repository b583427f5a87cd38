"""The changes that can be made to a collection's database. Only the holder of its lock has a `Writer`."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from pliant._base.model import ModelCard
from pliant._base.text import fold_label
from pliant._base.vectors import Floats
from pliant._store.reader import VECTOR_TYPE, Reader, Source


@dataclass(frozen=True)
class Entry:
    """A file as a walk of its source found it."""

    source: Source
    path: str
    size: int
    stamp: str

    @property
    def key(self) -> str:
        return self.source.prefix + self.path

    @property
    def location(self) -> str:
        return self.source.location(self.path)

    @property
    def folder_label(self) -> str | None:
        return fold_label(PurePosixPath(self.path).parent.name) or None


class Writer(Reader):
    @contextmanager
    def transaction(self, *, scratch: bool = False) -> Iterator[None]:
        """The collection's version changes with it, unless it changed nothing, or only `scratch` tables."""
        before = self.db.total_changes
        self.db.execute("BEGIN IMMEDIATE")
        try:
            yield
            if self.db.total_changes > before and not scratch:
                self.db.execute("REPLACE INTO meta VALUES ('version', json_quote(hex(randomblob(8))))")
            self.db.execute("COMMIT")
        finally:
            if self.db.in_transaction:
                self.db.execute("ROLLBACK")

    def set_card(self, card: ModelCard) -> None:
        self.db.execute("REPLACE INTO meta VALUES ('model', ?)", (json.dumps(card.to_dict()),))

    def complete_card(self, card: ModelCard) -> None:
        """Pin the collection to the weights that `card` has seen, unless it is pinned already."""
        if card.fingerprint and not self.card().fingerprint:
            self.set_card(card)

    def set_knowledge(self, name: str, data: bytes | None) -> None:
        self.db.execute("DELETE FROM knowledge WHERE name = ?", (name,))
        if data is not None:
            self.db.execute("INSERT INTO knowledge VALUES (?, ?, ?)", (name, hashlib.sha256(data).digest(), data))

    def add_source(self, name: str, folder: Path | str, prefix: str, files: Mapping[str, str] | None) -> int:
        sql = "INSERT INTO sources (name, folder, prefix, files) VALUES (?, ?, ?, ?) RETURNING id"
        return self.value(sql, name, str(folder), prefix, files and json.dumps(files))

    def move_source(self, source: Source, folder: Path | str, files: Mapping[str, str] | None) -> None:
        sql = "UPDATE sources SET folder = ?, files = ? WHERE id = ?"
        if (folder, files) != (source.url or source.folder, source.files):
            self.db.execute(sql, (str(folder), files and json.dumps(files), source.id))

    def set_tiling(self, source: Source, tiling: Mapping[str, Any], suffixes: Iterable[str]) -> None:
        """Also marks the files with these suffixes unfinished, so that they are looked at again."""
        self.db.execute("UPDATE sources SET tiling = ? WHERE id = ?", (json.dumps(tiling), source.id))
        for suffix in suffixes:
            self.db.execute("UPDATE files SET stamp = '' WHERE source = ? AND path LIKE ?", (source.id, "%" + suffix))

    def remove_source(self, source: Source) -> None:
        self.db.execute(
            "DELETE FROM labels WHERE key IN (SELECT key FROM items JOIN files ON files.id = file WHERE source = ?)",
            (source.id,),
        )
        self.db.execute("DELETE FROM sources WHERE id = ?", (source.id,))

    def put_file(self, entry: Entry, sha256: bytes, vector: Floats) -> bool:
        """Record a file that is one item. True if that replaced any vector."""
        file = self.record_file(entry, sha256)
        self.db.execute("DELETE FROM scenes WHERE file = ?", (file,))
        tiles = self.db.execute("DELETE FROM items WHERE file = ? AND part != ''", (file,)).rowcount
        self.db.execute("DELETE FROM footprints WHERE item IN (SELECT id FROM items WHERE file = ?)", (file,))
        return self.put_part(file, entry, "", vector) or tiles > 0

    def record_file(self, entry: Entry, sha256: bytes) -> int:
        """Any labels that were parked for this content return."""
        self.db.execute(
            "REPLACE INTO labels SELECT ? || part, factor, value FROM parked_labels WHERE sha256 = ?",
            (entry.key, sha256),
        )
        self.db.execute("DELETE FROM parked_labels WHERE sha256 = ?", (sha256,))
        return self.value(
            """INSERT INTO files (source, path, size, stamp, sha256) VALUES (?, ?, ?, ?, ?)
               ON CONFLICT DO UPDATE SET size = excluded.size, stamp = excluded.stamp, sha256 = excluded.sha256
               RETURNING id""",
            *(entry.source.id, entry.path, entry.size, entry.stamp, sha256),
        )

    def put_part(self, file: int, entry: Entry, part: str, vector: Floats) -> bool:
        """A tile does not take its folder's name as a label: a folder of scenes is no class."""
        replaced = self.put_vector(entry.key + part, vector)
        self.db.execute(
            "UPDATE items SET file = ?, part = ?, folder_label = ? WHERE key = ?",
            (file, part, None if part else entry.folder_label, entry.key + part),
        )
        return replaced

    def put_vector(self, key: str, vector: Floats) -> bool:
        """Add an item at the end, or give an existing one a new vector. True in the latter case."""
        data = vector.astype(VECTOR_TYPE, copy=False).tobytes()
        item = self.item(key)
        if item is not None:
            self.db.execute("UPDATE vectors SET data = ? WHERE item = ?", (data, item))
            return True
        item = self.db.execute("INSERT INTO items (key) VALUES (?)", (key,)).lastrowid
        self.db.execute("INSERT INTO vectors VALUES (?, ?)", (item, data))
        return False

    def restamp_file(self, file: int, entry: Entry) -> None:
        self.db.execute("UPDATE files SET stamp = ? WHERE id = ?", (entry.stamp, file))

    def move_file(self, file: int, entry: Entry) -> None:
        """Give a file, its items and their labels a new place."""
        for old, part in self.db.execute("SELECT key, part FROM items WHERE file = ?", (file,)).fetchall():
            self.db.execute("UPDATE OR REPLACE labels SET key = ? WHERE key = ?", (entry.key + part, old))
        self.db.execute(
            "UPDATE items SET key = ? || part, folder_label = iif(part = '', ?, NULL) WHERE file = ?",
            (entry.key, entry.folder_label, file),
        )
        self.db.execute(
            "UPDATE files SET source = ?, path = ?, stamp = ? WHERE id = ?",
            (entry.source.id, entry.path, entry.stamp, file),
        )

    def remove_file(self, file: int) -> None:
        """Its labels are parked, so that another picture given the same name does not inherit them."""
        self.db.execute(
            """REPLACE INTO parked_labels SELECT sha256, part, factor, value
               FROM files JOIN items ON file = files.id JOIN labels USING (key) WHERE files.id = ?""",
            (file,),
        )
        self.db.execute("DELETE FROM labels WHERE key IN (SELECT key FROM items WHERE file = ?)", (file,))
        self.db.execute("DELETE FROM files WHERE id = ?", (file,))

    def remove_damaged(self, entry: Entry) -> bool:
        """Drop a file's items, and keep its labels for when it is mended. True if it was stored."""
        sql = "DELETE FROM files WHERE source = ? AND path = ?"
        return self.db.execute(sql, (entry.source.id, entry.path)).rowcount > 0

    def set_labels(self, labels: Iterable[tuple[str, str, str | None]]) -> None:
        """Set each (key, factor) to its value, or clear it for None."""
        order = dict.fromkeys(self.meta("factors") or [])
        for key, factor, value in labels:
            order.setdefault(factor)
            if value is None:
                self.db.execute("DELETE FROM labels WHERE key = ? AND factor = ?", (key, factor))
            else:
                self.db.execute("REPLACE INTO labels VALUES (?, ?, ?)", (key, factor, value))
        self.db.execute("REPLACE INTO meta VALUES ('factors', ?)", (json.dumps(list(order)),))
