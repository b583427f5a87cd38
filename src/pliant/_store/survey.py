"""The difference between what is on disk and what is stored, kept in SQLite so that memory stays flat."""

from collections.abc import Iterable, Iterator, Sequence

from pliant._store.reader import Source
from pliant._store.writer import Entry, Writer

_PAGE = 512


class Survey:
    """`pending` holds the files that are new or touched; `gone`, the stored ones that were not found."""

    def __init__(self, writer: Writer, sources: Sequence[Source]) -> None:
        self._writer, self._db = writer, writer.db
        self._sources = {source.id: source for source in sources}
        self._db.execute("CREATE TEMP TABLE pending (source INTEGER, path TEXT, size INTEGER, stamp TEXT)")
        self._db.execute("CREATE TEMP TABLE gone (file INTEGER PRIMARY KEY)")

    def compare(self, source: Source, found: Iterable[tuple[str, int, str]]) -> int:
        """Take in the path, size and stamp of every file of a source. Returns how many are as stored."""
        with self._writer.transaction():
            self._db.execute("CREATE TEMP TABLE found (path TEXT UNIQUE, size INTEGER, stamp TEXT)")
            total = self._db.executemany("INSERT INTO found VALUES (?, ?, ?)", found).rowcount
            pending = self._db.execute(
                """INSERT INTO pending SELECT :source, * FROM found WHERE NOT EXISTS (
                       SELECT 1 FROM files WHERE source = :source AND path = found.path
                       AND +size = found.size AND stamp = found.stamp) ORDER BY rowid""",
                {"source": source.id},
            ).rowcount
            if total > 0:
                self._db.execute(
                    "INSERT INTO gone SELECT id FROM files WHERE source = ? AND path NOT IN (SELECT path FROM found)",
                    (source.id,),
                )
            self._db.execute("DROP TABLE found")
        return max(total, 0) - pending

    def spare(self, source: Source, path: str) -> None:
        """Keep what is stored at or under a path that could not be looked at."""
        self._db.execute(
            """DELETE FROM gone WHERE file IN (SELECT id FROM files WHERE source = :source
               AND (path = :path OR (path > :path || '/' AND path < :path || '0')))""",  # '0' follows '/'
            {"source": source.id, "path": path},
        )

    def count(self, *, familiar: bool = False) -> int:
        return self._writer.value(f"SELECT count(*) FROM pending WHERE {self._condition(familiar)}")

    def pages(self, *, familiar: bool = False) -> Iterator[list[tuple[int, Entry]]]:
        """The pending files with their tickets; if `familiar`, those the size of some stored file."""
        sql = f"SELECT rowid, * FROM pending WHERE rowid > ? AND {self._condition(familiar)} ORDER BY 1 LIMIT {_PAGE}"
        after = 0
        while rows := self._db.execute(sql, (after,)).fetchall():
            yield [(ticket, Entry(self._sources[source], *facts)) for ticket, source, *facts in rows]
            after = rows[-1][0]

    def settle(self, ticket: int) -> None:
        self._db.execute("DELETE FROM pending WHERE rowid = ?", (ticket,))

    def stored(self, entry: Entry) -> tuple[int, bytes] | None:
        """The number and hash of the file stored under this entry's path."""
        sql = "SELECT id, sha256 FROM files WHERE source = ? AND path = ?"
        return self._db.execute(sql, (entry.source.id, entry.path)).fetchone()

    def twin(self, entry: Entry, sha256: bytes) -> int | None:
        """Any stored file with this content."""
        return self._writer.value("SELECT id FROM files WHERE size = ? AND sha256 = ?", entry.size, sha256)

    def claim_gone_twin(self, entry: Entry, sha256: bytes) -> int | None:
        """A file with this content that is no longer in its place, and now no longer counts as gone."""
        sql = "SELECT id, path FROM files WHERE size = ? AND sha256 = ? AND id IN gone LIMIT 100"
        twins = self._db.execute(sql, (entry.size, sha256)).fetchall()
        if not twins:
            return None
        name = entry.location.name
        file, _ = max(twins, key=lambda twin: twin[1].rpartition("/")[2] == name)
        self._db.execute("DELETE FROM gone WHERE file = ?", (file,))
        return file

    def clashes(self, entry: Entry) -> bool:
        """Whether another source has this entry's id, as a file named 'b:x.jpg' could with a source 'b'."""
        sql = "SELECT 1 FROM items JOIN files ON files.id = file WHERE key = ? AND source != ?"
        return bool(self._writer.value(sql, entry.key, entry.source.id))

    def remove_gone(self) -> int:
        with self._writer.transaction():
            return self._db.execute("DELETE FROM files WHERE id IN gone").rowcount

    @staticmethod
    def _condition(familiar: bool) -> str:
        if not familiar:
            return "1"
        return "EXISTS (SELECT 1 FROM files WHERE files.size = pending.size)"
