"""The image graph of fast mode: int8 layers on rotated tokens, of which the most alike are merged.

Inputs become levels from 0 to 255. Weights become levels from −63 to 63, with a step for each output: a CPU without
VNNI adds two products in 16 bits, which weights of eight bits would overflow.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.fft import dct, idct

from pliant._base.model import Preprocess
from pliant._base.vectors import Floats
from pliant._encoders.graphs.exact import embed_patches, image_head, pixel_input
from pliant._encoders.graphs.layers import (
    ACTIVATIONS,
    Node,
    floats,
    integers,
    join_heads,
    normalise,
    one_hot,
    ops,
    perceptron,
    reshape,
    sliced,
    split_heads,
    transpose,
)
from pliant._encoders.graphs.network import (
    Attention,
    Block,
    ClassTokenHead,
    ImageNetwork,
    Linear,
    Norm,
    Perceptron,
    PoolingHead,
)
from pliant._encoders.privacy import import_openvino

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


# Token merging: tokens that are much alike become one, so that later layers have less to do (Bolya et al., 2023)

_MIN_LENGTH = 1e-12


@dataclass(frozen=True)
class Tokens:
    """`values` (n, count, d), and how many patches each stands for, (n, count, 1), or None if all stand for one."""

    values: Node
    count: int
    sizes: Node | None = None

    @property
    def log_sizes(self) -> Node | None:
        """What to add to a token's attention logits, so that it counts as much as all of its patches would."""
        return None if self.sizes is None else ops.log(self.sizes)


def merge(tokens: Tokens, keys: Node, removed: int) -> Tokens:
    """Return the tokens with `removed` fewer. `keys` (n, count, k) say what each token shows.

    Each odd token finds the even one whose key is nearest to its own. The odd tokens with the nearest matches are
    averaged into them. The even tokens stay first and in order, so a class token keeps its place.
    """
    even_count = (tokens.count + 1) // 2
    odd_count = tokens.count // 2
    directions = ops.normalize_l2(keys, integers([-1]), _MIN_LENGTH, "max")
    cosines = ops.matmul(_odd(directions), _even(directions), False, True)  # (n, odd, even)
    best_cosines, partners = ops.topk(cosines, integers(1), -1, "max", "value").outputs()
    order = ops.topk(reshape(best_cosines, 0, -1), integers(odd_count), -1, "max", "value", stable=True).output(1)

    # A product with one of these picks the odd tokens that are merged, (n, removed, odd), or those that are kept.
    merged, kept = ops.variadic_split(one_hot(order, odd_count), integers(1), integers([removed, -1])).outputs()
    destinations = ops.matmul(merged, one_hot(reshape(partners, 0, -1), even_count), False, False)  # (n, removed, even)

    def add_up(x: Node) -> Node:
        odd = _odd(x)
        arriving = ops.matmul(destinations, ops.matmul(merged, odd, False, False), True, False)
        return ops.concat([ops.add(_even(x), arriving), ops.matmul(kept, odd, False, False)], 1)

    sizes = tokens.sizes
    if sizes is None:
        sizes = ops.broadcast(floats(1), ops.shape_of(sliced(keys, 2, stop=1)))
    new_sizes = add_up(sizes)
    means = ops.divide(add_up(ops.multiply(tokens.values, sizes)), new_sizes)
    return Tokens(means, tokens.count - removed, new_sizes)


def _even(tokens: Node) -> Node:
    return sliced(tokens, 1, step=2)


def _odd(tokens: Node) -> Node:
    return sliced(tokens, 1, start=1, step=2)


# Rotation, so that no channel of a token holds outliers (Ashkboos et al., 2024)
#
# A transformer keeps very large values in a few channels, which leaves the others few of an int8's 256 levels. An
# orthogonal matrix R spreads each channel over all the others. It is folded into the weights: a layer that adds to the
# tokens gets R after it, and a layer that reads them gets Rᵀ before it.

_SEED = 0


def rotated(network: ImageNetwork) -> ImageNetwork:
    """Return a network that gives the same features, and whose blocks work on rotated tokens."""
    blocks = [Block(_rotated_attention(one.attention), _rotated_perceptron(one.perceptron)) for one in network.blocks]
    network = replace(network, blocks=blocks, head=_rotated_head(network.head))
    if network.first_norm is None:
        return replace(network, patches=_writing(network.patches), positions=_rotate(network.positions))
    # This norm's scale is not followed by a layer that could take it in, so it becomes a layer itself.
    norm = network.first_norm
    assert norm.scale is not None and norm.shift is not None
    return replace(
        network, first_norm=Norm(norm.epsilon), first_layer=_writing(Linear(np.diag(norm.scale), norm.shift))
    )


