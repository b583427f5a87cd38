"""The PDE paper, written out literally, as a reference for the fast code.

It uses dense float64 matrices, solves a system for each combination, and sweeps the bias by brute force.
A combination is a tuple of names, and a primitive is a pair of its factor's index and its name.
"""

import numpy as np
from helpers import unit

TINY = 1e-300  # keeps a quotient of two zeros at zero
HUGE_BIAS = 1e3  # beyond any difference between two scores


def log(point, points):
    """Return the tangents at `point` on the unit sphere that lead to `points`."""
    cosines = points @ point
    rejections = points - np.outer(cosines, point)
    sines = np.linalg.norm(rejections, axis=1)
    angles = np.arctan2(sines, cosines)
    return rejections * (angles / np.maximum(sines, TINY))[:, None]


def exp(point, tangent):
    """Return the point on the unit sphere that `tangent` leads to from `point`."""
    length = np.linalg.norm(tangent)
    return np.cos(length) * point + np.sin(length) * tangent / max(length, TINY)


def primitives_of(combination):
    return list(enumerate(combination))


def oas_coefficient(sample_covariance, count):
    """Return δ of eq. 31, clipped to the range from 0 to 1."""
    dim = len(sample_covariance)
    t1 = np.trace(sample_covariance)
    t2 = np.trace(sample_covariance @ sample_covariance)
    if t1 == 0:
        return 1
    delta = ((1 - 2 / dim) * t2 + t1**2) / ((count + 1 - 2 / dim) * (t2 - t1**2 / dim))
    return np.clip(delta, 0, 1)


class Oracle:
    """Any of the paper's six methods, with the settings of `Composer`.

    `means`, `covariances`, `precisions` and `deltas` are dictionaries by primitive.
    """

    def __init__(
        self,
        X,
        labels,
        method="pde",
        *,
        shrinkage=0.15,
        epsilon=1e-6,
        prior_precision=0.15,
        covariance="full",
        eta="auto",
        scale="count",
        samples="combination",
        temperature=None,
        normalize=True,
        prompts=None,
    ):
        self.method = method
        self.on_sphere = method in ("gde", "pde")
        self.prior_precision = prior_precision
        self.eta = eta
        self.scale = scale
        self.normalize = normalize
        self.seen = sorted(set(labels))

        X = unit(X)
        dim = X.shape[1]
        rows_of = {combination: [] for combination in self.seen}
        for row, combination in enumerate(labels):
            rows_of[combination].append(row)

        # The images of one combination share a weight of 1, equally or by the softmax of eq. 17.
        weights = np.zeros(len(X))
        for combination, rows in rows_of.items():
            odds = np.exp(X[rows] @ unit(prompts[combination]) / temperature) if temperature else np.ones(len(rows))
            weights[rows] = odds / odds.sum()

        self.context = self._fit_context(X, weights / len(self.seen))
        offsets = log(self.context, X) if self.on_sphere else X - self.context
        denoised = {combination: weights[rows] @ offsets[rows] for combination, rows in rows_of.items()}

        self.means = {}
        self.covariances = {}
        self.precisions = {}
        self.deltas = {}
        for primitive in {primitive for combination in self.seen for primitive in primitives_of(combination)}:
            factor, name = primitive
            points = np.array([denoised[combination] for combination in self.seen if combination[factor] == name])
            self.means[primitive] = points.mean(axis=0)
            if samples == "image":
                points = offsets[[label[factor] == name for label in labels]]
            C = np.cov(points.T) if len(points) > 1 else np.zeros((dim, dim))
            shrunk = (1 - shrinkage) * C + (shrinkage * np.trace(C) / dim + epsilon) * np.eye(dim)
            self.covariances[primitive] = np.diag(np.diag(shrunk)) if covariance == "diagonal" else shrunk
            self.precisions[primitive] = np.linalg.inv(self.covariances[primitive])
            self.deltas[primitive] = oas_coefficient(C, len(points))

    def _fit_context(self, X, weights):
        if self.method in ("e", "pe"):
            return np.zeros(X.shape[1])
        mean = weights @ X
        if not self.on_sphere:
            return mean
        point = unit(mean)
        for _ in range(200):
            point = unit(exp(point, weights @ log(point, X)))
        return point

    def carrier(self, combination):
        """Return the MAP point of eq. 52."""
        primitives = primitives_of(combination)
        prior = self.prior_precision * np.eye(len(self.context))
        precision = sum(self.precisions[primitive] for primitive in primitives) + prior
        weighted_mean = sum(self.precisions[primitive] @ self.means[primitive] for primitive in primitives)
        return np.linalg.solve(precision, weighted_mean)

    def word_sum(self, combination):
        """Return the equal-weight composite."""
        return sum(self.means[primitive] for primitive in primitives_of(combination))

    def blend(self, combination):
        """Return u of eq. 30."""
        evidence = np.prod([1 - self.deltas[primitive] for primitive in primitives_of(combination)])
        if self.eta == "auto":
            eta = np.sqrt(evidence)
        elif self.eta == "no-root":
            eta = evidence
        else:
            eta = self.eta
        return (1 - eta) * self.word_sum(combination) / len(combination) + eta * self.carrier(combination)

    def matching_scale(self, combination):
        return np.linalg.norm(self.word_sum(combination)) / np.linalg.norm(self.blend(combination))

    def scales(self, combinations):
        """Return s of eq. 30 for each combination."""
        if self.scale == "count":
            return [len(combination) for combination in combinations]
        if self.scale == "all":
            return [self.matching_scale(combination) for combination in combinations]
        if self.scale == "median":
            median = np.median([self.matching_scale(combination) for combination in self.seen])
            return np.full(len(combinations), median)
        return np.full(len(combinations), self.scale)

    def embed(self, offset):
        """Take a composite from the method's own space back to an embedding."""
        if self.on_sphere:
            return exp(self.context, offset - (offset @ self.context) * self.context)
        return unit(self.context + offset) if self.normalize else self.context + offset

    def compose(self, combinations):
        if self.method in ("pe", "plde", "pde"):
            scaled = zip(self.scales(combinations), combinations, strict=True)
            offsets = [scale * self.blend(combination) for scale, combination in scaled]
        else:
            offsets = [self.word_sum(combination) for combination in combinations]
        return np.array([self.embed(offset) for offset in offsets])


