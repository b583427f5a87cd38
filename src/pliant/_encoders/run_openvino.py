"""Runs a converted model with OpenVINO on the CPU, without torch or transformers."""

import platform
import queue
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from pliant._base.errors import gist
from pliant._base.model import agree
from pliant._base.vectors import Floats, Ints, Pixels, unit
from pliant._encoders.converted import converted_model
from pliant._encoders.fingerprint import fingerprint_pixels
from pliant._encoders.privacy import import_openvino
from pliant._encoders.registry import ModelSpec
from pliant._encoders.runtime import RuntimeUnavailableError
from pliant._encoders.tokenizer import PortableTokenizer, Tokenize

T = TypeVar("T")


class OpenVinoImages:
    """For `bulk` work, an inference stream for each group of cores; otherwise all cores on one image."""

    def __init__(self, core: Any, model: Any, precision: str, *, bulk: bool = True) -> None:
        self.batch_size = 4 if bulk else 1
        if bulk and precision == "f32" and platform.machine().lower() in ("x86_64", "amd64"):
            _prefer_onednn(model)
        shape = model.input().partial_shape
        shape[0] = self.batch_size
        model.reshape(shape)  # fixed shapes get better kernels
        settings = {"PERFORMANCE_HINT": "THROUGHPUT" if bulk else "LATENCY", "INFERENCE_PRECISION_HINT": precision}
        compiled = core.compile_model(model, "CPU", settings)
        self.label = f"OpenVINO, {'bfloat16' if precision == 'bf16' else 'float32'}"
        self.streams: int = compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for _ in range(self.streams):
            self._idle.put(compiled.create_infer_request())

    def __call__(self, pixels: Pixels) -> Floats:
        request = self._idle.get()
        try:
            request.get_input_tensor().data[: len(pixels)] = pixels
            request.start_async()
            request.wait()
            return request.get_output_tensor().data[: len(pixels)].copy()
        finally:
            self._idle.put(request)


def _prefer_onednn(model: Any) -> None:
    """Put a clamp that changes nothing after each linear layer that has no activation.

    OpenVINO runs a bare float32 layer with MLAS, and one with a fused operation with oneDNN, which is faster.
    """
    operations = import_openvino().opset13
    for node in model.get_ordered_ops():
        feeds = {source.get_node().get_type_name() for source in node.input_values()}
        if node.get_type_name() == "Add" and feeds == {"MatMul", "Constant"}:
            readers = list(node.output(0).get_target_inputs())
            if all(reader.get_node().get_type_name() not in ("Gelu", "Result") for reader in readers):
                clamp = operations.clamp(node, -1e30, 1e30)
                for reader in readers:
                    reader.replace_source_output(clamp.output(0))


class OpenVinoRuntime:
    def __init__(self, spec: ModelSpec, *, float32: bool = False) -> None:
        try:
            self._core = import_openvino().Core()
        except (ImportError, RuntimeError) as error:
            raise RuntimeUnavailableError(f"it does not load: {gist(error)}") from error
        self._spec, self._float32 = spec, float32
        self._converted = converted_model(spec)
        self.card, self.context = self._converted.card, self._converted.context
        self._tokenizer: Tokenize | None = None
        self._text: Any = None
        self.tokenize: Tokenize = self._tokenize

    def image_runner(self, bulk: bool) -> OpenVinoImages:
        return self._from_cache(lambda: self._start_images(bulk))

    def embed_tokens(self, tokens: Ints) -> Floats:
        if self._text is None:
            self._text = self._from_cache(self._start_text)
        return self._text.create_infer_request().infer(tokens)[0]

    def _tokenize(self, text: str) -> list[int]:
        if self._tokenizer is None:
            self._tokenizer = self._from_cache(self._start_tokenizer)
        return self._tokenizer(text)

    def _from_cache(self, start: Callable[[], T]) -> T:
        """Start one part of the model. If its files prove damaged, convert again and retry once."""
        try:
            return start()
        except (RuntimeError, OSError, ValueError):
            self._converted = converted_model(self._spec, again=True)
        try:
            return start()
        except (RuntimeError, OSError, ValueError) as error:
            raise RuntimeUnavailableError(gist(error)) from error

    def _start_tokenizer(self) -> Tokenize:
        tokenizer = PortableTokenizer.load(self._converted.folder)
        tokenizer("")
        return tokenizer

    def _start_text(self) -> Any:
        # Always float32: queries subtract texts that are much alike, which magnifies their rounding.
        path = self._converted.folder / "text.xml"
        return self._core.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})

    def _start_images(self, bulk: bool) -> OpenVinoImages:
        assert self.card.preprocess and self.card.fingerprint
        picture = fingerprint_pixels(self.card.preprocess.size)
        expected = np.reshape(self.card.fingerprint, (2, -1))[:1]
        has_bfloat16 = "BF16" in self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        for precision in ["bf16", "f32"] if has_bfloat16 and not self._float32 else ["f32"]:
            model = self._core.read_model(self._converted.folder / "image.xml")
            runner = OpenVinoImages(self._core, model, precision, bulk=bulk)
            if agree(unit(runner(picture)), expected, 0.995 if precision == "bf16" else 0.9999):
                return runner
        raise RuntimeError("the converted model disagrees with the original")
