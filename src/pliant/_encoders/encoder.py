"""One model, loaded as late and as lightly as the work allows."""

import hashlib
import logging
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from PIL import Image

from pliant._base.errors import PliantError
from pliant._base.files import cache_folder
from pliant._base.model import ModelCard, Preprocess
from pliant._base.text import printable
from pliant._base.vectors import Floats, unit_rows
from pliant._encoders.registry import resolve
from pliant._encoders.runtime import (
    ImageRunner,
    Runtime,
    RuntimeUnavailableError,
    accelerator,
    requested_runtime,
)
from pliant._encoders.tokenizer import MAX_CHARACTERS, token_matrix
from pliant._store.text_cache import TextCache

T = TypeVar("T")

_TEXT_BATCH = 32
_TEXTS_KEPT = 512  # in memory, in front of the cache on disk
_log = logging.getLogger("pliant")


class Encoder:
    """Embeds images and text with the model that `card` describes, and refuses any other weights.

    `card` is completed when the model first loads. Safe to share between threads.
    """

    def __init__(self, card: ModelCard, runtime: str | None = None) -> None:
        self.card = card
        self.choice = requested_runtime(runtime)
        self._runtimes: dict[str, Runtime] = {}
        self._unavailable: set[str] = set()
        self._images: dict[tuple[str, bool], ImageRunner] = {}
        self._recent: dict[str, Floats] = {}
        self._lock = threading.RLock()

    @classmethod
    def for_model(cls, name: str, runtime: str | None = None) -> "Encoder":
        """A model outside the registry is loaded at once, since nothing else shows that it exists."""
        spec = resolve(name)
        encoder = cls(spec.card, runtime)
        if spec.dim is None and spec.library != "external":
            encoder.load()
        return encoder

    def pin(self, card: ModelCard) -> None:
        """Hold to the weights that another handle has recorded since this one was made."""
        if card.fingerprint and card.fingerprint != self.card.fingerprint:
            with self._lock:
                if card.contradicts(self.card):
                    self._runtimes.clear()
                    self._images.clear()
                self.card, self._recent = card, {}

    def load(self) -> ModelCard:
        """Load the model now, and return its full card."""
        return self._with_runtime(lambda name, runtime: runtime.card, bulk=False)

    @property
    def preprocess(self) -> Preprocess:
        steps = self.card.preprocess or self.load().preprocess
        assert steps is not None
        return steps

    def image_runner(self, *, bulk: bool = True) -> ImageRunner:
        def start(name: str, runtime: Runtime) -> ImageRunner:
            if (name, bulk) not in self._images:
                self._images[name, bulk] = runtime.image_runner(bulk)
            return self._images[name, bulk]

        return self._with_runtime(start, bulk=bulk)

    def embed_image(self, image: Image.Image) -> Floats:
        """The unit vector of one RGB image."""
        return unit_rows(self.image_runner(bulk=False)(self.preprocess.pixels(image)[None]))[0]

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        """Unit vectors, (n, d). The model loads only if some text is not in the cache."""
        if not texts:
            raise PliantError("There is no text to embed.")
        for text in texts:
            _check_text(text)
        distinct = list(dict.fromkeys(texts))
        recent = self._recent
        if all(text in recent for text in distinct):
            return np.stack([recent[text] for text in texts])
        vectors = self._text_cache().get(distinct)
        missing = [text for text in distinct if text not in vectors]
        if len(missing) > 8 * _TEXT_BATCH:
            _log.info("Embedding %s texts. They are kept for next time.", f"{len(missing):,}")
        for start in range(0, len(missing), _TEXT_BATCH):
            vectors |= self._embed_new(missing[start : start + _TEXT_BATCH], bulk=len(missing) > _TEXT_BATCH)
        if len(vectors) <= _TEXTS_KEPT:
            self._recent = (recent if len(recent) < _TEXTS_KEPT else {}) | vectors
        return np.stack([vectors[text] for text in texts])

    def _embed_new(self, texts: list[str], *, bulk: bool) -> dict[str, Floats]:
        def embed(name: str, runtime: Runtime) -> Floats:
            return runtime.embed_tokens(token_matrix(texts, runtime.tokenize, runtime.context))

        vectors = dict(zip(texts, unit_rows(self._with_runtime(embed, bulk=bulk), texts), strict=True))
        self._text_cache().put(vectors)
        return vectors

    def _text_cache(self) -> TextCache:
        """Named by the weights' fingerprint, so that a cached vector can only be of these weights."""
        fingerprint = np.array(self.card.fingerprint or self.load().fingerprint, "<f4").tobytes()
        return TextCache(cache_folder() / "texts" / f"{hashlib.sha256(fingerprint).hexdigest()[:24]}.sqlite")

    def _with_runtime(self, work: Callable[[str, Runtime], T], *, bulk: bool) -> T:
        """Do `work` on the best runtime that manages it. A GPU repays its start-up only on `bulk` work."""
        if self.choice != "auto":
            names = [self.choice]
        else:
            gpu = accelerator() if bulk or self._runtimes.keys() & {"cuda", "mps"} else None
            names = [name for name in (gpu, "openvino", "torch-cpu") if name and name not in self._unavailable]
        with self._lock:
            for name, fallback in zip(names, [*names[1:], None], strict=True):
                try:
                    return work(name, self._runtime(name))
                except RuntimeUnavailableError as reason:
                    cause = f"The runtime {name} cannot run {self.card.name}: {reason}."
                    if fallback is None:
                        raise PliantError(f"{cause} Choose another runtime.") from reason
                    _log.warning("%s Falling back on %s, which is slower.", cause, fallback)
                    self._unavailable.add(name)
        raise AssertionError("unreachable")

    def _runtime(self, name: str) -> Runtime:
        if name not in self._runtimes:
            runtime = _start(self.card.name, name)
            if runtime.card.contradicts(self.card):
                raise PliantError(
                    f"The weights now found for {self.card.name} are not those that this collection was "
                    "made with. Restore them, or index into a new collection."
                )
            self._runtimes[name] = runtime
            if self.card.fingerprint is None:
                self.card = runtime.card
        return self._runtimes[name]


def _start(model: str, runtime: str) -> Runtime:
    spec = resolve(model)
    if spec.library == "external":
        raise PliantError(f"The vectors of {model} were made elsewhere, so Pliant cannot embed images or text for it.")
    if spec.local and not spec.local.exists():
        raise PliantError(f"The model {spec.local} is not there. Give its present place as the model.")
    if runtime.startswith("openvino"):
        from pliant._encoders.run_openvino import OpenVinoRuntime

        return OpenVinoRuntime(spec, float32=runtime.endswith("float32"))
    from pliant._encoders.run_torch import TorchRuntime

    return TorchRuntime(spec, runtime.removeprefix("torch-"))


def _check_text(text: object) -> None:
    if not isinstance(text, str):
        raise PliantError(f"Only text can be embedded as text, not {text!r}.")
    if len(text) > MAX_CHARACTERS:
        raise PliantError(
            f"The text {text[:40] + '…'!r} is too long: {len(text):,} characters, "
            f"and the limit is {MAX_CHARACTERS:,}. Shorten it."
        )
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise PliantError(f"The text '{printable(text)}' is not valid Unicode. Type it again.") from error
