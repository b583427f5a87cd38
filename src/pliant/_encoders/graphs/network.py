"""A vision or text transformer's weights, as plain arrays."""

import math
from dataclasses import dataclass

from pliant._base.vectors import Floats

# The tanh form of GELU is x · (1 + tanh(GELU_SLOPE · (x + GELU_CUBIC · x³))) / 2.
GELU_SLOPE = math.sqrt(2 / math.pi)
GELU_CUBIC = 0.044715
QUICK_GELU_SLOPE = 1.702


@dataclass(frozen=True)
class Linear:
    """y = x · weightᵀ + bias, with a weight (outputs, inputs) and a bias (outputs,)."""

    weight: Floats
    bias: Floats


@dataclass(frozen=True)
class Norm:
    """Layer normalisation: y = scale · (x − mean) / √(variance + epsilon) + shift. Both (d,) are None if not used."""

    epsilon: float
    scale: Floats | None = None
    shift: Floats | None = None


@dataclass(frozen=True)
class Perceptron:
    """x + contract(activation(expand(norm(x)))). `activation` is a name that transformers uses."""

    norm: Norm
    expand: Linear
    activation: str
    contract: Linear


@dataclass(frozen=True)
class Attention:
    """x + output(attention(inputs(norm(x)))). `inputs` gives the queries, keys and values side by side, (3d,)."""

    norm: Norm
    inputs: Linear
    heads: int
    output: Linear

    @property
    def head_width(self) -> int:
        return len(self.output.bias) // self.heads


@dataclass(frozen=True)
class Block:
    attention: Attention
    perceptron: Perceptron


@dataclass(frozen=True)
class ClassTokenHead:
    """CLIP's ending: the first token, normalised and projected."""

    norm: Norm
    projection: Linear


@dataclass(frozen=True)
class PoolingHead:
    """SigLIP's ending: one learnt query attends to all the normalised tokens, and a perceptron follows.

    The query is fixed, so the keys need not be computed: `scores` gives each head's logit straight from a token.
    """

    norm: Norm
    scores: Linear
    values: Linear
    output: Linear
    perceptron: Perceptron


@dataclass(frozen=True)
class ImageNetwork:
    """A vision transformer.

    Attributes
    ----------
    patches
        Takes a square of pixels, flattened in the order row, column, channel.
    positions
        (t, d) Added to the tokens. If there is a class token, it comes first, and its row holds its embedding too.
    first_norm, first_layer
        Applied before the first block, if the network has them.
    """

    patch_size: int
    patches: Linear
    positions: Floats
    first_norm: Norm | None
    blocks: list[Block]
    head: ClassTokenHead | PoolingHead
    first_layer: Linear | None = None


@dataclass(frozen=True)
class TextNetwork:
    """A text transformer.

    Attributes
    ----------
    embeddings, positions
        (vocabulary, d) and (t, d).
    end_token
        CLIP's tokens see only those before them, and a text's vector is read where this token first stands.
        It is None for SigLIP, whose tokens all see the padding too, and whose vector is read at the last position.
    """

    embeddings: Floats
    positions: Floats
    blocks: list[Block]
    norm: Norm
    projection: Linear
    end_token: int | None
