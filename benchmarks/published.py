"""Two published methods for composed image retrieval that need no training, as baselines for edits.

Both are written from descriptions of the methods, and differ from the originals as their docstrings say. Each needs an
example and plus words, and has no minus words. Several plus words are joined by "and" into one text.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pliant._base.vectors import Floats, Ints

EmbedTexts = Callable[[list[str]], Floats]  # m texts to (m, d) unit vectors


class Corpus(NamedTuple):
    """Words that name objects, their unit vectors (objects, d), and those of words that name styles (styles, d)."""

    object_words: list[str]
    object_vectors: Floats
    style_vectors: Floats


class Basic:
    """BASIC (Psomas et al., 2025), over a collection's unit vectors (n, d).

    Images are centred on the collection's mean, and texts on the object words' mean. P holds the leading eigenvectors
    of 0.8·C_objects − 0.2·C_styles, where both covariances are taken about the texts' centre. For a centred image x,

        s = ⟨Pᵀx, Pᵀq⟩, where q is the mean of the example and its nearest neighbours by that same product
        t = ⟨x, text⟩
        score = s̃·t̃ − 0.1·(s̃ + t̃)², where s̃ = (s − min s) / |min s|, and likewise t̃

    The image mean and the minima are the collection's own, and the minima are taken for each query. The text is not
    averaged over contexts.
    """

    COMPONENTS = 250  # or all d, if that is fewer
    STYLE_WEIGHT = 0.2  # the object words have the rest
    NEIGHBOURS = 25
    IMBALANCE_PENALTY = 0.1  # lowers the images that match only the example or only the text

    def __init__(self, vectors: Floats, embed_texts: EmbedTexts, corpus: Corpus) -> None:
        self._embed_texts = embed_texts
        self._text_mean = corpus.object_vectors.mean(axis=0)
        self._centred = vectors - vectors.mean(axis=0)

        objects = _covariance_about(corpus.object_vectors, self._text_mean)
        styles = _covariance_about(corpus.style_vectors, self._text_mean)
        contrast = (1 - self.STYLE_WEIGHT) * objects - self.STYLE_WEIGHT * styles
        _, eigenvectors = np.linalg.eigh(contrast)  # from the least eigenvalue to the greatest
        self._projected = self._centred @ eigenvectors[:, -self.COMPONENTS :]

    def scores(self, example: int, plus: list[str]) -> Floats:
        """Return every image's score (n,) for the example in that row and the plus words."""
        text = self._embed_texts([_one_text(plus)])[0] - self._text_mean
        # The mean of all the centred images is zero, so a small collection gives at most half of them.
        neighbours = min(self.NEIGHBOURS, len(self._projected) // 2)
        rows = _with_neighbours(self._projected, example, neighbours)
        by_image = _scaled_by_minimum(self._projected @ self._projected[rows].mean(axis=0))
        by_text = _scaled_by_minimum(self._centred @ text)
        return by_image * by_text - self.IMBALANCE_PENALTY * (by_image + by_text) ** 2


class FreeDom:
    """FreeDom (Efthymiadis et al., 2025), over a collection's unit vectors (n, d).

    The example and its nearest neighbours each name their nearest object words, and the commonest names are kept.

        score(x) = Σ_name count(name) / max count · ⟨x, embed("{plus} {name}")⟩

    The original takes its names from 20,000 words, which are not available here. Pliant's word list has about 1,200,
    so the names are coarser, and the figures may understate the method.
    """

    NEIGHBOURS = 20
    NAMES_PER_IMAGE = 7
    NAMES_KEPT = 7

    def __init__(self, vectors: Floats, embed_texts: EmbedTexts, corpus: Corpus) -> None:
        self._vectors = vectors
        self._embed_texts = embed_texts
        self._corpus = corpus

    def prompts(self, example: int, plus: list[str]) -> list[str]:
        """Return the texts that `scores` embeds for this query, so that a caller can embed many queries' at once."""
        return list(self._weighted_prompts(example, plus))

    def scores(self, example: int, plus: list[str]) -> Floats:
        """Return every image's score (n,) for the example in that row and the plus words."""
        prompts = self._weighted_prompts(example, plus)
        weights = np.array(list(prompts.values()), np.float32)
        return self._vectors @ (weights @ self._embed_texts(list(prompts)))

    def _weighted_prompts(self, example: int, plus: list[str]) -> dict[str, float]:
        """Return the prompts, commonest name first. A tie goes to the name of the image nearer to the example."""
        text = _one_text(plus)
        counts: Counter[str] = Counter()
        for row in _with_neighbours(self._vectors, example, self.NEIGHBOURS):
            nearest = _highest(self._corpus.object_vectors @ self._vectors[row], self.NAMES_PER_IMAGE)
            counts.update(self._corpus.object_words[index] for index in nearest)
        max_count = max(counts.values())
        return {f"{text} {name}": count / max_count for name, count in counts.most_common(self.NAMES_KEPT)}


def _one_text(plus: list[str]) -> str:
    if not plus:
        raise ValueError("This method needs a plus word.")
    return " and ".join(plus)


def _covariance_about(vectors: Floats, centre: Floats) -> Floats:
    """Return the mean (d, d) of (v − centre)(v − centre)ᵀ over the vectors (m, d)."""
    centred = vectors - centre
    return centred.T @ centred / len(centred)


def _with_neighbours(vectors: Floats, example: int, count: int) -> Ints:
    """Return the example's row, and then those of the `count` others that have the greatest products with it."""
    products = vectors @ vectors[example]
    products[example] = np.inf
    return _highest(products, count + 1)


def _highest(values: Floats, count: int) -> Ints:
    return np.argsort(-values, kind="stable")[:count]


def _scaled_by_minimum(similarities: Floats) -> Floats:
    """Map the least similarity to 0, and a similarity of 0 to 1. The images are centred, so the least is negative."""
    least = similarities.min()
    return (similarities - least) / abs(least)
