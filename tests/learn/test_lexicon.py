"""The built-in word list."""

import numpy as np
import pytest

from pliant._encoders.encoder import Encoder
from pliant._learn.words import SHIPPED_VECTORS, all_texts

STAR = "blue-star-1.png"


@pytest.mark.full
@pytest.mark.parametrize("model", ["siglip-b16", "siglip2-b16"])
def test_the_stored_word_vectors_are_the_model_s(model):
    with np.load(SHIPPED_VECTORS[model]) as stored:
        assert stored["texts"].tolist() == all_texts()
        np.testing.assert_allclose(
            stored["vectors"][::100], Encoder.for_model(model).embed_texts(all_texts()[::100]), atol=1e-3
        )


@pytest.mark.parametrize(
    ("words", "categories"),
    [
        ("glass", ["material"]),
        ("glasses", ["accessory"]),
        ("wood", ["material"]),
        ("the woods", ["land cover"]),
        ("red glasses", ["colour", "accessory"]),
        ("hearts", ["shape"]),
    ],
)
def test_a_listed_word_is_of_its_own_category(drawings, words, categories):
    changes = drawings.search(like=STAR, plus=words).explanation["changed"]
    assert [change["factor"] for change in changes] == categories
