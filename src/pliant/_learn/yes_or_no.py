"""The learner for a question of yes or no, and the spaces in which it compares images."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._learn.classifiers import MIN_LOG_ODDS, sigmoid
from pliant._learn.context import SearchContext
from pliant._learn.lexicon import otsu_cut
from pliant._learn.stats import EmbeddingStats, Projection


@dataclass(frozen=True)
class SpaceParameters:
    """The tuned numbers of the two spaces.

    Attributes
    ----------
    local_dimensions, smooth_dimensions, whitening
        As for `Projection.whitened`.
    diffusion
        The share of an image's smooth coordinates that comes from its neighbours.
    """

    local_dimensions: int = 64
    smooth_dimensions: int = 128
    whitening: float = 0.25
    diffusion: float = 0.7


SPACES = SpaceParameters()


def local_space(context: SearchContext) -> Projection:
    """Return the space whose cosines say which images are near one another."""
    return context.fitted.get("local space", lambda: _fit_local_space(context.stats))


def smooth_space(context: SearchContext) -> Projection:
    """Return the linear map that best gives each image the mean coordinates of its neighbourhood.

    It keeps what whole groups of similar images share. A classifier in it so learns from the unlabelled images.
    """
    return context.fitted.get("smooth space", lambda: _fit_smooth_space(context.stats))


def _fit_local_space(stats: EmbeddingStats) -> Projection:
    return Projection.whitened(stats, SPACES.local_dimensions, SPACES.whitening)


def _fit_smooth_space(stats: EmbeddingStats) -> Projection:
    plain = Projection.whitened(stats, SPACES.smooth_dimensions, SPACES.whitening)
    diffused = stats.neighbours.diffuse(plain.sample.T, SPACES.diffusion)
    return Projection.normalised(stats, stats.regress(diffused))


def nearness(first: Floats, second: Floats, sharpness: float) -> Floats:
    """Return e^(sharpness · (cos − 1)) as (m, n), for unit directions (k, m) and (k, n). It is a Gaussian kernel."""
    return np.exp(np.maximum(np.float32(sharpness) * (first.T @ second - 1), MIN_LOG_ODDS))


# The learner for a question of yes or no: a Gaussian process classifier whose prior mean is the query's score

NO, YES = 0, 1  # its classes
MAX_ANSWERS = 1_500  # that it should be fitted to, since the time grows with their cube

_MAX_SURPLUS = 10  # of yeses over noes, that needs no balancing
_MAX_PRESUMED = 300  # noes
_SURELY_NO = 0.8
_SCARCE_MARGIN = 1  # logits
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
    prior_variance, score_variance, bias_variance, linear_variance, local_variance
        The weights of the kernel's five terms.
    sharpness
        Of the local term, as for `nearness`.
    uncertainty_slope
        The uncertainty falls by a factor of e for each 1 / uncertainty_slope logits from even odds.
    """

    tail_scale: float = 2.0
    prior_variance: float = 1.0
    score_variance: float = 0.0
    bias_variance: float = 8.0
    linear_variance: float = 15.0
    local_variance: float = 10.0
    sharpness: float = 4.0
    uncertainty_slope: float = 1.5

    def scaled(self, factor: float) -> "YesOrNoParameters":
        """Return them with the whole kernel multiplied by a factor. Below 1, answers move the prior less."""
        return replace(
            self,
            prior_variance=factor * self.prior_variance,
            score_variance=factor * self.score_variance,
            bias_variance=factor * self.bias_variance,
            linear_variance=factor * self.linear_variance,
            local_variance=factor * self.local_variance,
        )


PARAMETERS = YesOrNoParameters()


