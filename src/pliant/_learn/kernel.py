"""A classifier for the many small units inside images, which learns from a few hundred answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pliant._base.parallel import one_blas_thread
from pliant._base.vectors import Floats, Ints
from pliant._learn.classifiers import log_sum_exp
from pliant._learn.stats import Spectrum

_MAX_LANDMARKS = 384
_MIN_EIGENVALUE = 1e-4
_MIN_SPREAD = 1e-6
_MAX_ITERATIONS = 100
_TOLERANCE = 1e-6


class Scaling(NamedTuple):
    """The map x ↦ (x[columns] − mean) · factors, which gives a sample a mean of 0 and a mean squared length of 1."""

    columns: Ints
    mean: Floats
    factors: Floats

    @classmethod
    def fit(cls, sample: Floats, groups: Sequence[tuple[int, float]]) -> "Scaling":
        """`groups` has the width and the weight of each run of columns. A group's spread becomes as its weight."""
        widths, weights = np.transpose(groups)
        group_of = np.repeat(np.arange(len(groups)), widths.astype(int))
        spreads = np.sqrt(np.bincount(group_of, sample.var(axis=0)))
        factors = (weights / np.linalg.norm(weights) / np.maximum(spreads, _MIN_SPREAD) * (spreads > _MIN_SPREAD))[
            group_of
        ]
        columns = np.flatnonzero(weights[group_of])
        return cls(columns, sample.mean(axis=0)[columns], factors[columns].astype(np.float32))

    def apply(self, X: Floats) -> Floats:
        return (X[:, self.columns] - self.mean) * self.factors


def squared_distances(X: Floats, Y: Floats, products: Floats | None = None) -> Floats:
    """Return (m, n) those between the rows of X (m, k) and of Y (n, k). Give their `products` if you have them."""
    return np.sum(X**2, axis=1)[:, None] + np.sum(Y**2, axis=1) - 2 * (X @ Y.T if products is None else products)


@dataclass(frozen=True)
class Kernel:
    """k(x, y) = bias² + linear² · x·y + local² · e^(−sharpness · |x − y|²)"""

    linear: float
    local: float
    sharpness: float = 1
    bias: float = 1

    def between(self, X: Floats, Y: Floats) -> Floats:
        products = X @ Y.T
        distances = squared_distances(X, Y, products)
        return self.bias**2 + self.linear**2 * products + self.local**2 * np.exp(-self.sharpness * distances)


@dataclass(frozen=True)
class KernelClassifier:
    """logits(x) = k(x, landmarks) · coefficients: the mode of a Gaussian process under a softmax.

    With many answers only some are landmarks, and all are fitted through those (Williams and Seeger, 2001).
    """

    kernel: Kernel
    landmarks: Floats
    coefficients: Floats

    @classmethod
    def fit(
        cls, kernel: Kernel, X: Floats, classes: Ints, offsets: Floats, weights: Floats | None = None
    ) -> "KernelClassifier":
        """Fit it to m answers, of which the first are the landmarks. It adds to their logits `offsets` (m, c)."""
        landmarks = X[:_MAX_LANDMARKS]
        if not len(X):
            return cls(kernel, landmarks, np.zeros((0, offsets.shape[1]), np.float32))
        values, axes = Spectrum.of(kernel.between(landmarks, landmarks).astype(np.float64))
        whitening = (axes[:, values > _MIN_EIGENVALUE] / np.sqrt(values[values > _MIN_EIGENVALUE])).astype(np.float32)
        features = kernel.between(X, landmarks) @ whitening
        return cls(kernel, landmarks, whitening @ softmax_regression(features, classes, offsets, weights))

    def logits(self, X: Floats) -> Floats:
        """Return (m, c) what it adds to the offsets."""
        return self.kernel.between(X, self.landmarks) @ self.coefficients


def softmax_regression(features: Floats, classes: Ints, offsets: Floats, weights: Floats | None = None) -> Floats:
    """Return the W (k, c) that minimises |W|² / 2 − Σ weight · log softmax(offsets + features · W)[class]."""
    from scipy.optimize import minimize

    shape = (features.shape[1], offsets.shape[1])
    wanted = np.eye(shape[1], dtype=np.float32)[classes].T
    weights = np.ones(len(classes), np.float32) if weights is None else weights.astype(np.float32)

    # Scaling each feature by its curvature lets the search end in far fewer steps.
    steps = 1 / np.sqrt(1 + weights @ features**2 / 8)[:, None]

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        W = (flat.reshape(shape) * steps).astype(np.float32)
        logits = (features @ W + offsets).T
        logs = logits - log_sum_exp(logits)
        loss = np.sum(W**2) / 2 - np.sum(weights * wanted * logs, dtype=np.float64)
        gradient = W + features.T @ (weights * (np.exp(logs) - wanted)).T
        return float(loss), (gradient * steps).ravel().astype(np.float64)

    options = {"maxiter": _MAX_ITERATIONS, "ftol": _TOLERANCE}
    with one_blas_thread():
        found = minimize(loss_and_gradient, np.zeros(np.prod(shape)), jac=True, method="L-BFGS-B", options=options)
    return (found.x.reshape(shape) * steps).astype(np.float32)
