"""Pictures for the page: thumbnails, parts of scenes, and heat maps."""

import io

import numpy as np
from PIL import Image

from pliant._base.vectors import Floats

# From low to high. Low scores are clear, so that the scene shows through.
_HEAT = np.array(
    [(80, 18, 123, 0), (140, 41, 129, 80), (222, 73, 104, 110), (254, 159, 109, 125), (252, 253, 150, 135)]
)


def jpeg(image: Image.Image) -> bytes:
    image.save(data := io.BytesIO(), "JPEG", quality=88)
    return data.getvalue()


def heat_map(scores: Floats, best: float | None) -> bytes:
    """A PNG that runs from the scene's median score up to `best`, the best of all scenes."""
    known = scores[np.isfinite(scores)]
    low, high = (np.median(known), max(known.max(), -np.inf if best is None else best)) if len(known) else (0, 1)
    shares = np.nan_to_num((scores - low) / max(high - low, 1e-9))
    channels = [np.interp(shares, np.linspace(0, 1, len(_HEAT)), channel) for channel in _HEAT.T]
    Image.fromarray(np.stack(channels, axis=-1).astype(np.uint8)).save(data := io.BytesIO(), "PNG")
    return data.getvalue()
