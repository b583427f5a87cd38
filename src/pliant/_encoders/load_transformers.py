"""Builds `Towers` from a transformers repository or folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from pliant._base.errors import PliantError, listing
from pliant._base.model import Preprocess
from pliant._encoders.fingerprint import fingerprint_pixels
from pliant._encoders.registry import ModelSpec
from pliant._encoders.tokenizer import SIGLIP_CLEANING, PortableTokenizer
from pliant._encoders.towers import ImageTower, TextTower, Towers, logit_scale_of, quiet

_MAX_INPUT_ERROR = 0.01  # the mean absolute difference of normalised pixels that is put down to rounding


def load(spec: ModelSpec) -> Towers:
    """Load a model with transformers, downloading it if need be. No code in a checkpoint or repository is run."""
    with quiet():
        model = _load_model(spec)
        processor = _from_pretrained(transformers.AutoProcessor, spec)
    preprocess = _read_preprocess(processor.image_processor, spec)
    tokenizer = processor.tokenizer
    # SigLIP was trained on lower-case text, padded to full length, with the padding attended to.
    is_siglip = model.config.model_type.startswith("siglip")
    context = min(model.config.text_config.max_position_embeddings, tokenizer.model_max_length)

    def image_features(pixels: Any) -> Any:
        return model.get_image_features(pixel_values=pixels).pooler_output

    def text_features(tokens: Any, mask: Any) -> Any:
        attention_mask = None if is_siglip else mask
        return model.get_text_features(input_ids=tokens, attention_mask=attention_mask).pooler_output

    def tokenize(text: str) -> list[int]:
        return tokenizer.encode(text.lower() if is_siglip else text, verbose=False)

    return Towers(
        name=spec.name,
        image=ImageTower(model, image_features, preprocess),
        text=TextTower(model, text_features, tokenizer.pad_token_id or 0),
        preprocess=preprocess,
        context=context,
        logit_scale=logit_scale_of(model),
        tokenize=tokenize,
        portable=portable_tokenizer(tokenizer, ["lower"] if is_siglip else []),
    )


def _load_model(spec: ModelSpec) -> Any:
    """Load the network in float32. Missing weights are an error, since transformers would leave them random."""
    model, loading_info = _from_pretrained(
        transformers.AutoModel, spec, dtype=torch.float32, weights_only=True, output_loading_info=True
    )
    if not (hasattr(model, "get_image_features") and hasattr(model, "get_text_features")):
        raise PliantError(f"{spec.name} does not embed both images and text. Choose a CLIP-like model.")
    if missing := sorted(loading_info["missing_keys"]):
        raise PliantError(f"The checkpoint of {spec.name} lacks weights for {listing(missing, 3)}.")
    return model


def portable_tokenizer(tokenizer: Any, cleaning: Sequence[str]) -> PortableTokenizer | None:
    """Return the portable equivalent of a transformers tokenizer after these `cleaning` steps, if it has one."""
    if hasattr(tokenizer, "backend_tokenizer"):
        return PortableTokenizer("tokenizers", tokenizer.backend_tokenizer.to_str().encode(), cleaning)
    if type(tokenizer).__name__ == "SiglipTokenizer":
        model = Path(tokenizer.vocab_file).read_bytes()
        steps = [*cleaning, *SIGLIP_CLEANING]
        return PortableTokenizer("sentencepiece", model, steps, suffix=[tokenizer.eos_token_id])
    return None


def _from_pretrained(factory: Any, spec: ModelSpec, **options: Any) -> Any:
    """Call `factory.from_pretrained`, trying the disk alone first so that a cached model needs no network."""
    try:
        return factory.from_pretrained(spec.weights, local_files_only=True, trust_remote_code=False, **options)
    except (OSError, ValueError, TypeError):  # a partly cached repository fails in each of these ways
        if spec.local:
            raise
    return factory.from_pretrained(spec.weights, trust_remote_code=False, **options)


def _read_preprocess(processor: Any, spec: ModelSpec) -> Preprocess:
    """Return an image processor's settings, after proving on a picture that `Preprocess` does the same."""
    preprocess = _settings_of(processor)
    if preprocess is None or not _reproduces(preprocess, processor):
        raise PliantError(
            f"{spec.name} prepares images in a way that Pliant does not support ({type(processor).__name__}). "
            "Embed them yourself, and import the vectors under a name such as external:mine."
        )
    return preprocess


def _settings_of(processor: Any) -> Preprocess | None:
    """Translate an image processor's settings, or return None if it has no fixed size."""
    size = dict(getattr(processor, "size", None) or {})
    resize = size.get("shortest_edge") or size.get("height")
    if not resize:
        return None
    crops = getattr(processor, "do_center_crop", False)
    return Preprocess(
        size=dict(processor.crop_size)["height"] if crops else resize,
        fit="crop" if size.get("shortest_edge") else "squash",
        resize=resize,
        resample=Image.Resampling(processor.resample).name.lower(),
        mean=tuple(processor.image_mean) if processor.do_normalize else (0, 0, 0),
        std=tuple(processor.image_std) if processor.do_normalize else (1, 1, 1),
    )


def _reproduces(preprocess: Preprocess, processor: Any) -> bool:
    """Return whether both turn a picture, which needs scaling and is not square, into nearly the same input."""
    width = 3 * preprocess.size
    height = 2 * preprocess.size
    picture = Image.fromarray(fingerprint_pixels(width)[0, :height])
    expected = processor(images=picture, return_tensors="pt")["pixel_values"][0].numpy()
    normalised = (preprocess.pixels(picture) / 255 - preprocess.mean) / preprocess.std
    actual = normalised.transpose(2, 0, 1)
    return actual.shape == expected.shape and bool(np.abs(expected - actual).mean() <= _MAX_INPUT_ERROR)
