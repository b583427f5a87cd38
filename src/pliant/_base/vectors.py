"""Checking and normalising embeddings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Pixels = NDArray[np.uint8]

# Between these lengths, a sum of squares neither underflows nor overflows in float32.
_MIN_SAFE_LENGTH = 1e-12
_MAX_SAFE_LENGTH = 1e12
_UNIT_TOLERANCE = 8  # machine epsilons; a length this close to 1 is 1 up to rounding
_FLOAT32_BYTES = 4


def unit(vectors: Floats) -> Floats:
    """Return the vectors scaled to length one along the last axis. The caller must rule out zero vectors."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def as_matrix(vectors: Any, width: int | None = None) -> NDArray[Any]:
    """View lists, arrays, data frames or CPU tensors as an (n, width) array of real numbers."""
    if hasattr(vectors, "detach"):  # NumPy has no bfloat16, and refuses tensors that track gradients
        vectors = vectors.detach().cpu()
        if vectors.element_size() < _FLOAT32_BYTES:
            vectors = vectors.float()
    if hasattr(vectors, "toarray"):
        raise PliantError("Vectors must be a dense array, and not a sparse one.")
    try:
        matrix = np.asarray(vectors)
        if matrix.dtype == object:
            matrix = np.array(matrix.tolist(), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise PliantError("Vectors must be rows of numbers, all of one length.") from error
    # The second sentences of these messages have the words that scikit-learn's checks look for.
    if matrix.dtype.kind == "c":
        raise PliantError("Vectors must hold real numbers. Complex data not supported.")
    if matrix.dtype.kind not in "fiu":
        raise PliantError(f"Vectors must hold real numbers, not {matrix.dtype.name} values.")
    if matrix.ndim != 2 or matrix.shape[1] == 0:
        remedy = "Reshape your data, as vector[None] does for a single vector."
        if matrix.ndim == 2:
            remedy = f"These have 0 feature(s) (shape={matrix.shape}) while a minimum of 1 is required."
        raise PliantError(f"Vectors must form a table with a row for each item, not shape {matrix.shape}. {remedy}")
    if width is not None and matrix.shape[1] != width:
        raise PliantError(
            f"These vectors have {matrix.shape[1]} dimensions where {width} are expected. "
            "Were they made by another model?"
        )
    return matrix


def unit_rows(matrix: NDArray[Any], names: Sequence[str] | None = None, dtype: type = np.float32) -> Floats:
    """Return the rows of an (n, d) matrix scaled to length one, as `dtype`.

    A row that is all zeros, or holds NaN or infinity, is an error; `names` identify the rows in its message.
    Rows that are already unit vectors to the precision of `dtype` pass through bit for bit.
    """
    with np.errstate(all="ignore"):
        rows: Floats = matrix.astype(dtype, copy=False)
        lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    if not np.all((lengths > _MIN_SAFE_LENGTH) & (lengths < _MAX_SAFE_LENGTH)):
        return _unit_rows_of_any_scale(matrix, names).astype(dtype)
    already_unit = np.abs(lengths - 1) <= _UNIT_TOLERANCE * np.finfo(dtype).eps
    if already_unit.all():
        return rows
    lengths[already_unit] = 1
    return rows / lengths[:, None]


def _unit_rows_of_any_scale(matrix: NDArray[Any], names: Sequence[str] | None) -> Floats:
    """Normalise in float64. Each row is first divided by its largest magnitude, so that its squares stay in range."""
    rows = matrix.astype(np.float64)
    peaks = np.maximum(rows.max(axis=1), -rows.min(axis=1))
    _refuse_rows(~np.isfinite(peaks), "holds NaN or infinity", names)
    _refuse_rows(peaks == 0, "is all zeros", names)
    return unit(rows / peaks[:, None])


def _refuse_rows(faulty: NDArray[np.bool_], fault: str, names: Sequence[str] | None) -> None:
    """Raise an error about the first faulty row, if there is one."""
    if faulty.any():
        row = int(faulty.argmax())
        which = f"for {names[row]!r}" if names is not None else f"in row {row} (counting from 0)"
        raise PliantError(f"The vector {which} {fault}. Embed it again, or leave it out.")
