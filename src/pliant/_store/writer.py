"""The changes that can be made to a collection's database. `Database` says who may have a `Writer`."""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pliant._base.model import ModelCard
from pliant._base.tags import same_label
from pliant._base.text import count_of
from pliant._base.vectors import Floats
from pliant._store import parking
from pliant._store.privacy import protect_secrets
from pliant._store.reader import VECTOR_TYPE, Reader, Source
from pliant._store.schema import NOT_DELETED

# Raise this when photos come to be read differently, and teach `was_misread` which. The next indexing run mends them.
PHOTO_REVISION = 1

_FOLLOW_THEIR_FILES = ("adopted_labels", "copy_decisions", "former_items")  # the tables by key that are never parked
_OF_FILE = """(key = :key OR key > :key || '#' AND key < :key || '$'
               AND substr(key, length(:key) + 2) NOT GLOB '*[^0-9,]*')"""  # its own key, or that of one of its tiles

_log = logging.getLogger("pliant")


@dataclass(frozen=True)
class Entry:
    """A file as a walk of its source found it."""

    source: Source
    path: str  # relative to the source, with "/"
    size: int  # bytes
    stamp: str  # while this and the size stay the same, the file is not read again; empty marks it unfinished

    @property
    def key(self) -> str:
        """The key of the file's item, which also begins the keys of its tiles."""
        return self.source.prefix + self.path

    @property
    def location(self) -> str:
        """The file's full path or web address."""
        return self.source.location(self.path)


