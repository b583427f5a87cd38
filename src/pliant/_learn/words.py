"""The built-in word list, grouped in categories, and its text vectors under one model."""

import tomllib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.model import same_fingerprint
from pliant._base.vectors import Floats, unit
from pliant._encoders.registry import FITTED_MODELS
from pliant._learn.stats import Spectrum, directions
from pliant._learn.vocabulary import SpellingIndex, cuts_at_spaces
from pliant._store.fit_files import FitFiles

EmbedTexts = Callable[[Sequence[str]], Floats]  # n texts to (n, d) unit vectors

SHIPPED_VECTORS = {model: files("pliant._learn") / f"{model}.npz" for model in FITTED_MODELS}
_WORD_LIST = files("pliant._learn") / "words.toml"
_DEFAULT_TEMPLATE = "a photo of {}"
# A model gives much the same vector to every text that means nothing to it.
_GIBBERISH = ("vrondle", "xjqk", "hhgfd", "pzkw", "snurgle", "qpwoei", "mxyzpt", "drelb", "sdfkjh", "grobbly fwip")
_SENSE_QUANTILE = 0.9  # of the listed words' cosines with gibberish, up to which a word is as good as any


@dataclass(frozen=True)
class Category:
    """Words that exclude one another, such as the colours, and the template of their prompts.

    It `describes` if its words say what a thing is like, and not what it is.
    """

    name: str
    template: str
    words: tuple[str, ...]
    describes: bool = False

    def prompt(self, word: str) -> str:
        return self.template.replace("{}", word)


@cache
def categories() -> tuple[Category, ...]:
    """Return the categories of the built-in word list."""
    found = []
    for name, entry in tomllib.loads(_WORD_LIST.read_text(encoding="utf-8")).items():
        words = tuple(" ".join(word.split()) for word in entry["words"].split(","))
        found.append(Category(name, entry.get("template", _DEFAULT_TEMPLATE), words, entry.get("describes", False)))
    return tuple(found)


@cache
def describing_words() -> frozenset[str]:
    """Return the listed words that say what a thing is like."""
    return frozenset(word for category in categories() if category.describes for word in category.words)


def all_texts() -> list[str]:
    """Return every text that the word list needs embedded, once each."""
    texts = list(_GIBBERISH)
    for category in categories():
        for word in category.words:
            texts += [word, category.prompt(word)]
    return list(dict.fromkeys(texts))


class WordEmbedder:
    """Embeds words. The word list's own vectors ship with Pliant, and are used if they are of this model."""

    def __init__(self, embed: EmbedTexts, fingerprint: Sequence[float] | None) -> None:
        self._embed = embed
        self._shipped = _shipped_vectors(fingerprint)

    def embed(self, texts: Sequence[str]) -> Floats:
        """Return the unit vectors (n, d) of n texts as they are."""
        new = [text for text in texts if text not in self._shipped]
        embedded = dict(zip(new, self._embed(new), strict=True)) if new else {}
        return np.array([embedded[text] if text in embedded else self._shipped[text] for text in texts], np.float32)

    def prefetch(self, texts: Sequence[str]) -> None:
        """Embed many texts in one batch, so that later calls find them in the encoder's cache."""
        with suppress(PliantError):  # some prompt is too long for the model, which `embed_in` copes with
            self.embed(texts)

    def embed_in(self, category: Category, words: Sequence[str]) -> Floats:
        """Return, for n words, the mean direction (n, d) of each word alone and in its category's prompt."""
        alone = self.embed(words)
        try:
            prompted = self.embed([category.prompt(word) for word in words])
        except PliantError:  # a prompt is too long for the model, though its word is not
            return alone
        return unit(alone + prompted)


def _shipped_vectors(fingerprint: Sequence[float] | None) -> dict[str, Floats]:
    """Return the vectors that ship for a model, by text. For most models there are none."""
    for path in SHIPPED_VECTORS.values():
        with path.open("rb") as file, np.load(file) as stored:
            if fingerprint is not None and same_fingerprint(fingerprint, stored["fingerprint"].ravel()):
                vectors = unit(stored["vectors"].astype(np.float32))
                return dict(zip(stored["texts"].tolist(), vectors, strict=True))
    return {}


# The built-in word list under one model: its text vectors, and the geometry that they reveal

_ADJECTIVE_CATEGORIES = ("colour", "material", "pattern")
_SHRINKAGE = 3  # mean eigenvalues that are added to the words' covariance before it is inverted
_NEAREST_WORDS = 3  # of a category, whose mean cosine says how near the category is


