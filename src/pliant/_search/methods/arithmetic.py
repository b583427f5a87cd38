"""Embedding arithmetic, as in equation 1 of Hong and Yu, "When does embedding arithmetic fail?"."""

import numpy as np

from pliant._search.context import SearchContext
from pliant._search.methods.base import Method
from pliant._search.query import Query, direction
from pliant._search.scorer import CosineScorer, Scorer


class Arithmetic(Method):
    """Ranks by the cosine with image + α·added − α·subtracted. Any term may be absent."""

    name = "arithmetic"
    purpose = "adds and subtracts the words"

    def scorer(self, query: Query, context: SearchContext) -> Scorer:
        weighted = [(1.0, query.image), (query.alpha, query.added), (-query.alpha, query.subtracted)]
        terms = [weight * vector for weight, vector in weighted if vector is not None]
        return CosineScorer(direction(np.sum(terms, axis=0)))
