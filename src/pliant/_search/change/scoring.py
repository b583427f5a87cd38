"""The score of each pair: how well it fits "was X, is Y", how much it has changed, or how like other changes it is.

Most ground does not change, so the pairs themselves show what light, season and sensor do to an embedding. The space
shrinks those directions, and keeps the ones in which a pair's two tiles agree. That is iteratively reweighted
multivariate alteration detection (Nielsen, 2007), with one map for both dates.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._geo.pairs import Pairs
from pliant._learn.classifiers import log_sum_exp
from pliant._learn.context import SearchContext
from pliant._learn.stats import Spectrum, directions
from pliant._learn.words import categories
from pliant._search.methods.edits import log_sigmoid
from pliant._search.query import UNLIKE_WEIGHT, Query, direction
from pliant._search.ranking import highest
from pliant._store.vector_cache import VectorCache

_DIMENSIONS = 64
_SHRINKAGE = 0.3  # mean eigenvalues that are added to the differences' covariance before it is inverted
_ROUNDS = 3
_UNSTABLE_SHARE = 0.25  # of the pairs, which are taken for changed and left out of the next round
_HALF_KEPT_AGREEMENT = 0.5  # a direction's covariance between the dates, at which half of its variance is kept
_MIN_PAIRS = 40  # with fewer, nothing can be learnt from them, and the plain embeddings are compared


class PairPoints(NamedTuple):
    """The unit directions (m, k) of m pairs at each date."""

    earlier: Floats
    later: Floats

    @property
    def distances(self) -> Floats:
        """(m,) One less the cosine between the dates: 0 for the same, and about 1 for unrelated ground."""
        return 1 - np.sum(self.earlier * self.later, axis=1)


@dataclass(frozen=True)
class PairSpace:
    """The map x ↦ direction(basisᵀ(x − mean)), where `basis` is (d, k) and each date has its own mean (d,)."""

    basis: Floats
    earlier_mean: Floats
    later_mean: Floats

    @classmethod
    def fit(cls, earlier: Floats, later: Floats) -> "PairSpace":
        """Fit it to the vectors (m, d) of some pairs."""
        count, dim = later.shape
        if count < _MIN_PAIRS:
            origin = np.zeros(dim, np.float32)
            return cls(np.eye(dim, dtype=np.float32), origin, origin)

        means = (earlier.mean(axis=0), later.mean(axis=0))
        centred = np.concatenate([earlier - means[0], later - means[1]])
        principal = Spectrum.of(centred.T @ centred).axes[:, :_DIMENSIONS]
        first, second = np.split(centred @ principal, 2)

        is_stable = np.ones(count, bool)
        for _ in range(_ROUNDS):
            space = cls(principal @ _agreeing_axes(first[is_stable], second[is_stable]), *means)
            distances = space.points(earlier, later).distances
            is_stable = distances <= np.quantile(distances, 1 - _UNSTABLE_SHARE)
        return space

    def points(self, earlier: Floats, later: Floats) -> PairPoints:
        return PairPoints(
            directions((earlier - self.earlier_mean) @ self.basis), directions((later - self.later_mean) @ self.basis)
        )


def _agreeing_axes(first: Floats, second: Floats) -> Floats:
    """Return axes (k, k) for the centred coordinates (m, k) of unchanged pairs.

    They whiten the pairs' differences, and are then the eigenvectors of the covariance between the dates. Each is
    scaled by √(λ / (λ + ½)), for its eigenvalue λ.
    """
    count, dim = first.shape
    differences = first - second
    noise = Spectrum.of(differences.T @ differences / count)
    whitening = noise.axes / np.sqrt(noise.shrunk_variances(max(_SHRINKAGE, dim / count)))
    cross = (first @ whitening).T @ (second @ whitening) / count
    agreement = Spectrum.of((cross + cross.T) / 2)
    return whitening @ agreement.axes * np.sqrt(agreement.variances / (agreement.variances + _HALF_KEPT_AGREEMENT))


# Whether tiles show a query's words, and not one of the other things that are seen from above

_TEMPLATE = "a satellite photo of {}."
_OVERHEAD_CATEGORIES = ("structure", "land cover")  # of the built-in word list
_SAME_WORD = 0.97  # the cosine from which a listed word is one of the query's, and no rival


class WordDetector:
    """A zero-shot classifier of the query's words against rivals: the listed overhead words, and any vocabulary's."""

    def __init__(self, query: Query, context: SearchContext) -> None:
        rivals = [word for category in categories() if category.name in _OVERHEAD_CATEGORIES for word in category.words]
        if query.vocabulary is not None:
            rivals += [word for words in query.vocabulary.words for word in words]
        own = [query.without_factor(word) for word in (*query.minus, *query.plus)]
        prompts = [word if query.has_templates else _TEMPLATE.format(word) for word in own + rivals]
        own_texts, rival_texts = np.split(query.embed(prompts), [len(own)])
        is_rival = (rival_texts @ own_texts.T).max(axis=1) < _SAME_WORD

        self.texts = np.concatenate([own_texts, rival_texts[is_rival]])
        self._context = context
        self._sides = (_weights(query.minus, 0, len(own)), _weights(query.plus, len(query.minus), len(own)))

    def log_odds(self, vectors: Floats) -> Floats:
        """Return (m, 2) the log-odds that vectors (m, d) show the minus words, and the plus words.

        Several words of a side give their weighted mean, and none gives zero.
        """
        logits = self._context.logit_scale * self.texts @ (vectors - self._context.stats.mean).T
        own, rivals = np.split(logits, [len(self._sides[0])])
        columns = []
        for weights in self._sides:
            others = np.concatenate([own[weights == 0], rivals])
            columns.append(weights @ (own - log_sum_exp(others)) if len(others) else weights @ own)
        return np.column_stack(columns)


def _weights(words: Mapping[str, float], start: int, count: int) -> Floats:
    """Return the weights (count,) of all the query's words for one side, whose own begin at `start` and sum to one."""
    weights = np.zeros(count, np.float32)
    weights[start : start + len(words)] = [weight / sum(words.values()) for weight in words.values()]
    return weights


