"""What the methods that look for a change, and keep the rest of an example, have in common."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from pliant._base.vectors import Floats
from pliant._search.context import SearchContext
from pliant._search.embedding_batch import EmbeddingBatch
from pliant._search.feature_sets import Feature, Features
from pliant._search.methods.marks import MarkParameters, Marks
from pliant._search.query import Query
from pliant._search.scorer import Scorer


class EditScorer(Scorer):
    """score(x) = strength · change(x) + keep(x) + marks(x). A query with no example has nothing to keep.

    A counter-example is a bad mark. Among several examples, one that already has the change is a
    good mark. If all the examples are good marks, they too have nothing to keep.
    """

    mark_parameters = MarkParameters()

    def __init__(self, query: Query, context: SearchContext) -> None:
        self.query = query
        self.context = context

    @abstractmethod
    def change(self, batch: EmbeddingBatch) -> list[Floats]:
        """Return terms (n,) whose sum is, roughly, the log-probability of the plus words without the minus words."""

    @abstractmethod
    def keep(self, batch: EmbeddingBatch) -> list[Floats]:
        """Return terms (n,) whose sum is, roughly, the log-probability of being otherwise like the example."""

    @abstractmethod
    def profiles(self, batch: EmbeddingBatch) -> Floats:
        """Return coordinates (k, n) in which vectors are compared with marks. Unlike ones lie about two apart."""

    def total_change(self, batch: EmbeddingBatch) -> Floats:
        return total(self.change(batch))

    def score(self, batch: EmbeddingBatch) -> Floats:
        return total([self.query.strength * self.total_change(batch), *self._other_terms(batch)])

    def terms(self, batch: EmbeddingBatch) -> list[Floats]:
        """Return the terms (n,) whose sum is the score."""
        return [*(self.query.strength * term for term in self.change(batch)), *self._other_terms(batch)]

    def _other_terms(self, batch: EmbeddingBatch) -> list[Floats]:
        terms = self.keep(batch) if self.keeps_example else []
        return [*terms, self.marks.score(self.profiles(batch))] if self.marks else terms

    def features(self, top: EmbeddingBatch) -> Features:
        return {
            Feature.GOOD_MARKS: float(np.log1p(len(self.good_marks))),
            Feature.BAD_MARKS: -float(np.log1p(len(self.query.unlike))),
        }

    @property
    def keeps_example(self) -> bool:
        """Whether there is an example to edit, and not just marked hits of a search by words."""
        are_all_marks = bool(self.query.plus) and len(self.good_marks) == len(self.query.like)
        return len(self.query.like) > 0 and not are_all_marks

    @cached_property
    def marks(self) -> Marks | None:
        marked = [*self.good_marks, *self.query.unlike]
        if not marked:
            return None
        profiles = self.profiles(EmbeddingBatch(np.array(marked, np.float32), is_selection=True))
        is_good = np.arange(len(marked)) < len(self.good_marks)
        return Marks(profiles, is_good, self.mark_parameters)

    @cached_property
    def good_marks(self) -> Floats:
        """(marks, d) The examples that already have the change. A lone example is the one to be edited."""
        like = self.query.like
        if len(like) < 2:
            return like[:0]
        best_change = np.quantile(total(self.change(self.context.sample)), self.mark_parameters.good_quantile)
        own_change = total(self.change(EmbeddingBatch(like, is_selection=True)))
        return like[own_change >= best_change - self.mark_parameters.good_margin]


def total(terms: list[Floats]) -> Floats:
    first, *others = terms
    return sum(others, first)
