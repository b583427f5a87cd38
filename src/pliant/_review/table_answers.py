"""A review's tables: their columns, and the answers that a person has filled in."""

import hashlib
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pliant._base.errors import PliantError, listing
from pliant._base.files import StrPath
from pliant._base.text import fold_label
from pliant._io.tables.labels import ID_COLUMNS, LabelTable
from pliant._io.tables.own_columns import DECIDED_BY, REVIEW_COLUMNS, label_column
from pliant._review.answers import NONE, checked_answers
from pliant._review.question import Question
from pliant._store.cells import CELL, OBJECT, find_cells
from pliant._store.reader import Reader
from pliant._store.reviews import (
    NewAnswer,
    StoredReview,
    all_reviews,
    answers_of,
    answers_with_receipt,
)
from pliant._store.schema import YES_OR_NO

NUMBER = "#"  # the column that numbers the images as their contact sheet does
PROPOSED = "proposed:"  # begins the column that has the model's proposal for a column of answers
VERSION = "version"  # the column that says which content of its file each image was asked about
ASKED_BY = "asked_by"  # the column that names the review

_ANSWER, _OBJECTS = "answer", "objects"
_VERSION_DIGITS = 8
_RESERVED = (*ID_COLUMNS, *REVIEW_COLUMNS, NUMBER, VERSION, ASKED_BY)


def answer_columns(question: Question) -> list[str]:
    """Return the column that holds the answers for each factor."""
    if question.is_yes_or_no:
        return [_OBJECTS if question.unit == OBJECT else _ANSWER]
    return [label_column(factor, _RESERVED) for factor in question.rows]


def columns_about(name: str, question: Question) -> list[str]:
    """Return a column for each factor, such as "probability:colour". A question of yes or no has the bare name."""
    return [name] if question.is_yes_or_no else [f"{name}:{factor}" for factor in question.rows]


def version_text(sha256: bytes | None) -> str | None:
    """Return a file's hash in short. The letter keeps a spreadsheet from taking it for a number."""
    return None if sha256 is None else "v" + sha256.hex()[:_VERSION_DIGITS]


def asker_text(name: str) -> str:
    """Return a review's name for a table. The word before it keeps a spreadsheet from taking it for a date."""
    return f"review {name}"


# Reading the answers in a table that a person has filled in, and telling whether they are safely stored

# What else a cell may say, unless that is one of the factor's own words.
_SKIPS = ("skip", "?")
_CONFIRMS = "ok"

_HEADER_BYTES = 4_096
_QUESTIONS_HEADER = re.compile(rb"#\W{1,8}image\W")  # with any separator and quotes
_log = logging.getLogger("pliant")


def read_answers(path: StrPath, name: str, question: Question, reader: Reader) -> tuple[list[Any], str | None]:
    """Return a table's answers and then its skips, each as ``{id: answer}``. An empty cell is neither.

    If Pliant wrote the table, return also a name for it, which stays the same however it is filled in.
    """
    whole = LabelTable.read(path, as_written=True)
    require_asked_by(name, whole.table.name, whole.table.columns)
    parts = _read(whole, question, reader)
    if unread := _filled_columns(whole) - set(answer_columns(question)):
        _log.warning("The review has no factor for these columns, so they were not read: %s.", listing(sorted(unread)))
    return parts, name_of_table(whole.table.columns, whole.id_column)


def name_of_table(columns: Mapping[str, Sequence[str]], id_column: str) -> str | None:
    """Return a hash of the questions in a table that Pliant wrote, or None for any other table."""
    if ASKED_BY not in columns:
        return None
    questions = [columns[name] for name in columns if name in (id_column, VERSION) or name.startswith(PROPOSED)]
    return hashlib.sha256(repr(sorted(zip(*questions, strict=True))).encode()).hexdigest()


def new_in_table(
    given: list[NewAnswer], review: int, table_name: str, reader: Reader
) -> tuple[list[NewAnswer], set[int]]:
    """Return the answers that a table lacked when it was last handed in, and the items of its overruled ones.

    People fill in a table over several days. Its old cells must not undo what they have mended since.
    """
    handed_in = {(one.item, one.factor): one.value for one in answers_with_receipt(reader, review, table_name)}
    latest = {(one.item, one.factor): one.value for one in answers_of(reader, review)}
    new, overruled = [], set()
    for answer in given:
        cell = (answer.item, answer.factor)
        if cell not in handed_in or handed_in[cell] != answer.value:
            new.append(answer)
        elif latest[cell] != answer.value:
            overruled.add(answer.item)
    return new, overruled


def has_unstored_answers(path: Path, readers: Sequence[Reader]) -> bool:
    """Whether a file is a table from `next` or `audit` with anything written in it that no review has stored.

    The reviews are those of the collections that `readers` read.
    """
    with path.open("rb") as file:
        if not _QUESTIONS_HEADER.search(file.read(_HEADER_BYTES).replace(b"\0", b"")):  # it may be UTF-16
            return False
    try:
        table = LabelTable.read(path, as_written=True)
    except PliantError:  # Pliant wrote it well, so someone has worked on it
        return True

    is_stored = any(_is_stored(table, review, reader) for reader in readers for review in all_reviews(reader))
    return bool(_filled_columns(table)) and not is_stored


