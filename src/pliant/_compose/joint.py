"""`joint`: all ideal words from one regression, and scores under the noise that images really have.

A slice mean is confounded: if most jeans are blue, "blue" comes to mean jeans. Ridge regression of
the images on their factors is not. Candidates are then compared by Mahalanobis distance under the
covariance within combinations, which discounts pose, light and background.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from pliant._base.vectors import Floats, Ints
from pliant._compose.design import one_hot, sums_by
from pliant._compose.model import Model
from pliant._compose.settings import Settings
from pliant._compose.training import Prompts, Training


@dataclass(frozen=True)
class Joint(Model):
    words: Floats  # (primitives, d)
    weighted_words: Floats  # Σ⁻¹·words
    prompt_codes: Ints  # no rows without a prior
    prompt_vectors: Floats

    @classmethod
    def fit(cls, data: Training, settings: Settings) -> Self:
        count, dim = data.vectors.shape
        means = sums_by(data.group, len(data.observed), data.shares(None), data.vectors)
        context = data.counts @ means / count
        design = one_hot(data.observed, len(data.design.names)).astype(np.float64)
        counted = design.T.multiply(data.counts).tocsr()
        gram = (counted @ design).toarray() + settings.ridge * np.eye(design.shape[1])
        words = linalg.solve(gram, counted @ (means - context), assume_a="pos")

        # With too few repeats to show the noise, the regression's residuals stand in for it.
        repeats = count - len(means) >= len(means)
        centres = means if repeats else context + design @ words
        scatter = np.zeros((dim, dim))
        for start in range(0, count, 4096):
            residuals = data.vectors[start : start + 4096] - centres[data.group[start : start + 4096]]
            scatter += residuals.T @ residuals
        covariance = scatter / (count - len(means) if repeats else count)
        covariance += max(np.trace(covariance) / dim, settings.epsilon) * np.eye(dim)
        weighted = linalg.solve(covariance, words.T, assume_a="pos").T
        prompts = data.prompts or Prompts(data.codes[:0], np.empty((0, dim), np.float32))
        return cls(data.design, settings, data.seen, context, words, weighted, prompts.codes, prompts.vectors)

    def compose(self, codes: Ints) -> Floats:
        return one_hot(codes, len(self.words)) @ self.words.astype(np.float32) + self.context.astype(np.float32)

    def scorer(self, codes: Ints) -> tuple[Floats, Floats]:
        """−½ the squared distance, less the part that depends on the image alone, plus the weighted prompt cosine."""
        products, at_context = self.weighted_words @ self.words.T, self.weighted_words @ self.context
        offsets = -at_context[codes].sum(axis=1) - products[codes[:, :, None], codes[:, None, :]].sum(axis=(1, 2)) / 2
        weights = one_hot(codes, len(self.words)) @ self.weighted_words.astype(np.float32)
        if len(self.prompt_codes):
            weights += self.settings.prompt_weight * Prompts(self.prompt_codes, self.prompt_vectors).of(
                codes, self.design
            )
        return weights, offsets.astype(np.float32)
