"""The text tower of a SigLIP or a CLIP, run by NumPy straight from a mapped file.

A search embeds a few words. OpenVINO would take longer to compile their graph than NumPy takes to run it.
Tokens have the shape (n, t, d): n texts, t tokens, width d.
"""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from pliant._base.parallel import core_pool
from pliant._base.vectors import Floats, Ints
from pliant._encoders.graphs.network import (
    GELU_CUBIC,
    GELU_SLOPE,
    QUICK_GELU_SLOPE,
    Attention,
    Block,
    Linear,
    Norm,
    Perceptron,
    TextNetwork,
)
from pliant._encoders.tokenizer import PADDING

LAYOUT, WEIGHTS = "text.json", "text.bin"  # its files in the folder of a converted model

_TEXTS_AT_ONCE = 4  # whose activations fit in the processor's cache
_MIN_ATTENTION_LOGIT = -40  # as good as minus infinity, and clear of subnormal numbers, which are slow
_LAYERS = {layer.__name__: layer for layer in (Attention, Block, Linear, Norm, Perceptron, TextNetwork)}


@dataclass(frozen=True)
class TextTower:
    """Maps (n, context) tokens, filled out with `PADDING`, to (n, d) features."""

    network: TextNetwork
    pad_token: int

    def __call__(self, tokens: Ints) -> Floats:
        if len(tokens) <= _TEXTS_AT_ONCE:
            return self._features(tokens)
        parts = [tokens[start : start + _TEXTS_AT_ONCE] for start in range(0, len(tokens), _TEXTS_AT_ONCE)]
        with core_pool() as on_all_cores:
            return np.concatenate(on_all_cores(self._features, parts))

    def _features(self, given: Ints) -> Floats:
        network = self.network
        numbers = np.where(given == PADDING, self.pad_token, given)
        is_causal = network.end_token is not None
        if is_causal:
            ends = (numbers == network.end_token).argmax(axis=1)
            numbers = numbers[:, : ends.max() + 1]  # no token sees those after it
        else:
            ends = np.full(len(numbers), numbers.shape[1] - 1)

        tokens = network.embeddings[numbers] + network.positions[: numbers.shape[1]]
        for block in network.blocks:
            gathered = _attend(tokens, block.attention, is_causal=is_causal)
            if block is network.blocks[-1]:  # only one token of each text is read
                tokens, gathered = (all_tokens[np.arange(len(ends)), ends] for all_tokens in (tokens, gathered))
            tokens += _linear(gathered, block.attention.output)
            tokens += _perceive(tokens, block.perceptron)
        return _linear(_normalise(tokens, network.norm), network.projection)

    def save(self, folder: Path) -> None:
        with (folder / WEIGHTS).open("wb") as file:
            layout = {"network": _write(self.network, file), "pad_token": self.pad_token}
        (folder / LAYOUT).write_text(json.dumps(layout))

    @classmethod
    def load(cls, folder: Path) -> "TextTower":
        layout = json.loads((folder / LAYOUT).read_text())
        weights = np.asarray(np.memmap(folder / WEIGHTS, np.float32, "r"))
        return cls(_read(layout["network"], weights), layout["pad_token"])


def _linear(x: Floats, layer: Linear) -> Floats:
    products = x.reshape(-1, x.shape[-1]) @ layer.weight.T  # as one product of matrices, and not one for each text
    products += layer.bias
    return products.reshape(*x.shape[:-1], -1)


def _normalise(x: Floats, norm: Norm) -> Floats:
    centred = x - x.mean(axis=-1, keepdims=True)
    standard = centred / np.sqrt(np.mean(centred * centred, axis=-1, keepdims=True) + np.float32(norm.epsilon))
    return standard if norm.scale is None or norm.shift is None else standard * norm.scale + norm.shift


def _attend(tokens: Floats, layer: Attention, *, is_causal: bool) -> Floats:
    """Return softmax(QKᵀ / √(head width)) V as (n, t, d), before the layer's output projection."""
    count, length, _ = tokens.shape
    inputs = _linear(_normalise(tokens, layer.norm), layer.inputs)
    queries, keys, values = inputs.reshape(count, length, 3, layer.heads, layer.head_width).transpose(2, 0, 3, 1, 4)
    logits = queries @ keys.swapaxes(-1, -2) / np.float32(math.sqrt(layer.head_width))  # (n, heads, t, t)
    if is_causal:
        logits = np.where(np.tri(length, dtype=bool), logits, np.float32(-np.inf))
    odds = np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), _MIN_ATTENTION_LOGIT))
    gathered = odds @ values / odds.sum(axis=-1, keepdims=True)
    return gathered.swapaxes(1, 2).reshape(count, length, -1)


def _perceive(tokens: Floats, layer: Perceptron) -> Floats:
    hidden = _linear(_normalise(tokens, layer.norm), layer.expand)
    gate = _GATES[layer.activation](hidden)
    gate += 1
    gate *= hidden
    gate /= 2
    return _linear(gate, layer.contract)


def _erf_gate(x: Floats) -> Floats:
    from scipy.special import erf

    return erf(x / np.float32(math.sqrt(2)))


def _tanh_gate(x: Floats) -> Floats:
    """Return tanh(√(2/π) · (x + 0.044715 x³)). It works in place, since a new array costs more than a pass over one."""
    inner = x * x
    inner *= GELU_SLOPE * GELU_CUBIC
    inner += GELU_SLOPE
    inner *= x
    return np.tanh(inner, out=inner)


# Each activation is x · (1 + gate(x)) / 2.
_GATES: dict[str, Callable[[Floats], Floats]] = {
    "gelu": _erf_gate,
    "gelu_pytorch_tanh": _tanh_gate,
    "quick_gelu": lambda x: np.tanh(QUICK_GELU_SLOPE / 2 * x),
}


def _write(part: Any, file: BinaryIO) -> Any:
    """Append a network's arrays to a file, and return its layout: the network as plain data, with where each begins."""
    if isinstance(part, np.ndarray):
        start = file.tell() // np.dtype(np.float32).itemsize
        file.write(np.ascontiguousarray(part, np.float32).data)
        return {"start": start, "shape": part.shape}
    if is_dataclass(part):
        return {"layer": type(part).__name__, "parts": [_write(getattr(part, one.name), file) for one in fields(part)]}
    return [_write(one, file) for one in part] if isinstance(part, list) else part


def _read(layout: Any, weights: Floats) -> Any:
    """Undo `_write`. The arrays are views of `weights`."""
    match layout:
        case {"start": start, "shape": shape}:
            return weights[start : start + math.prod(shape)].reshape(shape)
        case {"layer": name, "parts": parts}:
            return _LAYERS[name](*_read(parts, weights))
        case list():
            return [_read(one, weights) for one in layout]
    return layout
