"""Runs a converted model with OpenVINO on the CPU, without torch or transformers."""

import platform
import queue
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from pliant._base.errors import gist
from pliant._base.model import SAME_WEIGHTS_COSINE, agree, fingerprint_vectors
from pliant._base.vectors import Floats, Ints, Pixels, unit
from pliant._encoders.converted import converted_model
from pliant._encoders.fingerprint import fingerprint_pixels
from pliant._encoders.privacy import import_openvino
from pliant._encoders.registry import ModelSpec
from pliant._encoders.runtime import RuntimeUnavailableError, thread_limit
from pliant._encoders.tokenizer import PortableTokenizer, Tokenize

Part = TypeVar("Part")

_BULK_BATCH_SIZE = 4  # images for each inference stream
_HARMLESS_CLAMP = 1e30  # far beyond any activation, and within float32
_DAMAGED_FILE_ERRORS = (RuntimeError, OSError, ValueError)

# For each precision, the cosine that the fingerprint picture's vector must reach with the original model's.
_REQUIRED_COSINE = {"bf16": 0.995, "f32": SAME_WEIGHTS_COSINE}


class OpenVinoImages:
    """An `ImageRunner` in the precision "f32" or "bf16".

    For `bulk` work it has an inference stream for each group of cores; otherwise all cores work on one image.
    """

    def __init__(self, core: Any, model: Any, precision: str, *, bulk: bool = True) -> None:
        self.label = "OpenVINO, bfloat16" if precision == "bf16" else "OpenVINO, float32"
        self.batch_size = _BULK_BATCH_SIZE if bulk else 1
        is_x86 = platform.machine().lower() in ("x86_64", "amd64")
        if bulk and precision == "f32" and is_x86:
            _prefer_onednn(model)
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


def _prefer_onednn(model: Any) -> None:
    """Put a clamp that changes nothing after each linear layer that has no activation.

    OpenVINO runs a bare float32 layer with MLAS, and one with a fused operation with oneDNN, which is faster.
    """
    operations = import_openvino().opset13
    for node in model.get_ordered_ops():
        if not _ends_linear_layer(node):
            continue
        consumers = list(node.output(0).get_target_inputs())
        if any(consumer.get_node().get_type_name() in ("Gelu", "Result") for consumer in consumers):
            continue
        clamp = operations.clamp(node, -_HARMLESS_CLAMP, _HARMLESS_CLAMP)
        for consumer in consumers:
            consumer.replace_source_output(clamp.output(0))


def _ends_linear_layer(node: Any) -> bool:
    """Return whether a node adds a constant bias to a matrix product."""
    input_types = {value.get_node().get_type_name() for value in node.input_values()}
    return node.get_type_name() == "Add" and input_types == {"MatMul", "Constant"}


class OpenVinoRuntime:
    """A `Runtime` whose tokenizer, text tower and image tower each load on first use.

    Images run in bfloat16 where the CPU has it and the result is close enough, unless `float32` is set.
    """

    def __init__(self, spec: ModelSpec, *, float32: bool = False) -> None:
        try:
            self._core = import_openvino().Core()
        except (ImportError, RuntimeError) as error:
            raise RuntimeUnavailableError(f"it does not load: {gist(error)}") from error
        if threads := thread_limit():  # other processes then share the machine, so no core is claimed
            self._core.set_property("CPU", {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False})
        self._spec = spec
        self._float32 = float32
        self._converted = converted_model(spec)
        self._tokenizer: Tokenize | None = None
        self._text_tower: Any = None
        self._text_stamp: tuple[int, ...] | None = None
        self.card = self._converted.card
        self.context = self._converted.context

    def image_runner(self, bulk: bool) -> OpenVinoImages:
        return self._load_or_reconvert(lambda: self._load_image_tower(bulk), "image.bin")

    def tokenize(self, text: str) -> list[int]:
        if self._tokenizer is None:
            self._tokenizer = self._load_or_reconvert(self._load_tokenizer)
        return self._tokenizer(text)

    def embed_tokens(self, tokens: Ints) -> Floats:
        # The weights stay mapped, so a write to their file would reach a tower that was sound when it was loaded.
        if self._text_tower is None or self._converted.stamp_of("text.bin") not in (self._text_stamp, None):
            self._text_tower = self._load_or_reconvert(self._load_text_tower, "text.bin")
            self._text_stamp = self._converted.stamp_of("text.bin")
        return self._text_tower.create_infer_request().infer(tokens)[0]

    def _load_or_reconvert(self, load: Callable[[], Part], *weights: str) -> Part:
        """Load one part of the model. If its files prove damaged, convert the model again and retry once."""
        try:
            return self._load_checked(load, weights)
        except _DAMAGED_FILE_ERRORS:
            self._converted = converted_model(self._spec, again=True)
        try:
            return self._load_checked(load, weights)
        except _DAMAGED_FILE_ERRORS as error:
            raise RuntimeUnavailableError(gist(error)) from error

    def _load_checked(self, load: Callable[[], Part], weights: tuple[str, ...]) -> Part:
        """Check the small files before they are parsed. The weights are hashed while they load, which takes longer."""
        self._converted.require_sound()
        if not weights:
            return load()
        with ThreadPoolExecutor(1) as pool:
            check = pool.submit(self._converted.require_sound, *weights)
            part = load()
            check.result()
        return part

    def _load_tokenizer(self) -> Tokenize:
        tokenizer = PortableTokenizer.load(self._converted.folder)
        tokenizer("")  # it parses its file on first use, and damage must show here
        return tokenizer

    def _load_text_tower(self) -> Any:
        # Always float32: queries subtract texts that are much alike, which magnifies their rounding.
        path = self._converted.folder / "text.xml"
        return self._core.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})

    def _load_image_tower(self, bulk: bool) -> OpenVinoImages:
        """Return a runner in the fastest precision that reproduces the picture's half of the fingerprint."""
        assert self.card.preprocess and self.card.fingerprint
        picture = fingerprint_pixels(self.card.preprocess.size)
        expected = fingerprint_vectors(self.card.fingerprint)[:1]
        has_bfloat16 = "BF16" in self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        precisions = ["bf16", "f32"] if has_bfloat16 and not self._float32 else ["f32"]
        for precision in precisions:
            model = self._core.read_model(self._converted.folder / "image.xml")
            runner = OpenVinoImages(self._core, model, precision, bulk=bulk)
            if agree(unit(runner(picture)), expected, _REQUIRED_COSINE[precision]):
                return runner
        raise RuntimeError("the converted model disagrees with the original")
