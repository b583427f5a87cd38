"""How much each cell has changed between two dates, from the colours alone.

Most ground does not change, so the ground itself shows what light, season and sensor do to a colour. A regression from
the earlier colours to the later ones is fitted to the dots that it explains best, several times over. That is
chronochrome (Schaum and Stocker, 1997), with the reweighting of Nielsen (2007). What it leaves unexplained is change.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pliant._base.vectors import Floats, Pixels
from pliant._cells.blocks import DOT
from pliant._store.cells import CELL_SIDE

DOTS_A_CELL = CELL_SIDE // DOT  # along each side

VALID_ALPHA = 128
_MIN_DOTS = 16
_MAX_DOTS = 40_000  # that are fitted to


@dataclass(frozen=True)
class ColourChangeParameters:
    """The tuned numbers of `Relighting`.

    Attributes
    ----------
    rounds, stable_share
        How often it is fitted, and the share of the dots to which each next fit is.
    ridge, shrinkage
        Added to the covariance of the earlier colours, and as a multiple of its mean variance to that of the residuals.
    noise
        The least deviation, in grey levels, that any picture is taken to have. Else equal dates would show change.
    changed_ratio, slope
        The multiple of the median distance at which a cell is as likely changed as not; the logits for a factor of e.
    """

    rounds: int = 4
    stable_share: float = 0.75
    ridge: float = 0.02
    shrinkage: float = 1.0
    noise: float = 2.0
    changed_ratio: float = 3.1
    slope: float = 4.0


PARAMETERS = ColourChangeParameters()


def cell_means(dots: NDArray[Any]) -> Floats:
    """Return the mean of an array (rows, columns, ...) over the dots of each cell."""
    parts = [dots[row::DOTS_A_CELL, column::DOTS_A_CELL] for row in range(DOTS_A_CELL) for column in range(DOTS_A_CELL)]
    return np.mean(parts, axis=0, dtype=np.float32)


def are_valid(*colours: Pixels) -> NDArray[np.bool_]:
    """Return whether each cell of a block is mostly valid, at every date."""
    return np.all([cell_means(rgba[..., 3]) >= VALID_ALPHA for rgba in colours], axis=0)


class _Standard(NamedTuple):
    mean: Floats
    deviation: Floats

    @classmethod
    def of(cls, colours: Floats) -> "_Standard":
        return cls(colours.mean(axis=0), np.maximum(colours.std(axis=0), PARAMETERS.noise))

    def apply(self, colours: NDArray[Any]) -> Floats:
        return (colours[..., :3] - self.mean) / self.deviation


@dataclass(frozen=True)
class Relighting:
    """What becomes of a colour from one date to the next, where the ground stays the same.

    With both dates' colours standardised to x and y, a dot's distance is |(y − x · slopes) · whitening|.
    """

    earlier: _Standard
    later: _Standard
    slopes: Floats
    whitening: Floats
    median: float = 1

    @classmethod
    def fit(cls, earlier: Sequence[Pixels], later: Sequence[Pixels]) -> "Relighting":
        """Fit it to the colours of some blocks at both dates."""
        dots = np.stack([earlier, later]).reshape(2, -1, 4)
        dots = dots[:, np.all(dots[..., 3] >= VALID_ALPHA, axis=0), :3].astype(np.float32)
        if dots.shape[1] < _MIN_DOTS:
            plain = _Standard(np.zeros(3, np.float32), np.full(3, 255, np.float32))
            return cls(plain, plain, np.eye(3, dtype=np.float32), np.eye(3, dtype=np.float32))

        before, after = dots[:, :: dots.shape[1] // _MAX_DOTS + 1]
        is_stable = np.ones(len(before), bool)
        for _ in range(PARAMETERS.rounds):
            fitted = cls._fit_once(before[is_stable], after[is_stable])
            distances = fitted.distances_of(before, after)
            is_stable = distances <= np.quantile(distances, PARAMETERS.stable_share)

        # The residuals are whitened, so a median far below 1 says only that they are less than any noise.
        cells = [cell_means(fitted.distances_of(*pair))[are_valid(*pair)] for pair in zip(earlier, later, strict=True)]
        return replace(fitted, median=max(float(np.median(np.concatenate([[0], *cells]))), 0.5))

    @classmethod
    def _fit_once(cls, earlier: Floats, later: Floats) -> "Relighting":
        before, after = _Standard.of(earlier), _Standard.of(later)
        x, y, identity = before.apply(earlier), after.apply(later), np.eye(3, dtype=np.float32)
        # The ridge draws the slopes towards no change at all, so a colour that is rare at both dates is left alone.
        slopes = identity + np.linalg.solve(x.T @ x / len(x) + PARAMETERS.ridge * identity, x.T @ (y - x) / len(x))
        residuals = y - x @ slopes
        covariance = residuals.T @ residuals / len(x) + np.diag((PARAMETERS.noise / after.deviation) ** 2)
        covariance += PARAMETERS.shrinkage * np.trace(covariance) / 3 * identity
        return cls(before, after, slopes, np.linalg.cholesky(np.linalg.inv(covariance)))

    def distances_of(self, earlier: NDArray[Any], later: NDArray[Any]) -> Floats:
        residuals = self.later.apply(later) - self.earlier.apply(earlier) @ self.slopes
        return np.linalg.norm(residuals @ self.whitening, axis=-1)

    def logits(self, earlier: Pixels, later: Pixels) -> Floats:
        """Return the log-odds (32, 32) that each cell of a block has changed, from its colours at both dates."""
        ratios = cell_means(self.distances_of(earlier, later)) / self.median
        return PARAMETERS.slope * np.log(np.maximum(ratios, 1 / PARAMETERS.changed_ratio) / PARAMETERS.changed_ratio)
