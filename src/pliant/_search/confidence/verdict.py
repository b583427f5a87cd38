"""From a search's top hits to its confidence, with a reason and a suggestion where that is low."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pliant._base.vectors import Floats
from pliant._learn.context import SearchContext
from pliant._search.confidence.calibration import Calibration, Chances, Regression
from pliant._search.confidence.features import measure_features, presence_features
from pliant._search.methods.base import TOP, Feature, Features, Method, Scorer, majority_value
from pliant._search.methods.registry import AUTO, choose_method
from pliant._search.query import ALPHA, Query

LOW_CONFIDENCE = 0.5  # below this, a result comes with a reason


@dataclass(frozen=True)
class AdviceThresholds:
    """Where each reason begins to apply. They choose the words, and never change the confidence.

    Attributes
    ----------
    absent_chance
        A word is called absent below this chance of its presence.
    close_z_score
        The hits are much like the example above this z-score.
    shown_z_score
        The hits still show a minus word above this z-score.
    confused_margin, confused_overlap
        Two words are confused below this pairwise margin, if they correlate by more than this.
    rare_probability
        The combination is rare if the hits are less likely than this to have both the change and the rest.
    """

    absent_chance: float = 0.15
    close_z_score: float = 1.5
    shown_z_score: float = 0.5
    confused_margin: float = 2
    confused_overlap: float = 0.3
    rare_probability: float = 0.15


THRESHOLDS = AdviceThresholds()


class Advice(NamedTuple):
    reason: str
    suggestion: str


@dataclass(frozen=True)
class Diagnosis:
    """A search with a low confidence, and the tests that tell its cause.

    Attributes
    ----------
    top
        (hits, d) The best hits.
    presence
        The regression for the chance that a word is in the collection.
    """

    method: Method
    query: Query
    scorer: Scorer
    context: SearchContext
    top: Floats
    features: Features
    chances: Chances
    presence: Regression

    def advice(self) -> Advice:
        """Return the first reason that applies. They run from the most specific to the most general."""
        plus = self._quoted(self.query.plus)
        minus = self._quoted(self.query.minus)
        general = self._general_advice()

        if absent := self._absent_words():
            return Advice(
                f"Nothing in this collection looks much like {' or '.join(repr(word) for word in absent)}.",
                "Try another word for it. 'pliant concepts' lists what the collection seems to show.",
            )
        if self._filters_hide_better_images():
            return Advice("The filters leave out the images that fit best.", "Loosen or remove a filter.")
        if self._query_barely_moved():
            return Advice(
                "The edit barely moved the query: the hits are much like the example.",
                self.method.advice_for_weak_edit or general,
            )
        if self._words_are_confused():
            return Advice(
                f"The model can hardly tell {plus} from {minus} in these images.", "Use words that are further apart."
            )
        if minus and self.features.get(Feature.MINUS_Z_SCORE, 0) > THRESHOLDS.shown_z_score:
            return Advice(f"The hits still seem to show {minus}.", "Add a word for what you want in its place.")
        if self._combination_is_rare():
            return Advice(
                f"Few images seem to have both the change and the rest of the example ({self._kept_words()}).",
                "Look at the first hits only, try another example, or index more images.",
            )
        if self._keeping_is_the_doubt():
            return Advice("The hits seem to have the change, but may not keep the rest of the example.", general)
        return Advice(f"The hits show only weak signs of {plus or 'having lost ' + minus}.", general)

    def _general_advice(self) -> str:
        if choose_method(AUTO, self.query, self.context).method is not self.method:
            return "Use the method auto."
        return self.method.advice

    def _absent_words(self) -> list[str]:
        if Feature.PRESENCE_LIFT not in self.features:
            return []
        absent = []
        for phrase in self.context.words.split_phrases(self.query.plus):
            concept = self.context.lexicon.concept(self.query.without_factor(phrase))
            if self.presence.probability(presence_features(concept, self.context, self.top)) < THRESHOLDS.absent_chance:
                absent.append(concept.word)
        return absent

    def _filters_hide_better_images(self) -> bool:
        """Whether a whole top ten of the sample, examples apart, scores better than most of the hits."""
        if not self.query.is_filtered:
            return False
        typical_score = majority_value(self.scorer.score_vectors(self.top))
        better_images = np.count_nonzero(self.scorer.score_vectors(self.context.sample.vectors) > typical_score)
        return bool(better_images >= TOP + len(self.query.like))

    def _query_barely_moved(self) -> bool:
        if self.query.alpha == 0 and len(self.query.like):
            return True
        # A method that classifies the example is meant to stay close to it, unless its strength was lowered.
        strength_would_help = self.scorer.explanation is None or self.query.alpha < ALPHA
        is_close = self.features.get(Feature.EXAMPLE_SIMILARITY, 0) > THRESHOLDS.close_z_score
        return self.chances.change < LOW_CONFIDENCE and is_close and strength_would_help

    def _words_are_confused(self) -> bool:
        return (
            self.features.get(Feature.PAIRWISE_MARGIN, math.inf) < THRESHOLDS.confused_margin
            and self.features.get(Feature.WORD_OVERLAP, 0) > THRESHOLDS.confused_overlap
        )

    def _combination_is_rare(self) -> bool:
        """Only a classifier of known factors can tell."""
        is_unlikely = self.features.get(Feature.JOINT_PROBABILITY, 1) < THRESHOLDS.rare_probability
        return is_unlikely and bool(self._kept_words())

    def _keeping_is_the_doubt(self) -> bool:
        """A classifier of known factors can tell directly. Otherwise the calibration's two chances are compared."""
        if Feature.CHANGE_PROBABILITY in self.features:
            return self.features[Feature.KEEP_PROBABILITY] < self.features[Feature.CHANGE_PROBABILITY]
        return self.chances.keep < self.chances.change

    def _kept_words(self) -> str:
        explanation = self.scorer.explanation
        return "" if explanation is None else ", ".join(explanation["kept"].values())

    def _quoted(self, words: Iterable[str]) -> str:
        return " and ".join(repr(self.query.without_factor(word)) for word in words)


# The verdict


@dataclass(frozen=True)
class Verdict:
    """What `Hits` says about its own quality. A search with no confidence has all three as None."""

    confidence: float | None = None
    reason: str | None = None
    suggestion: str | None = None


def too_few_hits(count: int) -> Verdict:
    return Verdict(0, f"Only {count} of the images can be hits, and a confidence needs six.", "Judge them by eye.")


def judge(
    method: Method, query: Query, scorer: Scorer, context: SearchContext, top: Floats, calibration: Calibration
) -> Verdict:
    """Return the verdict on a search whose best hits are `top` (at most ten, d)."""
    if len(top) <= TOP // 2:
        return too_few_hits(len(top))

    features = measure_features(method.features, query, scorer, context, top)
    chances = calibration.chances(method.name, features)
    if chances.confidence >= LOW_CONFIDENCE:
        return Verdict(chances.confidence)

    advice = Diagnosis(method, query, scorer, context, top, features, chances, calibration.presence_or_shipped).advice()
    return Verdict(chances.confidence, advice.reason, advice.suggestion)
