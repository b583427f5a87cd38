"""Converts a loaded model to OpenVINO's format, and proves that the result agrees with torch."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from pliant._base.errors import gist
from pliant._base.model import SAME_WEIGHTS_COSINE, agree
from pliant._base.vectors import unit
from pliant._encoders.fingerprint import fingerprint_pixels
from pliant._encoders.privacy import import_openvino
from pliant._encoders.runtime import RuntimeUnavailableError
from pliant._encoders.tokenizer import token_matrix
from pliant._encoders.towers import Towers, quiet

# The portable tokenizer must agree with the library's on case, spacing, punctuation and Unicode.
_TRIAL_TEXTS = (
    "",
    "Runway",
    "  a  RED shirt,\tbut (dark-blue)! ",
    "it's 3.5 km/h & 100% <ok> snake_case",
    "crème brûlée, ﬁne “quotes”",
)


def convert(towers: Towers, folder: Path) -> None:
    """Write `image.xml`, `text.xml`, their weights and the tokenizer into `folder`."""
    portable = towers.portable
    if portable is None or any(portable(text) != towers.tokenize(text) for text in _TRIAL_TEXTS):
        raise RuntimeUnavailableError("its tokenizer does not work outside its own library")
    portable.save(folder)
    picture = fingerprint_pixels(towers.preprocess.size)
    negative = 255 - picture
    upside_down = picture[:, ::-1]
    pixels = np.concatenate([picture, negative, upside_down])
    tokens = token_matrix(["a red boat", "sand", "two runways"], towers.tokenize, towers.context)
    try:
        _export(towers.image, pixels, folder / "image.xml")
        _export(towers.text, tokens, folder / "text.xml")
    except RuntimeUnavailableError:
        raise
    except Exception as error:  # tracing and OpenVINO's front end raise many kinds
        raise RuntimeUnavailableError(f"the conversion failed: {gist(error)}") from error


def _export(tower: Any, examples: Any, path: Path) -> None:
    """Trace one tower, check it against torch, and save it.

    Tracing on two of the three `examples` and checking on all shows up a batch size or length that got fixed.
    """
    openvino = import_openvino()
    with quiet(), torch.no_grad():
        inputs = torch.from_numpy(examples)
        shape = openvino.PartialShape([-1, *examples.shape[1:]])
        model = openvino.convert_model(tower, example_input=inputs[:2], input=[(shape, inputs.dtype)])
        expected = tower(inputs).numpy()
    compiled = openvino.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    actual = compiled(examples)[0]
    if not agree(unit(actual), unit(expected), SAME_WEIGHTS_COSINE):
        raise RuntimeUnavailableError("the converted model disagrees with the original")
    openvino.save_model(model, path, compress_to_fp16=False)
