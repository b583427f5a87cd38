"""The best matches of many queries at once, by NumPy or by FAISS."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pliant._base.errors import unknown
from pliant._base.vectors import Floats, Ints
from pliant._search.context import View
from pliant._search.ranking import best
from pliant._search.scorer import Plan

ENGINES = ("numpy", "faiss")

_SPARE = 16
_CELLS = 2**24


class BatchSearch:
    """An engine only proposes candidates. They are scored again in float64, so both give the same answers."""

    def __init__(self, vectors: Floats, engine: str = "numpy") -> None:
        if engine not in ENGINES:
            raise unknown("search engine", engine, ENGINES)
        self._vectors, self._view, self._engine = vectors, View(vectors), engine

    def top(self, plans: Sequence[Plan], k: int, without: Ints | None = None) -> Ints:
        """(plans, k) places. `without` holds a place for each plan to leave out."""
        if all(plan.point is not None for plan in plans):
            return self.nearest(np.array([plan.point for plan in plans]), k, without)
        everything, k = np.arange(len(self._vectors)), min(k, len(self._vectors) - (without is not None))
        own = np.full(len(plans), -1) if without is None else without
        return np.array([best(plan.score(self._view), everything != n, k) for plan, n in zip(plans, own, strict=True)])

    def nearest(self, points: Floats, k: int, without: Ints | None = None) -> Ints:
        found = []
        for start in range(0, len(points), step := max(1, _CELLS // max(len(self._vectors), 2**16))):
            block = points[start : start + step]
            places = np.sort(self._propose(block.astype(np.float32), min(k + _SPARE, len(self._vectors))), axis=1)
            scores = np.einsum("qcd,qd->qc", self._vectors[places], block, dtype=np.float64)
            if without is not None:
                scores[places == without[start : start + step, None]] = -np.inf
            found.append(np.take_along_axis(places, np.argsort(-scores, axis=1, kind="stable"), axis=1))
        return np.concatenate(found)[:, : min(k, len(self._vectors) - (without is not None))]

    def _propose(self, points: Floats, count: int) -> Ints:
        if self._engine == "faiss":
            return self._index.search(points, count)[1]
        return np.argpartition(points @ self._vectors.T, -count, axis=1)[:, -count:]

    @cached_property
    def _index(self) -> Any:
        import faiss

        index = faiss.IndexFlatIP(self._vectors.shape[1])
        index.add(np.ascontiguousarray(self._vectors, np.float32))
        return index
