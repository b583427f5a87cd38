"""Edits to try: an image, a factor, and that factor's new value."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pliant._base.errors import PliantError, listing, unknown
from pliant._base.text import fold_header, fold_label
from pliant._compose.design import Combination
from pliant._estimator.labelled import LabelledImages
from pliant._sources.tables.matching import IdMatcher
from pliant._sources.tables.table import read_table

_COLUMNS = ("image", "factor", "subtract", "add")
_ENOUGH = 5


@dataclass(frozen=True)
class Edit:
    image: int  # a place in the labelled images
    factor: int
    wanted: Combination
    words: tuple[str, str] | None = None  # to take away and to add, if not the labels' own


def read_edits(path: Path, pool: LabelledImages) -> list[Edit]:
    table, matcher = read_table(path, _COLUMNS), IdMatcher(pool.ids)
    places = {key: place for place, key in enumerate(pool.ids)}
    values = [set(column) for column in zip(*pool.rows, strict=True)]
    edits = []
    for row, (image, factor, old, new) in enumerate(zip(*table.require(*_COLUMNS), strict=True)):
        if len(found := matcher(image)) != 1:
            cause = f"could be {listing(found, 3)}" if found else "is not among the labelled images that are searched"
            raise table.error(row, f"{image!r} {cause}.")
        if fold_header(factor) not in pool.factors:
            raise table.error(row, str(unknown("factor", factor, pool.factors)))
        place, column = places[found[0]], pool.factors.index(fold_header(factor))
        labels = pool.rows[place]
        if fold_label(old) != labels[column]:
            raise table.error(row, f"{image} has {factor} {labels[column]!r}, not {old!r}.")
        if fold_label(new) not in values[column]:
            raise table.error(row, str(unknown(factor, new, sorted(values[column]))))
        if fold_label(new) == labels[column]:
            raise table.error(row, f"{new!r} is both subtracted and added.")
        edits.append(Edit(place, column, _with(labels, column, fold_label(new))))
    return edits


def draw_edits(pool: LabelledImages, count: int, seed: int) -> list[Edit]:
    """As many for each factor as it allows, on distinct images, toward combinations with five images if any has."""
    rng, sizes = np.random.default_rng(seed), Counter(pool.rows)
    edits: list[Edit] = []
    for factor in range(len(pool.factors)):
        alike: dict[Combination, list[Combination]] = {}
        for labels in sorted(sizes):
            alike.setdefault(_with(labels, factor, ""), []).append(labels)
        for least in (_ENOUGH, 1):
            goals = {z: [g for g in alike[_with(z, factor, "")] if g != z and sizes[g] >= least] for z in sizes}
            if any(goals.values()):
                break
        images = [place for place in rng.permutation(pool.by_id).tolist() if goals[pool.rows[place]]]
        for place in images[: len(range(factor, count, len(pool.factors)))]:
            choices = goals[pool.rows[place]]
            edits.append(Edit(place, factor, choices[rng.integers(len(choices))]))
    if not edits:
        raise PliantError("No two combinations differ in exactly one factor, so there is no edit to try.")
    return edits


def _with(labels: Combination, factor: int, value: str) -> Combination:
    return (*labels[:factor], value, *labels[factor + 1 :])
