"""Runs a model with torch: images in half precision on a GPU, all else in float32."""

from typing import Any

import numpy as np
import torch

from pliant._base.vectors import Floats, Ints, Pixels
from pliant._encoders.load import load_towers
from pliant._encoders.registry import ModelSpec
from pliant._encoders.runtime import RuntimeUnavailableError

_GPU_BATCH_SIZE = 64  # images
_CPU_BATCH_SIZE = 8


class TorchImages:
    """An `ImageRunner`. With `half` it runs in float16, and repeats in float32 any batch that overflows."""

    def __init__(self, tower: Any, device: str, *, half: bool, batch_size: int) -> None:
        precision = "float16" if half else "float32"
        self.label = f"torch on {device}, {precision}"
        self.batch_size = batch_size
        self.streams = 1
        self._tower = tower
        self._device = device
        self._half = half

    def __call__(self, pixels: Pixels) -> Floats:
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
        self._image_tower = towers.image.to(device)
        self._text_tower = towers.text.to(device)

    def image_runner(self, bulk: bool) -> TorchImages:
        on_gpu = self._device != "cpu"
        batch_size = _GPU_BATCH_SIZE if on_gpu else _CPU_BATCH_SIZE
        return TorchImages(self._image_tower, self._device, half=on_gpu, batch_size=batch_size)

    def tokenize(self, text: str) -> list[int]:
        return self._tokenize(text)

    def embed_tokens(self, tokens: Ints) -> Floats:
        with torch.inference_mode():
            features = self._text_tower(torch.tensor(tokens, device=self._device))
            return features.cpu().numpy()
