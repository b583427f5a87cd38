"""The fixed inputs whose embeddings identify a set of weights.

Collections store those embeddings, so a change here is a change of format.
"""

import numpy as np

from pliant._base.vectors import Pixels

FINGERPRINT_TEXT = "a red boat"

# The picture is laid out on coordinates from 0 to 255, whatever its size in pixels.
_DISC_X = 100
_DISC_Y = 140
_DISC_RADIUS = 60
_DISC_COLOUR = (220, 30, 30)
_BACKGROUND_RED = 40


def fingerprint_pixels(size: int) -> Pixels:
    """Return a (1, size, size, 3) picture: a red disc on a ramp of green across and a ramp of blue down."""
    y, x = np.mgrid[:size, :size] * 256 // size
    picture = np.stack([np.full_like(x, _BACKGROUND_RED), x, y], axis=-1)
    in_disc = (x - _DISC_X) ** 2 + (y - _DISC_Y) ** 2 < _DISC_RADIUS**2
    picture[in_disc] = _DISC_COLOUR
    return picture[None].astype(np.uint8)
