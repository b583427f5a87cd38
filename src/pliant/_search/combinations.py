"""A collection laid out as a grid of two factors: by its stored labels, and where it has none by a classifier."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError, unknown
from pliant._base.vectors import Floats, Ints
from pliant._io.tables.own_columns import NONE_OF_THESE
from pliant._learn.classifiers import AttributeClassifier
from pliant._learn.context import SearchContext
from pliant._learn.stats import EmbeddingStats, directions
from pliant._learn.vocabulary import SpellingIndex
from pliant._search.methods.edits import log_sigmoid
from pliant._search.ranking import highest

if TYPE_CHECKING:
    from pliant._compose.ideal_words import IdealWords
    from pliant._compose.model import Model

MAX_WORDS = 40  # of one factor; the commonest are shown
MAX_CLASSIFIED = 200_000  # images; of more, an even sample is classified

_MAX_FITTED = 20_000  # images that the tilt is computed from
_MAX_COMPARED = 20_000  # images, among which an empty cell's nearest are found
_GUESS_WEIGHT = 1e-3
_SHOWN_Z = 1  # the z-score from which an image looks like a word
_MIN_PROBABILITY = 1e-4  # below which a classifier's probabilities no longer say what is nearer
_NO_WORD = -1  # of an image with neither a label nor a guess
_NOT_SHOWN = -2  # of one whose word is not among the commonest


class LabelledFactor(NamedTuple):
    """A factor's name, and for each of its stored labels or tags the indices of the images that have it."""

    name: str
    labels: Mapping[str, Ints]
    image_count: int  # with and without a label
    is_filtered: bool  # whether a filter allows only some of its labels


@dataclass(frozen=True)
class Cell:
    """One combination of two words.

    Attributes
    ----------
    labelled, guessed
        How many images have both words as stored labels, and how many more are classified as it.
    seen
        Whether the composer was fitted on it; with no composer, whether it has any image.
    best_index, probability
        The index in the collection of its best image, and that image's probability. An empty cell has the image
        that comes nearest, or None if there is no image at all.
    """

    labelled: int
    guessed: int
    seen: bool
    best_index: int | None
    probability: float

    @property
    def count(self) -> int:
        return self.labelled + self.guessed


class CellImages(NamedTuple):
    """Some images (k,) of a cell: their indices, their probabilities, and whether each is in it, and by its labels."""

    indices: Ints
    probabilities: Floats
    is_member: NDArray[np.bool_]
    is_labelled: NDArray[np.bool_]


