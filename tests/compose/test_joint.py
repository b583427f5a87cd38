import numpy as np
import pytest
from helpers import sample, unit
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from sklearn.preprocessing import OneHotEncoder

from pliant import Composer
from pliant._studies.statistics import calibration_error


def test_joint_is_ridge_regression_and_mahalanobis_distance():
    X, labels, product = sample(each=6)
    context, encoder = X.mean(axis=0), OneHotEncoder(sparse_output=False).fit(labels)
    ridge = Ridge(2, fit_intercept=False).fit(encoder.transform(labels), X - context)
    residuals = X - context - ridge.predict(encoder.transform(labels))
    covariance = residuals.T @ residuals / len(X)
    precision = np.linalg.inv(covariance + 1.5 * np.trace(covariance) / 16 * np.eye(16))
    composed = context + ridge.predict(encoder.transform(product))
    model = Composer().fit(X, labels)
    np.testing.assert_allclose(model.compose(product), composed, atol=1e-6)
    expected = -(cdist(X, composed, "mahalanobis", VI=precision) ** 2) / 2
    assert np.ptp(model.scores(X) / model._fitted.term_weights[0] - expected, axis=1).max() < 1e-2


@pytest.mark.parametrize(("sizes", "noise"), [((5, 6), 0.7), ((5, 6), 1.5), ((3, 3, 4), 1.0)])
def test_probabilities_are_calibrated_on_new_images(sizes, noise):
    X, labels, product = sample(sizes, each=200, keep=1, noise=noise)
    model = Composer().fit(X[::3], labels[::3])
    chances = model.predict_proba(X[1::3])
    np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-5)
    right = np.array([product[best] == label for best, label in zip(chances.argmax(axis=1), labels[1::3], strict=True)])
    assert 0.1 < right.mean() < 0.95
    assert calibration_error(chances.max(axis=1), right) < 0.07
    assert model.predict_proba(X[:2], product[:3]).shape == (2, 3)
    assert not hasattr(Composer("pde"), "predict_proba")


def test_prompts_count_for_as_much_as_they_are_worth():
    X, labels, product = sample((6, 6), 64, each=60, keep=1, noise=2)
    truth = {one: X[[label == one for label in labels]].mean(axis=0) for one in product}
    noise = dict(zip(product, unit(np.random.default_rng(0).normal(size=(36, 64))), strict=True))
    few = np.unique(labels, axis=0, return_index=True)[1]  # one image a combination

    def accuracy(rows, prompts):
        return Composer().fit(X[rows], np.array(labels)[rows], prompts=prompts).score(X, labels)

    assert accuracy(few, truth) > accuracy(few, None) + 0.4
    assert accuracy(slice(None), noise) > accuracy(slice(None), None) - 0.01
    fixed = Composer(prompt_weight=7).fit(X, labels, prompts=truth)._fitted.term_weights
    assert fixed[1:].sum() == pytest.approx(7 * fixed[0])


def test_a_disconnected_design_is_right_within_each_part():
    X, labels, _ = sample((4, 4), 32, each=8, keep=1, noise=0.2)
    inside = np.array([(int(a[1:]) < 2) == (int(b[1:]) < 2) for a, b in labels])
    model = Composer().fit(X[inside], np.array(labels)[inside])
    assert model.score(X[inside], np.array(labels)[inside]) > 0.95
    assert model.score(X[~inside], np.array(labels)[~inside]) > 0.5
