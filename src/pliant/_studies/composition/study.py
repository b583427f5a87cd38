"""The composition study from start to finish."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from pliant._base.errors import PliantError
from pliant._collection import Collection
from pliant._composer.labelled import Labelled
from pliant._output.report import Block, Report, Section, Table
from pliant._output.tables import Cell
from pliant._studies.composition import covariances, results, sweeps
from pliant._studies.composition.bench import Bench
from pliant._studies.composition.hierarchy import hierarchy
from pliant._studies.naming import name_runs, one_each

_log = logging.getLogger("pliant")


def composition_study(
    collections: Sequence[Collection],
    labels: Sequence[Path] = (),
    *,
    factors: Sequence[str] | None = None,
    template: str | None = None,
    prompts: str = "auto",
    best_of: int = 22,
    with_sweeps: bool = True,
    resamples: int = 1000,
    wordnet: Path | None = None,
    seed: int = 0,
) -> Report:
    tables = one_each(labels, collections, "sets of labels")
    labelled = [Labelled.of(c, table, factors, template) for c, table in zip(collections, tables, strict=True)]
    if single := next((one for one in labelled if len(one.factors) < 2), None):
        raise PliantError(
            f"Composition needs two factors or more, and {single.collection.path} has only {single.factors[0]}."
        )
    names = name_runs(collections, [frozenset(zip(one.ids, one.rows, strict=True)) for one in labelled])
    benches = [Bench(one.with_splits(seed), *name, prompts, seed) for one, name in zip(labelled, names, strict=True)]
    steps: list[Callable[[], Section]] = [
        lambda: _overview(benches),
        lambda: results.classification(benches, resamples),
        lambda: results.margins(benches),
        *([lambda: sweeps.sweeps(benches)] if with_sweeps else []),
        *([lambda: sweeps.best_of(benches, best_of, seed)] if best_of > 1 else []),
        lambda: covariances.pliability(benches),
        lambda: covariances.tilt(benches),
        lambda: covariances.traces(benches),
        lambda: covariances.normality(benches),
        lambda: hierarchy(benches, wordnet),
        lambda: results.run_times(benches),
    ]
    sections = []
    for step in steps:
        sections.append(step())
        _log.info("Done %d of %d: %s", len(sections), len(steps), sections[-1].title)
    lead = "The experiments of “Probabilistic Decomposable Embeddings”, run by Pliant on your data and models."
    return Report("Composition study", f"{lead} Seed {seed}.", sections)


def _overview(benches: Sequence[Bench]) -> Section:
    rows: list[dict[str, Cell]] = []
    blocks: list[Block] = []
    for bench in benches:
        task, design = bench.tasks["closed"], bench.design
        rows.append(
            bench.about
            | {
                "factors": " × ".join(f"{len(n)} {f}" for f, n in zip(design.factors, design.primitives, strict=True)),
                "seen combinations": len(bench.seen),
                "training images": len(bench.data["image"].vectors),
                "test images": len(task.vectors),
                "of them unseen": int(np.sum(~task.seen[task.truth])),
                "left out": bench.offered - len(task.vectors),
                "prompts": len(bench.prompts.codes) if bench.prompts else 0,
            }
        )
        if bench.prompts:
            whole = len(bench.prompts.codes) == design.size
            which = (
                "every combination"
                if whole
                else "the data set's own combinations, so the open world has no plain prompts"
            )
            blocks.append(f"{bench.name}: the prompts read “{bench.labelled.template}”, for {which}.")
        blocks += bench.notes
    caption = "Test images with a primitive that training never saw are left out."
    return Section("Data", [Table("data", caption, rows), *blocks])