# The score of each pair: how well it fits "was X, is Y", how much it has changed, or how like other changes it is

_SAMPLE_SIZE = 4_096  # pairs that the space is fitted to
_BLOCK_SIZE = 8_192  # pairs that are read at once
_POOL_SIZE = 512  # of the best pairs, and as many others, whose scores are then averaged with their neighbours'
_MIN_DISTANCE = 1e-3  # keeps a ratio of distances finite when the dates are the same picture
_MIN_DEVIATION = 1e-6


@dataclass(frozen=True)
class ChangeParameters:
    """The numbers of "was X, is Y", which were tuned on the mosaics that `benchmarks.change` sets aside for that.

    Attributes
    ----------
    shown_z, slope
        The z-score of a word's log-odds from which a tile counts as showing it, and the logits for each unit of it.
    contrast_weight
        What it counts that each date shows its own words more than the other date's.
    changed_ratio, change_slope
        The multiple of the median distance from which a pair counts as changed, and the logits for a factor of e.
    tile_neighbours, tile_sharpness
        A tile's z-scores are averaged over this many similar tiles, with the weights e^(sharpness · (cos − 1)).
    pair_neighbours, pair_sharpness, pair_rounds
        Likewise for a pair's score, several times over.
    example_weight
        What a pair's likeness to the examples counts beside words.
    """

    shown_z: float = 1.5
    slope: float = 2.0
    contrast_weight: float = 1.5
    changed_ratio: float = 2.0
    change_slope: float = 3.0
    tile_neighbours: int = 15
    tile_sharpness: float = 3.0
    pair_neighbours: int = 8
    pair_sharpness: float = 2.0
    pair_rounds: int = 2
    example_weight: float = 10.0


PARAMETERS = ChangeParameters()


