"""The queries and changes that concern where and when items are: their footprints and their dates."""

from typing import Any, NamedTuple

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._store.reader import CORNER_TYPE, Reader, as_corners
from pliant._store.writer import Writer


class Footprint(NamedTuple):
    """The corners (4, 2) of one footprint, and any shape as WKB."""

    corners: Floats
    shape: bytes | None = None

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """Its west, south, east and north."""
        if self.shape is not None:
            import shapely

            return shapely.from_wkb(self.shape).bounds
        longitudes, latitudes = self.corners.T.tolist()
        return min(longitudes), min(latitudes), max(longitudes), max(latitudes)


class Footprints(NamedTuple):
    """Those of n items, in rising order of item number.

    Attributes
    ----------
    corners, shapes
        (n, 4, 2) and (n,), those of each `Footprint`.
    dates
        (n,) As YYYY-MM-DD, or empty.
    """

    items: Ints
    corners: Floats
    shapes: Any
    dates: Any

    def only(self, selection: Any) -> "Footprints":
        """Return those that a mask or some indices select."""
        return Footprints(*(column[selection] for column in self))


def has_footprints(reader: Reader) -> bool:
    return reader.value("SELECT 1 FROM footprints") is not None


def footprints_near(reader: Reader, west: float, south: float, east: float, north: float) -> Footprints:
    """Return the footprints whose bounding boxes meet this box."""
    return _select(reader, "east >= ? AND north >= ? AND west <= ? AND south <= ?", (west, south, east, north))


def all_footprints(reader: Reader) -> Footprints:
    return reader.cached("footprints", lambda: _select(reader, "1", ()))


def imported_footprints(reader: Reader) -> Footprints:
    """Return the footprints of the items that belong to no scene."""
    return reader.cached("imported footprints", lambda: _select(reader, "file IS NULL", ()))


def _select(reader: Reader, condition: str, parameters: tuple[float, ...]) -> Footprints:
    sql = f"""SELECT id, corners, shape, coalesce(scenes.date, imported_dates.date, '')
              FROM footprints CROSS JOIN items ON id = footprints.item LEFT JOIN scenes USING (file)
              LEFT JOIN imported_dates USING (item) WHERE {condition} ORDER BY footprints.item"""
    rows = reader.db.execute(sql, parameters).fetchall()
    items, corners, shapes, dates = zip(*rows, strict=True) if rows else ((), (), (), ())
    return Footprints(
        np.array(items, np.int64), as_corners(b"".join(corners)), np.array(shapes, object), np.array(dates, "U10")
    )


def extent(reader: Reader) -> list[float] | None:
    """Return the west, south, east and north bounds of all footprints, or None if there is no footprint."""
    bounds = reader.db.execute("SELECT min(west), min(south), max(east), max(north) FROM footprints").fetchone()
    return None if bounds[0] is None else list(bounds)


def all_dates(reader: Reader) -> list[str]:
    """Return the dates of the scenes and of the imported vectors, each once, from the earliest on."""
    sql = "SELECT date FROM scenes WHERE date IS NOT NULL UNION SELECT DISTINCT date FROM imported_dates ORDER BY 1"
    return reader.cached("dates", lambda: [date for (date,) in reader.db.execute(sql)])


def items_dated(reader: Reader, first: str, last: str) -> Ints:
    """Return the items whose date is from `first` to `last`, both included."""
    return reader.select_items("SELECT item FROM item_dates WHERE date BETWEEN ? AND ?", (first, last))


def dates_of_all(reader: Reader) -> dict[int, str | None] | None:
    """Return every item's date, in their order; or None if no item has a footprint, and no imported vector a date."""
    if not has_footprints(reader) and reader.value("SELECT 1 FROM imported_dates") is None:
        return None
    items = reader.select_items("SELECT id FROM items ORDER BY id", ())
    dates = dict(reader.db.execute("SELECT item, date FROM item_dates"))
    return {item: dates.get(item) for item in items.tolist()}


def set_footprint(writer: Writer, item: int, footprint: Footprint | None) -> None:
    """Store an item's footprint with its bounding box. None removes it."""
    if footprint is None:
        writer.db.execute("DELETE FROM footprints WHERE item = ?", (item,))
        return
    row = (item, *footprint.bounds, footprint.corners.astype(CORNER_TYPE).tobytes(), footprint.shape)
    writer.db.execute("REPLACE INTO footprints VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def has_imported_dates(reader: Reader) -> bool:
    return reader.value("SELECT 1 FROM imported_dates LIMIT 1") is not None


def imported_date(reader: Reader, key: str) -> str | None:
    return reader.value("SELECT date FROM imported_dates WHERE item = (SELECT id FROM items WHERE key = ?)", key)


def place_imported(writer: Writer, key: str, footprint: Footprint | None, date: str | None) -> None:
    """Give an imported vector a footprint, a date, or both. The item of a file keeps its own."""
    item = writer.value("SELECT id FROM items WHERE key = ? AND file IS NULL", key)
    if item is not None and footprint is not None:
        set_footprint(writer, item, footprint)
    if item is not None and date is not None:
        writer.db.execute("REPLACE INTO imported_dates VALUES (?, ?)", (item, date))
