"""Searches among known factors: their scorer, and the method `composer`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pliant._base.errors import PliantError, listing, nearest
from pliant._base.text import fold_header
from pliant._base.vectors import Floats
from pliant._learn.classifiers import AttributeClassifier
from pliant._learn.context import EmbeddingBatch, SearchContext
from pliant._learn.vocabulary import Vocabulary, WordIndex
from pliant._search.methods.base import (
    Feature,
    Features,
    FeatureSet,
    Method,
    Scorer,
    majority_value,
)
from pliant._search.methods.edits import (
    Change,
    EditScorer,
    MarkParameters,
    Prediction,
    explain,
    log_sigmoid,
    mixture,
    without_unlikely,
)
from pliant._search.query import Part, Query

_MIN_PROBABILITY = 1e-20  # keeps a logarithm finite
_ODDS_FLOOR = 0.01  # no classifier of this kind is surer than about 100 to 1
_NOT_SHOWN_Z = 1.5  # the z-score at which an image is as likely as not to show an unknown minus word
_NOT_SHOWN_SLOPE = 2  # logits for each standard deviation
_TYPO_SIMILARITY = 0.75  # from which a known word is offered for an unknown one


@dataclass(frozen=True)
class KnownFactorParameters:
    """The tuned numbers of `KnownFactorScorer`.

    Attributes
    ----------
    example_sharpness
        The power to which the example's probabilities are raised. Above one, its likeliest words count for more.
    similarity_weight
        The score for each standard deviation of similarity to the example. It orders the images that the words cannot.
    min_named_probability
        The explanation names a word of the example only if it is this likely.
    """

    example_sharpness: float
    similarity_weight: float = 0.05
    min_named_probability: float = 0.9


@dataclass(frozen=True)
class FactorEdit:
    """What an edit asks of one factor.

    Attributes
    ----------
    wanted
        (words,) How far each word will do, from 0 to 1.
    weight
        What the factor counts for against the others: the largest weight of its plus words.
    """

    wanted: Floats
    weight: float
    change: Change


class KnownFactorScorer(EditScorer):
    """Ranks by the probability that an image x has a wanted word, and the example's words for the other factors.

    change(x) = Σ_edited weight · log Σ_w wanted(w)·p(w | x) + Σ_unknown minus words log p(not shown | x)
    keep(x) = Σ_kept log Σ_w p(w | example)·p(w | x) + similarity_weight · z_example(x)

    Attributes
    ----------
    edits
        What is asked of each factor that is edited, by its number.
    named
        The word that the query says to keep, by the number of its factor. It overrules how the example is classified.
    """

    mark_parameters = MarkParameters(weight=2.0)  # the classifier already knows most of what a mark could tell

    def __init__(
        self, query: Query, context: SearchContext, classifier: AttributeClassifier, parameters: KnownFactorParameters
    ) -> None:
        super().__init__(query, context)
        self.classifier = classifier
        self._parameters = parameters

        vocabulary = classifier.vocabulary
        plus = vocabulary.split_phrases(query.plus)
        minus = vocabulary.split_phrases(query.minus)
        self.edits = _factor_edits(vocabulary, plus, minus)
        to_keep = (index for word in vocabulary.split_phrases(query.keep) for index in vocabulary.find(word)[:1])
        self.named = {index.factor: index.word for index in to_keep if index.factor not in self.edits}

        unknown_words = [word for word in minus if not vocabulary.find(word)]
        effect = "it only lowers images that look like it" if context.has_text_model else "it is left out"
        self.notes = [f"{word!r} is not among the known words, so {effect}." for word in unknown_words]
        self._unwanted_axes = [
            context.lexicon.concept(word).detector for word in unknown_words if context.has_text_model
        ]

    @cached_property
    def kept(self) -> dict[int, Floats]:
        """By the number of each factor that is kept, the weights (words,) of the example's words."""
        return self.kept_words(self.classifier)

    def kept_words(self, classifier: AttributeClassifier) -> dict[int, Floats]:
        """Return what `kept` would be under any classifier whose factors begin with the same words."""
        factors = range(len(classifier.rows)) if self.keeps_example else self.named
        example = self.read_example(classifier)
        return {
            factor: without_unlikely(sharpened(example[factor], self._parameters.example_sharpness))
            for factor in factors
            if factor not in self.edits
        }

    def read_example(self, classifier: AttributeClassifier) -> list[Floats]:
        """Return, for each factor, the probability of each word for the examples. A named word is certain."""
        example = [np.zeros(len(words), np.float32) for words in classifier.vocabulary.words]
        if self.keeps_example:
            example = classifier.classify_examples(self.query.like)
        for factor, word in self.named.items():
            example[factor] = np.eye(len(example[factor]), dtype=np.float32)[word]
        return example

    def change(self, batch: EmbeddingBatch) -> list[Floats]:
        total = np.zeros(len(batch), np.float32)
        for factor, edit in self.edits.items():
            total += edit.weight * self._log_mixture(batch, factor, edit.wanted)
        if self._unwanted_axes:
            z_scores = batch.project(np.array(self._unwanted_axes), self.context.stats.mean)
            total += log_sigmoid(_NOT_SHOWN_SLOPE * (_NOT_SHOWN_Z - z_scores)).sum(axis=0)
        return [total]

    def keep(self, batch: EmbeddingBatch) -> list[Floats]:
        stats = self.context.stats
        (z_scores,) = batch.project(stats.similarity_axis(self.query.like)[None], stats.mean)
        return [self.log_kept(batch), self._parameters.similarity_weight * z_scores]

    def keep_words(self, batch: EmbeddingBatch) -> list[Floats]:
        return [self.log_kept(batch)] if self.named and not self.keeps_example else []

    def profiles(self, batch: EmbeddingBatch) -> Floats:
        """The square roots of the probabilities (as in the Hellinger distance), and the principal directions."""
        probabilities = batch.table(self.classifier.probabilities)
        return np.concatenate([np.sqrt(probabilities), batch.table(self.context.principal_space.directions)])

    def probabilities(self, batch: EmbeddingBatch) -> tuple[Floats, Floats]:
        """Return each vector's probability (n,) of having the change, and that of having the rest of the example."""
        log_changed = np.zeros(len(batch), np.float32)
        for factor, edit in self.edits.items():
            log_changed += self._log_mixture(batch, factor, edit.wanted)
        return np.exp(log_changed), np.exp(self.log_kept(batch))

    def features(self, top: EmbeddingBatch) -> Features:
        changed, kept = self.probabilities(top)
        return {
            **super().features(top),
            Feature.CHANGE_PROBABILITY: majority_value(changed),
            Feature.CHANGE_LOG_ODDS: log_odds(majority_value(changed)),
            Feature.KEEP_PROBABILITY: float(kept.mean()),
            Feature.JOINT_PROBABILITY: majority_value(changed * kept),
            Feature.JOINT_LOG_ODDS: log_odds(majority_value(changed * kept)),
        }

    def log_kept(self, batch: EmbeddingBatch) -> Floats:
        total = np.zeros(len(batch), np.float32)
        for factor, weights in self.kept.items():
            total += self._log_mixture(batch, factor, weights)
        return total

    def _log_mixture(self, batch: EmbeddingBatch, factor: int, weights: Floats) -> Floats:
        return np.log(chance_of(weights, self.classifier, factor, batch) + _MIN_PROBABILITY)

    @cached_property
    def explanation(self) -> dict[str, Any] | None:  # type: ignore[override]
        if not self.keeps_example:
            return None
        factors = self.classifier.vocabulary.factors
        changes = {factors[factor]: edit.change for factor, edit in self.edits.items()}
        return explain(self.likely_words(), changes, [factors[factor] for factor in self.kept])

    def likely_words(self) -> dict[str, Prediction]:
        """Return the example's word in each factor in which that is likely to be right."""
        vocabulary = self.classifier.vocabulary
        example = self.read_example(self.classifier)
        predictions = {}
        for name, words, probabilities in zip(vocabulary.factors, vocabulary.words, example, strict=True):
            if probabilities.max() >= self._parameters.min_named_probability:
                predictions[name] = Prediction(words[int(probabilities.argmax())], float(probabilities.max()))
        return predictions


