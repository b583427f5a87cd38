"""Relevance feedback: learning from hits that the user has marked as good or bad."""

from dataclasses import dataclass

import numpy as np

from pliant._base.vectors import Floats
from pliant._search.concepts.projection import directions
from pliant._search.concepts.stats import EmbeddingStats
from pliant._search.embedding_batch import EmbeddingBatch


@dataclass(frozen=True)
class MarkParameters:
    """The tuned numbers of `Marks`.

    Attributes
    ----------
    good_quantile, good_margin
        An example is a good mark if its score for the change is within `good_margin` of this quantile of the sample's.
    noise
        The ridge of the regression. The smaller it is, the more closely the marks are fitted.
    weight
        The score for being just like a good mark.
    """

    good_quantile: float = 0.97
    good_margin: float = 3.0
    noise: float = 0.3
    weight: float = 5.0


class Marks:
    """Kernel ridge regression of +1 for the good marks and −1 for the bad, with the centred cosine as its kernel.

    Marks that look alike and disagree cancel where they agree, so what remains is what tells them apart.
    """

    def __init__(self, good: Floats, bad: Floats, stats: EmbeddingStats, parameters: MarkParameters) -> None:
        """`good` and `bad` are (marks, d). Either may have no rows."""
        self.good_count = len(good)
        self.bad_count = len(bad)
        self._mean = stats.mean
        marked = np.array([*good, *bad], np.float32).reshape(-1, len(stats.mean))
        marked = directions(marked - stats.mean)
        targets = np.repeat([1, -1], [len(good), len(bad)])
        coefficients = np.linalg.solve(marked @ marked.T + parameters.noise * np.eye(len(marked)), targets)
        typical_length = max(float(np.trace(stats.covariance)) ** 0.5, 1e-6)
        self._axis = parameters.weight / typical_length * (coefficients @ marked)

    def score(self, batch: EmbeddingBatch) -> Floats | float:
        """Return the regression's value (n,) for each vector, times its weight."""
        if not (self.good_count or self.bad_count):
            return 0.0
        return batch.project(self._axis[None], self._mean)[0]
