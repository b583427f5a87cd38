"""One model, loaded as late and as lightly as the work allows."""

import hashlib
import logging
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from cachetools import LRUCache
from PIL import Image

from pliant._base.errors import PliantError
from pliant._base.files import cache_folder
from pliant._base.model import ModelCard, Preprocess
from pliant._base.vectors import Floats, unit_rows
from pliant._encoders.registry import resolve
from pliant._encoders.runtime import ImageRunner, Runtime, requested_runtime
from pliant._encoders.runtime_pool import RuntimePool
from pliant._encoders.tokenizer import require_embeddable, token_matrix
from pliant._store.text_cache import TextCache

_TEXT_BATCH_SIZE = 32
_MAX_RECENT_TEXTS = 512  # whose vectors are kept in memory, in front of the cache on disk
_MAX_SILENT_TEXTS = 256  # embedding more new texts than this takes long enough to tell the user
_CACHE_NAME_LENGTH = 24  # hexadecimal digits of the fingerprint's hash
_CACHE_VERSION = 2  # a cache with none may hold vectors from weights that were never checked

_log = logging.getLogger("pliant")


class _RecentTexts:
    """The vectors of the most recently used texts.

    An `LRUCache` reorders itself even when it is read, so every access needs a lock. This one is never
    held for longer than that access, unlike the runtimes'.
    """

    def __init__(self) -> None:
        self._vectors: LRUCache[str, Floats] = LRUCache(_MAX_RECENT_TEXTS)
        self._lock = threading.Lock()

    def get_all(self, texts: Sequence[str]) -> list[Floats] | None:
        """Return the vector of each text, or None if any is missing."""
        with self._lock:
            if all(text in self._vectors for text in texts):
                return [self._vectors[text] for text in texts]
        return None

    def put(self, vectors: Mapping[str, Floats]) -> None:
        """Keep these vectors, unless they are too many to fit, and would only push out all the others."""
        if len(vectors) <= _MAX_RECENT_TEXTS:
            with self._lock:
                self._vectors.update(vectors)


