"""Why an edit's confidence is low, and what to try."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from pliant._search.feature_sets import Feature, Features
from pliant._search.methods.base import Method
from pliant._search.query import ALPHA, Query
from pliant._search.scorer import Scorer

LOW_CONFIDENCE = 0.5  # below this, a result comes with a reason


@dataclass(frozen=True)
class AdviceThresholds:
    """Where each reason begins to apply. They choose the words, and never change the confidence.

    Attributes
    ----------
    absent_presence
        A word is absent if even its best image prefers another word by more than this many logits.
    absent_margin, absent_chance
        It is also absent if the lexicon's hits for it have this low a margin, and this low a chance of the change.
    weak_z_score
        The hits show a plus word only weakly below this z-score.
    close_z_score
        They are much like the example above this z-score.
    confused_margin, confused_overlap
        Two words are confused below this pairwise margin, if their axes have more than this cosine.
    rare_probability
        The combination is rare if the hits are less likely than this to have both the change and the rest.
    """

    absent_presence: float = -1.5
    absent_margin: float = -3.5
    absent_chance: float = 0.2
    weak_z_score: float = 1.2
    close_z_score: float = 1.5
    confused_margin: float = 2
    confused_overlap: float = 0.2
    rare_probability: float = 0.15


THRESHOLDS = AdviceThresholds()


class Advice(NamedTuple):
    reason: str
    suggestion: str


@dataclass(frozen=True)
class Diagnosis:
    """An edit with a low confidence, and the tests that tell its cause.

    Attributes
    ----------
    change_chance, keep_chance
        The two factors of the confidence.
    """

    method: Method
    query: Query
    scorer: Scorer
    features: Features
    change_chance: float
    keep_chance: float

    def advice(self) -> Advice:
        """Return the first reason that applies. They run from the most specific to the most general."""
        plus = self._quoted(self.query.plus)
        minus = self._quoted(self.query.minus)
        general = self.method.advice

        if self._word_is_absent():
            subject = f"all of {plus}" if len(self.query.plus) > 1 else plus
            return Advice(
                f"Nothing in this collection looks much like {subject}.",
                "Try another word for it, or search for the words alone to see what comes nearest.",
            )
        if self._query_barely_moved():
            return Advice(
                "The edit barely moved the query: the hits are much like the example.",
                self.method.advice_for_weak_edit,
            )
        if self._words_are_confused():
            return Advice(
                f"The model can hardly tell {plus} from {minus} in these images.",
                f"Use words that are further apart, or {general[0].lower()}{general[1:]}",
            )
        if self._combination_is_rare():
            return Advice(
                f"Few images seem to have both the change and the rest of the example ({self._kept_words()}).",
                "Look at the first hits only, try another example, or index more images.",
            )
        if self._change_is_weak():
            return Advice(f"The hits show only weak signs of {plus or 'having lost ' + minus}.", general)
        if self.keep_chance < self.change_chance:
            return Advice("The hits seem to have the change, but may not keep the rest of the example.", general)
        return Advice(f"The hits lean toward {plus or 'the change'}, but they may show something similar.", general)

    def _word_is_absent(self) -> bool:
        if self.change_chance >= LOW_CONFIDENCE:
            return False
        if self.features.get(Feature.PRESENCE, 0) < THRESHOLDS.absent_presence:
            return True
        # A method that looks for the word itself, with no classifier to choose among, finds it if it is there.
        looked_for_word = self._classifies_example() and Feature.CHANGE_PROBABILITY not in self.features
        return (
            looked_for_word
            and self.change_chance < THRESHOLDS.absent_chance
            and self.features.get(Feature.MARGIN_OVER_BEST, 0) < THRESHOLDS.absent_margin
        )

    def _query_barely_moved(self) -> bool:
        # A method that classifies the example is meant to stay close to it, unless its strength was lowered.
        strength_would_help = not self._classifies_example() or self.query.alpha < ALPHA
        is_close = self.features[Feature.EXAMPLE_SIMILARITY] > THRESHOLDS.close_z_score
        return self._change_is_weak() and is_close and strength_would_help

    def _words_are_confused(self) -> bool:
        return (
            bool(self.query.minus)
            and self.features.get(Feature.PAIRWISE_MARGIN, math.inf) < THRESHOLDS.confused_margin
            and self.features.get(Feature.WORD_OVERLAP, 0) > THRESHOLDS.confused_overlap
        )

    def _combination_is_rare(self) -> bool:
        if not self._kept_words():
            return False
        if Feature.JOINT_PROBABILITY in self.features:
            return self.features[Feature.JOINT_PROBABILITY] < THRESHOLDS.rare_probability
        return self._change_is_weak() or self.keep_chance < self.change_chance

    def _change_is_weak(self) -> bool:
        if Feature.CHANGE_PROBABILITY in self.features:
            return self.features[Feature.CHANGE_PROBABILITY] < LOW_CONFIDENCE
        return self.features.get(Feature.CONCEPT_Z_SCORE, 0) < THRESHOLDS.weak_z_score

    def _classifies_example(self) -> bool:
        return self.scorer.explanation is not None

    def _kept_words(self) -> str:
        explanation = self.scorer.explanation
        return "" if explanation is None else ", ".join(explanation["kept"].values())

    def _quoted(self, words: Iterable[str]) -> str:
        return " and ".join(repr(self.query.without_factor(word)) for word in words)
