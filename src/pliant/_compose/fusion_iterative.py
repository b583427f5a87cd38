"""Preconditioned conjugate gradients in float32, for all combinations in step. `fusion` has the algebra.

The product of two primitives' axes is never formed: a step costs O(d · rank) a combination, as one
matrix product for each primitive.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from pliant._base.vectors import Floats, Ints
from pliant._compose.design import groups
from pliant._compose.gaussians import Gaussian

TOLERANCE = 2e-6
MAX_STEPS = 150

_BLOCK = 32_768


class _System:
    """S·z = γz − W_rest·lift(W_restᵀ·z) for each row of `codes`, which is sorted by lead."""

    def __init__(self, gaussians: Sequence[Gaussian], codes: Ints, prior: float) -> None:
        gamma = np.array([1 / gaussian.floor for gaussian in gaussians])[codes].sum(axis=1, keepdims=True) + prior
        self.gamma = gamma.astype(np.float32)
        self.leads = []
        for code, rows in groups(codes[:, 0]):
            inverse = (1 / (gamma[rows] - gaussians[code].gains)).astype(np.float32)
            self.leads.append((slice(rows[0], rows[-1] + 1), gaussians[code].axes.astype(np.float32), inverse))
        widths = [max(gaussians[code].rank for code in np.unique(column)) for column in codes.T[1:]]
        self.jacobi = np.zeros((len(codes), sum(widths)), np.float32)
        self.rests = []
        for factor, start in enumerate(np.cumsum([0, *widths[:-1]]), 1):
            for code, rows in groups(codes[:, factor]):
                columns = slice(start, start + gaussians[code].rank)
                self.jacobi[rows, columns] = 1 / (gamma[rows] - gaussians[code].gains)
                self.rests.append((_as_slice(rows), columns, gaussians[code].axes.astype(np.float32), factor == 1))
        self._wide = np.empty((len(codes), len(gaussians[0].mean)), np.float32)

    def expand(self, z: Floats) -> Floats:
        """W_restᵀ·z, in a buffer that the next call reuses."""
        for rows, columns, axes, first in self.rests:
            if not first:
                self._wide[rows] += z[rows, columns] @ axes
            elif isinstance(rows, slice):
                np.matmul(z[rows, columns], axes, out=self._wide[rows])
            else:
                self._wide[rows] = z[rows, columns] @ axes
        return self._wide

    def lift(self, wide: Floats) -> Floats:
        """γ(γI − W_leadᵀW_lead)⁻¹·wide, in place."""
        for rows, axes, inverse in self.leads:
            wide[rows] += ((wide[rows] @ axes.T) * inverse) @ axes
        return wide

    def project(self, wide: Floats) -> Floats:
        """W_rest·wide."""
        z = np.zeros_like(self.jacobi)
        for rows, columns, axes, _ in self.rests:
            z[rows, columns] = wide[rows] @ axes.T
        return z


def solve_iteratively(gaussians: Sequence[Gaussian], codes: Ints, prior: float) -> Iterator[tuple[Ints, Floats]]:
    """Yields only the rows that converged. The lead is in the first column."""
    pulls = np.array([gaussian.pull for gaussian in gaussians], np.float32)
    for block in np.array_split(np.lexsort(codes.T[::-1]), -(-len(codes) // _BLOCK)):
        system = _System(gaussians, codes[block], prior)
        wide = _add_pulls(system.expand(np.zeros_like(system.jacobi)), pulls, codes[block])
        z, converged = _conjugate_gradients(system, system.project(system.lift(wide)))
        wide = system.lift(_add_pulls(system.expand(z), pulls, codes[block]))
        for rows in np.array_split(np.flatnonzero(converged), len(block) // 256 + 1):
            yield block[rows], wide[rows] / system.gamma[rows]


def _conjugate_gradients(system: _System, residual: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    z, direction = np.zeros_like(residual), residual * system.jacobi
    size = _dots(residual, direction)
    enough = TOLERANCE**2 * size
    for _ in range(MAX_STEPS):
        active = size > enough  # a finished row would divide by zero, so it stands still
        if not active.any():
            break
        image = system.gamma * direction - system.project(system.lift(system.expand(direction)))
        step = np.divide(size, _dots(direction, image), out=np.zeros_like(size), where=active)
        z += step * direction
        residual -= step * image
        preconditioned = residual * system.jacobi
        size, previous = _dots(residual, preconditioned), size
        direction = preconditioned + np.divide(size, previous, out=np.zeros_like(size), where=active) * direction
    return z, (size <= enough)[:, 0]


def _add_pulls(wide: Floats, pulls: Floats, codes: Ints) -> Floats:
    for start in range(0, len(codes), 128):
        for column in codes[start : start + 128].T:
            wide[start : start + 128] += pulls[column]
    return wide


def _dots(first: Floats, second: Floats) -> Floats:
    return np.einsum("ij,ij->i", first, second)[:, None]


def _as_slice(rows: Ints) -> slice | Ints:
    """Evenly spaced rows, as a full grid has, can be used in place."""
    steps = np.diff(rows)
    return slice(rows[0], rows[-1] + 1, steps[0]) if len(steps) and (steps == steps[0]).all() else rows
