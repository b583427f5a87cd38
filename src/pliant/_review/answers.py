"""Checking the answers that users give, and putting them into the form in which they are stored."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from pliant._base.errors import PliantError, gist, listing, nearest
from pliant._base.tags import tags_of, without_brackets
from pliant._base.text import YES_AND_NO, fold_label
from pliant._io.pictures import frame_of
from pliant._io.tables.own_columns import NONE_OF_THESE
from pliant._review.question import Question
from pliant._search.query import unknown_id
from pliant._store.cells import CELL, CELL_SIDE, ITEM, OBJECT, find_cells
from pliant._store.reader import Item, Reader
from pliant._store.reviews import (
    NewAnswer,
    Points,
    Tags,
    Value,
    answers_about_factors,
    answers_of,
)
from pliant._store.schema import YES_OR_NO

MAX_OBJECTS = 2_000  # in one image
NONE = "none"  # says that an image has no object, no tag, or none of the words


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
        is_none = fold_label(value) == NONE or YES_AND_NO.get(fold_label(value)) is False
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
    return "; ".join(f"{column:.0f}, {row:.0f}" for column, row in points) or NONE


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
    is_none_a_tag = classes.find(NONE) is not None
    numbers = {
        classes.none if fold_label(str(tag)) == NONE and not is_none_a_tag else _find_word(tag, factor, question)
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
