"""Keeping labels and answers with their pictures while files move, change, go and return.

Labels and answers are a person's *work*, and are stored under their file's key. When a file goes or changes,
its work is *parked* under a ticket, so that nothing else under that name inherits it. Parked work returns to:

1. the same content under the same name (`restore_own`);
2. a retouch of the same picture under the same name (`restore_retouched`);
3. the same content under any name, if that file has no work of its own (`hand_over`).

All of these run within the caller's transaction.
"""

import re
import secrets
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pliant._base.miniatures import is_retouch
from pliant._store.reader import VECTOR_TYPE, Reader
from pliant._store.schema import YES_OR_NO

UNKNOWN_CONTENT = b""  # stands for a SHA-256 that is not on record

_NONCE_BYTES = 8  # follow the SHA-256 in a ticket
_SAME_PICTURE_COSINE = 0.92  # of two vectors, which decides only where a miniature is lacking
_PATH_SEPARATOR = re.compile("[/:]")  # a colon ends a source's name
_COMPARED_PATH_PARTS = (4, 3, 2, 1, 0)

# The labels of the file `{key}`, and of its tiles of any size, whether or not it is cut into those now.
_LABELS_OF = """(labels.key = {key} OR labels.key > {key} || '#' AND labels.key < {key} || '$'
    AND substr(labels.key, length({key}) + 2) NOT GLOB '*[^0-9,]*'
    AND NOT EXISTS (SELECT 1 FROM items WHERE items.key = labels.key AND file IS NULL))"""
_ANSWERS_OF = "(answers.parked IS NULL AND answers.file_key = {key})"
_HAS_WORK = f"(EXISTS (SELECT 1 FROM labels WHERE {_LABELS_OF}) OR EXISTS (SELECT 1 FROM answers WHERE {_ANSWERS_OF}))"

_OWN_LABELS = _LABELS_OF.format(key=":key")
_OWN_ANSWERS = _ANSWERS_OF.format(key=":key")
_PART = "substr(labels.key, length(:key) + 1)"


class _Parked(NamedTuple):
    ticket: bytes
    key: str  # that its file had


def move(writer: Reader, old_key: str, new_key: str) -> None:
    """Give a file's work its new key. Any that an unknown file has left under that key is parked."""
    if old_key == new_key:
        return
    park(writer, new_key, UNKNOWN_CONTENT)
    keys = {"key": old_key, "new": new_key}
    writer.db.execute(f"UPDATE OR REPLACE labels SET key = :new || {_PART} WHERE {_OWN_LABELS}", keys)
    writer.db.execute(f"UPDATE answers SET file_key = :new WHERE {_OWN_ANSWERS}", keys)
    writer.db.execute("UPDATE parked_files SET heir = :new WHERE heir = :key", keys)


def park(writer: Reader, key: str, sha256: bytes) -> None:
    """Set aside the work of a file, with what its pictures look like. Call this while its items are still stored."""
    if not has_work(writer, key):
        return
    names = {"key": key, "sha256": sha256, "ticket": sha256 + secrets.token_bytes(_NONCE_BYTES)}
    for sql in (
        "INSERT INTO parked_files (ticket, key, sha256) VALUES (:ticket, :key, :sha256)",
        f"INSERT INTO parked_labels SELECT :ticket, {_PART}, factor, value FROM labels WHERE {_OWN_LABELS}",
        f"DELETE FROM labels WHERE {_OWN_LABELS}",
        f"UPDATE answers SET parked = :ticket WHERE {_OWN_ANSWERS}",
        """INSERT INTO parked_pictures SELECT :ticket, parts.part, vectors.data, miniatures.data
           FROM (SELECT part FROM parked_labels WHERE ticket = :ticket
                 UNION SELECT part FROM answers WHERE parked = :ticket) AS parts
           JOIN items ON items.key = :key || parts.part JOIN vectors ON vectors.item = items.id
           LEFT JOIN miniatures ON miniatures.item = items.id""",
    ):
        writer.db.execute(sql, names)


def own_ticket(reader: Reader, key: str, sha256: bytes) -> bytes | None:
    """Return the ticket of the work that waits for this very file, if there is any."""
    sql = "SELECT ticket FROM parked_files WHERE key = ? AND +sha256 = ? AND +heir IS NULL ORDER BY id DESC"
    return reader.value(sql, key, sha256)


