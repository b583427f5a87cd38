"""Runs a converted model with OpenVINO on the CPU, without torch or transformers."""

import queue
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from pliant._base.errors import gist
from pliant._base.model import SAME_WEIGHTS_COSINE
from pliant._base.vectors import Floats, Ints, Pixels
from pliant._encoders.converted import Converted, converted_model, fast_model
from pliant._encoders.fingerprint import HALF_PRECISION_COSINE, reproduces_picture
from pliant._encoders.graphs.text import LAYOUT, WEIGHTS, TextTower
from pliant._encoders.registry import ModelSpec
from pliant._encoders.runtime import RuntimeUnavailableError, require_openvino, thread_limit
from pliant._encoders.tokenizer import PortableTokenizer, Tokenize

Part = TypeVar("Part")

_BULK_BATCH_SIZE = 4  # images for each inference stream
_DAMAGED_FILE_ERRORS = (RuntimeError, OSError, ValueError)

_PRECISION_NAMES = {"bf16": "bfloat16", "f32": "float32"}

# For each precision, the cosine that the fingerprint picture's vector must reach with the original model's.
_REQUIRED_COSINE = {"bf16": HALF_PRECISION_COSINE, "f32": SAME_WEIGHTS_COSINE}
_FAST_COSINE = 0.95


def new_core() -> Any:
    core = require_openvino().Core()
    if threads := thread_limit():  # other processes then share the machine, so no core is claimed
        core.set_property("CPU", {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False})
    return core


class OpenVinoImages:
    """An `ImageRunner` in the precision "f32" or "bf16". That of a `fast` model applies outside its int8 layers.

    For `bulk` work it has an inference stream for each group of cores; otherwise all cores work on one image.
    """

    def __init__(self, core: Any, model: Any, precision: str, *, bulk: bool = True, fast: bool = False) -> None:
        from pliant._encoders.kernels import tune_float32

        self.label = f"OpenVINO, {'int8 and ' if fast else ''}{_PRECISION_NAMES[precision]}"
        self.batch_size = _BULK_BATCH_SIZE if bulk else 1
        if precision == "f32":
            tune_float32(model, core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"), bulk=bulk)
        shape = model.input().partial_shape
        shape[0] = self.batch_size
        model.reshape(shape)  # fixed shapes get better kernels
        settings = {"PERFORMANCE_HINT": "THROUGHPUT" if bulk else "LATENCY", "INFERENCE_PRECISION_HINT": precision}
        compiled = core.compile_model(model, "CPU", settings)
        self.streams: int = compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        self._idle_requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for _ in range(self.streams):
            self._idle_requests.put(compiled.create_infer_request())

    def __call__(self, pixels: Pixels) -> Floats:
        count = len(pixels)  # a short batch leaves old pictures in the other rows, whose results are ignored
        request = self._idle_requests.get()
        try:
            request.get_input_tensor().data[:count] = pixels
            request.start_async()
            request.wait()
            return request.get_output_tensor().data[:count].copy()
        finally:
            self._idle_requests.put(request)


class OpenVinoRuntime:
    """A `Runtime` whose tokenizer, text tower and image tower each load on first use.

    Images run in bfloat16 where the CPU has it and the result is close enough, unless `float32` is set.
    """

    def __init__(self, spec: ModelSpec, *, float32: bool = False) -> None:
        self._threads = thread_limit()
        self._spec = spec
        self._float32 = float32
        self._converted = converted_model(spec)
        self._tokenizer: Tokenize | None = None
        self._text_tower: Callable[[Ints], Floats] | None = None
        self._text_stamp: tuple[int, ...] | None = None
        self.card = self._converted.card
        self.context = self._converted.context

    @cached_property
    def _core(self) -> Any:
        """OpenVINO takes a while to import, and most text towers do not need it."""
        return new_core()

    def image_runner(self, *, bulk: bool, fast: bool) -> OpenVinoImages:
        return self._load_or_reconvert(partial(self._load_image_tower, bulk=bulk, fast=fast), "image.bin", fast=fast)

    def tokenize(self, text: str) -> list[int]:
        if self._tokenizer is None:
            self._tokenizer = self._load_or_reconvert(_load_tokenizer)
        return self._tokenizer(text)

    def embed_tokens(self, tokens: Ints) -> Floats:
        # The weights stay mapped, so a write to their file would reach a tower that was sound when it was loaded.
        if self._text_tower is None or self._converted.stamp_of(WEIGHTS) not in (self._text_stamp, None):
            self._text_tower = self._load_or_reconvert(self._load_text_tower, WEIGHTS)
            self._text_stamp = self._converted.stamp_of(WEIGHTS)
        with threadpool_limits(self._threads) if self._threads else nullcontext():
            return self._text_tower(tokens)

    def _load_or_reconvert(self, load: Callable[[Path], Part], *weights: str, fast: bool = False) -> Part:
        """Load one part of the model from its folder. If its files prove damaged, make them again and retry once."""
        converted = fast_model(self._spec, self._converted) if fast else self._converted
        try:
            return _load_checked(converted, load, weights)
        except _DAMAGED_FILE_ERRORS:
            if fast:
                converted = fast_model(self._spec, self._converted, again=True)
            else:
                converted = self._converted = converted_model(self._spec, again=True)
        try:
            return _load_checked(converted, load, weights)
        except _DAMAGED_FILE_ERRORS as error:
            raise RuntimeUnavailableError(gist(error)) from error

    def _load_text_tower(self, folder: Path) -> Callable[[Ints], Floats]:
        """It always runs in float32: queries subtract texts that are much alike, which magnifies their rounding."""
        if LAYOUT in self._converted.hashes:
            return TextTower.load(folder)
        traced = self._core.compile_model(folder / "text.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        return lambda tokens: traced.create_infer_request().infer(tokens)[0]

    def _load_image_tower(self, folder: Path, *, bulk: bool, fast: bool) -> OpenVinoImages:
        """Return a runner in the fastest precision that reproduces the picture's half of the fingerprint."""
        has_bfloat16 = "BF16" in self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        precisions = ["bf16", "f32"] if has_bfloat16 and not self._float32 else ["f32"]
        for precision in precisions:
            model = self._core.read_model(folder / "image.xml")
            runner = OpenVinoImages(self._core, model, precision, bulk=bulk, fast=fast)
            if reproduces_picture(runner, self.card, _FAST_COSINE if fast else _REQUIRED_COSINE[precision]):
                return runner
        raise RuntimeError(f"{'its fast mode' if fast else 'the converted model'} disagrees with the original")


def _load_checked(converted: Converted, load: Callable[[Path], Part], weights: tuple[str, ...]) -> Part:
    """Check the small files before they are parsed. The weights are hashed while they load, which takes longer."""
    converted.require_sound()
    if not weights:
        return load(converted.folder)
    with ThreadPoolExecutor(1) as pool:
        check = pool.submit(converted.require_sound, *weights)
        part = load(converted.folder)
        check.result()
    return part


def _load_tokenizer(folder: Path) -> Tokenize:
    tokenizer = PortableTokenizer.load(folder)
    tokenizer("")  # it parses its file on first use, and damage must show here
    return tokenizer
