"""Measuring a search's confidence features. `Feature` defines each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._learn.classifiers import CENTRING
from pliant._learn.context import EmbeddingBatch, SearchContext
from pliant._learn.lexicon import Concept, furthest_along
from pliant._learn.stats import directions
from pliant._search.methods.base import TOP, Feature, Features, FeatureSet, Scorer, majority_value
from pliant._search.methods.lexicon import LexiconMethod, LexiconScorer
from pliant._search.query import ALPHA, Query
from pliant._search.ranking import highest

_MAJORITY = TOP // 2 + 1
_FEW = 3
_Z_DECIMALS = 4  # to which a hit that is in the sample gets the same z-score twice
_FAMILIAR_COSINE = 0.45


def presence_features(concept: Concept, context: SearchContext, hits: Floats) -> Features:
    """Return the `PRESENCE_FEATURES` of a concept.

    They are measured on the collection's sample, so no filter and no weak edit can make a word seem absent.
    A rare thing may be missing from a large collection's sample, so the hits (m, d) can prove its presence too.
    """
    images = concept.clearest_images
    if len(context.sample) < len(context.collection):
        images = furthest_along(concept.text_axis, np.concatenate([images, hits]))

    best_image = images.mean(axis=0)
    cosine = concept.text @ best_image
    direction = directions(concept.text - context.words.mean)
    return {
        Feature.PRESENCE_LIFT: context.logit_scale * float(cosine - context.lexicon.typical_cosine),
        Feature.PRESENCE_SPREAD: float(np.log(context.stats.deviation_along(direction))),
        Feature.DESCRIBES: float(context.words.categories[concept.category].describes),
        Feature.AGREEMENT: float(concept.detector @ context.stats.covariance @ concept.text_axis),
        Feature.LISTED: concept.listed_cosine,
        Feature.FAMILIAR: min(concept.listed_cosine, _FAMILIAR_COSINE),
        Feature.SENSE: -context.words.nearness_to_gibberish(concept.word),
    }


def plateau(concept: Concept, context: SearchContext, hits: Floats) -> float:
    """Return `Feature.PLATEAU`, which tells whether a concept has more than a few images, given the hits (m, d)."""
    _, _, z_scores = concept.sample_detections
    if len(context.sample) < len(context.collection):
        hit_z_scores = (hits - context.stats.mean) @ concept.rare_detector
        z_scores = np.unique(np.concatenate([z_scores, hit_z_scores]).round(_Z_DECIMALS))
    best = np.sort(z_scores)[::-1][: 2 * _MAJORITY]
    return float(best[-_MAJORITY:].mean() - best[:_FEW].mean())


def least_present(of_words: Sequence[Features]) -> Features:
    """Return, of several words' presence features, those of the word that is likeliest to be absent.

    That is the one with the least lift, among the names of things if there are any.
    """
    return min(of_words, key=lambda features: (features[Feature.DESCRIBES], features[Feature.PRESENCE_LIFT]))


# Measuring how firmly a search's hits stand at the top
#
# A score is a sum of terms. Where the collection has images that meet all of them, those images stay on top however the
# terms are weighted. Where it has none, the hits are compromises, and other weights choose other images.


@dataclass(frozen=True)
class StandingParameters:
    """The tuned numbers of `standing_features`. A change to these needs a new calibration.

    Attributes
    ----------
    draws, spread
        How many sets of random weights are tried, and the standard deviation of their logarithms.
    rank_range
        Ranks count from the first number, so that the first few places are as good as one another.
        Beyond the second, one rank is as bad as another.
    gap_rank, min_gap
        The score's gap is measured from this rank, or from the best tenth of a small sample, and has this floor.
    """

    draws: int = 24
    spread: float = 1.5
    rank_range: tuple[int, int] = (5, 300)
    gap_rank: int = 100
    min_gap: float = 0.1


STANDING = StandingParameters()


def standing_features(hit_terms: Floats, sample_terms: Floats) -> Features:
    """Return the features of some hits, from the weighted terms of the hits (terms, hits) and the sample (terms, s)."""
    rng = np.random.default_rng(0)
    weights = rng.lognormal(0, STANDING.spread, (STANDING.draws, len(hit_terms))).astype(np.float32)
    first_rank, last_rank = STANDING.rank_range
    ranks = np.minimum(first_rank + _count_better(weights @ hit_terms, weights @ sample_terms), last_rank)

    worst_ranks = 1 + _count_better(hit_terms, sample_terms).max(axis=0)

    sample_scores = np.sort(sample_terms.sum(axis=0))[::-1]
    reference = sample_scores[min(STANDING.gap_rank, len(sample_scores) // 10)]
    gap = max(majority_value(hit_terms.sum(axis=0)) - float(reference), 0)
    return {
        Feature.STABILITY: -float(np.log(ranks).mean()),
        Feature.WORST_RANK: majority_value(-np.log(worst_ranks)),
        Feature.SCORE_GAP: float(np.log(gap + STANDING.min_gap)),
    }


def _count_better(hit_scores: Floats, sample_scores: Floats) -> Ints:
    """Return how many of the sample score above each hit: (scores, hits) and (scores, s) to (scores, hits)."""
    return np.count_nonzero(sample_scores[:, None, :] > hit_scores[:, :, None], axis=2)


# All the features of a search's top hits


@dataclass(frozen=True)
class FeatureParameters:
    """The limits of the features. Each is clipped to where more of it says no more about success.

    A change to these needs a new calibration.

    Attributes
    ----------
    pairwise_margin_range
        The least and the most logits.
    max_size
        The number of images from which a collection no longer counts as small.
    max_paired_words
        How many plus words and how many minus words are compared pair by pair. It bounds the cost.
    """

    pairwise_margin_range: tuple[float, float] = (-5, 12)
    max_size: int = 1_000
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
        edit = _at_default_strength(scorer, query, context)
        features |= _ranking_features(edit, scorer, top)
        if edit.plus:
            features |= least_present([presence_features(word, context, top.vectors) for word in edit.plus.values()])
            features[Feature.PLATEAU] = min(plateau(word, context, top.vectors) for word in edit.plus.values())
            features |= _plus_word_features(edit, top)
        if edit.minus:
            features |= _minus_word_features(edit, top)
        if len(query.like):
            features |= _example_features(edit, top)
    return features | scorer.features(top)


def _at_default_strength(scorer: Scorer, query: Query, context: SearchContext) -> LexiconScorer:
    """Return the lexicon's scorer by which hits are judged. A weak edit must not lower the bar for its own hits."""
    if isinstance(scorer, LexiconScorer) and query.alpha == ALPHA:
        return scorer
    return LexiconMethod().scorer(replace(query, alpha=ALPHA), context)


