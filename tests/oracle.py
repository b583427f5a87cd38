"""The PDE paper, literally: dense float64 matrices, a solve for each combination, and the bias swept by brute force."""

import numpy as np
from helpers import unit


def log(point, points):
    cosines = points @ point
    away = points - np.outer(cosines, point)
    lengths = np.linalg.norm(away, axis=1)
    return away * (np.arctan2(lengths, cosines) / np.maximum(lengths, 1e-300))[:, None]


def exp(point, tangent):
    length = np.linalg.norm(tangent)
    return np.cos(length) * point + np.sin(length) * tangent / max(length, 1e-300)


class Oracle:
    def __init__(self, X, labels, method="pde", *, shrinkage=0.15, epsilon=1e-6, prior_precision=0.15,
                 covariance="full", eta="auto", scale="count", samples="combination", temperature=None,
                 normalize=True, prompts=None):  # fmt: skip
        self.method, self.prior, self.eta, self.scale, self.normalize = method, prior_precision, eta, scale, normalize
        X, self.seen, dim = unit(X), sorted(set(labels)), len(X[0])
        members = {z: [n for n, label in enumerate(labels) if label == z] for z in self.seen}
        weights = np.zeros(len(X))
        for z, rows in members.items():
            odds = np.exp(X[rows] @ unit(prompts[z]) / temperature) if temperature else np.ones(len(rows))
            weights[rows] = odds / odds.sum()
        self.context = weights @ X / len(self.seen) * (method not in ("e", "pe"))
        if method in ("gde", "pde"):
            self.context = unit(self.context)
            for _ in range(200):
                self.context = unit(exp(self.context, weights @ log(self.context, X) / len(self.seen)))
        offsets = log(self.context, X) if method in ("gde", "pde") else X - self.context
        denoised = {z: weights[rows] @ offsets[rows] for z, rows in members.items()}
        self.means, self.covariances, self.precisions, self.deltas = {}, {}, {}, {}
        for p in {p for z in self.seen for p in enumerate(z)}:
            own = np.array([denoised[z] for z in self.seen if z[p[0]] == p[1]])
            self.means[p] = own.mean(axis=0)
            if samples == "image":
                own = offsets[[label[p[0]] == p[1] for label in labels]]
            C = np.cov(own.T) if len(own) > 1 else np.zeros((dim, dim))
            t1, t2 = np.trace(C), np.trace(C @ C)
            ratio = ((1 - 2 / dim) * t2 + t1**2) / ((len(own) + 1 - 2 / dim) * (t2 - t1**2 / dim)) if t1 else 1
            self.deltas[p] = np.clip(ratio, 0, 1)
            sigma = (1 - shrinkage) * C + (shrinkage * t1 / dim + epsilon) * np.eye(dim)
            self.covariances[p] = np.diag(np.diag(sigma)) if covariance == "diagonal" else sigma
            self.precisions[p] = np.linalg.inv(self.covariances[p])

    def carrier(self, z):
        A = sum(self.precisions[p] for p in enumerate(z)) + self.prior * np.eye(len(self.context))
        return np.linalg.solve(A, sum(self.precisions[p] @ self.means[p] for p in enumerate(z)))

    def total(self, z):
        return sum(self.means[p] for p in enumerate(z))

    def blend(self, z):
        evidence = np.prod([1 - self.deltas[p] for p in enumerate(z)])
        eta = {"auto": np.sqrt(evidence), "no-root": evidence}.get(self.eta, self.eta)
        return (1 - eta) * self.total(z) / len(z) + eta * self.carrier(z)

    def matching_scale(self, z):
        return np.linalg.norm(self.total(z)) / np.linalg.norm(self.blend(z))

    def compose(self, combinations):
        median = np.median([*map(self.matching_scale, self.seen)]) if self.scale == "median" else None
        composed = []
        for z in combinations:
            v = self.total(z)
            if self.method.startswith("p"):
                scale = self.matching_scale(z) if self.scale == "all" else median or self.scale
                v = (len(z) if scale == "count" else scale) * self.blend(z)
            if self.method in ("gde", "pde"):
                composed.append(exp(self.context, v - (v @ self.context) * self.context))
            else:
                composed.append(unit(self.context + v) if self.normalize else self.context + v)
        return np.array(composed)


def figures(scores, candidates, labels, seen, top=1, exact=False):
    """Each factor's accuracy, then seen, unseen, HM and AUC."""
    scores = scores.astype(np.float64)
    truth = np.array([candidates.index(label) for label in labels])
    novel = np.array([z not in seen for z in candidates])
    unseen_image = novel[truth]

    def best(bias):
        return np.argsort(-(scores + bias * novel), axis=1)[:, :top]

    def right(bias):
        return (best(bias) == truth[:, None]).any(axis=1)

    if exact:
        own = scores[np.arange(len(truth)), truth][:, None]
        gaps = np.unique(np.where(unseen_image[:, None], scores - own, own - scores)[unseen_image[:, None] != novel])
        biases = [-1e3, *(gaps[1:] + gaps[:-1]) / 2, 1e3]
    else:
        gaps = []
        for row in np.flatnonzero(unseen_image & right(1e3)):
            own = scores[row, truth[row]]
            rivals = np.sort(scores[row, ~novel])[::-1]
            gaps.append(rivals[top - 1 - np.sum(scores[row, novel] > own)] - own - 1e-4)
        biases = [*sorted(gaps)[:: max(len(gaps) // 20, 1)], 1e3]
    s, u = np.array([(hit[~unseen_image].mean(), hit[unseen_image].mean()) for hit in map(right, biases)]).T
    factors = (np.array(candidates)[best(0)] == np.array(labels)[:, None]).any(axis=1).mean(axis=0)
    return 100 * np.array([*factors, s.max(), u.max(), (2 * s * u / (s + u + 1e-300)).max(), np.trapezoid(s, u)])
