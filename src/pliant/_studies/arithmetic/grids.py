"""The paper's layout for most of its tables: a column for each data set, and one for their mean."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from pliant._output.report import Row
from pliant._studies.arithmetic.run import Run

Item = TypeVar("Item")

_MEAN = "mean"


def grouped(items: Iterable[Item], key: Callable[[Item], str]) -> dict[str, list[Item]]:
    """Return the items by some name, such as their data set's, in the order in which the names first occur."""
    groups: dict[str, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def model_grid(runs: Sequence[Run], figure: Callable[[Run], float | None]) -> list[Row]:
    """Return a row of a figure for each model. With several models, a last row has the mean over all the runs."""
    figures = {run: figure(run) for run in runs}
    rows = []
    for model, own_runs in grouped(runs, lambda run: run.model).items():
        rows.append(grid_row("model", model, {run.dataset: figures[run] for run in own_runs}))
    if len(rows) > 1:
        by_dataset = grouped(runs, lambda run: run.dataset)
        means = {dataset: mean_of_defined(figures[run] for run in own) for dataset, own in by_dataset.items()}
        rows.append(grid_row("model", "all models", means) | {_MEAN: mean_of_defined(figures.values())})
    return rows


def grid_row(heading: str, name: str, by_dataset: Mapping[str, float | None]) -> Row:
    row: Row = {heading: name}
    for dataset, value in by_dataset.items():
        row[f"the set {dataset}" if dataset in (heading, _MEAN) else dataset] = value
    return row | {_MEAN: mean_of_defined(by_dataset.values())}


def mean_of_defined(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return float(np.mean(defined)) if defined else None
