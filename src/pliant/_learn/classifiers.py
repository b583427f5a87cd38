"""Classifiers of a vocabulary's factors: from its words alone, or with a few labels too."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pliant._base.parallel import one_blas_thread
from pliant._base.vectors import Floats, Ints
from pliant._learn.stats import SAMPLE_SIZE, EmbeddingStats, Projection
from pliant._learn.vocabulary import Vocabulary
from pliant._store.vector_cache import digest

# e⁻⁴⁰ is as good as zero, and keeps the arithmetic clear of subnormal numbers, which are very slow.
MIN_LOG_ODDS = -40

_MAX_BLOCK_CELLS = 2**21  # logits that are held at once
_MAX_BLOCK_SIZE = 2_048  # images that are classified at once


class AttributeClassifier(ABC):
    """Classifies embeddings by each factor of a vocabulary.

    Attributes
    ----------
    vocabulary
        The factors and their words.
    rows
        For each factor, the rows of its words in the result of `probabilities`.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.rows: list[slice] = []
        start = 0
        for words in vocabulary.words:
            self.rows.append(slice(start, start + len(words)))
            start += len(words)

    def probabilities(self, vectors: Floats) -> Floats:
        """Return p(word | image) as (words, n), for vectors (n, d). The `rows` of each factor sum to one."""
        word_count = self.rows[-1].stop
        block_size = max(min(_MAX_BLOCK_CELLS // word_count, _MAX_BLOCK_SIZE), 1)
        table = np.empty((word_count, len(vectors)), np.float32)
        for start in range(0, len(vectors), block_size):
            block = vectors[start : start + block_size].astype(np.float32, copy=False)
            table[:, start : start + block_size] = self._classify(block)
        return table

    def classify_examples(self, examples: Floats) -> list[Floats]:
        """Return, for each factor, the probability of each word, averaged over some examples (m, d)."""
        mean = self.probabilities(examples).mean(axis=1)
        return [mean[rows] for rows in self.rows]

    @abstractmethod
    def _classify(self, vectors: Floats) -> Floats:
        """Return `probabilities` for one block of float32 vectors."""


def sigmoid(logits: Floats) -> Floats:
    """Return 1 / (1 + e⁻ˣ), in a form that cannot overflow."""
    return (1 + np.tanh(logits / 2)) / 2


def log_sum_exp(logits: Floats) -> Floats:
    """Return log Σ eˣ down each column of (classes, n) logits."""
    largest = logits.max(axis=0)
    return largest + np.log(np.exp(np.maximum(logits - largest, MIN_LOG_ODDS)).sum(axis=0))


def softmax(logits: Floats) -> Floats:
    """Return the softmax down each column of (classes, n) logits."""
    odds = np.exp(np.maximum(logits - logits.max(axis=0), MIN_LOG_ODDS))
    return odds / odds.sum(axis=0)


# A classifier from words alone: zero-shot, then self-trained on the collection's unlabelled images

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
        logits = self._infer(np.ascontiguousarray((vectors @ self._weights.T + offsets).T))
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


# A classifier from a vocabulary's words and a few labels
#
# The labels first correct the words' zero-shot logits, and learn how far to trust them. Self-training then starts from
# the corrected logits, and spreads each label to the unlabelled images that look like it.

_MAX_LABELLED = SAMPLE_SIZE  # images that the correction is fitted to
_SOLVER_OPTIONS = {"maxiter": 40, "ftol": 1e-5}


@dataclass(frozen=True)
class FewShotParameters:
    """The tuned numbers of `few_shot_classifier`.

    Attributes
    ----------
    dimensions, whitening
        Of the space in which the correction is linear, as for `Projection.whitened`.
    temperature
        Divides the zero-shot logits, which are too sure, while they are compared with the labels.
    trust_deviation, weight_variance, bias_variance
        Of the Gaussian priors on the correction's three kinds of parameter.
    self_training
        Of what follows the correction. It starts nearer the truth, so it needs fewer rounds.
    """

    dimensions: int = 256
    whitening: float = 0.5
    temperature: float = 2.0
    trust_deviation: float = 0.3
    weight_variance: float = 30.0
    bias_variance: float = 1.0
    self_training: SelfTrainingParameters = SelfTrainingParameters(rounds=4, text_weight=0.8)


class Labels(NamedTuple):
    """What is known of m images of a collection.

    Attributes
    ----------
    indices
        (m,) The images, the most valuable first. Of very many, the last teach only if they are in the sample.
    words
        (factors, m) The number of each one's word in each factor, or `UNKNOWN`.
    vectors
        (m, d) Their vectors, if any of them is not in the collection. Each of those has a negative index of its own.
    """

    indices: Ints
    words: Ints
    vectors: Floats | None = None

    @classmethod
    def from_elsewhere(cls, vectors: Floats, words: Ints) -> "Labels":
        return cls(-1 - np.arange(len(vectors)), words, vectors)

    @property
    def digest(self) -> int:
        return digest(self.indices, self.words, *([] if self.vectors is None else [self.vectors]))


def few_shot_classifier(
    vocabulary: Vocabulary,
    priors: Sequence[LinearLogits],
    labels: Labels,
    read_rows: Callable[[Ints], Floats],
    stats: EmbeddingStats,
    space: Projection,
    parameters: FewShotParameters,
) -> AttributeClassifier:
    """Return a classifier that starts from each factor's `priors`, and agrees with the labels as far as it can."""
    corrected = []
    for prior, words in zip(priors, labels.words, strict=True):
        labelled = np.flatnonzero(words != UNKNOWN)[:_MAX_LABELLED]
        vectors = read_rows(labels.indices[labelled]) if labels.vectors is None else labels.vectors[labelled]
        corrected.append(correct(prior, vectors - stats.mean, words[labelled], space, parameters))

    _, in_sample, in_labels = np.intersect1d(stats.indices, labels.indices, assume_unique=True, return_indices=True)
    known = np.full((len(priors), len(stats.indices)), UNKNOWN)
    known[:, in_sample] = labels.words[:, in_labels]
    return SelfTrainedZeroShot(vocabulary, LinearLogits.joined(corrected), stats, parameters.self_training, known)


def correct(
    prior: LinearLogits, centred: Floats, words: Ints, space: Projection, parameters: FewShotParameters
) -> LinearLogits:
    """Return one factor's logits, corrected by m centred vectors (m, d) and the numbers (m,) of their true words.

    This is the most probable multinomial logistic regression of the form

        p(word | x) = softmax(trust · prior(x) / temperature + W·space(x) + b),

    where trust is near one, and W and b are near zero, unless the labels say otherwise.
    """
    from scipy.optimize import minimize

    if not len(words):
        return prior
    prior_logits = prior.at(centred) / parameters.temperature
    truth = np.eye(len(prior_logits), dtype=np.float32)[:, words]

    # Each feature is scaled by its prior's standard deviation, so that the penalty is a plain sum of squares.
    basis = np.float32(parameters.weight_variance**0.5) * space.basis
    bias = np.float32(parameters.bias_variance**0.5)
    features = np.vstack([(centred @ basis).T, np.full(len(words), bias)])  # (k + 1, m)

    def unpack(point: Floats) -> tuple[np.float32, Floats]:
        trust = np.float32(1 + parameters.trust_deviation * point[0])
        return trust, point[1:].reshape(len(truth), -1).astype(np.float32)

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        trust, coefficients = unpack(point)
        logits = trust * prior_logits + coefficients @ features
        loss = float(log_sum_exp(logits).sum() - np.vdot(truth, logits))
        residuals = softmax(logits) - truth
        trust_gradient = parameters.trust_deviation * np.vdot(residuals, prior_logits)
        gradient = np.append(trust_gradient, residuals @ features.T)
        return loss + float(np.square(point).sum()) / 2, gradient + point

    start = np.zeros(1 + len(truth) * len(features))
    with one_blas_thread():
        solution = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=_SOLVER_OPTIONS)
    trust, coefficients = unpack(solution.x)
    trust = np.maximum(trust, 0)
    coefficients *= parameters.temperature
    return LinearLogits(
        weights=trust * prior.weights + coefficients[:, :-1] @ basis.T,
        offsets=trust * prior.offsets + coefficients[:, -1] * bias,
    )
