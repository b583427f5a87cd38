"""Fusing the Gaussians of a combination's primitives into its MAP point, for many combinations at once.

The MAP point, which the paper calls the *carrier*, is x = (ΣP + λI)⁻¹ ΣPm (eq. 52). The sums run over the
combination's primitives, each of which has a mean m and a precision P = I/c − WᵀW (see `gaussians`).

Stack the primitives' W, and let γ = Σ1/c + λ and b = ΣPm. The matrix to invert is then γI − WᵀW, so by the
Woodbury identity

    x = (b + Wᵀz) / γ,  where  (γI − WWᵀ) z = Wb.

The size of that system is the sum of the primitives' ranks, whatever d is. Each primitive's own block of WWᵀ is
diagonal, so one block can be eliminated at no cost. That is done for the *lead* factor, the one of highest rank,
which leaves a Schur complement the size of the other primitives, the *rest*. `fusion_direct` solves the small
systems, and `fusion_iterative` the large ones.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._compose.fusion_direct import solve_directly
from pliant._compose.fusion_iterative import solve_iteratively
from pliant._compose.gaussians import Gaussian

MAX_DIRECT_RANK = 48  # up to this rank of the rest, the direct solver is the faster one
MIN_ITERATIVE_COUNT = 256  # with fewer combinations than this, the iterative solver has too little to batch
MAX_ITERATIVE_CONDITION = 1e4  # the iterative solver works in float32, so it needs a condition number below this

_DIAGONAL_BATCH = 256  # combinations


def map_carriers(gaussians: Sequence[Gaussian], codes: Ints, prior_precision: float) -> Iterator[tuple[Ints, Floats]]:
    """Yield batches of row indices into `codes`, each with its (batch, d) carriers.

    The rows of `codes` must be distinct. Every row comes exactly once, in no particular order.
    """
    ranks = np.array([gaussian.rank for gaussian in gaussians])[codes]
    lead_first = np.argsort(-ranks.sum(axis=0), kind="stable")
    codes = codes[:, lead_first]
    rest_ranks = ranks[:, lead_first[1:]].sum(axis=1)

    well_conditioned = _condition_bounds(gaussians, codes, prior_precision) < MAX_ITERATIVE_CONDITION
    iterative_rows = np.flatnonzero((rest_ranks > MAX_DIRECT_RANK) & well_conditioned)
    unsolved = np.ones(len(codes), dtype=bool)
    if len(iterative_rows) >= MIN_ITERATIVE_COUNT:
        for rows, carriers in solve_iteratively(gaussians, codes[iterative_rows], prior_precision):
            unsolved[iterative_rows[rows]] = False
            yield iterative_rows[rows], carriers

    direct_rows = np.flatnonzero(unsolved)  # these include the rows on which iteration did not converge
    for rows, carriers in solve_directly(gaussians, codes[direct_rows], prior_precision):
        yield direct_rows[rows], carriers


def diagonal_carriers(
    gaussians: Sequence[Gaussian], codes: Ints, prior_precision: float
) -> Iterator[tuple[Ints, Floats]]:
    """Yield what `map_carriers` does, but with each covariance reduced to its diagonal."""
    precisions = np.array([1 / gaussian.diagonal for gaussian in gaussians])
    weighted_means = precisions * [gaussian.mean for gaussian in gaussians]
    for start in range(0, len(codes), _DIAGONAL_BATCH):
        batch = codes[start : start + _DIAGONAL_BATCH]
        carriers = weighted_means[batch].sum(axis=1) / (precisions[batch].sum(axis=1) + prior_precision)
        yield start + np.arange(len(batch)), carriers


def _condition_bounds(gaussians: Sequence[Gaussian], codes: Ints, prior_precision: float) -> Floats:
    """Return an upper bound on the condition number of ΣP + λI for each combination.

    The eigenvalues of a sum of precisions lie between the sum of their smallest and the sum of their largest.
    """
    largest = np.array([1 / gaussian.floor for gaussian in gaussians])
    smallest = np.array([1 / (gaussian.floor + gaussian.variances.max(initial=0)) for gaussian in gaussians])
    return (largest[codes].sum(axis=1) + prior_precision) / (smallest[codes].sum(axis=1) + prior_precision)
