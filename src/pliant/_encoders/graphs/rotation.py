"""Turns a network's tokens so that no channel holds outliers, without changing its result (Ashkboos et al., 2024).

A transformer keeps very large values in a few channels, which leaves the others few of an int8's 256 levels. An
orthogonal matrix R spreads each channel over all the others. It is folded into the weights: a layer that adds to the
tokens gets R after it, and a layer that reads them gets Rᵀ before it.
"""

from dataclasses import replace

import numpy as np
from scipy.fft import dct, idct

from pliant._base.vectors import Floats
from pliant._encoders.graphs.networks import (
    Attention,
    Block,
    ClassTokenHead,
    ImageNetwork,
    Linear,
    Norm,
    Perceptron,
    PoolingHead,
)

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
