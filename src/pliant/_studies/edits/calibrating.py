"""Fitting a calibration's logistic regressions to the outcomes of searches."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import optimize, special

from pliant._base.model import ModelCard
from pliant._base.vectors import Floats
from pliant._search.confidence.calibration import Calibration, Coefficient, MethodCalibration, Regression
from pliant._search.feature_sets import PRESENCE_FEATURES, Feature
from pliant._search.methods.registry import METHODS
from pliant._studies.edits.outcomes import Outcome

MIN_OUTCOMES = 20  # of a method, for it to be fitted

_WEIGHT_PENALTY = 10  # the precision of the Gaussian prior on each standardised feature's weight
_ABSENT_WEIGHT = 3  # how often an absent word counts: to be sure of a thing that is not there is the worse mistake
_INTERCEPT_PENALTY = 0.1  # keeps an intercept finite where all outcomes are of one kind
_MIN_DEVIATION = 1e-9
_DECIMALS = 4
_ALL_METHODS = ""  # the one group of the regression for presence


def fit_calibration(card: ModelCard, outcomes: Sequence[Outcome]) -> Calibration:
    """Fit every method that has enough outcomes. Methods with one feature set share weights, but not intercepts."""
    with_words = [outcome for outcome in outcomes if Feature.PRESENCE_RANK in outcome.features]
    presence = None
    if with_words:
        with_words += (_ABSENT_WEIGHT - 1) * [outcome for outcome in with_words if not outcome.present]
        is_present = [outcome.present for outcome in with_words]
        groups = [_ALL_METHODS] * len(with_words)
        presence = _fit(with_words, is_present, PRESENCE_FEATURES, groups)[_ALL_METHODS]

    counts = Counter(outcome.method for outcome in outcomes)
    methods = {}
    for feature_set in dict.fromkeys(method.features for method in METHODS.values()):
        names = [name for name in counts if counts[name] >= MIN_OUTCOMES and METHODS[name].features == feature_set]
        # Where the regression for presence does not apply, the chance of the change has to cover an absent word too.
        covers_absence = not feature_set.uses_words or Feature.PRESENCE_RANK in feature_set.change
        tried = [one for one in outcomes if one.method in names and (one.present or covers_absence)]
        changed = [one for one in tried if one.changed and Feature.EXAMPLE_SIMILARITY in one.features]
        change = _fit(tried, [one.changed for one in tried], feature_set.change, [one.method for one in tried])
        keep = _fit(changed, [one.worked for one in changed], feature_set.keep, [one.method for one in changed])
        even_odds = Regression(0, {})
        for name in names:
            methods[name] = MethodCalibration(change.get(name, even_odds), keep.get(name, even_odds))
    return Calibration(card, methods, presence)


def _fit(
    outcomes: Sequence[Outcome],
    successes: Sequence[bool],
    names: Sequence[str],
    groups: Sequence[str],
) -> dict[str, Regression]:
    """Fit one regression on the features `names`, with an intercept for each group, and return it for each group."""
    if not outcomes:
        return {}
    table = np.ma.masked_invalid([[outcome.features.get(name, np.nan) for name in names] for outcome in outcomes])
    means = table.mean(axis=0).filled(0)
    deviations = np.maximum(table.std(axis=0).filled(1), _MIN_DEVIATION)
    standardised = ((table - means) / deviations).filled(0)

    group_names = list(dict.fromkeys(groups))
    indicators = np.array([[group == name for name in group_names] for group in groups], float)
    weights, intercepts = _monotone_logistic(standardised, indicators, np.array(successes, float))

    coefficients = {
        name: Coefficient(round(float(mean), _DECIMALS), round(float(weight), _DECIMALS))
        for name, mean, weight in zip(names, means, weights / deviations, strict=True)
    }
    return {
        name: Regression(round(float(intercept), _DECIMALS), coefficients)
        for name, intercept in zip(group_names, intercepts, strict=True)
    }


def _monotone_logistic(features: Floats, indicators: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Return the weights (f,) and intercepts (g,) of a penalised logistic regression on (n, f) and (n, g) columns.

    No weight may be negative, which scikit-learn cannot enforce. With few data sets, a free weight learns
    which data set a search was on, and not why it failed.
    """
    columns = np.hstack([features, indicators])
    feature_count = features.shape[1]
    penalties = np.repeat([_WEIGHT_PENALTY, _INTERCEPT_PENALTY], [feature_count, indicators.shape[1]])

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        logits = columns @ weights
        loss = np.sum(np.logaddexp(0, logits) - targets * logits) + penalties @ weights**2 / 2
        return float(loss), columns.T @ (special.expit(logits) - targets) + penalties * weights

    bounds = [(0, None)] * feature_count + [(None, None)] * indicators.shape[1]
    fitted = optimize.minimize(loss_and_gradient, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    return fitted[:feature_count], fitted[feature_count:]
