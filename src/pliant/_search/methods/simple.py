"""The methods that rank by plain cosines: arithmetic, image, text and weicom."""

import numpy as np

from pliant._base.vectors import Floats
from pliant._learn.context import EmbeddingBatch, SearchContext
from pliant._search.methods.base import CosineScorer, Method, Scorer
from pliant._search.query import Part, Query, direction


class Arithmetic(Method):
    """Ranks by the cosine with image + α·added − α·subtracted. Any term may be absent."""

    name = "arithmetic"
    purpose = "adds and subtracts the words"
    ignores = (Part.KEEP,)

    def scorer(self, query: Query, context: SearchContext) -> Scorer:
        weighted = [(1.0, query.image), (query.alpha, query.added), (-query.alpha, query.subtracted)]
        terms = [weight * vector for weight, vector in weighted if vector is not None]
        return CosineScorer(direction(np.sum(terms, axis=0)))


class ImageOnly(Method):
    """Ranks by the cosine with the examples."""

    name = "image"
    purpose = "uses the example alone"
    needs = (Part.LIKE,)
    ignores = (Part.PLUS, Part.MINUS, Part.KEEP)
    needs_text_model = False
    advice_for_weak_edit = None  # no strength would help, since the words are ignored

    def scorer(self, query: Query, context: SearchContext) -> Scorer:
        return CosineScorer(direction(query.image))


class TextOnly(Method):
    """Ranks by the cosine with the plus words."""

    name = "text"
    purpose = "uses the added words alone"
    needs = (Part.PLUS,)
    ignores = (Part.LIKE, Part.UNLIKE, Part.MINUS, Part.KEEP)

    def scorer(self, query: Query, context: SearchContext) -> Scorer:
        return CosineScorer(direction(query.added))


# WeiCom (Psomas et al., 2024): the example and the words each vote with a percentile

_MIN_DEVIATION = 1e-12  # keeps a z-score finite when all images are the same


class WeiCom(Method):
    """Ranks by Φ(z_image) + Φ(z_text), where each cosine is standardised over the collection."""

    name = "weicom"
    purpose = "lets the example and the words vote"
    needs = (Part.LIKE, Part.PLUS)
    ignores = (Part.MINUS, Part.KEEP)

    def scorer(self, query: Query, context: SearchContext) -> Scorer:
        return _WeiComScorer([direction(query.image), direction(query.added)], context)


class _WeiComScorer(Scorer):
    is_smooth = True

    def __init__(self, points: list[Floats], context: SearchContext) -> None:
        self._points = points
        self._context = context

    def score(self, batch: EmbeddingBatch) -> Floats:
        from scipy.special import ndtr  # Φ, the standard normal distribution function

        return ndtr(self._z_scores(batch)).sum(axis=0)

    def _z_scores(self, batch: EmbeddingBatch) -> Floats:
        """Return (2, n) z-scores: over the batch itself, or for a selection over the collection's sample."""
        if batch.is_selection:
            stats = self._context.stats
            return batch.project(np.array([stats.standardize(point) for point in self._points]), stats.mean)
        cosines = np.stack([batch.cosines(point) for point in self._points]).astype(np.float64)
        centred = cosines - cosines.mean(axis=1, keepdims=True)
        return centred / np.maximum(centred.std(axis=1, keepdims=True), _MIN_DEVIATION)
