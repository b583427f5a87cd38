"""Checking the answers that users give, as a dictionary or as a table that they have filled in."""

import hashlib
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from pliant._base.errors import PliantError, gist, listing, nearest
from pliant._base.files import StrPath
from pliant._base.tags import tags_of, without_brackets
from pliant._base.text import YES_AND_NO, fold_label
from pliant._io.pictures import frame_of
from pliant._io.tables.labels import ID_COLUMNS, LabelTable
from pliant._io.tables.own_columns import DECIDED_BY, NONE_OF_THESE, REVIEW_COLUMNS, label_column
from pliant._review.question import Question
from pliant._search.query import unknown_id
from pliant._store.cells import CELL, CELL_SIDE, ITEM, OBJECT, find_cells
from pliant._store.reader import Item, Reader
from pliant._store.reviews import (
    NewAnswer,
    Points,
    StoredReview,
    Tags,
    Value,
    all_reviews,
    answers_about_factors,
    answers_of,
    answers_with_receipt,
)
from pliant._store.schema import YES_OR_NO

MAX_OBJECTS = 2_000  # in one image


def checked_answers(given: Any, question: Question, reader: Reader) -> list[NewAnswer]:
    """Return ``{id: answer}`` as answers to store. An answer of None is a skip."""
    if not isinstance(given, Mapping):
        raise PliantError(f"Give answers by id, as in {{id: {_example(question)}}}, not as a {type(given).__name__}.")
    answers = {}  # by item and factor, since an id has several spellings
    for (key, value), item in zip(given.items(), find_units(list(given), question, reader), strict=True):
        try:
            for answer in _answers_for(item, value, question, reader):
                answers[item, answer.factor] = answer
        except PliantError as error:
            raise PliantError(f"The answer for {key!r} is wrong, so none was stored. {error}") from error
    return list(answers.values())


def uncontested(proposals: list[NewAnswer], review: int, question: Question, reader: Reader) -> list[NewAnswer]:
    """Return those of some proposals, confirmed as they stood, that overrule nobody.

    A proposal shows the answer or the label that its image had. If that differs now, a person has changed it since.
    """
    if not proposals:
        return []
    own = {(answer.item, answer.factor): answer for answer in answers_of(reader, review)}
    anyones = {(answer.item, answer.factor): answer for answer in answers_about_factors(reader)}

    def is_contested(proposal: NewAnswer) -> bool:
        cell = (proposal.item, proposal.factor)
        if not proposal.factor or (question.unit != ITEM and cell not in own):
            return cell in own and own[cell].value != proposal.value
        if isinstance(proposal.value, Tags):
            return cell in anyones and _disagree(proposal.value, anyones[cell].value)
        classes = question.classes[question.factor_number(proposal.factor)]

        def number(value: Value) -> int:
            return classes.of_label(value) if isinstance(value, str) else classes.none

        if cell in own:
            return number(own[cell].value) != number(proposal.value)
        if (label := reader.label(reader.keys_of(np.array([proposal.item]))[0], proposal.factor)) is not None:
            return number(label) != number(proposal.value)
        cleared = anyones[cell].replaced_label if cell in anyones else None
        return cleared is not None and cleared == proposal.value

    return [proposal for proposal in proposals if not is_contested(proposal)]


def _disagree(tags: Tags, other: Value) -> bool:
    if not isinstance(other, Tags):
        return False
    return bool(set(tags.shown) & set(other.absent) or set(tags.absent) & set(other.shown))


def find_units(keys: list[Any], question: Question, reader: Reader) -> list[int]:
    """Return the number of the item or the cell that each id names."""
    for key in keys:
        if not isinstance(key, str):
            raise PliantError(f"An id is a text, not {key!r}.")
    if question.unit != CELL:
        return [_find_item(key, reader) for key in keys]
    numbers = find_cells(reader, keys).tolist()
    if 0 in numbers:
        raise PliantError(
            f"{keys[numbers.index(0)]!r} names no cell of this collection's tiles. A cell's id is as in "
            f"'scene.tif#16,40,{CELL_SIDE}', with a column and a row that are multiples of {CELL_SIDE}."
        )
    return numbers


def _find_item(key: str, reader: Reader) -> int:
    item = reader.find(key)
    if item is None:
        raise PliantError("The collection is empty.") if reader.is_empty() else unknown_id(key, reader.keys())
    return item


def _answers_for(item: int, value: Any, question: Question, reader: Reader) -> Iterable[NewAnswer]:
    if value is None:
        return [NewAnswer(item, None, None)]
    if question.unit == OBJECT:
        return [NewAnswer(item, YES_OR_NO, _points(value, reader.describe([item])[0]))]
    if question.is_yes_or_no:
        return [NewAnswer(item, YES_OR_NO, _yes_or_no(value))]
    if not isinstance(value, Mapping):
        raise PliantError(f"Give a word for one factor or more, as in {_example(question)}.")
    return [_word_answer(item, question.factor_number(name), word, question, reader) for name, word in value.items()]


def _yes_or_no(value: Any) -> bool:
    text = fold_label(str(value)) if isinstance(value, str | Real | np.bool_) else ""
    if text not in YES_AND_NO:
        raise PliantError(f"Answer yes or no, not {value!r}.")
    return YES_AND_NO[text]


