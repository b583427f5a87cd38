"""Measuring a search's confidence features on its top hits. `feature_sets.Feature` defines each."""

from dataclasses import dataclass

import numpy as np

from pliant._base.vectors import Floats
from pliant._search.concepts.classifier import sigmoid
from pliant._search.concepts.lexicon import soft_threshold
from pliant._search.concepts.projection import directions
from pliant._search.concepts.zero_shot import CENTRING
from pliant._search.confidence.presence import presence_features
from pliant._search.context import SearchContext
from pliant._search.embedding_batch import EmbeddingBatch
from pliant._search.feature_sets import PRESENCE_FEATURES, Feature, Features, FeatureSet, majority_value
from pliant._search.methods.lexicon import LexiconMethod, LexiconScorer
from pliant._search.query import Query
from pliant._search.scorer import Scorer


@dataclass(frozen=True)
class FeatureParameters:
    """The limits of the features. Each is clipped to where more of it says no more about success.

    A change to these needs a new calibration.

    Attributes
    ----------
    margin_over_best_range, pairwise_margin_range
        The least and the most logits.
    gap_quantile, min_gap
        The score's gap is measured from this quantile of the sample, and has this floor.
    max_paired_words
        How many plus words and how many minus words are compared pair by pair. It bounds the cost.
    """

    margin_over_best_range: tuple[float, float] = (-8, 2)
    pairwise_margin_range: tuple[float, float] = (-5, 12)
    gap_quantile: float = 0.9
    min_gap: float = 0.1
    max_paired_words: int = 8


PARAMETERS = FeatureParameters()


def measure_features(
    feature_set: FeatureSet, query: Query, scorer: Scorer, context: SearchContext, top_vectors: Floats
) -> Features:
    """Return the features of a search whose best hits are `top_vectors` (hits, d).

    A feature that the query gives no ground for, such as similarity to an example that it lacks, is left out.
    """
    top = EmbeddingBatch(top_vectors, is_selection=True)
    features = _embedding_features(query, context, top)
    if feature_set.uses_words:
        edit = scorer if isinstance(scorer, LexiconScorer) else LexiconMethod().scorer(query, context)
        features |= _ranking_features(edit, top)
        if edit.plus:
            features |= _plus_word_features(edit, top)
        if edit.minus:
            features |= _minus_word_features(edit, top)
        if len(query.like):
            features |= _example_features(edit, top)
    return features | scorer.features(top)


def _embedding_features(query: Query, context: SearchContext, top: EmbeddingBatch) -> Features:
    centred = top.vectors - context.stats.mean
    units = directions(centred)
    cosine_sums = units @ units.sum(axis=0) - 1  # less each hit's cosine with itself
    features: Features = {Feature.COHERENCE: majority_value(cosine_sums / max(len(top) - 1, 1))}
    if len(query.like):
        features[Feature.EXAMPLE_SIMILARITY] = majority_value(centred @ context.stats.similarity_axis(query.like))
    return features


def _ranking_features(edit: LexiconScorer, top: EmbeddingBatch) -> Features:
    """Return how the hits stand among the sample, as the method lexicon scores both."""
    sample_scores = edit.score(edit.context.sample)
    gap = majority_value(edit.score(top)) - float(np.quantile(sample_scores, PARAMETERS.gap_quantile))
    return {
        Feature.SEPARATION: min(concept.separation for concept in edit.concepts),
        Feature.DETECTION: majority_value(edit.change_probability(top)),
        Feature.SCORE_GAP: float(np.log(max(gap, 0) + PARAMETERS.min_gap)),
    }


