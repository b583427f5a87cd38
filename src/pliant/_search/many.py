"""Many searches at once.

A search spends most of its time reading every vector, to multiply it by a few axes. Here the axes of many queries are
collected first, so that one product of matrices reads the vectors once for all of them.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.parallel import core_pool
from pliant._base.vectors import Floats
from pliant._search.concepts.stats import SAMPLE_SIZE
from pliant._search.embedding_batch import EmbeddingBatch, Tabulate
from pliant._search.hits import Hits
from pliant._search.request import Request
from pliant._search.searcher import CollectionState, PreparedQuery, Searcher
from pliant._store.reader import Reader

_MAX_PRODUCTS = 2**26  # numbers that are computed ahead for one group of queries
_PROBE_SIZE = 2  # vectors on which a scorer is run, to learn its axes

Axes = dict[bytes, Floats]  # (d,) each, by their bytes


class _Probe(EmbeddingBatch):
    """A few vectors that note every axis that they are multiplied by."""

    def __init__(self, vectors: Floats) -> None:
        super().__init__(vectors, is_selection=True)
        self.axes: Axes = {}

    def cosines(self, point: Floats) -> Floats:
        self.axes[_key(point)] = point
        return super().cosines(point)

    def project(self, axes: Floats, origin: Floats) -> Floats:
        self.axes |= {_key(axis): axis for axis in axes}
        return super().project(axes, origin)


class _Multiplied(EmbeddingBatch):
    """A batch whose products with some axes are known. It leaves all else to the batch that it stands for."""

    def __init__(self, batch: EmbeddingBatch, axes: Axes) -> None:
        self._batch = batch
        self._products = dict(zip(axes, batch.products(np.array([*axes.values()])), strict=True)) if axes else {}
        self._shared: dict[Hashable, Floats] = {}
        self.is_selection = batch.is_selection

    def __len__(self) -> int:
        return len(self._batch)

    def table(self, tabulate: Tabulate) -> Floats:
        return self._batch.table(tabulate)

    def shared(self, key: Hashable, compute: Callable[[], Floats]) -> Floats:
        if key not in self._shared:  # two threads may both compute it, which costs less than waiting
            self._shared[key] = compute()
        return self._shared[key]

    def cosines(self, point: Floats) -> Floats:
        known = self._products.get(_key(point))
        return self._batch.cosines(point) if known is None else known

    def project(self, axes: Floats, origin: Floats) -> Floats:
        if not all(_key(axis) in self._products for axis in axes):
            return self._batch.project(axes, origin)
        projected = np.empty((len(axes), len(self)), np.float32)
        for row, axis, offset in zip(projected, axes, axes.astype(np.float32) @ origin, strict=True):
            np.subtract(self._products[_key(axis)], offset, out=row)
        return projected


def search_many(searcher: Searcher, reader: Reader, requests: Sequence[Request]) -> Iterator[Hits | PliantError]:
    """Yield each request's hits, or the error that it would raise by itself."""
    state = searcher.state(reader, check_all=False)
    if state.cache.is_large or len(state.cache) <= SAMPLE_SIZE:  # no search reads many vectors
        for request in requests:
            try:
                yield searcher.search(reader, request)
            except PliantError as error:
                yield error
        return

    probe = _Probe(state.cache.rows(slice(_PROBE_SIZE)))
    group: list[tuple[Request, PreparedQuery | None]] = []
    for number, request in enumerate(requests, 1):
        group.append((request, _prepare(searcher, state, request, probe)))
        if (len(probe.axes) + len(group)) * len(state.cache) >= _MAX_PRODUCTS or number == len(requests):
            yield from _search_group(searcher, state, group, _Multiplied(state.context.collection, probe.axes))
            group.clear()
            probe.axes.clear()


def _prepare(searcher: Searcher, state: CollectionState, request: Request, probe: _Probe) -> PreparedQuery | None:
    """Return None for a search for change, and for a faulty request, whose search will then name the fault."""
    try:
        if request.filters.is_change:
            return None
        prepared = searcher.prepare(state, request)
        prepared.scorer.score(probe)
    except PliantError:
        return None
    return prepared


def _search_group(
    searcher: Searcher,
    state: CollectionState,
    group: Sequence[tuple[Request, PreparedQuery | None]],
    batch: EmbeddingBatch,
) -> Iterator[Hits | PliantError]:
    with core_pool() as on_all_cores:
        all_scores = on_all_cores(lambda prepared: prepared and prepared.scorer.score(batch), [one for _, one in group])
    for (request, prepared), scores in zip(group, all_scores, strict=True):
        try:
            yield searcher.search_state(state, request, prepared, scores)
        except PliantError as error:
            yield error


def _key(axis: Floats) -> bytes:
    return axis.astype(np.float32, copy=False).tobytes()
