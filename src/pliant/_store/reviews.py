"""The queries and changes that concern reviews: their questions, their answers, and their adopted results."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from pliant._base.tags import as_label
from pliant._store.cells import CELL, ITEM, OBJECT, cell_part, find_cells, is_cell, split_cells
from pliant._store.reader import Reader
from pliant._store.schema import NOT_DELETED, YES_OR_NO
from pliant._store.writer import Writer

Points = tuple[tuple[float, float], ...]  # columns and rows, in the pixels of a file


@dataclass(frozen=True)
class Tags:
    """An answer about a factor of tags: those that an image shows, and the others that were offered."""

    shown: tuple[str, ...]
    absent: tuple[str, ...]


# True or False; a word; for "none of these", the number of words that there were; tags; objects; or None for a skip.
Value = bool | str | int | Tags | Points | None

_OF_ITEMS = "+review IN (SELECT id FROM reviews WHERE coalesce(json_extract(question, '$.unit'), 'item') = 'item')"
_WITH_ITEMS = "answers CROSS JOIN items ON items.key = file_key || answers.part"


class StoredReview(NamedTuple):
    id: int
    name: str
    question: dict[str, Any]


class NewAnswer(NamedTuple):
    """An answer to store, about an item or a cell. A skip has no factor. One with `keeps_label` sets no label.

    `other_tags` are those of the item's label that were not offered, and so stay.
    """

    item: int
    factor: str | None
    value: Value
    keeps_label: bool = False
    other_tags: tuple[str, ...] = ()


class Answer(NamedTuple):
    """A stored answer. Its `id` is above that of every earlier answer, in any review."""

    id: int
    item: int
    factor: str | None
    value: Value
    replaced_label: str | None


# Questions


def review_names(reader: Reader) -> list[str]:
    """Return the name of every review, oldest first."""
    return [name for (name,) in reader.db.execute("SELECT name FROM reviews WHERE name NOT LIKE '%/%' ORDER BY id")]


def deleted_reviews(reader: Reader) -> list[StoredReview]:
    """Return the reviews that can be restored, oldest first, under the names that they had."""
    return [one._replace(name=one.name.partition("/")[2]) for one in all_reviews(reader) if "/" in one.name]


def all_reviews(reader: Reader) -> list[StoredReview]:
    """Return the deleted ones too."""
    rows = reader.db.execute("SELECT id, name, question FROM reviews ORDER BY id")
    return [StoredReview(number, name, json.loads(question)) for number, name, question in rows]


def find_review(reader: Reader, name: str) -> StoredReview | None:
    row = reader.db.execute("SELECT id, question FROM reviews WHERE name = ?", (name,)).fetchone()
    return None if row is None else StoredReview(row[0], name, json.loads(row[1]))


def lost_question(answers: Iterable[tuple[str | None, Any]]) -> dict[str, Any]:
    """Return what stands in for a question that damage has destroyed, given each answer's factor and parsed JSON."""
    vocabulary: dict[str, dict[str, None]] = {}
    tagged: dict[str, None] = {}
    unit = ITEM
    for factor, value in answers:
        unit = OBJECT if isinstance(value, list) else unit
        if factor and isinstance(value, dict):
            tagged[factor] = None
            vocabulary.setdefault(factor, {}).update(dict.fromkeys(value["shown"]))
        elif factor:
            vocabulary.setdefault(factor, {}).update({value: None} if isinstance(value, str) else {})
    words_by_factor = {factor: list(words) for factor, words in vocabulary.items()}
    return {"is_lost": True, "vocabulary": words_by_factor or None, "tagged": list(tagged), "unit": unit}


def add_review(writer: Writer, name: str, question: dict[str, Any]) -> int:
    return writer.value("INSERT INTO reviews (name, question) VALUES (?, ?) RETURNING id", name, json.dumps(question))


def set_question(writer: Writer, review: int, question: dict[str, Any]) -> None:
    writer.db.execute("UPDATE reviews SET question = ? WHERE id = ?", (json.dumps(question), review))


def delete_review(writer: Writer, review: int) -> None:
    """Set a review aside, and free its name. Its answers go on following their files, but count for nothing."""
    writer.db.execute("UPDATE reviews SET name = id || '/' || name WHERE id = ?", (review,))


def restore_review(writer: Writer, review: int, name: str) -> None:
    writer.db.execute("UPDATE reviews SET name = ? WHERE id = ?", (name, review))


