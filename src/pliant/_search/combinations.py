"""A collection laid out as a grid of two factors, as a composer or a vocabulary classifies it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pliant._base.errors import PliantError, unknown
from pliant._base.vectors import Floats, Ints
from pliant._search.concepts.classifier import AttributeClassifier
from pliant._search.context import SearchContext
from pliant._search.ranking import top_indices

if TYPE_CHECKING:
    from pliant._compose.ideal_words import IdealWords
    from pliant._compose.model import Model

MAX_WORDS = 40  # of one factor; the commonest are shown
MAX_CLASSIFIED = 200_000  # images; of a larger collection, an even sample is classified

_MAX_FITTED = 20_000  # images that the tilt is computed from
_NOT_SHOWN = -1  # the word of an image whose likeliest word is not among those shown


@dataclass(frozen=True)
class Cell:
    """One combination of two words.

    Attributes
    ----------
    count
        How many images are classified as it.
    seen
        Whether the composer was fitted on it; with no composer, whether any image is classified as it.
    best_index, probability
        The index of its best image in the collection, and that image's probability.
    """

    count: int
    seen: bool
    best_index: int
    probability: float


class _Axis:
    """The rows or the columns of the grid.

    Attributes
    ----------
    words, probabilities
        The words that are shown, and their (words, n) probabilities.
    predicted
        (n,) Each image's likeliest word, as an index into `words`.
    """

    def __init__(self, classifier: AttributeClassifier, table: Floats, factor: str) -> None:
        self.factor = factor
        self.number = classifier.vocabulary.factors.index(factor)
        probabilities = table[classifier.rows[self.number]]
        commonest = np.sort(np.argsort(-probabilities.sum(axis=1), kind="stable")[:MAX_WORDS])
        self.words = [classifier.vocabulary.words[self.number][word] for word in commonest]
        self.probabilities = probabilities[commonest]
        best_is_shown = self.probabilities.max(axis=0) >= probabilities.max(axis=0)
        self.predicted = np.where(best_is_shown, self.probabilities.argmax(axis=0), _NOT_SHOWN)

    def index_of(self, word: str) -> int:
        if word not in self.words:
            raise unknown(self.factor, word, self.words)
        return self.words.index(word)


class CombinationGrid:
    """The combinations of two factors' words, with the images of each."""

    def __init__(
        self,
        context: SearchContext,
        classifier: AttributeClassifier,
        composer: "Model | None",
        factors: tuple[str, str],
    ) -> None:
        for factor in factors:
            if factor not in classifier.vocabulary.factors:
                raise unknown("factor", factor, classifier.vocabulary.factors)
        if factors[0] == factors[1]:
            raise PliantError("A grid needs two different factors.")

        self._composer = composer
        self._step = math.ceil(len(context.collection) / MAX_CLASSIFIED)
        if self._step == 1:
            self._vectors = context.collection.vectors
            table = context.collection.table(classifier.probabilities)
        else:
            self._vectors = context.read_rows(np.arange(0, len(context.collection), self._step))
            table = classifier.probabilities(self._vectors)
        self.rows = _Axis(classifier, table, factors[0])
        self.columns = _Axis(classifier, table, factors[1])
        self._in_grid = np.flatnonzero((self.rows.predicted != _NOT_SHOWN) & (self.columns.predicted != _NOT_SHOWN))

    @cached_property
    def cells(self) -> list[list[Cell]]:
        """The cells, row by row."""
        counts = np.zeros((len(self.rows.words), len(self.columns.words)), np.int64)
        np.add.at(counts, (self.rows.predicted[self._in_grid], self.columns.predicted[self._in_grid]), self._step)
        seen_pairs = self._seen_pairs()

        cells = []
        for row, row_word in enumerate(self.rows.words):
            joint = self.rows.probabilities[row] * self.columns.probabilities  # (columns, n)
            row_cells = []
            for column, column_word in enumerate(self.columns.words):
                count = int(counts[row, column])
                seen = count > 0 if seen_pairs is None else (row_word, column_word) in seen_pairs
                best = int(joint[column].argmax())
                row_cells.append(Cell(count, seen, best * self._step, float(joint[column, best])))
            cells.append(row_cells)
        return cells

    def best_images(self, pair: tuple[str, str], k: int) -> tuple[Ints, Floats]:
        """Return the indices in the collection of a combination's best `k` images, and their probabilities."""
        row = self.rows.index_of(pair[0])
        column = self.columns.index_of(pair[1])
        joint = self.rows.probabilities[row] * self.columns.probabilities[column]
        best = top_indices(joint, np.ones(len(joint), bool), k)
        return best * self._step, joint[best]

    def tilt(self, pair: tuple[str, str]) -> dict[str, Any] | None:
        """Return the PDE paper's plot for a combination, or None if no image is classified as one of its words."""
        from pliant._compose import analysis

        model = self._pde
        if model is None or not model.design.knows(pair):
            return None
        codes = model.design.encode([pair])
        plot = {name: values.tolist() for name, values in vars(analysis.plane(model, codes[0])).items()}
        certificate, position = analysis.tilt(model, codes)
        plot["s_e"] = float(certificate[0])
        plot["t"] = float(position[0])
        return plot

    def _seen_pairs(self) -> set[tuple[str, str]] | None:
        if self._composer is None:
            return None
        combinations = self._composer.design.decode(self._composer.seen)
        return {(words[self.rows.number], words[self.columns.number]) for words in combinations}

    @cached_property
    def _pde(self) -> "IdealWords | None":
        """PDE, fitted on the images with their predicted words as labels."""
        from pliant._compose.design import Design
        from pliant._compose.ideal_words import IdealWords
        from pliant._compose.settings import Settings
        from pliant._compose.training import Training

        images = self._in_grid[:: len(self._in_grid) // _MAX_FITTED + 1]
        if not len(images):
            return None
        row_words = [self.rows.words[word] for word in self.rows.predicted[images].tolist()]
        column_words = [self.columns.words[word] for word in self.columns.predicted[images].tolist()]
        labels = list(zip(row_words, column_words, strict=True))
        design = Design.of((self.rows.factor, self.columns.factor), labels)
        return IdealWords.fit(Training(design, self._vectors[images], design.encode(labels)), Settings(method="pde"))
