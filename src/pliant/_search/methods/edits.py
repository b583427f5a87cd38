"""What the methods that edit an example share: soft logic, marks, explanations, and the form of their score."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pliant._base.vectors import Floats
from pliant._learn.classifiers import MIN_LOG_ODDS
from pliant._learn.context import EmbeddingBatch, SearchContext
from pliant._search.methods.base import Feature, Features, Scorer
from pliant._search.query import Query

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


# Relevance feedback: learning from hits that the user has marked as good or bad

_BLOCK_SIZE = 8_192  # images that are compared with the marks at once


@dataclass(frozen=True)
class MarkParameters:
    """The tuned numbers of `Marks`.

    Attributes
    ----------
    good_quantile, good_margin
        An example is a good mark if its score for the change is within `good_margin` of this quantile of the sample's.
    noise
        The ridge of the regression. The smaller it is, the more closely the marks are fitted.
    weight
        The score for being just like a good mark.
    """

    good_quantile: float = 0.97
    good_margin: float = 3.0
    noise: float = 0.3
    weight: float = 7.5


class Marks:
    """Kernel ridge regression of +1 for the good marks and −1 for the bad, with a Gaussian kernel on profiles.

    Marks that look alike and disagree cancel where they agree, so what remains is what tells them apart.
    """

    def __init__(self, profiles: Floats, is_good: NDArray[np.bool_], parameters: MarkParameters) -> None:
        """`profiles` (k, marks) are those of the marked images, and `is_good` is (marks,)."""
        self._marked = profiles
        gram = _gaussian_kernel(profiles, profiles) + parameters.noise * np.eye(len(is_good))
        self._coefficients = (parameters.weight * np.linalg.solve(gram, np.where(is_good, 1, -1))).astype(np.float32)

    def score(self, profiles: Floats) -> Floats:
        """Return the regression's value (n,) for the profiles (k, n) of some images, times its weight."""
        scores = np.empty(profiles.shape[1], np.float32)
        for start in range(0, len(scores), _BLOCK_SIZE):
            block = slice(start, start + _BLOCK_SIZE)
            scores[block] = self._coefficients @ _gaussian_kernel(self._marked, profiles[:, block])
        return scores


def _gaussian_kernel(first: Floats, second: Floats) -> Floats:
    """Return e^(−|a − b|² / 2) as (m, n), for the columns a of `first` (k, m) and b of `second` (k, n)."""
    exponents = first.T @ second
    exponents -= np.einsum("km,km->m", first, first)[:, None] / 2
    exponents -= np.einsum("kn,kn->n", second, second) / 2
    return np.exp(np.maximum(exponents, MIN_LOG_ODDS))


# Telling the user how the example was classified, and what an edit changes and keeps


class Prediction(NamedTuple):
    """The example's word in one factor."""

    word: str
    probability: float


class Change(NamedTuple):
    """The words that an edit takes away from one factor, and those that it adds. Either may be empty."""

    old: str
    new: str


def explain(
    predictions: Mapping[str, Prediction], changes: Mapping[str, Change], kept: Sequence[str]
) -> dict[str, Any]:
    """Return the content of `Hits.explanation`. All three arguments go by the names of factors.

    `predictions` holds only those that are likely to be right. Of any other factor, no word is named.
    """
    changed = []
    clauses = []
    for factor, change in changes.items():
        old = change.old or (predictions[factor].word if factor in predictions else "")
        changed.append({"factor": factor, "from": old, "to": change.new or None})
        start = f" from {old}" if old else ""
        clauses.append(f"{factor}{start} to {change.new or 'anything else'}")
    kept_words = {factor: predictions[factor].word for factor in kept if factor in predictions}
    read_as = {factor: one._asdict() for factor, one in predictions.items() if factor in changes or factor in kept}

    sentences = []
    if read_as:
        sentences.append("Read the example as " + ", ".join(f"{read_as[name]['word']} ({name})" for name in read_as))
    sentences.append("Changed " + ", and ".join(clauses))
    if kept_words:
        sentences.append("Kept " + ", ".join(kept_words.values()))
    return {"read_as": read_as, "changed": changed, "kept": kept_words, "text": ". ".join(sentences) + "."}


# The score of an edit


class EditScorer(Scorer):
    """score(x) = strength · change(x) + keep(x) + marks(x). A query with no example has nothing to keep.

    A counter-example is a bad mark. Among several examples, one that already has the change is a
    good mark. If all the examples are good marks, they too have nothing to keep.
    """

    mark_parameters = MarkParameters()

    def __init__(self, query: Query, context: SearchContext) -> None:
        self.query = query
        self.context = context

    @abstractmethod
    def change(self, batch: EmbeddingBatch) -> list[Floats]:
        """Return terms (n,) whose sum is, roughly, the log-probability of the plus words without the minus words."""

    @abstractmethod
    def keep(self, batch: EmbeddingBatch) -> list[Floats]:
        """Return terms (n,) whose sum is, roughly, the log-probability of being otherwise like the example."""

    @abstractmethod
    def profiles(self, batch: EmbeddingBatch) -> Floats:
        """Return coordinates (k, n) in which vectors are compared with marks. Unlike ones lie about two apart."""

    def keep_words(self, batch: EmbeddingBatch) -> list[Floats]:
        """Return terms (n,) for the words that the query says to keep. They count with or without an example."""
        return []

    def total_change(self, batch: EmbeddingBatch) -> Floats:
        return total(self.change(batch))

    def score(self, batch: EmbeddingBatch) -> Floats:
        return total([self.query.strength * self.total_change(batch), *self._other_terms(batch)])

    def terms(self, batch: EmbeddingBatch) -> list[Floats]:
        """Return the terms (n,) whose sum is the score."""
        return [*(self.query.strength * term for term in self.change(batch)), *self._other_terms(batch)]

    def _other_terms(self, batch: EmbeddingBatch) -> list[Floats]:
        terms = [*(self.keep(batch) if self.keeps_example else []), *self.keep_words(batch)]
        return [*terms, self.marks.score(self.profiles(batch))] if self.marks else terms

    def features(self, top: EmbeddingBatch) -> Features:
        return {
            Feature.GOOD_MARKS: float(np.log1p(len(self.good_marks))),
            Feature.BAD_MARKS: -float(np.log1p(len(self.query.unlike))),
        }

    @property
    def keeps_example(self) -> bool:
        """Whether there is an example to edit, and not just marked hits of a search by words."""
        are_all_marks = bool(self.query.plus) and len(self.good_marks) == len(self.query.like)
        return len(self.query.like) > 0 and not are_all_marks

    @cached_property
    def marks(self) -> Marks | None:
        marked = [*self.good_marks, *self.query.unlike]
        if not marked:
            return None
        profiles = self.profiles(EmbeddingBatch(np.array(marked, np.float32), is_selection=True))
        is_good = np.arange(len(marked)) < len(self.good_marks)
        return Marks(profiles, is_good, self.mark_parameters)

    @cached_property
    def good_marks(self) -> Floats:
        """(marks, d) The examples that already have the change. A lone example is the one to be edited."""
        like = self.query.like
        if len(like) < 2:
            return like[:0]
        best_change = np.quantile(total(self.change(self.context.sample)), self.mark_parameters.good_quantile)
        own_change = total(self.change(EmbeddingBatch(like, is_selection=True)))
        return like[own_change >= best_change - self.mark_parameters.good_margin]


def total(terms: list[Floats]) -> Floats:
    first, *others = terms
    return sum(others, first)
