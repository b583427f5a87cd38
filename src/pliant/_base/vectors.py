"""Checking and normalising embeddings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Pixels = NDArray[np.uint8]


def unit(vectors: Floats) -> Floats:
    """Scale along the last axis to length one. The caller rules out zeros."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def as_matrix(vectors: Any, width: int | None = None) -> NDArray[Any]:
    """View lists, arrays, data frames or CPU tensors as an (n, width) array of real numbers."""
    if hasattr(vectors, "detach"):  # NumPy has no bfloat16, and refuses tensors that track gradients
        vectors = vectors.detach().cpu()
        vectors = vectors.float() if vectors.element_size() < 4 else vectors
    try:
        matrix = np.asarray(vectors)
        if matrix.dtype == object:
            matrix = np.array(matrix.tolist(), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise PliantError("Vectors must be rows of numbers, all of one length.") from error
    if matrix.dtype.kind not in "fiu":
        raise PliantError(f"Vectors must hold real numbers, not {matrix.dtype.name} values.")
    if matrix.ndim != 2 or matrix.shape[1] == 0:
        raise PliantError(f"Vectors must form a table with a row for each item, not shape {matrix.shape}.")
    if width is not None and matrix.shape[1] != width:
        raise PliantError(
            f"These vectors have {matrix.shape[1]} dimensions where {width} are expected. "
            "Were they made by another model?"
        )
    return matrix


def unit_rows(matrix: NDArray[Any], names: Sequence[str] | None = None, dtype: type = np.float32) -> Floats:
    """Normalise each row, refusing those without a direction. `names` identify rows in the error.

    Rows that are already unit vectors to the precision of `dtype` pass through bit for bit.
    """
    with np.errstate(all="ignore"):
        quick: Floats = matrix.astype(dtype, copy=False)
        lengths = np.sqrt(np.einsum("ij,ij->i", quick, quick))
    if np.all((lengths > 1e-12) & (lengths < 1e12)):
        lengths[np.abs(lengths - 1) <= 8 * np.finfo(dtype).eps] = 1
        return quick if np.all(lengths == 1) else quick / lengths[:, None]
    rows = matrix.astype(np.float64)
    peak = np.maximum(rows.max(axis=1), -rows.min(axis=1))
    for faulty, fault in ((~np.isfinite(peak), "holds NaN or infinity"), (peak == 0, "is all zeros")):
        if faulty.any():
            row = int(faulty.argmax())
            which = f"for {names[row]!r}" if names is not None else f"in row {row} (counting from 0)"
            raise PliantError(f"The vector {which} {fault}. Embed it again, or leave it out.")
    return unit(rows / peak[:, None]).astype(dtype)  # their squares would have left the range of the type
