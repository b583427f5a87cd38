"""Looking through a collection without a query: page by page, as it is classified, or for its faults."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

from pliant._base.cache import SharedCache
from pliant._base.errors import PliantError
from pliant._base.vectors import Floats
from pliant._encoders.encoder import Encoder
from pliant._review.labelling import WordGuesses, classify_by_words
from pliant._review.suspects import suspect_labels
from pliant._search.answered import answered_labels
from pliant._search.combinations import Cell, CombinationGrid
from pliant._search.concepts.classifier import AttributeClassifier
from pliant._search.concepts.vocabulary import Vocabulary
from pliant._search.duplicates import duplicate_groups
from pliant._search.examples import resolve_examples
from pliant._search.filters import Filters
from pliant._search.knowledge import COMPOSER
from pliant._search.proposal import propose_words
from pliant._search.searcher import CollectionState, Searcher
from pliant._store.database import Database
from pliant._store.reader import Item

if TYPE_CHECKING:
    from pliant._compose.model import Model


class Page(NamedTuple):
    """Some of the items that pass a filter, and how many pass it in all."""

    items: list[Item]
    total: int


class Prediction(NamedTuple):
    word: str
    probability: float


class Grid(NamedTuple):
    """Two factors' words, and for each pair of them its cell with the cell's best image."""

    rows: list[str]
    columns: list[str]
    cells: list[list[tuple[Cell, Item]]]


class CombinationHits(NamedTuple):
    """One combination's best images with their probabilities, and the PDE paper's plot of its tilt."""

    items: list[Item]
    probabilities: Floats
    tilt: dict[str, Any] | None


class Browser:
    def __init__(self, database: Database, searcher: Searcher, encoder: Encoder) -> None:
        self._database = database
        self._searcher = searcher
        self._encoder = encoder
        self._grids = SharedCache[Hashable, CombinationGrid](1)

    def page(self, filters: Filters, offset: int, limit: int) -> Page:
        """Return the items that pass some filters, in the order of indexing, from `offset` on."""
        with self._viewing() as (reader, cache, _):
            items = cache.items[filters.mask(reader, cache)] if len(cache) else cache.items
            start = min(offset, len(items))
            return Page(reader.describe(items[start : start + limit].tolist()), len(items))

    def factors(self) -> dict[str, list[str]] | None:
        """Return the words, by factor, that `classify` and `grid` choose among."""
        with self._database.reading() as reader:
            composer = self._searcher.knowledge.remembered(reader, COMPOSER)
            vocabulary = self._searcher.knowledge.vocabulary(reader)
        if composer is not None:
            design = composer.model.design
            return {factor: list(words) for factor, words in zip(design.factors, design.primitives, strict=True)}
        return None if vocabulary is None else vocabulary.to_dict()

    def classify(self, examples: Any) -> dict[str, Prediction]:
        """Return, for each factor, the likeliest word for some examples together."""
        with self._viewing() as state:
            classifier = self._classifier(state)
            vectors = resolve_examples(examples, state.reader, self._encoder).vectors
        if not len(vectors):
            raise PliantError("Give an example to classify.")

        vocabulary = classifier.vocabulary
        predictions = {}
        for number, probabilities in enumerate(classifier.classify_examples(vectors)):
            word = vocabulary.words[number][probabilities.argmax()]
            predictions[vocabulary.factors[number]] = Prediction(word, float(probabilities.max()))
        return predictions

    def grid(self, factors: tuple[str, str]) -> Grid:
        """Return the combinations of two factors."""
        with self._viewing() as state:
            grid = self._grid(state, factors)
            cells = []
            for row in grid.cells:
                best_images = state.reader.describe(int(state.cache.items[cell.best_index]) for cell in row)
                cells.append(list(zip(row, best_images, strict=True)))
        return Grid(grid.rows.words, grid.columns.words, cells)

    def combination(self, factors: tuple[str, str], pair: tuple[str, str], k: int) -> CombinationHits:
        """Return the best `k` images for a word of each of two factors."""
        with self._viewing() as state:
            grid = self._grid(state, factors)
            indices, probabilities = grid.best_images(pair, k)
            items = state.reader.describe(state.cache.items[indices].tolist())
        return CombinationHits(items, probabilities, grid.tilt(pair))

    def concepts(self) -> list[dict[str, Any]]:
        """Return a proposed vocabulary, as `Collection.concepts` describes it."""
        with self._viewing_images(check_all=False) as state:  # only the sample is read
            if not state.context.has_text_model:
                raise PliantError(f"Pliant cannot embed words for {self._encoder.card.name}, so it finds no concepts.")
            records = []
            for factor, word, share, indices in propose_words(state.context):
                examples = [item.id for item in state.reader.describe(state.cache.items[indices].tolist())]
                records.append({"factor": factor, "word": word, "share": share, "examples": examples})
        return records

    def vocabulary(self) -> Vocabulary | None:
        """Return the vocabulary that a search would use."""
        with self._database.reading() as reader:
            return self._searcher.knowledge.vocabulary(reader)

    def classify_by_words(self, vocabulary: Vocabulary, vectors: Floats, top: int) -> WordGuesses:
        """Return the likeliest combinations of a vocabulary's words for any vectors (n, d) of this model."""
        with self._viewing_images(check_all=True) as state:
            return classify_by_words(state, vocabulary, vectors, top)

    def suspect_labels(self, factors: Iterable[str] | None, count: int) -> list[dict[str, Any]]:
        if not isinstance(count, Integral) or count < 1:
            raise PliantError(f"k must be a whole number from 1 up, not {count!r}.")
        with self._viewing_images(check_all=True) as state:
            return suspect_labels(state, factors, count)

    def duplicates(self, min_similarity: float | None) -> list[list[str]]:
        with self._viewing_images(check_all=True) as (reader, cache, _):
            return [reader.keys_of(cache.items[group]) for group in duplicate_groups(reader, cache, min_similarity)]

    @contextmanager
    def _viewing_images(self, *, check_all: bool) -> Iterator[CollectionState]:
        with self._database.reading() as reader:
            yield self._searcher.nonempty_state(reader, check_all=check_all)

    @contextmanager
    def _viewing(self) -> Iterator[CollectionState]:
        with self._database.reading() as reader:
            yield self._searcher.state(reader, check_all=False)

    def _composer(self, state: CollectionState) -> "Model | None":
        composer = self._searcher.knowledge.remembered(state.reader, COMPOSER)
        return None if composer is None else composer.model

    def _classifier(self, state: CollectionState) -> AttributeClassifier:
        """Return the classifier of the remembered composer, or else that of the remembered vocabulary."""
        if not len(state.cache):
            raise PliantError("The collection is empty. Index some images first.")
        if (composer := self._composer(state)) is not None:
            return state.context.composer_classifier(composer)
        vocabulary = self._searcher.knowledge.vocabulary(state.reader)
        answers = None if vocabulary is None else answered_labels(state.reader, state.cache, vocabulary)
        if vocabulary is None or (answers is None and not state.context.has_text_model):
            raise PliantError("The collection has no composer or vocabulary. Run 'pliant fit' or 'pliant remember'.")
        return state.context.vocabulary_classifier(vocabulary, answers)

    def _grid(self, state: CollectionState, factors: tuple[str, str]) -> CombinationGrid:
        classifier = self._classifier(state)
        # A classifier outlives small growth of a large collection, so the context is part of the key.
        key = (state.context, classifier, factors)
        return self._grids.get_or_make(
            key, lambda: CombinationGrid(state.context, classifier, self._composer(state), factors)
        )
