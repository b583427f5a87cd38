"""What every attribute classifier offers: for each factor, the probability of each of its words."""

from abc import ABC, abstractmethod

import numpy as np

from pliant._base.vectors import Floats
from pliant._search.concepts.vocabulary import Vocabulary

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