def chance_of(weights: Floats, classifier: AttributeClassifier, factor: int, batch: EmbeddingBatch) -> Floats:
    """Return Σ_w weights(w)·p(w | x) over one factor's words, as (n,)."""
    return mixture(batch.table(classifier.probabilities)[classifier.rows[factor]], weights)


def missing_words(query: Query, vocabulary: Vocabulary, owner: str) -> str | None:
    """Return, as a clause about the `owner` of a vocabulary, which words it lacks for an edit; None if it has them.

    Unknown minus words do not stop an edit that has plus words.
    """
    words = vocabulary.split_phrases(query.plus or query.minus)
    missing = [word for word in words if not vocabulary.find(word)]
    if not missing:
        return None
    if fold_header(missing[0]) in vocabulary.factors:
        return f"The {owner} has {missing[0]!r} as a factor's name, from the first row of its table, and not as a word"

    clause = f"The {owner} does not have {listing(repr(word) for word in missing)}"
    all_words = [word for factor_words in vocabulary.words for word in factor_words]
    if similar := nearest(missing[0], all_words, 1, _TYPO_SIMILARITY):
        clause += f" (it has {similar[0]!r})"
    return clause


def _factor_edits(
    vocabulary: Vocabulary, plus: Mapping[str, float], minus: Mapping[str, float]
) -> dict[int, FactorEdit]:
    """Group an edit's known words by factor. Plus words of one factor mean any of them."""
    removed = [locate(word, vocabulary, plus) for word in minus if vocabulary.find(word)]
    added: dict[WordIndex, float] = {}
    for phrase, weight in plus.items():
        index = locate(phrase, vocabulary, minus)
        added[index] = added.get(index, 0) + weight  # two spellings of a word count as a repeated word does

    edits = {}
    for factor in sorted({index.factor for index in [*removed, *added]}):
        words = vocabulary.words[factor]
        old = [index.word for index in removed if index.factor == factor]
        new = {index.word: weight for index, weight in added.items() if index.factor == factor}
        largest_weight = max(new.values(), default=1)

        # With no plus word, any word that is not taken away will do.
        wanted = np.full(len(words), 0 if new else 1, np.float32)
        for word, weight in new.items():
            wanted[word] = weight / largest_weight
        wanted[old] = 0
        if not wanted.any():
            raise PliantError(f"This edit leaves no {vocabulary.factors[factor]} to look for. Take away less.")

        change = Change(" or ".join(words[word] for word in old), " or ".join(words[word] for word in new))
        edits[factor] = FactorEdit(wanted, largest_weight, change)
    return edits


