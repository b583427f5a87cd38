"""The fixed inputs whose embeddings identify a set of weights.

Collections store those embeddings, so a change here is a change of format.
"""

import numpy as np

from pliant._base.vectors import Pixels

FINGERPRINT_TEXT = "a red boat"


def fingerprint_pixels(size: int) -> Pixels:
    """A (1, size, size, 3) picture: a red disc on two colour ramps."""
    y, x = np.mgrid[:size, :size] * 256 // size
    picture = np.stack([np.full_like(x, 40), x, y], axis=-1)
    picture[(x - 100) ** 2 + (y - 140) ** 2 < 60**2] = (220, 30, 30)
    return picture[None].astype(np.uint8)
