"""What every fitted method offers."""

import numpy as np
import pytest
from helpers import sample

from pliant import Composer
from pliant._store.composer_file import unwrap


def fit(method, prompted):
    """Return a model of a 3 × 5 product, with images of its first 12 combinations and prompts for the first few."""
    X, labels, product = sample((3, 5), keep=1)
    rng = np.random.default_rng(0)
    prompts = {combination: rng.normal(size=X.shape[1]) for combination in product[:prompted]}
    has_images = [combination in product[:12] for combination in labels]
    composer = Composer(method).fit(X[has_images], np.array(labels)[has_images], prompts=prompts or None)
    return unwrap(composer).model


@pytest.mark.parametrize("method", ["joint", "prompts"])
def test_a_method_that_scores_with_prompts_is_limited_to_those_it_has(method):
    model = fit(method, prompted=12)
    np.testing.assert_array_equal(model.limited_to, model.design.product()[:12])


@pytest.mark.parametrize(("method", "prompted"), [("joint", 0), ("joint", 15), ("prompts", 15), ("pde", 12)])
def test_other_models_can_score_every_combination(method, prompted):
    assert fit(method, prompted).limited_to is None
