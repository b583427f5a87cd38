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

    A counter-example is a bad mark. An example that already has the change is a good mark, if there are
    other examples or marks beside it. If all the examples are good marks, they too have nothing to keep.
    """

    mark_parameters = MarkParameters()

    def __init__(self, query: Query, context: SearchContext) -> None:
        self.query = query
        self.context = context

    @abstractmethod
    def change(self, batch: EmbeddingBatch) -> Floats:
        """Return, roughly, the log-probability (n,) that each vector shows the plus words and not the minus words."""

    @abstractmethod
    def keep(self, batch: EmbeddingBatch) -> Floats:
        """Return, roughly, the log-probability (n,) that each vector is otherwise like the example."""

    def score(self, batch: EmbeddingBatch) -> Floats:
        scores = self.query.strength * self.change(batch) + self.marks.score(batch)
        if self.keeps_example:
            scores += self.keep(batch)
        return scores

    def features(self, top: EmbeddingBatch) -> Features:
        return {
            Feature.GOOD_MARKS: float(np.log1p(self.marks.good_count)),
            Feature.BAD_MARKS: -float(np.log1p(self.marks.bad_count)),
        }

    @property
    def keeps_example(self) -> bool:
        """Whether there is an example to edit, and not just marked hits of a search by words."""
        are_all_marks = bool(self.query.plus) and self.marks.good_count == len(self.query.like)
        return len(self.query.like) > 0 and not are_all_marks

    @cached_property
    def marks(self) -> Marks:
        like = self.query.like
        unlike = self.query.unlike
        good = like[:0]
        if len(like) and len(like) + len(unlike) > 1:
            parameters = self.mark_parameters
            best_change = np.quantile(self.change(self.context.sample), parameters.good_quantile)
            own_change = self.change(EmbeddingBatch(like, is_selection=True))
            good = like[own_change >= best_change - parameters.good_margin]
        return Marks(good, unlike, self.context.stats, self.mark_parameters)
