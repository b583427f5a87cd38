"""One state of a collection's vectors, with everything that has been computed from them or fitted to them."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self

import numpy as np
import xxhash

from pliant._base.cache import FittedCache, SharedCache
from pliant._base.errors import PliantError
from pliant._base.model import ModelCard
from pliant._base.vectors import Floats, Ints
from pliant._io.tables.own_columns import NONE_OF_THESE
from pliant._learn.classifiers import (
    AttributeClassifier,
    FewShotParameters,
    Labels,
    LinearLogits,
    SelfTrainedZeroShot,
    SelfTrainingParameters,
    few_shot_classifier,
)
from pliant._learn.lexicon import Lexicon, LexiconParameters
from pliant._learn.stats import SAMPLE_SIZE, EmbeddingStats, Projection, population_size
from pliant._learn.vocabulary import Vocabulary
from pliant._learn.words import WordEmbedder, WordSpace, categories
from pliant._store.fit_files import FitFiles
from pliant._store.vector_cache import VectorCache

if TYPE_CHECKING:
    from pliant._compose.model import Model

Tabulate = Callable[[Floats], Floats]  # from vectors (n, d) to a table (rows, n), each column from its own vector

_CACHED_TABLES = 10  # enough for the lexicon's, a vocabulary's and a composer's
_BLOCK_SIZE = 1024  # vectors that fit in the processor's cache


class EmbeddingBatch:
    """A whole collection, candidates from it, or the centroids of its classes.

    Attributes
    ----------
    is_selection
        Whether they were chosen for a query. Their own mean and variance then say nothing of the collection.
    """

    def __init__(self, vectors: Floats, *, is_selection: bool = False, slots: Ints | None = None) -> None:
        """With `slots` (n,), the batch is only those rows of `vectors`, which are not copied to be scored."""
        self._stored = vectors
        self._slots = slots
        self.is_selection = is_selection
        self._tables = SharedCache[Tabulate, Floats](_CACHED_TABLES)
        self._inherited_tables: dict[Tabulate, Floats] = {}

    def __len__(self) -> int:
        return len(self._stored if self._slots is None else self._slots)

    @cached_property
    def vectors(self) -> Floats:
        """(n, d) Unit vectors."""
        return self._rows_from(0)

    def table(self, tabulate: Tabulate) -> Floats:
        """Return a method's table for these vectors, such as a classifier's `probabilities`. It is computed once."""
        return self._tables.get_or_make(tabulate, lambda: self._tabulate(tabulate))

    def shared(self, key: Hashable, compute: Callable[[], Floats]) -> Floats:
        """Return a part (n,) of a score. A batch that serves many searches at once computes each key's only once."""
        return compute()

    def inherit_from(self, shorter: Self) -> None:
        """Take over the tables of a batch that holds this one's first vectors."""
        self._inherited_tables = shorter._tables.to_dict() or shorter._inherited_tables

    def cosines(self, point: Floats) -> Floats:
        """Return each vector's product (n,) with a unit vector (d,)."""
        point = point.astype(self._stored.dtype)  # a wider type would make NumPy copy the whole matrix
        return self._own_columns(self._stored @ point)

    def products(self, axes: Floats) -> Floats:
        """Return ``axes @ vectors.T`` as (m, n), for many axes (m, d) at once."""
        return self._own_columns(axes.astype(self._stored.dtype) @ self._stored.T)

    def project(self, axes: Floats, origin: Floats) -> Floats:
        """Return ``axes @ (vectors − origin).T`` as (m, n), for axes (m, d).

        BLAS is slow at a product with so thin a matrix. Each block of vectors is therefore multiplied
        by one axis after another while it is in the cache, so that memory is read only once.
        """
        axes = axes.astype(self._stored.dtype)
        axis_count, dim = axes.shape
        columns = axes[:, :, None]  # (m, d, 1)

        in_blocks = len(self._stored) - len(self._stored) % _BLOCK_SIZE
        blocks = self._stored[:in_blocks].reshape(-1, 1, _BLOCK_SIZE, dim)
        block_products = (blocks @ columns).transpose(1, 0, 2, 3).reshape(axis_count, in_blocks)
        last_products = (self._stored[in_blocks:] @ columns)[:, :, 0]

        products = np.concatenate([block_products, last_products], axis=1)
        return self._own_columns(products) - (axes @ origin)[:, None]

    def _tabulate(self, tabulate: Tabulate) -> Floats:
        inherited = self._inherited_tables.pop(tabulate, None)
        if inherited is None:
            return self._own_columns(tabulate(self._stored))
        new_vectors = self._rows_from(inherited.shape[1])
        return np.concatenate([inherited, tabulate(new_vectors)], axis=1)

    def _rows_from(self, start: int) -> Floats:
        return self._stored[start:] if self._slots is None else self._stored[self._slots[start:]]

    def _own_columns(self, table: Floats) -> Floats:
        """Return, of a table with a column for each stored vector, the columns of this batch."""
        return table if self._slots is None else table.take(self._slots, axis=-1)


