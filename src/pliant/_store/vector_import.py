"""The transaction of an import of vectors, and its record of which items the import has met."""

from collections.abc import Iterator
from contextlib import contextmanager

from pliant._store.writer import Writer

_PAGE_CACHE_KIB = 32_000  # room for the index of keys, which is searched once for each vector


class SeenItems:
    """The items that an import has met so far. They are kept in SQLite, so that memory stays flat."""

    def __init__(self, writer: Writer) -> None:
        self._db = writer.db
        self._db.execute("CREATE TEMP TABLE seen (item INTEGER PRIMARY KEY)")
        self._last_earlier_item = writer.value("SELECT max(id) FROM items") or 0

    def add(self, item: int) -> bool:
        """Record that the import has met a stored item. Return False if it had met that item already."""
        if item > self._last_earlier_item:  # this import added it
            return False
        return self._db.execute("INSERT OR IGNORE INTO seen VALUES (?)", (item,)).rowcount > 0


@contextmanager
def import_transaction(writer: Writer) -> Iterator[SeenItems]:
    """Open one transaction for a whole import. A writer can do this once."""
    writer.db.execute(f"PRAGMA cache_size = -{_PAGE_CACHE_KIB}")  # a negative size is in KiB, not in pages
    with writer.transaction():
        yield SeenItems(writer)
