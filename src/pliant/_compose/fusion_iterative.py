"""The iterative solver for MAP points, in float32. The module `fusion` explains the algebra and its symbols.

With the lead marked 1 and the rest 2, eliminating the lead leaves

    (γI − W₂LW₂ᵀ) z = W₂Lb  and  x = L(b + W₂ᵀz) / γ,  where L = γ(γI − W₁ᵀW₁)⁻¹.

Preconditioned conjugate gradients solve this for all combinations in step. The product of two primitives' axes is
never formed: a step costs O(d · rank) for each combination, as one matrix product for each primitive.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pliant._base.parallel import Map, core_pool
from pliant._base.vectors import Floats, Ints
from pliant._compose.design import group_indices, lexical_order
from pliant._compose.gaussians import Gaussian

TOLERANCE = 5e-6  # the norm of the preconditioned residual at which a row has converged, relative to its first
MAX_STEPS = 150  # a row that needs more is left to the direct solver

_MAX_SYSTEM_ROWS = 32_768  # combinations solved in step; this bounds the memory of the workspace
_ADD_BATCH = 128  # combinations whose b is gathered at a time, so that the temporary array stays small
_YIELD_BATCH = 256  # carriers handed to the caller at a time


class _PrimitiveBlock(NamedTuple):
    """One primitive's part of the system."""

    rows: slice | Ints  # the combinations that hold the primitive
    columns: slice  # its entries of z, if it is among the rest
    axes: Floats  # W, (rank, d)
    inverse_diagonal: Floats  # (rows, rank), the inverse of its diagonal block γI − WWᵀ


class _SchurSystem:
    """The matrix γI − W₂LW₂ᵀ of each row of `codes`, as operations on all rows at once.

    `codes` is sorted by its lead. `workspace` holds a d-vector for each row, which the operations update in place.
    """

    def __init__(self, gaussians: Sequence[Gaussian], codes: Ints, prior_precision: float, parallel_map: Map) -> None:
        self._gaussians = gaussians
        self._codes = codes
        self._parallel_map = parallel_map

        floor_precisions = np.array([1 / gaussian.floor for gaussian in gaussians])
        gamma = floor_precisions[codes].sum(axis=1, keepdims=True) + prior_precision
        self.gamma = gamma.astype(np.float32)
        self._lead_blocks = self._make_blocks(codes[:, 0], gamma, first_column=0)

        # Each of the other factors gets as many columns of z as its highest rank.
        self._rest_blocks_by_factor = []
        width = 0
        for factor_codes in codes.T[1:]:
            self._rest_blocks_by_factor.append(self._make_blocks(factor_codes, gamma, first_column=width))
            width += max(gaussians[code].rank for code in np.unique(factor_codes))
        self._rest_blocks = list(chain.from_iterable(self._rest_blocks_by_factor))

        self.preconditioner = np.zeros((len(codes), width), np.float32)  # Jacobi's, for γI − W₂W₂ᵀ
        for block in self._rest_blocks:
            self.preconditioner[block.rows, block.columns] = block.inverse_diagonal
        self.workspace = np.zeros((len(codes), len(gaussians[0].mean)), np.float32)

    def _make_blocks(self, factor_codes: Ints, gamma: Floats, first_column: int) -> list[_PrimitiveBlock]:
        """Return a block for each primitive of one factor."""

        def make_block(group: tuple[int, Ints]) -> _PrimitiveBlock:
            code, indices = group
            gaussian = self._gaussians[code]
            rows = _as_slice(indices)
            return _PrimitiveBlock(
                rows=rows,
                columns=slice(first_column, first_column + gaussian.rank),
                axes=gaussian.axes.astype(np.float32),
                inverse_diagonal=(1 / (gamma[rows] - gaussian.squared_axis_lengths)).astype(np.float32),
            )

        return self._parallel_map(make_block, list(group_indices(factor_codes)))

    def multiply(self, z: Floats) -> Floats:
        """Return (γI − W₂LW₂ᵀ)z. This overwrites the workspace."""
        self.expand(z)
        self.apply_lead_inverse()
        return self.gamma * z - self.project()

    def expand(self, z: Floats) -> None:
        """Set the workspace to W₂ᵀz."""

        def assign(block: _PrimitiveBlock) -> None:
            if isinstance(block.rows, slice):
                np.matmul(z[block.rows, block.columns], block.axes, out=self.workspace[block.rows])
            else:
                self.workspace[block.rows] = z[block.rows, block.columns] @ block.axes

        def add(block: _PrimitiveBlock) -> None:
            self.workspace[block.rows] += z[block.rows, block.columns] @ block.axes

        # The blocks of one factor have no row in common, so they can run in parallel. Two factors cannot.
        first_blocks, *later_blocks = self._rest_blocks_by_factor
        self._parallel_map(assign, first_blocks)
        for blocks in later_blocks:
            self._parallel_map(add, blocks)

    def add_weighted_means(self, weighted_means: Floats) -> None:
        """Add b = ΣPm to the workspace, given the (primitives, d) array of each Pm."""
        for start in range(0, len(self._codes), _ADD_BATCH):
            rows = slice(start, start + _ADD_BATCH)
            for factor_codes in self._codes[rows].T:
                self.workspace[rows] += weighted_means[factor_codes]

    def apply_lead_inverse(self) -> None:
        """Multiply the workspace by L = γ(γI − W₁ᵀW₁)⁻¹, which equals I + W₁ᵀ(γI − W₁W₁ᵀ)⁻¹W₁."""

        def apply(block: _PrimitiveBlock) -> None:
            coefficients = (self.workspace[block.rows] @ block.axes.T) * block.inverse_diagonal
            self.workspace[block.rows] += coefficients @ block.axes

        self._parallel_map(apply, self._lead_blocks)

    def project(self) -> Floats:
        """Return W₂ times the workspace."""
        z = np.zeros(self.preconditioner.shape, np.float32)

        def assign(block: _PrimitiveBlock) -> None:
            z[block.rows, block.columns] = self.workspace[block.rows] @ block.axes.T

        self._parallel_map(assign, self._rest_blocks)
        return z


