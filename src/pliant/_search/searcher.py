"""One search from start to finish, and what is kept from one to the next."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pliant._base.vectors import Floats, Ints
from pliant._encoders.encoder import Encoder
from pliant._encoders.registry import EXTERNAL, same_model
from pliant._search.calibration import Calibration, for_method
from pliant._search.confidence import Verdict, judge
from pliant._search.hits import Hits
from pliant._search.methods import choose_method
from pliant._search.query import Query
from pliant._search.ranking import best
from pliant._search.signs import TOP, read_signs
from pliant._search.space import Space
from pliant._store.reader import Reader
from pliant._store.scan import Scan


@dataclass(frozen=True)
class Wanted:
    """Which items may be hits, and how many."""

    mask: NDArray[np.bool_]
    k: int | None
    min_score: float | None


def new_space(vectors: Floats, encoder: Encoder) -> Space:
    return Space(vectors, None if encoder.card.name.startswith(EXTERNAL) else encoder)


class Searcher:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._held: tuple[Scan, Space] | None = None
        self._lock = threading.Lock()

    def space(self, scan: Scan) -> Space:
        with self._lock:
            if self._held is None or self._held[0] is not scan:
                self._held = scan, new_space(scan.vectors, self._encoder)
            return self._held[1]

    def search(
        self, reader: Reader, scan: Scan, query: Query, method: str, wanted: Wanted, calibration: Calibration | None
    ) -> Hits:
        space = self.space(scan)
        chosen, notes = choose_method(method, query, space)
        plan = chosen.plan(query, space)
        scores = plan.score(space.whole)
        places = best(scores, wanted.mask, wanted.k and max(wanted.k, TOP))
        verdict: Callable[[], Verdict] = Verdict
        calibrated = None
        if query.is_edit and len(places) and (space.has_text or chosen.name == "composer"):
            used = for_method(chosen.name, calibration)
            top, count = scan.vectors[places[:TOP]], int(np.count_nonzero(wanted.mask))

            def verdict() -> Verdict:
                return judge(chosen.name, query, plan, read_signs(chosen.name, query, plan, space, top), count, used)

            if not (calibrated := same_model(used.card, self._encoder.card)):
                notes.append(
                    f"This model has no calibration of its own for {chosen.name}, so the confidence borrows the "
                    "default model's. 'pliant study confidence' fits one."
                )
        places = _limited(places, scores, wanted)
        items = reader.describe(scan.items[places].tolist())
        return Hits(
            ids=[item.id for item in items],
            scores=scores[places],
            paths=[item.path for item in items],
            labels=[item.labels for item in items],
            method=chosen.name,
            explanation=plan.explanation,
            entanglement=query.entanglement if space.has_text else None,
            notes=notes + plan.notes,
            calibrated=calibrated,
            _judge=verdict,
        )


def _limited(places: Ints, scores: Floats, wanted: Wanted) -> Ints:
    return (places if wanted.min_score is None else places[scores[places] >= wanted.min_score])[: wanted.k]