@dataclass(frozen=True)
class Prior:
    """What a query alone says of any image: logit(x) = standardised e^(z(score(x)) / tail_scale) − cut.

    Attributes
    ----------
    score
        From inputs (m, d) to the query's scores (m,).
    of_scores, of_tails
        The means and deviations that standardise the scores, and their exponentials.
    best_logit
        That of the best image.
    """

    score: Callable[[Floats], Floats]
    of_scores: "_Scale"
    of_tails: "_Scale"
    cut: float
    best_logit: float

    @classmethod
    def fit(cls, score: Callable[[Floats], Floats], scores: Floats) -> "Prior":
        """Scale any method's scores alike, and put even odds where they best divide some images' scores (n,) in two."""
        of_scores = _Scale.of(scores)
        tails = _tails(of_scores.apply(scores))
        of_tails = _Scale.of(tails)
        cut, _ = otsu_cut(of_tails.apply(tails).astype(np.float64))
        return cls(score, of_scores, of_tails, cut, float(of_tails.apply(tails).max()) - cut)

    def logits(self, X: Floats) -> Floats:
        return self.logits_of(self.z_scores(X))

    def z_scores(self, X: Floats) -> Floats:
        return np.minimum(self.of_scores.apply(self.score(X)), _MAX_Z_SCORE)

    def logits_of(self, z_scores: Floats) -> Floats:
        return (self.of_tails.apply(_tails(z_scores)) - self.cut).astype(np.float32)


class _Scale(NamedTuple):
    mean: float
    deviation: float

    @classmethod
    def of(cls, values: Floats) -> "_Scale":
        return cls(float(values.mean()), max(float(values.std()), _MIN_DEVIATION))

    def apply(self, values: Floats) -> Floats:
        return (values - self.mean) / self.deviation


def _tails(z_scores: Floats) -> Floats:
    return np.exp(np.minimum(z_scores, _MAX_Z_SCORE) / PARAMETERS.tail_scale)


class _Features(NamedTuple):
    """What the kernel sees of m images: prior logits and z-scores (m,), and their places in the two spaces (k, m)."""

    prior: Floats
    z_scores: Floats
    smooth: Floats
    local: Floats


class _Posterior(NamedTuple):
    """The features of m answers, with α (m,) and (K + W⁻¹)⁻¹ (m, m) as `_laplace` gives them."""

    answers: _Features
    coefficients: Floats
    precision: Floats


