"""All that people have told one review, as arrays that line up with the collection's vectors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError
from pliant._base.vectors import Ints
from pliant._geo.pairs import Pairs
from pliant._learn.classifiers import UNKNOWN, Labels
from pliant._review.question import Question
from pliant._search.filters import Filters
from pliant._search.workspace import CollectionState
from pliant._store.reader import Item
from pliant._store.reviews import Answer, Draw, answers_of

Mask = NDArray[np.bool_]
Classes = NDArray[np.int16]


@dataclass(frozen=True)
class ReviewState:
    """A review of f factors, in a collection of n images. An entry of a class is `UNKNOWN` where there is none.

    The answers to an audit are held out: they overrule predictions, but do not teach. A model that had learnt
    from them would be right about the audited images more often than about the rest, and the audit would flatter it.

    Attributes
    ----------
    in_scope
        (n,) Whether the review's filters let an image through.
    answered
        (f, n) The classes that a person has given in this review.
    taught
        (f, n) The classes that the model may learn from: those answers that are not held out, and the other labels.
    held_out
        (f, n) Whether an answer was given after an audit had drawn its image.
    skipped, drawn
        (n,) Whether an image has been skipped, and whether the audit has drawn it.
    declined
        (n,) Whether it was skipped after the audit had drawn it.
    recency
        (n,) The id of an image's latest answer, or 0.
    """

    id: int
    question: Question
    view: CollectionState
    draws: list[Draw]
    in_scope: Mask
    answered: Classes
    taught: Classes
    held_out: Mask
    skipped: Mask
    drawn: Mask
    declined: Mask
    recency: Ints

    @classmethod
    def read(cls, review: int, question: Question, view: CollectionState, draws: list[Draw]) -> "ReviewState":
        count = len(view.cache)
        shape = (len(question.choices.factors), count)
        state = cls(
            id=review,
            question=question,
            view=view,
            draws=draws,
            in_scope=question.scope.mask(*view, strict=False),
            answered=np.full(shape, UNKNOWN, np.int16),
            taught=np.full(shape, UNKNOWN, np.int16),
            held_out=np.zeros(shape, bool),
            skipped=np.zeros(count, bool),
            drawn=np.isin(view.cache.items, [draw.item for draw in draws]),
            declined=np.zeros(count, bool),
            recency=np.zeros(count, np.int64),
        )
        if not question.is_yes_or_no:
            state._read_labels()
        state._read_answers()
        state._keep_corrected_in_scope()
        if question.is_yes_or_no and question.scope.is_change:
            state.taught[:, ~state.in_scope] = UNKNOWN  # a tile with no pair would teach that no change is a change
        return state

    def on(self, dates: Any) -> "ReviewState":
        """Return the state with only the images of some dates in scope."""
        in_scope = self.in_scope & Filters(dates=dates).mask(*self.view)
        if not in_scope.any():
            raise PliantError(f"This review has no image of the dates {dates}.")
        return replace(self, in_scope=in_scope)

    @cached_property
    def is_answered(self) -> Mask:
        """(n,) Whether a person has answered every factor."""
        return np.all(self.answered != UNKNOWN, axis=0)

    @cached_property
    def pending(self) -> Ints:
        """The images that the audit still waits for, in the order of their draws."""
        drawn = self.view.cache.find([draw.item for draw in self.draws])
        return drawn[self.in_scope[drawn] & ~self.is_answered[drawn] & ~self.declined[drawn]]

    @cached_property
    def pairs(self) -> Pairs | None:
        """Those of a review of change."""
        scope = self.question.scope
        return scope.pairs(self.view.reader) if scope.is_change else None

    def describe(self, indices: Ints) -> list[Item]:
        """Return the records of some images. In a review of change, each has its earlier tile."""
        items = self.view.cache.items[indices]
        records = self.view.reader.describe(items.tolist())
        return records if self.pairs is None else self.pairs.with_earlier(self.view.reader, items, records)

    def askable(self, count: int) -> Mask:
        """Return which images (n,) to choose `count` from. Labelled ones wait while there are enough others."""
        is_open = self.in_scope & ~(self.is_answered | self.skipped | self.drawn)
        lacks_label = is_open & np.any(self.taught == UNKNOWN, axis=0)
        return lacks_label if np.count_nonzero(lacks_label) >= count else is_open

    @cached_property
    def labels(self) -> Labels:
        """What the model learns from: the answers from the latest on, and then the other labels in random order."""
        indices = np.random.default_rng(0).permutation(np.flatnonzero(np.any(self.taught != UNKNOWN, axis=0)))
        indices = indices[np.argsort(-np.where(self.drawn, 0, self.recency)[indices], kind="stable")]
        return Labels(indices, self.taught[:, indices].astype(np.int64))

    def _read_labels(self) -> None:
        for factor, name in enumerate(self.question.choices.factors):
            rows = self.view.reader.labels_of(name)
            classes = {label: self.question.classes[factor].of_label(label) for label in {label for _, label in rows}}
            indices = self.view.cache.indices_of(np.array([item for item, _ in rows], np.int64))
            self.taught[factor, indices] = [classes[label] for _, label in rows]

    def _read_answers(self) -> None:
        answers = answers_of(self.view.reader, self.id)
        indices = self.view.cache.indices_of(np.array([answer.item for answer in answers], np.int64))
        drawn_after = dict(self.draws)
        for answer, index in zip(answers, indices.tolist(), strict=True):
            is_for_audit = answer.id > drawn_after.get(answer.item, answer.id)
            if answer.factor is None:
                self.skipped[index] = True
                self.declined[index] = is_for_audit
            else:
                self._read_answer(answer, index, is_for_audit)

    def _read_answer(self, answer: Answer, index: int, is_for_audit: bool) -> None:
        factor = self.question.choices.factors.index(answer.factor)
        cell = (factor, index)
        if is_for_audit and self.answered[cell] == UNKNOWN and not self.held_out[cell]:
            self.held_out[cell] = True
            self.taught[cell] = self.question.classes[factor].of_label(answer.replaced_label)

        self.answered[cell] = self._class_of_answer(factor, answer)
        self.recency[index] = answer.id
        if not self.held_out[cell] and self.answered[cell] != UNKNOWN:
            self.taught[cell] = self.answered[cell]

    def _keep_corrected_in_scope(self) -> None:
        """An answer can change a label that the review is filtered by. The audit must keep the errors it finds."""
        filtered = self.question.filters.get("where", {})
        for factor, name in enumerate(self.question.choices.factors):
            if name in filtered:
                self.in_scope[(self.answered[factor] != UNKNOWN) | self.held_out[factor]] = True

    def _class_of_answer(self, factor: int, answer: Answer) -> int:
        if isinstance(answer.value, bool):
            return int(answer.value)
        classes = self.question.classes[factor]
        is_none_of_lost_words = self.question.is_lost and not isinstance(answer.value, str)
        return classes.none if is_none_of_lost_words else classes.of_answer(answer.value)