def restore_own(writer: Reader, key: str, sha256: bytes) -> None:
    """Give a file the work that was parked for its name and its content."""
    if (ticket := own_ticket(writer, key, sha256)) is not None:
        _restore(writer, ticket, key)
        _drop_ticket(writer, ticket)


def restore_retouched(writer: Reader, key: str, part: str) -> None:
    """Give a stored image or tile the work that was parked under its name, if it shows the same picture."""
    candidates = writer.db.execute(
        """SELECT ticket, parked.vector, parked.miniature, vectors.data, miniatures.data
           FROM parked_files JOIN parked_pictures AS parked USING (ticket)
           JOIN items ON items.key = :key || :part JOIN vectors ON vectors.item = items.id
           LEFT JOIN miniatures ON miniatures.item = items.id
           WHERE parked_files.key = :key AND parked.part = :part ORDER BY parked_files.id DESC""",
        {"key": key, "part": part},
    ).fetchall()
    if not candidates or _item_has_work(writer, key, part):
        return
    for ticket, *looks in candidates:
        if _is_same_picture(*looks):
            _restore(writer, ticket, key, part)
            if not _is_waiting(writer, ticket):
                _drop_ticket(writer, ticket)
            return


def hand_over(writer: Reader) -> None:
    """Give parked work to the identical files that have none, and let those whose work was so given share it.

    This ends a run, so that each of several identical files has first had the chance to get its own.
    """
    if writer.value("SELECT 1 FROM parked_files") is None:
        return
    sql = f"""SELECT sha256, prefix || path AS taker FROM files JOIN sources ON sources.id = source
              WHERE sha256 IN (SELECT sha256 FROM parked_files) AND NOT {_HAS_WORK.format(key="taker")}"""
    takers: dict[bytes, list[str]] = defaultdict(list)
    for sha256, key in writer.db.execute(sql).fetchall():
        takers[sha256].append(key)

    for sha256, keys in takers.items():
        sql = "SELECT ticket, key FROM parked_files WHERE sha256 = ? AND +heir IS NULL ORDER BY id DESC"
        waiting = [_Parked(*row) for row in writer.db.execute(sql, (sha256,))]
        for parked, key in _pair_by_path(waiting, keys):
            _restore(writer, parked.ticket, key)
            sql = "UPDATE parked_files SET heir = :heir WHERE sha256 = :sha256 AND (ticket = :ticket OR heir = :key)"
            writer.db.execute(sql, {"heir": key, "sha256": sha256, "ticket": parked.ticket, "key": parked.key})
        for key in keys:
            _share_heirs_work(writer, key, sha256)


def count_waiting(reader: Reader) -> int:
    """Return how many files' labels or answers wait for them."""
    return reader.value("""SELECT count(*) FROM (SELECT ticket FROM parked_labels
                           UNION SELECT parked FROM answers WHERE parked NOTNULL)""")


def last_parked(reader: Reader) -> int:
    """Return a number that every later parking exceeds."""
    return reader.value("SELECT max(id) FROM parked_files") or 0


def overwritten_since(reader: Reader, number: int) -> list[str]:
    """Return the keys of the files that show another picture, whose work was parked after `last_parked`."""
    sql = """SELECT DISTINCT parked_files.key FROM parked_files JOIN parked_pictures USING (ticket)
             JOIN items ON items.key = parked_files.key || parked_pictures.part WHERE parked_files.id > ?"""
    return [key for (key,) in reader.db.execute(sql, (number,))]


def has_work(reader: Reader, key: str) -> bool:
    return bool(reader.db.execute(f"SELECT {_HAS_WORK.format(key=':key')}", {"key": key}).fetchone()[0])


def labels_before_answers(reader: Reader, key: str) -> dict[str, str | None]:
    """Return, for each factor that was answered about a photo, the label that it had before.

    All answers that make no label, such as a yes or a cell's word, stand under the factor `YES_OR_NO`.
    """
    sql = f"""SELECT iif(part = '', factor, :other), replaced_label FROM answers
              WHERE {_OWN_ANSWERS} AND factor IS NOT NULL ORDER BY id DESC"""
    return dict(reader.db.execute(sql, {"key": key, "other": YES_OR_NO}).fetchall())


