"""The built-in word list, fitted to one collection. It stands in for a vocabulary where the user gives none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pliant._base.cache import SharedCache
from pliant._base.vectors import Floats, unit
from pliant._search.concepts.classifier import softmax
from pliant._search.concepts.spelling import SpellingIndex
from pliant._search.concepts.stats import EmbeddingStats
from pliant._search.concepts.vocabulary import Vocabulary, cuts_at_spaces
from pliant._search.concepts.word_list import AERIAL, GROUND, VIEWPOINT_PROMPTS, WordEmbedder, categories
from pliant._search.concepts.zero_shot import SelfTrainedZeroShot, SelfTrainingParameters, zero_shot_logits

_ADJECTIVE_CATEGORIES = ("colour", "material", "pattern")
_CACHED_CONCEPTS = 1024
_MIN_INFORMATION = 1e-9  # nats; keeps the ratio defined when all images are the same


@dataclass(frozen=True)
class LexiconParameters:
    """The tuned numbers of `Lexicon`, chosen on the development sets.

    Attributes
    ----------
    self_training
        Of the classifier over the words that are kept.
    min_relative_information
        A category describes the collection if its mutual information with the images is at least
        this share of the best category's.
    min_word_share, clear_probability, min_clear_images
        A word is kept if its mean probability reaches `min_word_share`, or if it passes
        `clear_probability` for `min_clear_images` images.
    threshold_steepness, shown_z
        An image shows a concept, softly, where its z-score passes `shown_z`. See `_soft_threshold`.
    feedback_rounds, feedback_z, feedback_weight
        Pseudo-relevance feedback for a concept's detector: how many rounds; the z-score above which
        an image is taken as relevant; and what those images count for against the text.
    proxy_sharpness
        How fast a listed word's weight as a concept's proxy falls with its cosine to the concept.
    description_sharpness
        The share of the model's logit scale at which words are chosen to describe an example.
    """

    self_training: SelfTrainingParameters = SelfTrainingParameters(inverse_temperature=0.35)
    min_relative_information: float = 0.4
    min_word_share: float = 0.004
    clear_probability: float = 0.8
    min_clear_images: int = 3
    threshold_steepness: float = 1.5
    shown_z: float = 1
    feedback_rounds: int = 3
    feedback_z: float = 1.5
    feedback_weight: float = 1.5
    proxy_sharpness: float = 10
    description_sharpness: float = 0.6


@dataclass(frozen=True)
class Concept:
    """A word or phrase, listed or not, as this collection shows it.

    Attributes
    ----------
    category
        The number of the lexicon's category that it belongs to, or is nearest to.
    text
        (d,) Its unit text vector.
    axis
        (d,) The standardised direction of the text, less what all words of its category share.
    detector
        (d,) That axis, drawn toward what its best images have in common. It is standardised too.
    proxy_weights
        For each kept word of its category, how well that word stands for it. The best has 1.
    presence
        The most logits by which any sampled image prefers it to all kept words of its category.
    """

    word: str
    category: int
    text: Floats
    axis: Floats
    detector: Floats
    proxy_weights: Floats
    presence: float


class _ConceptEffects(NamedTuple):
    """A regression of the centred images on whether they show each of m concepts."""

    detectors: Floats  # (m, d)
    base_rates: Floats  # (m,) the share of images that show each
    effects: Floats  # (m, d) how showing each moves an embedding


class Lexicon:
    """The listed words that a collection responds to, and detectors for any other words.

    Attributes
    ----------
    viewpoint
        Whether most of the images are seen from above or from the ground.
    categories
        The word list's categories for that viewpoint.
    relative_information
        For each category, how well it tells the images apart, as a share of the best category's.
    vocabulary
        The categories as factors, each with only the words that the collection responds to.
    """

    def __init__(
        self, embedder: WordEmbedder, stats: EmbeddingStats, logit_scale: float, parameters: LexiconParameters
    ) -> None:
        self.parameters = parameters
        self._embedder = embedder
        self._stats = stats
        self._logit_scale = logit_scale

        self.viewpoint = self._find_viewpoint()
        self.categories = [category for category in categories() if category.viewpoint == self.viewpoint]
        self._plain_texts = [embedder.embed(category.words) for category in self.categories]
        texts = [embedder.embed_in(category, category.words) for category in self.categories]
        self._text_means = [category_texts.mean(axis=0) for category_texts in texts]

        centring = parameters.self_training.centring
        posteriors = [softmax(zero_shot_logits(own, stats, logit_scale, centring)) for own in texts]
        information = np.array([_mutual_information(posterior) for posterior in posteriors])
        best_information = max(information.max(), _MIN_INFORMATION)
        self.relative_information: Floats = np.maximum(information, _MIN_INFORMATION) / best_information

        kept_words = []
        self._kept_texts: list[Floats] = []
        descriptive_texts = []
        for number, category in enumerate(self.categories):
            kept = self._words_to_keep(posteriors[number])
            kept_words.append(tuple(np.array(category.words)[kept].tolist()))
            self._kept_texts.append(texts[number][kept])
            if self.is_descriptive(number):
                descriptive_texts.append(texts[number] - self._text_means[number])
        self.vocabulary = Vocabulary(tuple(category.name for category in self.categories), tuple(kept_words))
        self._all_kept_texts = np.concatenate(self._kept_texts)
        self._descriptive_texts = np.concatenate(descriptive_texts)
        self._best_logits = [zero_shot_logits(own, stats, logit_scale).max(axis=0) for own in self._kept_texts]

        self._listed = SpellingIndex(
            (word, number) for number, category in enumerate(self.categories) for word in category.words
        )
        self._concepts = SharedCache[str, Concept](_CACHED_CONCEPTS)
        self._effects = SharedCache[tuple[str, ...], _ConceptEffects](_CACHED_CONCEPTS)

    @cached_property
    def classifier(self) -> SelfTrainedZeroShot:
        """The classifier over `vocabulary`."""
        return SelfTrainedZeroShot(
            self.vocabulary, self._kept_texts, self._stats, self._logit_scale, self.parameters.self_training
        )

    def is_descriptive(self, category: int) -> bool:
        """Whether a category tells this collection's images apart well enough to describe them."""
        return bool(self.relative_information[category] >= self.parameters.min_relative_information)

    def concept(self, word: str) -> Concept:
        return self._concepts.get_or_make(word, lambda: self._fit_concept(word))

    def embed_factor(self, words: tuple[str, ...]) -> Floats:
        """Return text vectors (words, d) for one factor's words, in the prompt of the nearest category."""
        return self._embedder.embed_in(self.categories[self._nearest_category(words)], words)

    def split_phrases(self, weights: Mapping[str, float]) -> dict[str, float]:
        """Make a listed adjective before a noun a word of its own: "red dress" gives "red" and "dress"."""
        split = {}
        for phrase, weight in weights.items():
            for word in self._split_phrase(phrase):
                split[word] = weight
        return split

    def margin_over_best(self, concept: Concept, vectors: Floats) -> Floats:
        """Return the logits (n,) by which each of vectors (n, d) prefers a concept to the best of all kept words."""
        best_cosines = (vectors @ self._all_kept_texts.T).max(axis=1)
        return self._logit_scale * (vectors @ concept.text - best_cosines)

    def pairwise_margin(self, first: Concept, second: Concept, vectors: Floats) -> Floats:
        """Return the logits (n,) by which each of vectors (n, d) prefers the first concept to the second."""
        centred = vectors - self.parameters.self_training.centring * self._stats.mean
        return self._logit_scale * centred @ (first.text - second.text)

    def describe_remainder(self, example: Floats, edited: Sequence[Concept]) -> Floats:
        """Return a text direction (d,) for what a centred example (d,) shows apart from the edited concepts.

        The concepts' effects are regressed out of the example. The result is the mean of the descriptive
        words' text vectors, weighted by a softmax of their products with what remains.
        """
        words = tuple(concept.word for concept in edited)
        detectors, base_rates, effects = self._effects.get_or_make(words, lambda: self._fit_effects(edited))
        shown = self._soft_threshold(detectors @ example, self.parameters.shown_z)
        remainder = example - (shown - base_rates) @ effects
        scale = self.parameters.description_sharpness * self._logit_scale
        return softmax(scale * (self._descriptive_texts @ remainder)) @ self._descriptive_texts

    def _find_viewpoint(self) -> str:
        """Return the viewpoint whose best prompt is nearer to most of the sampled images."""

        def best_cosines(viewpoint: str) -> Floats:
            texts = self._embedder.embed(VIEWPOINT_PROMPTS[viewpoint])
            return zero_shot_logits(texts, self._stats, logit_scale=1).max(axis=0)

        aerial_share = np.mean(best_cosines(AERIAL) > best_cosines(GROUND))
        return AERIAL if aerial_share > 0.5 else GROUND

    def _words_to_keep(self, posterior: Floats) -> NDArray[np.bool_]:
        """Return which words of a (words, s) posterior the collection responds to. At least two are kept."""
        shares = posterior.mean(axis=1)
        second_largest = np.sort(shares)[-2]
        is_common = shares >= min(self.parameters.min_word_share, second_largest)
        clear_images = np.sum(posterior > self.parameters.clear_probability, axis=1)
        return is_common | (clear_images >= self.parameters.min_clear_images)

    def _split_phrase(self, phrase: str) -> Sequence[str]:
        if not self._listed.find(phrase):
            for head, tail in cuts_at_spaces(phrase):
                if self._is_adjective(head) and not self._is_adjective(tail):
                    return [head, tail]
        return [phrase]

    def _is_adjective(self, word: str) -> bool:
        found = self._listed.find(word)
        return bool(found) and self.categories[found[0]].name in _ADJECTIVE_CATEGORIES

    def _nearest_category(self, words: tuple[str, ...]) -> int:
        """Return a listed word's own category, or else the one whose closest words are nearest on average."""
        if len(words) == 1 and (found := self._listed.find(words[0])):
            return found[0]
        vectors = self._embedder.embed(words)
        nearness = [(texts @ vectors.T).max(axis=0).mean() for texts in self._plain_texts]
        return int(np.argmax(nearness))

    def _fit_concept(self, word: str) -> Concept:
        category = self._nearest_category((word,))
        (text,) = self._embedder.embed_in(self.categories[category], [word])
        direction = text - self._text_means[category]
        axis = self._stats.standardize(direction)

        cosines = unit(self._kept_texts[category] - self._text_means[category]) @ unit(direction)
        proxy_weights = np.exp(self.parameters.proxy_sharpness * (cosines - cosines.max()))

        (logits,) = zero_shot_logits(text[None], self._stats, self._logit_scale)
        presence = float(np.max(logits - self._best_logits[category]))
        return Concept(word, category, text, axis, self._refine_by_feedback(axis), proxy_weights, presence)

    def _refine_by_feedback(self, axis: Floats) -> Floats:
        """Draw an axis (d,) toward the linear discriminant P · Σ relevance(x) · (x − μ) of its own best images."""
        stats = self._stats
        detector = axis
        for _ in range(self.parameters.feedback_rounds):
            relevance = self._soft_threshold(stats.centred @ detector, self.parameters.feedback_z)
            discriminant = stats.standardize(stats.precision @ (relevance @ stats.centred))
            detector = stats.standardize(axis + self.parameters.feedback_weight * discriminant)
        return detector

    def _fit_effects(self, concepts: Sequence[Concept]) -> _ConceptEffects:
        """Solve the ridge regression (S Sᵀ + I) E = S X, where S (m, s) says which images X show which concepts."""
        sample = self._stats.centred
        detectors = np.array([concept.detector for concept in concepts])
        shown = np.array([self._soft_threshold(sample @ detector, self.parameters.shown_z) for detector in detectors])
        base_rates = shown.mean(axis=1)
        shown -= base_rates[:, None]
        sums = np.array([row @ sample for row in shown])  # row by row, since BLAS is slow at a thin product
        effects = np.linalg.solve(shown @ shown.T + np.eye(len(shown), dtype=np.float32), sums)
        return _ConceptEffects(detectors, base_rates, effects)

    def _soft_threshold(self, z_scores: Floats, threshold: float) -> Floats:
        """Return (1 + tanh(steepness · (z − threshold))) / 2, a step from 0 to 1 with soft corners."""
        return (1 + np.tanh(self.parameters.threshold_steepness * (z_scores - threshold))) / 2


def _mutual_information(posterior: Floats) -> float:
    """Return I(word; image) in nats for a (words, s) posterior: the mean over images of KL(p(w | x) ‖ p(w))."""
    marginal = posterior.mean(axis=1)[:, None]
    return np.mean(np.sum(posterior * np.log(posterior / marginal), axis=0))
