"""The fast path against the literal one, and the paper's identities."""

import numpy as np
import pytest
from helpers import sample, unit
from hypothesis import given
from hypothesis import strategies as st
from oracle import Oracle
from scipy import stats

from pliant import Composer, PliantError
from pliant._compose import analysis, fusion, fusion_iterative, sphere

PAPER = ["e", "lde", "gde", "pe", "plde", "pde"]
SEEDS = st.integers(0, 10_000)


def assert_agrees(X, labels, wanted, method="pde", prompts=None, **settings):
    ours = Composer(method, **settings).fit(X, labels, prompts=prompts)
    oracle = Oracle(X, labels, method, prompts=prompts, **settings)
    expected = oracle.compose(wanted)
    error = np.linalg.norm(ours.compose(wanted) - expected, axis=1)
    assert (error / np.linalg.norm(expected - oracle.context, axis=1)).max() < 1e-4


@pytest.mark.parametrize("method", PAPER)
@pytest.mark.parametrize(
    ("sizes", "dim"), [((4, 5), 16), ((3, 4, 5), 24), ((12, 14), 6), ((6, 5, 4), 5), ((5,), 8)], ids=str
)
def test_every_method_with_two_and_three_factors_and_more_samples_than_dimensions(method, sizes, dim):
    X, labels, product = sample(sizes, dim)
    assert_agrees(X.astype(np.float32), labels, product, method)


@pytest.mark.parametrize("method", ["pe", "plde", "pde"])
@pytest.mark.parametrize(
    "settings",
    [
        *({"shrinkage": value} for value in (0, 0.6, 1)),
        *({"eta": value} for value in ("no-root", 0, 0.4, 1)),
        *({"scale": value} for value in (1.5, "all", "median")),
        {"prior_precision": 0},
        {"prior_precision": 300},
        {"epsilon": 1e-2},
        {"covariance": "diagonal"},
        {"samples": "image"},
        {"normalize": False},
        {"temperature": 0.05},
    ],
    ids=str,
)
def test_every_setting(method, settings):
    X, labels, product = sample((5, 6), 20)
    prompts = dict(zip(product, np.random.default_rng(1).normal(size=(len(product), 20)), strict=True))
    assert_agrees(X, labels, product, method, prompts, **settings)


@pytest.mark.parametrize("steps", [150, 12])
@pytest.mark.parametrize(
    ("sizes", "dim", "keep"),
    [((52, 55), 150, 1), ((66, 60), 100, 0.9), ((60, 60), 50, 1), ((6, 7, 8), 96, 0.8)],
    ids=str,
)
def test_the_iterative_solver_and_its_fallback(sizes, dim, keep, steps, monkeypatch):
    solved = []

    def counting(*arguments):
        for rows, carriers in fusion_iterative.solve_iteratively(*arguments):
            solved.extend(rows)
            yield rows, carriers

    monkeypatch.setattr(fusion, "solve_iteratively", counting)
    monkeypatch.setattr(fusion_iterative, "MAX_STEPS", steps)
    X, labels, product = sample(sizes, dim, each=1, keep=keep)
    wanted = [product[n] for n in np.random.default_rng(0).permutation(len(product))[:330]]
    assert_agrees(X, labels, wanted, eta=1)
    assert steps < 150 or len(solved) >= 256


@given(SEEDS, st.lists(st.integers(0, 19), min_size=1, max_size=30))
def test_a_composite_does_not_depend_on_what_else_is_asked_for(seed, places):
    X, labels, product = sample(seed=seed)
    model = Composer("pde", scale="median").fit(X, labels)
    np.testing.assert_allclose(model.compose([product[n] for n in places]), model.compose(product)[places], atol=1e-6)


@given(SEEDS, st.floats(0, 3.1))
def test_exp_and_log_are_inverses(seed, length):
    point, direction = unit(np.random.default_rng(seed).normal(size=(2, 7)))
    tangent = length * unit(direction - (direction @ point) * point)
    walked = sphere.exp(point, tangent[None])
    assert np.linalg.norm(walked) == pytest.approx(1)
    np.testing.assert_allclose(sphere.log(point, walked)[0], tangent, atol=1e-9)


@given(SEEDS, st.floats(0.3, 3))
def test_the_logs_balance_at_the_intrinsic_mean(seed, bunching):
    rng = np.random.default_rng(seed)
    points, weights = unit(rng.normal(size=(9, 5)) + bunching), rng.dirichlet(np.ones(9))
    assert np.linalg.norm(weights @ sphere.log(sphere.intrinsic_mean(points, weights), points)) < 1e-10