def _rotate(x: Floats, axis: int = -1) -> Floats:
    """Apply R along an axis: a cosine transform, fixed random signs, and the transform's inverse.

    The first coefficient keeps its sign, so R keeps a token's mean as well as its length. Layer normalisation
    without a scale and a shift therefore gives the same whether it comes before R or after it.
    """
    x = np.moveaxis(x, axis, -1)
    signs = np.random.default_rng(_SEED).choice(np.array([-1, 1], np.float32), x.shape[-1])
    signs[0] = 1
    return np.moveaxis(idct(signs * dct(x, norm="ortho"), norm="ortho"), -1, axis)


def _rotated_head(head: ClassTokenHead | PoolingHead) -> ClassTokenHead | PoolingHead:
    plain = Norm(head.norm.epsilon)
    if isinstance(head, ClassTokenHead):
        return ClassTokenHead(plain, _reading(head.norm, head.projection))
    return replace(head, norm=plain, scores=_reading(head.norm, head.scores), values=_reading(head.norm, head.values))


def _writing(layer: Linear) -> Linear:
    """Return a layer whose outputs are rotated."""
    return Linear(_rotate(layer.weight, axis=0), _rotate(layer.bias))


def _reading(norm: Norm, layer: Linear) -> Linear:
    """Return the layer that follows a norm, for rotated tokens, with the norm's scale and shift folded in."""
    assert norm.scale is not None and norm.shift is not None
    return Linear(_rotate(layer.weight * norm.scale), layer.bias + layer.weight @ norm.shift)


def _rotated_attention(layer: Attention) -> Attention:
    return Attention(Norm(layer.norm.epsilon), _reading(layer.norm, layer.inputs), layer.heads, _writing(layer.output))


def _rotated_perceptron(layer: Perceptron) -> Perceptron:
    expand = _reading(layer.norm, layer.expand)
    return Perceptron(Norm(layer.norm.epsilon), expand, layer.activation, _writing(layer.contract))


# The image graph of fast mode: int8 layers on rotated tokens, which are merged in the second half of the network
#
# A fast collection's old and new vectors must compare, so a change of this recipe is a change of format.

_MAX_MERGED_RATIO = 4  # one block merges at most one token in this many, which limits only shallow networks


def fast_image_graph(network: ImageNetwork, preprocess: Preprocess) -> Any:
    """Return a model that maps (n, size, size, 3) bytes to nearly the features (n, d) of the exact one."""
    network = rotated(network)
    depth = len(network.blocks)
    count = len(network.positions)
    merged_per_block = count // max(depth, _MAX_MERGED_RATIO)  # so that about half are left at the end

    pixels = pixel_input(preprocess)
    tokens = Tokens(embed_patches(pixels, network, preprocess), count)
    for number, block in enumerate(network.blocks):
        tokens, keys = _int8_attention(tokens, block.attention)
        if number >= depth // 2:
            tokens = merge(tokens, keys, merged_per_block)
        # In int8, the first perceptron alone would cause more error than all the other layers together.
        apply = perceptron if number == 0 else _int8_perceptron
        tokens = replace(tokens, values=apply(tokens.values, block.perceptron))
    features = image_head(tokens.values, network.head, tokens.log_sizes)
    return import_openvino().Model([features], [pixels], "fast image")


def _int8_attention(tokens: Tokens, layer: Attention) -> tuple[Tokens, Node]:
    """Return the tokens after a layer, and their keys (n, t, head width), averaged over the heads."""
    projected = linear_after_norm(normalise(tokens.values, layer.norm), layer.inputs)
    queries, keys, values = split_heads(projected, layer)
    bias = None if tokens.sizes is None else reshape(tokens.log_sizes, 0, 1, 1, -1)
    gathered = join_heads(ops.scaled_dot_product_attention(queries, keys, values, bias))
    updated = ops.add(tokens.values, linear_of_any(gathered, layer.output))
    return replace(tokens, values=updated), ops.reduce_mean(keys, integers([1]), False)


def _int8_perceptron(tokens: Node, layer: Perceptron) -> Node:
    hidden = ACTIVATIONS[layer.activation](linear_after_norm(normalise(tokens, layer.norm), layer.expand))
    return ops.add(tokens, linear_after_activation(hidden, layer.contract))
