"""A collection by its factors: their words, how examples and phrases are read, and the grid of combinations."""

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pliant._base.errors import PliantError, unknown
from pliant._base.tags import counted_by_tag, hold_tags
from pliant._base.vectors import Floats
from pliant._encoders.registry import same_model
from pliant._learn.classifiers import AttributeClassifier
from pliant._learn.context import SearchContext
from pliant._learn.open_classifier import classifier_with_none, incomplete_factors, without
from pliant._learn.vocabulary import Vocabulary
from pliant._review.labelling import WordGuesses, classify_by_words
from pliant._search.combinations import CellImages, CombinationGrid, LabelledFactor
from pliant._search.confidence.calibration import shipped_calibration
from pliant._search.confidence.verdict import chance_of_presence
from pliant._search.filters import Filters
from pliant._search.grammar import Parsed
from pliant._search.phrases import Phrases, read_phrases
from pliant._search.query import resolve_examples
from pliant._search.workspace import COMPOSER, CollectionState, Workspace, answered_labels
from pliant._store.reader import Item, Reader

if TYPE_CHECKING:
    from pliant._compose.model import Model

_ABSENT_CHANCE = 0.05
_MAX_CHECKED_WORDS = 60  # each takes a fit of its own
_NO_FACTORS = "The collection has no composer or vocabulary. Run 'pliant fit' or 'pliant remember'."


class Prediction(NamedTuple):
    word: str
    probability: float


@dataclass(frozen=True)
class GridRequest:
    """The factors down and across a grid, the images to lay out, and any vocabulary in place of the collection's."""

    factors: tuple[str, str]
    filters: Filters = field(default_factory=Filters)
    vocabulary: Vocabulary | None = None


class Grid(NamedTuple):
    """A grid of combinations, and row by row the id of each cell's best image, if it has one."""

    combinations: CombinationGrid
    best_ids: list[list[str | None]]


class CombinationHits(NamedTuple):
    """One combination's best images with their records, and the PDE paper's plot of its tilt if that was asked for."""

    images: CellImages
    items: list[Item]
    tilt: dict[str, Any] | None


