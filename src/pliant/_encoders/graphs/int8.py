"""Linear layers that multiply whole numbers. They need no sample of images, so they suit any collection alike.

Inputs become levels from 0 to 255. Weights become levels from −63 to 63, with a step for each output: a CPU without
VNNI adds two products in 16 bits, which weights of eight bits would overflow.
"""

import numpy as np

from pliant._base.vectors import Floats
from pliant._encoders.graphs.layers import Node, floats, integers, ops, reshape, transpose
from pliant._encoders.graphs.networks import Linear

_INPUT_LEVELS = 256
_MAX_WEIGHT_LEVEL = 63
_NORMALISED_LIMIT = 4.0  # standard deviations, beyond which a rotated token has hardly a value
_ACTIVATION_FLOOR = -0.17  # the least value of GELU and of QuickGELU
_NEGATIVE_LEVELS = 24  # of an activation's outputs
_MIN_RANGE = 1e-6  # of a token or a row of weights, so that one of zeros is not divided by zero


def linear_after_norm(x: Node, layer: Linear) -> Node:
    """Apply a layer to tokens that are normalised and rotated, whose values are all nearly standard normal."""
    return _quantised_linear(x, layer, -_NORMALISED_LIMIT, _NORMALISED_LIMIT)


def linear_after_activation(x: Node, layer: Linear) -> Node:
    """Apply a layer to the outputs of an activation. Each token is scaled by its own largest value.

    Zero falls exactly on a level. Many outputs are all but zero, and their errors would otherwise add up.
    """
    lowest = -_NEGATIVE_LEVELS / (_INPUT_LEVELS - 1 - _NEGATIVE_LEVELS)
    spans = ops.maximum(ops.reduce_max(x, integers([-1]), True), floats(_ACTIVATION_FLOOR / lowest))
    return _scaled_linear(x, spans, layer, lowest)


def linear_of_any(x: Node, layer: Linear) -> Node:
    """Apply a layer to values of either sign. Each token is scaled by its own largest magnitude."""
    spans = ops.add(ops.reduce_max(ops.absolute(x), integers([-1]), True), floats(_MIN_RANGE))
    return _scaled_linear(x, spans, layer, lowest=-1)


def _scaled_linear(x: Node, spans: Node, layer: Linear, lowest: float) -> Node:
    """Return spans · layer(x / spans) + bias, where x / spans lies between `lowest` and 1."""
    without_bias = Linear(layer.weight, np.zeros_like(layer.bias))
    product = _quantised_linear(ops.multiply(x, ops.divide(floats(1), spans)), without_bias, lowest, 1)
    return ops.add(ops.multiply(product, spans), floats(layer.bias))


def _quantised_linear(x: Node, layer: Linear, lowest: float, highest: float) -> Node:
    """Apply a layer to values between two limits. With x = lowest + step · level, the first term joins the bias.

    It is written as a convolution over 1 × 1 pixels, for which OpenVINO's int8 kernel on AVX2 is twice as fast as the
    one for a matrix product. That kernel reads channels last, so the two transposes move no data.
    """
    top_level = _INPUT_LEVELS - 1
    levels = ops.fake_quantize(x, floats(lowest), floats(highest), floats(0), floats(top_level), _INPUT_LEVELS)
    input_step = (highest - lowest) / top_level
    weight_levels, weight_steps = _weight_levels(layer)
    bias = layer.bias + lowest * (weight_levels * weight_steps).sum(axis=1)

    whole_kernels = ops.convert(ops.constant(weight_levels[:, :, None, None]), np.float32)
    kernels = ops.multiply(whole_kernels, floats(input_step * weight_steps[:, :, None, None]))
    channels_first = transpose(reshape(levels, 0, 0, 1, -1), 0, 3, 1, 2)
    product = ops.convolution(channels_first, kernels, [1, 1], [0, 0], [0, 0], [1, 1])
    return reshape(transpose(ops.add(product, floats(bias[None, :, None, None])), 0, 2, 3, 1), 0, 0, -1)


def _weight_levels(layer: Linear) -> tuple[np.ndarray, Floats]:
    """Return a layer's weights as int8 levels (outputs, inputs), and the step (outputs, 1) of each row."""
    steps = np.abs(layer.weight).max(axis=1, keepdims=True).clip(_MIN_RANGE) / _MAX_WEIGHT_LEVEL
    return np.rint(layer.weight / steps).astype(np.int8), steps
