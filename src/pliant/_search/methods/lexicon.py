"""Searches in any words, with no labels and no vocabulary. The collection's factors are found in a word list."""

from dataclasses import asdict, dataclass
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats
from pliant._learn.classifiers import sigmoid
from pliant._learn.context import EmbeddingBatch, SearchContext
from pliant._learn.lexicon import Concept, likely_word
from pliant._learn.stats import directions
from pliant._search.methods.base import Method
from pliant._search.methods.edits import (
    Change,
    EditScorer,
    Prediction,
    explain,
    log_sigmoid,
    mixture,
    total,
    without_unlikely,
)
from pliant._search.query import Part, Query

Terms = dict[str, Floats]  # the (n,) values of terms, by the names of their `TermWeights`

_SLOPE = 2  # logits for each standard deviation of a detector
_MARGIN = 0.5  # standard deviations above its threshold, at which an image is as likely as not to show a plus word
_CLEARLY_RIVAL = -5  # log-odds of a word against its rivals
_MIN_PLUS_PROBABILITY = 1e-4  # these floors bound what a classifier that is sure and wrong can do
_MIN_MINUS_PROBABILITY = 1e-3
_MIN_AGREEMENT = 1e-2
_MIN_KEEP_PROBABILITY = 2e-2
_OUTLIER_Z = 2.5  # the z-score from which an image stands out under a rare detector
_OUTLIER_SLOPE = 3  # units of score for each standard deviation beyond that
# Fitted to edits that can keep their word, this would be 2.5. But "this harbour, plus forest" must find forests.
_KEEP_WORD_WEIGHT = 1.0
_PROFILE_Z_UNIT = 3  # standard deviations of a detector, that set an image as far from a mark as one unit of the rest
_MIN_KEPT = 0.2  # the weight from which the explanation calls a factor kept


@dataclass(frozen=True)
class TermWeights:
    """What each term counts for in the score. `python -m benchmarks.fit_weights` fits them.

    Attributes
    ----------
    plus_shown, minus_not_shown
        The log-probabilities that an image shows each plus word, and that it shows each minus word less than the
        mean image does.
    plus_strength
        The z-scores of the plus words themselves, which order the images that clearly show them.
    rare_outlier
        How far an image stands out under a plus word's rare detector, times that word's rarity. It is a mean over
        the plus words, since to stand out in one does not make up for lacking another.
    outlier_alone
        The same without the rarity, where there is no example. A common word's outliers show it too, so only an
        example's other properties can suffer from their coming first.
    minus_alone
        Added to `minus_not_shown` where there is no plus word to lead away from the example.
    plus_over_rivals, rivals_over_minus
        The log-probabilities that it is each plus word and not one of its rivals; and the reverse for minus words.
    agreement
        The log-probability that it is classified as the example is, in the factors that are not edited.
    similarity
        Its cosine with the example in the lexicon's similarity space.
    """

    plus_shown: float = 1.93
    minus_not_shown: float = 1.22
    plus_strength: float = 0.46
    rare_outlier: float = 1.27
    outlier_alone: float = 0.74
    minus_alone: float = 1.56
    plus_over_rivals: float = 0.47
    rivals_over_minus: float = 0.47
    agreement: float = 2.58
    similarity: float = 3.85


class Detections(NamedTuple):
    """What the three detectors of some concepts give for n images. Each is (concepts, n)."""

    z_scores: Floats
    log_odds: Floats
    rare_z_scores: Floats


class LexiconMethod(Method):
    """Looks for images that show the new words and not the old, and are otherwise like the example."""

    name = "lexicon"
    purpose = "uses a built-in list of words"
    needs = (Part.WORDS,)
    ignores = (Part.TEMPLATES,)
    priority = 1
    weights = TermWeights()
    min_images = 50  # with fewer, a collection says too little about its words

    def suits(self, context: SearchContext) -> bool:
        return context.has_text_model and len(context.collection) >= self.min_images

    def scorer(self, query: Query, context: SearchContext) -> "LexiconScorer":
        if not context.has_text_model:
            raise PliantError("The method lexicon needs the model itself, to embed its list of words. Use auto.")
        return LexiconScorer(query, context, self.weights)


