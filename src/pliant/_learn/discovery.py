"""Finding a collection's factors: the few categories of the word list along which its images differ."""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from pliant._base.vectors import Floats
from pliant._learn.classifiers import (
    CENTRING,
    LinearLogits,
    SelfTrainedZeroShot,
    SelfTrainingParameters,
    softmax,
    zero_shot_logits,
)
from pliant._learn.stats import EmbeddingStats
from pliant._learn.vocabulary import Vocabulary
from pliant._learn.words import WordSpace

_MIN_INFORMATION = 1e-9  # nats; keeps a ratio defined when all images are the same
_MIN_VARIANCE = 1e-9  # likewise
_MIN_WORD_SHARE = 0.004  # a word is kept if its mean probability reaches this,
_CLEAR_PROBABILITY = 0.8  # or if its probability passes this
_MIN_CLEAR_IMAGES = 3  # for this many images


@dataclass(frozen=True)
class DiscoveryParameters:
    """The tuned numbers of `discover_factors`.

    Attributes
    ----------
    candidates
        How many of the most informative categories are considered.
    misfit_penalty
        For `relative_information`.
    max_factors, min_weight
        At most this many are chosen, and only while each adds this much.
    self_training
        Of the classifier of each category.
    """

    candidates: int = 10
    misfit_penalty: float = 0.0
    max_factors: int = 3
    min_weight: float = 0.08
    self_training: SelfTrainingParameters = SelfTrainingParameters(
        rounds=4, discriminant_weight=0.5, prior_weight=1, inverse_temperature=0.35
    )


@dataclass(frozen=True)
class Factor:
    """A category of the word list, with only the words that the collection responds to.

    Attributes
    ----------
    category
        Its number in the word list.
    weight
        What it tells about an image beyond the factors before it, as a share of what the first tells.
    texts
        (words, d) Its words' text vectors.
    classifier, sample
        The classifier among its words, and that classifier's (words, s) probabilities for the sample.
    """

    category: int
    weight: float
    texts: Floats
    classifier: SelfTrainedZeroShot
    sample: Floats

    @property
    def name(self) -> str:
        return self.classifier.vocabulary.factors[0]

    @property
    def words(self) -> tuple[str, ...]:
        return self.classifier.vocabulary.words[0]


def relative_information(words: WordSpace, logits: Floats, misfit_penalty: float) -> Floats:
    """Return each category's mutual information with the images, as a share of the best category's.

    `logits` is (words, s), for all listed words.
    I(word; image) is the mean over images of KL(p(w | x) ‖ p(w)). Any long list of words sorts images somehow,
    so a category is discounted by e^(−misfit_penalty · the logits by which its words fit worse than the best).
    """
    information = np.empty(len(words.rows))
    fit = np.empty(len(words.rows))
    for number, rows in enumerate(words.rows):
        fit[number] = logits[rows].max(axis=0).mean()
        posterior = softmax(logits[rows] - CENTRING * logits[rows].mean(axis=1, keepdims=True))
        marginal = posterior.mean(axis=1, keepdims=True)
        information[number] = np.mean(np.sum(posterior * np.log(posterior / marginal), axis=0))
    information = np.maximum(information, _MIN_INFORMATION) * np.exp(-misfit_penalty * (fit.max() - fit))
    return information / information.max()


def discover_factors(
    words: WordSpace,
    stats: EmbeddingStats,
    logit_scale: float,
    information: Floats,
    parameters: DiscoveryParameters,
) -> list[Factor]:
    """Choose categories one at a time, each for the most information that those before it do not explain.

    Over photos of clothes, "occupation" is informative, but only repeats "clothing". "colour" does not.
    """
    candidates = np.argsort(-information, kind="stable")[: parameters.candidates].tolist()
    fit = cache(partial(fit_category, words, stats, logit_scale, parameters))
    factors: list[Factor] = []
    while candidates and len(factors) < parameters.max_factors:
        best: Factor | None = None
        for number in candidates:
            weight = float(information[number])
            if weight < parameters.min_weight or (best is not None and weight <= best.weight):
                break  # a weight is at most the information, so no later candidate need be fitted
            if factors:
                weight *= 1 - explained_share(fit(number).sample, np.concatenate([one.sample for one in factors]))
            if best is None or weight > best.weight:
                best = replace(fit(number), weight=weight)
        if best is None or best.weight < parameters.min_weight:
            break
        factors.append(best)
        candidates.remove(best.category)
    return factors


def fit_category(
    words: WordSpace, stats: EmbeddingStats, logit_scale: float, parameters: DiscoveryParameters, number: int
) -> Factor:
    """Return a category as a factor, with a weight of zero."""
    category = words.categories[number]
    all_texts = words.texts[words.rows[number]]
    kept = _responsive_words(softmax(zero_shot_logits(all_texts, stats, logit_scale, CENTRING)))
    texts = all_texts[kept]
    vocabulary = Vocabulary((category.name,), (tuple(np.array(category.words)[kept].tolist()),))
    prior = LinearLogits.of_texts(texts, stats, logit_scale)
    classifier = SelfTrainedZeroShot(vocabulary, prior, stats, parameters.self_training)
    return Factor(number, 0, texts, classifier, softmax(classifier.sample_logits))


def explained_share(targets: Floats, predictors: Floats) -> float:
    """Return R²: the share of the variance of targets (m, s) that a ridge regression on predictors (p, s) explains."""
    targets = targets - targets.mean(axis=1, keepdims=True)
    predictors = predictors - predictors.mean(axis=1, keepdims=True)
    gram = predictors @ predictors.T + np.eye(len(predictors), dtype=np.float32)
    residuals = targets - np.linalg.solve(gram, predictors @ targets.T).T @ predictors
    return 1 - float(np.sum(residuals**2) + _MIN_VARIANCE) / float(np.sum(targets**2) + _MIN_VARIANCE)


def _responsive_words(posterior: Floats) -> NDArray[np.bool_]:
    """Return which words of a (words, s) posterior the collection responds to. At least two are kept."""
    shares = posterior.mean(axis=1)
    is_common = shares >= min(_MIN_WORD_SHARE, np.sort(shares)[-2:].min())
    return is_common | (np.sum(posterior > _CLEAR_PROBABILITY, axis=1) >= _MIN_CLEAR_IMAGES)