def _is_stored(table: LabelTable, review: StoredReview, reader: Reader) -> bool:
    """Whether a review has all the answers in a table."""
    question = Question(**review.question)
    try:
        name = review.name.rpartition("/")[2]  # it may be a deleted one
        require_asked_by(name, table.table.name, table.table.columns)
        given = [one for part in _read(table, question, reader) for one in checked_answers(part, question, reader)]
    except PliantError:
        return False
    stored = {(answer.item, answer.factor, answer.value) for answer in answers_of(reader, review.id)}
    is_all_read = _filled_columns(table).issubset(answer_columns(question))
    return is_all_read and stored.issuperset((answer.item, answer.factor, answer.value) for answer in given)


def require_asked_by(name: str, file_name: str, columns: Mapping[str, Sequence[str]]) -> None:
    """Refuse the table of another review, whose cells answer another question."""
    askers = {fold_label(cell) for cell in columns.get(ASKED_BY, [])}
    if others := askers - {"", fold_label(asker_text(name))}:
        raise PliantError(
            f"{file_name} was written for the {min(others)}, and not for {name!r}, so no answer was stored. "
            f"If its answers suit this review too, delete its column {ASKED_BY!r}."
        )


def _filled_columns(table: LabelTable) -> set[str]:
    """Return the columns that have any cell which Pliant did not write."""
    names = [
        name for name in table.factors if name not in (NUMBER, VERSION, ASKED_BY) and not name.startswith(PROPOSED)
    ]
    return {name for name in names if any(table.table.columns[name])}


def _read(whole: LabelTable, question: Question, reader: Reader) -> list[dict[str, Any]]:
    columns = answer_columns(question)
    answers: dict[str, Any] = {}
    skipped = []
    for key, cells in _rows_by_id(whole, columns, question, reader).items():
        words = {}
        for (factor, rows), column in zip(question.rows.items(), columns, strict=True):
            if cell := cells.get(column):
                words[factor] = read_cell(cell, cells.get(PROPOSED + column), rows[0], question)
        if words:
            require_version(key, cells.get(VERSION), whole.table.name, reader)
        if None in words.values():
            skipped.append(key)
        if words := {factor: word for factor, word in words.items() if word is not None}:
            answers[key] = words[YES_OR_NO] if question.is_yes_or_no else words
    if not (answers or skipped):
        raise no_answer_yet(whole.table.name, question)
    return [answers, dict.fromkeys(skipped)]


def require_version(key: str, version: str | None, file_name: str, reader: Reader) -> None:
    """Refuse an answer that was given about another content of an image's file."""
    if version and version != version_text(reader.content_of(key)):
        raise PliantError(
            f"The file of {key!r} has changed since {file_name} was written, so no answer was stored. "
            f"Delete that row, or empty its cell under {VERSION!r} if the answer suits the file as it is now."
        )


def no_answer_yet(file_name: str, question: Question) -> PliantError:
    return PliantError(f"{file_name} has no answer yet. Fill in {_any_answer_column(question)}.")


def no_answer_column(file_name: str, question: Question) -> PliantError:
    return PliantError(f"{file_name} has no column of answers. It needs {_any_answer_column(question)}.")


def _rows_by_id(
    whole: LabelTable, columns: list[str], question: Question, reader: Reader
) -> Mapping[str, Mapping[str, str | None]]:
    """Return each image's cells in the `columns` of answers, and in those of the proposals."""
    path = whole.table.name
    names = whole.table.columns
    if any(name.startswith(DECIDED_BY) for name in names):
        raise PliantError(
            f"{path} is an export, whose rows are mostly the model's guesses. Give a table of your own answers."
        )
    if names.keys().isdisjoint(columns):
        raise no_answer_column(path, question)

    wanted = {whole.id_column, VERSION, *columns, *(PROPOSED + column for column in columns)}
    table = replace(whole.table, columns={name: cells for name, cells in names.items() if name in wanted})
    keys = reader.keys()
    if question.unit == CELL:
        listed = list(names[whole.id_column])
        keys = list(dict.fromkeys(np.compress(find_cells(reader, listed) > 0, listed).tolist()))
    rows, report = LabelTable(table, whole.id_column).match(keys, reader.prefixes())
    if report.unmatched_rows:
        first = report.unmatched_rows[0]
        raise PliantError(f"{path}, row {first['row']}: {first['image']!r} names no image. No answer was stored.")
    return rows


def read_cell(cell: str, proposed: str | None, factor: int, question: Question) -> str | None:
    """Return the word that a cell stands for, or None for a skip."""
    words = question.choices.words[factor]
    if cell in words or cell in question.tags.values():
        return cell
    if cell in _SKIPS:
        return None
    if cell == _CONFIRMS and proposed is not None:
        return proposed
    return words[-1] if cell == NONE and not question.is_yes_or_no else cell


def _any_answer_column(question: Question) -> str:
    return " or ".join(map(repr, answer_columns(question)))
