"""Finding each vector's best candidates in one pass over blocks of scores, without holding all the scores."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pliant._base.vectors import Floats, Ints
from pliant._compose.design import batches
from pliant._compose.model import Model

COMPOSE_BLOCK = 32_768  # candidates composed at a time

_SCORE_COLUMNS = 4096  # candidates in one block of scores
SCORE_CELLS = 2**24  # scores in one block: 64 MiB of float32


@dataclass(frozen=True)
class TopK:
    """The k best candidates of each of n vectors, best first.

    Where there are fewer than k candidates, the remaining entries have the index −1 and the score −∞.
    """

    indices: Ints  # (n, k)
    scores: Floats  # (n, k)

    @classmethod
    def empty(cls, count: int, k: int) -> "TopK":
        """Return the result for `count` vectors and no candidates."""
        return cls(np.full((count, k), -1), np.full((count, k), -np.inf, np.float32))

    def merged(self, other: "TopK") -> "TopK":
        """Return the k best of both results. In a tie, this one's candidate comes first."""
        k = self.indices.shape[1]
        indices = np.hstack([self.indices, other.indices])
        scores = np.hstack([self.scores, other.scores])
        order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
        return TopK(np.take_along_axis(indices, order, axis=1), np.take_along_axis(scores, order, axis=1))


def top_k(model: Model, vectors: Floats, candidates: Ints, k: int, *masks: NDArray[np.bool_]) -> list[TopK]:
    """Return, for each mask, the k best of the candidates that it selects.

    With no mask there is one result, for all the candidates. Indices always refer to the rows of `candidates`.
    """
    vectors = vectors.astype(np.float32, copy=False)
    if not masks:
        masks = (np.ones(len(candidates), dtype=bool),)
    results = [TopK.empty(len(vectors), k) for _ in masks]
    for start in range(0, len(candidates), COMPOSE_BLOCK):
        block = slice(start, start + COMPOSE_BLOCK)
        weights, offsets = model.scorer(candidates[block])
        for mask_index, mask in enumerate(masks):
            selected = np.flatnonzero(mask[block])
            if not len(selected):
                continue
            for batch in batches(selected, _SCORE_COLUMNS):
                batch_offsets = None if offsets is None else offsets[batch]
                best = _top_k_of_batch(vectors, weights[batch], batch_offsets, k)
                renumbered = TopK(start + batch[best.indices], best.scores)
                results[mask_index] = results[mask_index].merged(renumbered)
    return results


def _top_k_of_batch(vectors: Floats, weights: Floats, offsets: Floats | None, k: int) -> TopK:
    """Return the k highest of each row of vectors·weightsᵀ + offsets, or all of them if there are fewer."""
    k = min(k, len(weights))
    best = TopK.empty(len(vectors), k)
    block_height = min(len(vectors), SCORE_CELLS // len(weights))
    buffer = np.empty((block_height, len(weights)), np.float32)
    for start in range(0, len(vectors), max(block_height, 1)):
        rows = slice(start, start + block_height)
        block_vectors = vectors[rows]
        scores = np.matmul(block_vectors, weights.T, out=buffer[: len(block_vectors)])
        if offsets is not None:
            scores += offsets
        block_rows = np.arange(len(scores))
        for rank in range(k):  # for a small k, repeated argmax is several times faster than a partition
            columns = scores.argmax(axis=1)
            best.indices[rows, rank] = columns
            best.scores[rows, rank] = scores[block_rows, columns]
            scores[block_rows, columns] = -np.inf
    return best
