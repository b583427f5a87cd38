"""The analyses of the covariances, against the literal oracle and SciPy."""

import numpy as np
import pytest
from helpers import sample, unit
from hypothesis import given
from hypothesis import strategies as st
from oracle import Oracle
from scipy import stats

from pliant import Composer
from pliant._compose import analysis
from pliant._store.composer_file import unwrap

each_covariance = pytest.mark.parametrize("covariance", ["full", "diagonal"])


@given(st.integers(0, 10_000))
def test_the_tilt_identity(seed):
    X, labels, product = sample(seed=seed)
    certificate, position = Composer("pde").fit(X, labels).tilt(product)

    oracle = Oracle(X, labels)
    differences = np.array([oracle.means[0, first] - oracle.means[1, second] for first, second in product])
    from_midpoints = np.array([oracle.carrier(pair) - oracle.word_sum(pair) / 2 for pair in product])
    np.testing.assert_allclose(certificate, np.sum(differences * from_midpoints, axis=1), atol=1e-7)
    np.testing.assert_allclose(position, 0.5 + certificate / np.sum(differences**2, axis=1), atol=1e-7)


@each_covariance
def test_pliability_and_stiffness_are_quadratic_forms_of_unit_directions(covariance):
    X, labels, _ = sample()
    composer = Composer("pde", covariance=covariance).fit(X, labels)
    oracle = Oracle(X, labels, covariance=covariance)
    directions = unit(np.random.default_rng(0).normal(size=(5, 16)))

    pliabilities = np.diag(directions @ oracle.covariances[1, "b01"] @ directions.T)
    stiffnesses = np.diag(directions @ oracle.precisions[1, "b01"] @ directions.T)
    np.testing.assert_allclose(composer.pliability("factor2", "b01", 3 * directions), pliabilities, rtol=1e-7)
    np.testing.assert_allclose(composer.stiffness("factor2", "b01", 3 * directions), stiffnesses, rtol=1e-7)


@each_covariance
def test_traces_are_those_of_the_dense_covariances(covariance):
    X, labels, _ = sample()
    model = unwrap(Composer("pde", covariance=covariance).fit(X, labels)).model
    oracle = Oracle(X, labels, covariance=covariance)
    expected = [np.trace(oracle.covariances[primitive]) for primitive in sorted(oracle.means)]
    np.testing.assert_allclose(analysis.traces(model), expected)


@each_covariance
def test_the_plane_keeps_sums_and_positive_covariances(covariance):
    X, labels, _ = sample()
    model = unwrap(Composer("pde", covariance=covariance).fit(X, labels)).model
    plane = analysis.plane(model, model.seen[0])
    np.testing.assert_allclose(plane.equal, plane.words.sum(axis=0))
    assert (np.linalg.eigvalsh(plane.covariances) > 0).all()


def test_normality_is_scipy_s_test_in_each_dimension():
    X, labels, _ = sample((2, 9), 6, each=1, keep=1)
    model = unwrap(Composer("plde").fit(X, labels)).model
    expected = []
    for samples in (X[:9], X[9:]):  # those of the first factor's two primitives
        p_values = np.array([stats.shapiro(column).pvalue for column in samples.T])
        expected.append([(p_values <= 0.05).mean(), p_values.mean(), np.median(p_values)])
    np.testing.assert_allclose(analysis.normality(model, 0), expected, atol=1e-5)
    assert len(analysis.normality(model, 1)) == 0  # each of its primitives has only two samples
