"""Finding the labels that are probably wrong, by predicting each from the images of the other folds.

A label is unlikely only if the few-shot classifier and the bare words both find it so: the two err on different
images. Its image's other labels count too, since orange jeans are rarer than orange shirts.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError, unknown
from pliant._base.tags import as_label, counted_by_tag, hold_tags, tags_of
from pliant._base.text import fold_header
from pliant._base.vectors import Floats, Ints
from pliant._io.tables.own_columns import NONE_OF_THESE
from pliant._learn.classifiers import UNKNOWN, Labels, softmax
from pliant._learn.vocabulary import MAX_WORDS, Vocabulary
from pliant._learn.yes_or_no import local_space, smooth_space
from pliant._search.workspace import CollectionState
from pliant._store.reviews import answers_about_factors
from pliant._store.schema import SPLIT_FACTOR

_FOLDS = 5
_BLOCK_SIZE = 8_192  # images that are classified at once
_MIN_IMAGES_PER_WORD = 2  # on average; a column with fewer, such as a name, has nothing to learn from
_PAIR_SMOOTHING = 0.5  # imaginary images of each pair of words
_PAIR_POWER = 0.5  # below one, as the classifier has partly seen the other factors already
_MIN_IMAGES_PER_TAG = 5  # in the other folds, for it to be learnt
_MAX_TAG_TRAINING = 10_000  # images
_TAG_STRENGTH = 3  # scikit-learn's C
_MAX_ITERATIONS = 300

LabelColumns = Mapping[str, Sequence[str | None]]


SUSPECT_COLUMNS = ("id", "factor", "label", "probability", "suggestion", "suggestion_probability")


@dataclass(frozen=True)
class Verdicts:
    """For one factor and n images: each label's probability, and the likeliest label with its probability.

    An image `is_doubted` if it has a label, and that is not the likeliest.
    """

    of_label: Floats
    best: Sequence[str | None]
    of_best: Floats
    is_doubted: NDArray[np.bool_]


def suspect_labels(view: CollectionState, factors: Iterable[str] | None, count: int) -> list[dict[str, Any]]:
    """Return the `count` least likely labels, as `Collection.suspect_labels` describes them."""
    columns = view.reader.label_columns(with_guesses=False)
    answered = {(answer.item, answer.factor) for answer in answers_about_factors(view.reader)}  # a person has looked
    spared = {view.reader.find(key) for key in view.reader.spared()}
    suspects = []
    for factor, verdicts in label_verdicts(view, columns, _factors_to_check(columns, factors)).items():
        for index in np.flatnonzero(verdicts.is_doubted).tolist():
            item = int(view.cache.items[index])
            if (item, factor) not in answered and item not in spared:
                suspects.append((float(verdicts.of_label[index]), factor, index, verdicts))

    records = []
    for probability, factor, index, verdicts in sorted(suspects, key=lambda suspect: suspect[0])[:count]:
        (key,) = view.reader.keys_of(view.cache.items[[index]])
        suggestion = verdicts.best[index] or NONE_OF_THESE
        values = (key, factor, columns[factor][index], probability, suggestion, float(verdicts.of_best[index]))
        records.append(dict(zip(SUSPECT_COLUMNS, values, strict=True)))
    return records


def learnable_factors(columns: LabelColumns) -> list[str]:
    """Return the factors that have several images of each of their words."""
    factors = []
    for factor, labels in columns.items():
        own = counted_by_tag(Counter(filter(None, labels)))
        has_enough = sum(own.values()) >= _MIN_IMAGES_PER_WORD * len(own)
        if 2 <= len(own) <= MAX_WORDS and has_enough:
            factors.append(factor)
    return factors


def _factors_to_check(columns: LabelColumns, wanted: Iterable[str] | None) -> list[str]:
    learnable = learnable_factors(columns)
    factors = [factor for factor in learnable if factor != SPLIT_FACTOR]
    if wanted:
        factors = list(dict.fromkeys(fold_header(name) for name in wanted))
        for factor in factors:
            if factor not in columns:
                raise unknown("factor", factor, columns)
    if not columns:
        raise PliantError("This collection has no labels to check. A review with a vocabulary can give it some.")
    if not factors or not set(learnable).issuperset(factors):
        raise PliantError(
            f"To check a factor's labels, Pliant needs from 2 to {MAX_WORDS:,} words, with several images of each."
        )
    return factors


def label_verdicts(view: CollectionState, columns: LabelColumns, factors: Sequence[str]) -> dict[str, Verdicts]:
    """Judge every image in some of the `learnable_factors`, by a model that has not seen its labels."""
    distinct = {factor: sorted(set(filter(None, columns[factor]))) for factor in learnable_factors(columns)}
    tagged = [factor for factor, labels in distinct.items() if hold_tags(labels)]
    verdicts = {factor: _of_tags(view, columns[factor]) for factor in factors if factor in tagged}

    checked = [factor for factor in factors if factor not in tagged]
    helping = [factor for factor in distinct if factor not in (*factors, *tagged, SPLIT_FACTOR)]
    if sum(len(distinct[factor]) for factor in checked + helping) > MAX_WORDS:
        helping = []
    if checked:
        vocabulary = Vocabulary.of({factor: distinct[factor] for factor in checked + helping})
        words = np.array([_numbers(columns[factor], distinct[factor]) for factor in vocabulary.factors])
        verdicts |= dict(zip(checked, _out_of_fold(view, vocabulary, words), strict=False))
    return verdicts


def _folds(is_labelled: NDArray[np.bool_]) -> Iterator[tuple[Ints, list[Ints]]]:
    """Yield, for each fold, the labelled images of the other folds in random order, and its own images in blocks."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(is_labelled))
    order = np.append(order, np.flatnonzero(~is_labelled))
    folds = np.arange(len(order)) % _FOLDS
    for fold in range(min(_FOLDS, len(order))):
        tested = np.sort(order[folds == fold])
        yield (
            order[(folds != fold) & is_labelled[order]],
            np.split(tested, range(_BLOCK_SIZE, len(tested), _BLOCK_SIZE)),
        )


