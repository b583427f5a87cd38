"""The learner for a question of yes or no: a Gaussian process classifier whose prior mean is the query's score."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._review.learners.base import Learner
from pliant._review.learners.spaces import local_space, nearness, smooth_space
from pliant._review.question import NO, YES
from pliant._review.state import Mask, ReviewState
from pliant._search.concepts.classifier import sigmoid
from pliant._search.concepts.lexicon import otsu_cut
from pliant._search.concepts.zero_shot import UNKNOWN

_MAX_ANSWERS = 1_500  # the latest, that are learnt from; the fit's time grows with their cube
_MAX_SURPLUS = 10  # of yeses over noes, that needs no balancing
_MAX_PRESUMED = 300  # noes
_SURELY_NO = 0.8
_MAX_Z_SCORE = 6  # bounds what a few outliers can do to the prior's scale
_MIN_DEVIATION = 1e-9  # keeps a z-score finite when all scores are the same
_MAX_NEWTON_STEPS = 30
_NEWTON_DAMPING = 0.8
_NEWTON_TOLERANCE = 0.01  # logits
_MIN_CURVATURE = 1e-6


@dataclass(frozen=True)
class YesOrNoParameters:
    """The tuned numbers of `YesOrNoLearner`.

    Attributes
    ----------
    tail_scale
        The prior is e^(z / tail_scale) for a score's z-score: how badly a wrong image scores matters little.
    prior_variance, bias_variance, linear_variance, local_variance
        The weights of the kernel's four terms.
    sharpness
        Of the local term, as for `nearness`.
    uncertainty_slope
        The uncertainty falls by a factor of e for each 1 / uncertainty_slope logits from even odds.
    """

    tail_scale: float = 2.0
    prior_variance: float = 1.0
    bias_variance: float = 8.0
    linear_variance: float = 15.0
    local_variance: float = 10.0
    sharpness: float = 4.0
    uncertainty_slope: float = 1.5


PARAMETERS = YesOrNoParameters()


class Prior(NamedTuple):
    """What a query alone says of n images: their logits (n,), and their order (n,) from the best down."""

    logits: Floats
    order: Ints

    @classmethod
    def of(cls, scores: Floats, in_scope: Mask) -> "Prior":
        """Scale any method's scores alike, and put even odds where they best divide the images in two."""
        z_scores = np.minimum(_standardized(scores, in_scope), _MAX_Z_SCORE)
        values = _standardized(np.exp(z_scores / PARAMETERS.tail_scale), in_scope)
        cut, _ = otsu_cut(values[in_scope].astype(np.float64))
        return cls((values - cut).astype(np.float32), np.argsort(-scores, kind="stable"))


class _Features(NamedTuple):
    """What the kernel sees of m images: their prior logits (m,), smooth coordinates and local directions (k, m)."""

    prior: Floats
    smooth: Floats
    local: Floats


