"""A classifier from words alone: zero-shot, then self-trained on the collection's unlabelled images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pliant._base.vectors import Floats
from pliant._search.concepts.classifier import AttributeClassifier, softmax
from pliant._search.concepts.stats import EmbeddingStats
from pliant._search.concepts.vocabulary import Vocabulary


@dataclass(frozen=True)
class SelfTrainingParameters:
    """The tuned numbers of `SelfTrainedZeroShot`, chosen on the development sets.

    Attributes
    ----------
    centring
        The share of a word's mean response that is taken off its logits, since some words are near every image.
    rounds
        How often the sample is labelled and the discriminant is fitted again.
    discriminant_weight, text_weight
        What the discriminant's logits and the text's logits count for in their sum.
    inverse_temperature
        Multiplies the final logits. Self-training makes them too sure, so it is below one.
    """

    centring: float = 0.7
    rounds: int = 4
    discriminant_weight: float = 0.5
    text_weight: float = 0.6
    inverse_temperature: float = 0.5


class SelfTrainedZeroShot(AttributeClassifier):
    """Learns what each word looks like in this collection, with no labels.

    The words' text vectors label a sample softly. A linear discriminant is fitted to those labels,
    and the two together label the sample again. A word so comes to mean what its images share.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        texts: Sequence[Floats],
        stats: EmbeddingStats,
        logit_scale: float,
        parameters: SelfTrainingParameters,
    ) -> None:
        """`texts` holds, for each factor, the (words, d) text vectors of its words."""
        super().__init__(vocabulary)
        fitted = [_self_train(factor_texts, stats, logit_scale, parameters) for factor_texts in texts]
        weights = np.concatenate([weights for weights, _ in fitted])
        offsets = np.concatenate([offsets for _, offsets in fitted])
        self._weights = parameters.inverse_temperature * weights
        # They were fitted to centred vectors, and are applied to plain ones.
        self._offsets = parameters.inverse_temperature * offsets - self._weights @ stats.mean

    def _classify(self, vectors: Floats) -> Floats:
        logits = self._weights @ vectors.T + self._offsets[:, None]
        return np.concatenate([softmax(logits[rows]) for rows in self.rows])


def zero_shot_logits(texts: Floats, stats: EmbeddingStats, logit_scale: float, centring: float = 0) -> Floats:
    """Return scale · t·(x − centring · μ) as (words, s), for text vectors t (words, d) and the s sampled images x."""
    mean_responses = (texts @ stats.mean)[:, None]
    return logit_scale * (texts @ stats.centred.T + (1 - centring) * mean_responses)


def _self_train(
    texts: Floats, stats: EmbeddingStats, logit_scale: float, parameters: SelfTrainingParameters
) -> tuple[Floats, Floats]:
    """Return weights W (words, d) and offsets b (words,) for one factor, whose logits are W(x − μ) + b."""
    text_weights = logit_scale * texts
    text_offsets = logit_scale * (1 - parameters.centring) * (texts @ stats.mean)
    logits = zero_shot_logits(texts, stats, logit_scale, parameters.centring)
    weights = text_weights
    offsets = text_offsets
    for _ in range(parameters.rounds):
        image_weights, image_offsets = _linear_discriminant(softmax(logits), stats)
        weights = parameters.discriminant_weight * image_weights + parameters.text_weight * text_weights
        offsets = parameters.discriminant_weight * image_offsets + parameters.text_weight * text_offsets
        logits = weights @ stats.centred.T + offsets[:, None]
    return weights, offsets


def _linear_discriminant(soft_labels: Floats, stats: EmbeddingStats) -> tuple[Floats, Floats]:
    """Fit linear discriminant analysis to soft labels (classes, s) of the centred sample.

    Return the weights M Σw⁻¹ (classes, d) and the offsets −½ diag(M Σw⁻¹ Mᵀ), where M holds the class means.

    The covariance within classes, Σw, is the total covariance less Mᵀ D M, where the diagonal D holds
    the classes' shares. With P the inverse of the total, Woodbury's identity gives
    M Σw⁻¹ = (I − M P Mᵀ D)⁻¹ M P, so no d × d matrix is inverted again.
    """
    sample = stats.centred
    sizes = soft_labels.sum(axis=1)
    # Each class gets one imaginary image at the collection's mean, so that an empty class has a mean.
    means = soft_labels @ sample / (sizes + 1)[:, None]
    shares = (sizes + 2) / len(sample)  # to first order, the 2 undoes that shrinkage in Mᵀ D M

    whitened_means = means @ stats.precision
    between = (whitened_means @ means.T) * shares
    weights = np.linalg.solve(np.eye(len(means), dtype=np.float32) - between, whitened_means)
    offsets = -np.sum(weights * means, axis=1) / 2
    return weights, offsets
