"""Preconditioned conjugate gradients in float32, for all combinations in step. `fusion` has the algebra.

The product of two primitives' axes is never formed: a step costs O(d · rank) a combination, as one
matrix product for each primitive.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pliant._base.parallel import Map, job_for_each_core
from pliant._base.vectors import Floats, Ints
from pliant._compose.design import groups
from pliant._compose.gaussians import Gaussian

TOLERANCE = 5e-6
MAX_STEPS = 150

_BLOCK = 32_768


class _Block(NamedTuple):
    """One primitive's part of the system."""

    rows: slice | Ints
    axes: Floats
    inverse: Floats  # 1 / (γ − gains), (rows, rank)
    columns: slice  # of z


class _System:
    """S·z = γz − W_rest·lift(W_restᵀ·z) for each row of `codes`, which is sorted by lead.

    `wide` holds a d-vector for each row, which the three steps pass on in place.
    """

    def __init__(self, gaussians: Sequence[Gaussian], codes: Ints, prior: float, each: Map) -> None:
        gamma = np.array([1 / gaussian.floor for gaussian in gaussians])[codes].sum(axis=1, keepdims=True) + prior

        def blocks(column: Ints, start: int) -> list[_Block]:
            def block(group: tuple[int, Ints]) -> _Block:
                gaussian, rows = gaussians[group[0]], _as_slice(group[1])
                inverse = (1 / (gamma[rows] - gaussian.gains)).astype(np.float32)
                return _Block(rows, gaussian.axes.astype(np.float32), inverse, slice(start, start + gaussian.rank))

            return each(block, list(groups(column)))

        starts = np.cumsum([0, *(max(gaussians[code].rank for code in np.unique(column)) for column in codes.T[1:])])
        self._each, self._leads = each, blocks(codes[:, 0], 0)
        self._rests = [blocks(column, start) for column, start in zip(codes.T[1:], starts, strict=False)]
        self.gamma, self.jacobi = gamma.astype(np.float32), np.zeros((len(codes), starts[-1]), np.float32)
        for rest in chain(*self._rests):
            self.jacobi[rest.rows, rest.columns] = rest.inverse
        self.wide = np.zeros((len(codes), len(gaussians[0].mean)), np.float32)

    def expand(self, z: Floats) -> None:
        """wide = W_restᵀ·z."""

        def put(block: _Block) -> None:
            if isinstance(block.rows, slice):
                np.matmul(z[block.rows, block.columns], block.axes, out=self.wide[block.rows])
            else:
                self.wide[block.rows] = z[block.rows, block.columns] @ block.axes

        def add(block: _Block) -> None:
            self.wide[block.rows] += z[block.rows, block.columns] @ block.axes

        for factor, blocks in enumerate(self._rests):
            self._each(add if factor else put, blocks)

    def lift(self) -> None:
        """wide = γ(γI − W_leadᵀW_lead)⁻¹·wide."""

        def apply(block: _Block) -> None:
            self.wide[block.rows] += ((self.wide[block.rows] @ block.axes.T) * block.inverse) @ block.axes

        self._each(apply, self._leads)

    def project(self) -> Floats:
        """W_rest·wide."""
        z = np.zeros(self.jacobi.shape, np.float32)

        def put(block: _Block) -> None:
            z[block.rows, block.columns] = self.wide[block.rows] @ block.axes.T

        self._each(put, [*chain(*self._rests)])
        return z


def solve_iteratively(gaussians: Sequence[Gaussian], codes: Ints, prior: float) -> Iterator[tuple[Ints, Floats]]:
    """Yields only the rows that converged. The lead is in the first column."""
    pulls = np.array([gaussian.pull for gaussian in gaussians], np.float32)
    for block in np.array_split(np.lexsort(codes.T[::-1]), -(-len(codes) // _BLOCK)):
        with job_for_each_core() as each:
            system = _System(gaussians, codes[block], prior, each)
            _add_pulls(system.wide, pulls, codes[block])
            system.lift()
            z, converged = _conjugate_gradients(system, system.project())
            system.expand(z)
            _add_pulls(system.wide, pulls, codes[block])
            system.lift()
        for rows in np.array_split(np.flatnonzero(converged), len(block) // 256 + 1):
            yield block[rows], system.wide[rows] / system.gamma[rows]


def _conjugate_gradients(system: _System, residual: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    z, direction = np.zeros_like(residual), residual * system.jacobi
    size = _dots(residual, direction)
    enough = TOLERANCE**2 * size
    for _ in range(MAX_STEPS):
        active = size > enough  # a finished row would divide by zero, so it stands still
        if not active.any():
            break
        system.expand(direction)
        system.lift()
        image = system.gamma * direction - system.project()
        step = np.divide(size, _dots(direction, image), out=np.zeros_like(size), where=active)
        z += step * direction
        residual -= step * image
        preconditioned = residual * system.jacobi
        size, previous = _dots(residual, preconditioned), size
        direction = preconditioned + np.divide(size, previous, out=np.zeros_like(size), where=active) * direction
    return z, (size <= enough)[:, 0]


def _add_pulls(wide: Floats, pulls: Floats, codes: Ints) -> None:
    for start in range(0, len(codes), 128):
        for column in codes[start : start + 128].T:
            wide[start : start + 128] += pulls[column]


def _dots(first: Floats, second: Floats) -> Floats:
    return np.einsum("ij,ij->i", first, second)[:, None]


def _as_slice(rows: Ints) -> slice | Ints:
    """Evenly spaced rows, as a full grid has, can be used in place."""
    steps = np.diff(rows)
    return slice(rows[0], rows[-1] + 1, steps[0]) if len(steps) and (steps == steps[0]).all() else rows
