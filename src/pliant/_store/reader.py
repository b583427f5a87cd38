"""The questions that can be asked of a collection's database."""

import itertools
import json
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from pliant._base.model import ModelCard
from pliant._base.scene import Picture, Scene, is_address
from pliant._base.vectors import Floats, Ints

VECTOR_TYPE = np.dtype("<f4")


@dataclass(frozen=True)
class Source:
    id: int
    name: str
    folder: Path
    prefix: str
    files: Mapping[str, str] | None = None  # where not the whole folder: each path, and its address if it has one
    tiling: Mapping[str, Any] = field(default_factory=dict)
    url: str | None = None  # in place of the folder

    def location(self, path: str) -> str:
        return (self.files or {}).get(path) or str(self.folder / path)


@dataclass(frozen=True)
class Item:
    id: str
    picture: Picture | None
    labels: dict[str, str]
    file: int | None = None
    corners: Floats | None = None

    @property
    def path(self) -> Path | None:
        return Path(self.picture.location) if self.picture and not is_address(self.picture.location) else None

    @property
    def date(self) -> str | None:
        return self.picture.scene.date if self.picture and self.picture.scene else None


@lru_cache(8)
def _parse_card(text: str) -> ModelCard:
    return ModelCard.from_dict(json.loads(text))


def as_corners(data: bytes) -> Floats:
    return np.frombuffer(data, "<f8").reshape(-1, 4, 2)


