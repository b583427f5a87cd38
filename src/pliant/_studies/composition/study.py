"""The composition study from start to finish."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from pliant._collection.collection import Collection
from pliant._estimator.labelled import LabelledImages
from pliant._io.tables.csv_output import Cell
from pliant._output.report import Block, Report, Section, Table
from pliant._studies.composition import covariances, results, sweeps
from pliant._studies.composition.bench import Bench
from pliant._studies.composition.hierarchy import hierarchy
from pliant._studies.composition.results import best_of_settings
from pliant._studies.composition.sweeps import few_images
from pliant._studies.running import listing_missing_texts, name_runs, one_each, run_steps


@listing_missing_texts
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
    pairs: Sequence[str] = (),
    seed: int = 0,
) -> Report:
    """Run the paper's experiments on each collection, and return the report.

    Parameters
    ----------
    labels
        Tables or benchmark folders to use instead of the collections' own labels: one for all, or one each.
    factors, template
        The label columns to compose, and the text of a combination's prompt.
    prompts
        Which combinations get a prompt; see `LabelledImages.prompts`.
    best_of
        How many settings of PDE to choose from on the validation images. With 1, that section is left out.
    with_sweeps
        Whether to include the slow sections, on few images and on PDE's settings.
    resamples
        The size of the bootstrap; 0 for no intervals.
    wordnet
        The folder that holds WordNet.
    pairs
        The pairs to draw as in figure 2, each as FIRST,SECOND.
    """
    labelled_sets = []
    for collection, table in zip(collections, one_each(labels, collections, "sets of labels"), strict=True):
        labelled_sets.append(LabelledImages.of(collection, table, factors, template).composite())
    benches = []
    for labelled, (dataset, model) in zip(labelled_sets, name_runs(labelled_sets), strict=True):
        benches.append(Bench(labelled.with_splits(seed), dataset, model, prompts, seed))
    covariances.require_known_pairs(benches, pairs)

    # Classification must be the first to evaluate anything: a bench caches results, and only it asks for intervals.
    steps: list[Callable[[], Section]] = [
        partial(_overview, benches),
        partial(results.classification, benches, resamples),
        partial(results.margins, benches),
    ]
    if with_sweeps:
        steps.append(partial(sweeps.sweeps, benches))
    if best_of > 1:
        steps.append(partial(best_of_settings, benches, best_of, seed))
    steps += [
        partial(covariances.pliability, benches),
        partial(covariances.tilt, benches, pairs),
        partial(covariances.traces, benches),
        partial(covariances.normality, benches),
        partial(hierarchy, benches, wordnet),
        partial(results.run_times, benches),
    ]
    if with_sweeps:
        steps.append(partial(few_images, benches))
    lead = "The experiments of “Probabilistic Decomposable Embeddings”, run by Pliant on your data and models."
    return Report("Composition study", f"{lead} Seed {seed}.", run_steps(steps))


def _overview(benches: Sequence[Bench]) -> Section:
    """Return the section that describes each data set, its prompts, and what could not be done with it."""
    caption = "Test images with a primitive that training never saw are left out."
    blocks: list[Block] = [Table("data", caption, [_overview_row(bench) for bench in benches])]
    for bench in benches:
        if bench.prompts is not None:
            if len(bench.prompts.codes) == bench.design.size:
                coverage = "every combination"
            else:
                coverage = "the data set's own combinations, so the open world has no plain prompts"
            blocks.append(f"{bench.name}: the prompts read “{bench.labelled.template}”, for {coverage}.")
        blocks.extend(bench.notes)
    return Section("Data", blocks, "The paper's section 4.2.")


def _overview_row(bench: Bench) -> dict[str, Cell]:
    task = bench.tasks["closed"]
    design = bench.design
    factor_sizes = [f"{len(names)} {factor}" for factor, names in zip(design.factors, design.primitives, strict=True)]
    return {
        **bench.about,
        "factors": " × ".join(factor_sizes),
        "seen combinations": len(bench.seen),
        "training images": len(bench.training["image"].vectors),
        "test images": len(task.vectors),
        "of them unseen": int(np.count_nonzero(~task.seen[task.truth])),
        "left out": bench.test_image_count - len(task.vectors),
        "prompts": 0 if bench.prompts is None else len(bench.prompts.codes),
        "truncated": bench.embedder.truncated_count,
    }
