"""Statistics that are undefined on some data, and are then None."""

from typing import Any

import numpy as np
from scipy import stats


def correlation(first: Any, second: Any) -> tuple[float | None, float | None]:
    """Pearson's r and its p-value."""
    if len(first) < 3 or np.ptp(first) < 1e-9 or np.ptp(second) < 1e-9:
        return None, None
    result = stats.pearsonr(first, second)
    return float(result.statistic), float(result.pvalue)
