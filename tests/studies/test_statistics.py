import numpy as np
import pytest
from helpers import unit
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist
from sklearn.linear_model import LinearRegression
from sklearn.metrics import average_precision_score, roc_auc_score

from pliant._studies.arithmetic import geometry
from pliant._studies.arithmetic.run import majority
from pliant._studies.edits.study import precisions
from pliant._studies.statistics import correlation, mean_with_interval, roc, two_by_two

# Table 1 of Hong and Yu, as (capacity, domain, data set).
PAPER = np.array(
    [
        [[74.1, 64.7, 64.7, 73.5, 60.7], [74.1, 76.5, 50.0, 82.4, 46.4]],
        [[74.1, 79.4, 79.4, 70.6, 60.7], [77.8, 73.5, 82.4, 67.6, 67.9]],
    ]
)


def test_the_anova_gives_the_paper_s_effects_and_a_regression_s_p_values():
    results = two_by_two(PAPER)
    assert [round(effect, 1) for effect, _, _ in results[:2]] == [6.6, -0.3]
    capacity, domain, _ = np.indices(PAPER.shape).reshape(3, -1) - 0.5
    design, y = np.c_[capacity, domain, capacity * domain], PAPER.ravel()

    def residual(columns):
        return np.sum((y - LinearRegression().fit(columns, y).predict(columns)) ** 2)

    for term, (_, anova, _) in enumerate(results):
        f = (residual(np.delete(design, term, axis=1)) - residual(design)) / (residual(design) / 16)
        assert anova == pytest.approx(stats.f.sf(f, 1, 16))
    assert results[0][2] == pytest.approx(stats.ttest_rel(PAPER[1].mean(axis=0), PAPER[0].mean(axis=0)).pvalue)
    assert two_by_two(PAPER[..., :1])[0][1:] == (None, None)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=1, max_size=25))
def test_roc_is_scikit_learn_s_and_its_threshold_is_youden_s(rows):
    failed, scores = np.array([row[0] for row in rows]), np.array([row[1] for row in rows])
    found = roc(failed, scores)
    if len(set(failed)) == 1:
        assert found is None
        return

    def youden(threshold):
        return (scores[failed] >= threshold).mean() - (scores[~failed] >= threshold).mean()

    assert found.auc == pytest.approx(roc_auc_score(failed, scores))
    assert youden(9 if found.threshold is None else found.threshold) == pytest.approx(max(map(youden, range(7))))


@given(st.lists(st.booleans(), min_size=1, max_size=40).filter(any))
def test_average_precision_is_scikit_learn_s(relevant):
    expected = average_precision_score(relevant, -np.arange(len(relevant))), sum(relevant[:10]) / 10
    assert precisions(np.array(relevant)) == pytest.approx(expected)


def test_the_bootstrap_interval_is_near_the_exact_one():
    cells = mean_with_interval("x", np.arange(200) < 120, 2000, 0)
    assert cells["x"] == 60
    assert (cells["x low"], cells["x high"]) == pytest.approx(np.array(stats.binom.interval(0.95, 200, 0.6)) / 2, abs=1)
    assert mean_with_interval("x", [1], 1000, 0) == {"x": 100}


def test_correlation():
    assert correlation([1, 2, 4], [1, 3, 4]) == pytest.approx(tuple(stats.pearsonr([1, 2, 4], [1, 3, 4])))
    assert correlation([1, 2, 3], [5, 5, 5]) == correlation([1, 2], [1, 2]) == (None, None)


def test_uniformity_in_blocks_is_the_formula(monkeypatch):
    monkeypatch.setattr(geometry, "_BLOCK", 7)
    vectors = unit(np.random.default_rng(0).normal(size=(30, 5)))
    assert geometry.uniformity(vectors) == pytest.approx(np.log(np.exp(-2 * pdist(vectors) ** 2).mean()))
    assert geometry.separation(np.eye(3)) == pytest.approx(2**0.5)


def test_a_tied_vote_goes_to_the_best_ranked_neighbour():
    assert majority(np.array([[2, 1, 1, 2, 0], [0, 1, 1, 2, 2], [3, 1, 2, 2, 2]])).tolist() == [2, 1, 2]
