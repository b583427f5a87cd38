"""Fitting each method's two logistic regressions to the outcomes of edits."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from pliant._search.confidence.calibration import Coefficient, MethodCalibration, Regression
from pliant._search.methods.registry import METHODS
from pliant._studies.edits.outcomes import Outcome

MIN_OUTCOMES = 20  # of a method, for it to be fitted

_INVERSE_PENALTY = 0.07  # scikit-learn's C, on standardised features; chosen on the development sets
_INTERCEPT_SCALE = 4  # of each method's indicator column, so that its intercept is penalised less than the weights
_DECIMALS = 4


def fit_methods(outcomes: Sequence[Outcome]) -> dict[str, MethodCalibration]:
    """Fit every method that has enough outcomes. Methods with one feature set share weights, but not intercepts."""
    fitted = {}
    for feature_set in dict.fromkeys(method.features for method in METHODS.values()):
        relevant = [outcome for outcome in outcomes if METHODS[outcome.method].features == feature_set]
        counts = Counter(outcome.method for outcome in relevant)
        methods = [method for method, count in counts.items() if count >= MIN_OUTCOMES]
        if not methods:
            continue
        change = _fit(relevant, [outcome.changed for outcome in relevant], feature_set.change, methods)
        changed = [outcome for outcome in relevant if outcome.changed] or relevant
        keep = _fit(changed, [outcome.worked for outcome in changed], feature_set.keep, methods)
        for method in methods:
            fitted[method] = MethodCalibration(change[method], keep[method])
    return fitted


def _fit(
    outcomes: Sequence[Outcome], successes: list[bool], names: Sequence[str], methods: list[str]
) -> dict[str, Regression]:
    """Fit one regression on the features `names` and an indicator of each method, and return it for each method."""
    scaler = StandardScaler()
    features = scaler.fit_transform([[outcome.features[name] for name in names] for outcome in outcomes])
    indicators = np.array([[outcome.method == method for method in methods] for outcome in outcomes])
    rows = np.hstack([features, _INTERCEPT_SCALE * indicators])
    # One success and one failure are added at the mean, so that outcomes of only one kind can be fitted too.
    rows = np.pad(rows, ((0, 2), (0, 0)))
    model = LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000).fit(rows, [*successes, True, False])

    standardised_weights, indicator_weights = np.split(model.coef_[0], [len(names)])
    means = np.round(scaler.mean_, _DECIMALS).tolist()
    weights = np.round(standardised_weights / scaler.scale_, _DECIMALS).tolist()
    coefficients = {name: Coefficient(mean, weight) for name, mean, weight in zip(names, means, weights, strict=True)}

    intercepts = model.intercept_[0] + _INTERCEPT_SCALE * indicator_weights
    return {
        method: Regression(round(float(intercept), _DECIMALS), coefficients)
        for method, intercept in zip(methods, intercepts, strict=True)
    }
