"""Reading images: for each factor, the probability of each of its words."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from pliant._base.vectors import Floats
from pliant._search.concepts.stats import Spread
from pliant._search.concepts.vocabulary import Vocabulary

if TYPE_CHECKING:
    from pliant._compose.model import Model

CENTRING = 0.7  # the share of a word's mean response that is taken off, since some words are near every image

_ROUNDS = 4
_IMAGE_TRUST, _TEXT_TRUST = 0.5, 0.6
_COSINE_SCALE = 100  # for composers that score by cosine
_MOST_COMBINATIONS = 1024
_CELLS = 2**21


class Reading(ABC):
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        ends = list(accumulate(map(len, vocabulary.words)))
        self.rows = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    def probabilities(self, vectors: Floats) -> Floats:
        """(words, n). The `rows` of each factor sum to one."""
        table = np.empty((self.rows[-1].stop, len(vectors)), np.float32)
        for start in range(0, len(vectors), step := max(_CELLS // max(len(table), _MOST_COMBINATIONS), 1)):
            table[:, start : start + step] = self._read(vectors[start : start + step].astype(np.float32, copy=False))
        return table

    @abstractmethod
    def _read(self, vectors: Floats) -> Floats: ...


class TextReading(Reading):
    """From words alone. Their text vectors label the sample softly, a linear discriminant is fitted to those
    labels, and the two together label it again. So a word comes to mean what its images have in common.
    """

    def __init__(
        self, vocabulary: Vocabulary, texts: Sequence[Floats], spread: Spread, scale: float, sharpness: float
    ) -> None:
        super().__init__(vocabulary)
        weights, offsets = zip(*(_self_trained(words, spread, scale) for words in texts), strict=True)
        self._weights = sharpness * np.concatenate(weights)
        self._offsets = sharpness * np.concatenate(offsets) - self._weights @ spread.mean

    def _read(self, vectors: Floats) -> Floats:
        logits = self._weights @ vectors.T + self._offsets[:, None]
        return np.concatenate([softmax(logits[rows]) for rows in self.rows])


class ComposerReading(Reading):
    """A composer's posterior over combinations, with the collection's own frequencies as the prior."""

    def __init__(self, model: "Model", spread: Spread) -> None:
        from pliant._compose.design import MAX_COMBINATIONS, distinct, one_hot
        from pliant._compose.ranking import top_k

        super().__init__(Vocabulary(model.design.factors, model.design.primitives))
        sample, codes = spread.centred + spread.mean, model.limited_to
        if codes is None:
            codes = model.design.product() if model.design.size <= MAX_COMBINATIONS else model.seen
        if len(codes) > _MOST_COMBINATIONS:  # keep those that images here are likeliest to be, and one for each word
            best = top_k(model, sample, codes, 3)[0].indices
            votes = np.bincount(best.ravel(), np.tile([4, 2, 1], len(best)), len(codes))
            order = codes[np.argsort(-votes, kind="stable")]
            firsts = np.unique(order, return_index=True)[1] // codes.shape[1]
            codes = distinct(np.concatenate([order[:_MOST_COMBINATIONS], order[firsts]]))[0]
        weights, offsets = model.scorer(codes)
        self._weights = weights if offsets is not None else _COSINE_SCALE * weights
        self._offsets = np.zeros(len(codes), np.float32) if offsets is None else offsets
        self._holders = one_hot(codes, len(model.design.names)).T.tocsr()
        self._offsets = self._offsets + np.log1p(self._posterior(sample).sum(axis=1))

    def _posterior(self, vectors: Floats) -> Floats:
        return softmax(self._weights @ vectors.T + self._offsets[:, None])

    def _read(self, vectors: Floats) -> Floats:
        return self._holders @ self._posterior(vectors)


def softmax(logits: Floats) -> Floats:
    """Down each column. The floor keeps the arithmetic clear of subnormal numbers, which are very slow."""
    odds = np.exp(np.maximum(logits - logits.max(axis=0), -40))
    return odds / odds.sum(axis=0)


def text_logits(texts: Floats, spread: Spread, scale: float, centring: float = CENTRING) -> Floats:
    """(words, sample)."""
    return scale * (texts @ spread.centred.T + (1 - centring) * (texts @ spread.mean)[:, None])


def _self_trained(texts: Floats, spread: Spread, scale: float) -> tuple[Floats, Floats]:
    """Weights and offsets that give the logits of centred vectors."""
    sample, logits = spread.centred, text_logits(texts, spread, scale)
    text_weights, text_offsets = scale * texts, scale * (1 - CENTRING) * (texts @ spread.mean)
    for _ in range(_ROUNDS):
        shares = softmax(logits)
        sizes = shares.sum(axis=1)
        means = shares @ sample / (sizes + 1)[:, None]
        # The covariance within words is the total less that between them, so Woodbury's identity inverts it.
        whitened = means @ spread.precision
        between = (whitened @ means.T) * ((sizes + 2) / len(sample))
        whitened = np.linalg.solve(np.eye(len(means), dtype=np.float32) - between, whitened)
        weights = _IMAGE_TRUST * whitened + _TEXT_TRUST * text_weights
        offsets = _TEXT_TRUST * text_offsets - _IMAGE_TRUST * np.sum(whitened * means, axis=1) / 2
        logits = weights @ sample.T + offsets[:, None]
    return weights, offsets
