"""What the covariances say: pliability, tilt, the plane of figure 2, and normality."""

import warnings
from dataclasses import dataclass

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats, Ints
from pliant._compose.design import distinct, groups
from pliant._compose.ideal_words import IdealWords


def pliability(model: IdealWords, code: int, directions: Floats) -> tuple[Floats, Floats]:
    """wᵀΣw (eq. 20) and wᵀPw along unit directions. The second is at least the inverse of the first."""
    gaussian = model.gaussians[code]
    diagonal = model.settings.covariance == "diagonal"
    stiffened = directions / gaussian.diagonal if diagonal else gaussian.precision_times(directions)
    return _dots(directions, _spread(model, code, directions)), _dots(directions, stiffened)


def map_points(model: IdealWords, codes: Ints) -> Floats:
    wanted, places = distinct(codes)
    points = np.empty((len(wanted), len(model.context)))
    for rows, carriers in model.carriers(wanted):
        points[rows] = carriers
    return points[places]


def tilt(model: IdealWords, codes: Ints) -> tuple[Floats, Floats]:
    """s_E and t (eqs. 33 and 34). t is 1 at the first factor's ideal word, 0 at the second's, ½ if they coincide."""
    if codes.shape[1] != 2:
        raise PliantError(
            f"The tilt lies along the line between two ideal words, and there are {codes.shape[1]} factors."
        )
    first, second = model.words[codes[:, 0]], model.words[codes[:, 1]]
    points, apart = map_points(model, codes), first - second
    squared = _dots(apart, apart)
    position = np.divide(_dots(apart, points - second), squared, out=np.full(len(codes), 0.5), where=squared > 1e-20)
    return _dots(apart, points - (first + second) / 2), position


@dataclass(frozen=True)
class Plane:
    """One pair in two dimensions; the first of each two rows is the first factor's."""

    words: Floats  # (2, 2)
    covariances: Floats  # (2, 2, 2)
    equal: Floats  # the equal-weight composite
    fused: Floats  # the MAP point, at the same scale


def plane(model: IdealWords, pair: Ints) -> Plane:
    """Uncentred PCA of the words and carriers of all pairs with this second primitive (section 4.1)."""
    codes = np.vstack([pair, model.seen[(model.seen[:, 1] == pair[1]) & (model.seen[:, 0] != pair[0])]])
    firsts, second, fused = model.words[codes[:, 0]], model.words[pair[1]], 2 * map_points(model, codes)
    basis = np.linalg.svd(np.vstack([second, firsts, firsts + second, fused]), full_matrices=False)[2][:2]
    if basis[0] @ (firsts.mean(axis=0) - second) < 0:
        basis[0] *= -1
    covariances = np.array([_spread(model, code, basis) @ basis.T for code in pair])
    return Plane(model.words[pair] @ basis.T, covariances, basis @ (firsts[0] + second), basis @ fused[0])


def traces(model: IdealWords) -> Floats:
    """tr(Σ) of each primitive (eq. 38)."""
    return np.array([gaussian.diagonal.sum() for gaussian in model.gaussians])


def normality(model: IdealWords, factor: int) -> Floats:
    """Shapiro–Wilk in each dimension (appendix B.7), for each primitive with three samples or more.

    A row for each: the share of dimensions with p ≤ 0.05, the mean p, and the median p.
    """
    from scipy import stats

    rows = []
    for _, members in groups(model.sample_codes[:, factor]):
        samples = model.samples[members]
        varied = samples[:, np.ptp(samples, axis=0) > 1e-9]
        if len(samples) >= 3 and varied.size:
            with warnings.catch_warnings(action="ignore"):  # that p is approximate past 5,000 samples
                p = stats.shapiro(varied, axis=0).pvalue
            rows.append([np.mean(p <= 0.05), p.mean(), np.median(p)])
    return np.reshape(rows, (-1, 3))


def _spread(model: IdealWords, code: int, rows: Floats) -> Floats:
    gaussian = model.gaussians[code]
    return rows * gaussian.diagonal if model.settings.covariance == "diagonal" else gaussian.covariance_times(rows)


def _dots(first: Floats, second: Floats) -> Floats:
    return np.einsum("...i,...i->...", first, second)
