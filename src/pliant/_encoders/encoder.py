"""One model, loaded as late and as lightly as the work allows."""

import hashlib
import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from cachetools import LRUCache
from PIL import Image

from pliant._base.errors import PliantError, gist
from pliant._base.files import cache_folder
from pliant._base.installs import has_torch, how_to_install
from pliant._base.model import ModelCard, Preprocess
from pliant._base.vectors import Floats, Pixels, unit_rows
from pliant._encoders.registry import resolve
from pliant._encoders.runtime import (
    ImageRunner,
    Runtime,
    RuntimeUnavailableError,
    accelerator,
    requested_runtime,
    require_torch,
)
from pliant._encoders.tokenizer import require_embeddable, token_matrix
from pliant._store.text_cache import TextCache

Result = TypeVar("Result")

_GPU_RUNTIMES = ("cuda", "mps")
_TEXT_BATCH_SIZE = 32
_MAX_RECENT_TEXTS = 512  # whose vectors are kept in memory, in front of the cache on disk
_MAX_SILENT_TEXTS = 256  # embedding more new texts than this takes long enough to tell the user
_CACHE_NAME_LENGTH = 24  # hexadecimal digits of the fingerprint's hash
_CACHE_VERSION = 2  # a cache with none may hold vectors from weights that were never checked

_log = logging.getLogger("pliant")


