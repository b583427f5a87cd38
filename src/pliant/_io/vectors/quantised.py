"""AlphaEarth's embeddings as they are published: unit vectors, whose signed square roots are rounded to int8."""

import numpy as np
from numpy.typing import NDArray

from pliant._base.vectors import Floats

_DIMENSIONS = 64
_SCALE = 127.5
_NO_DATA = -128
_SAMPLE_SIZE = 1_024  # rows, that show whether all are quantised
_LENGTH_TOLERANCE = 0.03  # rounding changes a length by under a hundredth


def dequantised(matrix: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Return vectors (n, d) as they are meant, and whether each row (n,) stands for no data.

    A value q means sign(q) · (q / 127.5)². No file says so, but only AlphaEarth's vectors then have a length of one.
    Any others are returned as they are.
    """
    if matrix.shape[1] != _DIMENSIONS:
        return matrix, np.zeros(len(matrix), bool)
    is_missing = np.all(matrix == _NO_DATA, axis=1)
    lengths = np.linalg.norm(_squared(matrix[np.flatnonzero(~is_missing)[:_SAMPLE_SIZE]]), axis=1)
    is_quantised = len(lengths) > 0 and np.median(np.abs(lengths - 1)) < _LENGTH_TOLERANCE
    return _squared(matrix) if is_quantised else matrix, is_missing


def _squared(values: Floats) -> Floats:
    scaled = np.clip(values / np.float32(_SCALE), -1, 1)
    return scaled * np.abs(scaled)