class Factors:
    """As in a search, a vocabulary that is `given` comes first, then a remembered composer, then a remembered one."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def word_vocabulary(self) -> Vocabulary | None:
        """Return the vocabulary that the collection remembers or has last reviewed, whatever composer there is."""
        with self._workspace.database.reading() as reader:
            return self._workspace.vocabulary(reader)

    def classify_by_words(self, vocabulary: Vocabulary, vectors: Floats, top: int) -> WordGuesses:
        """Return the likeliest combinations of a vocabulary's words for any vectors (n, d) of this model."""
        with self._workspace.viewing(check_all=True) as state:
            return classify_by_words(state, vocabulary, vectors, top)

    def vocabulary(self, given: Vocabulary | None = None) -> Vocabulary | None:
        """Return the factors and words that images are classified by."""
        with self._workspace.database.reading() as reader:
            if (composer := self._composer(reader, given)) is not None:
                return Vocabulary(composer.design.factors, composer.design.primitives)
            return given or self._workspace.vocabulary(reader)

    def phrases(self, sentence: str | None, words: Parsed, given: Vocabulary | None, *, has_example: bool) -> Phrases:
        """Return how a search would read a sentence, after some other words."""
        with self._workspace.viewing(may_be_empty=True) as (_, cache, context):
            knows_kinds = len(cache) > 0 and context.has_text_model
        vocabulary = self.vocabulary(given)
        return read_phrases(sentence, words, vocabulary, context if knows_kinds else None, has_example=has_example)

    def classify(self, examples: Any, given: Vocabulary | None = None) -> dict[str, Prediction]:
        """Return, for each factor, the likeliest word for some examples together. It may be "none of these"."""
        with self._workspace.viewing() as state:
            classifier = self._classifier(state, given)
            vectors = resolve_examples(examples, state.reader, self._workspace.encoder).vectors
        if classifier is None:
            raise PliantError(_NO_FACTORS)
        if not len(vectors):
            raise PliantError("Give an example to classify.")

        vocabulary = classifier.vocabulary
        predictions = {}
        for number, probabilities in enumerate(classifier.classify_examples(vectors)):
            word = vocabulary.words[number][probabilities.argmax()]
            predictions[vocabulary.factors[number]] = Prediction(word, float(probabilities.max()))
        return predictions

    def grid(self, request: GridRequest) -> Grid:
        """Return the combinations of two factors."""
        with self._workspace.viewing() as state:
            grid = self._grid(state, request)
            indices = [cell.best_index for row in grid.cells for cell in row if cell.best_index is not None]
            keys = state.reader.keys_of(state.cache.items[np.array(indices, np.int64)])
        id_at: dict[int | None, str] = dict(zip(indices, keys, strict=True))
        return Grid(grid, [[id_at.get(cell.best_index) for cell in row] for row in grid.cells])

    def combination(self, request: GridRequest, pair: tuple[str, str], k: int, *, with_tilt: bool) -> CombinationHits:
        """Return the best `k` images for a word of each of two factors."""
        with self._workspace.viewing() as state:
            grid = self._grid(state, request)
            images = grid.best_images(pair, k)
            items = state.reader.describe(state.cache.items[images.indices].tolist())
            return CombinationHits(images, items, grid.tilt(pair) if with_tilt else None)

    def _composer(self, reader: Reader, given: Vocabulary | None) -> "Model | None":
        composer = None if given else self._workspace.remembered(COMPOSER, reader)
        return None if composer is None else composer.model

    def _classifier(self, state: CollectionState, given: Vocabulary | None) -> AttributeClassifier | None:
        if (composer := self._composer(state.reader, given)) is not None:
            return state.context.composer_classifier(composer)
        vocabulary = given or self._workspace.vocabulary(state.reader)
        answers = None if vocabulary is None else answered_labels(state.reader, state.cache, vocabulary)
        if vocabulary is None or (answers is None and not state.context.has_text_model):
            return None
        absent = frozenset() if answers is not None else _absent_words(vocabulary, state.context)
        present = tuple(without(words, absent) for words in vocabulary.words)
        incomplete = incomplete_factors(Vocabulary(vocabulary.factors, present), answers, state.context)
        return classifier_with_none(vocabulary, answers, state.context, incomplete, absent)

    def _grid(self, state: CollectionState, request: GridRequest) -> CombinationGrid:
        reader, cache, context = state
        classifier = self._classifier(state, request.vocabulary)
        labels = reader.label_counts()
        known = {*labels, *(() if classifier is None else classifier.vocabulary.factors)}
        for factor in request.factors:
            if factor not in known:
                raise PliantError(_NO_FACTORS) if len(known) < 2 else unknown("factor", factor, sorted(known))

        def labelled(factor: str) -> LabelledFactor:
            own = labels.get(factor, {})
            items_with = reader.items_tagged if hold_tags(own) else reader.items_labelled
            items = {label: items_with(factor, label) for label in counted_by_tag(own)}
            indices = {label: cache.indices_of(numbers) for label, numbers in items.items()}
            return LabelledFactor(factor, indices, len(cache), factor in request.filters.labelled_factors)

        def lay_out() -> CombinationGrid:
            indices = np.flatnonzero(request.filters.mask(reader, cache, context))
            factors = (labelled(request.factors[0]), labelled(request.factors[1]))
            return CombinationGrid(context, indices, factors, classifier, self._composer(reader, request.vocabulary))

        key = (reader.meta("version"), classifier, request.factors, json.dumps(request.filters.filter_arguments()))
        return self._workspace.fitted.get("grid", lay_out, key)


def _absent_words(vocabulary: Vocabulary, context: SearchContext) -> frozenset[str]:
    """Return the words that the collection surely lacks. Self-training would give each the images of something else."""
    words = [word for own in vocabulary.words for word in own]
    calibration = shipped_calibration(context.card)
    if len(words) > _MAX_CHECKED_WORDS or not same_model(calibration.card, context.card):
        return frozenset()
    context.lexicon.prefetch(words)
    return frozenset(word for word in words if chance_of_presence(word, context, calibration) < _ABSENT_CHANCE)
