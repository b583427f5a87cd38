"""Runs a model with torch: images in half precision on a GPU, all else in float32."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from pliant._base.errors import gist
from pliant._base.vectors import Floats, Ints, Pixels
from pliant._encoders.fingerprint import HALF_PRECISION_COSINE, reproduces_picture
from pliant._encoders.load import load_towers
from pliant._encoders.registry import ModelSpec
from pliant._encoders.runtime import RuntimeUnavailableError

_GPU_BATCH_SIZE = 64  # images
_CPU_BATCH_SIZE = 8


class TorchImages:
    """An `ImageRunner`. With `half` it runs in float16, and repeats in float32 any batch that overflows.

    If the device runs out of memory, it goes on with half as many images at a time.
    """

    def __init__(self, tower: Any, device: str, *, half: bool, batch_size: int) -> None:
        precision = "float16" if half else "float32"
        self.label = f"torch on {device}, {precision}"
        self.batch_size = batch_size
        self.streams = 1
        self._tower = tower
        self._device = device
        self._half = half
        self._fitting_size = batch_size

    def __call__(self, pixels: Pixels) -> Floats:
        with _unavailable_if_it_fails():
            while True:
                size = min(self._fitting_size, len(pixels))
                try:
                    return np.concatenate([self._embed(pixels[at : at + size]) for at in range(0, len(pixels), size)])
                except RuntimeError as error:  # of a class of its own under CUDA, but not under MPS
                    if size == 1 or "out of memory" not in str(error):
                        raise
                    self._fitting_size = size // 2

    def _embed(self, pixels: Pixels) -> Floats:
        features = self._run(pixels, half=self._half)
        if self._half and not np.isfinite(features).all():  # float16 overflows at 65,504
            return self._run(pixels, half=False)
        return features

    def _run(self, pixels: Pixels, *, half: bool) -> Floats:
        with torch.inference_mode(), torch.autocast(self._device, torch.float16, enabled=half):
            features = self._tower(torch.tensor(pixels, device=self._device))
            return features.float().cpu().numpy()


class TorchRuntime:
    """A `Runtime` on the device "cpu", "cuda" or "mps"."""

    def __init__(self, spec: ModelSpec, device: str) -> None:
        if device != "cpu" and not getattr(torch, device).is_available():
            raise RuntimeUnavailableError(f"torch finds no {device} device")
        towers = load_towers(spec)
        self.card = towers.card
        self.context = towers.context
        self._tokenize = towers.tokenize
        self._device = device
        with _unavailable_if_it_fails():
            self._image_tower = towers.image.to(device)
            self._text_tower = towers.text.to(device)

    def image_runner(self, *, bulk: bool, fast: bool) -> TorchImages:
        """On a GPU, return a runner in the fastest precision that reproduces the picture's half of the fingerprint."""
        if fast:
            raise RuntimeUnavailableError("the collection is in fast mode, which only OpenVINO runs")
        if self._device == "cpu":
            return TorchImages(self._image_tower, "cpu", half=False, batch_size=_CPU_BATCH_SIZE)
        for half in (True, False):
            runner = TorchImages(self._image_tower, self._device, half=half, batch_size=_GPU_BATCH_SIZE)
            # Its float32 gets the same limit, since a GPU may round that too.
            if reproduces_picture(runner, self.card, HALF_PRECISION_COSINE):
                return runner
        raise RuntimeUnavailableError("its results disagree with the CPU's")

    def tokenize(self, text: str) -> list[int]:
        return self._tokenize(text)

    def embed_tokens(self, tokens: Ints) -> Floats:
        with _unavailable_if_it_fails(), torch.inference_mode():
            features = self._text_tower(torch.tensor(tokens, device=self._device))
            return features.cpu().numpy()


@contextmanager
def _unavailable_if_it_fails() -> Iterator[None]:
    """A GPU that torch finds may still be too old for its kernels, or full. That shows only once it is used."""
    try:
        yield
    except RuntimeError as error:
        raise RuntimeUnavailableError(gist(error)) from error