def _plus_word_features(edit: LexiconScorer, top: EmbeddingBatch) -> Features:
    """Return how strongly the hits show the plus words. Each array below is (plus words, hits)."""
    context = edit.context
    concepts = list(edit.plus.values())
    texts = np.array([concept.text for concept in concepts])
    centred = top.vectors - context.stats.mean

    text_z = np.array([centred @ context.stats.standardize(text) for text in texts])
    concept_z = np.array([centred @ concept.text_axis for concept in concepts])
    margins = np.clip(context.lexicon.margins_over_best(texts, top.vectors), *PARAMETERS.margin_over_best_range)
    presence = [presence_features(concept, context, top.vectors) for concept in concepts]
    return {
        **{name: min(one[name] for one in presence) for name in PRESENCE_FEATURES},
        Feature.TEXT_Z_SCORE: float(text_z.min(axis=0).mean()),
        Feature.CONCEPT_Z_SCORE: majority_value(concept_z.min(axis=0)),
        Feature.MARGIN_OVER_BEST: majority_value(margins.min(axis=0)),
    }


def _minus_word_features(edit: LexiconScorer, top: EmbeddingBatch) -> Features:
    """Return how far the hits still show the minus words, and how well those can be told from the plus words."""
    context = edit.context
    centred = top.vectors - context.stats.mean
    minus_z = np.array([centred @ concept.text_axis for concept in edit.minus.values()])
    features: Features = {Feature.MINUS_Z_SCORE: float(minus_z.max(axis=0).mean())}
    if not edit.plus:
        return features

    added = list(edit.plus.values())[: PARAMETERS.max_paired_words]
    removed = list(edit.minus.values())[: PARAMETERS.max_paired_words]
    pairs = [(plus, minus) for plus in added for minus in removed]
    margins = np.array([_zero_shot_logits(plus.text - minus.text, context, top.vectors) for plus, minus in pairs])
    features[Feature.PAIRWISE_MARGIN] = majority_value(np.clip(margins.min(axis=0), *PARAMETERS.pairwise_margin_range))
    covariance = context.stats.covariance
    features[Feature.WORD_OVERLAP] = max(float(plus.text_axis @ covariance @ minus.text_axis) for plus, minus in pairs)
    return features


def _example_features(edit: LexiconScorer, top: EmbeddingBatch) -> Features:
    """Return how the hits differ from the example: in the direction that was asked, and in no other."""
    context = edit.context
    example = edit.query.like.mean(axis=0, keepdims=True).astype(np.float32)
    asked = np.zeros_like(context.words.mean)
    for sign, concepts in ((1, edit.plus), (-1, edit.minus)):
        for concept in concepts.values():
            asked += sign * (concept.text - context.words.mean)

    remainders = directions(_remainders(edit, EmbeddingBatch(np.concatenate([example, top.vectors]))), axis=0)
    return {
        Feature.DIRECTION: majority_value(directions(top.vectors - example) @ directions(asked)),
        Feature.REMAINDER_SIMILARITY: majority_value(remainders[:, 0] @ remainders[:, 1:]),
        Feature.KEEP_PROBABILITY: float(np.exp(edit.log_agreement(top)).mean()),
    }


def _remainders(edit: LexiconScorer, batch: EmbeddingBatch) -> Floats:
    """Return the (k, n) principal coordinates of a batch, less what the edited concepts and factors explain.

    Their effects come from a ridge regression of the sample's coordinates on whether it shows each.
    """

    def predictors(images: EmbeddingBatch) -> Floats:
        z_scores, log_odds = edit.detect(images)
        factors = [images.table(factor.classifier.probabilities) for factor in edit.edited_factors]
        return np.concatenate([soft_threshold(z_scores), sigmoid(log_odds), *factors])

    space = edit.context.principal_space
    in_sample = predictors(edit.context.sample)
    means = in_sample.mean(axis=1, keepdims=True)
    in_sample -= means
    effects = np.linalg.solve(in_sample @ in_sample.T + np.eye(len(in_sample)), in_sample @ space.sample.T)
    return space.coordinates(batch.vectors) - effects.T @ (predictors(batch) - means)


def _zero_shot_logits(texts: Floats, context: SearchContext, vectors: Floats) -> Floats:
    return context.logit_scale * texts @ (vectors - CENTRING * context.stats.mean).T
