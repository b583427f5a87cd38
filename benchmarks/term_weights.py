"""Fitting the weights of a score's terms, by a smooth stand-in for mean average precision."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from benchmarks.suite_sets import SuiteQuery, average_precision, ranking
from pliant._base.vectors import Floats

MAX_EVALUATIONS = 50

_POSITIVES = 12  # right images that are drawn for each query
_HARD_NEGATIVES = 150  # the best wrong images under the shipped weights, which all count
_DRAWN_NEGATIVES = 100  # stand for all the other wrong images
_SOFTNESS = 0.7  # of the stand-in


@dataclass(frozen=True)
class Case:
    """One query on one set, and the (n, terms) values of its score's terms. The cases of a `group` are averaged."""

    dataset: str
    group: str
    query: SuiteQuery
    values: Floats

    @classmethod
    def of(
        cls, dataset: str, group: str, query: SuiteQuery, terms: Mapping[str, Floats], names: Iterable[str]
    ) -> "Case":
        """`names` give the order of the terms. One that the query lacks is zero."""
        absent = np.zeros(len(query.relevant), np.float32)
        return cls(dataset, group, query, np.column_stack([terms.get(name, absent) for name in names]))

    def precision(self, weights: Floats) -> float:
        return average_precision(self.query.relevant[ranking(self.values @ weights.astype(np.float32), self.query)])


def mean_precision(cases: Iterable[Case], weights: Floats, groups: Iterable[str]) -> float:
    """Return, in percent, the mean over some groups of each one's mean average precision."""
    precisions: dict[str, list[float]] = {group: [] for group in groups}
    for case in cases:
        if case.group in precisions:
            precisions[case.group].append(case.precision(weights))
    return 100 * float(np.mean([np.mean(own) for own in precisions.values() if own]))


def fit_weights(
    cases: Sequence[Case], importance: Mapping[str, float], shipped: Mapping[str, float], penalty: float
) -> Floats:
    """Return the non-negative weights with the least loss, in which each group of each set counts by its importance.

    A right image with score s counts as lost to the degree σ(softness · log(Σ_wrong e^(s' − s) / right images)):
    that is, when about as many wrong hits rank above it as there are right ones. `penalty` is on the squared weights.
    """
    rng = np.random.default_rng(0)
    start = np.array(list(shipped.values()))
    positives = np.array([case.values[rng.choice(np.flatnonzero(case.query.relevant), _POSITIVES)] for case in cases])
    negatives, log_counts = map(np.array, zip(*(_negatives(case, start, rng) for case in cases), strict=True))
    log_relevant = np.log([[case.query.relevant.sum()] for case in cases])
    sizes = Counter((case.dataset, case.group) for case in cases)
    shares = np.array([importance[case.group] / sizes[case.dataset, case.group] for case in cases])
    shares /= shares.sum()

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        wrong_scores = negatives @ weights + log_counts  # (cases, negatives)
        excess = special.logsumexp(wrong_scores, axis=1, keepdims=True) - positives @ weights - log_relevant
        lost = special.expit(_SOFTNESS * excess)  # (cases, positives)
        slopes = _SOFTNESS * lost * (1 - lost) * shares[:, None] / _POSITIVES
        mean_wrong_terms = np.einsum("cn,cnt->ct", special.softmax(wrong_scores, axis=1), negatives)
        gradient = slopes.sum(axis=1) @ mean_wrong_terms - np.einsum("cp,cpt->t", slopes, positives)
        return float(lost.mean(axis=1) @ shares + penalty * weights @ weights), gradient + 2 * penalty * weights

    bounds = [(0, None)] * len(start)
    options = {"maxfun": MAX_EVALUATIONS}
    return optimize.minimize(loss_and_gradient, np.ones(len(start)), jac=True, bounds=bounds, options=options).x


def _negatives(case: Case, weights: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return the terms (m, terms) of some of a case's wrong images, and the log (m,) of how many each stands for."""
    ranked = ranking(case.values @ weights, case.query)
    hard, others = np.split(ranked[~case.query.relevant[ranked]], [_HARD_NEGATIVES])
    log_counts = np.repeat([0, np.log(len(others) / _DRAWN_NEGATIVES)], [_HARD_NEGATIVES, _DRAWN_NEGATIVES])
    return case.values[[*hard, *rng.choice(others, _DRAWN_NEGATIVES)]], log_counts
