"""The composition study from start to finish."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from pliant._collection.facade import Collection
from pliant._estimator.labelled import LabelledImages
from pliant._output.report import Block, Report, Section, Table
from pliant._output.tables import Cell
from pliant._studies.composition import covariances, results, sweeps
from pliant._studies.composition.bench import Bench
from pliant._studies.composition.few_images import few_images
from pliant._studies.composition.hierarchy import hierarchy
from pliant._studies.running import name_runs, one_each, run_steps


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
    labelled = [
        LabelledImages.of(c, t, factors, template).composite() for c, t in zip(collections, tables, strict=True)
    ]
    names = name_runs(labelled)
    benches = [Bench(one.with_splits(seed), *name, prompts, seed) for one, name in zip(labelled, names, strict=True)]
    steps: list[Callable[[], Section]] = [
        lambda: _overview(benches),
        lambda: results.classification(benches, resamples),
        *([lambda: few_images(benches)] if with_sweeps else []),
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
    lead = "The experiments of “Probabilistic Decomposable Embeddings”, run by Pliant on your data and models."
    return Report("Composition study", f"{lead} Seed {seed}.", run_steps(steps))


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
