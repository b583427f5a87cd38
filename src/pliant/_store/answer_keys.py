"""Keeping answers with their images while files move, go and return. `Writer` calls these in its transactions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pliant._store.reader import Reader

_OF_FILE = "parked IS NULL AND file_key = ?"
_NO_CONTENT = b""  # is parked for the answers of a file whose content is not known any more


def move(writer: Reader, file: int, new_key: str) -> None:
    """Give a stored file's answers its new key. Any that a damaged file has left under that key are set aside."""
    old_key, _, _ = _describe(writer, file)
    if old_key != new_key:
        writer.db.execute(f"UPDATE answers SET parked = ? WHERE {_OF_FILE}", (_NO_CONTENT, new_key))
        writer.db.execute(f"UPDATE answers SET file_key = ? WHERE {_OF_FILE}", (new_key, old_key))


@contextmanager
def parking(writer: Reader, files: Sequence[int]) -> Iterator[None]:
    """Set aside the answers of the files that the block removes, until their content returns.

    If the collection still has a copy of such a file, with no answers of its own, the copy gets them.
    """
    contents = []
    for file in files:
        key, size, sha256 = _describe(writer, file)
        if writer.db.execute(f"UPDATE answers SET parked = ? WHERE {_OF_FILE}", (sha256, key)).rowcount:
            contents.append((size, sha256))
    yield
    sql = """SELECT prefix || path FROM files JOIN sources ON sources.id = source WHERE size = ? AND sha256 = ?
             AND NOT EXISTS (SELECT 1 FROM answers WHERE parked IS NULL AND file_key = prefix || path)"""
    for size, sha256 in contents:
        if (key := writer.value(sql, size, sha256)) is not None:
            restore(writer, key, sha256)


def restore(writer: Reader, key: str, sha256: bytes) -> None:
    """Give a file the answers that were parked for its content, and the labels that they stand for.

    If several identical files were parked, it gets those of one: the one with its own key, if there is one.
    """
    sql = "SELECT file_key FROM answers WHERE parked = ? ORDER BY file_key = ? DESC LIMIT 1"
    old_key = writer.value(sql, sha256, key)
    if old_key is None:
        return
    sql = "UPDATE answers SET parked = NULL, file_key = ? WHERE parked = ? AND file_key = ?"
    writer.db.execute(sql, (key, sha256, old_key))
    writer.db.execute(
        f"""REPLACE INTO labels SELECT file_key || part, factor, json_extract(value, '$') FROM answers
            WHERE json_type(value) = 'text'
            AND id IN (SELECT max(id) FROM answers WHERE {_OF_FILE} GROUP BY part, factor)""",
        (key,),
    )


def answered_labels(reader: Reader) -> set[tuple[str, str]]:
    """Return each key and factor whose label a person has decided."""
    return set(reader.db.execute("SELECT file_key || part, factor FROM answers WHERE parked IS NULL AND factor != ''"))


def _describe(reader: Reader, file: int) -> tuple[str, int, bytes]:
    """Return a file's key, size and SHA-256."""
    sql = "SELECT prefix || path, size, sha256 FROM files JOIN sources ON sources.id = source WHERE files.id = ?"
    return reader.db.execute(sql, (file,)).fetchone()