@dataclass(frozen=True)
class YesOrNoLearner:
    """logit(x) = prior(x) + f(x), where f is a Gaussian process (Rasmussen and Williams, 2006, chapter 3).

    The five terms of its kernel let the answers rescale the prior, straighten it among the low scores, move its cut,
    tilt it in any direction, and bend it around single answers. The posterior is Laplace's approximation.

    It is a value, and scores any inputs X. A row of X holds one image's vector, or with two `dates` those of the later
    and the earlier tile side by side. Any further columns are only for the prior.

    If the query `is_scarce`, the collection seems to have few images of it or none, and so the cut that best divides
    the scores means nothing. No image is then a yes until an answer is. What it asks about stays the same, since the
    thing may be common after all. Until then, too, an image needs a logit above `margin` to be a yes.
    """

    prior: Prior
    smooth: Projection
    local: Projection
    dim: int
    dates: int = 1
    is_scarce: bool = False
    margin: float = 0
    posterior: _Posterior | None = None
    parameters: YesOrNoParameters = PARAMETERS

    def fit(self, X: Floats, classes: Ints, unanswered: Callable[[], Floats]) -> "YesOrNoLearner":
        """Return the learner that has had m answers, latest first. `unanswered` gives other inputs, in random order.

        People confirm the hits that they find, and pass over the rest. Answers that are nearly all yes would teach
        that nearly everything is. So a model of the earliest, balanced answers names some images that are surely not,
        and one of those is presumed a no for each yes beyond a small surplus.
        """
        if (self.is_scarce or self.margin) and YES in classes:
            return replace(self, is_scarce=False, margin=0).fit(X, classes, unanswered)
        if not len(classes):
            return self
        (yeses,) = np.nonzero(classes == YES)
        surplus = 2 * len(yeses) - len(classes) - _MAX_SURPLUS
        if surplus <= 0:
            return self._with_answers(X, classes)

        balanced = self._with_answers(np.delete(X, yeses[:surplus], axis=0), np.delete(classes, yeses[:surplus]))
        others = unanswered()
        (probabilities,) = balanced.probabilities(others)
        presumed = others[probabilities[NO] > _SURELY_NO][: min(surplus, _MAX_PRESUMED)]
        return self._with_answers(np.concatenate([X, presumed]), np.append(classes, np.full(len(presumed), NO)))

    def fit_as_given(self, X: Floats, classes: Ints) -> "YesOrNoLearner":
        """Do as `fit` for answers that nobody chose for being yes, so that no noes need be presumed."""
        learner = replace(self, is_scarce=False, margin=0) if YES in classes else self
        return learner._with_answers(X, classes) if len(classes) else learner  # noqa: SLF001

    def probabilities(self, X: Floats) -> list[Floats]:
        """Return, for its one factor, the probabilities (2, m) of no and of yes."""
        if self.posterior is None:
            logits = self.prior.logits(X)
        else:
            features = self._features(X)
            logits = features.prior + self.posterior.coefficients @ _kernel(
                self.posterior.answers, features, self.parameters
            )
        logits = logits - np.float32(self.margin)
        if self.is_scarce:
            logits = np.minimum(logits - self.prior.best_logit, 0) - _SCARCE_MARGIN
        return [np.array([sigmoid(-logits), sigmoid(logits)])]

    def uncertainty(self, X: Floats) -> Floats:
        """Return (m,) how unsure it is, from 0 to 1.

        Logits are moderated by their variance (MacKay, 1992), so an image that is unlike every answer is unsure.
        """
        if self.posterior is None:
            logits = self.prior.logits(X)
        else:
            answers, coefficients, precision = self.posterior
            features = self._features(X)
            kernel = _kernel(answers, features, self.parameters)
            variances = _prior_variances(features, self.parameters) - np.sum(kernel * (precision @ kernel), axis=0)
            logits = (features.prior + coefficients @ kernel) / np.sqrt(1 + np.pi / 8 * np.maximum(variances, 0))
        return np.exp(-self.parameters.uncertainty_slope * np.abs(logits))

    def _with_answers(self, X: Floats, classes: Ints) -> "YesOrNoLearner":
        answers = self._features(X)
        gram = _kernel(answers, answers, self.parameters).astype(np.float64)
        coefficients, precision = _laplace(gram, answers.prior, classes)
        posterior = _Posterior(answers, coefficients.astype(np.float32), precision.astype(np.float32))
        return replace(self, posterior=posterior)

    def _features(self, X: Floats) -> _Features:
        """The coordinates of two dates stand one above the other."""
        dates = np.split(X[:, : self.dates * self.dim], self.dates, axis=1)
        scale = np.float32(self.dates**-0.5)
        z_scores = self.prior.z_scores(X)
        return _Features(
            self.prior.logits_of(z_scores),
            z_scores.astype(np.float32),
            scale * np.concatenate([self.smooth.coordinates(vectors) for vectors in dates]),
            scale * np.concatenate([self.local.directions(vectors) for vectors in dates]),
        )


def _kernel(first: _Features, second: _Features, parameters: YesOrNoParameters) -> Floats:
    """Return the prior covariance (m, n) of f at m and at n images."""
    of_query = parameters.prior_variance * np.outer(first.prior, second.prior)
    if parameters.score_variance:  # only a review of tags has this term
        of_query += parameters.score_variance * np.outer(first.z_scores, second.z_scores)
    return (
        of_query
        + parameters.bias_variance
        + parameters.linear_variance * (first.smooth.T @ second.smooth)
        + parameters.local_variance * nearness(first.local, second.local, parameters.sharpness)
    )


def _prior_variances(features: _Features, parameters: YesOrNoParameters) -> Floats:
    """Return the diagonal (m,) of the `_kernel` of some images with themselves."""
    return (
        parameters.prior_variance * features.prior**2
        + parameters.score_variance * features.z_scores**2
        + parameters.bias_variance
        + parameters.linear_variance * np.sum(features.smooth**2, axis=0)
        + parameters.local_variance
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
