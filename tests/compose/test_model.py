"""What every fitted method offers."""

import numpy as np
import pytest
from helpers import sample

from pliant import Composer


def fit(method, prompted):
    """Return a model of the full 4 × 5 product, fitted with prompts for the first `prompted` combinations."""
    X, labels, product = sample((4, 5), keep=1)
    rng = np.random.default_rng(0)
    prompts = {combination: rng.normal(size=X.shape[1]) for combination in product[:prompted]}
    return Composer(method).fit(X, labels, prompts=prompts or None)._fitted


@pytest.mark.parametrize("method", ["joint", "prompts"])
def test_a_method_that_scores_with_prompts_is_limited_to_those_it_has(method):
    model = fit(method, prompted=12)
    np.testing.assert_array_equal(model.limited_to, model.design.product()[:12])


@pytest.mark.parametrize(("method", "prompted"), [("joint", 0), ("joint", 20), ("prompts", 20), ("pde", 12)])
def test_other_models_can_score_every_combination(method, prompted):
    assert fit(method, prompted).limited_to is None
