"""Finding the labels that are probably wrong, by predicting each from the images of the other folds.

A label is unlikely only if the few-shot classifier and the bare words both find it so: the two err on different
images. Its image's other labels count too, since orange jeans are rarer than orange shirts.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

from pliant._base.errors import PliantError, unknown
from pliant._base.text import fold_header
from pliant._base.vectors import Floats, Ints
from pliant._learn.classifiers import UNKNOWN, Labels, softmax
from pliant._learn.vocabulary import MAX_WORDS, Vocabulary
from pliant._search.ranking import highest
from pliant._search.workspace import CollectionState
from pliant._store.reviews import answers_about_factors

_FOLDS = 5
_BLOCK_SIZE = 8_192  # images that are classified at once
_MIN_IMAGES_PER_WORD = 2  # on average; a column with fewer, such as a name, has nothing to learn from
_NOT_FACTORS = ("split",)
_PAIR_SMOOTHING = 0.5  # imaginary images of each pair of words
_PAIR_POWER = 0.5  # below one, as the classifier has partly seen the other factors already

LabelColumns = Mapping[str, Sequence[str | None]]


@dataclass(frozen=True)
class _Verdicts:
    """For f factors and n images: the probability of each label, the likeliest word, and its probability."""

    of_label: Floats
    best: Ints
    of_best: Floats


def suspect_labels(view: CollectionState, factors: Iterable[str] | None, count: int) -> list[dict[str, Any]]:
    """Return the `count` least likely labels, as `Collection.suspect_labels` describes them."""
    columns = view.reader.label_columns(with_guesses=False)
    vocabulary, checked_count = _vocabulary(columns, factors)
    words = np.array(
        [_numbers(columns[factor], own) for factor, own in zip(vocabulary.factors, vocabulary.words, strict=True)]
    )
    verdicts = _out_of_fold(view, vocabulary, words)

    is_suspect = (words != UNKNOWN) & (verdicts.best != words)
    is_suspect[checked_count:] = False
    for answer in answers_about_factors(view.reader):  # a person has looked at these
        if answer.factor in vocabulary.factors:
            is_suspect[vocabulary.factors.index(answer.factor), view.cache.find([answer.item])] = False
    factor_numbers, indices = np.nonzero(is_suspect)
    ranked = highest(-verdicts.of_label[is_suspect], count)

    records = []
    ids = view.reader.keys_of(view.cache.items[indices[ranked]])
    for key, factor, index in zip(ids, factor_numbers[ranked], indices[ranked], strict=True):
        records.append(
            {
                "id": key,
                "factor": vocabulary.factors[factor],
                "label": vocabulary.words[factor][words[factor, index]],
                "probability": float(verdicts.of_label[factor, index]),
                "suggestion": vocabulary.words[factor][verdicts.best[factor, index]],
                "suggestion_probability": float(verdicts.of_best[factor, index]),
            }
        )
    return records


def _vocabulary(columns: LabelColumns, wanted: Iterable[str] | None) -> tuple[Vocabulary, int]:
    """Return the words of the factors to check, followed by those that only help; and the number of the former."""
    counts = {factor: Counter(filter(None, labels)) for factor, labels in columns.items()}
    usable = [
        factor
        for factor, own in counts.items()
        if 2 <= len(own) <= MAX_WORDS and own.total() >= _MIN_IMAGES_PER_WORD * len(own)
    ]
    if wanted:
        factors = list(dict.fromkeys(fold_header(name) for name in wanted))
        for factor in factors:
            if factor not in columns:
                raise unknown("factor", factor, columns)
    else:
        factors = [factor for factor in usable if factor not in _NOT_FACTORS]
    if not columns:
        raise PliantError("This collection has no labels to check. A review with a vocabulary can give it some.")
    if not factors or not set(usable).issuperset(factors):
        raise PliantError(
            f"To check a factor's labels, Pliant needs from 2 to {MAX_WORDS:,} words, with several images of each."
        )
    helping = [factor for factor in usable if factor not in (*factors, *_NOT_FACTORS)]
    if sum(len(counts[factor]) for factor in factors + helping) > MAX_WORDS:
        helping = []
    return Vocabulary.of({factor: sorted(counts[factor]) for factor in factors + helping}), len(factors)


def _numbers(labels: Sequence[str | None], words: Sequence[str]) -> list[int]:
    number_of: dict[str | None, int] = {word: number for number, word in enumerate(words)}
    return [number_of.get(label, UNKNOWN) for label in labels]


def _out_of_fold(view: CollectionState, vocabulary: Vocabulary, words: Ints) -> _Verdicts:
    """Classify each labelled image by a model that has not seen its labels. `words` is (factors, n)."""
    context = view.context
    priors = [context.word_logits(own) for own in vocabulary.words]
    labelled = np.random.default_rng(0).permutation(np.flatnonzero(np.any(words != UNKNOWN, axis=0)))
    folds = np.arange(len(labelled)) % _FOLDS
    verdicts = _Verdicts(np.ones(words.shape, np.float32), words.copy(), np.ones(words.shape, np.float32))
    pairs = _PairCounts(vocabulary, words)

    for fold in range(_FOLDS):
        training = labelled[folds != fold]
        classifier = context.fit_classifier(vocabulary, priors, Labels(training, words[:, training]))
        tested = np.sort(labelled[folds == fold])
        for start in range(0, len(tested), _BLOCK_SIZE):
            block = tested[start : start + _BLOCK_SIZE]
            vectors = view.cache.rows(block)
            table = classifier.probabilities(vectors)
            for factor, rows in enumerate(classifier.rows):
                plausibility = pairs.plausibility(factor, words[:, block])
                learnt = _normalised(table[rows] * plausibility)
                verdicts.best[factor, block] = learnt.argmax(axis=0)
                verdicts.of_best[factor, block] = learnt.max(axis=0)

                zero_shot = softmax(priors[factor].at(vectors - context.stats.mean)) if context.has_text_model else 0
                lenient = _normalised((table[rows] + zero_shot) * plausibility)
                verdicts.of_label[factor, block] = lenient[words[factor, block], np.arange(len(block))]
    return verdicts


class _PairCounts:
    """How often each word of one factor goes with each word of another, among the labels (factors, n)."""

    def __init__(self, vocabulary: Vocabulary, words: Ints) -> None:
        self._sizes = [len(own) for own in vocabulary.words]
        self._counts = {}
        for first, second in permutations(range(len(words)), 2):
            has_both = (words[first] != UNKNOWN) & (words[second] != UNKNOWN)
            self._counts[first, second] = np.zeros((self._sizes[first], self._sizes[second]))
            np.add.at(self._counts[first, second], (words[first, has_both], words[second, has_both]), 1)

    def plausibility(self, factor: int, words: Ints) -> Floats:
        """Return how well (words, m) each word of a factor goes with the other labels of m images, (factors, m).

        An image's own labels are left out of the counts.
        """
        own_word = np.arange(self._sizes[factor])[:, None] == words[factor]
        logs = np.zeros(own_word.shape)
        others = [other for other in range(len(words)) if other != factor]
        for other in others:
            has_other = words[other] != UNKNOWN
            counts = self._counts[factor, other][:, words[other]] - (own_word & has_other)
            logs += np.log(counts + _PAIR_SMOOTHING) * has_other
        return np.exp(_PAIR_POWER * logs / max(len(others), 1))


def _normalised(weights: Floats) -> Floats:
    return weights / weights.sum(axis=0)