class Writer(Reader):
    """Reads and changes one open database. Callers group their changes with `transaction`."""

    @contextmanager
    def transaction(self, *, scratch: bool = False) -> Iterator[None]:
        """Commit the block's changes together, or roll them back on any exception.

        A transaction that changes a row gives the collection a new version. Set `scratch` for one that
        changes only temporary tables, so that it does not, and so that it holds up no answer to a review.
        """
        changes_before = self.db.total_changes
        self.db.execute("BEGIN" if scratch else "BEGIN IMMEDIATE")
        try:
            yield
            if self.db.total_changes > changes_before and not scratch:
                self.db.execute("REPLACE INTO meta VALUES ('version', json_quote(hex(randomblob(8))))")
            self.db.execute("COMMIT")
        finally:
            if self.db.in_transaction:
                self.db.execute("ROLLBACK")

    def set_card(self, card: ModelCard) -> None:
        self.db.execute("REPLACE INTO meta VALUES ('model', ?)", (json.dumps(card.to_dict()),))

    def complete_card(self, card: ModelCard) -> None:
        """Store a card that has a fingerprint, unless the stored one has. That pins the collection to its weights."""
        if card.fingerprint and not self.card().fingerprint:
            self.set_card(card)

    def decide_copy(self, key: str, is_kept: bool | None) -> None:
        self.db.execute("DELETE FROM copy_decisions WHERE key = ?", (key,))
        if is_kept is not None:
            self.db.execute("INSERT INTO copy_decisions VALUES (?, ?, ?)", (key, is_kept, self.content_of(key)))

    def set_knowledge(self, name: str, data: bytes | None) -> None:
        """Remember a vocabulary, a composer or a calibration in the form of its file. None forgets it."""
        self.db.execute("DELETE FROM knowledge WHERE name = ?", (name,))
        if data is not None:
            self.db.execute("INSERT INTO knowledge VALUES (?, ?, ?)", (name, hashlib.sha256(data).digest(), data))

    def add_source(self, name: str, folder: Path | str, prefix: str, files: Mapping[str, str] | None) -> int:
        """Add a source and return its id."""
        sql = "INSERT INTO sources (name, folder, prefix, files) VALUES (?, ?, ?, ?) RETURNING id"
        protect_secrets(self.db, _files_json(files))
        return self.value(sql, name, str(folder), prefix, _files_json(files))

    def move_source(self, source: Source, folder: Path | str, files: Mapping[str, str] | None) -> None:
        """Set a source's folder and list of files. If neither differs, nothing is written."""
        old_folder = source.url or source.folder
        if folder != old_folder or files != source.files:
            sql = "UPDATE sources SET folder = ?, relative = ?, files = ? WHERE id = ?"
            protect_secrets(self.db, _files_json(files))
            self.db.execute(sql, (str(folder), self._way_to(folder), _files_json(files), source.id))

    def record_whereabouts(self, seen_from: Path | None = None) -> None:
        """Store where each local source is now, and the way to it from the collection.

        `seen_from` is the folder that the stored ways start at, if the sources were copied from another collection.
        """
        for source in Reader(self.db, seen_from or self.folder).sources():
            if not source.url and source.folder.is_dir():
                self.db.execute(
                    """UPDATE sources SET folder = :folder, relative = :relative
                       WHERE id = :id AND (folder, relative) IS NOT (:folder, :relative)""",
                    {"folder": str(source.folder), "relative": self._way_to(source.folder), "id": source.id},
                )

    def _way_to(self, folder: Path | str) -> str | None:
        """Return the relative path from the collection to a local folder. On Windows, none leads to another drive."""
        with suppress(ValueError):
            if isinstance(folder, Path):
                return Path(os.path.relpath(folder, self.folder.resolve())).as_posix()
        return None

    def set_exclusions(self, source: Source, patterns: Sequence[str]) -> None:
        self.db.execute("UPDATE sources SET exclude = ? WHERE id = ?", (json.dumps(patterns), source.id))

    def set_searches(self, source: Source, searches: list[dict[str, Any]]) -> None:
        """Make a source a STAC catalogue with these searches."""
        protect_secrets(self.db, json.dumps(searches))
        self.db.execute("UPDATE sources SET stac = ? WHERE id = ?", (json.dumps(searches), source.id))

    def set_tiling(self, source: Source, tiling: Mapping[str, Any], suffixes: Iterable[str]) -> None:
        """Set a source's tiling, and mark its scenes and its files with these suffixes to be read again."""
        self.db.execute("UPDATE sources SET tiling = ? WHERE id = ?", (json.dumps(tiling), source.id))
        for suffix in suffixes:
            self.db.execute("UPDATE files SET stamp = '' WHERE source = ? AND path LIKE ?", (source.id, "%" + suffix))
        self.db.execute(
            "UPDATE files SET stamp = '' WHERE source = ? AND id IN (SELECT file FROM scenes)", (source.id,)
        )

    def remove_source(self, source: Source) -> None:
        """Remove a source with its files and items. Their labels and answers wait for them to return."""
        for (file,) in self.db.execute("SELECT id FROM files WHERE source = ?", (source.id,)).fetchall():
            parking.park(self, *self._key_and_content(file))
        self.db.execute("DELETE FROM sources WHERE id = ?", (source.id,))
        parking.hand_over(self)

    def put_file(
        self, entry: Entry, sha256: bytes, vector: Floats, miniature: bytes | None, revision: int = PHOTO_REVISION
    ) -> bool:
        """Store a file as a single item, dropping any tiles that it had. Return whether a vector was replaced."""
        file = self.record_file(entry, sha256)
        self.set_revision(file, revision)
        self.db.execute("DELETE FROM scenes WHERE file = ?", (file,))
        dropped_tiles = self.db.execute("DELETE FROM items WHERE file = ? AND part != ''", (file,)).rowcount
        self.db.execute("DELETE FROM footprints WHERE item IN (SELECT id FROM items WHERE file = ?)", (file,))
        replaced = self.put_part(file, entry, "", vector, miniature)
        return replaced or dropped_tiles > 0

    def record_file(self, entry: Entry, sha256: bytes) -> int:
        """Insert or update a file's row and return its id. Other content loses the labels and answers of the old."""
        old_sha256 = self.value("SELECT sha256 FROM files WHERE source = ? AND path = ?", entry.source.id, entry.path)
        if old_sha256 != sha256:
            if old_sha256 is not None:
                parking.park(self, entry.key, old_sha256)
            parking.restore_own(self, entry.key, sha256)
            sql = f"DELETE FROM adopted_labels WHERE {_OF_FILE} AND sha256 != :sha256"
            self.db.execute(sql, {"key": entry.key, "sha256": sha256})
        sql = """INSERT INTO files (source, path, size, stamp, sha256) VALUES (?, ?, ?, ?, ?)
                 ON CONFLICT DO UPDATE SET size = excluded.size, stamp = excluded.stamp, sha256 = excluded.sha256
                 RETURNING id"""
        return self.value(sql, entry.source.id, entry.path, entry.size, entry.stamp, sha256)

    def put_part(self, file: int, entry: Entry, part: str, vector: Floats, miniature: bytes | None) -> bool:
        """Store one tile of a file, or the whole file if `part` is empty. Return whether a vector was replaced."""
        key = entry.key + part
        replaced = self.put_vector(key, vector)
        sql = "UPDATE items SET file = ?, part = ? WHERE key = ? RETURNING id"
        item = self.value(sql, file, part, key)
        self.set_miniature(item, miniature)
        if replaced:  # it may have been an imported vector, whose whole key stood for its file
            self.db.execute("DELETE FROM imported_dates WHERE item = ?", (item,))
            sql = "UPDATE answers SET file_key = ?, part = ? WHERE parked IS NULL AND file_key = ?"
            self.db.execute(sql, (entry.key, part, key))
        parking.restore_retouched(self, entry.key, part)
        return replaced

    def label_by_folders(
        self, source: Source, labels_of: Callable[[str], tuple[str | None, str | None]], path: str | None = None
    ) -> None:
        """Give a source's whole images, or the one at a `path`, the class and the split that their paths give.

        A tile takes neither, because a folder of scenes is not a class.
        """
        sql = f"""SELECT items.id, path, folder_label, folder_split FROM files JOIN items ON file = files.id
                  WHERE source = :source AND part = '' {"" if path is None else "AND path = :path"}"""
        changes = []
        for item, own_path, *stored in self.db.execute(sql, {"source": source.id, "path": path}):
            if (labels := labels_of(own_path)) != tuple(stored):
                changes.append((*labels, item))
        self.db.executemany("UPDATE items SET folder_label = ?, folder_split = ? WHERE id = ?", changes)

    def set_miniature(self, item: int, miniature: bytes | None) -> None:
        if miniature is None:
            self.db.execute("DELETE FROM miniatures WHERE item = ?", (item,))
        else:
            self.db.execute("REPLACE INTO miniatures VALUES (?, ?)", (item, miniature))

    def put_vector(self, key: str, vector: Floats) -> bool:
        """Add an item at the end, or give an existing one a new vector. Return whether a vector was replaced."""
        data = vector.astype(VECTOR_TYPE, copy=False).tobytes()
        item = self.item(key)
        if item is not None:
            self.db.execute("UPDATE vectors SET data = ? WHERE item = ?", (data, item))
            self.db.execute("DELETE FROM adopted_labels WHERE key = ? AND sha256 = x''", (key,))
            return True
        item = self.db.execute("INSERT INTO items (key) VALUES (?)", (key,)).lastrowid
        self.db.execute("INSERT INTO vectors VALUES (?, ?)", (item, data))
        return False

    def set_revision(self, file: int, revision: int = PHOTO_REVISION) -> None:
        self.db.execute("UPDATE files SET revision = ? WHERE id = ?", (revision, file))

    def restamp_file(self, file: int, entry: Entry) -> None:
        """Mark a stored file as up to date with what is on disk."""
        self.db.execute("UPDATE files SET stamp = ? WHERE id = ?", (entry.stamp, file))

    def move_file(self, file: int, entry: Entry) -> None:
        """Give a stored file the source and path of `entry`, and rename its items, labels and answers to match."""
        old_key, _ = self._key_and_content(file)
        parking.move(self, old_key, entry.key)
        for table in _FOLLOW_THEIR_FILES if old_key != entry.key else ():
            self.db.execute(f"DELETE FROM {table} WHERE {_OF_FILE}", {"key": entry.key})
            sql = f"UPDATE {table} SET key = :new || substr(key, length(:key) + 1) WHERE {_OF_FILE}"
            self.db.execute(sql, {"key": old_key, "new": entry.key})
        self.db.execute("UPDATE items SET key = ? || part WHERE file = ?", (entry.key, file))
        self.db.execute(
            "UPDATE files SET source = ?, path = ?, stamp = ? WHERE id = ?",
            (entry.source.id, entry.path, entry.stamp, file),
        )
        for (part,) in self.db.execute("SELECT part FROM items WHERE file = ?", (file,)).fetchall():
            parking.restore_retouched(self, entry.key, part)

    def remove_file(self, file: int) -> None:
        """Remove a file and its items. Their labels and answers wait for them to return."""
        parking.park(self, *self._key_and_content(file))
        self.db.execute("DELETE FROM files WHERE id = ?", (file,))

    def remove_damaged(self, entry: Entry) -> bool:
        """Remove the file at an entry's path, and return whether one was stored."""
        file = self.value("SELECT id FROM files WHERE source = ? AND path = ?", entry.source.id, entry.path)
        if file is not None:
            self.remove_file(file)
        return file is not None

    def _key_and_content(self, file: int) -> tuple[str, bytes]:
        sql = "SELECT prefix || path, sha256 FROM files JOIN sources ON sources.id = source WHERE files.id = ?"
        return self.db.execute(sql, (file,)).fetchone()

    def set_labels(self, labels: Iterable[tuple[str, str, str | None]]) -> int:
        """Store each (key, factor, value) of a table, except where a person has answered in a review.

        A value of None clears a label. Return how many were cleared.
        """
        sql = f"SELECT file_key || part, factor FROM answers WHERE parked IS NULL AND factor != '' AND {NOT_DELETED}"
        answered = set(self.db.execute(sql))
        contradicted = []

        def unanswered() -> Iterator[tuple[str, str, str | None]]:
            for key, factor, value in labels:
                if (key, factor) not in answered:
                    yield key, factor, value
                elif value is not None and not same_label(value, self.label(key, factor)):
                    contradicted.append(key)

        cleared = self.replace_labels(unanswered())
        if contradicted:
            count = count_of(len(contradicted), "answer")
            _log.warning("Kept %s from reviews that the table contradicts, such as for %s.", count, contradicted[0])
        return cleared

    def replace_labels(self, labels: Iterable[tuple[str, str, str | None]]) -> int:
        """Do as `set_labels`, whoever has answered."""
        cleared = 0
        factors: dict[str, None] = {}
        for key, factor, value in labels:
            factors.setdefault(factor)
            if value is None:
                cleared += self.db.execute("DELETE FROM labels WHERE key = ? AND factor = ?", (key, factor)).rowcount
            else:
                self.db.execute("REPLACE INTO labels VALUES (?, ?, ?)", (key, factor, value))
        self.add_factors(factors)
        return cleared

    def add_factors(self, factors: Iterable[str]) -> None:
        """Put any new factors last in the order of the factors."""
        order = dict.fromkeys([*(self.meta("factors") or []), *factors])
        self.db.execute("REPLACE INTO meta VALUES ('factors', ?)", (json.dumps(list(order)),))


def _files_json(files: Mapping[str, str] | None) -> str | None:
    return None if files is None else json.dumps(files)
