"""Edits in any words, with no labels and no vocabulary. The built-in word list says what "the rest" is."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pliant._base.vectors import Floats
from pliant._search.concepts.lexicon import Concept
from pliant._search.context import SearchContext
from pliant._search.embedding_batch import EmbeddingBatch
from pliant._search.methods.base import EDIT, Method
from pliant._search.methods.explanation import Change, explain
from pliant._search.methods.soft_logic import NOT_SHOWN, Logistic, mixture, without_unlikely
from pliant._search.query import Part, Query
from pliant._search.scorer import Scorer

_MAX_REGRESSED_CONCEPTS = 16  # bounds the cost of describing the example; all words still count in the score


@dataclass(frozen=True)
class LexiconScoreParameters:
    """The tuned numbers of `LexiconScorer`, chosen on the development sets.

    Attributes
    ----------
    shown, not_shown
        That an image shows a plus word, given its detector's z-score; and that it does not show a minus word.
    proxy_weight, min_proxy_probability
        The weight and the floor of the probability that an image is classified as a plus word's proxies.
    min_kept_information
        A category is kept if its relative information reaches this.
    min_agreement
        The floor of the probability that an image agrees with the example in one category.
    example_weight, remainder_weight
        Similarity is the sum of the z-scores toward the example and toward the words for the rest of it, so weighted.
    similar, similarity_weight, min_log_similarity
        That an image is like the example, given that sum; and the weight and floor of its logarithm.
    max_replaced_proxy_weight
        With no minus word, the example's own word is taken away, unless it is this good a proxy for the plus word.
    min_explained_probability
        The explanation names a kept word only if it is this likely.
    """

    shown: Logistic = Logistic(slope=1.5, intercept=-2.5)
    not_shown: Logistic = NOT_SHOWN
    proxy_weight: float = 0.6
    min_proxy_probability: float = 1e-4
    min_kept_information: float = 0.25
    min_agreement: float = 1e-3
    example_weight: float = 1.5
    remainder_weight: float = 1.75
    similar: Logistic = Logistic(slope=1, intercept=0.5)
    similarity_weight: float = 1.5
    min_log_similarity: float = -6
    max_replaced_proxy_weight: float = 0.3
    min_explained_probability: float = 0.4


class LexiconMethod(Method):
    """Looks for images that show the new words and not the old, and are otherwise like the example."""

    name = "lexicon"
    needs = EDIT
    ignores = (Part.TEMPLATES,)
    edit_priority = 1
    advice = "Give a vocabulary of what this collection shows."
    parameters = LexiconScoreParameters()
    min_images = 50  # with fewer, a collection says too little about its words

    def suits(self, context: SearchContext) -> bool:
        return len(context.collection) >= self.min_images

    def scorer(self, query: Query, context: SearchContext) -> "LexiconScorer":
        return LexiconScorer(query, context, self.parameters)


class LexiconScorer(Scorer):
    """Ranks an image x by a soft "and" of four things.

    score(x) = strength · Σ_plus weight · [log p(shown | x) + proxy_weight · log p(proxies | x)]
               + strength · Σ_minus weight · log p(not shown | x)
               + Σ_kept categories relative information · log Σ_w p(w | example)·p(w | x)
               + similarity_weight · log p(similar | x)

    A counter-example counts as a minus word of weight one.

    Attributes
    ----------
    plus, minus
        The edit's concepts, by word.
    """

    def __init__(self, query: Query, context: SearchContext, parameters: LexiconScoreParameters) -> None:
        self._query = query
        self._stats = context.stats
        self._lexicon = context.lexicon
        self._parameters = parameters
        self._example = self._lexicon.classifier.classify_examples(query.like)

        self._plus_weights = self._lexicon.split_phrases(query.plus)
        self.plus = {word: self._concept(word) for word in self._plus_weights}
        self._minus_weights = self._lexicon.split_phrases(query.minus) or dict.fromkeys(self._replaced_words(), 1.0)
        self.minus = {word: self._concept(word) for word in self._minus_weights}

        edited = {concept.category for concept in self._concepts}
        self._kept = [
            category
            for category, information in enumerate(self._lexicon.relative_information)
            if category not in edited and information >= parameters.min_kept_information
        ]
        self.explanation = self._explain()

    def score(self, batch: EmbeddingBatch) -> Floats:
        parameters = self._parameters
        z_scores = batch.project(self._axes, self._stats.mean)
        similarity_z = z_scores[0]
        plus_z = z_scores[1 : 1 + len(self.plus)]
        unwanted_z = z_scores[1 + len(self.plus) :]

        unwanted_weights = np.ones(len(unwanted_z), np.float32)
        unwanted_weights[: len(self.minus)] = list(self._minus_weights.values())
        change = unwanted_weights @ parameters.not_shown.log_probability(unwanted_z)
        for (word, concept), z in zip(self.plus.items(), plus_z, strict=True):
            log_shown = parameters.shown.log_probability(z)
            log_proxies = np.log(self.proxy_probability(batch, concept) + parameters.min_proxy_probability)
            change += self._plus_weights[word] * (log_shown + parameters.proxy_weight * log_proxies)

        log_similar = np.maximum(parameters.similar.log_probability(similarity_z), parameters.min_log_similarity)
        return self._query.strength * change + self.log_agreement(batch) + parameters.similarity_weight * log_similar

    def proxy_probability(self, batch: EmbeddingBatch, concept: Concept) -> Floats:
        """Return the probability (n,) that each vector is classified as a listed word that stands for a concept."""
        return self._mixture(batch, concept.category, concept.proxy_weights)

    def log_agreement(self, batch: EmbeddingBatch) -> Floats:
        """Return the log-probability (n,) that each vector is classified as the example is, in the kept categories."""
        total = np.zeros(len(batch), np.float32)
        for category in self._kept:
            agreement = self._mixture(batch, category, self._example[category])
            weight = np.float32(self._lexicon.relative_information[category])
            total += weight * np.log(agreement + self._parameters.min_agreement)
        return total

    @property
    def _concepts(self) -> list[Concept]:
        return [*self.plus.values(), *self.minus.values()]

    @cached_property
    def _axes(self) -> Floats:
        """(axes, d) Similarity; then a detector for each plus word; then an axis for each unwanted thing."""
        stats = self._stats
        example = self._query.like.mean(axis=0).astype(np.float32) - stats.mean
        remainder = self._lexicon.describe_remainder(example, self._concepts[:_MAX_REGRESSED_CONCEPTS])
        toward_example = self._parameters.example_weight * stats.standardize(example)
        toward_remainder = self._parameters.remainder_weight * stats.standardize(remainder)

        axes = [toward_example + toward_remainder]
        axes += [concept.detector for concept in self.plus.values()]
        axes += [concept.axis for concept in self.minus.values()]
        if len(self._query.unlike):
            axes.append(stats.similarity_axis(self._query.unlike))
        return np.array(axes)

    def _concept(self, word: str) -> Concept:
        return self._lexicon.concept(self._query.without_factor(word))

    def _mixture(self, batch: EmbeddingBatch, category: int, weights: Floats) -> Floats:
        classifier = self._lexicon.classifier
        return mixture(batch.probabilities(classifier)[classifier.rows[category]], without_unlikely(weights))

    def _replaced_words(self) -> list[str]:
        """Return what an edit with no minus word takes away: for "this, but red", the example's colour."""
        words = []
        for concept in self.plus.values():
            likeliest = int(self._example[concept.category].argmax())
            if concept.proxy_weights[likeliest] < self._parameters.max_replaced_proxy_weight:
                words.append(self._lexicon.vocabulary.words[concept.category][likeliest])
        return words

    def _explain(self) -> dict[str, Any]:
        changes = {}
        for category in dict.fromkeys(concept.category for concept in self._concepts):
            old = [word for word, concept in self.minus.items() if concept.category == category]
            new = [word for word, concept in self.plus.items() if concept.category == category]
            changes[category] = Change(" and ".join(old), " and ".join(new))

        clearly_kept = [
            category
            for category in self._kept
            if self._lexicon.is_descriptive(category)
            and self._example[category].max() >= self._parameters.min_explained_probability
        ]
        return explain(self._lexicon.vocabulary, self._example, changes, clearly_kept)