class WordSpace:
    """w listed words in categories, as d-dimensional text vectors.

    Attributes
    ----------
    rows
        For each category, the rows of its words in `texts`.
    texts, mean
        (w, d) Each word's vector, alone and in its category's prompt; and (d,) their mean.
    spectrum
        That of the covariance of `texts`.
    """

    def __init__(self, embedder: WordEmbedder, categories: Sequence[Category], files: FitFiles) -> None:
        self.embedder = embedder
        self.categories = categories
        ends = np.cumsum([len(category.words) for category in categories]).tolist()
        self.rows = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

        alone = embedder.embed([word for category in categories for word in category.words])
        self._alone_mean = alone.mean(axis=0)
        self._alone_directions = directions(alone - self._alone_mean)

        self._gibberish = unit(embedder.embed(_GIBBERISH).mean(axis=0))
        self._max_sense_cosine = float(np.quantile(alone @ self._gibberish, _SENSE_QUANTILE))

        embedder.prefetch([category.prompt(word) for category in categories for word in category.words])
        self.texts = np.concatenate([embedder.embed_in(category, category.words) for category in categories])
        self.mean = self.texts.mean(axis=0)
        centred = self.texts - self.mean
        self.spectrum = Spectrum(
            *files.get("words", [centred], lambda: Spectrum.of(centred.T @ centred / len(centred)))
        )
        self._whitened_variances = self.spectrum.shrunk_variances(_SHRINKAGE)

        self._listed = SpellingIndex(
            (word, number) for number, category in enumerate(categories) for word in category.words
        )

    def distinctive_direction(self, text: Floats) -> Floats:
        """Return Σt⁻¹(t − mean) for a text vector t (d,): what sets it apart from the listed words.

        An image's product with it is, up to a factor, the text's coefficient in a ridge regression of the
        image on all the words. So a word gets no credit for what other words explain.
        """
        axes = self.spectrum.axes
        return axes @ ((text - self.mean) @ axes / self._whitened_variances)

    def concept_basis(self) -> Floats:
        """Return H (d, d), such that |Hᵀx|² is the mean square of x's products with every `distinctive_direction`."""
        return self.spectrum.axes * (np.sqrt(self.spectrum.variances) / self._whitened_variances)

    def margins_over_best(self, texts: Floats, vectors: Floats) -> Floats:
        """Return the cosines (m, n) of vectors (n, d) with texts (m, d), less each one's with the best listed word."""
        return texts @ vectors.T - (self.texts @ vectors.T).max(axis=0)

    def similarities(self, words: Sequence[str]) -> Floats:
        """Return the centred cosines (w, m) of the listed words with m others, all without prompts."""
        return self._alone_directions @ directions(self.embedder.embed(words) - self._alone_mean).T

    def nearness_to_gibberish(self, word: str) -> float:
        """Return by how much a word's cosine with gibberish exceeds that of nearly all listed words, or else 0."""
        return max(float(self.embedder.embed([word])[0] @ self._gibberish) - self._max_sense_cosine, 0)

    def nearness_of_categories(self, word: str) -> Floats:
        """Return, for each category, the mean cosine of its nearest few words with a word."""
        similarities = self.similarities([word])[:, 0]
        return np.array([np.sort(similarities[rows])[-_NEAREST_WORDS:].mean() for rows in self.rows])

    def categories_of(self, word: str) -> list[int]:
        """Return the numbers of the categories that list a word, in its closest spelling."""
        return self._listed.find(word)

    def embed_factor(self, words: Sequence[str]) -> Floats:
        """Return text vectors (m, d) for one factor's words, in the prompt of the category that is nearest to them."""
        return self.embedder.embed_in(self.categories[self._nearest_category(self.similarities(words))], words)

    def rivals_of_factor(self, words: Sequence[str], synonym_cosine: float) -> tuple[Floats, Floats]:
        """Return the text vectors (r, d) of the listed words that are no synonym of any of a factor's words.

        The first result has those of its nearest category, and the second those of the whole list.
        """
        similarities = self.similarities(words)
        is_rival = similarities.max(axis=1) < synonym_cosine
        rows = self.rows[self._nearest_category(similarities)]
        return self.texts[rows][is_rival[rows]], self.texts[is_rival]

    def _nearest_category(self, similarities: Floats) -> int:
        """Return the category that best covers m words, from their `similarities` (w, m)."""
        return int(np.argmax([similarities[rows].max(axis=0).mean() for rows in self.rows]))

    def split_phrases(self, weights: Mapping[str, float]) -> dict[str, float]:
        """Make a listed adjective before a noun a word of its own: "red dress" gives "red" and "dress"."""
        split = {}
        for phrase, weight in weights.items():
            for word in self._split_phrase(phrase):
                split[word] = weight
        return split

    def _split_phrase(self, phrase: str) -> Sequence[str]:
        """Split only before a listed word, since "red tape" is not a colour and a thing."""
        if not self.categories_of(phrase):
            for head, tail in cuts_at_spaces(phrase):
                if self._is_adjective(head) and self.categories_of(tail) and not self._is_adjective(tail):
                    return [head, tail]
        return [phrase]

    def _is_adjective(self, word: str) -> bool:
        found = self.categories_of(word)
        return bool(found) and self.categories[found[0]].name in _ADJECTIVE_CATEGORIES
