"""What an indexing run tells its caller, while it runs and afterwards."""

from dataclasses import dataclass, field

from pliant._base.addresses import without_secrets
from pliant._io.tables.labels import LabelReport


@dataclass
class IndexReport:
    """What `Collection.index`, `Collection.add_vectors` or `Collection.import_file` did.

    The first five counts are of files, so a scene counts once however many tiles it has. For an
    import they are of vectors.

    Attributes
    ----------
    added : int
        Files that are new to the collection.
    changed : int
        Files whose vectors were replaced, and scenes whose tiles or footprints changed.
    moved : int
        Files that were renamed or moved. They keep their labels.
    removed : int
        Files that were dropped because they are gone, overwritten by a move, or damaged.
    unchanged : int
        Files that were already up to date.
    skipped : list of dict
        A ``path`` and a ``reason`` for each file, folder or tile that could not be indexed.
    tiles_added : int
        Tiles of scenes that were embedded and stored.
    tiles_left_out : int
        Tiles that were left out because too few of their pixels are valid.
    notes : list of dict
        A ``path`` and a ``note`` for each thing to know about a file, such as what had to be guessed.
    labels : LabelReport or None
        The result of adding the table of labels, if `Collection.index` was given one.
    passed_over : dict
        For each extension, how many files are not of a kind that Pliant reads, or are RAW files beside their JPEG.
    """

    added: int = 0
    changed: int = 0
    moved: int = 0
    removed: int = 0
    unchanged: int = 0
    skipped: list[dict[str, str]] = field(default_factory=list)
    tiles_added: int = 0
    tiles_left_out: int = 0
    notes: list[dict[str, str]] = field(default_factory=list)
    labels: LabelReport | None = None
    passed_over: dict[str, int] = field(default_factory=dict)


# These are functions because any method of `IndexReport` would be part of the public API.


def record_skip(report: IndexReport, path: str, reason: str) -> None:
    report.skipped.append({"path": without_secrets(path), "reason": without_secrets(reason)})


def record_note(report: IndexReport, path: str, note: str) -> None:
    report.notes.append({"path": path, "note": without_secrets(note)})


def record_stored(report: IndexReport, *, replaced: bool) -> None:
    """Count a stored file as changed if it replaced an earlier version, and otherwise as added."""
    if replaced:
        report.changed += 1
    else:
        report.added += 1
