"""Search by example alone."""

from pliant._search.context import SearchContext
from pliant._search.methods.base import Method
from pliant._search.query import Part, Query, direction
from pliant._search.scorer import CosineScorer, Scorer


class ImageOnly(Method):
    """Ranks by the cosine with the examples."""

    name = "image"
    purpose = "uses the example alone"
    needs = (Part.LIKE,)
    ignores = (Part.PLUS, Part.MINUS)
    needs_text_model = False
    advice_for_weak_edit = None  # no strength would help, since the words are ignored

    def scorer(self, query: Query, context: SearchContext) -> Scorer:
        return CosineScorer(direction(query.image))