def locate(word: str, vocabulary: Vocabulary, other_side: Iterable[str]) -> WordIndex:
    """Return where a known word stands. A word of several factors is of the one that the edit's other side names."""
    indices = vocabulary.find(word)
    if len({index.factor for index in indices}) == 1:
        return indices[0]

    named_factors = {index.factor for other in other_side for index in vocabulary.find(other)}
    matching = [index for index in indices if index.factor in named_factors]
    if len(matching) != 1:
        choices = " or ".join(f"'{vocabulary.factors[index.factor]}={word}'" for index in indices)
        raise PliantError(f"{word!r} belongs to several factors. Write {choices}.")
    return matching[0]


def sharpened(probabilities: Floats, power: float) -> Floats:
    raised = probabilities**power
    return raised / raised.sum()


def log_odds(probability: float) -> float:
    return float(np.log((probability + _ODDS_FLOOR) / (1 - probability + _ODDS_FLOOR)))


class ComposerMethod(Method):
    """Classifies images by the composer's posterior. It needs no text model, so it also serves imported vectors."""

    name = "composer"
    purpose = "uses what was learnt from labels"
    needs = (Part.WORDS, Part.COMPOSER)
    ignores = (Part.TEMPLATES,)
    needs_text_model = False
    priority = 3
    features = FeatureSet(change=(Feature.CHANGE_LOG_ODDS,), keep=(Feature.JOINT_LOG_ODDS,), uses_words=False)
    parameters = KnownFactorParameters(example_sharpness=1)

    def obstacle(self, query: Query) -> str | None:
        assert query.composer_vocabulary is not None
        return missing_words(query, query.composer_vocabulary, "composer")

    def scorer(self, query: Query, context: SearchContext) -> Scorer:
        assert query.composer is not None
        return KnownFactorScorer(query, context, context.composer_classifier(query.composer), self.parameters)
