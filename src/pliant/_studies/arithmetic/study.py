"""The arithmetic study from start to finish."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from pliant._base.errors import PliantError, listing
from pliant._collection.facade import Collection
from pliant._estimator.labelled import LabelledImages
from pliant._output.report import Block, Note, Report, Section, Table
from pliant._studies.arithmetic import comparison, failures, prediction, sensitivity, success
from pliant._studies.arithmetic.run import Protocol, Run
from pliant._studies.running import name_runs, one_each, run_steps


def arithmetic_study(
    collections: Sequence[Collection],
    probes: Sequence[Path] = (),
    labels: Sequence[Path] = (),
    *,
    factor: str = "class",
    protocol: Protocol | None = None,
    semantic: float | None = None,
    visual: float | None = None,
    cells: Sequence[str] = (),
    with_tirg: bool = True,
) -> Report:
    protocol, design = protocol or Protocol(), comparison.parse_cells(cells)
    tables, probe_tables = (
        one_each(labels, collections, "sets of labels"),
        one_each(probes, collections, "probe tables"),
    )
    labelled = [
        LabelledImages.of(collection, table, [factor]) for collection, table in zip(collections, tables, strict=True)
    ]
    if lone := next((one for one in labelled if len(one.ids) < 2), None):
        raise PliantError(f"{lone.collection.path} has one labelled image, so there is nothing to retrieve.")
    runs = [Run(*parts, protocol) for parts in zip(labelled, probe_tables, name_runs(labelled), strict=True)]
    profiles = cache(lambda: [comparison.Profile.of(run) for run in runs])
    steps: list[Callable[[], Section]] = [
        lambda: _overview(runs),
        lambda: success.main_results(runs),
        lambda: success.methods(runs),
        lambda: failures.failures(runs, semantic, visual),
        lambda: prediction.entanglement(runs),
        lambda: prediction.confidence(runs),
        lambda: success.by_difficulty(runs),
        lambda: sensitivity.prompts(runs),
        lambda: sensitivity.alphas(runs),
        lambda: comparison.geometry(profiles()),
        lambda: comparison.capacity_and_domain(profiles(), design),
        *([lambda: _learned(runs)] if with_tirg else []),
        lambda: comparison.summary(profiles()),
    ]
    lead = (
        "The experiments of Hong and Yu, “When does embedding arithmetic fail?”, run by Pliant on your data and "
        f"models. α = {protocol.alpha:g}; {protocol.samples or 'all'} images a probe; {protocol.k} neighbours vote; "
        f"seed {protocol.seed}."
    )
    return Report("Arithmetic study", lead, run_steps(steps))


def _learned(runs: Sequence[Run]) -> Section:
    from pliant._studies.arithmetic.tirg import learned  # the one part that needs torch

    return learned(runs)


def _overview(runs: Sequence[Run]) -> Section:
    rows = [
        run.about | {"images": len(run.vectors), "classes": len(run.classes), "probes": len(run.probes)} for run in runs
    ]
    blocks: list[Block] = [Table("data", "", rows)]
    if shipped := dict.fromkeys(run.dataset for run in runs if run.shipped):
        blocks.append(
            f"The probes for {listing(shipped)} are Pliant's: model-written, with model-labelled difficulty. "
            "The paper's are not published, so its success rates compare only loosely."
        )
    for run in runs:
        run.prepare(sensitivity.TEMPLATES)
        if len(run.classes) == 1:
            blocks.append(Note(f"{run.name}: there is a single class, so every probe succeeds and nothing is shown."))
        if single := [name for name, size in zip(run.classes, run.sizes, strict=True) if size == 1]:
            blocks.append(
                Note(f"{run.name}: these classes have one image, which seldom wins a vote: {listing(single)}.")
            )
        if same := sum(probe.reference == probe.target for probe in run.probes):
            blocks.append(Note(f"{run.name}: {same} of the probes have their reference class as their target."))
    return Section("Data", blocks)
