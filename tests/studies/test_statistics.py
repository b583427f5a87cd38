"""The studies' statistics, against SciPy, scikit-learn and the paper's figures."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.metrics import average_precision_score, roc_auc_score

from pliant._studies.edits.study import precisions
from pliant._studies.statistics import auc_with_interval, correlation, mean_with_interval, roc, two_by_two

# Table 1 of Hong and Yu, as (capacity, domain, data set).
PAPER = np.array(
    [
        [[74.1, 64.7, 64.7, 73.5, 60.7], [74.1, 76.5, 50.0, 82.4, 46.4]],
        [[74.1, 79.4, 79.4, 70.6, 60.7], [77.8, 73.5, 82.4, 67.6, 67.9]],
    ]
)


def test_the_effects_are_the_paper_s():
    capacity, domain, _ = two_by_two(PAPER)
    assert round(capacity.size, 1) == 6.6
    assert round(domain.size, 1) == -0.3


def test_the_anova_gives_a_regression_s_p_values():
    capacity, domain, _ = np.indices(PAPER.shape).reshape(3, -1) - 0.5
    design = np.column_stack([capacity, domain, capacity * domain])
    success = PAPER.ravel()
    error_degrees = 16  # 20 values, less the means of four cells

    def squared_error(columns):
        predicted = LinearRegression().fit(columns, success).predict(columns)
        return np.sum((success - predicted) ** 2)

    for term, effect in enumerate(two_by_two(PAPER)):
        explained = squared_error(np.delete(design, term, axis=1)) - squared_error(design)
        f_statistic = explained / (squared_error(design) / error_degrees)
        assert effect.anova_p == pytest.approx(stats.f.sf(f_statistic, 1, error_degrees))


def test_the_paired_test_is_scipy_s():
    small, large = PAPER.mean(axis=1)
    capacity, _, _ = two_by_two(PAPER)
    assert capacity.paired_p == pytest.approx(stats.ttest_rel(large, small).pvalue)


def test_one_replicate_gives_no_p_values():
    capacity, _, _ = two_by_two(PAPER[..., :1])
    assert capacity.anova_p is None
    assert capacity.paired_p is None


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=1, max_size=25))
def test_roc_is_scikit_learn_s_and_its_threshold_is_youden_s(cases):
    failed = np.array([has_failed for has_failed, _ in cases])
    scores = np.array([score for _, score in cases])
    curve = roc(failed, scores)
    if len(set(failed)) == 1:
        assert curve is None
        return

    def youden(threshold):
        return (scores[failed] >= threshold).mean() - (scores[~failed] >= threshold).mean()

    assert curve.auc == pytest.approx(roc_auc_score(failed, scores))
    chosen = np.inf if curve.threshold is None else curve.threshold
    assert youden(chosen) == pytest.approx(max(youden(threshold) for threshold in range(7)))


@given(st.lists(st.booleans(), min_size=1, max_size=40).filter(any))
def test_average_precision_is_scikit_learn_s(relevant):
    average_precision, precision_at_ten = precisions(np.array(relevant))
    assert average_precision == pytest.approx(average_precision_score(relevant, -np.arange(len(relevant))))
    assert precision_at_ten == pytest.approx(sum(relevant[:10]) / 10)


def test_the_bootstrap_interval_is_near_the_exact_one():
    successes = np.arange(200) < 120
    cells = mean_with_interval("x", successes, resamples=2000, seed=0)
    low, high = 100 * np.array(stats.binom.interval(0.95, 200, 0.6)) / 200
    assert cells["x"] == 60
    assert cells["x low"] == pytest.approx(low, abs=1)
    assert cells["x high"] == pytest.approx(high, abs=1)


def test_one_value_has_no_interval():
    assert mean_with_interval("x", [1], resamples=1000, seed=0) == {"x": 100}


def test_correlation_is_scipy_s():
    assert correlation([1, 2, 4], [1, 3, 4]) == pytest.approx(tuple(stats.pearsonr([1, 2, 4], [1, 3, 4])))


def test_correlation_is_undefined_for_a_constant_or_for_two_points():
    assert correlation([1, 2, 3], [5, 5, 5]) == (None, None)
    assert correlation([1, 2], [1, 2]) == (None, None)


def test_the_interval_of_an_auc_is_that_of_drawing_whole_groups():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(12), 5)
    scores = np.round(rng.normal(size=12)[groups] + 0.3 * rng.normal(size=60), 1)
    failed = scores + rng.normal(size=12)[groups] > 0.5
    cells = auc_with_interval("auc", failed, scores, groups, resamples=100, seed=3)

    draws = np.random.default_rng(3).multinomial(12, np.full(12, 1 / 12), 100)
    curves = [roc(np.repeat(failed, draw[groups]), np.repeat(scores, draw[groups])) for draw in draws]
    expected = np.percentile([curve.auc for curve in curves if curve], [2.5, 97.5])
    assert [cells["auc low"], cells["auc high"]] == pytest.approx(expected)
    assert cells["auc low"] < cells["auc"] < cells["auc high"]