def _points(value: Any, item: Item) -> Points:
    """Return the objects of an image, given as pairs of numbers, or in a table as "12,40; 100,80" or "none"."""
    form = "'12, 40; 100, 80', or 'none'" if isinstance(value, str) else "[(12, 40), (100, 80)], or []"
    if isinstance(value, str):
        is_none = fold_label(value) == _NONE or YES_AND_NO.get(fold_label(value)) is False
        value = [] if is_none else [pair.replace(",", " ").split() for pair in value.split(";") if pair.strip()]
    try:
        points = np.array(list(value), np.float64)
    except (TypeError, ValueError):
        points = np.empty(1)
    if len(points) and points.shape[1:] != (2,):
        raise PliantError(f"Give the column and row of each object, as in {form} if it has no object.")
    if len(points) > MAX_OBJECTS:
        raise PliantError(f"An image may have up to {MAX_OBJECTS:,} objects. Cut a large scene into tiles.")
    if not len(points):
        return ()

    assert item.picture is not None
    try:
        column, row, width, height = frame_of(item.picture)
    except OSError as error:
        raise PliantError(f"Its file cannot be read: {gist(error)}.") from error
    start, end = np.sort([(column, row), (column + width, row + height)], axis=0)
    if not np.all(is_inside := np.all((points >= start) & (points <= end), axis=1)):
        x, y = points[~is_inside][0]
        raise PliantError(
            f"({x:g}, {y:g}) lies outside it. Objects are given in the pixels of the whole file, where it has "
            f"the columns {start[0]} to {end[0]}, and the rows {start[1]} to {end[1]}."
        )
    return tuple(dict.fromkeys(map(tuple, np.minimum(points.round(1), end - 0.1).tolist())))


def points_text(points: Iterable[tuple[float, float]]) -> str:
    """Return some objects as a table has them."""
    return "; ".join(f"{column:.0f}, {row:.0f}" for column, row in points) or _NONE


def _word_answer(item: int, factor: int, word: Any, question: Question, reader: Reader) -> NewAnswer:
    name = question.choices.factors[factor]
    if name in question.tagged:
        return _tags_answer(item, name, word, question, reader)
    none_class = question.classes[factor].none
    found = none_class if word is None else _find_word(word, name, question)
    if found != none_class or question.unit != ITEM:
        return NewAnswer(item, name, question.stored_value(factor, found))

    # A label that is none of the words, such as "briefs" among shirts and jeans, agrees with the answer.
    label = reader.label(reader.keys_of(np.array([item]))[0], name)
    return NewAnswer(
        item, name, none_class, keeps_label=label is not None and question.classes[factor].find(label) is None
    )


def _tags_answer(item: int, factor: str, given: Any, question: Question, reader: Reader) -> NewAnswer:
    """The tags are a list, or a text such as "sea, sunset". None stands for no tag."""
    if isinstance(given, str):
        given = tags_of(without_brackets(given))
    listed = [] if given is None else given if isinstance(given, Iterable) else [given]
    offered = list(enumerate((question.vocabulary or {})[factor]))
    classes = question.words_of[factor]
    is_none_a_tag = classes.find(_NONE) is not None
    numbers = {
        classes.none if fold_label(str(tag)) == _NONE and not is_none_a_tag else _find_word(tag, factor, question)
        for tag in listed
    }
    if classes.none in numbers and len(numbers) > 1:
        raise PliantError(f"An answer of {factor} names some tags and also none. Give one or the other.")
    tags = Tags(
        shown=tuple(tag for number, tag in offered if number in numbers),
        absent=tuple(tag for number, tag in offered if number not in numbers),
    )
    (record,) = reader.describe([item])
    label = "" if factor in record.guessed else record.labels.get(factor, "")
    others = tuple(tag for tag in tags_of(label) if classes.find(tag) is None)
    return NewAnswer(item, factor, tags, other_tags=others)


def _find_word(word: Any, factor: str, question: Question) -> int:
    """Return a word's place among a factor's words and "none of these"."""
    classes = question.words_of[factor]
    if (found := classes.find(str(word))) is not None:
        return found
    parts = tags_of(word) if isinstance(word, str) else word if isinstance(word, list) else []
    if parts and all(classes.find(str(part)) is not None for part in parts):
        raise PliantError(f"An image has one word of {factor}, not {word!r}. A factor called 'tags' takes several.")
    words = [*(question.vocabulary or {})[factor], NONE_OF_THESE]
    similar = nearest(str(word), words)
    advice = f"Did you mean {similar[0]!r}?" if similar else f"It has: {listing(words)}."
    raise PliantError(f"The factor {factor} has no word {word!r}. {advice} You can add a word to the review.")


def _example(question: Question) -> str:
    if question.unit == OBJECT:
        return "[(12, 40)]"
    return "True" if question.is_yes_or_no else repr({question.choices.factors[0]: question.choices.words[0][0]})


# A review's tables: their columns, and the answers that a person has filled in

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
_NONE = "none"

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
    return words[-1] if cell == _NONE and not question.is_yes_or_no else cell


def _any_answer_column(question: Question) -> str:
    return " or ".join(map(repr, answer_columns(question)))
