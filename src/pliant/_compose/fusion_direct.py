"""The exact solution, in float64, on tiles of leads × rests. `fusion` has the algebra."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._compose.design import distinct, groups
from pliant._compose.gaussians import Gaussian

_TILE_SIDE = 24  # primitives, so that a tile's result stays in the cache
_TILE_RANK = 768  # their ranks together, so that its cross products stay small


@dataclass(frozen=True)
class _Side:
    """Some leads, or some rests, padded to one rank."""

    rows: Floats  # (n, rank + 1, d): W, and then the pull
    gram: Floats  # (n, rank, rank + 1): W·rowsᵀ
    stiffness: Floats  # (n,): Σ1/c

    @classmethod
    def of(cls, gaussians: Sequence[Gaussian], codes: Ints) -> "_Side":
        members = [[gaussians[code] for code in row] for row in codes.tolist()]
        rank = max(sum(member.rank for member in row) for row in members)
        rows = np.zeros((len(codes), rank + 1, len(gaussians[0].mean)))
        for stacked, row in zip(rows, members, strict=True):
            start = 0
            for member in row:
                stacked[start : start + member.rank] = member.axes
                stacked[-1] += member.pull
                start += member.rank
        stiffness = np.array([sum(1 / member.floor for member in row) for row in members], np.float64)
        return cls(rows, rows[:, :-1] @ rows.mT, stiffness)


def solve_directly(gaussians: Sequence[Gaussian], codes: Ints, prior: float) -> Iterator[tuple[Ints, Floats]]:
    """`codes` has distinct rows, with the lead in the first column."""
    if not len(codes):
        return
    ranks = np.array([gaussian.rank for gaussian in gaussians])
    rests, rest_of = distinct(codes[:, 1:])
    grids: defaultdict[bytes, list[Ints]] = defaultdict(list)  # leads that meet the same rests form a grid
    for _, rows in groups(codes[:, 0]):
        rows = rows[np.argsort(rest_of[rows])]
        grids[rest_of[rows].tobytes()].append(rows)
    for grid in map(np.array, grids.values()):
        lead_codes, rest_codes = codes[grid[:, 0], :1], rests[rest_of[grid[0]]]
        leads = [(chunk, _Side.of(gaussians, lead_codes[chunk])) for chunk in _chunks(ranks[lead_codes].sum(axis=1))]
        for across in _chunks(ranks[rest_codes].sum(axis=1)):
            rest = _Side.of(gaussians, rest_codes[across])
            for down, lead in leads:
                yield grid[np.ix_(down, across)].ravel(), _solve_tile(lead, rest, prior)


def _chunks(ranks: Ints) -> Iterator[Ints]:
    """Places in runs of like rank, so that little is padded."""
    chunk: list[int] = []
    for place in np.argsort(ranks, kind="stable").tolist():
        if chunk and (len(chunk) == _TILE_SIDE or (len(chunk) + 1) * ranks[place] > _TILE_RANK):
            yield np.array(chunk)
            chunk = []
        chunk.append(place)
    yield np.array(chunk)


def _solve_tile(lead: _Side, rest: _Side, prior: float) -> Floats:
    (leads, lead_rows, dim), (rests, rest_rows, _) = lead.rows.shape, rest.rows.shape
    products = lead.rows.reshape(-1, dim) @ rest.rows.reshape(-1, dim).T
    products = products.reshape(leads, lead_rows, rests, rest_rows).transpose(0, 2, 1, 3)
    cross = np.ascontiguousarray(products[..., :-1, :-1])  # (leads, rests, lead rank, rest rank)
    lead_target = products[..., :-1, -1] + lead.gram[:, None, :, -1]
    rest_target = products[..., -1, :-1] + rest.gram[None, :, :, -1]
    gamma = (lead.stiffness[:, None] + rest.stiffness + prior)[..., None]

    inverse = 1 / (gamma - np.einsum("nii->ni", lead.gram[..., :-1])[:, None])
    weighted = (cross * inverse[..., None]).mT
    schur = gamma[..., None] * np.eye(rest_rows - 1) - rest.gram[..., :-1] - weighted @ cross
    rest_z = np.linalg.solve(schur, rest_target[..., None] + weighted @ lead_target[..., None])
    lead_z = inverse * (lead_target + (cross @ rest_z)[..., 0])

    one = np.ones_like(gamma)
    carriers = (np.concatenate([lead_z, one], axis=-1) / gamma) @ lead.rows
    carriers += ((np.concatenate([rest_z[..., 0], one], axis=-1) / gamma).swapaxes(0, 1) @ rest.rows).swapaxes(0, 1)
    return carriers.reshape(-1, dim)