def _embedding_features(query: Query, context: SearchContext, top: EmbeddingBatch) -> Features:
    features: Features = {
        Feature.HAS_EXAMPLE: float(len(query.like) > 0),
        Feature.SIZE: float(np.log(min(len(context.collection), PARAMETERS.max_size))),
    }
    if len(query.like):
        centred = top.vectors - context.stats.mean
        features[Feature.EXAMPLE_SIMILARITY] = majority_value(centred @ context.stats.similarity_axis(query.like))
    return features


def _ranking_features(edit: LexiconScorer, scorer: Scorer, top: EmbeddingBatch) -> Features:
    """Return how the hits of `scorer` stand among the sample, as the method lexicon scores both.

    A large collection's hits tower over its sample whether they are right or wrong. The sample's own best images
    would be a fair stand-in, but they miss a rare thing. So the hits get half the credit for their lead over those.
    """
    sample = edit.context.sample
    sample_terms = np.array(edit.terms(sample))
    standing = standing_features(np.array(edit.terms(top)), sample_terms)
    if len(sample) < len(edit.context.collection):
        best_of_sample = highest(scorer.score(sample), TOP)
        for name, value in standing_features(sample_terms[:, best_of_sample], sample_terms).items():
            standing[name] = min(standing[name], (standing[name] + value) / 2)
    return {
        **standing,
        Feature.TAKES_AWAY_ONLY: float(not edit.plus),
        Feature.SEPARATION: min(concept.separation for concept in edit.concepts),
    }


def _plus_word_features(edit: LexiconScorer, top: EmbeddingBatch) -> Features:
    """Return how far the hits show all the plus words at once, and how common those are."""
    concepts = edit.plus.values()
    z_scores = edit.detect(top).z_scores[: len(concepts)]  # (words, hits)

    def margin_below(levels: list[float]) -> float:
        return min(majority_value((z_scores - np.array(levels)[:, None]).min(axis=0)), 0)

    shortfall = margin_below([np.sort(concept.sample_detections[0])[-_MAJORITY:][0] for concept in concepts])
    features: Features = {
        Feature.SHOWN: margin_below([concept.threshold for concept in concepts]),
        Feature.SHORTFALL: shortfall,
        Feature.COMPROMISE: 0 if len(edit.query.like) else shortfall,
    }
    # Neighbours are alike in what they are, and not in a quality such as their colour, however common that is.
    if things := [concept for concept in concepts if not edit.context.words.categories[concept.category].describes]:
        features[Feature.SUPPORT] = min(concept.support for concept in things)
    return features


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
    example = edit.query.like.mean(axis=0, keepdims=True).astype(np.float32)
    hit_z_scores = edit.detect(top).z_scores
    example_z_scores = edit.detect(EmbeddingBatch(example, is_selection=True)).z_scores
    gains = hit_z_scores - example_z_scores
    gains[len(edit.plus) :] *= -1  # of a minus word, less is better

    return {
        Feature.GAIN: majority_value(gains.min(axis=0)),
        Feature.KEEP_PROBABILITY: float(np.exp(edit.log_agreement(top)).mean()),
    }


def _zero_shot_logits(texts: Floats, context: SearchContext, vectors: Floats) -> Floats:
    return context.logit_scale * texts @ (vectors - CENTRING * context.stats.mean).T
