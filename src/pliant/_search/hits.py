"""The result of a search."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pliant._base.footprints import geojson
from pliant._base.vectors import Floats, Ints
from pliant._search.confidence.verdict import Verdict
from pliant._store.reader import Item


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Hits:
    """The best matches, best first.

    Attributes
    ----------
    ids, scores, paths, labels
        One entry for each hit. A tile's path is its scene's; that of an imported vector or a web address is None.
    footprints, dates
        For each hit, a GeoJSON geometry and ``YYYY-MM-DD``, or None.
    method
        The method that ranked them; never ``"auto"``.
    confidence
        For an edit, the probability that most of the top ten are what was asked; else None.
        It is worked out when first read.
    reason, suggestion
        Where the confidence is under a half: why, and what to try.
    calibrated
        Whether the confidence was calibrated for this collection's model, or borrows the default model's.
    explanation
        From the methods that read the example: ``read_as``, ``changed``, ``kept``, and all that as ``text``.
    entanglement
        The cosine between the plus and the minus words, where there are both. The higher it is, the
        more of what is subtracted goes with what is added.
    notes
        Things to know about this result, in plain words.
    """

    scores: Floats
    method: str
    calibrated: bool | None
    explanation: dict[str, Any] | None
    entanglement: float | None
    notes: list[str]
    _items: list[Item]
    _examples: list[Item]
    _judge: Callable[[], Verdict]
    _score: Callable[[Ints], Floats]  # any items, by their numbers

    @cached_property
    def ids(self) -> list[str]:
        return [item.id for item in self._items]

    @cached_property
    def paths(self) -> list[Path | None]:
        return [item.path for item in self._items]

    @cached_property
    def labels(self) -> list[dict[str, str]]:
        return [item.labels for item in self._items]

    @cached_property
    def footprints(self) -> list[dict[str, Any] | None]:
        return [None if item.corners is None else geojson(item.corners) for item in self._items]

    @cached_property
    def dates(self) -> list[str | None]:
        return [item.date for item in self._items]

    @property
    def confidence(self) -> float | None:
        return self._verdict.confidence

    @property
    def reason(self) -> str | None:
        return self._verdict.reason

    @property
    def suggestion(self) -> str | None:
        return self._verdict.suggestion

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return f"<Hits: {len(self):,} by {self.method}{', first ' + repr(self.ids[0]) if len(self) else ''}>"

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the verdict, and not the collection that it is worked out from."""
        return {**vars(self), "_verdict": self._verdict, "_judge": None, "_score": None}

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, as ``pliant search --json`` prints it."""
        about = ("method", "confidence", "reason", "suggestion", "calibrated", "explanation", "entanglement", "notes")
        rows = zip(self._items, self.scores.tolist(), self.footprints, strict=True)
        hits = [
            {"id": item.id, "score": score, "path": item.path and str(item.path), "labels": item.labels}
            | ({"footprint": footprint, "date": item.date} if item.picture and item.picture.scene else {})
            for item, score, footprint in rows
        ]
        return {name: getattr(self, name) for name in about} | {"hits": hits}

    def to_geojson(self) -> dict[str, Any]:
        """An RFC 7946 feature collection. A hit with no footprint has a null geometry."""
        features, own = [], ("rank", "id", "score", "date")
        for rank, (item, score) in enumerate(zip(self._items, self.scores.tolist(), strict=True), 1):
            properties = dict(zip(own, (rank, item.id, score, item.date), strict=True))
            properties |= {f"label:{name}" if name in own else name: value for name, value in item.labels.items()}
            features.append({"type": "Feature", "geometry": self.footprints[rank - 1], "properties": properties})
        return {"type": "FeatureCollection", "features": features}

    @cached_property
    def _verdict(self) -> Verdict:
        return self._judge()
