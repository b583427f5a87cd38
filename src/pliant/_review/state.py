"""All that people have told one review, as arrays that line up with the collection's vectors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError
from pliant._base.tags import tags_of
from pliant._base.vectors import Ints
from pliant._cells.views import describe_cells
from pliant._geo.pairs import Pairs
from pliant._learn.classifiers import UNKNOWN, Labels
from pliant._review.cells import Cells
from pliant._review.question import HAS_TAG, LACKS_TAG, Question
from pliant._search.filters import Filters
from pliant._search.workspace import CollectionState
from pliant._store.audits import EARLIER, Draw, draws_of
from pliant._store.cells import ITEM, OBJECT, items_of, unit_keys
from pliant._store.reader import Item
from pliant._store.reviews import Answer, Points, Tags, answers_about_factors, answers_of
from pliant._store.vector_cache import VectorCache

Mask = NDArray[np.bool_]
Classes = NDArray[np.int16]

_TAKEOVER_SHARE = 0.9  # of an audit's answers, that the next needs to take its place; a few images may be skipped


@dataclass(frozen=True)
class ReviewState:
    """A review of f factors or tags, over n units. An entry of a class is `UNKNOWN` where there is none.

    The units are all the collection's images, or else some of its cells: all that are in scope, or only those that a
    call needs. All that is said of images here holds for cells too. In a review of objects, a class is their number.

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
    is_outdated
        (f, n) Whether an answer counts as "none of these", but was given among other words.
    skipped, drawn
        (n,) Whether an image has been skipped, and whether the audit has drawn it.
    declined
        (n,) Whether it was skipped after the audit had drawn it.
    recency
        (n,) The id of an image's latest answer, or 0.
    points
        The objects that have been marked, by the index of their image.
    successor
        The state under a newer audit, which has too few answers yet to give the estimate.
    """

    id: int
    question: Question
    view: CollectionState
    units: VectorCache | Cells
    draws: list[Draw]
    in_scope: Mask
    answered: Classes
    taught: Classes
    held_out: Mask
    is_outdated: Mask
    skipped: Mask
    drawn: Mask
    declined: Mask
    recency: Ints
    points: dict[int, Points]
    successor: "ReviewState | None" = None

    @classmethod
    def current(
        cls, review: int, question: Question, view: CollectionState, cells: Cells | None = None
    ) -> "ReviewState":
        """Return the state under the audit that gives the estimate. Which one does never depends on what they found."""
        latest = cls.read(review, question, view, draws_of(view.reader, review), cells)
        if not (earlier_draws := draws_of(view.reader, review, EARLIER)):
            return latest
        earlier = cls.read(review, question, view, earlier_draws, cells)
        return latest if latest.audited >= _TAKEOVER_SHARE * earlier.audited else replace(earlier, successor=latest)

    @classmethod
    def read(
        cls, review: int, question: Question, view: CollectionState, draws: list[Draw], cells: Cells | None = None
    ) -> "ReviewState":
        """A review of cells needs its `cells`, which must hold all that have been answered."""
        units = view.cache if cells is None else cells
        count = len(units)
        shape = (len(question.choices.factors), count)
        state = cls(
            id=review,
            question=question,
            view=view,
            units=units,
            draws=draws,
            in_scope=question.scope.mask(*view, strict=False) if cells is None else cells.in_scope,
            answered=np.full(shape, UNKNOWN, np.int16),
            taught=np.full(shape, UNKNOWN, np.int16),
            held_out=np.zeros(shape, bool),
            is_outdated=np.zeros(shape, bool),
            skipped=np.zeros(count, bool),
            drawn=np.isin(units.items, [draw.item for draw in draws]),
            declined=np.zeros(count, bool),
            recency=np.zeros(count, np.int64),
            points={},
        )
        if question.unit == OBJECT:
            state.in_scope[view.cache.indices_of(view.reader.imported_items())] = False
        has_labels = question.unit == ITEM and not question.is_yes_or_no
        if has_labels:
            state._read_labels()
        for factor in question.tagged:
            state._read_tags(factor)
        state._read_answers()
        if has_labels:
            state._keep_corrected_in_scope()
        if question.is_yes_or_no and question.scope.is_change:
            state.taught[:, ~state.in_scope] = UNKNOWN  # a tile with no pair would teach that no change is a change
        return state

    def whole(self) -> "ReviewState":
        """Return it over all cells in its scope, whose features are computed first. A state of items has all anyway."""
        return self if self.cells is None else self.over(self.cells.scope.whole(self.cells.items))

    @property
    def items_in_scope(self) -> Ints:
        """The numbers of its images, or of its cells' tiles."""
        cells = self.cells
        return self.units.items[self.in_scope] if cells is None else cells.reader.grid.items[cells.scope.tiles]

    def over(self, cells: Cells) -> "ReviewState":
        """Return the state over other cells."""
        return ReviewState.current(self.id, self.question, self.view, cells)

    def without_audit(self) -> "ReviewState":
        """Return the state in which every answer teaches."""
        return ReviewState.read(self.id, self.question, self.view, [], self.cells)

    @property
    def cells(self) -> Cells | None:
        return self.units if isinstance(self.units, Cells) else None

    def keys_of(self, indices: Ints) -> list[str]:
        return unit_keys(self.view.reader, self.units.items[indices])

    def on(self, dates: Any) -> "ReviewState":
        """Return the state with only the images of some dates in scope."""
        in_scope = (
            self.in_scope
            & Filters(dates=dates).mask(*self.view)[self.view.cache.indices_of(items_of(self.units.items))]
        )
        if not in_scope.any():
            raise PliantError(f"This review has no image of the dates {dates}.")
        return replace(self, in_scope=in_scope, successor=self.successor and self.successor.on(dates))

    @property
    def latest(self) -> "ReviewState":
        """The state under the latest audit, which is the one that draws."""
        return self.successor or self

    @property
    def audited(self) -> int:
        """How many of the drawn images have been answered."""
        return int(np.count_nonzero(self.drawn & self.is_answered))

    @cached_property
    def is_answered(self) -> Mask:
        """(n,) Whether a person has answered every factor."""
        return np.all(self.answered != UNKNOWN, axis=0)

    @cached_property
    def is_known(self) -> Mask:
        """(f, n) Whether there is an answer that holds for today's words."""
        return (self.answered != UNKNOWN) & ~self.is_outdated

    @cached_property
    def pending(self) -> Ints:
        """The images that the audit still waits for, in the order of their draws."""
        drawn = self.units.find([draw.item for draw in self.draws])
        return drawn[self.in_scope[drawn] & ~self.is_known[:, drawn].all(axis=0) & ~self.declined[drawn]]

    @cached_property
    def is_stale(self) -> Mask:
        """(f, n) Whether an answer is outdated, and is to be asked for again."""
        return self.is_outdated & ~self.skipped

    @cached_property
    def pairs(self) -> Pairs | None:
        """Those of a review of change."""
        scope = self.question.scope
        return scope.pairs(self.view.reader) if scope.is_change else None

    def describe(self, indices: Ints) -> list[Item]:
        """Return the records of some images. In a review of change, each has its earlier tile."""
        items = self.units.items[indices]
        if self.cells is not None:
            return describe_cells(self.cells.reader, items)
        records = self.view.reader.describe(items.tolist())
        return records if self.pairs is None else self.pairs.with_earlier(self.view.reader, items, records)

    def askable(self, count: int) -> Mask:
        """Return which images (n,) to choose `count` from. Labelled ones wait while there are enough others."""
        is_open = self.in_scope & ~(self.is_answered | self.skipped | self.drawn | self.latest.drawn)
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
            if name in self.question.tagged:
                continue
            rows = self.view.reader.labels_of(name)
            classes = {label: self.question.classes[factor].of_label(label) for label in {label for _, label in rows}}
            indices = self.units.indices_of(np.array([item for item, _ in rows], np.int64))
            self.taught[factor, indices] = [classes[label] for _, label in rows]

    def _read_tags(self, factor: str) -> None:
        """Read a factor's tags from its tables, and from the answers of other reviews.

        A table's label denies only the tags that some label of a table has. Nobody may have looked for any other.
        """
        reader, question = self.view.reader, self.question
        answers = [one for one in answers_about_factors(reader) if one.factor == factor and isinstance(one.value, Tags)]
        labels = dict(reader.labels_of(factor)) | {one.item: one.replaced_label for one in reversed(answers)}
        of_tables = {item: label for item, label in labels.items() if label}
        numbers = {label: set(map(question.words_of[factor].find, tags_of(label))) for label in set(of_tables.values())}
        indices = self.units.indices_of(np.array(list(of_tables), np.int64))
        for number, row in enumerate(question.rows[factor]):
            if any(has_tag := [number in numbers[label] for label in of_tables.values()]):
                self.taught[row, indices] = np.where(has_tag, HAS_TAG, LACKS_TAG)

        own = {answer.id for answer in answers_of(reader, self.id)}
        for answer in (answer for answer in answers if answer.id not in own):
            for row in question.rows[factor]:
                if (answered := question.class_of(row, answer.value)) != UNKNOWN:
                    self.taught[row, self.units.find([answer.item])] = answered

    def _read_answers(self) -> None:
        answers = answers_of(self.view.reader, self.id)
        indices = self.units.indices_of(np.array([answer.item for answer in answers], np.int64))
        drawn_after = dict(self.draws)
        for answer, index in zip(answers, indices.tolist(), strict=True):
            is_for_audit = answer.id > drawn_after.get(answer.item, answer.id)
            if answer.factor is None:
                self.skipped[index] = True
                self.declined[index] = is_for_audit
            else:
                for row in self.question.rows.get(answer.factor, ()):
                    self._read_answer(answer, row, index, is_for_audit)

    def _read_answer(self, answer: Answer, factor: int, index: int, is_for_audit: bool) -> None:
        cell = (factor, index)
        if isinstance(answer.value, tuple):
            self.points[index] = answer.value
        if is_for_audit and self.answered[cell] == UNKNOWN and not self.held_out[cell]:
            self.held_out[cell] = True
            if factor not in self.question.tags:  # whose labels were read as they stood before any answer
                self.taught[cell] = self.question.classes[factor].of_label(answer.replaced_label)

        classes = self.question.classes[factor]
        number = self.question.class_of(factor, answer.value)
        is_of_removed_word = isinstance(answer.value, str) and number == classes.none
        self.answered[cell] = classes.none if number == UNKNOWN else number
        self.is_outdated[cell] = number == UNKNOWN or is_of_removed_word
        self.recency[index] = answer.id
        self.skipped[index] = self.declined[index] = False
        if not self.held_out[cell] and number != UNKNOWN:
            self.taught[cell] = number

    def _keep_corrected_in_scope(self) -> None:
        """An answer can change a label that the review is filtered by. The audit must keep the errors it finds."""
        filtered = self.question.filters.get("where", {})
        for factor, name in enumerate(self.question.choices.factors):
            if name in filtered:
                self.in_scope[(self.answered[factor] != UNKNOWN) | self.held_out[factor]] = True
