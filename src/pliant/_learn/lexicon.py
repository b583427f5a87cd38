"""The built-in word list, fitted to one collection: its factors, its concepts, and whether they are good names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pliant._base.cache import SharedCache
from pliant._base.vectors import Floats, Ints
from pliant._learn.classifiers import LinearLogits, SelfTrainedZeroShot, log_sum_exp, sigmoid, zero_shot_logits
from pliant._learn.discovery import (
    DiscoveryParameters,
    Factor,
    discover_factors,
    explained_share,
    fit_category,
    relative_information,
)
from pliant._learn.stats import EmbeddingStats, Projection
from pliant._learn.vocabulary import Vocabulary
from pliant._learn.words import WordSpace

_CACHED_CONCEPTS = 1024
_CLEAREST_IMAGES = 10  # of a concept, by which its presence is judged
_LOGIT_RANGE = (-9, 7)  # beyond these a word is as good as absent or certain, and a linear fit need not follow
_THRESHOLD_STEEPNESS = 3  # logits for each standard deviation
_MIN_Z_SCORE = 1e-6  # keeps a ratio defined when all images are the same
_SHOWN_Z = 1  # the z-score above which an image is taken to show a concept


@dataclass(frozen=True)
class LexiconParameters:
    """The tuned numbers of `Lexicon`.

    Attributes
    ----------
    discovery
        Of the factors. A word's classifier against its rivals is self-trained in the same way.
    information_bonus
        Added to a category's nearness to a word, times its relative information: among clothes, "olive" is a colour.
    synonym_cosine
        A listed word that is nearer than this to a word means the same, and is not its rival.
    feedback_rounds, feedback_z
        Pseudo-relevance feedback: how many rounds, and the z-score above which an image is taken as relevant.
    diffusion
        The share of an image's z-score that comes from its neighbours.
    matched_filter_weight
        What the matched filter counts for in a concept's `rare_detector`, beside its text axis.
    even_support, support_slope
        A concept is as likely rare as not if the neighbours of its clearest images reach this share of those images'
        own z-score; and the logits by which that changes for each unit of the share.
    similarity_dimensions
        Of the space in which an image is compared with the example.
    """

    discovery: DiscoveryParameters = DiscoveryParameters()
    information_bonus: float = 0.15
    synonym_cosine: float = 0.6
    feedback_rounds: int = 3
    feedback_z: float = 1.5
    diffusion: float = 0.8
    matched_filter_weight: float = 0.5
    even_support: float = 0.65
    support_slope: float = 20
    similarity_dimensions: int = 10


@dataclass(frozen=True, eq=False)
class Concept:
    """A word or phrase, listed or not, as this collection shows it. Every axis (d,) applies to x − μ.

    It has three detectors. One asks whether an image shows it more than other images do, which suits things
    that occur together. Another asks whether an image is it rather than its rivals, which suits things
    that exclude one another. Both learn from the images that look most like it. Of a rare thing, most of those are
    wrong, so the third learns from none.

    Attributes
    ----------
    category
        The number of the word list's category that it belongs to, or is nearest to.
    text
        (d,) Its unit text vector.
    listed_cosine
        Its centred cosine with the nearest listed word.
    text_axis
        Gives the z-score of what sets its text apart from other words.
    detector
        Gives that z-score after it has been refined on the collection.
    threshold, separation
        The z-score that best divides the sample in two, which is high for a rare thing and low for a common one;
        and the share of the detector's variance that lies between the two sides.
    rare_detector
        Gives a z-score in which the collection's main ways of varying are damped, so that a few unusual images stand
        out. It adds the matched filter Σ⁻¹(text − the mean word) to the `text_axis`.
    support, rarity
        The share of its clearest images' own z-score that their neighbours reach, as those of a common thing do;
        and from that, from 0 to 1, how far those images stand alone.
    rival_axis, rival_offset
        Give the log-odds of the concept against its rivals, which are the other words of its category.
    dependence
        For each of the collection's factors, the share of the variance of its being shown that the factor explains.
    sample_detections
        (3, s) What the three detectors give for the sample, in the order of `axes`.
    clearest_images
        (images, d) The sampled images that lie furthest along `text_axis`.
    """

    word: str
    category: int
    text: Floats
    listed_cosine: float
    text_axis: Floats
    detector: Floats
    threshold: float
    separation: float
    rare_detector: Floats
    support: float
    rarity: float
    rival_axis: Floats
    rival_offset: float
    dependence: Floats
    sample_detections: Floats
    clearest_images: Floats

    @property
    def axes(self) -> list[Floats]:
        return [self.detector, self.rival_axis, self.rare_detector]


class Lexicon:
    """What the word list can tell about a collection with no labels.

    Attributes
    ----------
    information
        For each category, how well it tells the images apart, as a share of the best category's.
    factors
        The categories that describe the collection.
    typical_cosine
        The median of the listed words' cosines with the mean image.
    """

    def __init__(
        self, words: WordSpace, stats: EmbeddingStats, logit_scale: float, parameters: LexiconParameters
    ) -> None:
        self.words = words
        self.logit_scale = logit_scale
        self._stats = stats
        self._parameters = parameters

        self.typical_cosine = float(np.median(words.texts @ stats.mean))
        self._concepts = SharedCache[str, Concept](_CACHED_CONCEPTS)

        # To choose the factors takes much longer than to fit the chosen ones.
        settings = repr((words.rows, logit_scale, parameters))
        self.information, chosen, weights = stats.stored("factors", self._choose_factors, words.texts, settings)
        self.factors: list[Factor] = [
            replace(fit_category(words, stats, logit_scale, parameters.discovery, category), weight=weight)
            for category, weight in zip(chosen.tolist(), weights.tolist(), strict=True)
        ]

    def _choose_factors(self) -> tuple[Floats, Ints, Floats]:
        """Return the `information`, and the categories and the weights of the `factors`."""
        words, stats, parameters = self.words, self._stats, self._parameters.discovery
        logits = zero_shot_logits(words.texts, stats, self.logit_scale)
        information = relative_information(words, logits, parameters.misfit_penalty)
        factors = discover_factors(words, stats, self.logit_scale, information, parameters)
        return information, np.array([one.category for one in factors]), np.array([one.weight for one in factors])

    @cached_property
    def similarity_space(self) -> Projection:
        """The main ways in which the images differ, measured by what the listed words can name."""
        dimensions = self._parameters.similarity_dimensions

        def fit() -> list[Floats]:
            return [Projection.principal_within(self._stats, self.words.concept_basis(), dimensions).basis]

        return Projection(self._stats, *self._stats.stored("similarity", fit, self.words.texts, str(dimensions)))

    def concept(self, word: str) -> Concept:
        return self._concepts.get_or_make(word, lambda: self._fit_concept(word))

    def prefetch(self, words: Sequence[str]) -> None:
        """Embed what the concepts of some words need in two batches, which is faster than a text at a time."""
        fitted = self._concepts.to_dict()
        if len(new := [word for word in words if word not in fitted]) > 1:
            self.words.embedder.prefetch(new)
            self.words.embedder.prefetch([self.words.categories[self.category_of(word)].prompt(word) for word in new])

    def _fit_concept(self, word: str) -> Concept:
        category = self.category_of(word)
        (text,) = self.words.embedder.embed_in(self.words.categories[category], [word])
        rivals = self._rivals(word, category)

        text_axis = self._stats.standardize(self.words.distinctive_direction(text))
        detector = self._stats.standardize(self._refine_by_feedback(text_axis) + self._refine_by_diffusion(text_axis))
        log_odds = np.clip(self._log_odds_against(text, rivals), *_LOGIT_RANGE)
        rival_axis = self._stats.regress(log_odds)

        matched_filter = self._stats.standardize(self._stats.precision @ (text - self.words.mean))
        rare_detector = self._stats.standardize(text_axis + self._parameters.matched_filter_weight * matched_filter)

        centred = self._stats.centred
        z_scores = centred @ detector
        shown = soft_threshold(z_scores)
        threshold, separation = otsu_cut(z_scores)
        support = self._support(centred @ text_axis)
        rarity_logit = self._parameters.support_slope * (self._parameters.even_support - support)
        return Concept(
            word=word,
            category=category,
            text=text,
            listed_cosine=float(self.words.similarities([word]).max()),
            text_axis=text_axis,
            detector=detector,
            threshold=threshold,
            separation=separation,
            rare_detector=rare_detector,
            support=support,
            rarity=float(sigmoid(np.array(rarity_logit))),
            rival_axis=rival_axis,
            rival_offset=float(log_odds.mean()),
            dependence=np.array([explained_share(shown[None], factor.sample) for factor in self.factors]),
            sample_detections=np.array([z_scores, centred @ rival_axis + log_odds.mean(), centred @ rare_detector]),
            clearest_images=self._stats.mean + furthest_along(text_axis, centred),
        )

    def _support(self, z_scores: Floats) -> float:
        """Return a concept's `support`, from the sample's z-scores (s,) along its text axis."""
        clearest = np.argsort(-z_scores, kind="stable")[:_CLEAREST_IMAGES]
        own = max(float(z_scores[clearest].mean()), _MIN_Z_SCORE)
        return float(self._stats.neighbours.mean_around(z_scores, clearest) / own)

    def category_of(self, word: str) -> int:
        """Return the category that is nearest to a word, preferring those that matter in this collection."""
        suitability = self.words.nearness_of_categories(word) + self._parameters.information_bonus * self.information
        return int(np.argmax(suitability))

    def _rivals(self, word: str, category: int) -> Floats:
        """Return the text vectors (r, d) of a category's words but for synonyms; with none left, the mean of all."""
        rows = self.words.rows[category]
        is_rival = self.words.similarities([word])[rows, 0] < self._parameters.synonym_cosine
        return self.words.texts[rows][is_rival] if is_rival.any() else self.words.mean[None]

    def _log_odds_against(self, text: Floats, rivals: Floats) -> Floats:
        """Return the sample's log-odds (s,) of a text against its rivals, from a classifier self-trained on them."""
        texts = np.vstack([text, rivals])
        numbered = Vocabulary(("rivals",), (tuple(str(number) for number in range(len(texts))),))
        self_training = self._parameters.discovery.self_training
        prior = LinearLogits.of_texts(texts, self._stats, self.logit_scale)
        logits = SelfTrainedZeroShot(numbered, prior, self._stats, self_training).sample_logits
        scale = self_training.inverse_temperature
        return logits[0] - scale * log_sum_exp(logits[1:] / scale)

    def _refine_by_feedback(self, axis: Floats) -> Floats:
        """Draw an axis (d,) toward the linear discriminant P · Σ relevance(x) · (x − μ) of its own best images."""
        stats = self._stats
        refined = axis
        for _ in range(self._parameters.feedback_rounds):
            relevance = soft_threshold(stats.centred @ refined, self._parameters.feedback_z)
            discriminant = stats.standardize(stats.precision @ (relevance @ stats.centred))
            refined = stats.standardize(axis + discriminant)
        return refined

    def _refine_by_diffusion(self, axis: Floats) -> Floats:
        """Return the axis (d,) of an axis's z-scores once they have been averaged over similar images."""
        diffused = self._stats.neighbours.diffuse(self._stats.centred @ axis, self._parameters.diffusion)
        return self._stats.standardize(self._stats.regress(diffused))


