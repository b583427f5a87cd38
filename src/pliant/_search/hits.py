"""The result of a search."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pliant._base.vectors import Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class Hits:
    """The best matches, best first.

    Attributes
    ----------
    ids, scores, paths, labels
        One entry for each hit. A path is None for an imported vector.
    method
        The method that ranked them; never ``"auto"``.
    confidence
        Reserved for the probability that the hits are what was asked. Always None.
    entanglement
        The cosine between the plus and the minus words, where there are both. The higher it is, the
        more of what is subtracted goes with what is added.
    notes
        Things to know about this result, in plain words.
    """

    ids: list[str]
    scores: Floats
    paths: list[Path | None]
    labels: list[dict[str, str]]
    method: str
    confidence: float | None
    entanglement: float | None
    notes: list[str]

    def __len__(self) -> int:
        return len(self.ids)

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, as ``pliant search --json`` prints it."""
        rows = zip(self.ids, self.scores.tolist(), self.paths, self.labels, strict=True)
        return {
            "method": self.method,
            "confidence": self.confidence,
            "entanglement": self.entanglement,
            "notes": self.notes,
            "hits": [
                {"id": key, "score": score, "path": path and str(path), "labels": labels}
                for key, score, path, labels in rows
            ],
        }
