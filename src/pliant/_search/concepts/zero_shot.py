"""A classifier from words alone: zero-shot, then self-trained on the collection's unlabelled images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._search.concepts.classifier import AttributeClassifier, softmax
from pliant._search.concepts.stats import EmbeddingStats
from pliant._search.concepts.vocabulary import Vocabulary

CENTRING = 0.7  # the share of a word's mean response that is taken off its logits, since some words are near everything
UNKNOWN = -1  # in place of a word's number, for an image that has no label

_RIDGE = 2  # imaginary images of each word at the collection's mean, so that a word with no image has an effect of zero
_MIN_SHARE = 2e-3  # is added to each word's share of the collection, so that a rare word is not lost
_SWEEPS = 3  # through the factors, for each to settle given the others


@dataclass(frozen=True)
class SelfTrainingParameters:
    """The tuned numbers of `SelfTrainedZeroShot`.

    Attributes
    ----------
    rounds
        How often the sample is labelled and the discriminant is fitted again.
    discriminant_weight, text_weight
        What the discriminant's logits and the text's logits count for in their sum.
    prior_weight
        What the log of each word's share of the collection counts for. At one, as in a Gaussian mixture, a word
        that the collection lacks dies out, and near-synonyms merge. That suits words that nobody chose.
    inverse_temperature
        Multiplies the final logits. Self-training makes them too sure, so it is below one.
    """

    rounds: int = 8
    discriminant_weight: float = 1.0
    text_weight: float = 0.6
    prior_weight: float = 0.0
    inverse_temperature: float = 0.3


class LinearLogits(NamedTuple):
    """A logit for each word, as ``weights @ (x − μ) + offsets``. The shapes are (words, d) and (words,)."""

    weights: Floats
    offsets: Floats

    @classmethod
    def of_texts(cls, texts: Floats, stats: EmbeddingStats, logit_scale: float) -> "LinearLogits":
        """Return the `zero_shot_logits` of text vectors (words, d), with the usual `CENTRING`."""
        return cls(logit_scale * texts, logit_scale * (1 - CENTRING) * (texts @ stats.mean))

    @classmethod
    def joined(cls, parts: Sequence["LinearLogits"]) -> "LinearLogits":
        """Return the logits of several sets of words, one set after another."""
        return cls(np.concatenate([part.weights for part in parts]), np.concatenate([part.offsets for part in parts]))

    def at(self, centred: Floats) -> Floats:
        """Return the logits (words, n) of some vectors (n, d), from which μ has been subtracted."""
        return self.weights @ centred.T + self.offsets[:, None]


class SelfTrainedZeroShot(AttributeClassifier):
    """Learns what each word looks like in this collection, with no labels.

    The words' text vectors label a sample softly. A linear discriminant is fitted to those labels,
    and the two together label the sample again. A word so comes to mean what its images share.

    The discriminant takes an image to be μ + Σ_factors effect(word) + Gaussian noise. All effects come from
    one regression, so "blue" does not come to mean jeans where most jeans are blue. An image's words are
    then inferred factor by factor, each with the other factors' expected effects taken out (mean field).
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        prior: LinearLogits,
        stats: EmbeddingStats,
        parameters: SelfTrainingParameters,
        known: Ints | None = None,
    ) -> None:
        """`prior` has the text's logits. `known` (factors, s) has any true labels of the sample, which are kept."""
        super().__init__(vocabulary)
        self._parameters = parameters
        self._mean = stats.mean
        self._prior = prior

        logits = prior.at(stats.centred)
        for _ in range(parameters.rounds):
            labels = self._softmax_by_factor(logits)
            if known is not None:
                self._overrule(labels, known)
            self._fit(labels, stats)
            logits = self._infer(self._weights @ stats.centred.T + self._offsets[:, None])
        self.sample_logits: Floats = parameters.inverse_temperature * logits

    def _classify(self, vectors: Floats) -> Floats:
        offsets = self._offsets - self._weights @ self._mean
        logits = self._infer(self._weights @ vectors.T + offsets[:, None])
        return self._softmax_by_factor(self._parameters.inverse_temperature * logits)

    def _overrule(self, labels: Floats, known: Ints) -> None:
        """Put the true labels (factors, s) in place of the soft ones (words, s), wherever they are known."""
        for rows, words in zip(self.rows, known, strict=True):
            (images,) = np.nonzero(words != UNKNOWN)
            labels[rows, images] = 0
            labels[rows.start + words[images], images] = 1

    def _fit(self, labels: Floats, stats: EmbeddingStats) -> None:
        """Fit the discriminant to soft labels H (words, s) of the centred sample X.

        The effects are M = (H̃H̃ᵀ + ridge·I)⁻¹ H̃X, where H̃ is H less its mean. The noise's covariance Σw is the
        total covariance less MᵀBM, where B is the covariance of H. With P the inverse of the total, Woodbury's
        identity gives M Σw⁻¹ = (I − M P Mᵀ B)⁻¹ M P, so no d × d matrix is inverted again.
        """
        self._shares = labels.mean(axis=1)
        centred_labels = labels - self._shares[:, None]
        gram = centred_labels @ centred_labels.T
        identity = np.eye(len(gram), dtype=np.float32)
        effects = np.linalg.solve(gram + _RIDGE * identity, centred_labels @ stats.centred)

        between = (gram + 2 * _RIDGE * identity) / labels.shape[1]  # to first order, this undoes the ridge in MᵀBM
        whitened = effects @ stats.precision
        discriminant = np.linalg.solve(identity - whitened @ effects.T @ between, whitened)
        discriminant *= self._parameters.discriminant_weight

        # products[i, j] is how far the presence of word j raises the logit of word i.
        products = discriminant @ effects.T
        offsets = -np.diag(products) / 2
        for rows in self.rows:
            offsets[rows] += products[rows, rows] @ self._shares[rows]
            products[rows, rows] = 0
        offsets += self._parameters.prior_weight * np.log(self._shares + _MIN_SHARE)
        self._coupling = products
        self._weights = discriminant + self._parameters.text_weight * self._prior.weights
        self._offsets = offsets + self._parameters.text_weight * self._prior.offsets

    def _infer(self, linear_logits: Floats) -> Floats:
        """Return logits (words, n) from which the other factors' expected effects are taken out."""
        if len(self.rows) == 1:
            return linear_logits
        logits = linear_logits.copy()
        deviations = np.zeros_like(logits)  # of each word's probability from its share of the collection
        for _ in range(_SWEEPS):
            for rows in self.rows:
                logits[rows] = linear_logits[rows] - self._coupling[rows] @ deviations
                deviations[rows] = softmax(logits[rows]) - self._shares[rows, None]
        return logits

    def _softmax_by_factor(self, logits: Floats) -> Floats:
        return np.concatenate([softmax(logits[rows]) for rows in self.rows])


def zero_shot_logits(texts: Floats, stats: EmbeddingStats, logit_scale: float, centring: float = 0) -> Floats:
    """Return scale · t·(x − centring · μ) as (words, s), for text vectors t (words, d) and the s sampled images x."""
    mean_responses = (texts @ stats.mean)[:, None]
    return logit_scale * (texts @ stats.centred.T + (1 - centring) * mean_responses)
