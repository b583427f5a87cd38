"""The questions and changes that concern scenes and footprints."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pliant._base.scene import Picture, Scene, Window
from pliant._base.vectors import Floats, Ints
from pliant._store.reader import Reader, Source, as_corners
from pliant._store.writer import Entry, Writer


@dataclass(frozen=True)
class StoredScene:
    file: int
    id: str  # what its tiles' ids begin with
    picture: Picture
    scene: Scene


def stored_scenes(reader: Reader, file: int | None = None, *, tiled: bool = False, most: int = -1) -> list[StoredScene]:
    """One, or all. With `tiled`, only those of more than one item."""
    sources = {source.id: source for source in reader.sources()}
    sql = f"""SELECT file, source, path, scene FROM scenes JOIN files ON files.id = file
              WHERE {"file = :file" if file is not None else "1"} AND EXISTS (
                  SELECT 1 FROM items WHERE items.file = files.id AND part >= :least) ORDER BY file LIMIT :most"""
    found = []
    for number, source, path, record in reader.db.execute(sql, {"file": file, "least": "#" * tiled, "most": most}):
        picture = Picture(sources[source].location(path), scene := Scene.from_json(record))
        found.append(StoredScene(number, sources[source].prefix + path, picture, scene))
    return found


def tiles_of(reader: Reader, stored: StoredScene) -> tuple[Ints, list[Window]]:
    rows = reader.db.execute("SELECT id, part FROM items WHERE file = ? ORDER BY id", (stored.file,)).fetchall()
    return np.array([item for item, _ in rows], np.int64), [stored.scene.window(part) for _, part in rows]


def tile_at(reader: Reader, stored: StoredScene, column: int, row: int) -> str | None:
    """The id of the tile that is best centred on a pixel."""
    items, windows = tiles_of(reader, stored)
    corners, sizes = np.split(np.array(windows), 2, axis=1)
    away = np.abs((np.array([column, row]) + 0.5 - corners) / sizes - 0.5)
    if not len(inside := np.flatnonzero(away.max(axis=1) <= 0.5)):
        return None
    return reader.describe([int(items[inside[away[inside].sum(axis=1).argmin()]])])[0].id


def has_scenes(reader: Reader) -> bool:
    return reader.value("SELECT 1 FROM scenes") is not None


def has_dates(reader: Reader) -> bool:
    return reader.value("SELECT 1 FROM scenes WHERE date IS NOT NULL") is not None


def has_footprints(reader: Reader) -> bool:
    return reader.value("SELECT 1 FROM footprints") is not None


def count_scenes(reader: Reader) -> int:
    return reader.value("SELECT count(*) FROM scenes")


def date_range(reader: Reader) -> list[str] | None:
    """Return the earliest and the latest date of any scene, or None if no scene has a date."""
    first, last = reader.db.execute("SELECT min(date), max(date) FROM scenes").fetchone()
    return None if first is None else [first, last]


def footprints_near(reader: Reader, west: float, south: float, east: float, north: float) -> tuple[Ints, Floats]:
    """The items whose bounding boxes meet this one, and their corners."""
    sql = "SELECT item, corners FROM footprints WHERE east >= ? AND north >= ? AND west <= ? AND south <= ?"
    rows = reader.db.execute(sql, (west, south, east, north)).fetchall()
    return np.array([item for item, _ in rows], np.int64), as_corners(b"".join(corners for _, corners in rows))


def extent(reader: Reader) -> list[float] | None:
    """West, south, east and north of all footprints."""
    box = reader.db.execute("SELECT min(west), min(south), max(east), max(north) FROM footprints").fetchone()
    return None if box[0] is None else list(box)


def dates_of(reader: Reader, items: Ints) -> list[str]:
    """Empty for one with no date."""
    sql = "SELECT date FROM items JOIN scenes USING (file) WHERE id = ?"
    return [reader.value(sql, item) or "" for item in items.tolist()]


def items_dated(reader: Reader, first: str, last: str) -> Ints:
    return reader._items(
        "SELECT items.id FROM scenes JOIN items USING (file) WHERE date BETWEEN ? AND ?", (first, last)
    )


def places_and_dates(reader: Reader) -> tuple[list[Floats | None], list[str | None]] | None:
    """Every item's corners and date; None if no item has a footprint."""
    if not has_footprints(reader):
        return None
    sql = """SELECT corners, date FROM items LEFT JOIN footprints ON item = items.id LEFT JOIN scenes USING (file)
             ORDER BY items.id"""
    rows = reader.db.execute(sql).fetchall()
    return [corners and as_corners(corners)[0] for corners, _ in rows], [date for _, date in rows]


def set_stretch(writer: Writer, source: Source, kind: str, stretch: tuple[float, float] | None) -> None:
    recorded = json.dumps(writer.stretches(source) | {kind: stretch})
    writer.db.execute("UPDATE sources SET stretches = ? WHERE id = ?", (recorded, source.id))


def begin_scene(
    writer: Writer, entry: Entry, sha256: bytes, scene: Scene, wanted: Callable[[str], bool]
) -> tuple[int, bool, bool]:
    """Mark a scene unfinished, and drop those of its tiles that no longer hold.

    Returns its file; whether any tile was dropped; and whether those that stay need new footprints.
    """
    sql = "SELECT sha256, scene FROM files LEFT JOIN scenes ON file = id WHERE source = ? AND path = ?"
    old_hash, record = writer.db.execute(sql, (entry.source.id, entry.path)).fetchone() or (None, None)
    old = Scene.from_json(record) if record else scene
    same = bool(record) and old_hash == sha256 and replace(old.look, min_valid=0) == replace(scene.look, min_valid=0)
    same = same and old.look.min_valid >= scene.look.min_valid  # a lower bar only adds tiles
    file = writer.record_file(replace(entry, stamp=""), sha256)
    writer.db.create_function("holds", 1, lambda part: same and wanted(part))
    dropped = writer.db.execute("DELETE FROM items WHERE file = ? AND NOT holds(part)", (file,)).rowcount
    writer.db.execute("REPLACE INTO scenes VALUES (?, ?, ?)", (file, scene.date, scene.to_json()))
    return file, dropped > 0, same and (old.crs, old.transform) != (scene.crs, scene.transform)


def was_scene(reader: Reader, file: int) -> bool:
    return bool(reader.value("SELECT 1 FROM scenes WHERE file = ?", file))


def has_tile(reader: Reader, file: int, part: str) -> bool:
    return bool(reader.value("SELECT 1 FROM items WHERE file = ? AND part = ?", file, part))


def set_footprint(writer: Writer, item: int, corners: Floats | None) -> None:
    if corners is None:
        writer.db.execute("DELETE FROM footprints WHERE item = ?", (item,))
    else:
        box = *corners.min(axis=0).tolist(), *corners.max(axis=0).tolist()
        writer.db.execute(
            "REPLACE INTO footprints VALUES (?, ?, ?, ?, ?, ?)", (item, *box, corners.astype("<f8").tobytes())
        )
