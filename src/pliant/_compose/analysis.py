"""Analyses of the primitives' covariances: pliability, tilt, the plane of figure 2, traces and normality."""

import warnings
from dataclasses import dataclass

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats, Ints
from pliant._compose.design import group_indices, unique_rows
from pliant._compose.ideal_words import IdealWords

_COINCIDENT = 1e-20  # two ideal words whose squared distance is no more than this count as one point
_CONSTANT_RANGE = 1e-9  # a dimension whose samples span no more than this is constant, and cannot be tested
_MIN_NORMALITY_SAMPLES = 3  # the fewest that the Shapiro–Wilk test accepts
_SIGNIFICANCE = 0.05


def pliability(model: IdealWords, code: int, directions: Floats) -> tuple[Floats, Floats]:
    """Return the pliability wᵀΣw (eq. 20) and the stiffness wᵀPw of one primitive along unit directions w.

    `directions` is (..., d), and each result is (...). The stiffness is at least the inverse of the pliability.
    """
    pliabilities = _dots(directions, _covariance_times(model, code, directions))
    stiffnesses = _dots(directions, _precision_times(model, code, directions))
    return pliabilities, stiffnesses


def map_points(model: IdealWords, codes: Ints) -> Floats:
    """Return the (combinations, d) MAP points of `codes`, before blending and scaling."""
    distinct_codes, inverse = unique_rows(codes)
    points = np.empty((len(distinct_codes), len(model.context)))
    for rows, carriers in model.carriers(distinct_codes):
        points[rows] = carriers
    return points[inverse]


def tilt(model: IdealWords, codes: Ints) -> tuple[Floats, Floats]:
    """Return the certificate s_E and the position t of each pair in `codes` (eqs. 33 and 34).

    With ideal words a and b and the MAP point x, s_E = (a − b)·(x − (a + b)/2) and t = (a − b)·(x − b) / ‖a − b‖².
    So t is 1 at the first factor's ideal word and 0 at the second's. It is ½ if the two coincide.
    """
    if codes.shape[1] != 2:
        raise PliantError(
            f"The tilt lies along the line between two ideal words, and there are {codes.shape[1]} factors."
        )
    first = model.words[codes[:, 0]]
    second = model.words[codes[:, 1]]
    points = map_points(model, codes)
    difference = first - second
    squared_distance = _dots(difference, difference)
    certificate = _dots(difference, points - (first + second) / 2)
    position = np.divide(
        _dots(difference, points - second),
        squared_distance,
        out=np.full(len(codes), 0.5),
        where=squared_distance > _COINCIDENT,
    )
    return certificate, position


@dataclass(frozen=True)
class Plane:
    """A pair of primitives, projected on two dimensions. The page receives these fields as JSON keys."""

    words: Floats  # (2, 2), the first factor's ideal word and then the second's
    covariances: Floats  # (2, 2, 2), in the same order
    equal: Floats  # (2,), the equal-weight composite
    fused: Floats  # (2,), the MAP point, at the same scale


def plane(model: IdealWords, pair: Ints) -> Plane:
    """Project a pair on the plane that figure 2 draws it in (section 4.1).

    The plane is an uncentred PCA of the ideal words and the composites of all pairs with the same second primitive.
    """
    shares_second = model.seen[:, 1] == pair[1]
    differs_in_first = model.seen[:, 0] != pair[0]
    pairs = np.vstack([pair, model.seen[shares_second & differs_in_first]])  # the pair itself is row 0

    first_words = model.words[pairs[:, 0]]
    second_word = model.words[pair[1]]
    equal = first_words + second_word
    fused = 2 * map_points(model, pairs)  # a MAP point is a kind of mean of two words, and `equal` is their sum

    points = np.vstack([second_word, first_words, equal, fused])
    basis = np.linalg.svd(points, full_matrices=False).Vh[:2]
    if basis[0] @ (first_words.mean(axis=0) - second_word) < 0:
        basis[0] *= -1  # the sign of a principal axis is arbitrary; this puts the first factor on the right

    return Plane(
        words=model.words[pair] @ basis.T,
        covariances=np.array([_covariance_times(model, code, basis) @ basis.T for code in pair]),
        equal=basis @ equal[0],
        fused=basis @ fused[0],
    )


def traces(model: IdealWords) -> Floats:
    """Return tr(Σ) of each primitive, indexed by code (eq. 38)."""
    return np.array([gaussian.diagonal.sum() for gaussian in model.gaussians])


def normality(model: IdealWords, factor: int) -> Floats:
    """Run the Shapiro–Wilk test in each dimension, for the primitives of one factor (appendix B.7).

    The result has a row for each primitive with three samples or more. Its columns are the share of dimensions with
    p ≤ 0.05, the mean p, and the median p.
    """
    from scipy import stats

    summaries = []
    for _, rows in group_indices(model.sample_codes[:, factor]):
        samples = model.samples[rows]
        varying = samples[:, np.ptp(samples, axis=0) > _CONSTANT_RANGE]
        if len(samples) < _MIN_NORMALITY_SAMPLES or varying.size == 0:
            continue
        with warnings.catch_warnings(action="ignore"):  # SciPy warns that p is approximate past 5,000 samples
            p_values = stats.shapiro(varying, axis=0).pvalue
        summaries.append([np.mean(p_values <= _SIGNIFICANCE), p_values.mean(), np.median(p_values)])
    return np.reshape(summaries, (-1, 3))


def _covariance_times(model: IdealWords, code: int, rows: Floats) -> Floats:
    """Return rows·Σ, with a primitive's full or diagonal covariance as the model's settings choose."""
    gaussian = model.gaussians[code]
    if model.settings.covariance == "diagonal":
        return rows * gaussian.diagonal
    return gaussian.covariance_times(rows)


def _precision_times(model: IdealWords, code: int, rows: Floats) -> Floats:
    """Return rows·Σ⁻¹, with a primitive's full or diagonal covariance as the model's settings choose."""
    gaussian = model.gaussians[code]
    if model.settings.covariance == "diagonal":
        return rows / gaussian.diagonal
    return gaussian.precision_times(rows)


def _dots(first: Floats, second: Floats) -> Floats:
    """Return the dot products along the last axis."""
    return np.einsum("...i,...i->...", first, second)
