"""Fitting the weights that turn a sum of score terms into log-probabilities.

The probability of a candidate is the softmax, over all candidates, of Σ weight · term. The weights are fitted on
held-out images in two steps: the likelihood sets their ratios, and then temperature scaling sets their size.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pliant._base.vectors import Floats, Ints

MIN_IMAGES_FOR_TEMPERATURE = 50  # with fewer held-out images, their accuracy is too noisy to match
INVERSE_TEMPERATURE_BOUNDS = (0.25, 4.0)
LOG_RATIO_BOUNDS = (-15, 8)  # of log(weight / prior weight)

_MINIMIZE_OPTIONS = {"ftol": 1e-13, "gtol": 1e-7}  # tight, so that the order of the images hardly moves the result
_ROOT_TOLERANCE = 1e-8


@dataclass(frozen=True)
class HeldOutScores:
    """The scores of one cross-validation fold, from a model that was fitted without its images."""

    scores: Floats  # (terms, images, candidates)
    truth: Ints  # (images,), the index of each image's true candidate

    def weighted_sum(self, term_weights: Floats) -> Floats:
        """Return the (images, candidates) scores under these weights."""
        return np.tensordot(term_weights, self.scores, 1)


def fit_term_weights(folds: Sequence[HeldOutScores], prior_weights: Sequence[float]) -> Floats:
    """Return a positive weight for each term. With no held-out images, these are the prior weights."""
    folds = [fold for fold in folds if len(fold.truth)]
    term_weights = _map_weights(folds, prior_weights)
    if sum(len(fold.truth) for fold in folds) < MIN_IMAGES_FOR_TEMPERATURE:
        return term_weights
    return term_weights * inverse_temperature(folds, term_weights)


def _map_weights(folds: Sequence[HeldOutScores], prior_weights: Sequence[float]) -> Floats:
    """Return the weights of the greatest posterior probability.

    With r = log(weights / prior weights), they minimise ½‖r‖² − Σ log p(true candidate). The standard normal prior
    on r decides where images are few, and keeps the weights finite where every image is classified correctly.
    """
    from scipy import optimize, special

    def loss_and_gradient(log_ratios: Floats) -> tuple[float, Floats]:
        term_weights = np.multiply(prior_weights, np.exp(log_ratios))
        loss = log_ratios @ log_ratios / 2
        gradient = log_ratios.copy()
        for fold in folds:
            images = np.arange(len(fold.truth))
            log_probabilities = special.log_softmax(fold.weighted_sum(term_weights), axis=1)
            loss -= log_probabilities[images, fold.truth].sum()
            expected_terms = np.tensordot(fold.scores, np.exp(log_probabilities), 2)
            true_terms = fold.scores[:, images, fold.truth].sum(axis=1)
            gradient += term_weights * (expected_terms - true_terms)
        return float(loss), gradient

    result = optimize.minimize(
        loss_and_gradient,
        np.zeros(len(prior_weights)),
        jac=True,
        bounds=[LOG_RATIO_BOUNDS for _ in prior_weights],
        options=_MINIMIZE_OPTIONS,
    )
    return np.multiply(prior_weights, np.exp(result.x))


def inverse_temperature(folds: Sequence[HeldOutScores], term_weights: Floats) -> float:
    """Return the multiplier of the scores at which the best candidate's mean probability equals its accuracy.

    The likelihood alone leaves a model underconfident: a few wrong labels, far from their images, flatten every
    answer. The result is clipped to `INVERSE_TEMPERATURE_BOUNDS`.
    """
    from scipy import optimize, special

    fold_scores = [fold.weighted_sum(term_weights) for fold in folds]
    correct_by_fold = [scores.argmax(axis=1) == fold.truth for scores, fold in zip(fold_scores, folds, strict=True)]
    correct = np.concatenate(correct_by_fold)
    accuracy = (correct.sum() + 0.5) / (len(correct) + 1)  # under Jeffreys' prior, so that it is never 0 or 1

    def overconfidence(multiplier: float) -> float:
        confidences = [special.softmax(multiplier * scores, axis=1).max(axis=1) for scores in fold_scores]
        return float(np.concatenate(confidences).mean() - accuracy)

    lowest, highest = INVERSE_TEMPERATURE_BOUNDS
    if overconfidence(lowest) >= 0:
        return lowest
    if overconfidence(highest) <= 0:
        return highest
    return optimize.brentq(overconfidence, lowest, highest, xtol=_ROOT_TOLERANCE)
