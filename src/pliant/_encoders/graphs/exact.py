"""The graph that computes what a model's own library does with an image. It takes and gives what `ImageTower` does."""

from typing import Any

import numpy as np

from pliant._base.model import Preprocess
from pliant._encoders.graphs.layers import (
    Node,
    attend,
    floats,
    integers,
    linear,
    normalise,
    ops,
    perceptron,
    reshape,
    sliced,
    transpose,
)
from pliant._encoders.graphs.network import ClassTokenHead, ImageNetwork, PoolingHead
from pliant._encoders.privacy import import_openvino

_CHANNELS = 3


def image_graph(network: ImageNetwork, preprocess: Preprocess) -> Any:
    """Return a model that maps (n, size, size, 3) bytes to (n, d) features."""
    pixels = pixel_input(preprocess)
    tokens = embed_patches(pixels, network, preprocess)
    features = image_head(_run_blocks(tokens, network), network.head)
    return import_openvino().Model([features], [pixels], "image")


def pixel_input(preprocess: Preprocess) -> Node:
    return ops.parameter([-1, preprocess.size, preprocess.size, _CHANNELS], np.uint8)


def embed_patches(pixels: Node, network: ImageNetwork, preprocess: Preprocess) -> Node:
    """Return the tokens (n, t, d) that enter the first block. Pixels beyond the last whole patch are not used."""
    patch = network.patch_size
    grid = preprocess.size // patch
    covered = sliced(sliced(pixels, 1, stop=grid * patch), 2, stop=grid * patch)
    rows_of_patches = reshape(covered, 0, grid, patch, grid, patch * _CHANNELS)
    patches = ops.convert(reshape(transpose(rows_of_patches, 0, 1, 3, 2, 4), 0, grid * grid, -1), np.float32)
    mean = 255 * np.tile(preprocess.mean, patch * patch)
    std = 255 * np.tile(preprocess.std, patch * patch)
    tokens = linear(ops.multiply(ops.subtract(patches, floats(mean)), floats(1 / std)), network.patches)
    if isinstance(network.head, ClassTokenHead):  # zeros, to which `positions` adds the class token's embedding
        tokens = ops.pad(tokens, integers([0, 1, 0]), integers([0, 0, 0]), "constant")
    tokens = ops.add(tokens, floats(network.positions))
    if network.first_norm:
        tokens = normalise(tokens, network.first_norm)
    return linear(tokens, network.first_layer) if network.first_layer else tokens


def _first_token(tokens: Node) -> Node:
    return sliced(tokens, 1, stop=1)


def image_head(tokens: Node, head: ClassTokenHead | PoolingHead, log_sizes: Node | None = None) -> Node:
    """Return the features (n, d) of the last block's tokens.

    If tokens were merged, `log_sizes` (n, t, 1) is the logarithm of how many patches each stands for.
    """
    if isinstance(head, ClassTokenHead):
        return linear(normalise(reshape(_first_token(tokens), 0, -1), head.norm), head.projection)
    tokens = normalise(tokens, head.norm)
    logits = linear(tokens, head.scores)  # (n, t, heads)
    shares = ops.softmax(logits if log_sizes is None else ops.add(logits, log_sizes), 1)

    # The values are linear in the tokens, so each head averages first and projects only its average.
    heads, width = head.scores.weight.shape
    averages = transpose(ops.matmul(shares, tokens, True, False), 1, 0, 2)  # (heads, n, d)
    values = ops.matmul(averages, floats(head.values.weight.reshape(heads, -1, width)), False, True)
    gathered = ops.add(reshape(transpose(values, 1, 0, 2), 0, -1), floats(head.values.bias))
    return perceptron(linear(gathered, head.output), head.perceptron)


def _run_blocks(tokens: Node, network: ImageNetwork) -> Node:
    """Return the tokens after all blocks. If the head reads only the first, the last block skips the rest."""
    for block in network.blocks:
        gathered = attend(tokens, block.attention)
        if isinstance(network.head, ClassTokenHead) and block is network.blocks[-1]:
            tokens = _first_token(tokens)
            gathered = _first_token(gathered)
        tokens = ops.add(tokens, linear(gathered, block.attention.output))
        tokens = perceptron(tokens, block.perceptron)
    return tokens
