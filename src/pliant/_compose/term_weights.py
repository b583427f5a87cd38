"""The factors that turn sums of scores into log-probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pliant._base.vectors import Floats, Ints

_ENOUGH = 50  # held-out images, to tell an accuracy


@dataclass(frozen=True)
class HeldOutScores:
    scores: Floats  # (kinds of score, held-out images, candidates)
    truth: Ints  # each image's place among the candidates


def fit_term_weights(quizzes: Sequence[HeldOutScores], usual: Sequence[float]) -> Floats:
    """A positive factor for each kind of score. Likelihood sets their ratio, and accuracy their size."""
    quizzes = [quiz for quiz in quizzes if len(quiz.truth)]
    term_weights = _likeliest(quizzes, usual)
    return (
        term_weights * inverse_temperature(quizzes, term_weights)
        if sum(len(quiz.truth) for quiz in quizzes) >= _ENOUGH
        else term_weights
    )


def _likeliest(quizzes: Sequence[HeldOutScores], usual: Sequence[float]) -> Floats:
    """The logarithm of each factor has a standard normal prior around the usual one, which decides where
    images are few, and keeps the factors finite where every image is right.
    """
    from scipy import optimize, special

    def loss(shift: Floats) -> tuple[float, Floats]:
        term_weights = np.multiply(usual, np.exp(shift))
        value, slope = shift @ shift / 2, shift.copy()
        for quiz in quizzes:
            each = np.arange(len(quiz.truth))
            logs = special.log_softmax(np.tensordot(term_weights, quiz.scores, 1), axis=1)
            value -= logs[each, quiz.truth].sum()
            expected = np.tensordot(quiz.scores, np.exp(logs), 2)
            slope += term_weights * (expected - quiz.scores[:, each, quiz.truth].sum(axis=1))
        return float(value), slope

    bounds, options = [(-15, 8)] * len(usual), {"ftol": 1e-13, "gtol": 1e-7}
    found = optimize.minimize(loss, np.zeros(len(usual)), jac=True, bounds=bounds, options=options)
    return np.multiply(usual, np.exp(found.x))


def inverse_temperature(quizzes: Sequence[HeldOutScores], term_weights: Floats) -> float:
    """The factor, from ¼ to 4, at which the best candidate's mean probability is the share that it is right.

    Likelihood alone is too timid: a few wrong labels, far from their images, flatten every answer.
    """
    from scipy import optimize, special

    sums = [np.tensordot(term_weights, quiz.scores, 1) for quiz in quizzes]
    right = np.concatenate([scores.argmax(axis=1) == quiz.truth for scores, quiz in zip(sums, quizzes, strict=True)])

    def excess(factor: float) -> float:
        best = np.concatenate([special.softmax(factor * scores, axis=1).max(axis=1) for scores in sums])
        return float(best.mean() - (right.sum() + 0.5) / (len(right) + 1))

    return 0.25 if excess(0.25) >= 0 else 4 if excess(4) <= 0 else optimize.brentq(excess, 0.25, 4, xtol=1e-8)
