"""Search by words alone."""

from pliant._search.context import SearchContext
from pliant._search.methods.base import Method
from pliant._search.query import Part, Query, direction
from pliant._search.scorer import CosineScorer, Scorer


class TextOnly(Method):
    """Ranks by the cosine with the plus words."""

    name = "text"
    purpose = "uses the added words alone"
    needs = (Part.PLUS,)
    ignores = (Part.LIKE, Part.UNLIKE, Part.MINUS)

    def scorer(self, query: Query, context: SearchContext) -> Scorer:
        return CosineScorer(direction(query.added))