def otsu_cut(z_scores: Floats) -> tuple[float, float]:
    """Return the cut of z-scores (s,) with the most variance between its two sides (Otsu, 1979), and that variance."""
    if len(z_scores) < 2:
        return 0.0, 0.0
    ordered = np.sort(z_scores)
    counts_below = np.arange(1, len(ordered))
    sums_below = np.cumsum(ordered)[:-1]
    between = sums_below**2 / (counts_below * (len(ordered) - counts_below))
    return float(ordered[between.argmax()]), float(between.max())


def furthest_along(axis: Floats, vectors: Floats) -> Floats:
    """Return those few of some vectors (n, d) that have the largest products with an axis (d,)."""
    return vectors[np.argsort(-(vectors @ axis), kind="stable")[:_CLEAREST_IMAGES]]


def soft_threshold(z_scores: Floats, threshold: float = _SHOWN_Z) -> Floats:
    """Return, from 0 to 1, whether z-scores pass a threshold: a step with soft corners."""
    return sigmoid(_THRESHOLD_STEEPNESS * (z_scores - threshold))


# Deciding whether a listed word is likely to be the right name for an example
#
# A factor is useful for comparing images even where its words are wrong as names: the list's fruits sort leaves quite
# well. So a word is told to the user only if the model itself, with no self-training, finds it apt.

