"""What an indexing run tells its caller, while it runs and afterwards."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pliant._sources.tables.labels import LabelReport

Progress = Callable[[str, int, int], None]  # the stage, files done, files in all


@dataclass
class IndexReport:
    """Counts of files. `skipped` holds a `path` and a `reason` for each file or tile that could not be indexed.

    `notes` holds a `path` and a `note` for each thing that had to be guessed about a scene.
    """

    added: int = 0
    changed: int = 0
    moved: int = 0
    removed: int = 0
    unchanged: int = 0
    skipped: list[dict[str, str]] = field(default_factory=list)
    tiles_added: int = 0
    tiles_left_out: int = 0  # for too few valid pixels
    notes: list[dict[str, str]] = field(default_factory=list)
    labels: LabelReport | None = None

    def _skip(self, path: str, reason: str) -> None:
        self.skipped.append({"path": path, "reason": reason})

    def _stored(self, replaced: bool) -> None:
        self.changed += replaced
        self.added += not replaced
