"""The geometry of the unit sphere. `point` is one unit vector; `points` and `tangents` are rows."""

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats, unit

_ANTIPODAL = 1e-6


def exp(point: Floats, tangents: Floats) -> Floats:
    """Walk from `point` along each tangent for its length."""
    lengths = np.sqrt(np.einsum("...i,...i->...", tangents, tangents))[..., None]
    walked = np.sinc(lengths / np.pi) * tangents
    walked += np.cos(lengths) * point
    return walked


def log(point: Floats, points: Floats) -> Floats:
    """The tangents at `point` that `exp` takes to `points`."""
    cosines, stretch = log_terms(point, points)
    return stretch[..., None] * (points - cosines[..., None] * point)


def log_terms(point: Floats, points: Floats) -> tuple[Floats, Floats]:
    """cos θ and θ / sin θ. A log is `stretch · (x − cos θ · point)`, so sums of logs need not form them."""
    cosines = np.clip((points @ point.astype(points.dtype)).astype(np.float64), -1, 1)
    if np.any(cosines < _ANTIPODAL - 1):
        raise PliantError(
            "A vector lies exactly opposite the mean direction, so no one path on the sphere leads to it. "
            "Leave it out, or use a flat method such as lde."
        )
    return cosines, 1 / np.sinc(np.arccos(cosines) / np.pi)


def intrinsic_mean(points: Floats, weights: Floats) -> Floats:
    """The point with the least weighted sum of squared arcs to `points` (eq. 10). Weights add up to one."""
    start = (weights.astype(points.dtype) @ points).astype(np.float64)
    if np.linalg.norm(start) < _ANTIPODAL:
        raise PliantError("The vectors cancel out, as opposite ones do, so they have no mean direction.")
    point, tolerance = unit(start), max(1e-12, 8 * float(np.finfo(points.dtype).eps))
    for _ in range(1000):
        cosines, stretch = log_terms(point, points)
        pull = ((weights * stretch).astype(points.dtype) @ points).astype(np.float64)
        pull -= (pull @ point) * point
        # In many dimensions the Hessian is close to mean(θ cot θ)·I. It is at most I, so a step of
        # up to 1.6 cannot diverge.
        point = unit(exp(point, pull / max(float(weights @ (stretch * cosines)), 0.625)))
        if np.linalg.norm(pull) < tolerance:
            return point
    raise PliantError("The vectors are spread so evenly over the sphere that they have no clear mean direction.")
