"""The geometry of the unit sphere: its exponential and logarithmic maps, and the intrinsic mean.

Throughout, `point` is one unit vector (d,), and `points` and `tangents` are rows (n, d). θ is an angle from `point`.
"""

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats, unit

_ANTIPODAL_MARGIN = 1e-6  # a cosine within this of −1 counts as exactly opposite
_MIN_MEAN_LENGTH = 1e-6  # a shorter Euclidean mean has no direction

# The iteration for the intrinsic mean. It stops when the gradient is as small as the points' precision allows.
_MAX_STEPS = 1000
_TOLERANCE_EPSILONS = 8  # in machine epsilons of the points' dtype
_MIN_TOLERANCE = 1e-12
_MIN_CURVATURE = 0.625  # limits a step to 1.6 times the gradient. The Hessian is at most I, so that cannot diverge.


def exp(point: Floats, tangents: Floats) -> Floats:
    """Return the points reached by walking from `point` along each tangent v for its length.

    Exp(v) = cos ‖v‖ · point + sin ‖v‖ · v/‖v‖.
    """
    lengths = np.sqrt(np.einsum("...i,...i->...", tangents, tangents))[..., None]
    reached = np.sinc(lengths / np.pi) * tangents  # NumPy's sinc(x/π) is sin(x)/x, and 1 at zero
    reached += np.cos(lengths) * point
    return reached


def log(point: Floats, points: Floats) -> Floats:
    """Return the tangents at `point` that `exp` takes to `points`.

    Log(x) = θ / sin θ · (x − cos θ · point).
    """
    cosines, stretch = log_terms(point, points)
    return stretch[..., None] * (points - cosines[..., None] * point)


def log_terms(point: Floats, points: Floats) -> tuple[Floats, Floats]:
    """Return cos θ and the stretch θ / sin θ of each of `points`, in float64.

    A log is stretch · (x − cos θ · point), so these give a weighted sum of logs without forming the logs.
    """
    cosines = np.clip((points @ point.astype(points.dtype)).astype(np.float64), -1, 1)
    if np.any(cosines < _ANTIPODAL_MARGIN - 1):
        raise PliantError(
            "A vector lies exactly opposite the mean direction, so there is no unique path to it on the sphere. "
            "Leave it out, or use a flat method such as lde."
        )
    stretch = 1 / np.sinc(np.arccos(cosines) / np.pi)
    return cosines, stretch


def intrinsic_mean(points: Floats, weights: Floats) -> Floats:
    """Return the point with the least weighted sum of squared arcs to `points` (eq. 10).

    The (n,) `weights` add up to one. The search starts at the direction of the Euclidean mean, and takes approximate
    Newton steps along the weighted mean of the logs, which is the negative gradient.
    """
    euclidean_mean = (weights.astype(points.dtype) @ points).astype(np.float64)
    if np.linalg.norm(euclidean_mean) < _MIN_MEAN_LENGTH:
        raise PliantError("The vectors cancel out, as opposite ones do, so they have no mean direction.")
    point = unit(euclidean_mean)
    tolerance = max(_MIN_TOLERANCE, _TOLERANCE_EPSILONS * float(np.finfo(points.dtype).eps))
    for _ in range(_MAX_STEPS):
        cosines, stretch = log_terms(point, points)
        mean_log = ((weights * stretch).astype(points.dtype) @ points).astype(np.float64)
        mean_log -= (mean_log @ point) * point
        # In many dimensions the Hessian is close to mean(θ cot θ)·I.
        curvature = max(float(weights @ (stretch * cosines)), _MIN_CURVATURE)
        point = unit(exp(point, mean_log / curvature))
        if np.linalg.norm(mean_log) < tolerance:
            return point
    raise PliantError("The vectors are spread so evenly over the sphere that they have no clear mean direction.")
