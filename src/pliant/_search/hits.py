"""The result of a search."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pliant._base.vectors import Floats
from pliant._search.confidence import Verdict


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

    ids: list[str]
    scores: Floats
    paths: list[Path | None]
    labels: list[dict[str, str]]
    method: str
    calibrated: bool | None
    explanation: dict[str, Any] | None
    entanglement: float | None
    notes: list[str]
    _judge: Callable[[], Verdict] = field(repr=False)

    @property
    def confidence(self) -> float | None:
        return self._verdict.confidence

    @property
    def reason(self) -> str | None:
        return self._verdict.reason

    @property
    def suggestion(self) -> str | None:
        return self._verdict.suggestion

    @cached_property
    def _verdict(self) -> Verdict:
        return self._judge()

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the verdict, and not the collection that it is worked out from."""
        return {**vars(self), "_verdict": self._verdict, "_judge": Verdict}

    def __len__(self) -> int:
        return len(self.ids)

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, as ``pliant search --json`` prints it."""
        rows = zip(self.ids, self.scores.tolist(), self.paths, self.labels, strict=True)
        return {
            "method": self.method,
            "confidence": self.confidence,
            "reason": self.reason,
            "suggestion": self.suggestion,
            "calibrated": self.calibrated,
            "explanation": self.explanation,
            "entanglement": self.entanglement,
            "notes": self.notes,
            "hits": [
                {"id": key, "score": score, "path": path and str(path), "labels": labels}
                for key, score, path, labels in rows
            ],
        }
