"""The changes that can be made to a collection's database. Only the holder of its lock has a `Writer`."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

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
    def location(self) -> Path:
        return self.source.folder / self.path

    @property
    def folder_label(self) -> str | None:
        return fold_label(PurePosixPath(self.path).parent.name) or None


class Writer(Reader):
    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.db.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.db.execute("COMMIT")
        finally:
            if self.db.in_transaction:
                self.db.execute("ROLLBACK")

    def set_card(self, card: ModelCard) -> None:
        self.db.execute("REPLACE INTO meta VALUES ('model', ?)", (json.dumps(card.to_dict()),))

    def complete_card(self, card: ModelCard) -> None:
        """Pin the collection to the weights that `card` has seen, unless it is pinned already."""
        if card.witness and not self.card().witness:
            self.set_card(card)

    def set_knowledge(self, name: str, data: bytes | None) -> None:
        self.db.execute("DELETE FROM knowledge WHERE name = ?", (name,))
        if data is not None:
            self.db.execute("INSERT INTO knowledge VALUES (?, ?, ?)", (name, hashlib.sha256(data).digest(), data))

    def add_source(self, name: str, folder: Path, prefix: str) -> Source:
        sql = "INSERT INTO sources (name, folder, prefix) VALUES (?, ?, ?) RETURNING id"
        return Source(self.value(sql, name, str(folder), prefix), name, folder, prefix)

    def move_source(self, source: Source, folder: Path) -> Source:
        self.db.execute("UPDATE sources SET folder = ? WHERE id = ?", (str(folder), source.id))
        return Source(source.id, source.name, folder, source.prefix)

    def remove_source(self, source: Source) -> None:
        self.db.execute(
            "DELETE FROM labels WHERE key IN (SELECT key FROM items JOIN files ON files.id = file WHERE source = ?)",
            (source.id,),
        )
        self.db.execute("DELETE FROM sources WHERE id = ?", (source.id,))

    def put_file(self, entry: Entry, sha256: bytes, vectors: Mapping[str, Floats]) -> bool:
        """Record a file with a vector for each of its parts. True if that replaced any vector."""
        file = self.value(
            """INSERT INTO files (source, path, size, stamp, sha256) VALUES (?, ?, ?, ?, ?)
               ON CONFLICT DO UPDATE SET size = excluded.size, stamp = excluded.stamp, sha256 = excluded.sha256
               RETURNING id""",
            *(entry.source.id, entry.path, entry.size, entry.stamp, sha256),
        )
        self.db.execute(
            "DELETE FROM items WHERE file = ? AND part NOT IN (SELECT value FROM json_each(?))",
            (file, json.dumps(list(vectors))),
        )
        replaced = False
        for part, vector in vectors.items():
            replaced |= self.put_vector(entry.key + part, vector)
            self.db.execute(
                "UPDATE items SET file = ?, part = ?, folder_label = ? WHERE key = ?",
                (file, part, entry.folder_label, entry.key + part),
            )
        self.db.execute(
            "REPLACE INTO labels SELECT ? || part, factor, value FROM parked_labels WHERE sha256 = ?",
            (entry.key, sha256),
        )
        self.db.execute("DELETE FROM parked_labels WHERE sha256 = ?", (sha256,))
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

    def file_vectors(self, file: int) -> dict[str, Floats]:
        parts = self.db.execute("SELECT part, id FROM items WHERE file = ? ORDER BY id", (file,)).fetchall()
        return {part: vector for part, item in parts if (vector := self.vector(item)) is not None}

    def restamp_file(self, file: int, entry: Entry) -> None:
        self.db.execute("UPDATE files SET stamp = ? WHERE id = ?", (entry.stamp, file))

    def move_file(self, file: int, entry: Entry) -> None:
        """Give a file, its items and their labels a new place."""
        for old, part in self.db.execute("SELECT key, part FROM items WHERE file = ?", (file,)).fetchall():
            self.db.execute("UPDATE OR REPLACE labels SET key = ? WHERE key = ?", (entry.key + part, old))
        self.db.execute(
            "UPDATE items SET key = ? || part, folder_label = ? WHERE file = ?",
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