def solve_iteratively(
    gaussians: Sequence[Gaussian], codes: Ints, prior_precision: float
) -> Iterator[tuple[Ints, Floats]]:
    """Yield batches of row indices into `codes` with their carriers, for only the rows that converged.

    `codes` has two columns or more, with the lead in the first.
    """
    weighted_means = np.array([gaussian.weighted_mean for gaussian in gaussians], np.float32)
    system_count = math.ceil(len(codes) / _MAX_SYSTEM_ROWS)
    for system_rows in np.array_split(lexical_order(codes), system_count):
        with core_pool() as parallel_map:
            system = _SchurSystem(gaussians, codes[system_rows], prior_precision, parallel_map)

            # The right-hand side is W₂Lb.
            system.add_weighted_means(weighted_means)
            system.apply_lead_inverse()
            z, converged = _conjugate_gradients(system, system.project())

            # This leaves γx = L(b + W₂ᵀz) in the workspace.
            system.expand(z)
            system.add_weighted_means(weighted_means)
            system.apply_lead_inverse()

        batch_count = len(system_rows) // _YIELD_BATCH + 1
        for rows in np.array_split(np.flatnonzero(converged), batch_count):
            yield system_rows[rows], system.workspace[rows] / system.gamma[rows]


def _conjugate_gradients(system: _SchurSystem, target: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Return the z that solves each row's system for `target`, and whether that row converged.

    This is the textbook preconditioned method, started from zero. It overwrites `target`.
    """
    z = np.zeros_like(target)
    residual = target
    direction = residual * system.preconditioner
    squared_norm = _dots(residual, direction)  # of the residual, in the preconditioner's metric
    converged_below = TOLERANCE**2 * squared_norm
    for _ in range(MAX_STEPS):
        active = squared_norm > converged_below
        if not active.any():
            break
        product = system.multiply(direction)
        step = _divide_where(active, squared_norm, _dots(direction, product))
        z += step * direction
        residual -= step * product

        preconditioned = residual * system.preconditioner
        previous_squared_norm = squared_norm
        squared_norm = _dots(residual, preconditioned)
        direction = preconditioned + _divide_where(active, squared_norm, previous_squared_norm) * direction
    return z, (squared_norm <= converged_below)[:, 0]


def _divide_where(active: NDArray[np.bool_], numerator: Floats, denominator: Floats) -> Floats:
    """Return the quotient in active rows, and zero in finished rows, which would otherwise divide by zero."""
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=active)


def _dots(first: Floats, second: Floats) -> Floats:
    """Return the dot product of each pair of rows, as a column."""
    return np.einsum("ij,ij->i", first, second)[:, None]


def _as_slice(rows: Ints) -> slice | Ints:
    """Return evenly spaced rows, such as a full product has, as a slice. A slice indexes without a copy."""
    steps = np.diff(rows)
    if len(steps) and (steps == steps[0]).all():
        return slice(rows[0], rows[-1] + 1, steps[0])
    return rows
