"""The queries and changes that concern reviews: their questions, their answers and their audits."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._store.reader import Reader
from pliant._store.writer import Writer

YES_OR_NO = ""  # the factor of an answer to a question of yes or no

# True or False; a word; for "none of these", the number of words that there were; or None for a skip.
Value = bool | str | int | None

_ITEM_TYPE = np.dtype("<i8")
_WITH_ITEMS = "answers CROSS JOIN items ON items.key = file_key || answers.part"


class StoredReview(NamedTuple):
    id: int
    name: str
    question: dict[str, Any]


class NewAnswer(NamedTuple):
    """An answer to store. A skip has no factor. One with `keeps_label` leaves the item's label as it is."""

    item: int
    factor: str | None
    value: Value
    keeps_label: bool = False


class Answer(NamedTuple):
    """A stored answer. Its `id` is above that of every earlier answer, in any review."""

    id: int
    item: int
    factor: str | None
    value: Value
    replaced_label: str | None


class Draw(NamedTuple):
    """An item that an audit has drawn, and the id of the last answer that had been given by then."""

    item: int
    after_answer: int


@dataclass(frozen=True)
class StoredAudit:
    """A stratified random sample.

    Attributes
    ----------
    items, strata
        (n,) The items that could be drawn, in rising order, and the stratum of each.
    shares
        (strata,) Each stratum's share of the draws.
    """

    items: Ints
    strata: Ints
    shares: Floats
    draws: list[Draw]


# Questions


def review_names(reader: Reader) -> list[str]:
    """Return the name of every review, oldest first."""
    return [name for (name,) in reader.db.execute("SELECT name FROM reviews ORDER BY id")]


def all_reviews(reader: Reader) -> list[StoredReview]:
    rows = reader.db.execute("SELECT id, name, question FROM reviews ORDER BY id")
    return [StoredReview(number, name, json.loads(question)) for number, name, question in rows]


def find_review(reader: Reader, name: str) -> StoredReview | None:
    row = reader.db.execute("SELECT id, question FROM reviews WHERE name = ?", (name,)).fetchone()
    return None if row is None else StoredReview(row[0], name, json.loads(row[1]))


def lost_question(answers: Iterable[tuple[str | None, Value]]) -> dict[str, Any]:
    """Return what stands in for a question that damage has destroyed, given each factor and value that was answered."""
    vocabulary: dict[str, dict[str, None]] = {}
    for factor, value in answers:
        if factor:
            vocabulary.setdefault(factor, {}).update({value: None} if isinstance(value, str) else {})
    return {"is_lost": True, "vocabulary": {factor: list(words) for factor, words in vocabulary.items()} or None}


def composer_of(reader: Reader, review: int) -> bytes | None:
    return reader.value("SELECT composer FROM reviews WHERE id = ?", review)


def add_review(writer: Writer, name: str, question: dict[str, Any], composer: bytes | None) -> int:
    sql = "INSERT INTO reviews (name, question, composer) VALUES (?, ?, ?) RETURNING id"
    return writer.value(sql, name, json.dumps(question), composer)


def set_question(writer: Writer, review: int, question: dict[str, Any]) -> None:
    writer.db.execute("UPDATE reviews SET question = ? WHERE id = ?", (json.dumps(question), review))


def delete_review(writer: Writer, review: int) -> None:
    """Delete a review with its answers and audit. The labels that its answers have set stay."""
    writer.db.execute("DELETE FROM reviews WHERE id = ?", (review,))


# Answers


def answers_of(reader: Reader, review: int) -> list[Answer]:
    """Return a review's answers for the items that are in the collection now, oldest first."""
    return _select_answers(reader, "review = ?", review)


def answers_about_factors(reader: Reader) -> list[Answer]:
    """Return, likewise, the answers of all reviews that have a vocabulary."""
    return _select_answers(reader, "factor != ?", YES_OR_NO)


def _select_answers(reader: Reader, condition: str, parameter: int | str) -> list[Answer]:
    sql = f"""SELECT answers.id, items.id, factor, value, replaced_label FROM {_WITH_ITEMS}
              WHERE {condition} AND +parked IS NULL ORDER BY answers.id"""
    rows = reader.db.execute(sql, (parameter,))
    return [Answer(number, item, factor, json.loads(value), label) for number, item, factor, value, label in rows]


def count_absent(reader: Reader, review: int) -> int:
    """Return how many answered images are not in the collection now."""
    sql = """SELECT count(*) FROM (
                 SELECT DISTINCT file_key, part, parked FROM answers WHERE review = ? AND factor IS NOT NULL
                 AND (parked IS NOT NULL OR NOT EXISTS (SELECT 1 FROM items WHERE key = file_key || answers.part)))"""
    return reader.value(sql, review)


