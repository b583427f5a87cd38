"""Writes a model's graphs and tokenizer into a folder, with neither torch nor transformers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from pliant._base.errors import PliantError, gist
from pliant._base.model import ModelCard
from pliant._base.vectors import Floats
from pliant._encoders.fingerprint import FINGERPRINT_TEXT, fingerprint_pixels, fingerprinted_card, require_sound
from pliant._encoders.graphs.checkpoint import (
    Checkpoint,
    TextInput,
    UnsupportedModelError,
    read_preprocess,
    read_text_input,
)
from pliant._encoders.graphs.exact import image_graph
from pliant._encoders.graphs.families import family_of, read_image_network, read_logit_scale, read_text_network
from pliant._encoders.graphs.text import TextTower
from pliant._encoders.privacy import import_openvino
from pliant._encoders.registry import ModelSpec
from pliant._encoders.tokenizer import token_matrix


def build(spec: ModelSpec, folder: Path) -> tuple[ModelCard, int]:
    """Write the image graph, the text tower and the tokenizer. Return the card, and the most tokens of a text.

    Each tower is written and let go before the next is read, so the whole model is never in memory.
    """
    with _unsupported_if_odd():
        checkpoint = Checkpoint(spec)
        family = family_of(checkpoint)
        preprocess = read_preprocess(checkpoint, family)
        text_input = read_text_input(checkpoint, family)
        text_input.tokenizer.save(folder)
        save_graph(image_graph(read_image_network(checkpoint), preprocess), folder / "image.xml")
        context = _write_text_tower(checkpoint, text_input, folder)

        image_features = _run(folder / "image.xml", fingerprint_pixels(preprocess.size))
        text_features = TextTower.load(folder)(token_matrix([FINGERPRINT_TEXT], text_input.tokenizer, context))
        card = fingerprinted_card(spec.name, preprocess, read_logit_scale(checkpoint), image_features, text_features)
    require_sound(card, spec)
    return card, context


def build_fast(spec: ModelSpec, folder: Path) -> None:
    """Write the `image.xml` of fast mode, and its weights."""
    from pliant._encoders.graphs.fast import fast_image_graph

    with _unsupported_if_odd():
        checkpoint = Checkpoint(spec)
        preprocess = read_preprocess(checkpoint, family_of(checkpoint))
        save_graph(fast_image_graph(read_image_network(checkpoint), preprocess), folder / "image.xml")


@contextmanager
def _unsupported_if_odd() -> Iterator[None]:
    """Leave a model whose settings or shapes are not as expected to transformers, which knows more variants."""
    try:
        yield
    except PliantError:
        raise
    except (RuntimeError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise UnsupportedModelError(f"its files are not as a SigLIP's or a CLIP's are ({gist(error)})") from error


def _write_text_tower(checkpoint: Checkpoint, text_input: TextInput, folder: Path) -> int:
    """Return the most tokens that it takes."""
    network = read_text_network(checkpoint, text_input.tokenizer("")[-1])
    TextTower(network, text_input.pad_token).save(folder)
    return min(len(network.positions), text_input.max_length or len(network.positions))


def save_graph(model: Any, path: Path) -> None:
    try:
        import_openvino().save_model(model, path, compress_to_fp16=False)
    except RuntimeError as error:  # which is how OpenVINO reports a full disk
        raise OSError(gist(error)) from error


def _run(path: Path, inputs: np.ndarray) -> Floats:
    compiled = import_openvino().Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return compiled(inputs)[0]
