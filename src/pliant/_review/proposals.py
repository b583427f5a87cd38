"""Single images of a review with their predictions: those to ask about, and its answers and results to look through."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pliant._base.errors import unknown
from pliant._base.tags import same_label
from pliant._base.text import fold_label
from pliant._base.vectors import Ints
from pliant._io.tables.own_columns import NONE_OF_THESE
from pliant._learn.classifiers import UNKNOWN
from pliant._learn.yes_or_no import YES
from pliant._review.model import Predictions, ReviewModel
from pliant._review.question import LACKS_TAG
from pliant._review.result import deciders, reported_probabilities, values_of
from pliant._review.state import Classes, Mask, ReviewState
from pliant._store.cells import ITEM
from pliant._store.reader import Item
from pliant._store.reviews import answers_of
from pliant._store.schema import FOLDER_FACTOR

CORRECTION_COLUMNS = ("id", "factor", "was", "now")


class Proposal(NamedTuple):
    """An image with its prediction in Python's form, and for each factor its probability and who decided it."""

    item: Item
    value: Any
    probabilities: list[float]
    deciders: list[str]
    content: bytes | None  # the SHA-256 of its file


def proposals_for(model: ReviewModel, indices: Ints) -> list[Proposal]:
    state = model.state
    predictions = Predictions.of(model, indices)
    items = state.describe(predictions.indices)
    values = values_of(state, predictions)
    probabilities = reported_probabilities(state.question, predictions).T.tolist()
    contents = [state.view.reader.content_of(item.id) for item in items]
    return list(map(Proposal, items, values, probabilities, deciders(state.question, predictions).T.tolist(), contents))


@dataclass(frozen=True)
class Selection:
    """Which of a review's images to look through.

    Attributes
    ----------
    only_answered
        Those that a person has answered, the latest first. Otherwise all, the least sure first.
    factor, word
        Only those with this word, or with "yes" or "no". Without a factor, the word may be of any.
    """

    only_answered: bool
    factor: str | None = None
    word: str | None = None
    dates: Any = None

    def indices(self, model: ReviewModel) -> Ints:
        state = model.state if self.dates is None else model.state.on(self.dates)
        indices = np.flatnonzero(state.in_scope)
        if self.only_answered:
            indices = indices[np.any(state.answered[:, indices] != UNKNOWN, axis=0)]
            classes, keys = state.answered[:, indices], -state.recency[indices].astype(np.float64)
        else:
            predictions = Predictions.of(model, indices)
            classes, keys = predictions.classes, predictions.chances.min(axis=0)
        order = np.argsort(keys, kind="stable")
        return indices[order[self._has_word(state, classes)[order]]]

    def _has_word(self, state: ReviewState, classes: Classes) -> Mask:
        if self.word is None:
            return np.ones(classes.shape[1], bool)
        question = state.question
        choices = question.choices
        names = [choices.factors[question.factor_number(self.factor)]] if self.factor else list(question.rows)
        factors = [row for name in names for row in question.rows[name]]
        matches = [
            (np.minimum(classes[factor], YES) if question.is_yes_or_no else classes[factor]) == number
            for factor in factors
            if (number := question.class_named(factor, self.word)) is not None
            and number < len(question.reported_words(factor))
        ]
        if fold_label(self.word) == NONE_OF_THESE:
            tagged = [question.rows[name] for name in names if name in question.tagged]
            matches += [np.all(classes[rows] == LACKS_TAG, axis=0) for rows in tagged]
        if not matches:
            raise unknown("word", self.word, [word for factor in factors for word in choices.words[factor]])
        return np.any(matches, axis=0)


def corrections(state: ReviewState) -> list[dict[str, Any]]:
    """Return each label that the review's answers have changed, with what it `was` and what it is `now`."""
    if state.question.unit != ITEM:
        return []
    reader = state.view.reader
    first_labels: dict[tuple[int, str], str | None] = {}
    for answer in answers_of(reader, state.id):
        if answer.factor:
            first_labels.setdefault((answer.item, answer.factor), answer.replaced_label)
    keys = reader.keys_of(np.array([item for item, _ in first_labels], np.int64))
    records = []
    for key, ((_, factor), label) in zip(keys, first_labels.items(), strict=True):
        of_folder = reader.folder_label(key) if factor == FOLDER_FACTOR else None
        values = (key, factor, label or of_folder, reader.label(key, factor) or of_folder)
        records.append(dict(zip(CORRECTION_COLUMNS, values, strict=True)))
    return [record for record in records if record["was"] and not same_label(record["was"], record["now"])]
