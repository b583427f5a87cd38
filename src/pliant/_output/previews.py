"""Pictures for the page: thumbnails, parts of scenes, and heat maps."""

import io
from typing import Any

import numpy as np
from PIL import Image

from pliant._base.vectors import Floats

_JPEG_QUALITY = 88
_MIN_SCORE_RANGE = 1e-9  # keeps a scene of equal scores from dividing by zero

# Red, green, blue and alpha at even steps from low to high. Low scores are clear, so that the scene shows through.
_HEAT_COLOURS = np.array(
    [
        (80, 18, 123, 0),
        (140, 41, 129, 80),
        (222, 73, 104, 110),
        (254, 159, 109, 125),
        (252, 253, 150, 135),
    ]
)


def jpeg(image: Image.Image) -> bytes:
    """Return an image as the bytes of a JPEG file."""
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=_JPEG_QUALITY)
    return buffer.getvalue()


def heat_map(scores: Floats, best: float | None) -> bytes:
    """Return a scene's (height, width) scores as an RGBA PNG, in which NaN is clear.

    The colours run from the scene's median score up to `best`, the best score of all scenes.
    """
    low, high = _colour_range(scores, best)
    levels = np.nan_to_num((scores - low) / max(high - low, _MIN_SCORE_RANGE))
    stops = np.linspace(0, 1, len(_HEAT_COLOURS))
    channels = [np.interp(levels, stops, channel) for channel in _HEAT_COLOURS.T]
    image = Image.fromarray(np.stack(channels, axis=-1).astype(np.uint8))
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()


def _colour_range(scores: Floats, best: float | None) -> tuple[Any, Any]:
    """Return the scores that get the first and the last colour. They stay NumPy scalars, to keep the scores' dtype."""
    finite = scores[np.isfinite(scores)]
    if not len(finite):
        return 0, 1
    low = np.median(finite)
    high = finite.max() if best is None else max(finite.max(), best)
    return low, high
