"""How often arithmetic succeeds (tables 1, 2 and 8), and how every other search method does."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pliant._output.report import Block, Section, Table
from pliant._output.tables import Cell
from pliant._studies.arithmetic.probe_tables import DIFFICULTIES
from pliant._studies.arithmetic.run import Run, Trial, rates
from pliant._studies.statistics import mean_with_interval, spread


def success_cells(run: Run, by_centroid: NDArray[np.bool_], trials: Sequence[Trial]) -> dict[str, Cell]:
    draws = run.protocol.resamples, run.protocol.seed
    return mean_with_interval("centroid", by_centroid, *draws) | mean_with_interval("per image", rates(trials), *draws)


def main_results(runs: Sequence[Run]) -> Section:
    rows: list[dict[str, Cell]] = []
    tables: list[Block] = []
    for run in runs:
        trials = run.trials()
        within = [sd for trial in trials if (sd := spread(100 * trial.right)) is not None]
        spreads = {
            "SD across probes": spread(100 * rates(trials)),
            "SD within probes": float(np.mean(within)) if within else None,
        }
        rows.append(run.about | success_cells(run, run.centroid_success(), trials) | spreads)
        tables.append(
            Table(
                "probes", f"{run.name}: each probe.", _probe_rows(run), run.about, shown=60, places={"entanglement": 2}
            )
        )
    text = (
        "Percent of probes that reach their target. Centroid retrieval edits a class's mean and takes the nearest "
        "class mean. Per-image retrieval edits single images, and their nearest images vote. Small figures are 95% "
        "bootstrap intervals: over probes here, and over images for a single probe."
    )
    return Section("Success", [text, Table("success", "Embedding arithmetic.", rows), *tables])


def _probe_rows(run: Run) -> list[dict[str, Cell]]:
    rows = []
    for probe, found, trial, score in zip(run.probes, run.by_centroid(), run.trials(), run.entanglement, strict=True):
        row: dict[str, Cell] = {"reference": run.classes[probe.reference], "subtract": probe.subtract, "add": probe.add}
        row |= {"target": run.classes[probe.target], "difficulty": probe.difficulty, "entanglement": float(score)}
        row["centroid"] = "reached" if found == probe.target else f"got {run.classes[found]}"
        rows.append(row | mean_with_interval("per image", trial.right, run.protocol.resamples, run.protocol.seed))
    return rows


def methods(runs: Sequence[Run]) -> Section:
    rows = [
        run.about | {"method": name} | success_cells(run, run.centroid_success(run.searching(name)), run.trials(name))
        for run in runs
        for name in run.methods
    ]
    text = (
        "Every search method on the same queries. The controls are text, which ignores the image, and image, which "
        "ignores the words. Where text does as well as arithmetic, this measure is not asking for the picture to be "
        "kept; pliant study edits measures that. The methods vocabulary and composer take part where the collection "
        "remembers one."
    )
    return Section("Other methods, and the controls", [text, Table("methods", "Success in percent.", rows)])


def by_difficulty(runs: Sequence[Run]) -> Section:
    rows = []
    for run in runs:
        levels, right = np.array([probe.difficulty for probe in run.probes]), run.centroid_success()
        for level in dict.fromkeys([*(name for name in DIFFICULTIES if name in levels), *levels.tolist()]):
            chosen = np.flatnonzero(levels == level)
            cells = success_cells(run, right[chosen], [run.trials()[place] for place in chosen])
            rows.append(run.about | {"difficulty": level, "probes": len(chosen)} | cells)
    return Section("Success by difficulty", [Table("difficulty", "Success in percent.", rows)])