def last_answer(reader: Reader) -> int:
    """Return the highest id that an answer has ever had, or 0."""
    return reader.value("SELECT seq FROM sqlite_sequence WHERE name = 'answers'") or 0


def factor_answers_version(reader: Reader) -> tuple[int, int | None]:
    """Return the number of answers about factors and the id of the last, one of which changes whenever they do."""
    return reader.db.execute("SELECT count(*), max(id) FROM answers WHERE factor != ''").fetchone()


def reviews_with_factor_answers(reader: Reader) -> list[StoredReview]:
    """Return the reviews that have had an answer about a factor, from the one that was answered last."""
    sql = """SELECT name FROM answers JOIN reviews ON reviews.id = review WHERE factor != ''
             GROUP BY review ORDER BY max(answers.id) DESC"""
    return [review for (name,) in reader.db.execute(sql).fetchall() if (review := find_review(reader, name))]


def add_answers(writer: Writer, review: int, answers: Sequence[NewAnswer]) -> int:
    """Store answers as one batch, and return its number. Those about factors set the items' labels."""
    batch = last_answer(writer) + 1
    labels = []
    for item, factor, value, keeps_label in answers:
        key, part = writer.db.execute("SELECT key, part FROM items WHERE id = ?", (item,)).fetchone()
        replaced_label = writer.label(key, factor) if factor else None
        writer.db.execute(
            "INSERT INTO answers (review, batch, file_key, part, factor, value, replaced_label) VALUES (?,?,?,?,?,?,?)",
            (review, batch, key.removesuffix(part), part, factor, json.dumps(value), replaced_label),
        )
        if factor and not keeps_label:
            labels.append((key, factor, value if isinstance(value, str) else None))
    if labels:
        writer.replace_labels(labels)
    return batch


def undo_batch(writer: Writer, review: int, batch: int | None) -> list[str]:
    """Delete a batch of answers, or with None the latest, and return its keys. The labels become what they were."""
    if batch is None:
        batch = writer.value("SELECT max(batch) FROM answers WHERE review = ?", review)
    sql = """DELETE FROM answers WHERE review = ? AND batch = ?
             RETURNING id, file_key, part, parked, factor, replaced_label"""
    keys = []
    for number, file_key, part, parked, factor, label in sorted(writer.db.execute(sql, (review, batch)).fetchall()):
        keys.append(file_key + part)
        if not factor:
            continue
        # A later answer about the same label stands, and now counts as having replaced what this one did.
        sql = """UPDATE answers SET replaced_label = ? WHERE id = (
                     SELECT min(id) FROM answers
                     WHERE parked IS ? AND file_key = ? AND part = ? AND factor = ? AND id > ?)"""
        if writer.db.execute(sql, (label, parked, file_key, part, factor, number)).rowcount:
            continue
        if parked is None:
            writer.replace_labels([(file_key + part, factor, label)])
        else:
            _replace_parked_label(writer, (parked, part, factor), label)
    return list(dict.fromkeys(keys))


def _replace_parked_label(writer: Writer, key: tuple[bytes, str, str], label: str | None) -> None:
    writer.db.execute("DELETE FROM parked_labels WHERE (ticket, part, factor) = (?, ?, ?)", key)
    if label is not None:
        writer.db.execute("INSERT INTO parked_labels VALUES (?, ?, ?, ?)", (*key, label))


# Audits


def audit_of(reader: Reader, review: int) -> StoredAudit | None:
    row = reader.db.execute("SELECT items, strata, shares, draws FROM audits WHERE review = ?", (review,)).fetchone()
    if row is None:
        return None
    items, strata, shares, draws = row
    return StoredAudit(
        items=np.frombuffer(items, _ITEM_TYPE),
        strata=np.frombuffer(strata, np.uint8).astype(np.int64),
        shares=np.array(json.loads(shares)),
        draws=[Draw(*draw) for draw in json.loads(draws)],
    )


def draws_of(reader: Reader, review: int) -> list[Draw]:
    """Return the `draws` of a review's audit, without reading the rest of it."""
    draws = reader.value("SELECT draws FROM audits WHERE review = ?", review)
    return [Draw(*draw) for draw in json.loads(draws or "[]")]


def set_audit(writer: Writer, review: int, audit: StoredAudit) -> None:
    items = audit.items.astype(_ITEM_TYPE).tobytes()
    strata = audit.strata.astype(np.uint8).tobytes()
    row = (review, items, strata, json.dumps(audit.shares.tolist()), json.dumps(audit.draws))
    writer.db.execute("REPLACE INTO audits VALUES (?, ?, ?, ?, ?)", row)
