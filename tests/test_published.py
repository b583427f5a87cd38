"""The published baselines against their formulas, written out in loops on synthetic vectors."""

import zlib

import numpy as np
import pytest
from helpers import unit

from benchmarks.published import Basic, Corpus, FreeDom

DIM = 260  # more than BASIC's 250 components, so that its projection drops some
EXAMPLE = 3


def random_vectors(seed, count):
    """Unit vectors that share a direction, as a model's do."""
    rng = np.random.default_rng(seed)
    return unit(rng.normal(size=(count, DIM)) + 0.3).astype(np.float32)


def embed_texts(texts):
    return np.concatenate([random_vectors(zlib.crc32(text.encode()), 1) for text in texts])


VECTORS = random_vectors(0, 60)
CORPUS = Corpus([f"word{number}" for number in range(300)], random_vectors(1, 300), random_vectors(2, 40))


def test_basic_follows_its_formula():
    text_mean = CORPUS.object_vectors.astype(float).mean(axis=0)
    objects = sum(np.outer(word, word) for word in CORPUS.object_vectors - text_mean) / 300
    styles = sum(np.outer(word, word) for word in CORPUS.style_vectors - text_mean) / 40
    eigenvalues, eigenvectors = np.linalg.eigh(0.8 * objects - 0.2 * styles)
    components = eigenvectors[:, np.argsort(-eigenvalues)[:250]]

    centred = VECTORS - VECTORS.mean(axis=0)
    projected = centred @ components
    others = [row for row in range(60) if row != EXAMPLE]
    others.sort(key=lambda row: -projected[row] @ projected[EXAMPLE])
    s = projected @ projected[[EXAMPLE, *others[:25]]].mean(axis=0)
    t = centred @ (embed_texts(["red and round"])[0] - text_mean)
    s = 1 - s / s.min()
    t = 1 - t / t.min()

    scores = Basic(VECTORS, embed_texts, CORPUS).scores(EXAMPLE, ["red", "round"])
    np.testing.assert_allclose(scores, s * t - 0.1 * (s + t) ** 2, atol=1e-3)


def test_freedom_follows_its_formula():
    rows = sorted(range(60), key=lambda row: -VECTORS[row] @ VECTORS[EXAMPLE])[:21]
    names = []
    for row in rows:
        names += sorted(range(300), key=lambda word: -CORPUS.object_vectors[word] @ VECTORS[row])[:7]
    kept = sorted(dict.fromkeys(names), key=names.count, reverse=True)[:7]
    prompts = [f"red word{name}" for name in kept]
    expected = np.zeros(60)
    for name, vector in zip(kept, embed_texts(prompts), strict=True):
        expected += names.count(name) / names.count(kept[0]) * (VECTORS @ vector)

    method = FreeDom(VECTORS, embed_texts, CORPUS)
    assert method.prompts(EXAMPLE, ["red"]) == prompts
    np.testing.assert_allclose(method.scores(EXAMPLE, ["red"]), expected, atol=1e-5)


@pytest.mark.parametrize("method", [Basic, FreeDom])
def test_a_collection_may_have_fewer_images_than_the_neighbours_asked_for(method):
    scores = method(VECTORS[:5], embed_texts, CORPUS).scores(EXAMPLE, ["red"])
    assert scores.shape == (5,)
    assert np.isfinite(scores).all()


@pytest.mark.parametrize("method", [Basic, FreeDom])
def test_a_plus_word_is_required(method):
    with pytest.raises(ValueError, match="needs a plus word"):
        method(VECTORS, embed_texts, CORPUS).scores(EXAMPLE, [])
