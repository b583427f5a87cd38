"""A collection's vectors as the methods see them, with all that has been worked out from them.

A `Space` is good for one state of a collection. Its owner makes a new one when the vectors change.
"""

import threading
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np

from pliant._base.model import ModelCard
from pliant._base.vectors import Floats, Ints
from pliant._search.concepts.classifiers import ComposerReading, Reading, TextReading
from pliant._search.concepts.lexicon import Lexicon
from pliant._search.concepts.stats import SAMPLE, Spread, sampled
from pliant._search.concepts.vocabulary import Vocabulary
from pliant._search.concepts.word_list import WordVectors

if TYPE_CHECKING:
    from pliant._compose.model import Model

T = TypeVar("T")

_READINGS_KEPT = 4
_SHARPNESS = 0.5
_BLOCK = 1024  # vectors


class TextModel(Protocol):
    card: ModelCard

    def load(self) -> ModelCard: ...

    def embed_texts(self, texts: Sequence[str]) -> Floats: ...


class _Recent:
    """The last few results. Threads that want the same one wait for the first to make it."""

    def __init__(self) -> None:
        self._held: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def held(self) -> dict[Hashable, Any]:
        with self._lock:
            return dict(self._held)

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            self._held[key] = self._held.pop(key) if key in self._held else make()
            if len(self._held) > _READINGS_KEPT:
                del self._held[next(iter(self._held))]
            return self._held[key]


class View:
    """Some vectors to score: a whole collection, candidates from it, or the centroids of its classes."""

    def __init__(self, vectors: Floats, *, partial: bool = False) -> None:
        self.vectors, self.partial = vectors, partial  # partial: chosen for a query, so no fair sample
        self._tables, self._earlier = _Recent(), dict[Hashable, Floats]()

    def __len__(self) -> int:
        return len(self.vectors)

    def table(self, reading: Reading) -> Floats:
        def make() -> Floats:
            if (start := self._earlier.pop(reading, None)) is None:
                return reading.probabilities(self.vectors)
            return np.concatenate([start, reading.probabilities(self.vectors[start.shape[1] :])], axis=1)

        return self._tables.get(reading, make)

    def continue_from(self, shorter: "View") -> None:
        """Take over the tables of a view of this one's first vectors."""
        self._earlier = shorter._tables.held() or shorter._earlier

    def cosines(self, point: Floats) -> Floats:
        return self.vectors @ point.astype(self.vectors.dtype)  # a wider query would make NumPy copy the whole matrix

    def along(self, axes: Floats, origin: Floats) -> Floats:
        """(axes, n): ``(vector - origin) @ axis``, reading each vector from memory once."""
        axes = axes.astype(self.vectors.dtype)
        # BLAS is slow at a thin matrix product, so each block is multiplied by one axis after another while cached.
        whole = len(self) - len(self) % _BLOCK
        blocks = self.vectors[:whole].reshape(-1, 1, _BLOCK, axes.shape[1]) @ axes[:, :, None]
        rest = self.vectors[whole:] @ axes[:, :, None]
        products = np.concatenate([blocks.transpose(1, 0, 2, 3).reshape(len(axes), whole), rest[:, :, 0]], axis=1)
        return products - (axes @ origin)[:, None]


class Space:
    def __init__(self, vectors: Floats, model: TextModel | None, rows: Callable[[Ints], Floats] | None = None) -> None:
        """`model` is None where Pliant cannot embed text. `rows` reads some of the vectors, and checks them."""
        self.whole, self._model, self.rows = View(vectors), model, rows or vectors.__getitem__
        self._readings = _Recent()

    def continue_from(self, earlier: "Space") -> None:
        """Where the vectors have only grown at the end, and by too little to change the sample, keep what is known."""
        if len(earlier.whole) <= len(self.whole) and sampled(len(earlier.whole)) == sampled(len(self.whole)) > SAMPLE:
            self._readings = earlier._readings
            vars(self).update(
                {name: vars(earlier)[name] for name in ("spread", "sample", "lexicon") if name in vars(earlier)}
            )
            self.whole.continue_from(earlier.whole)

    @property
    def has_text(self) -> bool:
        return self._model is not None

    @cached_property
    def spread(self) -> Spread:
        return Spread(len(self.whole), self.rows)

    @cached_property
    def sample(self) -> View:
        return self.whole if len(self.whole) <= SAMPLE else View(self.spread.centred + self.spread.mean)

    @cached_property
    def lexicon(self) -> Lexicon:
        assert self._model is not None
        card = self._card
        return Lexicon(WordVectors(self._model.embed_texts, card.fingerprint), self.spread, card.logit_scale or 100)

    def read_by_words(self, vocabulary: Vocabulary) -> Reading:
        def make() -> Reading:
            texts = [self.lexicon.texts_of(words) for words in vocabulary.words]
            return TextReading(vocabulary, texts, self.spread, self._card.logit_scale or 100, _SHARPNESS)

        return self._readings.get(vocabulary, make)

    def read_by_composer(self, model: "Model") -> Reading:
        """The model is kept with its reading, so that no other can take its id."""
        return self._readings.get(id(model), lambda: (model, ComposerReading(model, self.spread)))[1]

    @property
    def _card(self) -> ModelCard:
        assert self._model is not None
        return self._model.card if self._model.card.fingerprint else self._model.load()