class PairScorer:
    """Scores all the pairs of two dates. `liked` and `unliked` are the indices of those that are examples."""

    def __init__(
        self, pairs: Pairs, cache: VectorCache, context: SearchContext, query: Query, liked: Ints, unliked: Ints
    ) -> None:
        self.pairs = pairs
        self.query = query
        self._cache = cache
        self.context = context
        self._examples = ((liked, 1), (unliked, -UNLIKE_WEIGHT))
        self._sample = np.random.default_rng(0).permutation(len(pairs))[:_SAMPLE_SIZE]

    @property
    def has_words(self) -> bool:
        return bool(self.query.plus or self.query.minus)

    @property
    def has_examples(self) -> bool:
        return any(len(indices) for indices, _ in self._examples)

    def scores(self) -> Floats:
        """Return (n,) the scores. With no words and no examples, they are the `amounts`."""
        if self.has_words:
            scores = self.word_scores()
            return scores + PARAMETERS.example_weight * self._likeness() if self.has_examples else scores
        return self.amounts + 2 * self._likeness() if self.has_examples else self.amounts

    def differences(self) -> Floats:
        """Return (n,) plain arithmetic: (later − earlier) · direction(plus − minus), or |later − earlier| alone."""
        if not self.has_words:
            return self._for_all(lambda earlier, later: np.linalg.norm(later - earlier, axis=1))
        signed = ((self.query.added, 1), (self.query.subtracted, -1))
        axis = direction(np.sum([sign * vector for vector, sign in signed if vector is not None], axis=0))
        return self._for_all(lambda earlier, later: (later - earlier) @ axis)

    @cached_property
    def distances(self) -> Floats:
        """(n,) How far apart each pair's dates are in the `PairSpace`."""
        return self._for_all(lambda earlier, later: self._space.points(earlier, later).distances)

    @cached_property
    def distance_ratios(self) -> Floats:
        """(n,) Each distance as a multiple of the median."""
        distances = np.maximum(self.distances, _MIN_DISTANCE)
        return distances / np.median(distances)

    @cached_property
    def amounts(self) -> Floats:
        """(n,) How much each pair has changed."""
        return self.distances

    @cached_property
    def change_ratios(self) -> Floats:
        """(n,) Likewise, on the scale of `distance_ratios`."""
        return self.distance_ratios

    def standardized(self, log_odds: Floats) -> Floats:
        """Return (m, 2, 2) as z-scores among those of all pairs and both dates."""
        mean, deviation = self.log_odds.mean(axis=(0, 1)), self.log_odds.std(axis=(0, 1))
        return (log_odds - mean) / np.maximum(deviation, _MIN_DEVIATION)

    @cached_property
    def log_odds(self) -> Floats:
        """(n, 2, 2) For each pair and date, the log-odds of the minus words and of the plus words."""
        detector = WordDetector(self.query, self.context)
        return self._for_all(lambda *dates: np.stack([detector.log_odds(vectors) for vectors in dates], axis=1))

    @cached_property
    def _space(self) -> PairSpace:
        return PairSpace.fit(*self.pairs.vectors(self._cache, self._sample))

    def word_scores(self) -> Floats:
        """Score every pair by itself. Then let the best, and a sample of the rest, borrow from their neighbours."""
        z_scores = self.standardized(self.log_odds)
        scores = self.was_and_is(z_scores, self.change_ratios)
        pool = np.union1d(highest(scores, _POOL_SIZE), self._sample[:_POOL_SIZE])
        earlier, later = self._points(pool)

        tiles = np.stack([earlier, later], axis=1).reshape(2 * len(pool), -1)
        over_tiles = _averaging(tiles @ tiles.T, PARAMETERS.tile_neighbours, PARAMETERS.tile_sharpness)
        averaged = (over_tiles @ z_scores[pool].reshape(-1, 2)).reshape(-1, 2, 2)
        refined = self.was_and_is(averaged, self.change_ratios[pool])

        pair_cosines = (earlier @ earlier.T + later @ later.T) / 2
        over_pairs = _averaging(pair_cosines, PARAMETERS.pair_neighbours, PARAMETERS.pair_sharpness)
        for _ in range(PARAMETERS.pair_rounds):
            refined = over_pairs @ refined
        scores[pool] = refined
        return scores

    def was_and_is(self, z_scores: Floats, distance_ratios: Floats) -> Floats:
        """Return a sum of log-probabilities (m,), which is a soft "and", from z-scores (m, 2, 2) like `log_odds`."""

        def exceeds(z: Floats, other: Floats | float) -> Floats:
            return log_sigmoid(PARAMETERS.slope * (z - other))

        (was_old, was_new), (is_old, is_new) = np.moveaxis(z_scores, 0, -1)
        terms = [log_sigmoid(PARAMETERS.change_slope * np.log(distance_ratios / PARAMETERS.changed_ratio))]
        if self.query.minus:
            rival = was_new if self.query.plus else is_old + PARAMETERS.shown_z
            terms += [exceeds(was_old, PARAMETERS.shown_z), PARAMETERS.contrast_weight * exceeds(was_old, rival)]
        if self.query.plus:
            rival = is_old if self.query.minus else was_new + PARAMETERS.shown_z
            terms += [exceeds(is_new, PARAMETERS.shown_z), PARAMETERS.contrast_weight * exceeds(is_new, rival)]
        return np.sum(terms, axis=0).astype(np.float32)

    def _likeness(self) -> Floats:
        """Return (n,) the mean over the dates of a pair's cosine with the examples, less that with counter-examples."""
        weighted = [weight * np.mean(self._points(some), axis=1) for some, weight in self._examples if len(some)]
        toward = np.sum(weighted, axis=0)  # (2, k)
        return self._for_all(lambda *dates: np.einsum("tmk,tk->m", self._space.points(*dates), toward) / 2)

    def _points(self, indices: Ints) -> PairPoints:
        return self._space.points(*self.pairs.vectors(self._cache, indices))

    def _for_all(self, measure: Callable[[Floats, Floats], Floats]) -> Floats:
        """Apply a function of the earlier and the later vectors to all pairs, a block at a time."""
        blocks = np.split(np.arange(len(self.pairs)), range(_BLOCK_SIZE, len(self.pairs), _BLOCK_SIZE))
        return np.concatenate([measure(*self.pairs.vectors(self._cache, block)) for block in blocks]).astype(np.float32)


def _averaging(cosines: Floats, neighbours: int, sharpness: float) -> Floats:
    """Return (m, m) the weights that average each of m things with its nearest. Each row sums to one.

    Among few things the nearest are not alike, so they are at most a tenth of all.
    """
    kept = min(neighbours, len(cosines) // 10) + 1
    is_near = cosines >= np.partition(cosines, -kept, axis=1)[:, [-kept]]
    weights = np.exp(sharpness * (cosines - 1)) * is_near
    return weights / weights.sum(axis=1, keepdims=True)
