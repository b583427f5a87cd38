"""From a search's top hits to its confidence, with a reason and a suggestion where that is low."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from pliant._base.vectors import Floats
from pliant._learn.context import SearchContext
from pliant._search.confidence.calibration import Calibration, Chances
from pliant._search.confidence.features import measure_features, plateau, presence_features
from pliant._search.methods.base import TOP, Feature, Features, Method, Scorer
from pliant._search.methods.known_factors import missing_words
from pliant._search.methods.registry import AUTO, choose_method
from pliant._search.query import ALPHA, KNOWLEDGE, Query
from pliant._search.ranking import highest

LOW_CONFIDENCE = 0.5  # below this, a result comes with a reason
SCARCE_CONFIDENCE = 0.15


@dataclass(frozen=True)
class AdviceThresholds:
    """Where each reason begins to apply. They choose the words, and never change the confidence.

    Attributes
    ----------
    absent_chance
        A word is called absent below this chance of its presence.
    few_chance, few_presence
        It is said to have only a few images below this chance of plenty, and from this chance of its presence.
    close_z_score
        The hits are much like the example above this z-score.
    shown_z_score
        The hits still show a minus word above this z-score.
    confused_margin, confused_overlap
        Two words are confused below this pairwise margin, if they correlate by more than this.
    rare_probability
        The combination is rare if the hits are less likely than this to have both the change and the rest.
    compromise
        Several plus words seldom go together if `Feature.COMPROMISE` is below this.
    """

    absent_chance: float = 0.3
    few_chance: float = 0.75
    few_presence: float = 0.2
    close_z_score: float = 1.5
    shown_z_score: float = 0.5
    confused_margin: float = 2
    confused_overlap: float = 0.3
    rare_probability: float = 0.15
    compromise: float = -1.5


THRESHOLDS = AdviceThresholds()


@dataclass(frozen=True)
class Verdict:
    """What `Hits` says about its own quality. A search with no confidence has all four as None.

    It `is_scarce` if the collection very probably has few images of a plus word, or none.
    """

    confidence: float | None = None
    reason: str | None = None
    suggestion: str | None = None
    kept: float | None = None
    is_scarce: bool = False


def too_few_hits(count: int) -> Verdict:
    return Verdict(0, f"Only {count} of the images can be hits, and a confidence needs six.", "Judge them by eye.")


def chance_of_presence(word: str, context: SearchContext, calibration: Calibration) -> float:
    """Return the chance that a collection shows a word at all, as far as its sample can tell."""
    concept = context.lexicon.concept(word)
    return calibration.presence_or_shipped.probability(presence_features(concept, context, concept.clearest_images[:0]))


class Advice(NamedTuple):
    reason: str
    suggestion: str


@dataclass(frozen=True)
class Judge:
    """Gives the verdict on a search whose best hits are `top` (at most ten, d), and finds the cause of any doubt."""

    method: Method
    query: Query
    scorer: Scorer
    context: SearchContext
    top: Floats
    calibration: Calibration

    def verdict(self) -> Verdict:
        if len(self.top) <= TOP // 2:
            return too_few_hits(len(self.top))

        confidence = self.chances.confidence
        kept = self.chances.keep if len(self.query.like) and self.query.parts & KNOWLEDGE else None
        if confidence < LOW_CONFIDENCE:
            is_scarce = confidence < SCARCE_CONFIDENCE and any(self._absent_and_rare_words)
            return Verdict(confidence, *self._advice_on_words(), kept, is_scarce)
        if kept is not None and kept < LOW_CONFIDENCE:
            return Verdict(confidence, *self._advice_on_the_rest(), kept)
        return Verdict(confidence, kept=kept)

    @cached_property
    def features(self) -> Features:
        return measure_features(self.method.features, self.query, self.scorer, self.context, self.top)

    @cached_property
    def chances(self) -> Chances:
        return self.calibration.chances(self.method.name, self.features)

    def _advice_on_words(self) -> Advice:
        """Return the first reason that applies. They run from the most specific to the most general."""
        plus = self._quoted(self.query.plus)
        minus = self._quoted(self.query.minus)

        absent, rare = self._absent_and_rare_words
        if absent:
            return Advice(
                f"Nothing in this collection looks much like {' or '.join(map(repr, absent))}.",
                "Try another word for it. 'pliant concepts' lists what the collection seems to show.",
            )
        if self._filters_hide_better_images():
            return Advice("The filters leave out the images that fit best.", "Loosen or remove a filter.")
        if rare:
            return Advice(
                f"There seem to be only a few images of {' or '.join(map(repr, rare))}, if any.",
                "Look at the first hits only. To be sure of finding them all, start a review.",
            )
        if self._words_seldom_meet():
            together = " and ".join(repr(self.query.without_factor(word)) for word in self._plus_words)
            return Advice(
                f"The hits do not show {together} as clearly as other images show each alone.",
                "Few images may have them together. Look at the first hits only, or search for one word at a time.",
            )
        if self._query_barely_moved():
            return Advice(
                "The edit barely moved the query: the hits are much like the example.",
                self.method.advice_for_weak_edit or self._next_step(),
            )
        if self._words_are_confused():
            return Advice(
                f"The model can hardly tell {plus} from {minus} in these images.", "Use words that are further apart."
            )
        if minus and self.features.get(Feature.MINUS_Z_SCORE, 0) > THRESHOLDS.shown_z_score:
            suggestion = self._next_step() if plus else "Add a word for what you want in its place."
            return Advice(f"The hits still seem to show {minus}.", suggestion)
        return Advice(f"The hits show only weak signs of {plus or 'having lost ' + minus}.", self._next_step())

    def _advice_on_the_rest(self) -> Advice:
        explanation = self.scorer.explanation
        kept_words = "" if explanation is None else ", ".join(explanation["kept"].values())
        if kept_words and self.features.get(Feature.JOINT_PROBABILITY, 1) < THRESHOLDS.rare_probability:
            return Advice(
                f"Few images seem to have both the change and the rest of the example ({kept_words}).",
                "Look at the first hits only, try another example, or index more images.",
            )
        return Advice("The hits seem to have the change, but may not keep the rest of the example.", self._next_step())

    def _next_step(self) -> str:
        """Return the cheapest thing that would help, and that the user has not done yet."""
        query = self.query
        if choose_method(AUTO, query, self.context).method is not self.method:
            return "Use the method auto."
        if query.composer_vocabulary is not None:
            lacks_word = missing_words(query, query.composer_vocabulary, "composer")
            return f"Label {'some images with this word' if lacks_word else 'more images'}, and fit the composer again."
        if query.vocabulary is None:
            return "Give a vocabulary of what this collection shows. 'pliant concepts' proposes one."
        if missing_words(query, query.vocabulary, "vocabulary"):
            return "Add this word to the vocabulary."
        if len(query.like) < 2 and not len(query.unlike):
            return "Mark some hits as good or bad, or answer some images in a review."
        return "Label some images, and fit a composer."

    @cached_property
    def _plus_words(self) -> list[str]:
        """The plus words as the lexicon takes them, in which "red dress" is two."""
        return list(self.context.words.split_phrases(self.query.plus))

    def _words_seldom_meet(self) -> bool:
        """The feature comes first: without a text model it is absent, and words cannot be split."""
        return self.features.get(Feature.COMPROMISE, 0) < THRESHOLDS.compromise and len(self._plus_words) > 1

    @cached_property
    def _absent_and_rare_words(self) -> tuple[list[str], list[str]]:
        """Return the plus words that the collection seems to lack, and those of which it seems to have only a few."""
        absent: list[str] = []
        rare: list[str] = []
        if Feature.PRESENCE_LIFT not in self.features:
            return absent, rare
        for phrase in self._plus_words:
            concept = self.context.lexicon.concept(self.query.without_factor(phrase))
            features = self.features | presence_features(concept, self.context, self.top)
            features[Feature.PLATEAU] = plateau(concept, self.context, self.top)
            presence = self.calibration.presence_or_shipped.probability(features)
            plenty = self.calibration.plenty_or_shipped.probability(features)
            if plenty < THRESHOLDS.few_chance and presence >= THRESHOLDS.few_presence:
                rare.append(concept.word)
            elif presence < THRESHOLDS.absent_chance:
                absent.append(concept.word)
        return absent, rare

    def _filters_hide_better_images(self) -> bool:
        """Whether the sample's best images, which no filter has touched, would get a fair confidence."""
        if not self.query.is_filtered:
            return False
        sample = self.context.sample
        best = sample.vectors[highest(self.scorer.score(sample), TOP)]
        return replace(self, top=best).chances.confidence >= LOW_CONFIDENCE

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

    def _quoted(self, words: Iterable[str]) -> str:
        return " and ".join(repr(self.query.without_factor(word)) for word in words)
