"""Reads the networks of SigLIP and CLIP from a checkpoint. SigLIP 2 at a fixed resolution is built as SigLIP is."""

import math

import numpy as np

from pliant._base.vectors import Floats
from pliant._encoders.graphs.checkpoint import CONFIG, Checkpoint, Settings, UnsupportedModelError
from pliant._encoders.graphs.layers import ACTIVATIONS
from pliant._encoders.graphs.network import (
    Attention,
    Block,
    ClassTokenHead,
    ImageNetwork,
    Linear,
    Norm,
    Perceptron,
    PoolingHead,
    TextNetwork,
)

# What a setting is if config.json leaves it out, by family and tower, as transformers has it.
_SIGLIP = {
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "hidden_act": "gelu_pytorch_tanh",
    "layer_norm_eps": 1e-6,
}
_CLIP = {**_SIGLIP, "hidden_act": "quick_gelu", "layer_norm_eps": 1e-5}
_DEFAULTS = {
    ("siglip", "vision"): _SIGLIP,
    ("siglip", "text"): _SIGLIP,
    ("clip", "vision"): _CLIP,
    ("clip", "text"): {**_CLIP, "num_attention_heads": 8, "eos_token_id": 49407},
}
_LEGACY_END_TOKEN = 2  # CLIP's first configurations wrongly give this


def family_of(checkpoint: Checkpoint) -> str:
    """Return "siglip" or "clip"."""
    family = checkpoint.settings(CONFIG).get("model_type")
    if family not in ("siglip", "clip"):
        raise UnsupportedModelError(f"it is not a SigLIP or a CLIP, but of the type {family}")
    return family


def read_logit_scale(checkpoint: Checkpoint) -> float:
    """Return the factor by which the model's training loss multiplied cosines."""
    return float(np.exp(checkpoint.weight("logit_scale")).item())


def read_image_network(checkpoint: Checkpoint) -> ImageNetwork:
    tower = _Tower(checkpoint, "vision")
    kernels = tower.weight("embeddings.patch_embedding.weight")  # (d, channels, rows, columns)
    width, _, patch_size, _ = kernels.shape
    flat_kernels = kernels.transpose(0, 2, 3, 1).reshape(width, -1)
    positions = tower.weight("embeddings.position_embedding.weight")
    if tower.family == "siglip":
        patches = Linear(flat_kernels, tower.weight("embeddings.patch_embedding.bias"))
        return ImageNetwork(patch_size, patches, positions, None, tower.blocks(), _pooling_head(tower))
    positions = positions.copy()
    positions[0] += tower.weight("embeddings.class_embedding")
    head = ClassTokenHead(tower.norm("post_layernorm"), _without_bias(checkpoint.weight("visual_projection.weight")))
    first_norm = tower.norm("pre_layrnorm")  # spelt so in the checkpoints
    return ImageNetwork(patch_size, _without_bias(flat_kernels), positions, first_norm, tower.blocks(), head)


def read_text_network(checkpoint: Checkpoint, last_token: int) -> TextNetwork:
    """`last_token` is the one with which the tokenizer ends a text."""
    tower = _Tower(checkpoint, "text")
    embeddings = tower.weight("embeddings.token_embedding.weight")
    positions = tower.weight("embeddings.position_embedding.weight")
    if tower.family == "siglip":
        projection = tower.linear("head")
        end_token = None
    else:
        projection = _without_bias(checkpoint.weight("text_projection.weight"))
        end_token = last_token
        if tower.settings["eos_token_id"] not in (last_token, _LEGACY_END_TOKEN):
            raise UnsupportedModelError("its tokenizer and its configuration have different end tokens")
    return TextNetwork(embeddings, positions, tower.blocks(), tower.norm("final_layer_norm"), projection, end_token)


class _Tower:
    """Reads the parts of the tower "vision" or "text" by their names in the checkpoint."""

    def __init__(self, checkpoint: Checkpoint, name: str) -> None:
        config = checkpoint.settings(CONFIG)
        self.family = family_of(checkpoint)
        # Old configurations of CLIP have a second set of settings, which transformers reads in place of the first.
        given = config.get(f"{name}_config_dict") or config.get(f"{name}_config") or {}
        self.settings: Settings = _DEFAULTS[self.family, name] | given
        if self.settings["hidden_act"] not in ACTIVATIONS:
            raise UnsupportedModelError(f"its activation is {self.settings['hidden_act']}")
        self._checkpoint = checkpoint
        self._prefix = f"{name}_model"

    def weight(self, name: str) -> Floats:
        return self._checkpoint.weight(f"{self._prefix}.{name}")

    def linear(self, name: str) -> Linear:
        return Linear(self.weight(f"{name}.weight"), self.weight(f"{name}.bias"))

    def norm(self, name: str) -> Norm:
        return Norm(self.settings["layer_norm_eps"], self.weight(f"{name}.weight"), self.weight(f"{name}.bias"))

    def perceptron(self, name: str, norm: str) -> Perceptron:
        expand = self.linear(f"{name}.fc1")
        return Perceptron(self.norm(norm), expand, self.settings["hidden_act"], self.linear(f"{name}.fc2"))

    def blocks(self) -> list[Block]:
        return [self._block(f"encoder.layers.{number}") for number in range(self.settings["num_hidden_layers"])]

    def _block(self, name: str) -> Block:
        parts = [self.linear(f"{name}.self_attn.{part}_proj") for part in "qkv"]
        inputs = Linear(np.concatenate([part.weight for part in parts]), np.concatenate([part.bias for part in parts]))
        output = self.linear(f"{name}.self_attn.out_proj")
        attention = Attention(self.norm(f"{name}.layer_norm1"), inputs, self.settings["num_attention_heads"], output)
        return Block(attention, self.perceptron(f"{name}.mlp", f"{name}.layer_norm2"))


def _pooling_head(tower: _Tower) -> PoolingHead:
    """Read SigLIP's head. With the query q of a head, a token's logit is x · (Keysᵀ q) / √(head width).

    The keys' bias adds the same to every token's logit, so the softmax does not see it.
    """
    query_weight, key_weight, value_weight = np.split(tower.weight("head.attention.in_proj_weight"), 3)
    query_bias, _, value_bias = np.split(tower.weight("head.attention.in_proj_bias"), 3)
    heads = tower.settings["num_attention_heads"]
    queries = (query_weight @ tower.weight("head.probe").ravel() + query_bias).reshape(heads, -1)
    head_width = queries.shape[1]
    scores = np.einsum("hk,hkd->hd", queries, key_weight.reshape(heads, head_width, -1)) / math.sqrt(head_width)
    return PoolingHead(
        norm=tower.norm("post_layernorm"),
        scores=_without_bias(scores),
        values=Linear(value_weight, value_bias),
        output=tower.linear("head.attention.out_proj"),
        perceptron=tower.perceptron("head.mlp", "head.layernorm"),
    )


def _without_bias(weight: Floats) -> Linear:
    return Linear(weight, np.zeros(len(weight), np.float32))
