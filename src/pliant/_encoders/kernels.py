"""Rewrites of a graph that leave its result as it is, and make OpenVINO choose faster kernels on this CPU."""

import platform
from collections.abc import Collection
from typing import Any

from pliant._encoders.graphs.layers import Node, floats, ops
from pliant._encoders.graphs.network import GELU_CUBIC, GELU_SLOPE

_AVX_512 = "WINOGRAD"  # the capability that OpenVINO reports for exactly those CPUs
_HARMLESS_CLAMP = 1e30  # far beyond any activation, and within float32
_SIGMOID_SLOPE = 2 * GELU_SLOPE  # since (1 + tanh(x)) / 2 = sigmoid(2x)


def tune_float32(model: Any, capabilities: Collection[str], *, bulk: bool) -> None:
    """Rewrite a model in place.

    OpenVINO runs a bare float32 layer with the library MLAS, and one that is fused with an operation with oneDNN.
    With AVX-512, oneDNN is the faster on batches; without it, MLAS is.
    """
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return
    if _AVX_512 not in capabilities:
        _write_out_gelu(model)
    elif bulk:
        _prefer_onednn(model)


def _write_out_gelu(model: Any) -> None:
    """Replace the tanh form of GELU by x · sigmoid(2√(2/π) · (x + 0.044715 x³)), which is equal to it.

    It is then not fused with its layer, and needs no tanh, which is slow without AVX-512.
    """
    for node in model.get_ordered_ops():
        if node.get_type_name() == "Gelu" and node.get_attributes()["approximation_mode"].lower() == "tanh":
            x = node.input_value(0)
            slope = ops.add(
                ops.multiply(ops.multiply(x, x), floats(_SIGMOID_SLOPE * GELU_CUBIC)), floats(_SIGMOID_SLOPE)
            )
            node.output(0).replace(ops.multiply(x, ops.sigmoid(ops.multiply(x, slope))).output(0))


def _prefer_onednn(model: Any) -> None:
    """Put a clamp that changes nothing after each linear layer that has no activation."""
    for node in model.get_ordered_ops():
        if not _ends_linear_layer(node):
            continue
        consumers = list(node.output(0).get_target_inputs())
        if any(consumer.get_node().get_type_name() in ("Gelu", "Result") for consumer in consumers):
            continue
        clamp = ops.clamp(node, -_HARMLESS_CLAMP, _HARMLESS_CLAMP)
        for consumer in consumers:
            consumer.replace_source_output(clamp.output(0))


def _ends_linear_layer(node: Node) -> bool:
    """Return whether a node adds a constant bias to a matrix product."""
    input_types = {value.get_node().get_type_name() for value in node.input_values()}
    return node.get_type_name() == "Add" and input_types == {"MatMul", "Constant"}
