"""Runs a model with torch: images in half precision on a GPU, all else in float32."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from pliant._base.vectors import Floats, Ints, Pixels
from pliant._encoders.load import load_towers
from pliant._encoders.registry import ModelSpec
from pliant._encoders.runtime import RuntimeUnavailableError


@dataclass
class TorchImages:
    tower: Any
    device: str
    half: bool
    batch_size: int
    streams: int = 1
    label: str = ""

    def __post_init__(self) -> None:
        self.label = f"torch on {self.device}, {'float16' if self.half else 'float32'}"

    def __call__(self, pixels: Pixels) -> Floats:
        features = self._run(pixels, self.half)
        if self.half and not np.isfinite(features).all():  # float16 overflows at 65,504
            return self._run(pixels, False)
        return features

    def _run(self, pixels: Pixels, half: bool) -> Floats:
        with torch.inference_mode(), torch.autocast(self.device, torch.float16, enabled=half):
            return self.tower(torch.tensor(pixels, device=self.device)).float().cpu().numpy()


class TorchRuntime:
    def __init__(self, spec: ModelSpec, device: str) -> None:
        if device != "cpu" and not getattr(torch, device).is_available():
            raise RuntimeUnavailableError(f"torch finds no {device} device")
        towers = load_towers(spec)
        self.card, self.context, self.tokenize = towers.card, towers.context, towers.tokenize
        self._device = device
        self._image, self._text = towers.image.to(device), towers.text.to(device)

    def image_runner(self, bulk: bool) -> TorchImages:
        on_gpu = self._device != "cpu"
        return TorchImages(self._image, self._device, half=on_gpu, batch_size=64 if on_gpu else 8)

    def embed_tokens(self, tokens: Ints) -> Floats:
        with torch.inference_mode():
            return self._text(torch.tensor(tokens, device=self._device)).cpu().numpy()
