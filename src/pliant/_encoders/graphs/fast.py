"""The image graph of fast mode: int8 layers on rotated tokens, which are merged in the second half of the network.

A fast collection's old and new vectors must compare, so a change of this recipe is a change of format.
"""

from dataclasses import replace
from typing import Any

from pliant._base.model import Preprocess
from pliant._encoders.graphs import int8
from pliant._encoders.graphs.exact import embed_patches, image_head, pixel_input
from pliant._encoders.graphs.layers import (
    ACTIVATIONS,
    Node,
    integers,
    join_heads,
    normalise,
    ops,
    perceptron,
    reshape,
    split_heads,
)
from pliant._encoders.graphs.merging import Tokens, merge
from pliant._encoders.graphs.networks import Attention, ImageNetwork, Perceptron
from pliant._encoders.graphs.rotation import rotated
from pliant._encoders.privacy import import_openvino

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
    projected = int8.linear_after_norm(normalise(tokens.values, layer.norm), layer.inputs)
    queries, keys, values = split_heads(projected, layer)
    bias = None if tokens.sizes is None else reshape(tokens.log_sizes, 0, 1, 1, -1)
    gathered = join_heads(ops.scaled_dot_product_attention(queries, keys, values, bias))
    updated = ops.add(tokens.values, int8.linear_of_any(gathered, layer.output))
    return replace(tokens, values=updated), ops.reduce_mean(keys, integers([1]), False)


def _int8_perceptron(tokens: Node, layer: Perceptron) -> Node:
    hidden = ACTIVATIONS[layer.activation](int8.linear_after_norm(normalise(tokens, layer.norm), layer.expand))
    return ops.add(tokens, int8.linear_after_activation(hidden, layer.contract))