def _of_tags(view: CollectionState, labels: Sequence[str | None]) -> Verdicts:
    """Each tag has a logistic regression. A label is as likely as the least likely thing that it says of any tag."""
    from sklearn.linear_model import LogisticRegression

    own_tags = {label: tags_of(label or "") for label in set(labels)}
    tags = np.array(sorted({tag for own in own_tags.values() for tag in own}))
    has_tag = np.array([np.isin(tags, own_tags[label]) for label in labels])  # (n, tags)
    is_labelled = np.array([label is not None for label in labels])
    spaces = smooth_space(view.context), local_space(view.context)

    def features(indices: Ints) -> Floats:
        vectors = view.cache.rows(indices)
        return np.vstack([space.coordinates(vectors) for space in spaces]).T

    chances = has_tag.astype(np.float32)  # a tag with too few images to learn from is believed
    for training, blocks in _folds(is_labelled):
        training = training[:_MAX_TAG_TRAINING]
        known, tested = features(training), np.vstack([features(block) for block in blocks])
        for tag, targets in enumerate(has_tag[training].T):
            if _MIN_IMAGES_PER_TAG <= targets.sum() < len(targets):
                regression = LogisticRegression(C=_TAG_STRENGTH, max_iter=_MAX_ITERATIONS).fit(known, targets)
                chances[np.concatenate(blocks), tag] = regression.predict_proba(tested)[:, 1]

    is_likely = chances > 1 / 2
    return Verdicts(
        of_label=np.where(has_tag, chances, 1 - chances).min(axis=1),
        best=[as_label(tags[own].tolist()) or None for own in is_likely],
        of_best=np.maximum(chances, 1 - chances).min(axis=1),
        is_doubted=is_labelled & np.any(is_likely != has_tag, axis=1),
    )


def _numbers(labels: Sequence[str | None], words: Sequence[str]) -> list[int]:
    number_of: dict[str | None, int] = {word: number for number, word in enumerate(words)}
    return [number_of.get(label, UNKNOWN) for label in labels]


def _out_of_fold(view: CollectionState, vocabulary: Vocabulary, words: Ints) -> list[Verdicts]:
    """Return the verdicts of each factor of one word an image. `words` (factors, n) are the labels."""
    context = view.context
    priors = [context.word_logits(own) for own in vocabulary.words]
    of_label, of_best = np.ones((2, *words.shape), np.float32)
    best = words.copy()
    pairs = _PairCounts(vocabulary, words)

    for training, blocks in _folds(np.any(words != UNKNOWN, axis=0)):
        classifier = context.fit_classifier(vocabulary, priors, Labels(training, words[:, training]))
        for block in blocks:
            vectors = view.cache.rows(block)
            table = classifier.probabilities(vectors)
            for factor, rows in enumerate(classifier.rows):
                plausibility = pairs.plausibility(factor, words[:, block])
                learnt = _normalised(table[rows] * plausibility)
                best[factor, block] = learnt.argmax(axis=0)
                of_best[factor, block] = learnt.max(axis=0)

                zero_shot = softmax(priors[factor].at(vectors - context.stats.mean)) if context.has_text_model else 0
                lenient = _normalised((table[rows] + zero_shot) * plausibility)
                of_label[factor, block] = lenient[words[factor, block], np.arange(len(block))]

    is_doubted = (words != UNKNOWN) & (best != words)
    return [
        Verdicts(of_label[factor], np.array(own)[best[factor]].tolist(), of_best[factor], is_doubted[factor])
        for factor, own in enumerate(vocabulary.words)
    ]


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
