"""`joint`: all ideal words from one regression, and scores under the noise that images really have.

A slice mean is confounded: if most jeans are blue, "blue" comes to mean jeans. Ridge regression of
the images on their factors is not. Candidates are then compared by Mahalanobis distance
under the covariance of the residuals, which discounts pose, light and background.

How far to trust that distance, and the prompts beside it, is a few numbers. They are found by
cross-validation on the training images, which makes the scores log-probabilities up to a constant.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from pliant._base.vectors import Floats, Ints
from pliant._compose.design import groups, one_hot, places_in, sums_by
from pliant._compose.model import Model
from pliant._compose.settings import Settings
from pliant._compose.term_weights import HeldOutScores, fit_term_weights
from pliant._compose.training import Prompts, Training

SHRINKAGE = 1.5  # mean eigenvalues added to the covariance
PRIOR_TERM_WEIGHTS = (0.2, 20.0, 40.0)  # in each of the terms, until the data show otherwise

_FOLDS = 5
_MOST_QUIZZED = 400  # images of one fold
_MOST_CANDIDATES = 2048


@dataclass(frozen=True)
class Joint(Model):
    words: Floats  # (primitives, d)
    weighted_words: Floats  # Σ⁻¹·words
    prompt_codes: Ints  # no rows without a prior
    prompt_vectors: Floats
    term_weights: Floats  # the factor on each of the terms

    @classmethod
    def fit(cls, data: Training, settings: Settings) -> Self:
        gram = _gram(data.vectors)
        model = cls._regress(data, settings, gram)
        quizzes = []
        for held in _folds(data, model.context):
            rest = Training(data.design, data.vectors[~held], data.codes[~held], data.prompts)
            quizzes.append(cls._regress(rest, settings, gram - _gram(data.vectors[held]))._quiz(data, held))
        term_weights = fit_term_weights(
            quizzes, PRIOR_TERM_WEIGHTS if len(model.prompt_codes) else PRIOR_TERM_WEIGHTS[:1]
        )
        if len(term_weights) > 1 and not isinstance(settings.prompt_weight, str):
            term_weights[1:] *= term_weights[0] * settings.prompt_weight / term_weights[1:].sum()
        return replace(model, term_weights=term_weights)

    def compose(self, codes: Ints) -> Floats:
        return one_hot(codes, len(self.words)) @ self.words.astype(np.float32) + self.context.astype(np.float32)

    def scorer(self, codes: Ints) -> tuple[Floats, Floats]:
        weights, offsets = 0.0, 0.0
        for term_weights, (own_weights, own_offsets) in zip(
            self.term_weights.tolist(), self._terms(codes), strict=True
        ):
            weights, offsets = weights + term_weights * own_weights, offsets + term_weights * own_offsets
        return np.asarray(weights, np.float32), np.asarray(offsets, np.float32)

    def _terms(self, codes: Ints) -> Iterator[tuple[Floats, Floats]]:
        """−½ the squared distance, less the part that depends on the image alone; the prompt's cosine; and
        that cosine less the context's, which is the better one where some prompts are near every image.
        """
        products, at_context = self.weighted_words @ self.words.T, self.weighted_words @ self.context
        offsets = -at_context[codes].sum(axis=1) - products[codes[:, :, None], codes[:, None, :]].sum(axis=(1, 2)) / 2
        yield one_hot(codes, len(self.words)) @ self.weighted_words.astype(np.float32), offsets
        if len(self.prompt_codes):
            prompts = Prompts(self.prompt_codes, self.prompt_vectors).of(codes, self.design)
            yield prompts, np.zeros(len(codes))
            yield prompts, -prompts @ self.context

    @classmethod
    def _regress(cls, data: Training, settings: Settings, gram: Floats) -> Self:
        count, dim = data.vectors.shape
        means = sums_by(data.group, len(data.observed), data.shares(None), data.vectors)
        context = data.counts @ means / count
        design = one_hot(data.observed, len(data.design.names)).astype(np.float64)
        weighted = design.T.multiply(data.counts).tocsr()
        normal = (weighted @ design).toarray() + settings.ridge * np.eye(design.shape[1])
        words = linalg.solve(normal, weighted @ (means - context), assume_a="pos")
        root = np.sqrt(data.counts)[:, None]
        covariance = (gram - _gram(root * means) + _gram(root * (means - context - design @ words))) / count
        covariance += max(SHRINKAGE * np.trace(covariance) / dim, settings.epsilon) * np.eye(dim)
        whitened = linalg.solve(covariance, words.T, assume_a="pos").T
        prompts = data.prompts or Prompts(data.codes[:0], np.empty((0, dim), np.float32))
        return cls(
            data.design, settings, data.seen, context, words, whitened, prompts.codes, prompts.vectors, np.ones(1)
        )

    def _quiz(self, data: Training, held: NDArray[np.bool_]) -> HeldOutScores:
        """How this model scores the held-out images whose primitives it has met."""
        candidates = self.limited_to
        if candidates is None:
            candidates = data.design.product() if data.design.size <= _MOST_CANDIDATES else data.observed
        rows = np.flatnonzero(held & np.isin(data.codes, self.seen).all(axis=1))
        rows = rows[:: len(rows) // _MOST_QUIZZED + 1]
        truth = places_in(candidates, data.codes[rows])
        rows, truth = rows[truth >= 0], truth[truth >= 0]
        kept = np.union1d(truth, np.arange(0, len(candidates), (len(candidates) - 1) // _MOST_CANDIDATES + 1))
        scores = [data.vectors[rows] @ weights.T + offsets for weights, offsets in self._terms(candidates[kept])]
        return HeldOutScores(np.stack(scores), np.searchsorted(kept, truth))


def _gram(rows: Floats) -> Floats:
    gram = np.zeros((rows.shape[1],) * 2)
    for start in range(0, len(rows), 4096):
        block = rows[start : start + 4096].astype(np.float64)
        gram += block.T @ block
    return gram


def _folds(data: Training, context: Floats) -> Iterator[NDArray[np.bool_]]:
    """Every other combination is held out whole, as an unseen one would be, and the rest image by image.

    Images are dealt by their nearness to the context, so that the order of the rows does not matter.
    """
    fold, nearness = data.group // 2, data.vectors @ context
    for place, rows in groups(data.group):
        if place % 2:
            fold[rows[np.argsort(nearness[rows], kind="stable")]] += np.arange(len(rows))
    for number in range(_FOLDS):
        held = fold % _FOLDS == number
        if held.any() and not held.all():
            yield held
