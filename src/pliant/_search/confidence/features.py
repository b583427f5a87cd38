"""Measuring an edit's confidence features on its top hits. `feature_sets.Feature` defines each."""

from dataclasses import dataclass

import numpy as np

from pliant._base.vectors import Floats, unit
from pliant._search.context import SearchContext
from pliant._search.embedding_batch import EmbeddingBatch
from pliant._search.feature_sets import Feature, Features, FeatureSet, majority_value
from pliant._search.methods.lexicon import LexiconMethod, LexiconScorer
from pliant._search.query import Query
from pliant._search.scorer import Scorer

_MIN_LENGTH = 1e-6  # of a centred hit, which is zero when all images are the same
_SCORE_TOLERANCE = 1e-4  # an image's score differs by rounding between one batch and another


@dataclass(frozen=True)
class FeatureParameters:
    """The limits of the features. Each is clipped to where more of it says no more about success.

    A change to these needs a new calibration.

    Attributes
    ----------
    min_lexicon_score
        The floor of the hits' score under the method lexicon.
    margin_over_best_range, presence_range, pairwise_margin_range
        The least and the most logits.
    max_paired_words
        How many plus words and how many minus words are compared pair by pair. It bounds the cost.
    """

    min_lexicon_score: float = -10
    margin_over_best_range: tuple[float, float] = (-8, 2)
    presence_range: tuple[float, float] = (-8, 0)
    pairwise_margin_range: tuple[float, float] = (-5, 12)
    max_paired_words: int = 8


PARAMETERS = FeatureParameters()


def measure_features(
    feature_set: FeatureSet, query: Query, scorer: Scorer, context: SearchContext, top_vectors: Floats
) -> Features:
    """Return the features of an edit whose best hits are `top_vectors` (hits, d).

    A feature that the query gives no ground for, such as a margin over minus words that it lacks, is left out.
    """
    top = EmbeddingBatch(top_vectors, is_selection=True)
    features = _embedding_features(query, context, top)
    if feature_set.uses_words:
        edit = LexiconMethod().scorer(query, context)
        features |= _lexicon_score_features(edit, context, top)
        if edit.plus:
            features |= _plus_word_features(edit, context, top)
        if edit.minus:
            features |= _minus_word_features(edit, context, top)
    return features | scorer.features(top)


def _embedding_features(query: Query, context: SearchContext, top: EmbeddingBatch) -> Features:
    centred = top.vectors - context.stats.mean
    directions = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), _MIN_LENGTH)
    cosine_sums = directions @ directions.sum(axis=0) - 1  # less each hit's cosine with itself
    return {
        Feature.EXAMPLE_SIMILARITY: majority_value(centred @ context.stats.similarity_axis(query.like)),
        Feature.COHERENCE: majority_value(cosine_sums / max(len(top) - 1, 1)),
    }


def _lexicon_score_features(edit: LexiconScorer, context: SearchContext, top: EmbeddingBatch) -> Features:
    score = majority_value(edit.score(top))
    better_images = np.count_nonzero(edit.score(context.sample) > score + _SCORE_TOLERANCE)
    return {
        Feature.LEXICON_SCORE: max(score, PARAMETERS.min_lexicon_score),
        Feature.LEXICON_RANK: float(np.log1p(better_images)),
        Feature.KEEP_PROBABILITY: float(np.exp(edit.log_agreement(top)).mean()),
    }


def _plus_word_features(edit: LexiconScorer, context: SearchContext, top: EmbeddingBatch) -> Features:
    """Return how strongly the hits show the plus words. Each array below is (plus words, images)."""
    concepts = list(edit.plus.values())
    centred = top.vectors - context.stats.mean
    text_z = np.array([centred @ context.stats.standardize(concept.text) for concept in concepts])
    concept_z = np.array([centred @ concept.axis for concept in concepts])
    margins = np.array([context.lexicon.margin_over_best(concept, top.vectors) for concept in concepts])
    proxies = np.array([edit.proxy_probability(top, concept) for concept in concepts])
    proxies_in_sample = np.array([edit.proxy_probability(context.sample, concept) for concept in concepts])

    # A rare thing may be missing from the sample, so the hits can prove its presence too.
    presence = np.maximum([concept.presence for concept in concepts], margins.max(axis=1))
    expected_matches = proxies_in_sample.min(axis=0) @ np.exp(edit.log_agreement(context.sample))
    return {
        Feature.TEXT_Z_SCORE: float(text_z.min(axis=0).mean()),
        Feature.CONCEPT_Z_SCORE: majority_value(concept_z.min(axis=0)),
        Feature.PROXY_PROBABILITY: majority_value(proxies.min(axis=0)),
        Feature.MARGIN_OVER_BEST: majority_value(np.clip(margins.min(axis=0), *PARAMETERS.margin_over_best_range)),
        Feature.PRESENCE: float(np.clip(presence.min(), *PARAMETERS.presence_range)),
        Feature.EXPECTED_MATCHES: float(np.log1p(expected_matches)),
    }


def _minus_word_features(edit: LexiconScorer, context: SearchContext, top: EmbeddingBatch) -> Features:
    """Return how far the hits still show the minus words, and how well those can be told from the plus words."""
    centred = top.vectors - context.stats.mean
    minus_z = np.array([centred @ concept.axis for concept in edit.minus.values()])
    features: Features = {Feature.MINUS_Z_SCORE: float(minus_z.max(axis=0).mean())}
    if not edit.plus:
        return features

    added = list(edit.plus.values())[: PARAMETERS.max_paired_words]
    removed = list(edit.minus.values())[: PARAMETERS.max_paired_words]
    pairs = [(plus, minus) for plus in added for minus in removed]
    margins = np.array([context.lexicon.pairwise_margin(plus, minus, top.vectors) for plus, minus in pairs])
    features[Feature.PAIRWISE_MARGIN] = majority_value(np.clip(margins.min(axis=0), *PARAMETERS.pairwise_margin_range))
    features[Feature.WORD_OVERLAP] = max(float(unit(plus.axis) @ unit(minus.axis)) for plus, minus in pairs)
    return features