class _Axis:
    """The rows or the columns of a grid of n images, of which every `step`-th is classified.

    Attributes
    ----------
    words, left_out
        The words that are shown, and the number of those that are not.
    word_of, is_labelled
        (n,) Each image's word as an index into `words`, and whether that is a stored label.
    confidence
        (n,) The classifier's probability of that word, or 0 if the image was not classified.
    probabilities
        (words, classified images) The classifier's probabilities, or None if it lacks this factor.
    """

    def __init__(
        self,
        factor: LabelledFactor,
        all_words: Sequence[str],
        word_of: Ints,
        probabilities: Floats | None,
        step: int,
    ) -> None:
        """`word_of` (n,) has the stored labels, as indices into `all_words`."""
        self.factor = factor.name
        self.is_labelled = word_of != _NO_WORD
        if probabilities is not None:
            word_of[::step] = np.where(self.is_labelled[::step], word_of[::step], probabilities.argmax(axis=0))

        has_word = word_of != _NO_WORD
        counts = np.bincount(word_of[has_word], np.where(self.is_labelled, 1, step)[has_word], len(all_words))
        # A word that a filter has ruled out is not missing, and "none of these" is no word.
        is_offered = np.array([word != NONE_OF_THESE for word in all_words], bool) & (
            (counts > 0) | (not factor.is_filtered)
        )
        offered = np.flatnonzero(is_offered)
        commonest = np.sort(offered[np.argsort(-counts[offered], kind="stable")[:MAX_WORDS]])
        self.words = [all_words[word] for word in commonest]
        self.left_out = len(offered) - len(commonest)
        numbers = np.full(len(all_words), _NOT_SHOWN)
        numbers[commonest] = range(len(commonest))
        self.word_of = np.where(has_word, numbers[word_of], _NO_WORD)

        self.probabilities = None
        self.confidence = np.zeros(len(word_of), np.float32)
        if probabilities is not None:
            is_known = commonest < len(probabilities)  # a label that the classifier lacks has no probability
            self.probabilities = probabilities[np.where(is_known, commonest, 0)] * is_known[:, None]
            own = self.word_of[::step]
            self.confidence[::step] = self.probabilities[own.clip(min=0), np.arange(len(own))] * (own >= 0)

    @property
    def chances(self) -> Floats:
        """(n,) The probability of each image's word, in which a stored label is certain."""
        return np.where(self.is_labelled, 1, self.confidence)

    def closeness(self, positions: Ints, step: int, centred: Floats, stats: EmbeddingStats) -> Floats:
        """Return (words, m) the log-probability, roughly, that each of some classified images looks like each word.

        A word is taken to look as its images do, among the m at `positions`, whose vectors less the mean are (m, d).
        """
        members = (self.word_of[positions] == np.arange(len(self.words))[:, None]).astype(np.float32)
        if self.probabilities is not None:  # for a word with no image, the least unlikely ones stand in
            members += _GUESS_WEIGHT * directions(self.probabilities[:, positions // step].astype(float))
        axes = np.array([stats.standardize(stats.precision @ total) for total in members @ centred])
        return log_sigmoid(axes @ centred.T - _SHOWN_Z)

    def index_of(self, word: str) -> int:
        if word not in self.words:
            raise unknown(self.factor, word, self.words)
        return self.words.index(word)


def _labelled_words(factor: LabelledFactor, known_words: Sequence[str]) -> tuple[list[str], Ints]:
    """Return the known words and then the factor's other labels, and which of them each image is labelled with.

    That is a table (images, the most tags of one image), whose rows are filled out with `_NO_WORD`.
    """
    words = list(known_words)
    spellings = SpellingIndex((word, number) for number, word in enumerate(words))
    depth = np.bincount(np.concatenate([[0], *factor.labels.values()])[1:], minlength=1).max()
    table = np.full((factor.image_count, max(depth, 1)), _NO_WORD)
    filled = np.zeros(factor.image_count, np.int64)
    for label, labelled in factor.labels.items():
        found = spellings.find(label)
        if not found:
            words.append(label)
        table[labelled, filled[labelled]] = found[0] if found else len(words) - 1
        filled[labelled] += 1
    return words, table


def _with_each_pair(indices: Ints, first: Ints, second: Ints) -> tuple[Ints, Ints, Ints]:
    """Repeat some images for each pair of their words in two tables, and return them with the words of each pair."""
    first_counts, second_counts = (np.maximum(np.sum(own[indices] != _NO_WORD, axis=1), 1) for own in (first, second))
    repeats = first_counts * second_counts
    images = np.repeat(indices, repeats)
    pairs = np.arange(len(images)) - np.repeat(np.cumsum(repeats) - repeats, repeats)  # from 0 for each image
    in_first, in_second = np.divmod(pairs, np.repeat(second_counts, repeats))
    return images, first[images, in_first], second[images, in_second]


class CombinationGrid:
    """The combinations of two factors' words, with the images of each. One with several tags is in several cells.

    Attributes
    ----------
    rows, columns
        Its two axes.
    total
        The number of images, whether or not they are in a cell.
    step
        Every `step`-th image is classified, and its guess counts that many times. Stored labels all count.
    """

    def __init__(
        self,
        context: SearchContext,
        indices: Ints,
        factors: tuple[LabelledFactor, LabelledFactor],
        classifier: AttributeClassifier | None,
        composer: "Model | None",
    ) -> None:
        """`indices` (n,) are the images to lay out, in rising order."""
        if factors[0].name == factors[1].name:
            raise PliantError("A grid needs two different factors.")
        self._context = context
        self._composer = composer
        self.total = len(indices)

        known = {} if classifier is None else classifier.vocabulary.to_dict()
        words, labels = zip(*(_labelled_words(factor, known.get(factor.name, ())) for factor in factors), strict=True)
        self._indices, *labelled = _with_each_pair(indices, *labels)
        self.step = max(math.ceil(len(self._indices) / MAX_CLASSIFIED), 1)
        tables = {} if classifier is None else self._classify(classifier)
        self.rows, self.columns = (
            _Axis(factor, own_words, word_of, tables.get(factor.name), self.step)
            for factor, own_words, word_of in zip(factors, words, labelled, strict=True)
        )
        self._is_labelled = self.rows.is_labelled & self.columns.is_labelled
        self._in_grid = np.flatnonzero((self.rows.word_of >= 0) & (self.columns.word_of >= 0))

    def _classify(self, classifier: AttributeClassifier) -> dict[str, Floats]:
        """Return, by factor, the (words, classified images) probabilities."""
        classified = self._indices[:: self.step]
        if len(self._context.collection) <= MAX_CLASSIFIED:
            table = self._context.collection.table(classifier.probabilities)[:, classified]
        else:
            table = classifier.probabilities(self._context.read_rows(classified))
        return {
            factor: table[rows] for factor, rows in zip(classifier.vocabulary.factors, classifier.rows, strict=True)
        }

    @cached_property
    def cells(self) -> list[list[Cell]]:
        """The cells, row by row."""
        seen_pairs = self._seen_pairs()
        chances = self.rows.chances * self.columns.chances
        cells = []
        for row, row_word in enumerate(self.rows.words):
            row_cells = []
            for column, column_word in enumerate(self.columns.words):
                members = self._members(row, column)
                labelled = int(np.count_nonzero(self._is_labelled[members]))
                guessed = self.step * (len(members) - labelled)
                seen = len(members) > 0 if seen_pairs is None else (row_word, column_word) in seen_pairs
                best, probabilities = (members, chances[members]) if len(members) else self._nearest(row, column, 1)
                best_index = int(self._indices[best[0]]) if len(best) else None
                row_cells.append(Cell(labelled, guessed, seen, best_index, float(probabilities[:1].sum())))
            cells.append(row_cells)
        return cells

    def best_images(self, pair: tuple[str, str], k: int) -> CellImages:
        """Return up to `k` images for a combination: those that are in it, and then those that come nearest."""
        row = self.rows.index_of(pair[0])
        column = self.columns.index_of(pair[1])
        members = self._members(row, column)[:k]
        others, their_chances = self._nearest(row, column, k)
        is_new = ~np.isin(self._indices[others], self._indices[members])

        positions = np.concatenate([members, others[is_new]])[:k]
        chances = self.rows.chances[members] * self.columns.chances[members]
        probabilities = np.concatenate([chances, their_chances[is_new]])[:k]
        is_member = np.arange(len(positions)) < len(members)
        return CellImages(self._indices[positions], probabilities, is_member, is_member & self._is_labelled[positions])

    def _members(self, row: int, column: int) -> Ints:
        """Return the positions of a cell's images: the labelled ones first, and of each kind the likeliest first."""
        positions, cell_numbers = self._by_cell
        number = row * len(self.columns.words) + column
        start, end = np.searchsorted(cell_numbers, [number, number + 1])
        return positions[start:end]

    @cached_property
    def _by_cell(self) -> tuple[Ints, Ints]:
        """The positions of the images in the grid, in the order of `_members`, and the number of each one's cell."""
        placed = self._in_grid
        cell_numbers = self.rows.word_of[placed] * len(self.columns.words) + self.columns.word_of[placed]
        chances = (self.rows.chances * self.columns.chances)[placed]
        confidence = (self.rows.confidence + self.columns.confidence)[placed]
        order = np.lexsort([-confidence, -chances, ~self._is_labelled[placed], cell_numbers])
        return placed[order], cell_numbers[order]

    def _nearest(self, row: int, column: int, k: int) -> tuple[Ints, Floats]:
        """Return the positions of the `k` images nearest to a cell, and their probabilities of being in it."""
        positions, row_closeness, column_closeness = self._closeness
        joint = np.zeros(len(positions), np.float32)
        if self.rows.probabilities is not None and self.columns.probabilities is not None:
            classified = positions // self.step
            joint = self.rows.probabilities[row, classified] * self.columns.probabilities[column, classified]
        scores = np.log(joint + _MIN_PROBABILITY) + row_closeness[row] + column_closeness[column]
        (distinct,) = np.nonzero(np.diff(self._indices[positions], prepend=-1))
        best = distinct[highest(scores[distinct], k)]
        return positions[best], joint[best]

    @cached_property
    def _closeness(self) -> tuple[Ints, Floats, Floats]:
        """The positions (m,) of evenly spaced images, and their `closeness` to the rows' words and the columns'."""
        classified = np.arange(0, len(self._indices), self.step)
        positions = classified[:: len(classified) // _MAX_COMPARED + 1]
        stats = self._context.stats
        centred = self._context.read_rows(self._indices[positions]) - stats.mean
        rows, columns = (axis.closeness(positions, self.step, centred, stats) for axis in (self.rows, self.columns))
        return positions, rows, columns

    def _seen_pairs(self) -> set[tuple[str, str]] | None:
        """Return the pairs that the composer was fitted on, or None if no composer has both factors."""
        if self._composer is None or not {self.rows.factor, self.columns.factor} <= set(self._composer.design.factors):
            return None
        design = self._composer.design
        row_factor = design.factors.index(self.rows.factor)
        column_factor = design.factors.index(self.columns.factor)
        return {(words[row_factor], words[column_factor]) for words in design.decode(self._composer.seen)}

    def tilt(self, pair: tuple[str, str]) -> dict[str, Any] | None:
        """Return the PDE paper's plot for a combination, or None if one of its words has no image.

        The plane is chosen with the factors in alphabetical order, so it is the same whichever is down the grid.
        """
        from pliant._compose import analysis

        is_swapped = self._alphabetical_axes[0] is not self.rows
        ordered_pair = pair[::-1] if is_swapped else pair
        model = self._pde
        if model is None or not model.design.knows(ordered_pair):
            return None
        codes = model.design.encode([ordered_pair])
        plot = {name: values.tolist() for name, values in vars(analysis.plane(model, codes[0])).items()}
        certificates, positions = analysis.tilt(model, codes)
        plot["s_e"] = float(-certificates[0] if is_swapped else certificates[0])
        plot["t"] = float(1 - positions[0] if is_swapped else positions[0])
        if is_swapped:
            plot["words"].reverse()
            plot["covariances"].reverse()
        return plot

    @property
    def _alphabetical_axes(self) -> list[_Axis]:
        return sorted([self.rows, self.columns], key=lambda axis: axis.factor)

    @cached_property
    def _pde(self) -> "IdealWords | None":
        """PDE, fitted on the images with their words as labels."""
        from pliant._compose.design import Design
        from pliant._compose.ideal_words import IdealWords
        from pliant._compose.model import Settings, Training

        images = self._in_grid[:: len(self._in_grid) // _MAX_FITTED + 1]
        if not len(images):
            return None
        first, second = self._alphabetical_axes
        first_words = [first.words[word] for word in first.word_of[images].tolist()]
        second_words = [second.words[word] for word in second.word_of[images].tolist()]
        labels = list(zip(first_words, second_words, strict=True))
        design = Design.of((first.factor, second.factor), labels)
        vectors = self._context.read_rows(self._indices[images])
        return IdealWords.fit(Training(design, vectors, design.encode(labels)), Settings(method="pde"))
