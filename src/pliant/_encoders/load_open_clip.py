"""Builds `Towers` from an open_clip tag, repository, folder or checkpoint."""

from typing import Any

import open_clip
import tokenizers

from pliant._base.errors import PliantError, unknown
from pliant._base.model import Fit, Preprocess
from pliant._encoders.hub import hub_file, offline_first
from pliant._encoders.load_transformers import portable_tokenizer
from pliant._encoders.registry import ModelSpec
from pliant._encoders.tokenizer import PortableTokenizer
from pliant._encoders.towers import ImageTower, TextTower, Towers, logit_scale_of

_FIT_OF_RESIZE_MODE: dict[str, Fit] = {"squash": "squash", "shortest": "crop", "longest": "pad"}

# open_clip's cleaning functions by name, each as the steps of a `PortableTokenizer`.
_CLEANING_STEPS = {
    "_clean_lower": ["repair", "spaces", "lower"],
    "_clean_whitespace": ["repair", "spaces"],
    "_clean_canonicalize": ["repair", "underscores", "punctuation", "lower", "spaces"],
}


def load(spec: ModelSpec) -> Towers:
    """Load a model with open_clip, downloading it if need be. No code in a checkpoint is run."""
    options = {"require_pretrained": True, "weights_only": True, **_weight_options(spec)}
    model = offline_first(lambda: open_clip.create_model(spec.architecture, **options))
    tokenizer = offline_first(lambda: _load_tokenizer(spec))
    preprocess = _read_preprocess(model, spec)
    return Towers(
        name=spec.name,
        image=ImageTower(model, lambda pixels: model.encode_image(pixels), preprocess),
        text=TextTower(model, lambda tokens, mask: model.encode_text(tokens), tokenizer.pad_token_id or 0),
        preprocess=preprocess,
        context=tokenizer.context_length,
        logit_scale=logit_scale_of(model),
        tokenize=lambda text: tokenizer.encode(text, add_special_tokens=True),
        portable=_make_portable(tokenizer),
    )


def _load_tokenizer(spec: ModelSpec) -> Any:
    """Without its vocabulary's files, transformers raises no error, and makes a tokenizer that knows no word."""
    tokenizer = open_clip.get_tokenizer(spec.architecture)
    if tokenizer.encode("boat") == tokenizer.encode("road"):
        raise OSError("its tokenizer has no vocabulary")
    return tokenizer


def _read_preprocess(model: Any, spec: ModelSpec) -> Preprocess:
    """Return a model's image settings. Pliant supports only square inputs, and only black padding."""
    config = open_clip.get_model_preprocess_cfg(model)
    size = config["size"]
    sides = set(size) if isinstance(size, tuple | list) else {size}
    if len(sides) > 1 or config["fill_color"]:
        raise PliantError(f"{spec.name} prepares images in a way that Pliant does not support.")
    side = sides.pop()
    return Preprocess(
        size=side,
        fit=_FIT_OF_RESIZE_MODE[config["resize_mode"]],
        resize=side,
        resample=config["interpolation"],
        mean=tuple(config["mean"]),
        std=tuple(config["std"]),
    )


def _weight_options(spec: ModelSpec) -> dict[str, Any]:
    """Return the arguments of `create_model` that choose the weights and their activation."""
    if not spec.weights:  # hf-hub: and local-dir: names carry their own configuration
        return {}
    if spec.architecture not in open_clip.list_models():
        raise unknown("open_clip architecture", spec.architecture, open_clip.list_models())
    if spec.file:
        checkpoint = hub_file(spec.weights, spec.file)
        if checkpoint is None:
            raise PliantError(f"The repository {spec.weights} has no file {spec.file}.")
        return {"pretrained": str(checkpoint)}
    if spec.local:
        return {"pretrained": spec.weights}
    tag = open_clip.get_pretrained_cfg(spec.architecture, spec.weights)
    if not tag:
        tags = open_clip.list_pretrained_tags_by_model(spec.architecture)
        raise unknown(f"checkpoint file or {spec.architecture} tag", spec.weights, tags)
    # Given the wrong activation for a tag, open_clip only warns, and the embeddings are wrong.
    return {"pretrained": spec.weights, "quick_gelu": tag.get("quick_gelu", False)}


def _make_portable(tokenizer: Any) -> PortableTokenizer | None:
    """Return the portable equivalent of an open_clip tokenizer, or None if it has none."""
    cleaning = _CLEANING_STEPS.get(tokenizer.clean_fn.__name__)
    if cleaning is None:
        return None
    if isinstance(tokenizer, open_clip.tokenizer.SimpleTokenizer):
        return PortableTokenizer("tokenizers", _rebuild_clip_bpe(tokenizer).to_str().encode(), cleaning)
    wrapped = getattr(tokenizer, "tokenizer", None)  # the others wrap a tokenizer of transformers
    return portable_tokenizer(wrapped, cleaning)


def _rebuild_clip_bpe(tokenizer: Any) -> Any:
    """Return CLIP's byte-pair encoding, which open_clip has in pure Python, as a `tokenizers.Tokenizer`."""
    merges = sorted(tokenizer.bpe_ranks, key=tokenizer.bpe_ranks.get)
    bpe = tokenizers.Tokenizer(tokenizers.models.BPE(tokenizer.encoder, merges, end_of_word_suffix="</w>"))
    words = tokenizers.Regex(f"(?i){tokenizer.pat.pattern}")
    bpe.pre_tokenizer = tokenizers.pre_tokenizers.Sequence(
        [
            tokenizers.pre_tokenizers.Split(words, "removed", invert=True),
            tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    bpe.post_processor = tokenizers.processors.TemplateProcessing(
        single="start $A end",
        special_tokens=[("start", tokenizer.sot_token_id), ("end", tokenizer.eot_token_id)],
    )
    return bpe
