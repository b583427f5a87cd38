"""Statistics that are undefined on some data, and are then None."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from sklearn import metrics

from pliant._base.vectors import Floats, Ints
from pliant._output.tables import Cell


def correlation(first: Any, second: Any) -> tuple[float | None, float | None]:
    """Pearson's r and its p-value."""
    if len(first) < 3 or np.ptp(first) < 1e-9 or np.ptp(second) < 1e-9:
        return None, None
    result = stats.pearsonr(first, second)
    return float(result.statistic), float(result.pvalue)


def mean_with_interval(name: str, values: Any, resamples: int, seed: int) -> dict[str, Cell]:
    """The mean of shares in percent, with its 95% bootstrap interval as '`name` low' and '`name` high'."""
    percent = 100 * np.asarray(values, np.float64)
    cells: dict[str, Cell] = {name: float(percent.mean())}
    if resamples and len(percent) > 1:
        options = {"n_resamples": resamples, "batch": 200, "method": "percentile", "rng": np.random.default_rng(seed)}
        low, high = stats.bootstrap((percent,), np.mean, **options).confidence_interval
        cells |= {f"{name} low": float(low), f"{name} high": float(high)}
    return cells


def spread(values: Any) -> float | None:
    """The sample standard deviation."""
    return float(np.std(values, ddof=1)) if len(values) > 1 else None


@dataclass(frozen=True)
class Roc:
    auc: float
    threshold: float | None  # by Youden's J: failure is predicted at this score and above; None if none helps
    false_alarms: Floats
    detections: Floats


def roc(failed: Any, scores: Any) -> Roc | None:
    """How well high scores predict failure. Undefined unless there are both failures and successes."""
    if np.all(failed) or not np.any(failed):
        return None
    false_alarms, detections, thresholds = metrics.roc_curve(failed, scores, drop_intermediate=False)
    best = int(np.argmax(detections - false_alarms))
    return Roc(
        float(metrics.auc(false_alarms, detections)),
        float(thresholds[best]) if best else None,
        false_alarms,
        detections,
    )


def two_by_two(values: Floats) -> list[tuple[float, float | None, float | None]]:
    """For (2, 2, replicates): the first factor's effect, the second's, and their interaction.

    Each comes with the p-value of the two-way ANOVA, and that of a t-test paired by replicate.
    SciPy has no two-way ANOVA; in a balanced 2 × 2 design each F is one squared contrast.
    """
    count = values.shape[2]
    error = values.var(axis=2, ddof=1).mean() if count > 1 else 0
    results = []
    for signs in ([[-1, -1], [1, 1]], [[-1, 1], [-1, 1]], [[1, -1], [-1, 1]]):
        contrasts = np.einsum("ab,abr->r", np.array(signs) / 2, values)
        effect = float(contrasts.mean())
        anova = float(stats.f.sf(count * effect**2 / error, 1, 4 * (count - 1))) if error > 1e-18 else None
        paired = float(stats.ttest_1samp(contrasts, 0).pvalue) if np.ptp(contrasts) > 1e-9 else None
        results.append((effect, anova, paired))
    return results


def reliability(confidence: Floats, right: Any, least: int = 1) -> tuple[Floats, Floats, Ints]:
    """For each tenth of the range that holds `least` cases: their mean confidence, share right, and count."""
    bins = np.minimum((confidence * 10).astype(int), 9)
    counts = np.bincount(bins, minlength=10)
    kept = counts >= least
    return (
        np.bincount(bins, confidence, 10)[kept] / counts[kept],
        np.bincount(bins, right, 10)[kept] / counts[kept],
        counts[kept],
    )


def calibration_error(confidence: Floats, right: Any) -> float:
    """The expected calibration error, over ten equal bins."""
    said, found, counts = reliability(confidence, right)
    return float(np.abs(said - found) @ counts / counts.sum())
