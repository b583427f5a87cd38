"""One state of a collection as the search methods see it, with everything that has been fitted to it."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, Self

from pliant._base.cache import SharedCache
from pliant._base.model import ModelCard
from pliant._base.vectors import Floats, Ints
from pliant._search.concepts.classifier import AttributeClassifier
from pliant._search.concepts.lexicon import Lexicon, LexiconParameters
from pliant._search.concepts.stats import SAMPLE_SIZE, EmbeddingStats, population_size
from pliant._search.concepts.vocabulary import Vocabulary
from pliant._search.concepts.word_list import WordEmbedder
from pliant._search.concepts.zero_shot import SelfTrainedZeroShot, SelfTrainingParameters
from pliant._search.embedding_batch import CACHED_CLASSIFIERS, EmbeddingBatch

if TYPE_CHECKING:
    from pliant._compose.model import Model

_DEFAULT_LOGIT_SCALE = 100  # CLIP's, for a model that does not state its own
_FITTED_TO_SAMPLE = ("stats", "sample", "lexicon")  # the cached properties that depend on the sample alone


class TextModel(Protocol):
    """What a search needs of an encoder."""

    card: ModelCard

    def load(self) -> ModelCard: ...

    def embed_texts(self, texts: Sequence[str]) -> Floats: ...


class SearchContext:
    """Holds a collection's vectors, and fits statistics and classifiers to them when they are first wanted.

    Its owner makes a new one when the vectors change.

    Attributes
    ----------
    collection
        All the vectors.
    read_rows
        Returns the vectors at some indices. For a large collection it also checks them.
    """

    def __init__(
        self, vectors: Floats, text_model: TextModel | None, read_rows: Callable[[Ints], Floats] | None = None
    ) -> None:
        """`text_model` is None if Pliant cannot embed text for this collection."""
        self.collection = EmbeddingBatch(vectors)
        self.read_rows = read_rows or vectors.__getitem__
        self._text_model = text_model
        self._classifiers = SharedCache[Hashable, AttributeClassifier](CACHED_CLASSIFIERS)

    def inherit_from(self, earlier: Self) -> None:
        """Keep what was fitted to an earlier state, if growth at the end has left the sample the same."""
        population = population_size(len(self.collection))
        has_grown = len(earlier.collection) <= len(self.collection)
        if not has_grown or population <= SAMPLE_SIZE or population != population_size(len(earlier.collection)):
            return
        self._classifiers = earlier._classifiers
        for name in _FITTED_TO_SAMPLE:
            if name in vars(earlier):
                setattr(self, name, getattr(earlier, name))
        self.collection.inherit_from(earlier.collection)

    @property
    def has_text_model(self) -> bool:
        return self._text_model is not None

    @cached_property
    def stats(self) -> EmbeddingStats:
        return EmbeddingStats(len(self.collection), self.read_rows)

    @cached_property
    def sample(self) -> EmbeddingBatch:
        """The vectors that `stats` describes."""
        if len(self.collection) <= SAMPLE_SIZE:
            return self.collection
        return EmbeddingBatch(self.stats.centred + self.stats.mean)

    @cached_property
    def lexicon(self) -> Lexicon:
        assert self._text_model is not None
        embedder = WordEmbedder(self._text_model.embed_texts, self._full_card().fingerprint)
        return Lexicon(embedder, self.stats, self._logit_scale(), LexiconParameters())

    def vocabulary_classifier(self, vocabulary: Vocabulary) -> AttributeClassifier:
        """Return a classifier for a vocabulary's words, self-trained on this collection."""

        def fit() -> AttributeClassifier:
            texts = [self.lexicon.embed_factor(words) for words in vocabulary.words]
            return SelfTrainedZeroShot(vocabulary, texts, self.stats, self._logit_scale(), SelfTrainingParameters())

        return self._classifiers.get_or_make(vocabulary, fit)

    def composer_classifier(self, model: "Model") -> AttributeClassifier:
        """Return a composer as a classifier, with this collection's frequencies as its prior."""
        from pliant._search.concepts.composer_classifier import ComposerClassifier  # it imports SciPy

        # The classifier holds on to its model, so no other model can take that id while it is cached.
        return self._classifiers.get_or_make(id(model), lambda: ComposerClassifier(model, self.stats))

    def _logit_scale(self) -> float:
        return self._full_card().logit_scale or _DEFAULT_LOGIT_SCALE

    def _full_card(self) -> ModelCard:
        """Return the model's card with its fingerprint, loading the model if that is not yet known."""
        assert self._text_model is not None
        card = self._text_model.card
        return card if card.fingerprint else self._text_model.load()