def _item_has_work(reader: Reader, key: str, part: str) -> bool:
    sql = f"""SELECT 1 FROM labels WHERE key = :key || :part
              UNION ALL SELECT 1 FROM answers WHERE {_OWN_ANSWERS} AND part = :part"""
    return reader.db.execute(sql, {"key": key, "part": part}).fetchone() is not None


def _is_waiting(reader: Reader, ticket: bytes) -> bool:
    sql = "SELECT 1 FROM parked_labels WHERE ticket = ? UNION ALL SELECT 1 FROM answers WHERE parked = ?"
    return reader.value(sql, ticket, ticket) is not None


def _is_same_picture(old_vector: bytes, old_miniature: bytes | None, vector: bytes, miniature: bytes | None) -> bool:
    if old_miniature is not None and miniature is not None:
        return is_retouch(old_miniature, miniature)
    return bool(np.frombuffer(old_vector, VECTOR_TYPE) @ np.frombuffer(vector, VECTOR_TYPE) >= _SAME_PICTURE_COSINE)


def _restore(writer: Reader, ticket: bytes, key: str, part: str | None = None) -> None:
    """Give a file the work of a ticket: all of it, or only that of one part."""
    of_part = "" if part is None else "AND part = :part"
    for sql in (
        "REPLACE INTO labels SELECT :key || part, factor, value FROM parked_labels WHERE ticket = :ticket",
        "UPDATE answers SET parked = NULL, file_key = :key WHERE parked = :ticket",
        "DELETE FROM parked_labels WHERE ticket = :ticket",
        "DELETE FROM parked_pictures WHERE ticket = :ticket",
    ):
        writer.db.execute(f"{sql} {of_part}", {"ticket": ticket, "key": key, "part": part})


def _drop_ticket(writer: Reader, ticket: bytes) -> None:
    writer.db.execute("DELETE FROM parked_pictures WHERE ticket = ?", (ticket,))
    writer.db.execute("DELETE FROM parked_files WHERE ticket = ?", (ticket,))


def _pair_by_path(waiting: Sequence[_Parked], keys: Sequence[str]) -> Iterator[tuple[_Parked, str]]:
    """Pair the parked work of identical files with their present keys, first those whose paths end most alike."""
    for count in _COMPARED_PATH_PARTS:
        by_ending: dict[tuple[str, ...], deque[_Parked]] = defaultdict(deque)
        for parked in waiting:
            by_ending[_ending(parked.key, count)].append(parked)
        unpaired = []
        for key in keys:
            if alike := by_ending[_ending(key, count)]:
                yield alike.popleft(), key
            else:
                unpaired.append(key)
        waiting = [parked for alike in by_ending.values() for parked in alike]
        keys = unpaired


def _ending(key: str, count: int) -> tuple[str, ...]:
    """Return the last `count` parts of a key's path, from the last on."""
    return tuple(reversed(_PATH_SEPARATOR.split(key)))[:count]


def _share_heirs_work(writer: Reader, key: str, sha256: bytes) -> None:
    """If a file that has returned finds its work given to an identical one, give it a copy of what that has now."""
    sql = """SELECT ticket, heir FROM parked_files JOIN items ON items.key BETWEEN heir AND heir || '$'
             JOIN files ON files.id = file AND items.key = heir || part
             WHERE parked_files.key = :key AND +parked_files.sha256 = :sha256 AND files.sha256 = :sha256"""
    row = writer.db.execute(sql, {"key": key, "sha256": sha256}).fetchone()
    if row is None:
        return
    ticket, heir = row
    if not has_work(writer, key):
        keys = {"key": heir, "new": key}
        writer.db.execute(
            f"INSERT INTO labels SELECT :new || {_PART}, factor, value FROM labels WHERE {_OWN_LABELS}", keys
        )
        writer.db.execute(
            f"""INSERT INTO answers (review, batch, file_key, part, factor, value, replaced_label)
                SELECT review, batch, :new, part, factor, value, replaced_label FROM answers
                WHERE {_OWN_ANSWERS} ORDER BY id""",
            keys,
        )
    _drop_ticket(writer, ticket)
