"""The exact solver for MAP points, in float64. The module `fusion` explains the algebra and its symbols.

Combinations are arranged in grids of leads × rests, and each grid is cut into tiles. One matrix product then gives
the products of every lead's axes with every rest's axes in a tile.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._compose.design import group_indices, unique_rows
from pliant._compose.gaussians import Gaussian

_MAX_SIDE_LENGTH = 24  # leads or rests along one side of a tile, so that its result stays in the CPU's cache
_MAX_SIDE_RANK = 768  # their padded ranks together, so that the tile's cross products stay small


@dataclass(frozen=True)
class _TileSide:
    """The n leads, or the n rests, along one side of a tile. Rows of zeros pad them to a common rank."""

    rows: Floats  # (n, rank + 1, d): the stacked W, and then this side's part of b
    gram: Floats  # (n, rank, rank + 1): W·rowsᵀ, which is WWᵀ and then a column Wb
    floor_precision: Floats  # (n,): Σ1/c

    @classmethod
    def of(cls, gaussians: Sequence[Gaussian], codes: Ints) -> "_TileSide":
        """Stack the Gaussians of the primitives in each row of `codes`."""
        member_lists = [[gaussians[code] for code in row] for row in codes.tolist()]
        rank = max(sum(member.rank for member in members) for members in member_lists)
        dim = len(gaussians[0].mean)
        rows = np.zeros((len(codes), rank + 1, dim))
        floor_precision = np.empty(len(codes))
        for index, members in enumerate(member_lists):
            start = 0
            for member in members:
                rows[index, start : start + member.rank] = member.axes
                rows[index, -1] += member.weighted_mean
                start += member.rank
            floor_precision[index] = sum(1 / member.floor for member in members)
        return cls(rows, rows[:, :-1] @ rows.mT, floor_precision)


def solve_directly(gaussians: Sequence[Gaussian], codes: Ints, prior_precision: float) -> Iterator[tuple[Ints, Floats]]:
    """Yield the row indices into `codes` and the carriers of one tile at a time.

    The rows of `codes` must be distinct, with the lead in the first column.
    """
    if not len(codes):
        return
    ranks = np.array([gaussian.rank for gaussian in gaussians])
    for grid in _grids(codes):
        lead_codes = codes[grid[:, 0], :1]
        rest_codes = codes[grid[0], 1:]
        lead_chunks = list(_chunks_by_rank(ranks[lead_codes].sum(axis=1)))
        lead_sides = [_TileSide.of(gaussians, lead_codes[chunk]) for chunk in lead_chunks]
        for rest_chunk in _chunks_by_rank(ranks[rest_codes].sum(axis=1)):
            rest_side = _TileSide.of(gaussians, rest_codes[rest_chunk])
            for lead_chunk, lead_side in zip(lead_chunks, lead_sides, strict=True):
                rows = grid[np.ix_(lead_chunk, rest_chunk)].ravel()
                yield rows, _solve_tile(lead_side, rest_side, prior_precision)


def _grids(codes: Ints) -> Iterator[Ints]:
    """Yield (leads, rests) arrays of row indices into `codes`. Leads that occur with the same rests share a grid."""
    _, rest_of_row = unique_rows(codes[:, 1:])
    grid_by_rests: defaultdict[bytes, list[Ints]] = defaultdict(list)
    for _, lead_rows in group_indices(codes[:, 0]):
        sorted_rows = lead_rows[np.argsort(rest_of_row[lead_rows])]
        grid_by_rests[rest_of_row[sorted_rows].tobytes()].append(sorted_rows)
    for grid in grid_by_rests.values():
        yield np.array(grid)


def _chunks_by_rank(ranks: Ints) -> Iterator[Ints]:
    """Yield indices into `ranks`, a tile's side at a time. Similar ranks go together, so that little is padded."""
    chunk: list[int] = []
    for index in np.argsort(ranks, kind="stable").tolist():
        padded_rank = (len(chunk) + 1) * ranks[index]
        if chunk and (len(chunk) == _MAX_SIDE_LENGTH or padded_rank > _MAX_SIDE_RANK):
            yield np.array(chunk)
            chunk = []
        chunk.append(index)
    yield np.array(chunk)


def _solve_tile(lead: _TileSide, rest: _TileSide, prior_precision: float) -> Floats:
    """Return the (leads · rests, d) carriers of a tile, with the rest changing fastest.

    With the lead marked 1 and the rest 2, the system (γI − WWᵀ)z = Wb reads

        [  D    −X          ] [z₁]   [W₁b]
        [ −Xᵀ   γI − W₂W₂ᵀ  ] [z₂] = [W₂b],   where X = W₁W₂ᵀ, and D = γI − W₁W₁ᵀ is diagonal.

    So (γI − W₂W₂ᵀ − XᵀD⁻¹X) z₂ = W₂b + XᵀD⁻¹W₁b, and z₁ = D⁻¹(W₁b + Xz₂). Below, the first two axes of an array
    are the lead and the rest.
    """
    lead_count, lead_height, dim = lead.rows.shape
    rest_count, rest_height, _ = rest.rows.shape
    rest_rank = rest_height - 1

    # Each side's last row is its part of b, so this product holds X and the cross terms of W₁b and W₂b.
    products = lead.rows.reshape(-1, dim) @ rest.rows.reshape(-1, dim).T
    products = products.reshape(lead_count, lead_height, rest_count, rest_height).transpose(0, 2, 1, 3)
    cross = np.ascontiguousarray(products[..., :-1, :-1])  # X
    lead_target = products[..., :-1, -1] + lead.gram[:, None, :, -1]  # W₁b
    rest_target = products[..., -1, :-1] + rest.gram[None, :, :, -1]  # W₂b
    gamma = (lead.floor_precision[:, None] + rest.floor_precision + prior_precision)[..., None]

    lead_diagonal = np.einsum("nii->ni", lead.gram[..., :-1])
    lead_inverse = 1 / (gamma - lead_diagonal[:, None])  # D⁻¹
    scaled_cross = (cross * lead_inverse[..., None]).mT  # XᵀD⁻¹
    schur = gamma[..., None] * np.eye(rest_rank) - rest.gram[..., :-1] - scaled_cross @ cross
    rest_z = np.linalg.solve(schur, rest_target[..., None] + scaled_cross @ lead_target[..., None])
    lead_z = lead_inverse * (lead_target + (cross @ rest_z)[..., 0])

    # x = (b + Wᵀz)/γ. A coefficient of one after z takes in each side's part of b.
    ones = np.ones_like(gamma)
    lead_coefficients = np.concatenate([lead_z, ones], axis=-1) / gamma
    rest_coefficients = np.concatenate([rest_z[..., 0], ones], axis=-1) / gamma
    carriers = lead_coefficients @ lead.rows
    carriers += (rest_coefficients.swapaxes(0, 1) @ rest.rows).swapaxes(0, 1)
    return carriers.reshape(-1, dim)
