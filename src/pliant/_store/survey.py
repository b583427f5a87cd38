"""The difference between what is on disk and what is stored, kept in SQLite so that memory stays flat."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from pliant._store.reader import Source
from pliant._store.writer import Entry, Writer

ALL = "1"
FAMILIAR = "EXISTS (SELECT 1 FROM files WHERE files.size = pending.size)"
HASHED = "sha256 IS NOT NULL"
MOVED = "origin IS NOT NULL"

_PAGE = 512


class Pending(NamedTuple):
    ticket: int
    entry: Entry
    sha256: bytes
    origin: int


class Survey:
    """`pending` holds the files that are new or touched, and `gone` the stored ones that were not found.

    A pending file is hashed early if it has the size of a stored one. Its `origin` is the file that moved to it.
    """

    def __init__(self, writer: Writer, sources: Sequence[Source]) -> None:
        self._writer, self._db = writer, writer.db
        self._sources = {source.id: source for source in sources}
        self._db.execute(
            "CREATE TEMP TABLE pending (source INTEGER, path TEXT, size INTEGER, stamp TEXT, sha256, origin)"
        )
        self._db.execute("CREATE UNIQUE INDEX pending_by_path ON pending (source, path)")
        self._db.execute("CREATE INDEX pending_by_origin ON pending (origin)")
        self._db.execute("CREATE TEMP TABLE gone (file INTEGER PRIMARY KEY)")

    def compare(self, source: Source, found: Iterable[tuple[str, int, str]], covered: Iterable[str]) -> int:
        """Take in the path, size and stamp of every file of a source. Returns how many are as stored.

        `covered` is read after `found`, and holds those of its paths that are only parts of another file's scene.
        """
        with self._writer.transaction(scratch=True):
            self._db.execute("CREATE TEMP TABLE found (path TEXT UNIQUE, size INTEGER, stamp TEXT)")
            self._db.executemany("INSERT INTO found VALUES (?, ?, ?)", found)
            self._db.executemany("DELETE FROM found WHERE path = ?", zip(covered))
            total = self._writer.value("SELECT count(*) FROM found")
            pending = self._db.execute(
                """INSERT INTO pending SELECT :source, *, NULL, NULL FROM found WHERE NOT EXISTS (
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
        return total - pending

    def spare(self, source: Source, path: str) -> None:
        """Keep what is stored at or under a path that could not be looked at."""
        self._db.execute(
            """DELETE FROM gone WHERE file IN (SELECT id FROM files WHERE source = :source
               AND (path = :path OR (path > :path || '/' AND path < :path || '0')))""",  # '0' follows '/'
            {"source": source.id, "path": path},
        )

    def count(self, which: str = ALL) -> int:
        return self._writer.value(f"SELECT count(*) FROM pending WHERE {which}")

    def pages(self, which: str = ALL) -> Iterator[list[Pending]]:
        sql = f"SELECT rowid, * FROM pending WHERE rowid > ? AND {which} ORDER BY 1 LIMIT {_PAGE}"
        after = 0
        while rows := self._db.execute(sql, (after,)).fetchall():
            yield [Pending(row[0], Entry(self._sources[row[1]], *row[2:5]), *row[5:]) for row in rows]
            after = rows[-1][0]

    def each(self, which: str = ALL) -> Iterator[Pending]:
        return (pending for page in self.pages(which) for pending in page)

    def set_hash(self, pending: Pending, sha256: bytes) -> None:
        self._db.execute("UPDATE pending SET sha256 = ? WHERE rowid = ?", (sha256, pending.ticket))

    def settle(self, pending: Pending) -> None:
        self._db.execute("DELETE FROM pending WHERE rowid = ?", (pending.ticket,))

    def stored(self, entry: Entry) -> tuple[int, bytes] | None:
        """The number and hash of the file stored under this entry's path."""
        sql = "SELECT id, sha256 FROM files WHERE source = ? AND path = ?"
        return self._db.execute(sql, (entry.source.id, entry.path)).fetchone()

    def twin(self, entry: Entry, sha256: bytes) -> int | None:
        """The item of any stored image with this content. A scene may be drawn otherwise in another source."""
        sql = """SELECT items.id FROM files JOIN items ON items.file = files.id
                 WHERE size = ? AND sha256 = ? AND files.id NOT IN (SELECT file FROM scenes)"""
        return self._writer.value(sql, entry.size, sha256)

    def claim_origin(self, pending: Pending, has_left: Callable[[int, str], bool]) -> None:
        """Find a stored file with this content whose own place now holds nothing, or something else.

        `has_left` answers that for a source and path outside this survey.
        """
        twins = self._db.execute(
            """SELECT id, source, path, id IN gone OR EXISTS (
                   SELECT 1 FROM pending WHERE source = files.source AND path = files.path
                   AND (size != files.size OR sha256 != files.sha256)) AS vacated
               FROM files WHERE size = ? AND sha256 = ? AND NOT EXISTS (SELECT 1 FROM pending WHERE origin = +files.id)
               ORDER BY vacated DESC LIMIT 100""",
            (pending.entry.size, pending.sha256),
        ).fetchall()
        free = [
            (file, path)
            for file, source, path, vacated in twins
            if vacated or (source not in self._sources and has_left(source, path))
        ]
        if free:
            file, _ = max(free, key=lambda twin: twin[1].rpartition("/")[2] == pending.entry.path.rpartition("/")[2])
            self._db.execute("UPDATE pending SET origin = ? WHERE rowid = ?", (file, pending.ticket))
            self._db.execute("DELETE FROM gone WHERE file = ?", (file,))

    def clashes(self, entry: Entry, part: str = "") -> bool:
        """Whether another source has this entry's id, as a file named 'b:x.jpg' could with a source 'b'."""
        sql = "SELECT 1 FROM items JOIN files ON files.id = file WHERE key = ? AND (source, path) != (?, ?)"
        return bool(self._writer.value(sql, entry.key + part, entry.source.id, entry.path))

    def remove_gone(self) -> int:
        with self._writer.transaction():
            for (file,) in self._db.execute("SELECT file FROM gone"):
                self._writer.remove_file(file)
        return self._writer.value("SELECT count(*) FROM gone")