@given(SEEDS, st.sampled_from([("pde", "gde"), ("plde", "lde"), ("pe", "e")]))
def test_the_isotropic_limit(seed, methods):
    """C.5: a large ε makes every covariance the same multiple of I."""
    X, labels, product = sample(seed=seed)
    fused = Composer(methods[0], shrinkage=1, epsilon=1e6, prior_precision=0, eta=1).fit(X, labels)
    np.testing.assert_allclose(fused.compose(product), Composer(methods[1]).fit(X, labels).compose(product), atol=1e-6)


@given(SEEDS)
def test_the_tilt_identity(seed):
    X, labels, product = sample(seed=seed)
    certificate, position = Composer("pde").fit(X, labels).tilt(product)
    oracle = Oracle(X, labels)
    apart = np.array([oracle.means[0, a] - oracle.means[1, b] for a, b in product])
    offset = np.array([oracle.carrier(z) - oracle.total(z) / 2 for z in product])
    np.testing.assert_allclose(certificate, np.sum(apart * offset, axis=1), atol=1e-7)
    np.testing.assert_allclose(position, 0.5 + certificate / np.sum(apart**2, axis=1), atol=1e-7)


@given(SEEDS, st.sampled_from([*PAPER, "joint"]))
def test_rotation_and_row_order_change_nothing(seed, method):
    X, labels, product = sample(seed=seed)
    rotation, order = stats.ortho_group.rvs(16, random_state=seed), np.random.default_rng(seed).permutation(len(X))
    plain, turned = (
        Composer(method).fit(X, labels),
        Composer(method).fit(X[order] @ rotation, [labels[n] for n in order]),
    )
    np.testing.assert_allclose(turned.compose(product), plain.compose(product) @ rotation, atol=1e-5)
    np.testing.assert_allclose(turned.scores(X @ rotation), plain.scores(X), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("covariance", ["full", "diagonal"])
def test_pliability_traces_and_the_plane(covariance):
    X, labels, _ = sample()
    model, oracle = Composer("pde", covariance=covariance).fit(X, labels), Oracle(X, labels, covariance=covariance)
    w = unit(np.random.default_rng(0).normal(size=(5, 16)))
    for ours, matrix in ((model.pliability, oracle.covariances), (model.stiffness, oracle.precisions)):
        np.testing.assert_allclose(ours("factor2", "b01", 3 * w), np.diag(w @ matrix[1, "b01"] @ w.T), rtol=1e-7)
    np.testing.assert_allclose(
        analysis.traces(model._fitted), [np.trace(oracle.covariances[p]) for p in sorted(oracle.means)]
    )
    plane = analysis.plane(model._fitted, model._fitted.seen[0])
    np.testing.assert_allclose(plane.equal, plane.words.sum(axis=0))
    assert (np.linalg.eigvalsh(plane.covariances) > 0).all()


def test_normality_is_scipy_s_test_in_each_dimension():
    X, labels, _ = sample((2, 9), 6, each=1, keep=1)
    model = Composer("plde").fit(X, labels)._fitted
    p = np.array([[stats.shapiro(column).pvalue for column in half.T] for half in (X[:9], X[9:])])
    np.testing.assert_allclose(
        analysis.normality(model, 0), np.c_[(p <= 0.05).mean(1), p.mean(1), np.median(p, 1)], atol=1e-5
    )
    assert not len(analysis.normality(model, 1))


SQUARE = [("a", "x"), ("a", "y"), ("b", "x"), ("b", "y")]


@pytest.mark.parametrize("method", [*PAPER, "joint"])
@pytest.mark.parametrize(
    ("X", "labels"),
    [(np.eye(3), SQUARE[:3]), (np.ones((4, 3)), SQUARE), (np.eye(3)[:2], SQUARE[::3]), (np.eye(3)[:1], SQUARE[:1])],
    ids=["one sample", "identical, so zero tangents", "disconnected", "one image"],
)
def test_degenerate_data_gives_finite_results(method, X, labels):
    for scale in ("count", "all", "median"):
        assert np.isfinite(Composer(method, scale=scale).fit(X, labels).scores(X)).all()


def test_with_one_sample_pde_is_gde():
    pde, gde = (Composer(method).fit(np.eye(3), SQUARE[:3]).compose(SQUARE[1:]) for method in ("pde", "gde"))
    np.testing.assert_allclose(pde, gde, atol=1e-7)


def test_antipodal_points_are_named():
    with pytest.raises(PliantError, match="cancel out"):
        Composer("gde").fit([[1, 0], [-1, 0]], SQUARE[:2])
    with pytest.raises(PliantError, match="exactly opposite"):
        Composer("pde").fit([[1, 0], [1, 0], [-1, 0]], SQUARE[:3])
    with pytest.raises(PliantError, match=r"\('a', 'y'\) cancel out"):
        Composer("e").fit([[1, 0], [-1, 0]], SQUARE[::3]).compose(SQUARE)