class Reader:
    """Items are named by row number here; what users call an id is an item's key."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        row = self.db.execute(sql, parameters).fetchone()
        return row and row[0]

    def meta(self, key: str) -> Any:
        return json.loads(self.value("SELECT value FROM meta WHERE key = ?", key) or "null")

    def card(self) -> ModelCard:
        return _parse_card(self.value("SELECT value FROM meta WHERE key = 'model'"))

    def knowledge(self, name: str) -> bytes:
        return self.value("SELECT data FROM knowledge WHERE name = ?", name)

    def knowledge_digest(self, name: str) -> bytes | None:
        return self.value("SELECT sha256 FROM knowledge WHERE name = ?", name)

    def count(self) -> int:
        return self.value("SELECT count(*) FROM items")

    def format(self) -> int:
        """Return the format number of the database."""
        return self.value("PRAGMA user_version")

    def is_empty(self) -> bool:
        return self.value("SELECT 1 FROM items") is None

    def any_key(self) -> str | None:
        """Return one item's key, to show users what the collection's ids look like."""
        return self.value("SELECT key FROM items")

    def last_item(self) -> int:
        """Return the highest item number that has a vector, or 0 if there is none."""
        return self.value("SELECT max(item) FROM vectors") or 0

    def keys(self) -> list[str]:
        return [key for (key,) in self.db.execute("SELECT key FROM items ORDER BY id")]

    def sources(self) -> list[Source]:
        rows = self.db.execute(
            "SELECT id, name, folder, prefix, ifnull(files, 'null'), tiling FROM sources ORDER BY id"
        )
        return [
            Source(
                n,
                name,
                Path(folder),
                prefix,
                json.loads(files),
                json.loads(tiling),
                folder if is_address(folder) else None,
            )
            for n, name, folder, prefix, files, tiling in rows
        ]

    def stretches(self, source: Source) -> dict[str, Any]:
        recorded = json.loads(self.value("SELECT stretches FROM sources WHERE id = ?", source.id))
        return {kind: ends and tuple(ends) for kind, ends in recorded.items()}

    def looks(self) -> list[tuple[Mapping[str, Any], dict[str, Any]]]:
        return [(source.tiling, self.stretches(source)) for source in self.sources()]

    def prefixes(self) -> dict[Path, str]:
        return {source.folder: source.prefix for source in self.sources()}

    def items_at(self, path: Path) -> list[int]:
        """The items of the file at this place on disk: one, or a scene's tiles."""
        items: list[int] = []
        for source, place in itertools.product(self.sources(), {path.resolve(), path.parent.resolve() / path.name}):
            if place.is_relative_to(source.folder):
                name = place.relative_to(source.folder).as_posix().encode(errors="replace").decode()
                sql = "SELECT items.id FROM files JOIN items ON file = files.id WHERE source = ? AND path = ?"
                whole = self.find(source.prefix + name)
                items += [whole] if whole else self._items(sql, [source.id, name]).tolist()
        return items

    def count_files(self, source: Source) -> int:
        return self.value("SELECT count(*) FROM files WHERE source = ?", source.id)

    def sample_files(self, source: Source, count: int) -> list[tuple[str, bytes]]:
        """The path and hash of some files. Ordering by hash spreads them over the source."""
        sql = "SELECT path, sha256 FROM files WHERE source = ? ORDER BY sha256 LIMIT ?"
        return self.db.execute(sql, (source.id, count)).fetchall()

    def item(self, key: str) -> int | None:
        return self.value("SELECT id FROM items WHERE key = ?", key)

    def find(self, key: str) -> int | None:
        """The item with this key, or with it as another system would spell it."""
        key = key.encode(errors="replace").decode()
        for spelling in (key, key.replace("\\", "/").removeprefix("./")):
            for form in (
                spelling,
                unicodedata.normalize("NFC", spelling),
                unicodedata.normalize("NFD", spelling),
            ):
                if (item := self.item(form)) is not None:
                    return item
        return None

    def has_file_of_size(self, size: int) -> bool:
        return bool(self.value("SELECT 1 FROM files WHERE size = ?", size))

    def items_with_content(self, size: int, sha256: bytes) -> list[int]:
        """The whole-file items whose file had this content."""
        sql = "SELECT items.id FROM files JOIN items ON file = files.id WHERE size = ? AND sha256 = ? AND part = ''"
        return [item for (item,) in self.db.execute(sql, (size, sha256))]

    def vector(self, item: int) -> Floats | None:
        data = self.value("SELECT data FROM vectors WHERE item = ?", item)
        return None if data is None else np.frombuffer(data, VECTOR_TYPE)

    def vector_blocks(self, after: int = 0, last: int = 2**62, size: int = 1024) -> Iterator[tuple[Ints, Floats]]:
        """Row numbers and vectors of the items past `after` and up to `last`, in order, a block at a time."""
        sql = "SELECT item, data FROM vectors WHERE item > ? AND item <= ? ORDER BY item"
        cursor = self.db.execute(sql, (after, last))
        while rows := cursor.fetchmany(size):
            items, blobs = zip(*rows, strict=True)
            yield np.array(items, "<i8"), np.frombuffer(b"".join(blobs), VECTOR_TYPE).reshape(len(rows), -1)

    def describe(self, items: Iterable[int]) -> list[Item]:
        described, sources = [], {source.id: source for source in self.sources()}
        for item in items:
            key, part, file, source, path, record, corners = self.db.execute(
                """SELECT key, part, file, source, path, scene, corners FROM items LEFT JOIN files ON files.id = file
                   LEFT JOIN scenes USING (file) LEFT JOIN footprints ON item = items.id WHERE items.id = ?""",
                (item,),
            ).fetchone()
            scene = record and Scene.from_json(record)
            picture = file and Picture(sources[source].location(path), scene, scene.window(part) if scene else None)
            labels = self.db.execute("SELECT factor, value FROM item_labels WHERE item = ? ORDER BY 1", (item,))
            described.append(Item(key, picture, dict(labels), file, corners and as_corners(corners)[0]))
        return described

    def label_counts(self) -> dict[str, dict[str, int]]:
        """For each factor, how many items have each value."""
        counts: dict[str, dict[str, int]] = {}
        for factor, value, count in self.db.execute("SELECT factor, value, count(*) FROM item_labels GROUP BY 1, 2"):
            counts.setdefault(factor, {})[value] = count
        return counts

    def label_columns(self) -> dict[str, list[str | None]]:
        """Every item's value for each factor. Factors keep the order of their table, which prompts follow."""
        place = {item: row for row, (item,) in enumerate(self.db.execute("SELECT id FROM items ORDER BY id"))}
        columns: dict[str, list[str | None]] = {}
        for item, factor, value in self.db.execute("SELECT item, factor, value FROM item_labels"):
            if factor not in columns:
                columns[factor] = [None] * len(place)
            columns[factor][place[item]] = value
        return {factor: columns[factor] for factor in [*(self.meta("factors") or []), *columns] if factor in columns}

    def items_labelled(self, factor: str, value: str) -> Ints:
        return self._items("SELECT item FROM item_labels WHERE factor = ? AND value = ?", (factor, value))

    def items_of(self, source: Source) -> Ints:
        return self._items("SELECT items.id FROM files JOIN items ON file = files.id WHERE source = ?", [source.id])

    def items_matching(self, globs: Sequence[str]) -> Ints:
        return self._items(f"SELECT id FROM items WHERE {' OR '.join(['key GLOB ?'] * len(globs))}", globs)

    def _items(self, sql: str, parameters: Sequence[str | int]) -> Ints:
        return np.fromiter((item for (item,) in self.db.execute(sql, parameters)), np.int64)
