"""A transformer's layers as OpenVINO operations. Tokens have the shape (n, t, d): n inputs, t tokens, width d."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pliant._encoders.graphs.network import QUICK_GELU_SLOPE, Attention, Linear, Norm, Perceptron
from pliant._encoders.privacy import import_openvino

Node = Any  # an operation of OpenVINO, or one of its outputs
ops = import_openvino().opset13

ACTIVATIONS: dict[str, Callable[[Node], Node]] = {
    "gelu": lambda x: ops.gelu(x, "erf"),
    "gelu_pytorch_tanh": lambda x: ops.gelu(x, "tanh"),
    "quick_gelu": lambda x: ops.swish(x, floats(QUICK_GELU_SLOPE)),
}


def floats(values: ArrayLike) -> Node:
    """Return a float32 constant, which shares the array's memory if it can."""
    return ops.constant(np.require(values, np.float32, ["C", "W"]), shared_memory=True)


def integers(values: ArrayLike) -> Node:
    return ops.constant(np.array(values, np.int64))


def reshape(x: Node, *shape: int) -> Node:
    """Reshape. A 0 keeps the length of that axis, and a −1 takes what is left."""
    return ops.reshape(x, integers(shape), True)


def transpose(x: Node, *axes: int) -> Node:
    return ops.transpose(x, integers(axes))


def sliced(x: Node, axis: int, *, start: int = 0, stop: int = sys.maxsize, step: int = 1) -> Node:
    return ops.slice(x, integers([start]), integers([stop]), integers([step]), integers([axis]))


def one_hot(positions: Node, length: int) -> Node:
    """Return a row of that length for each position, with a 1 there. A product with it picks tokens.

    OpenVINO's own operation for that, Gather, crashes on some small shapes on CPUs with AVX2.
    """
    return ops.one_hot(positions, integers(length), floats(1), floats(0), -1)


def linear(x: Node, layer: Linear) -> Node:
    return ops.add(ops.matmul(x, floats(layer.weight), False, True), floats(layer.bias))


def normalise(x: Node, norm: Norm) -> Node:
    standard = ops.mvn(x, integers([-1]), True, norm.epsilon, "inside_sqrt")
    if norm.scale is None or norm.shift is None:
        return standard
    return ops.add(ops.multiply(standard, floats(norm.scale)), floats(norm.shift))


def split_heads(x: Node, layer: Attention) -> list[Node]:
    """Return the queries, keys and values, each (n, heads, t, head width), that stand side by side in (n, t, 3d)."""
    parts = ops.split(x, integers(-1), 3).outputs()
    return [transpose(reshape(part, 0, 0, layer.heads, layer.head_width), 0, 2, 1, 3) for part in parts]


def join_heads(x: Node) -> Node:
    """Return (n, heads, t, head width) as (n, t, d)."""
    return reshape(transpose(x, 0, 2, 1, 3), 0, 0, -1)


def attend(tokens: Node, layer: Attention) -> Node:
    """Return what each token gathers from the others, (n, t, d), before the layer's output projection."""
    queries, keys, values = split_heads(linear(normalise(tokens, layer.norm), layer.inputs), layer)
    return join_heads(ops.scaled_dot_product_attention(queries, keys, values, causal=False))


def perceptron(tokens: Node, layer: Perceptron) -> Node:
    hidden = ACTIVATIONS[layer.activation](linear(normalise(tokens, layer.norm), layer.expand))
    return ops.add(tokens, linear(hidden, layer.contract))
