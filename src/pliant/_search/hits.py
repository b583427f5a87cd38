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

_GEOJSON_PROPERTIES = ("rank", "id", "score", "date")


@dataclass(frozen=True, eq=False)
class HitDetails:
    """What the rest of Pliant needs to know of a search, beyond what `Hits` shows its users.

    Attributes
    ----------
    items, examples
        The records of the hits, and of the examples that are in the collection.
    judge
        Computes the verdict, which costs time that many callers need not spend.
    score_items
        Scores any items of the collection, given by number, as the hits were scored.
    passing_items
        Gives the numbers of all items that pass the search's filters, in rising order.
    """

    items: list[Item]
    examples: list[Item]
    judge: Callable[[], Verdict]
    score_items: Callable[[Ints], Floats]
    passing_items: Callable[[], Ints]

    @cached_property
    def verdict(self) -> Verdict:
        return self.judge()

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the verdict, and not the functions, which hold the whole collection."""
        return {"items": self.items, "examples": self.examples, "verdict": self.verdict}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Hits:
    """The best matches of a search, best first. ``len(hits)`` is their number.

    Attributes
    ----------
    scores
        Each hit's score, as an array. Scores compare within one search only.
    method
        The method that ranked the hits. It is never ``"auto"``.
    calibrated
        Whether the confidence was calibrated for this collection's model. If not, it borrows the default
        model's calibration. It is None for a search with no confidence.
    explanation
        How the method classified the example, and what it changed and kept. It has the keys ``read_as``,
        ``changed`` and ``kept``, and ``text`` says all that in a sentence. It is None for other methods.
    entanglement
        The cosine between the plus words and the minus words, if there are both. The higher it is, the
        more of what is added is lost with what is subtracted.
    parsed
        How the search's `text` was read, as ``{"plus": [...], "minus": [...]}``. It is None if there was no text.
    notes
        Things to know about this result, such as a fallback to another method, in plain words.
    """

    scores: Floats
    method: str
    calibrated: bool | None
    explanation: dict[str, Any] | None
    entanglement: float | None
    parsed: dict[str, list[str]] | None = None
    notes: list[str]
    _details: HitDetails

    @cached_property
    def ids(self) -> list[str]:
        """Each hit's id."""
        return [item.id for item in self._details.items]

    @cached_property
    def paths(self) -> list[Path | None]:
        """Each hit's file. A tile has its scene's, and an imported vector or a web address has None."""
        return [item.path for item in self._details.items]

    @cached_property
    def labels(self) -> list[dict[str, str]]:
        """Each hit's labels, by factor."""
        return [item.labels for item in self._details.items]

    @cached_property
    def footprints(self) -> list[dict[str, Any] | None]:
        """Each hit's outline on the ground as a GeoJSON geometry, or None."""
        return [None if item.corners is None else geojson(item.corners) for item in self._details.items]

    @cached_property
    def dates(self) -> list[str | None]:
        """Each hit's date as ``YYYY-MM-DD``, or None."""
        return [item.date for item in self._details.items]

    @property
    def confidence(self) -> float | None:
        """For a search with words, the probability that most of the top ten are what was asked; otherwise None.

        It is computed when it is first read.
        """
        return self._details.verdict.confidence

    @property
    def reason(self) -> str | None:
        """Why the confidence is low, if it is under a half."""
        return self._details.verdict.reason

    @property
    def suggestion(self) -> str | None:
        """What to try, if the confidence is under a half."""
        return self._details.verdict.suggestion

    def __len__(self) -> int:
        return len(self._details.items)

    def __repr__(self) -> str:
        first = f", first {self.ids[0]!r}" if len(self) else ""
        return f"<Hits: {len(self):,} by {self.method}{first}>"

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain data, as ``pliant search --json`` prints it."""
        hits = []
        for item, score, footprint in zip(self._details.items, self.scores.tolist(), self.footprints, strict=True):
            path = None if item.path is None else str(item.path)
            hit = {"id": item.id, "score": score, "path": path, "labels": item.labels}
            if item.picture and item.picture.scene:
                hit["footprint"] = footprint
                hit["date"] = item.date
            hits.append(hit)
        return {
            "method": self.method,
            "confidence": self.confidence,
            "reason": self.reason,
            "suggestion": self.suggestion,
            "calibrated": self.calibrated,
            "explanation": self.explanation,
            "entanglement": self.entanglement,
            "parsed": self.parsed,
            "notes": self.notes,
            "hits": hits,
        }

    def to_geojson(self) -> dict[str, Any]:
        """Return the hits as a GeoJSON feature collection (RFC 7946). A hit with no footprint has a null geometry."""
        features = []
        rows = zip(self._details.items, self.scores.tolist(), self.footprints, strict=True)
        for rank, (item, score, footprint) in enumerate(rows, 1):
            properties = {"rank": rank, "id": item.id, "score": score, "date": item.date}
            for factor, value in item.labels.items():
                name = f"label:{factor}" if factor in _GEOJSON_PROPERTIES else factor
                properties[name] = value
            features.append({"type": "Feature", "geometry": footprint, "properties": properties})
        return {"type": "FeatureCollection", "features": features}


def details_of(hits: Hits) -> HitDetails:
    """Return the part of a result that is for Pliant's own code."""
    return hits._details  # noqa: SLF001 (the one way in)