_CACHED_CLASSIFIERS = 4
_PRINCIPAL_DIMENSIONS = 16
_DEFAULT_LOGIT_SCALE = 100  # CLIP's, for a model that does not state its own


@cache
def _recipe() -> str:
    """Return a hash of this package's code, so that no change to it can leave a stale fit in use."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return xxhash.xxh3_64_hexdigest(b"".join(source.read_bytes() for source in sources))


class TextModel(Protocol):
    """What a search needs of an encoder."""

    @property
    def card(self) -> ModelCard: ...

    @property
    def embeds_any_text(self) -> bool: ...

    def load(self) -> ModelCard: ...

    def embed_texts(self, texts: Sequence[str]) -> Floats: ...


class SearchContext:
    """Holds a collection's vectors, and fits statistics and classifiers to them when they are first wanted.

    Its owner makes a new one when the vectors change.

    Attributes
    ----------
    collection
        All the vectors.
    fitted
        Keeps what depends on the collection's sample alone, and so outlasts a little growth.
    read_rows
        Returns the vectors at some indices. For a large collection it also checks them.
    lexicon_parameters, self_training, few_shot
        The tuned numbers of the lexicon, and of a vocabulary's classifier without and with labels.
    open_self_training
        Takes the place of `self_training` beside a class for "none of these". That class is a mixture of many things,
        and a word that is not held closely to its text drifts off to one of them.
    """

    lexicon_parameters = LexiconParameters()
    self_training = SelfTrainingParameters()
    open_self_training = SelfTrainingParameters(text_weight=1.5)
    few_shot = FewShotParameters()

    def __init__(self, vectors: Floats | VectorCache, text_model: TextModel | None, folder: Path | None = None) -> None:
        """`text_model` is None if Pliant cannot embed text for this collection. Slow fits are kept in any `folder`."""
        self._files = FitFiles() if folder is None else FitFiles(folder, _recipe())
        self.read_rows: Callable[[Ints], Floats]
        if isinstance(vectors, VectorCache):
            self.collection = EmbeddingBatch(vectors.slot_vectors, slots=vectors.slots)
            self.read_rows = vectors.rows
        else:
            self.collection = EmbeddingBatch(vectors)
            self.read_rows = vectors.__getitem__
        self._text_model = text_model
        self.fitted = FittedCache()

    def inherit_from(self, earlier: Self) -> None:
        """Keep what was fitted to an earlier state, if growth at the end has left the sample the same."""
        population = population_size(len(self.collection))
        has_grown = len(earlier.collection) <= len(self.collection)
        if not has_grown or population <= SAMPLE_SIZE or population != population_size(len(earlier.collection)):
            return
        self.fitted = earlier.fitted
        self.collection.inherit_from(earlier.collection)

    @property
    def has_text_model(self) -> bool:
        """Whether any text can be embedded, as the word list needs. Otherwise some may still be in a table."""
        return self._text_model is not None and self._text_model.embeds_any_text

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        if self._text_model is None:
            raise PliantError("These vectors were made elsewhere, so Pliant cannot embed text for them.")
        return self._text_model.embed_texts(texts)

    @property
    def stats(self) -> EmbeddingStats:
        return self.fitted.get("stats", lambda: EmbeddingStats(len(self.collection), self.read_rows, self._files))

    @property
    def sample(self) -> EmbeddingBatch:
        """The vectors that `stats` describes."""
        if len(self.collection) <= SAMPLE_SIZE:
            return self.collection
        return self.fitted.get("sample", lambda: EmbeddingBatch(self.stats.centred + self.stats.mean))

    @property
    def principal_space(self) -> Projection:
        """The collection's first principal components, in which images are compared without words."""
        return self.fitted.get("principal space", lambda: Projection.principal(self.stats, _PRINCIPAL_DIMENSIONS))

    @property
    def few_shot_space(self) -> Projection:
        """The space in which a few labels correct a vocabulary's classifier."""
        fit = partial(Projection.whitened, self.stats, self.few_shot.dimensions, self.few_shot.whitening)
        return self.fitted.get("few-shot space", fit)

    @property
    def words(self) -> WordSpace:
        def embed_word_list() -> WordSpace:
            assert self._text_model is not None
            embedder = WordEmbedder(self._text_model.embed_texts, self._full_card().fingerprint)
            return WordSpace(embedder, categories(), self._files)

        return self.fitted.get("words", embed_word_list)

    @property
    def lexicon(self) -> Lexicon:
        return self.fitted.get(
            "lexicon", lambda: Lexicon(self.words, self.stats, self.logit_scale, self.lexicon_parameters)
        )

    @property
    def logit_scale(self) -> float:
        """The factor that turns the model's cosines into logits."""
        return self._full_card().logit_scale or _DEFAULT_LOGIT_SCALE

    def word_logits(self, words: Sequence[str]) -> LinearLogits:
        """Return the zero-shot logits of one factor's words. If they have no vectors, all are zero."""
        if self.has_text_model:
            return LinearLogits.of_texts(self.words.embed_factor(words), self.stats, self.logit_scale)
        with suppress(PliantError):
            return LinearLogits.of_texts(self.embed_texts(words), self.stats, _DEFAULT_LOGIT_SCALE)
        return LinearLogits.of_texts(np.zeros((len(words), len(self.stats.mean)), np.float32), self.stats, 0)

    def vocabulary_classifier(self, vocabulary: Vocabulary, labels: Labels | None = None) -> AttributeClassifier:
        """Return a classifier for a vocabulary's words, self-trained on this collection and taught by any labels."""

        def fit() -> AttributeClassifier:
            priors = [self.word_logits(words) for words in vocabulary.words]
            return self.fit_classifier(vocabulary, priors, labels)

        labels_key = None if labels is None else labels.digest
        return self.fitted.get("classifier", fit, (vocabulary, labels_key), _CACHED_CLASSIFIERS)

    def fit_classifier(
        self, vocabulary: Vocabulary, priors: Sequence[LinearLogits], labels: Labels | None
    ) -> AttributeClassifier:
        """Return a classifier that starts from some logits for each factor. It is not cached."""
        if labels is None or not len(labels.indices):
            is_open = any(words[-1] == NONE_OF_THESE for words in vocabulary.words)
            parameters = self.open_self_training if is_open else self.self_training
            return SelfTrainedZeroShot(vocabulary, LinearLogits.joined(priors), self.stats, parameters)
        return few_shot_classifier(
            vocabulary, priors, labels, self.read_rows, self.stats, self.few_shot_space, self.few_shot
        )

    def composer_classifier(self, model: "Model") -> AttributeClassifier:
        """Return a composer as a classifier, with this collection's frequencies as its prior."""
        from pliant._learn.composer_classifier import ComposerClassifier  # it imports SciPy

        # The classifier holds on to its model, so no other model can take that id while it is cached.
        return self.fitted.get(
            "classifier", lambda: ComposerClassifier(model, self.stats), id(model), _CACHED_CLASSIFIERS
        )

    @property
    def card(self) -> ModelCard:
        """What is known so far of the model that embeds its words."""
        assert self._text_model is not None
        return self._text_model.card

    def _full_card(self) -> ModelCard:
        """Return the model's card with its fingerprint, loading the model if that is not yet known."""
        assert self._text_model is not None
        card = self._text_model.card
        return card if card.fingerprint else self._text_model.load()
