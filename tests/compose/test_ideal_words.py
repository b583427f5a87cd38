"""The paper's methods against the literal oracle, their invariances, and degenerate data."""

import numpy as np
import pytest
from helpers import sample
from hypothesis import given
from hypothesis import strategies as st
from oracle import Oracle
from scipy import stats

from pliant import Composer, PliantError
from pliant._compose import fusion, fusion_iterative

PAPER_METHODS = ["e", "lde", "gde", "pe", "plde", "pde"]
SEEDS = st.integers(0, 10_000)
SQUARE = [("a", "x"), ("a", "y"), ("b", "x"), ("b", "y")]
DIAGONAL = [("a", "x"), ("b", "y")]


def assert_agrees_with_oracle(X, labels, combinations, method="pde", prompts=None, **settings):
    """The error is measured relative to each composite's distance from the context."""
    composer = Composer(method, **settings).fit(X, labels, prompts=prompts)
    oracle = Oracle(X, labels, method, prompts=prompts, **settings)
    expected = oracle.compose(combinations)
    errors = np.linalg.norm(composer.compose(combinations) - expected, axis=1)
    distances = np.linalg.norm(expected - oracle.context, axis=1)
    assert (errors / distances).max() < 1e-4


@pytest.mark.parametrize("method", PAPER_METHODS)
@pytest.mark.parametrize(
    ("sizes", "dim"), [((4, 5), 16), ((3, 4, 5), 24), ((12, 14), 6), ((6, 5, 4), 5), ((5,), 8)], ids=str
)
def test_every_method_with_two_and_three_factors_and_more_samples_than_dimensions(method, sizes, dim):
    X, labels, product = sample(sizes, dim)
    assert_agrees_with_oracle(X.astype(np.float32), labels, product, method)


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
    prompt_vectors = np.random.default_rng(1).normal(size=(len(product), 20))
    prompts = dict(zip(product, prompt_vectors, strict=True))
    assert_agrees_with_oracle(X, labels, product, method, prompts, **settings)


@pytest.mark.parametrize("max_steps", [150, 12], ids=["enough steps", "too few steps"])
@pytest.mark.parametrize(
    ("sizes", "dim", "keep"),
    [((52, 55), 150, 1), ((66, 60), 100, 0.9), ((60, 60), 50, 1), ((6, 7, 8), 96, 0.8)],
    ids=str,
)
def test_the_iterative_solver_and_its_fallback(sizes, dim, keep, max_steps, monkeypatch):
    solved_iteratively = []

    def solve_and_record(*arguments):
        for rows, carriers in fusion_iterative.solve_iteratively(*arguments):
            solved_iteratively.extend(rows)
            yield rows, carriers

    monkeypatch.setattr(fusion, "solve_iteratively", solve_and_record)
    monkeypatch.setattr(fusion_iterative, "MAX_STEPS", max_steps)
    X, labels, product = sample(sizes, dim, each=1, keep=keep)
    indices = np.random.default_rng(0).permutation(len(product))[:330]
    assert_agrees_with_oracle(X, labels, [product[index] for index in indices], eta=1)
    if max_steps == 150:
        assert len(solved_iteratively) >= 256


@given(SEEDS, st.lists(st.integers(0, 19), min_size=1, max_size=30))
def test_a_composite_does_not_depend_on_what_else_is_asked_for(seed, indices):
    X, labels, product = sample(seed=seed)
    composer = Composer("pde", scale="median").fit(X, labels)
    some = composer.compose([product[index] for index in indices])
    np.testing.assert_allclose(some, composer.compose(product)[indices], atol=1e-6)


@given(SEEDS, st.sampled_from([("pde", "gde"), ("plde", "lde"), ("pe", "e")]))
def test_the_isotropic_limit(seed, methods):
    """Appendix C.5: a large ε makes every covariance the same multiple of I, and fusion gives equal weights."""
    fused_method, equal_weight_method = methods
    X, labels, product = sample(seed=seed)
    fused = Composer(fused_method, shrinkage=1, epsilon=1e6, prior_precision=0, eta=1).fit(X, labels)
    equal_weight = Composer(equal_weight_method).fit(X, labels)
    np.testing.assert_allclose(fused.compose(product), equal_weight.compose(product), atol=1e-6)


@given(SEEDS, st.sampled_from([*PAPER_METHODS, "joint"]))
def test_rotation_and_row_order_change_nothing(seed, method):
    X, labels, product = sample(seed=seed)
    rotation = stats.ortho_group.rvs(16, random_state=seed)
    order = np.random.default_rng(seed).permutation(len(X))
    original = Composer(method).fit(X, labels)
    rotated = Composer(method).fit(X[order] @ rotation, [labels[row] for row in order])
    np.testing.assert_allclose(rotated.compose(product), original.compose(product) @ rotation, atol=1e-5)
    np.testing.assert_allclose(rotated.scores(X @ rotation), original.scores(X), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("method", [*PAPER_METHODS, "joint"])
@pytest.mark.parametrize(
    ("X", "labels"),
    [
        pytest.param(np.eye(3), SQUARE[:3], id="one sample"),
        pytest.param(np.ones((4, 3)), SQUARE, id="identical, so zero tangents"),
        pytest.param(np.eye(3)[:2], DIAGONAL, id="disconnected"),
        pytest.param(np.eye(3)[:1], SQUARE[:1], id="one image"),
    ],
)
def test_degenerate_data_gives_finite_results(method, X, labels):
    for scale in ("count", "all", "median"):
        assert np.isfinite(Composer(method, scale=scale).fit(X, labels).scores(X)).all()


def test_with_one_sample_pde_is_gde():
    pde = Composer("pde").fit(np.eye(3), SQUARE[:3])
    gde = Composer("gde").fit(np.eye(3), SQUARE[:3])
    np.testing.assert_allclose(pde.compose(SQUARE[1:]), gde.compose(SQUARE[1:]), atol=1e-7)


def test_antipodal_points_are_named():
    with pytest.raises(PliantError, match="cancel out"):
        Composer("gde").fit([[1, 0], [-1, 0]], SQUARE[:2])
    with pytest.raises(PliantError, match="exactly opposite"):
        Composer("pde").fit([[1, 0], [1, 0], [-1, 0]], SQUARE[:3])
    with pytest.raises(PliantError, match=r"\('a', 'y'\) cancel out"):
        Composer("e").fit([[1, 0], [-1, 0]], DIAGONAL).compose(SQUARE)
