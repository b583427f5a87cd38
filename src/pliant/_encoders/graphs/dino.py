"""The graph of DINOv2 (Oquab et al., 2024), which describes each patch of a picture and not the whole."""

from typing import Any

import numpy as np
from PIL import Image

from pliant._base.model import Preprocess
from pliant._base.vectors import Floats
from pliant._encoders.graphs.checkpoint import CONFIG, Checkpoint
from pliant._encoders.graphs.exact import embed_patches, pixel_input
from pliant._encoders.graphs.layers import attend, linear, normalise, ops, perceptron, sliced
from pliant._encoders.graphs.network import Attention, Block, ClassTokenHead, ImageNetwork, Linear, Norm, Perceptron
from pliant._encoders.privacy import import_openvino

_EARLY_BLOCKS = 3  # after which a token tells of texture, and hardly of meaning


def patch_graph(checkpoint: Checkpoint, preprocess: Preprocess) -> Any:
    """Return a model that maps (n, size, size, 3) bytes to (n, patches, 2d): the last tokens, and then early ones."""
    network = _read_network(checkpoint, preprocess)
    pixels = pixel_input(preprocess)
    tokens = embed_patches(pixels, network, preprocess)
    for number, block in enumerate(network.blocks, 1):
        tokens = ops.add(tokens, linear(attend(tokens, block.attention), block.attention.output))
        tokens = perceptron(tokens, block.perceptron)
        if number == _EARLY_BLOCKS:
            early = normalise(tokens, Norm(network.head.norm.epsilon))
    both = ops.concat([normalise(tokens, network.head.norm), early], -1)
    return import_openvino().Model([sliced(both, 1, start=1)], [pixels], "patches")


def _read_network(checkpoint: Checkpoint, preprocess: Preprocess) -> ImageNetwork:
    settings = checkpoint.settings(CONFIG)

    def layer(name: str, scale_name: str | None = None) -> Linear:
        """The scale that follows a layer is folded into it."""
        weight, bias = checkpoint.weight(f"{name}.weight"), checkpoint.weight(f"{name}.bias")
        scale = np.ones_like(bias) if scale_name is None else checkpoint.weight(f"{scale_name}.lambda1")
        return Linear(weight * scale[:, None], bias * scale)

    def norm(name: str) -> Norm:
        return Norm(settings["layer_norm_eps"], checkpoint.weight(f"{name}.weight"), checkpoint.weight(f"{name}.bias"))

    def block(name: str) -> Block:
        parts = [layer(f"{name}.attention.attention.{part}") for part in ("query", "key", "value")]
        inputs = Linear(np.concatenate([part.weight for part in parts]), np.concatenate([part.bias for part in parts]))
        output = layer(f"{name}.attention.output.dense", f"{name}.layer_scale1")
        contract = layer(f"{name}.mlp.fc2", f"{name}.layer_scale2")
        return Block(
            Attention(norm(f"{name}.norm1"), inputs, settings["num_attention_heads"], output),
            Perceptron(norm(f"{name}.norm2"), layer(f"{name}.mlp.fc1"), settings["hidden_act"], contract),
        )

    kernels = checkpoint.weight("embeddings.patch_embeddings.projection.weight")  # (d, channels, rows, columns)
    width, _, patch_size, _ = kernels.shape
    bias = checkpoint.weight("embeddings.patch_embeddings.projection.bias")
    (positions,) = checkpoint.weight("embeddings.position_embeddings")
    class_token = positions[:1] + checkpoint.weight("embeddings.cls_token")[0]
    return ImageNetwork(
        patch_size=patch_size,
        patches=Linear(kernels.transpose(0, 2, 3, 1).reshape(width, -1), bias),
        positions=np.concatenate([class_token, _resized(positions[1:], preprocess.size // patch_size)]),
        first_norm=None,
        blocks=[block(f"encoder.layer.{number}") for number in range(settings["num_hidden_layers"])],
        head=ClassTokenHead(norm("layernorm"), Linear(np.eye(width, dtype=np.float32), np.zeros(width, np.float32))),
    )


def _resized(positions: Floats, side: int) -> Floats:
    """Return the positions (s², d) of a square grid for one of another side."""
    planes = positions.T.reshape(positions.shape[1], round(len(positions) ** 0.5), -1)
    resized = [Image.fromarray(plane.copy()).resize((side, side), Image.Resampling.BICUBIC) for plane in planes]
    return np.array(resized).reshape(len(planes), -1).T
