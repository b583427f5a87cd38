"""The queries on a collection's database."""

import json
import os
import shlex
import sqlite3
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pliant._base.cache import SharedCache
from pliant._base.errors import PliantError
from pliant._base.model import ModelCard
from pliant._base.scene import Picture, Scene, Window, is_address, is_file
from pliant._base.tags import tags_of
from pliant._base.vectors import Floats, Ints

Result = TypeVar("Result")

VECTOR_TYPE = np.dtype("<f4")
CORNER_TYPE = np.dtype("<f8")

_ALL_LABELS = """(SELECT item, factor, value, 0 AS is_guess FROM item_labels
                  UNION ALL SELECT item, factor, value, NOT is_answer FROM adopted_item_labels)"""
_SAMPLED_FILES = 9  # that show whether a folder is a source that has moved
_VECTOR_BLOCK_SIZE = 1024
_UNIT_TOLERANCE = 1e-3  # of a stored vector's squared length, which only damage can exceed


class DamagedCollectionError(PliantError):
    """The database holds something that Pliant never writes."""

    def __init__(self, folder: Path, cause: str) -> None:
        command = f"pliant check -c {shlex.quote(str(folder))} --repair"
        super().__init__(f"The collection {folder} is damaged ({cause}). Restore it from a backup, or run: {command}")
        self.folder = folder
        self.cause = cause

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.folder, self.cause)


@dataclass(frozen=True)
class Source:
    """A folder, or the common start of some web addresses, whose files are indexed."""

    id: int
    name: str
    folder: Path
    prefix: str  # begins the keys of its items
    files: Mapping[str, str] | None = None  # None for the whole folder; else each path, with its address or ""
    tiling: Mapping[str, Any] = field(default_factory=dict)
    url: str | None = None  # set for a source on the web or a STAC catalogue, whose `folder` means nothing
    searches: Sequence[Mapping[str, Any]] | None = None  # set for a STAC catalogue
    exclude: Sequence[str] = ()  # patterns of the paths to leave out

    def location(self, path: str) -> str:
        """Return the web address or the full path of one of the source's files."""
        address = self.files.get(path) if self.files else None
        return address or str(self.folder / path)


@dataclass(frozen=True)
class Item:
    """An image, a tile or an imported vector, with everything that is stored about it except its vector."""

    id: str  # the key
    picture: Picture | None  # None for an imported vector
    labels: dict[str, str]
    file: int | None = None
    corners: Floats | None = None  # (4, 2) longitudes and latitudes
    shape: bytes | None = None  # WKB, unless straight lines between the corners describe its footprint
    date: str | None = None  # YYYY-MM-DD
    earlier: "Item | None" = None  # in a search for change, the same ground at the earlier date
    guessed: tuple[str, ...] = ()  # the factors whose label is a model's, adopted from a review
    changed: tuple[Window, ...] = ()  # in a search for change, where in its scene a tile has changed

    @property
    def is_photo(self) -> bool:
        """Whether it is a whole file of its own, and no tile, scene or imported vector."""
        return self.picture is not None and self.picture.scene is None

    @property
    def path(self) -> Path | None:
        """The item's file, if it has one on a local disk."""
        if self.picture is None or not is_file(self.picture.location):
            return None
        return Path(self.picture.location)


def are_unit(vectors: Floats) -> Any:
    """Return (n,) whether each of some vectors (n, d) is finite and of length one."""
    with np.errstate(all="ignore"):
        return np.abs(np.einsum("ij,ij->i", vectors, vectors) - 1) <= _UNIT_TOLERANCE


def as_corners(data: bytes) -> Floats:
    """Return the stored corners of n footprints as an (n, 4, 2) array."""
    return np.frombuffer(data, CORNER_TYPE).reshape(-1, 4, 2)


