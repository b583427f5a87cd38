"""A search for change, from its query to the scores of the later tiles."""

from dataclasses import dataclass

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats, Ints
from pliant._search.change.confidence import judge_change, measure_features
from pliant._search.change.scoring import PairScorer
from pliant._search.confidence.verdict import Verdict, too_few_hits
from pliant._search.context import SearchContext
from pliant._search.feature_sets import TOP
from pliant._search.methods.arithmetic import Arithmetic
from pliant._search.methods.registry import AUTO
from pliant._search.pairs import Pairs
from pliant._search.query import Query
from pliant._store.vector_cache import VectorCache

CHANGE = "change"  # the name of the method


@dataclass(frozen=True)
class ScoredChange:
    """The scores (n,) of all pairs, and the name of the method that gave them."""

    scorer: PairScorer
    scores: Floats
    method: str

    @classmethod
    def of(
        cls,
        pairs: Pairs,
        cache: VectorCache,
        context: SearchContext,
        query: Query,
        examples: list[list[int]],
        method: str,
    ) -> "ScoredChange":
        """`examples` holds the items that are liked, and those that are not."""
        if method not in (AUTO, CHANGE, Arithmetic.name):
            raise PliantError(f"A search for change has the methods {AUTO} and {Arithmetic.name}, and not {method!r}.")
        indices = []
        for items, vectors in zip(examples, (query.like, query.unlike), strict=True):
            found, is_paired = pairs.find(np.array(items, np.int64))
            if len(items) < len(vectors) or not is_paired.all():
                raise PliantError("In a search for change, an example must be a later tile that has an earlier one.")
            indices.append(found)

        scorer = PairScorer(pairs, cache, context, query, *indices)
        if method == Arithmetic.name:
            return cls(scorer, scorer.differences(), method)
        return cls(scorer, scorer.scores(), CHANGE)

    @property
    def has_confidence(self) -> bool:
        """Examples move the scores in ways that the calibration has not seen."""
        return self.method == CHANGE and not self.scorer.has_examples

    def judge(self, top_items: Ints) -> Verdict:
        if len(top_items) <= TOP // 2:
            return too_few_hits(len(top_items))
        return judge_change(self.features(top_items), has_words=self.scorer.has_words)

    def features(self, top_items: Ints) -> dict[str, float]:
        top, _ = self.scorer.pairs.find(top_items)
        return measure_features(self.scorer, top, self.scores[top])

    def score_items(self, items: Ints) -> Floats:
        """Return the scores of any items. One that is not the later tile of a pair gets NaN."""
        indices, is_paired = self.scorer.pairs.find(items)
        return np.where(is_paired, self.scores[indices], np.float32("nan"))
