"""Each vector's best candidates, in one pass over blocks of scores that are never all held."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pliant._base.vectors import Floats, Ints
from pliant._compose.model import Model

COMPOSE_BLOCK = 32_768
_SCORE_CELLS = 2**24


@dataclass(frozen=True)
class TopK:
    """(n, k), best first. Where there are fewer than k candidates, place −1 scores −∞."""

    indices: Ints
    scores: Floats

    @classmethod
    def none(cls, count: int, k: int) -> "TopK":
        return cls(np.full((count, k), -1), np.full((count, k), -np.inf, np.float32))

    def merged(self, other: "TopK") -> "TopK":
        """Ties go to the earlier of the two."""
        places, scores = np.hstack([self.indices, other.indices]), np.hstack([self.scores, other.scores])
        order = np.argsort(-scores, axis=1, kind="stable")[:, : self.indices.shape[1]]
        return TopK(np.take_along_axis(places, order, 1), np.take_along_axis(scores, order, 1))


def top_k(model: Model, vectors: Floats, candidates: Ints, k: int, *masks: NDArray[np.bool_]) -> list[TopK]:
    """The k best among the candidates under each mask; with no mask, among all."""
    vectors = vectors.astype(np.float32, copy=False)
    masks = masks or (np.ones(len(candidates), dtype=bool),)
    found = [TopK.none(len(vectors), k) for _ in masks]
    for start in range(0, len(candidates), COMPOSE_BLOCK):
        weights, offsets = model.scorer(candidates[start : start + COMPOSE_BLOCK])
        for number, mask in enumerate(masks):
            chosen = np.flatnonzero(mask[start : start + COMPOSE_BLOCK])
            for part in np.array_split(chosen, len(chosen) // 4096 + 1) if len(chosen) else []:
                best = _best(vectors, weights[part], None if offsets is None else offsets[part], k)
                found[number] = found[number].merged(TopK(start + part[best.indices], best.scores))
    return found


def _best(vectors: Floats, weights: Floats, offsets: Floats | None, k: int) -> TopK:
    best = TopK.none(len(vectors), min(k, len(weights)))
    buffer = np.empty((min(len(vectors), _SCORE_CELLS // len(weights)), len(weights)), np.float32)
    for start in range(0, len(vectors), max(len(buffer), 1)):
        rows = slice(start, start + len(buffer))
        scores = np.matmul(vectors[rows], weights.T, out=buffer[: len(vectors[rows])])
        if offsets is not None:
            scores += offsets
        each = np.arange(len(scores))
        for rank in range(best.indices.shape[1]):  # for small k, several times faster than a partition
            places = best.indices[rows, rank] = scores.argmax(axis=1)
            best.scores[rows, rank], scores[each, places] = scores[each, places], -np.inf
    return best
