"""The MAP carrier (ΣP + λI)⁻¹ ΣPm of eq. 52, for many combinations at once.

With γ = Σ1/c + λ and the primitives' W stacked, the matrix is γI − WᵀW, so by Woodbury the solution
is x = (b + Wᵀz)/γ, where b = ΣPm and (γI − WWᵀ)z = Wb. Each primitive's own block of WWᵀ is
diagonal. The block of the *lead* factor, the one of highest rank, is eliminated at no cost, which
leaves a system the size of the *rest*. Small ones are solved directly, large ones by iteration.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._compose.fusion_direct import solve_directly
from pliant._compose.fusion_iterative import solve_iteratively
from pliant._compose.gaussians import Gaussian

DIRECT_RANK = 48  # up to this rank of the rest, the direct solution is the faster
DIRECT_COUNT = 256  # with fewer combinations than this, iteration has too little to batch
FLOAT32_CONDITION = 1e4  # iteration is in float32, so it is kept to systems conditioned better than this


def map_carriers(gaussians: Sequence[Gaussian], codes: Ints, prior: float) -> Iterator[tuple[Ints, Floats]]:
    """Some rows of `codes` with their carriers, until each row has come once."""
    ranks = np.array([gaussian.rank for gaussian in gaussians])[codes]
    order = np.argsort(-ranks.sum(axis=0), kind="stable")
    codes, ranks = codes[:, order], ranks[:, order]

    stiffest = np.array([1 / gaussian.floor for gaussian in gaussians])
    softest = np.array([1 / (gaussian.floor + gaussian.variances.max(initial=0)) for gaussian in gaussians])
    condition = (stiffest[codes].sum(axis=1) + prior) / (softest[codes].sum(axis=1) + prior)
    large = np.flatnonzero((ranks[:, 1:].sum(axis=1) > DIRECT_RANK) & (condition < FLOAT32_CONDITION))
    remaining = np.ones(len(codes), dtype=bool)
    if len(large) >= DIRECT_COUNT:
        for rows, carriers in solve_iteratively(gaussians, codes[large], prior):
            remaining[large[rows]] = False
            yield large[rows], carriers
    rest = np.flatnonzero(remaining)
    for rows, carriers in solve_directly(gaussians, codes[rest], prior):
        yield rest[rows], carriers


def diagonal_carriers(gaussians: Sequence[Gaussian], codes: Ints, prior: float) -> Iterator[tuple[Ints, Floats]]:
    """The same where each covariance is cut down to its diagonal."""
    precisions = np.array([1 / gaussian.diagonal for gaussian in gaussians])
    pulls = precisions * [gaussian.mean for gaussian in gaussians]
    for start in range(0, len(codes), 256):
        block = codes[start : start + 256]
        yield start + np.arange(len(block)), pulls[block].sum(axis=1) / (precisions[block].sum(axis=1) + prior)
