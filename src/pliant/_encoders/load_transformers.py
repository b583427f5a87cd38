"""Builds `Towers` from a transformers repository or folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
import transformers
from PIL import Image

from pliant._base.errors import PliantError, listing
from pliant._base.model import Preprocess
from pliant._encoders.fingerprint import fingerprint_pixels
from pliant._encoders.registry import ModelSpec
from pliant._encoders.tokenizer import PortableTokenizer
from pliant._encoders.towers import ImageTower, TextTower, Towers, logit_scale_of, quiet


def load(spec: ModelSpec) -> Towers:
    with quiet():
        model, report = _fetch(
            transformers.AutoModel, spec, dtype=torch.float32, weights_only=True, output_loading_info=True
        )
        if not (hasattr(model, "get_image_features") and hasattr(model, "get_text_features")):
            raise PliantError(f"{spec.name} does not embed both images and text. Choose a CLIP-like model.")
        if missing := sorted(report["missing_keys"]):
            raise PliantError(f"The checkpoint of {spec.name} lacks weights for {listing(missing, 3)}.")
        processor = _fetch(transformers.AutoProcessor, spec)
    steps = _preprocess(processor.image_processor, spec)
    tokenizer = processor.tokenizer
    # SigLIP was trained on lower-case text, padded to full length, with the padding attended to.
    siglip = model.config.model_type.startswith("siglip")
    context = min(model.config.text_config.max_position_embeddings, tokenizer.model_max_length)

    def image_features(pixels: Any) -> Any:
        return model.get_image_features(pixel_values=pixels).pooler_output

    def text_features(tokens: Any, mask: Any) -> Any:
        return model.get_text_features(input_ids=tokens, attention_mask=None if siglip else mask).pooler_output

    return Towers(
        name=spec.name,
        image=ImageTower(model, image_features, steps),
        text=TextTower(model, text_features, tokenizer.pad_token_id or 0),
        preprocess=steps,
        context=context,
        logit_scale=logit_scale_of(model),
        tokenize=lambda text: tokenizer.encode(text.lower() if siglip else text, verbose=False),
        portable=portable_tokenizer(tokenizer, ["lower"] if siglip else []),
    )


def portable_tokenizer(tokenizer: Any, cleaning: Sequence[str]) -> PortableTokenizer | None:
    """The counterpart of a transformers tokenizer, if it has one."""
    if hasattr(tokenizer, "backend_tokenizer"):
        return PortableTokenizer("tokenizers", tokenizer.backend_tokenizer.to_str().encode(), cleaning)
    if type(tokenizer).__name__ == "SiglipTokenizer":
        model, steps = Path(tokenizer.vocab_file).read_bytes(), [*cleaning, "lower", "punctuation", "spaces"]
        return PortableTokenizer("sentencepiece", model, steps, [tokenizer.eos_token_id])
    return None


def _fetch(factory: Any, spec: ModelSpec, **options: Any) -> Any:
    """From the disk if it is there, so that a cached model needs no network."""
    try:
        return factory.from_pretrained(spec.weights, local_files_only=True, trust_remote_code=False, **options)
    except (OSError, ValueError, TypeError):  # a partly cached repository fails in each of these ways
        if spec.local:
            raise
    return factory.from_pretrained(spec.weights, trust_remote_code=False, **options)


def _preprocess(processor: Any, spec: ModelSpec) -> Preprocess:
    """Read the processor's settings, and prove on a picture that `Preprocess` does the same."""
    unsupported = PliantError(
        f"{spec.name} prepares images in a way that Pliant does not support ({type(processor).__name__}). "
        "Embed them yourself, and import the vectors under a name such as external:mine."
    )
    size = dict(getattr(processor, "size", None) or {})
    resize = size.get("shortest_edge") or size.get("height")
    if not resize:
        raise unsupported
    fit: Literal["crop", "squash"] = "crop" if size.get("shortest_edge") else "squash"
    side = dict(processor.crop_size)["height"] if getattr(processor, "do_center_crop", False) else resize
    mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else ([0] * 3, [1] * 3)
    resample = Image.Resampling(processor.resample).name.lower()
    steps = Preprocess(side, fit, resize, resample, tuple(mean), tuple(std))

    picture = Image.fromarray(fingerprint_pixels(3 * side)[0, : 2 * side])
    theirs = processor(images=picture, return_tensors="pt")["pixel_values"][0].numpy()
    ours = ((steps.pixels(picture) / 255 - steps.mean) / steps.std).transpose(2, 0, 1)
    if theirs.shape != ours.shape or np.abs(theirs - ours).mean() > 0.01:
        raise unsupported
    return steps