# Answers


def answers_of(reader: Reader, review: int) -> list[Answer]:
    """Return a review's answers for the items or cells that are in the collection now, oldest first."""
    return _answers_of_review(reader, review, "review = ?")


def answers_about_factors(reader: Reader) -> list[Answer]:
    """Return, likewise, the answers of all reviews of items that have a vocabulary."""
    return _select_answers(reader, f"factor != ? AND {NOT_DELETED} AND {_OF_ITEMS}", YES_OR_NO)


def answers_with_receipt(reader: Reader, review: int, receipt: str) -> list[Answer]:
    return _answers_of_review(reader, review, "review = ? AND receipt = ?", receipt)


def _unit_of(reader: Reader, review: int) -> str:
    return reader.value("SELECT json_extract(question, '$.unit') FROM reviews WHERE id = ?", review) or ITEM


def _answers_of_review(reader: Reader, review: int, condition: str, *parameters: str) -> list[Answer]:
    if _unit_of(reader, review) != CELL:
        return _select_answers(reader, condition, review, *parameters)
    sql = f"SELECT id, file_key || part, factor, value FROM answers WHERE {condition} AND +parked IS NULL ORDER BY id"
    rows = reader.db.execute(sql, (review, *parameters)).fetchall()
    cells = find_cells(reader, [key for _, key, _, _ in rows]).tolist()
    return [
        Answer(number, cell, factor, _decoded(value), None)
        for (number, _, factor, value), cell in zip(rows, cells, strict=True)
        if cell
    ]


@lru_cache(1_024)
def _decoded(text: str) -> Value:
    value = json.loads(text)
    if isinstance(value, dict):
        return Tags(tuple(value["shown"]), tuple(value["absent"]))
    return tuple(map(tuple, value)) if isinstance(value, list) else value


def _select_answers(reader: Reader, condition: str, *parameters: int | str) -> list[Answer]:
    sql = f"""SELECT answers.id, items.id, factor, value, replaced_label FROM {_WITH_ITEMS}
              WHERE {condition} AND +parked IS NULL ORDER BY answers.id"""
    rows = reader.db.execute(sql, parameters)
    return [Answer(number, item, factor, _decoded(value), label) for number, item, factor, value, label in rows]


def count_absent(reader: Reader, review: int) -> int:
    """Return how many answered images are not in the collection now."""
    if _unit_of(reader, review) == CELL:
        sql = "SELECT DISTINCT file_key || part, parked FROM answers WHERE review = ? AND factor IS NOT NULL"
        rows = reader.db.execute(sql, (review,)).fetchall()
        return len(rows) - int(np.count_nonzero(find_cells(reader, [key for key, parked in rows if parked is None])))
    sql = """SELECT count(*) FROM (
                 SELECT DISTINCT file_key, part, parked FROM answers WHERE review = ? AND factor IS NOT NULL
                 AND (parked IS NOT NULL OR NOT EXISTS (SELECT 1 FROM items WHERE key = file_key || answers.part)))"""
    return reader.value(sql, review)


def last_answer(reader: Reader) -> int:
    """Return the highest id that an answer has ever had, or 0."""
    return reader.value("SELECT seq FROM sqlite_sequence WHERE name = 'answers'") or 0


def reviews_with_factor_answers(reader: Reader) -> list[StoredReview]:
    """Return the reviews that have had an answer about a factor, from the one that was answered last."""
    sql = f"""SELECT name FROM answers JOIN reviews ON reviews.id = review
             WHERE factor != '' AND {NOT_DELETED} AND {_OF_ITEMS} GROUP BY review ORDER BY max(answers.id) DESC"""
    return [review for (name,) in reader.db.execute(sql).fetchall() if (review := find_review(reader, name))]


def batch_with_receipt(reader: Reader, review: int, receipt: str) -> tuple[int | None, int]:
    """Return the number of the batch that was stored under a receipt, if any, and how many images it is of."""
    sql = "SELECT max(batch), count(DISTINCT file_key || part) FROM answers WHERE review = ? AND receipt = ?"
    return reader.db.execute(sql, (review, receipt)).fetchone()


def forget_word(writer: Writer, review: int, factor: str, position: int) -> None:
    """Lower the count of words in each "none of these" that was answered while the word at a position was offered."""
    sql = """UPDATE answers SET value = value - 1 WHERE review = ? AND factor = ?
             AND json_type(value) = 'integer' AND CAST(value AS INTEGER) > ?"""
    writer.db.execute(sql, (review, factor, position))


