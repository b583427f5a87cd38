"""The method `joint` against scikit-learn and SciPy, its calibration, and its use of prompts."""

import numpy as np
import pytest
from helpers import sample, unit
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from sklearn.preprocessing import OneHotEncoder

from pliant import Composer
from pliant._compose import joint
from pliant._store.composer_file import unwrap
from pliant._studies.statistics import calibration_error


def test_joint_is_ridge_regression_and_mahalanobis_distance():
    X, labels, product = sample(each=6)
    dim = X.shape[1]
    context = X.mean(axis=0)
    encoder = OneHotEncoder(sparse_output=False).fit(labels)
    ridge = Ridge(alpha=2, fit_intercept=False).fit(encoder.transform(labels), X - context)
    composed = context + ridge.predict(encoder.transform(product))

    residuals = X - context - ridge.predict(encoder.transform(labels))
    covariance = residuals.T @ residuals / len(X)
    precision = np.linalg.inv(covariance + 1.5 * np.trace(covariance) / dim * np.eye(dim))
    expected_scores = -(cdist(X, composed, "mahalanobis", VI=precision) ** 2) / 2

    composer = Composer().fit(X, labels)
    np.testing.assert_allclose(composer.compose(product), composed, atol=1e-6)
    (distance_weight,) = unwrap(composer).model.term_weights
    differences = composer.scores(X) / distance_weight - expected_scores
    assert np.ptp(differences, axis=1).max() < 1e-2  # an image's scores may all differ by one constant


@pytest.mark.parametrize(("sizes", "noise"), [((5, 6), 0.7), ((5, 6), 1.5), ((3, 3, 4), 1.0)])
def test_probabilities_are_calibrated_on_new_images(sizes, noise):
    X, labels, product = sample(sizes, each=200, keep=1, noise=noise)
    train = slice(0, None, 3)
    test = slice(1, None, 3)
    composer = Composer().fit(X[train], labels[train])
    probabilities = composer.predict_proba(X[test])
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)

    true_columns = [product.index(label) for label in labels[test]]
    correct = probabilities.argmax(axis=1) == true_columns
    assert 0.1 < correct.mean() < 0.95
    assert calibration_error(probabilities.max(axis=1), correct) < 0.07
    assert composer.predict_proba(X[:2], product[:3]).shape == (2, 3)


def test_the_order_of_the_images_does_not_matter_when_only_some_are_held_out(monkeypatch):
    monkeypatch.setattr(joint, "MAX_HELD_OUT_IMAGES", 15)
    X, labels, _ = sample(each=20, noise=1.5)
    order = np.random.default_rng(0).permutation(len(X))
    shuffled = Composer().fit(X[order], [labels[row] for row in order])
    weights = [unwrap(composer).model.term_weights for composer in (Composer().fit(X, labels), shuffled)]
    np.testing.assert_allclose(*weights, rtol=1e-4)


def test_the_paper_s_methods_offer_no_probabilities():
    assert not hasattr(Composer("pde"), "predict_proba")


def test_prompts_count_for_as_much_as_they_are_worth():
    X, labels, product = sample((6, 6), 64, each=60, keep=1, noise=2)
    perfect_prompts = {pair: X[[label == pair for label in labels]].mean(axis=0) for pair in product}
    random_vectors = unit(np.random.default_rng(0).normal(size=(36, 64)))
    random_prompts = dict(zip(product, random_vectors, strict=True))
    _, one_image_each = np.unique(labels, axis=0, return_index=True)
    all_images = slice(None)

    def accuracy(rows, prompts):
        return Composer().fit(X[rows], np.array(labels)[rows], prompts=prompts).score(X, labels)

    assert accuracy(one_image_each, perfect_prompts) > accuracy(one_image_each, None) + 0.4
    assert accuracy(all_images, random_prompts) > accuracy(all_images, None) - 0.01

    fixed = Composer(prompt_weight=7).fit(X, labels, prompts=perfect_prompts)
    distance_weight, *prompt_weights = unwrap(fixed).model.term_weights
    assert sum(prompt_weights) == pytest.approx(7 * distance_weight)


def test_a_disconnected_design_is_right_within_each_part():
    X, labels, _ = sample((4, 4), 32, each=8, keep=1, noise=0.2)
    labels = np.array(labels)
    first_is_low = np.isin(labels[:, 0], ["a00", "a01"])
    second_is_low = np.isin(labels[:, 1], ["b00", "b01"])
    train = first_is_low == second_is_low  # two blocks of combinations with no primitive in common
    composer = Composer().fit(X[train], labels[train])
    assert composer.score(X[train], labels[train]) > 0.95
    assert composer.score(X[~train], labels[~train]) > 0.5
