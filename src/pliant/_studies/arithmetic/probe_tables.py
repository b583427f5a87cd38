"""Probes: a class, words to take away and add, and the class that should come of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pliant._base.errors import PliantError, listing, nearest
from pliant._base.text import fold_label
from pliant._sources.datasets.registry import DATASETS, class_key, dataset_with
from pliant._sources.tables.table import read_table

DIFFICULTIES = ("easy", "medium", "hard", "very hard")
MAX_PROBES = 2_000

_COLUMNS = ("reference", "subtract", "add", "target")
_SHIPPED = Path(__file__).with_name("probes")


@dataclass(frozen=True)
class Probe:
    reference: int  # a place among the classes
    subtract: str
    add: str
    target: int
    difficulty: str


def probe_file(given: Path | None, classes: Sequence[str]) -> Path:
    """A file, or the probes shipped for a data set: the one named, or else the one with these classes."""
    if given is not None:
        return _SHIPPED / f"{given}.csv" if str(given) in DATASETS and not given.is_file() else given
    if dataset := dataset_with(classes):
        return _SHIPPED / f"{dataset.name}.csv"
    raise PliantError(
        f"These classes are not those of {listing(DATASETS)}, so there are no probes for them. "
        f"Give a table with the columns {', '.join(_COLUMNS)} (--probes)."
    )


def is_shipped(path: Path) -> bool:
    return path.parent == _SHIPPED


def read_probes(path: Path, classes: Sequence[str]) -> list[Probe]:
    table = read_table(path, _COLUMNS)
    if len(table.lines) > MAX_PROBES:
        raise PliantError(f"{path} has {len(table.lines):,} probes, and the limit is {MAX_PROBES:,}.")

    def place(row: int, name: str) -> int:
        for form in (fold_label, class_key):
            if len(found := [n for n, label in enumerate(classes) if form(label) == form(name)]) == 1:
                return found[0]
        advice = f"The nearest is {near[0]!r}." if (near := nearest(name, classes, 1, 0)) else ""
        raise table.error(row, f"there is no class {name!r}. {advice}")

    levels = table.columns.get("difficulty", [""] * len(table.lines))
    probes = []
    for row, (reference, subtract, add, target) in enumerate(zip(*table.require(*_COLUMNS), strict=True)):
        level = fold_label(levels[row].replace("_", " ").replace("-", " ")) or "unrated"
        probes.append(Probe(place(row, reference), fold_label(subtract), fold_label(add), place(row, target), level))
    return probes