def add_answers(writer: Writer, review: int, answers: Sequence[NewAnswer], receipt: str | None = None) -> int:
    """Store answers as one batch, and return its number. Those about factors set the items' labels."""
    batch = last_answer(writer) + 1
    has_labels = _unit_of(writer, review) == ITEM
    labels = []
    for number, factor, value, keeps_label, other_tags in answers:
        item, column, row = split_cells(number) if is_cell(number) else (number, 0, 0)
        key, part = writer.db.execute("SELECT key, part FROM items WHERE id = ?", (item,)).fetchone()
        file_key = key.removesuffix(part)
        part = cell_part(column, row) if is_cell(number) else part
        replaced_label = writer.label(key, factor) if factor and has_labels else None
        writer.db.execute(
            """INSERT INTO answers (review, batch, file_key, part, factor, value, replaced_label, receipt)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
            (review, batch, file_key, part, factor, json.dumps(value, default=asdict), replaced_label, receipt),
        )
        if factor is not None and has_labels:
            _overrule_adopted(writer, review, key, factor, value)
        if factor and isinstance(value, Tags):
            labels.append((key, factor, as_label([*value.shown, *other_tags]) or None))
        elif factor and has_labels and not keeps_label:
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
    has_labels = _unit_of(writer, review) == ITEM
    for number, file_key, part, parked, factor, label in sorted(writer.db.execute(sql, (review, batch)).fetchall()):
        keys.append(file_key + part)
        if not (factor and has_labels):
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


# Results that are adopted as labels


def set_adopted(writer: Writer, review: int, labels: Iterable[tuple[int, str, str, bool]]) -> None:
    """Replace the labels that were adopted from a review. Each is an item, a factor, a value, and `is_answer`."""
    writer.db.execute("DELETE FROM adopted_labels WHERE review = ?", (review,))
    add_adopted(writer, review, labels)


def add_adopted(writer: Writer, review: int, labels: Iterable[tuple[int, str, str, bool]]) -> None:
    sql = """REPLACE INTO adopted_labels SELECT key, ?, ?, ?, ?, coalesce(sha256, x'')
             FROM items LEFT JOIN files ON files.id = file WHERE items.id = ?"""
    writer.db.executemany(sql, ((factor, value, review, is_answer, item) for item, factor, value, is_answer in labels))


def count_answered_without_label(reader: Reader, factor: str) -> int:
    """Return how many images have an answer about a factor and no label of it, as after "none of these"."""
    sql = f"""SELECT count(DISTINCT items.id) FROM {_WITH_ITEMS}
              WHERE factor = ?1 AND +parked IS NULL AND {NOT_DELETED} AND {_OF_ITEMS}
                AND items.id NOT IN (SELECT item FROM item_labels WHERE item_labels.factor = ?1)"""
    return reader.value(sql, factor)


def has_adopted(reader: Reader, factor: str) -> bool:
    return reader.value("SELECT 1 FROM adopted_labels WHERE factor = ?", factor) is not None


def count_adopted(reader: Reader, review: int) -> int:
    """Return how many images have a label that was adopted from a review."""
    return reader.value("SELECT count(DISTINCT key) FROM adopted_labels WHERE review = ?", review)


def _overrule_adopted(writer: Writer, review: int, key: str, factor: str, value: Value) -> None:
    """An answer about a factor is a label itself. One of yes or no is not, so it takes the adopted label's place."""
    if factor == YES_OR_NO:
        sql = "UPDATE adopted_labels SET value = ?, is_answer = 1 WHERE key = ? AND review = ?"
        writer.db.execute(sql, ("yes" if value else "no", key, review))
    elif isinstance(value, Tags):
        writer.db.execute("DELETE FROM adopted_labels WHERE (key, factor, review) = (?, ?, ?)", (key, factor, review))
    elif not isinstance(value, str):  # "none of these", which denies each word that this review offers
        sql = """DELETE FROM adopted_labels WHERE key = ?1 AND factor = ?2 AND value IN (
                     SELECT word.value
                     FROM reviews, json_each(question, '$.vocabulary') AS own, json_each(own.value) AS word
                     WHERE reviews.id = ?3 AND own.key = ?2)"""
        writer.db.execute(sql, (key, factor, review))
