"""Log-probabilities of "shows this" and "is one of these". Their sum is a soft "and": no term makes up for another."""

import numpy as np

from pliant._base.vectors import Floats
from pliant._search.concepts.classifier import MIN_LOG_ODDS

_MAX_LIKELY_WORDS = 12
_MIN_RELATIVE_WEIGHT = 0.01


def log_sigmoid(logits: Floats) -> Floats:
    """Return log σ(x), a soft min(x, 0), in the shape of `logits`."""
    # `log1p` takes several times as long as `log`, and its last digits do not matter in a sum of such terms.
    return np.minimum(logits, 0) - np.log(1 + np.exp(np.maximum(-np.abs(logits), MIN_LOG_ODDS)))


def mixture(probabilities: Floats, weights: Floats) -> Floats:
    """Return ``weights @ probabilities``: (words,) and (words, n) to (n,). Every word with a weight counts.

    A few words are added row by row, which spares reading the other rows.
    """
    if np.count_nonzero(weights) > _MAX_LIKELY_WORDS:
        return weights @ probabilities
    total = np.zeros(probabilities.shape[1], np.float32)
    for word in np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist():
        total += np.float32(weights[word]) * probabilities[word]
    return total


def without_unlikely(weights: Floats) -> Floats:
    """Return estimated weights (words,) with all but the largest few set to zero, so that their `mixture` is fast.

    This is for what a classifier has guessed. Weights that the user gave are never cut.
    """
    largest = np.argsort(-weights, kind="stable")[:_MAX_LIKELY_WORDS]
    likely = largest[weights[largest] >= _MIN_RELATIVE_WEIGHT * weights.max()]
    kept = np.zeros_like(weights)
    kept[likely] = weights[likely]
    return kept