class Reader:
    """Reads one open database.

    Here an item is named by its item number, which is `items.id`. What users call an id is the item's key.
    `db`, `cached`, `value` and `select_items` deal in SQL, and are only for the modules of this package.
    """

    def __init__(self, db: sqlite3.Connection, folder: Path, results: SharedCache[Hashable, Any] | None = None) -> None:
        """`results` keeps those of slow queries from one reader of a collection to the next. A writer has none."""
        self.db = db
        self.folder = folder  # the collection's
        self._results = results

    def cached(self, name: Hashable, query: Callable[[], Result]) -> Result:
        """Return a query's result, which is reused until the collection changes. The caller must not alter it."""
        if self._results is None:
            return query()
        return self._results.get_or_make((name, self.meta("version"), self.format()), query)

    def value(self, sql: str, *parameters: object) -> Any:
        """Run a query and return the first column of its first row, or None if it has no row."""
        row = self.db.execute(sql, parameters).fetchone()
        return None if row is None else row[0]

    def select_items(self, sql: str, parameters: Sequence[str | int]) -> Ints:
        """Run a query whose one column holds item numbers, and return them as an array."""
        return np.fromiter((item for (item,) in self.db.execute(sql, parameters)), np.int64)

    # The collection as a whole

    def meta(self, key: str) -> Any:
        """Return a decoded value of the `meta` table, or None if it is not set."""
        text = self.value("SELECT value FROM meta WHERE key = ?", key)
        return json.loads(text) if text else None

    def card(self) -> ModelCard:
        """Return the card of the collection's model."""
        return _parse_card(self.value("SELECT value FROM meta WHERE key = 'model'"))

    def knowledge(self, name: str) -> bytes:
        """Return the remembered vocabulary, composer or calibration, in the form of its file."""
        return self.value("SELECT data FROM knowledge WHERE name = ?", name)

    def knowledge_digest(self, name: str) -> bytes | None:
        """Return the SHA-256 of `knowledge(name)`, or None if nothing is remembered under that name."""
        return self.value("SELECT sha256 FROM knowledge WHERE name = ?", name)

    def count(self) -> int:
        """Return the number of items."""
        return self.value("SELECT count(*) FROM items")

    def format(self) -> int:
        """Return the format number of the database."""
        return self.value("PRAGMA user_version")

    def is_empty(self) -> bool:
        return self.value("SELECT 1 FROM items") is None

    # Sources and files

    def sources(self) -> list[Source]:
        """Return every source, oldest first."""
        sql = "SELECT id, name, folder, prefix, files, tiling, stac, exclude, relative FROM sources ORDER BY id"
        sources = []
        for number, name, folder, prefix, files, tiling, stac, exclude, relative in self.db.execute(sql):
            url = folder if is_address(folder) or stac else None
            source = Source(
                id=number,
                name=name,
                folder=Path(folder) if url else self._whereabouts(number, Path(folder), relative),
                prefix=prefix,
                files=None if files is None else json.loads(files),
                tiling=json.loads(tiling),
                url=url,
                searches=None if stac is None else json.loads(stac),
                exclude=json.loads(exclude),
            )
            sources.append(source)
        return sources

    def _whereabouts(self, source: int, folder: Path, relative: str | None) -> Path:
        """Return a source's folder: the stored one, unless its files have left that and moved with the collection.

        A source that was stored with no relative path is looked for beside the collection.
        """
        moved = Path(os.path.normpath(self.folder.resolve() / (relative or Path("..", folder.name))))
        if moved == folder:
            return folder
        sample = self.db.execute("SELECT path, size FROM files WHERE source = ? LIMIT ?", (source, _SAMPLED_FILES))
        files = sample.fetchall()
        return moved if not _count_present(folder, files) and _count_present(moved, files) > len(files) / 2 else folder

    def stretches(self, source: Source) -> dict[str, Any]:
        """Return, for each kind of scene in a source, the (black, white) range that its scenes share, or None."""
        recorded = json.loads(self.value("SELECT stretches FROM sources WHERE id = ?", source.id))
        return {kind: tuple(ends) if ends else None for kind, ends in recorded.items()}

    def tilings_and_stretches(self) -> list[tuple[Mapping[str, Any], dict[str, Any]]]:
        """Return the tiling and the stretches of each source."""
        return [(source.tiling, self.stretches(source)) for source in self.sources()]

    def prefixes(self) -> dict[Path, str]:
        """Return, for each source's folder, the prefix of its items' keys."""
        return {source.folder: source.prefix for source in self.sources()}

    def count_peoples_work(self) -> dict[str, int]:
        """Return the numbers of labels, answers and reviews, with those that wait for their pictures."""
        counts = {table: self.value(f"SELECT count(*) FROM {table}") for table in ("labels", "answers", "reviews")}
        counts["labels"] += self.value("SELECT count(*) FROM parked_labels")
        return counts

    def count_files(self, source: Source) -> int:
        return self.value("SELECT count(*) FROM files WHERE source = ?", source.id)

    def sample_files(self, source: Source, count: int) -> list[tuple[str, bytes]]:
        """Return the path and SHA-256 of up to `count` files. Ordering by hash spreads them over the source."""
        sql = "SELECT path, sha256 FROM files WHERE source = ? ORDER BY sha256 LIMIT ?"
        return self.db.execute(sql, (source.id, count)).fetchall()

    def locations_like(self, name: str, size: int) -> list[str]:
        """Return where the files are that have this name or this size. One that is a link has its target's size."""
        sources = {source.id: source for source in self.sources()}
        sql = "SELECT source, path FROM files WHERE size = :size OR lower(substr(path, -length(:name))) = lower(:name)"
        rows = self.db.execute(sql, {"size": size, "name": _encodable(name)})
        return [sources[source].location(path) for source, path in rows]

    def has_file_of_size(self, size: int) -> bool:
        return bool(self.value("SELECT 1 FROM files WHERE size = ?", size))

    # Finding items

    def keys(self) -> list[str]:
        """Return every item's key, in order of item number."""
        return [key for (key,) in self.db.execute("SELECT key FROM items ORDER BY id")]

    def keys_of(self, items: Ints) -> list[str]:
        """Return the keys of some items, in the same order."""
        sql = "SELECT items.key FROM json_each(?) AS wanted JOIN items ON items.id = wanted.value ORDER BY wanted.key"
        return [key for (key,) in self.db.execute(sql, (json.dumps(items.tolist()),))]

    def any_key(self) -> str | None:
        """Return one item's key, to show users what the collection's ids look like."""
        return self.value("SELECT key FROM items")

    def item(self, key: str) -> int | None:
        """Return the item with exactly this key, or None."""
        return self.value("SELECT id FROM items WHERE key = ?", key)

    def find(self, key: str) -> int | None:
        """Return the item with this key, or None. Backslashes, a leading './' and other Unicode forms are allowed."""
        return next(filter(None, map(self.item, _spellings(key))), None)

    def file_of_scene(self, key: str) -> int | None:
        """Return the file of the scene with whose id its tiles' ids begin, in any spelling that `find` allows."""
        sql = "SELECT file FROM items JOIN scenes USING (file) WHERE key BETWEEN ?1 AND ?1 || '$' AND key = ?1 || part"
        return next(filter(None, (self.value(sql, spelling) for spelling in _spellings(key))), None)

    def contents(self) -> dict[int, bytes]:
        """Return each file's SHA-256."""
        return dict(self.db.execute("SELECT id, sha256 FROM files"))

    def items_at(self, path: Path) -> list[int]:
        """Return the items of the file at this path on disk: one for an image, or all the tiles of a scene."""
        # If the file is a link, either the link or its target may be what was indexed.
        real_paths = {path.resolve(), path.parent.resolve() / path.name}
        items: list[int] = []
        for source in self.sources():
            for real_path in real_paths:
                if real_path.is_relative_to(source.folder):
                    relative_path = real_path.relative_to(source.folder).as_posix()
                    items += self._items_of_file(source, _encodable(relative_path))
        return items

    def _items_of_file(self, source: Source, path: str) -> list[int]:
        if whole_image := self.find(source.prefix + path):
            return [whole_image]
        sql = "SELECT items.id FROM files JOIN items ON file = files.id WHERE source = ? AND path = ?"
        return self.select_items(sql, (source.id, path)).tolist()

    def items_with_content(self, size: int, sha256: bytes) -> list[int]:
        """Return the items that stand for a whole file with this content."""
        sql = "SELECT items.id FROM files JOIN items ON file = files.id WHERE size = ? AND sha256 = ? AND part = ''"
        return [item for (item,) in self.db.execute(sql, (size, sha256))]

    def miniature_of_file(self, file: int) -> bytes | None:
        """Return the miniature of a file that is one item."""
        return self.value("SELECT data FROM miniatures JOIN items ON id = item WHERE file = ? AND part = ''", file)

    def content_of(self, key: str) -> bytes | None:
        """Return the SHA-256 of an item's file. An imported vector has none."""
        return self.value("SELECT sha256 FROM items JOIN files ON files.id = file WHERE key = ?", key)

    def photos(self) -> list[tuple[int, bytes]]:
        """Return each item that is a file and no scene, in rising order, with the SHA-256 that its file had."""
        sql = """SELECT items.id, sha256 FROM items JOIN files ON files.id = file
                 WHERE file NOT IN (SELECT file FROM scenes) ORDER BY items.id"""
        return self.db.execute(sql).fetchall()

    def photo_files(self) -> dict[str, Path]:
        """Return the local file of each of those, by its key."""
        records = self.describe(item for item, _ in self.photos())
        return {record.id: record.path for record in records if record.path is not None}

    def items_labelled(self, factor: str, value: str) -> Ints:
        """Return the items with a label. One pass over a factor serves all of its values."""

        def by_value() -> dict[str, Ints]:
            sql = f"SELECT value, json_group_array(item) FROM {_ALL_LABELS} WHERE factor = ? GROUP BY value"
            return {label: np.array(json.loads(items), np.int64) for label, items in self.db.execute(sql, (factor,))}

        return self.cached(("items by label", factor), by_value).get(value, np.empty(0, np.int64))

    def items_tagged(self, factor: str, value: str) -> Ints:
        """Return the items whose label is a value, or has it among several."""

        def labels_by_tag() -> dict[str, list[str]]:
            found: dict[str, list[str]] = {}
            for label in self.label_counts().get(factor, ()):
                for tag in {label, *tags_of(label)}:
                    found.setdefault(tag, []).append(label)
            return found

        labels = self.cached(("labels by tag", factor), labels_by_tag).get(value, [value])
        return np.concatenate([self.items_labelled(factor, label) for label in labels])

    def imported_items(self) -> Ints:
        return self.select_items("SELECT id FROM items WHERE file IS NULL", ())

    def items_of(self, source: Source) -> Ints:
        sql = "SELECT items.id FROM files JOIN items ON file = files.id WHERE source = ?"
        return self.select_items(sql, (source.id,))

    def items_matching(self, globs: Sequence[str]) -> Ints:
        """Return the items whose key matches any of these patterns of SQLite's GLOB."""
        any_glob = " OR ".join("key GLOB ?" for _ in globs)
        return self.select_items(f"SELECT id FROM items WHERE {any_glob}", globs)

    def items_matching_any_case(self, glob: str) -> Ints:
        """Return the items whose key matches a pattern of SQLite's GLOB, whatever the case and the Unicode form."""
        self.db.create_function("caseless", 1, _caseless, deterministic=True)
        sql = "SELECT id FROM items WHERE caseless(key) GLOB ?"
        return self.cached(("items by key", glob), lambda: self.select_items(sql, (_caseless(glob),)))

    def describe(self, items: Iterable[int]) -> list[Item]:
        """Return an `Item` for each item number, in the same order."""
        sources = {source.id: source for source in self.sources()}
        return [self._describe(item, sources) for item in items]

    def _describe(self, item: int, sources: Mapping[int, Source]) -> Item:
        sql = """SELECT key, part, file, source, path, scene, corners, shape, coalesce(scenes.date, imported_dates.date)
                 FROM items LEFT JOIN files ON files.id = file LEFT JOIN scenes USING (file)
                 LEFT JOIN footprints ON footprints.item = items.id
                 LEFT JOIN imported_dates ON imported_dates.item = items.id WHERE items.id = ?"""
        key, part, file, source, path, scene_json, corner_bytes, shape, date = self.db.execute(sql, (item,)).fetchone()
        if file is None:
            picture = None
        elif scene_json is None:
            picture = Picture(sources[source].location(path))
        else:
            scene = Scene.from_json(scene_json)
            picture = Picture(sources[source].location(path), scene, scene.window(part))
        corners = None if corner_bytes is None else as_corners(corner_bytes)[0]
        sql = f"SELECT factor, value, is_guess FROM {_ALL_LABELS} WHERE item = ? ORDER BY factor"
        rows = self.db.execute(sql, (item,)).fetchall()
        labels = {factor: value for factor, value, _ in rows}
        guessed = tuple(factor for factor, _, is_guess in rows if is_guess)
        return Item(key, picture, labels, file, corners, shape, date, guessed=guessed)

    # Vectors

    def last_item(self) -> int:
        """Return the highest item number that has a vector, or 0 if there is none."""
        return self.value("SELECT max(item) FROM vectors") or 0

    def vector(self, item: int) -> Floats | None:
        """Return an item's unit vector, or None if there is no such item."""
        data = self.value("SELECT data FROM vectors WHERE item = ?", item)
        return None if data is None else self._as_vectors([data])[0]

    def miniature(self, item: int) -> bytes | None:
        """Return an item's miniature. An imported vector has none, and an item from format 4 or earlier may lack it."""
        return self.value("SELECT data FROM miniatures WHERE item = ?", item)

    def vector_blocks(self, after: int = 0) -> Iterator[tuple[Ints, Floats]]:
        """Yield the numbers (n,) and vectors (n, d) of the items past `after`, a block at a time."""
        return self._vector_blocks("item > ?", after)

    def vector_blocks_of(self, items: Ints) -> Iterator[tuple[Ints, Floats]]:
        """Do as `vector_blocks` for those of some items that exist, in rising order."""
        return self._vector_blocks("item IN (SELECT value FROM json_each(?))", json.dumps(items.tolist()))

    def items_changed_since(self, epoch: str) -> Ints | None:
        """Return the items whose vectors were changed or removed since an epoch, or None if that is not on record."""
        if epoch == self.meta("epoch"):
            return np.empty(0, np.int64)
        first = self.value("SELECT id FROM vector_changes WHERE epoch = ? ORDER BY id DESC", json.dumps(epoch))
        return None if first is None else self.select_items("SELECT item FROM vector_changes WHERE id >= ?", [first])

    def _vector_blocks(self, condition: str, parameter: object) -> Iterator[tuple[Ints, Floats]]:
        cursor = self.db.execute(f"SELECT item, data FROM vectors WHERE {condition} ORDER BY item", (parameter,))
        while rows := cursor.fetchmany(_VECTOR_BLOCK_SIZE):
            items, blobs = zip(*rows, strict=True)
            yield np.array(items, "<i8"), self._as_vectors(blobs)

    def _as_vectors(self, blobs: Sequence[bytes]) -> Floats:
        with suppress(ValueError, TypeError):
            vectors = np.frombuffer(b"".join(blobs), VECTOR_TYPE).reshape(len(blobs), -1)
            if are_unit(vectors).all():
                return vectors
        raise DamagedCollectionError(self.folder, "a stored vector is not of length one")

    # Labels

    def label(self, key: str, factor: str) -> str | None:
        """Return an item's label from a table or an answer. Its folder's name does not count."""
        return self.value("SELECT value FROM labels WHERE key = ? AND factor = ?", key, factor)

    def folder_label(self, key: str) -> str | None:
        return self.value("SELECT folder_label FROM items WHERE key = ?", key)

    def labels_of(self, factor: str) -> list[tuple[int, str]]:
        """Return each item that has such a `label`, with that label."""
        sql = "SELECT items.id, value FROM labels CROSS JOIN items USING (key) WHERE factor = ?"
        return self.db.execute(sql, (factor,)).fetchall()

    def label_counts(self) -> dict[str, dict[str, int]]:
        """Return, for each factor, how many items have each value."""
        sql = f"SELECT factor, value, count(*) FROM {_ALL_LABELS} GROUP BY factor, value"
        counts: dict[str, dict[str, int]] = {}
        for factor, value, count in self.cached("label counts", lambda: self.db.execute(sql).fetchall()):
            counts.setdefault(factor, {})[value] = count
        return counts

    def guessed_rows(self) -> dict[str, list[int]]:
        """Return, for each factor that has any, the positions in `keys` of the items whose label is a model's."""
        sql = "SELECT factor, json_group_array(item) FROM adopted_item_labels WHERE NOT is_answer GROUP BY factor"
        guessed = self.db.execute(sql).fetchall()
        items = [item for (item,) in self.db.execute("SELECT id FROM items ORDER BY id")] if guessed else []
        return {factor: np.searchsorted(items, json.loads(own)).tolist() for factor, own in guessed}

    def guess_counts(self) -> dict[str, int]:
        """Return, for each factor that has any, how many items have a label that is a model's."""
        return dict(self.db.execute("SELECT factor, count(*) FROM adopted_item_labels WHERE NOT is_answer GROUP BY 1"))

    def spared(self) -> set[str]:
        """Return the keys of the photos that a person has turned down."""
        return {key for key, is_kept in self.copy_decisions().items() if not is_kept}

    def copy_decisions(self) -> dict[str, bool]:
        """Return whether each photo is to be kept, if a person has decided that of its present content."""
        sql = """SELECT key, is_kept FROM copy_decisions AS decisions JOIN items USING (key)
                 JOIN files ON files.id = file WHERE files.sha256 = decisions.sha256"""
        return {key: bool(is_kept) for key, is_kept in self.db.execute(sql)}

    def label_columns(self, *, with_guesses: bool = True) -> dict[str, list[str | None]]:
        """Return, for each factor, every item's value or None, in the order of `keys`.

        Factors keep the order that they had in their table, because prompts follow that order.
        """
        items = self.db.execute("SELECT id FROM items ORDER BY id")
        row_of_item = {item: row for row, (item,) in enumerate(items)}
        columns: dict[str, list[str | None]] = {}
        sql = f"SELECT item, factor, value FROM {_ALL_LABELS} WHERE ? OR NOT is_guess"
        for item, factor, value in self.db.execute(sql, (with_guesses,)):
            if factor not in columns:
                columns[factor] = [None] * len(row_of_item)
            columns[factor][row_of_item[item]] = value
        table_order = self.meta("factors") or []
        return {factor: columns[factor] for factor in [*table_order, *columns] if factor in columns}


def _count_present(folder: Path, files: Iterable[tuple[str, int]]) -> int:
    """Return how many of some files, each given by its path and size, are in a folder."""
    count = 0
    for path, size in files:
        with suppress(OSError, ValueError):
            count += (folder / path).stat().st_size == size
    return count


@lru_cache(8)
def _parse_card(text: str) -> ModelCard:
    """Cached, since every search reads the card, whose fingerprint can hold thousands of numbers."""
    return ModelCard.from_dict(json.loads(text))


def _caseless(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())


def _spellings(key: str) -> Iterator[str]:
    key = _encodable(key)
    for spelling in (key, key.replace("\\", "/").removeprefix("./")):
        yield from (spelling, unicodedata.normalize("NFC", spelling), unicodedata.normalize("NFD", spelling))


def _encodable(text: str) -> str:
    """Return the text with '?' for each lone surrogate, which SQLite cannot take as a parameter."""
    return text.encode(errors="replace").decode()