class _RecentTexts:
    """The vectors of the most recently used texts.

    An `LRUCache` reorders itself even when it is read, so every access needs a lock. This one is never
    held for longer than that access, unlike the encoder's.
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


@dataclass
class _GpuRunner:
    """An `ImageRunner` that chooses its runtime for each batch, since a GPU can fail in the middle of a run."""

    label: str
    batch_size: int
    embed: Callable[[Pixels], Floats]
    streams: int = 1

    def __call__(self, pixels: Pixels) -> Floats:
        return self.embed(pixels)


class Encoder:
    """Embeds images and text with the model that `card` describes, and refuses any other weights.

    `card` is completed when the model first loads. An encoder is safe to share between threads.
    """

    def __init__(self, card: ModelCard, runtime: str | None = None) -> None:
        self.card = card
        self.requested_runtime = requested_runtime(runtime)
        self._runtimes: dict[str, Runtime] = {}  # those that have started, by name
        self._failed_runtimes: set[str] = set()
        self._image_runners: dict[tuple[str, bool], ImageRunner] = {}  # by the runtime's name and `bulk`
        self._recent_texts = _RecentTexts()
        self._model_lock = threading.RLock()  # held while a model loads, and while it embeds text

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

    def pin(self, card: ModelCard) -> None:
        """Adopt the fingerprint that another handle has stored, and unload any weights that contradict it."""
        if not card.fingerprint or card.fingerprint == self.card.fingerprint:
            return
        with self._model_lock:
            if card.contradicts(self.card):
                self._runtimes.clear()
                self._image_runners.clear()
            self.card = card
            # Replaced, not cleared: a call that is under way then puts its old vectors where nothing reads them.
            self._recent_texts = _RecentTexts()

    def load(self) -> ModelCard:
        """Load the model now, and return its full card."""
        card = self._with_runtime(lambda name, runtime: runtime.card, bulk=False)
        return replace(card, fast=self.card.fast)

    @property
    def preprocess(self) -> Preprocess:
        """How the model wants its pictures. This loads the model if the card does not say."""
        preprocess = self.card.preprocess or self.load().preprocess
        assert preprocess is not None
        return preprocess

    def image_runner(self, *, bulk: bool = True) -> ImageRunner:
        """Return the image tower, set up for throughput if `bulk` is set and otherwise for latency."""

        def runner_of(name: str, runtime: Runtime) -> ImageRunner:
            if (name, bulk) not in self._image_runners:
                self._image_runners[name, bulk] = runtime.image_runner(bulk=bulk, fast=self.card.fast)
            return self._image_runners[name, bulk]

        def embed(pixels: Pixels) -> Floats:
            with suppress(RuntimeUnavailableError):  # outside the lock, so that texts need not wait
                return _in_batches(self._with_runtime(runner_of, bulk=bulk), pixels)
            return self._with_runtime(lambda name, runtime: _in_batches(runner_of(name, runtime), pixels), bulk=bulk)

        with self._model_lock:
            runner = self._with_runtime(runner_of, bulk=bulk)
            is_on_gpu = self._candidate_runtimes(bulk=bulk)[0] in _GPU_RUNTIMES
        return _GpuRunner(runner.label, runner.batch_size, embed) if is_on_gpu else runner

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

        cut = self._with_runtime(too_long, bulk=False) if new else []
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

        def embed(name: str, runtime: Runtime) -> Floats:
            return runtime.embed_tokens(token_matrix(texts, runtime.tokenize, runtime.context, truncate=truncated))

        features = self._with_runtime(embed, bulk=bulk)
        vectors = dict(zip(texts, unit_rows(features, names=texts), strict=True))
        self._text_cache(truncated=truncated).put(vectors)
        return vectors

    def _text_cache(self, *, truncated: bool = False) -> TextCache:
        """Return the cache on disk. It is named after the fingerprint, so its vectors can only be of these weights.

        Truncated texts have a cache of their own, so that a search still refuses them.
        """
        fingerprint = self.card.fingerprint or self.load().fingerprint
        digest = hashlib.sha256(np.array(fingerprint, "<f4").tobytes()).hexdigest()
        name = f"{digest[:_CACHE_NAME_LENGTH]}-{_CACHE_VERSION}{'-truncated' if truncated else ''}"
        return TextCache(cache_folder() / "texts" / f"{name}.sqlite")

    def _with_runtime(self, work: Callable[[str, Runtime], Result], *, bulk: bool) -> Result:
        """Call `work` with the name and the object of the best runtime, and fall back on the next if that fails."""
        names = self._candidate_runtimes(bulk=bulk)
        with self._model_lock:
            while True:
                name = names.pop(0)
                try:
                    return work(name, self._runtime(name))
                except RuntimeUnavailableError as reason:
                    cause = f"The runtime {name} cannot run {self.card.name}: {reason}."
                    if not names:
                        remedy = "Choose another runtime" if has_torch() else f"Others need {how_to_install('torch')}"
                        if self.card.fast and name.startswith("openvino"):
                            remedy = "If fast mode is the cause, index into a new collection without it"
                        raise PliantError(f"{cause} {remedy}.") from reason
                    _log.warning("%s Falling back on %s, which is slower.", cause, names[0])
                    self._failed_runtimes.add(name)

    def _candidate_runtimes(self, *, bulk: bool) -> list[str]:
        """Return the names of the runtimes to try, best first. A GPU repays its start-up only on `bulk` work."""
        if self.requested_runtime != "auto":
            return [self.requested_runtime]
        if self.card.fast or not has_torch():
            return ["openvino"]
        names = ["openvino", "torch-cpu"]
        gpu_is_started = any(name in self._runtimes for name in _GPU_RUNTIMES)
        gpu = accelerator() if bulk or gpu_is_started else None
        if gpu:
            names.insert(0, gpu)
        return [name for name in names if name not in self._failed_runtimes]

    def _runtime(self, name: str) -> Runtime:
        """Return a runtime, starting it and checking its weights on first use. The caller holds the model lock."""
        if name not in self._runtimes:
            runtime = _start_runtime(self.card.name, name, self.requested_runtime == "auto" and name in _GPU_RUNTIMES)
            if runtime.card.contradicts(self.card):
                raise PliantError(
                    f"The weights now found for {self.card.name} are not those that this collection was "
                    "made with. Restore them, or index into a new collection."
                )
            self._runtimes[name] = runtime
            if self.card.fingerprint is None:
                self.card = replace(runtime.card, fast=self.card.fast)
        return self._runtimes[name]


def _in_batches(runner: ImageRunner, pixels: Pixels) -> Floats:
    """Return the features of any number of pictures."""
    batches = [pixels[start : start + runner.batch_size] for start in range(0, len(pixels), runner.batch_size)]
    with ThreadPoolExecutor(runner.streams) as pool:
        return np.concatenate(list(pool.map(runner, batches)))


def _start_runtime(model: str, runtime: str, is_optional: bool) -> Runtime:
    """Load a model on a runtime. Each runtime's libraries are imported only here, because they are slow to import.

    If an optional runtime cannot load the model, as with a release of transformers that is too old, another may try.
    """
    spec = resolve(model)
    if spec.library == "external":
        raise PliantError(f"The vectors of {model} were made elsewhere, so Pliant cannot embed images or text for it.")
    if spec.local and not spec.local.exists():
        raise PliantError(f"The model {spec.local} does not exist. If it has moved, give its new path as the model.")
    if runtime.startswith("openvino"):
        from pliant._encoders.run_openvino import OpenVinoRuntime

        return OpenVinoRuntime(spec, float32=runtime.endswith("float32"))
    try:
        require_torch(spec, f"The runtime {runtime}")
        from pliant._encoders.run_torch import TorchRuntime

        return TorchRuntime(spec, device=runtime.removeprefix("torch-"))
    except PliantError as error:
        if is_optional:
            raise RuntimeUnavailableError(gist(error)) from error
        raise