class YesOrNoLearner(Learner):
    """logit(x) = prior(x) + f(x), where f is a Gaussian process (Rasmussen and Williams, 2006, chapter 3).

    The four terms of its kernel let the answers rescale the prior, move its cut, tilt it in any direction, and
    bend it around single answers. The posterior is Laplace's approximation.
    """

    def __init__(self, state: ReviewState, prior: Prior) -> None:
        super().__init__(state)
        self._prior = prior
        self._has_answers = len(state.labels.indices) > 0
        if self._has_answers:
            self._fit(
                *self._with_presumed_noes(state.labels.indices[:_MAX_ANSWERS], state.labels.words[0, :_MAX_ANSWERS])
            )

    def _fit(self, indices: Ints, classes: Ints) -> None:
        self._answers = self._features(indices, self.state.view.cache.rows(indices))
        gram = _kernel(self._answers, self._answers).astype(np.float64)
        coefficients, precision = _laplace(gram, self._answers.prior, classes)
        self._coefficients = coefficients.astype(np.float32)
        self._precision = precision.astype(np.float32)

    def _with_presumed_noes(self, indices: Ints, classes: Ints) -> tuple[Ints, Ints]:
        """Return the answers (m,), latest first, with a presumed no for each yes beyond a small surplus.

        People confirm the hits that they find, and pass over the rest. Answers that are nearly all yes would teach
        that nearly everything is. So a model of the earliest, balanced answers names some images that are surely not.
        """
        (yeses,) = np.nonzero(classes == YES)
        surplus = 2 * len(yeses) - len(classes) - _MAX_SURPLUS
        if surplus <= 0:
            return indices, classes
        self._fit(np.delete(indices, yeses[:surplus]), np.delete(classes, yeses[:surplus]))

        sample = self.state.view.context.stats.indices
        others = np.random.default_rng(0).permutation(sample[self.state.taught[0, sample] == UNKNOWN])
        (probabilities,) = self.probabilities(others, self.state.view.cache.rows(others))
        presumed = others[probabilities[NO] > _SURELY_NO][: min(surplus, _MAX_PRESUMED)]
        return np.append(indices, presumed), np.append(classes, np.full(len(presumed), NO))

    def probabilities(self, indices: Ints, vectors: Floats) -> list[Floats]:
        logits = self._prior.logits[indices]
        if self._has_answers:
            logits = logits + self._coefficients @ _kernel(self._answers, self._features(indices, vectors))
        return [np.array([sigmoid(-logits), sigmoid(logits)])]

    def uncertainty(self, indices: Ints, vectors: Floats) -> Floats:
        """Logits are moderated by their variance (MacKay, 1992), so an image that is unlike every answer is unsure."""
        logits = self._prior.logits[indices]
        if self._has_answers:
            features = self._features(indices, vectors)
            kernel = _kernel(self._answers, features)
            variances = _prior_variances(features) - np.sum(kernel * (self._precision @ kernel), axis=0)
            logits = (logits + self._coefficients @ kernel) / np.sqrt(1 + np.pi / 8 * np.maximum(variances, 0))
        return np.exp(-PARAMETERS.uncertainty_slope * np.abs(logits))

    def promising(self, askable: Mask, count: int) -> Ints:
        """The query's best images, and ever fewer of the worse: the edge of a rare class lies at some early rank."""
        ranked = self._prior.order[askable[self._prior.order]]
        if len(ranked) <= count:
            return ranked
        ranks = np.arange(count) + np.geomspace(1, len(ranked) - count + 1, count).astype(np.int64) - 1
        return ranked[np.minimum(ranks, len(ranked) - 1)]

    def _features(self, indices: Ints, vectors: Floats) -> _Features:
        """In a review of change, the coordinates of both dates stand one above the other."""
        _, cache, context = self.state.view
        dates = [vectors]
        if (pairs := self.state.pairs) is not None:
            found, is_paired = pairs.find(cache.items[indices])
            earlier, _ = pairs.vectors(cache, found)
            dates.append(np.where(is_paired[:, None], earlier, vectors))
        scale = np.float32(len(dates) ** -0.5)
        return _Features(
            self._prior.logits[indices],
            scale * np.concatenate([smooth_space(context.stats).coordinates(some) for some in dates]),
            scale * np.concatenate([local_space(context.stats).directions(some) for some in dates]),
        )


def _kernel(first: _Features, second: _Features) -> Floats:
    """Return the prior covariance (m, n) of f at m and at n images."""
    return (
        PARAMETERS.prior_variance * np.outer(first.prior, second.prior)
        + PARAMETERS.bias_variance
        + PARAMETERS.linear_variance * (first.smooth.T @ second.smooth)
        + PARAMETERS.local_variance * nearness(first.local, second.local, PARAMETERS.sharpness)
    )


def _prior_variances(features: _Features) -> Floats:
    """Return the diagonal (m,) of the `_kernel` of some images with themselves."""
    return (
        PARAMETERS.prior_variance * features.prior**2
        + PARAMETERS.bias_variance
        + PARAMETERS.linear_variance * np.sum(features.smooth**2, axis=0)
        + PARAMETERS.local_variance
    )


def _laplace(gram: Floats, prior_logits: Floats, answers: Ints) -> tuple[Floats, Floats]:
    """Return α (m,) and (K + W⁻¹)⁻¹ (m, m) at the posterior's mode f = Kα, which Newton's method finds.

    K is `gram`, and W is the diagonal of the likelihood's curvatures p(1 − p).
    """
    mode = np.zeros(len(answers))
    for _ in range(_MAX_NEWTON_STEPS):
        probabilities = sigmoid(prior_logits + mode)
        curvatures = probabilities * (1 - probabilities) + _MIN_CURVATURE
        noisy_gram = gram + np.diag(1 / curvatures)
        coefficients = np.linalg.solve(noisy_gram, mode + (answers - probabilities) / curvatures)
        step = gram @ coefficients - mode
        if np.abs(step).max() < _NEWTON_TOLERANCE:
            break
        mode += _NEWTON_DAMPING * step
    return coefficients, np.linalg.inv(noisy_gram)


def _standardized(values: Floats, in_scope: Mask) -> Floats:
    reference = values[in_scope]
    return (values - reference.mean()) / max(float(reference.std()), _MIN_DEVIATION)
