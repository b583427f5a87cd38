"""A data set's boxes as the answers of a review of objects."""

import random
from pathlib import Path

from pliant._base.errors import PliantError, listing, unknown
from pliant._io.boxes import Box, read_boxes
from pliant._io.images import upright_size
from pliant._learn.vocabulary import SpellingIndex
from pliant._review.answers import MAX_OBJECTS
from pliant._review.question import Question
from pliant._search.options import weighted_words
from pliant._store.reader import Reader


def read_box_answers(
    path: Path, question: Question, reader: Reader, category: str | None, outside: set[str]
) -> dict[str, list[tuple[float, float]]] | None:
    """Return the centres of one class's boxes by id, but for the ids `outside`; or None if the file has no boxes.

    A review learns from its latest images, so those that have the class come last, in random order.
    An image with a crowd is left out, since nobody has marked its single objects.
    """
    files = reader.photo_files()
    boxes = read_boxes(path, files, reader.prefixes())
    if boxes is None:
        return None
    name = _class_asked_for(sorted({box.name for own in boxes.values() for box in own}), question, category, path)
    answers = []
    for key in sorted(boxes.keys() - outside):
        own = [box for box in boxes[key] if box.name == name]
        if len(own) <= MAX_OBJECTS and not any(box.more.get("iscrowd") for box in own):
            size = upright_size(files[key]) if own else (0, 0)
            answers.append((key, [_centre(box, *size) for box in own]))
    random.Random(0).shuffle(answers)
    return dict(sorted(answers, key=lambda answer: bool(answer[1])))


def _centre(box: Box, width: int, height: int) -> tuple[float, float]:
    """A box may reach beyond its image."""
    return min(max(box.left + box.width / 2, 0), width), min(max(box.top + box.height / 2, 0), height)


def _class_asked_for(names: list[str], question: Question, category: str | None, path: Path) -> str:
    spellings = SpellingIndex((name, name) for name in names)
    if category is not None:
        if not (found := spellings.find(category)):
            raise unknown("category", category, names)
        return found[0]
    words = [word for part in ("text", "plus") for word in weighted_words(question.query.get(part), part)]
    if len(matches := {name for word in words for name in spellings.find(word)[:1]}) == 1:
        return matches.pop()
    raise PliantError(
        f"Say which category of {path.name} this review looks for (--category). It has: {listing(names)}."
    )