IN_DOUBT = -1


@dataclass(frozen=True)
class NamingThresholds:
    """What a word must reach to be named.

    Attributes
    ----------
    probability
        Under its factor's classifier.
    lead
        The logits by which the model prefers it to the factor's other words.
    margin_over_best
        The logits by which the model prefers it to the best of all listed words. It is at most zero.
    """

    probability: float = 0.8
    lead: float = 0.5
    margin_over_best: float = -3.0


THRESHOLDS = NamingThresholds()


def likely_word(lexicon: Lexicon, factor: Factor, probabilities: Floats, examples: Floats) -> str | None:
    """Return the factor's word for some examples (m, d), given its classifier's (words,) result; None if in doubt."""
    margins = lexicon.logit_scale * lexicon.words.margins_over_best(factor.texts, examples).mean(axis=1)
    (number,) = likely_word_numbers(probabilities[:, None], margins[:, None], THRESHOLDS)
    return None if number == IN_DOUBT else factor.words[number]


def likely_word_numbers(probabilities: Floats, margins: Floats, thresholds: NamingThresholds) -> Ints:
    """Return the number (n,) of each image's word in a factor, or `IN_DOUBT`.

    Both arrays are (words, n): the words' probabilities, and `WordSpace.margins_over_best` in logits.
    """
    best = probabilities.argmax(axis=0)
    is_best = np.arange(len(probabilities))[:, None] == best
    own_margin = np.where(is_best, margins, -np.inf).max(axis=0)
    rival_margin = np.where(is_best, -np.inf, margins).max(axis=0)
    is_likely = (
        (probabilities.max(axis=0) >= thresholds.probability)
        & (own_margin >= thresholds.margin_over_best)
        & (own_margin - rival_margin >= thresholds.lead)
    )
    return np.where(is_likely, best, IN_DOUBT)