def figures(scores, candidates, labels, seen, top=1, exact=False):
    """Return each factor's accuracy, then seen, unseen, HM and AUC, in percent."""
    scores = scores.astype(np.float64)
    truth = np.array([candidates.index(label) for label in labels])
    true_scores = scores[np.arange(len(truth)), truth]
    unseen_candidate = np.array([candidate not in seen for candidate in candidates])
    unseen_image = unseen_candidate[truth]

    def best_candidates(bias):
        return np.argsort(-(scores + bias * unseen_candidate), axis=1)[:, :top]

    def is_correct(bias):
        return (best_candidates(bias) == truth[:, None]).any(axis=1)

    def exact_biases():
        """Return a bias between every two at which a true candidate ties with one of the other group."""
        leads = true_scores[:, None] - scores
        ties = np.where(unseen_image[:, None], -leads, leads)
        ties = np.unique(ties[unseen_image[:, None] != unseen_candidate])
        midpoints = (ties[1:] + ties[:-1]) / 2
        return [-HUGE_BIAS, *midpoints, HUGE_BIAS]

    def published_biases():
        """Return about 20 of the biases just short of those at which an unseen image becomes correct."""
        gaps = []
        for row in np.flatnonzero(unseen_image & is_correct(HUGE_BIAS)):
            seen_scores = np.sort(scores[row, ~unseen_candidate])[::-1]
            better_unseen = np.count_nonzero(scores[row, unseen_candidate] > true_scores[row])
            gaps.append(seen_scores[top - 1 - better_unseen] - true_scores[row] - 1e-4)
        step = max(len(gaps) // 20, 1)
        return [*sorted(gaps)[::step], HUGE_BIAS]

    biases = exact_biases() if exact else published_biases()
    correct = np.array([is_correct(bias) for bias in biases])
    seen_accuracy = correct[:, ~unseen_image].mean(axis=1)
    unseen_accuracy = correct[:, unseen_image].mean(axis=1)
    harmonic_means = 2 * seen_accuracy * unseen_accuracy / (seen_accuracy + unseen_accuracy + TINY)
    area = np.trapezoid(seen_accuracy, unseen_accuracy)

    predicted = np.array(candidates)[best_candidates(0)]  # (images, top, factors)
    factor_accuracies = (predicted == np.array(labels)[:, None]).any(axis=1).mean(axis=0)
    return 100 * np.array([*factor_accuracies, seen_accuracy.max(), unseen_accuracy.max(), harmonic_means.max(), area])