class Encoder:
    """Embeds images and text with the model that `card` describes, and refuses any other weights.

    `card` is completed when the model first loads. An encoder is safe to share between threads.
    """

    def __init__(self, card: ModelCard, runtime: str | None = None) -> None:
        self._runtimes = RuntimePool(card, requested_runtime(runtime))
        self._recent_texts = _RecentTexts()

    @classmethod
    def for_model(cls, name: str, runtime: str | None = None, *, fast: bool = False) -> "Encoder":
        """Return an encoder by model name. One outside the registry loads at once, to show that it exists."""
        spec = resolve(name)
        if fast and spec.library != "transformers":
            raise PliantError(f"The model {spec.name} has no fast mode. A SigLIP or a CLIP of transformers has one.")
        encoder = cls(replace(spec.card, fast=fast), runtime)
        if spec.dim is None and spec.library != "external":
            encoder.load()
            if fast:
                encoder.image_runner()
        return encoder

    @property
    def card(self) -> ModelCard:
        return self._runtimes.card

    @property
    def embeds_any_text(self) -> bool:
        """Whether it can embed the word list, which a table of a few texts cannot."""
        return True

    @property
    def requested_runtime(self) -> str:
        return self._runtimes.requested

    def pin(self, card: ModelCard) -> None:
        """Adopt the fingerprint that another handle has stored, and unload any weights that contradict it."""
        if not card.fingerprint or card.fingerprint == self.card.fingerprint:
            return
        self._runtimes.pin(card)
        # Replaced, not cleared: a call that is under way then puts its old vectors where nothing reads them.
        self._recent_texts = _RecentTexts()

    def load(self) -> ModelCard:
        """Load the model now, and return its full card."""
        card = self._runtimes.run(lambda name, runtime: runtime.card, bulk=False)
        return replace(card, fast=self.card.fast)

    @property
    def preprocess(self) -> Preprocess:
        """How the model wants its pictures. This loads the model if the card does not say."""
        preprocess = self.card.preprocess or self.load().preprocess
        assert preprocess is not None
        return preprocess

    def image_runner(self, *, bulk: bool = True) -> ImageRunner:
        """Return the image tower, set up for throughput if `bulk` is set and otherwise for latency."""
        return self._runtimes.image_runner(bulk=bulk)

    def embed_image(self, image: Image.Image) -> Floats:
        """Return the unit vector, (d,), of one RGB image."""
        runner = self.image_runner(bulk=False)
        batch = self.preprocess.pixels(image)[None]
        return unit_rows(runner(batch))[0]

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        """Return the unit vectors, (n, d), of n texts. The model loads only if some text is in no cache."""
        if not texts:
            raise PliantError("There is no text to embed.")
        for text in texts:
            require_embeddable(text)
        recent = self._recent_texts
        if (remembered := recent.get_all(texts)) is not None:
            return np.stack(remembered)
        vectors = self._read_or_embed(list(dict.fromkeys(texts)))
        recent.put(vectors)
        return np.stack([vectors[text] for text in texts])

    def embed_truncating(self, texts: Sequence[str]) -> tuple[Floats, list[str]]:
        """Do as `embed_texts`, but cut the texts that are too long for the model, and return those too."""
        for text in texts:
            require_embeddable(text)
        distinct = list(dict.fromkeys(texts))
        vectors = self._text_cache().get(distinct)
        new = [text for text in distinct if text not in vectors]

        def too_long(name: str, runtime: Runtime) -> list[str]:
            return [text for text in new if len(runtime.tokenize(text)) > runtime.context]

        cut = self._runtimes.run(too_long, bulk=False) if new else []
        vectors |= self._read_or_embed(cut, truncated=True)
        vectors |= self._read_or_embed([text for text in new if text not in vectors])
        return np.stack([vectors[text] for text in texts]), cut

    def _read_or_embed(self, texts: list[str], *, truncated: bool = False) -> dict[str, Floats]:
        """Return the vectors of distinct texts: from the cache on disk where it has them, else from the model."""
        vectors = self._text_cache(truncated=truncated).get(texts) if texts else {}
        missing = [text for text in texts if text not in vectors]
        if len(missing) > _MAX_SILENT_TEXTS:
            _log.info("Embedding %s texts. They are kept for next time.", f"{len(missing):,}")
        bulk = len(missing) > _TEXT_BATCH_SIZE
        for start in range(0, len(missing), _TEXT_BATCH_SIZE):
            batch = missing[start : start + _TEXT_BATCH_SIZE]
            vectors.update(self._embed_new(batch, bulk=bulk, truncated=truncated))
        return vectors

    def _embed_new(self, texts: list[str], *, bulk: bool, truncated: bool = False) -> dict[str, Floats]:
        """Run the model on one batch of texts, and write their vectors to the cache on disk."""
        features = self._features_of(texts, bulk=bulk, truncated=truncated)
        vectors = dict(zip(texts, unit_rows(features, names=texts), strict=True))
        self._text_cache(truncated=truncated).put(vectors)
        return vectors

    def _features_of(self, texts: list[str], *, bulk: bool, truncated: bool) -> Floats:
        def embed(name: str, runtime: Runtime) -> Floats:
            return runtime.embed_tokens(token_matrix(texts, runtime.tokenize, runtime.context, truncate=truncated))

        return self._runtimes.run(embed, bulk=bulk)

    def _text_cache(self, *, truncated: bool = False) -> TextCache:
        """Return the cache on disk. It is named after the fingerprint, so its vectors can only be of these weights.

        Truncated texts have a cache of their own, so that a search still refuses them.
        """
        fingerprint = self.card.fingerprint or self.load().fingerprint
        digest = hashlib.sha256(np.array(fingerprint, "<f4").tobytes()).hexdigest()
        name = f"{digest[:_CACHE_NAME_LENGTH]}-{_CACHE_VERSION}{'-truncated' if truncated else ''}"
        return TextCache(cache_folder() / "texts" / f"{name}.sqlite")
