"""The identities of the sphere's geometry."""

import numpy as np
import pytest
from helpers import unit
from hypothesis import given
from hypothesis import strategies as st

from pliant._compose import sphere

SEEDS = st.integers(0, 10_000)


@given(SEEDS, st.floats(0, 3.1))
def test_exp_and_log_are_inverses(seed, length):
    point, direction = unit(np.random.default_rng(seed).normal(size=(2, 7)))
    tangent = length * unit(direction - (direction @ point) * point)
    reached = sphere.exp(point, tangent[None])
    assert np.linalg.norm(reached) == pytest.approx(1)
    np.testing.assert_allclose(sphere.log(point, reached)[0], tangent, atol=1e-9)


@given(SEEDS, st.floats(0.3, 3))
def test_the_logs_balance_at_the_intrinsic_mean(seed, concentration):
    rng = np.random.default_rng(seed)
    points = unit(rng.normal(size=(9, 5)) + concentration)
    weights = rng.dirichlet(np.ones(9))
    mean = sphere.intrinsic_mean(points, weights)
    assert np.linalg.norm(weights @ sphere.log(mean, points)) < 1e-10