class LexiconScorer(EditScorer):
    """Ranks by a weighted sum of the terms that `TermWeights` lists.

    Attributes
    ----------
    plus, minus, kept
        The query's concepts, by word. A plus word replaces the example's word of its own kind, which is then not
        kept: in "this harbour, plus runway", the harbour would draw the hits to whatever looks a little like both.
    concepts
        Those of the plus words, and then those of the minus words.
    """

    def __init__(self, query: Query, context: SearchContext, weights: TermWeights) -> None:
        super().__init__(query, context)
        self._lexicon = context.lexicon
        self._weights = asdict(weights)
        self._plus_weights = context.words.split_phrases(query.plus)
        self._minus_weights = context.words.split_phrases(query.minus)
        self._keep_weights = context.words.split_phrases(query.keep)
        sides = (self._plus_weights, self._minus_weights, self._keep_weights)
        self._lexicon.prefetch([query.without_factor(word) for words in sides for word in words])
        self.plus, self.minus, self.kept = (
            {word: self._lexicon.concept(query.without_factor(word)) for word in words} for words in sides
        )
        if len(query.like):
            replaced = {concept.category for concept in self.plus.values()}
            self.kept = {word: concept for word, concept in self.kept.items() if concept.category not in replaced}
        self.concepts = [*self.plus.values(), *self.minus.values()]
        self._word_weights = np.array([*self._plus_weights.values(), *self._minus_weights.values()], np.float32)

    def change(self, batch: EmbeddingBatch) -> list[Floats]:
        return self._weighted(self.change_terms(batch))

    def total_change(self, batch: EmbeddingBatch) -> Floats:
        return total(self.word_scores(batch))

    def word_scores(self, batch: EmbeddingBatch) -> list[Floats]:
        """Return the part (n,) of the change that each of the `concepts` makes. Other searches may have scored it."""
        detected = cache(partial(self.detect, batch))

        def score_word(row: int) -> Floats:
            return total(self._weighted(self._word_terms(row, detected())))

        parts = []
        for row, (concept, weight) in enumerate(zip(self.concepts, self._word_weights, strict=True)):
            threshold = float(self._thresholds[row]) if row < len(self.plus) else None  # a minus word has none
            role = (threshold, len(self.plus), self._is_alone)
            parts.append(weight * batch.shared((concept, role), partial(score_word, row)))
        return parts

    def keep(self, batch: EmbeddingBatch) -> list[Floats]:
        return self._weighted(self.keep_terms(batch))

    def keep_words(self, batch: EmbeddingBatch) -> list[Floats]:
        if not self.kept:
            return []
        z_scores = batch.project(np.array([one.detector for one in self.kept.values()]), self.context.stats.mean)
        thresholds = np.array([concept.threshold for concept in self.kept.values()], np.float32)
        log_shown = np.log(sigmoid(_SLOPE * (z_scores - thresholds[:, None])) + _MIN_KEEP_PROBABILITY)
        weights = np.array([self._keep_weights[word] for word in self.kept], np.float32)
        return [_KEEP_WORD_WEIGHT * weights @ log_shown]

    def profiles(self, batch: EmbeddingBatch) -> Floats:
        """The similarity space, the factors' probabilities (as in the Hellinger distance), and the detectors."""
        parts = [batch.table(self._lexicon.similarity_space.directions)]
        for factor in self._lexicon.factors:
            parts.append(np.sqrt(np.float32(factor.weight) * batch.table(factor.classifier.probabilities)))
        return np.concatenate([*parts, self.detect(batch).z_scores / _PROFILE_Z_UNIT])

    def change_terms(self, batch: EmbeddingBatch) -> Terms:
        detected = self.detect(batch)
        totals: Terms = {}
        for row, weight in enumerate(self._word_weights):
            for name, values in self._word_terms(row, detected).items():
                totals[name] = totals.get(name, 0) + weight * values
        return totals

    def _word_terms(self, row: int, detected: Detections) -> Terms:
        """Return the terms of one of the `concepts`."""
        z_scores, log_odds, rare_z_scores = (table[row] for table in detected)
        if row < len(self.plus):
            outlier = -log_sigmoid(_OUTLIER_SLOPE * (_OUTLIER_Z - rare_z_scores))  # a soft max(0, ·)
            outlier /= len(self.plus)
            terms = {
                "plus_shown": log_sigmoid(_SLOPE * (z_scores - (self._thresholds[row] + _MARGIN))),
                "plus_strength": z_scores,
                "plus_over_rivals": np.log(sigmoid(log_odds) + _MIN_PLUS_PROBABILITY),
                "rare_outlier": self.concepts[row].rarity * outlier,
            }
            return {**terms, "outlier_alone": outlier} if self._is_alone else terms
        terms = {
            "minus_not_shown": log_sigmoid(-_SLOPE * z_scores),
            "rivals_over_minus": np.log(sigmoid(-log_odds) + _MIN_MINUS_PROBABILITY),
        }
        return terms if self.plus else {**terms, "minus_alone": terms["minus_not_shown"]}

    def keep_terms(self, batch: EmbeddingBatch) -> Terms:
        space = self._lexicon.similarity_space
        toward_example = directions(space.directions(self.query.like).mean(axis=1))
        return {"agreement": self.log_agreement(batch), "similarity": toward_example @ batch.table(space.directions)}

    def detect(self, batch: EmbeddingBatch) -> Detections:
        """Run the detectors of the `concepts`."""
        if batch is self.context.sample:
            return Detections(*np.stack([concept.sample_detections for concept in self.concepts], axis=1))
        axes = np.stack([concept.axes for concept in self.concepts], axis=1)  # (3, concepts, d)
        products = batch.project(np.concatenate(axes), self.context.stats.mean)
        z_scores, log_odds, rare_z_scores = np.split(products, len(axes))
        offsets = np.array([concept.rival_offset for concept in self.concepts], np.float32)
        return Detections(z_scores, log_odds + offsets[:, None], rare_z_scores)

    def log_agreement(self, batch: EmbeddingBatch) -> Floats:
        """Return Σ_kept factors weight · log Σ_w p(w | example)·p(w | x), as (n,)."""
        result = np.zeros(len(batch), np.float32)
        for number, weight in self._kept_weights.items():
            probabilities = batch.table(self._lexicon.factors[number].classifier.probabilities)
            agreement = mixture(probabilities, without_unlikely(self._example[number]))
            result += np.float32(weight) * np.log(agreement + _MIN_AGREEMENT)
        return result

    @cached_property
    def _kept_weights(self) -> dict[int, float]:
        """The weight of each factor that is not edited. One that goes with an edited concept is partly let go."""
        edited = {concept.category for concept in self.concepts}
        dependence = np.max([concept.dependence for concept in self.concepts], axis=0)
        return {
            number: factor.weight * (1 - float(dependence[number]))
            for number, factor in enumerate(self._lexicon.factors)
            if factor.category not in edited
        }

    @cached_property
    def _example(self) -> list[Floats]:
        """For each of the collection's factors, the probability of each word for the examples together."""
        return [factor.classifier.classify_examples(self.query.like)[0] for factor in self._lexicon.factors]

    @cached_property
    def _thresholds(self) -> Floats:
        """The z-score (plus words,) from which each plus word counts as shown.

        If the example is clearly one of a word's rivals, an image has to show more of the word than the example does.
        """
        thresholds = np.array([concept.threshold for concept in self.plus.values()], np.float32)
        if not len(self.query.like):
            return thresholds
        z_scores, log_odds, _ = self.detect(EmbeddingBatch(self.query.like, is_selection=True))
        plus = slice(len(self.plus))
        is_rival = log_odds[plus].max(axis=1) < _CLEARLY_RIVAL
        return np.where(is_rival, np.maximum(thresholds, z_scores[plus].min(axis=1)), thresholds)

    @property
    def _is_alone(self) -> bool:
        """Whether its plus words are all that the query looks for."""
        return not (len(self.query.like) or self.kept)

    def _weighted(self, terms: Terms) -> list[Floats]:
        return [np.float32(self._weights[name]) * values for name, values in terms.items()]

    @cached_property
    def explanation(self) -> dict[str, Any] | None:  # type: ignore[override]
        if not self.keeps_example:
            return None
        predictions = {}
        for factor, probabilities in zip(self._lexicon.factors, self._example, strict=True):
            word = likely_word(self._lexicon, factor, probabilities, self.query.like)
            if word is not None:
                predictions[factor.name] = Prediction(word, float(probabilities.max()))

        changes = {}
        for category in dict.fromkeys(concept.category for concept in self.concepts):
            change = Change(_words_of(self.minus, category), _words_of(self.plus, category))
            changes[self._lexicon.words.categories[category].name] = change
        kept = [
            self._lexicon.factors[number].name for number, weight in self._kept_weights.items() if weight > _MIN_KEPT
        ]
        for word, concept in self.kept.items():
            name = self._lexicon.words.categories[concept.category].name
            if name not in changes:
                predictions[name] = Prediction(word, 1.0)
                kept.append(name)
        return explain(predictions, changes, kept)


def _words_of(concepts: dict[str, Concept], category: int) -> str:
    return " and ".join(word for word, concept in concepts.items() if concept.category == category)
