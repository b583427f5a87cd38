"""The arithmetic study from start to finish."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from pliant._base.errors import PliantError, listing
from pliant._base.installs import import_torch
from pliant._collection.collection import Collection
from pliant._estimator.labelled import LabelledImages
from pliant._io.tables.csv_output import Cell
from pliant._output.report import Block, Note, Report, Section, Table
from pliant._studies.arithmetic import (
    capacity_domain,
    comparison,
    failures,
    prediction,
    success,
)
from pliant._studies.arithmetic.run import Protocol, Run
from pliant._studies.running import listing_missing_texts, name_runs, one_each, run_steps


@listing_missing_texts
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
    """Run the paper's experiments on each collection, and return the report.

    Parameters
    ----------
    probes, labels
        Tables of probes, and tables to use instead of the collections' own labels: one for all, or one each.
    factor
        The label column that holds each image's class.
    semantic, visual
        The thresholds that tell the kinds of failure apart; see `failures.Taxonomy`.
    cells
        Assignments of models to the capacity × domain design, such as "my-model=small,general".
    with_tirg
        Whether to train the learned baseline, which needs torch.
    """
    if protocol is None:
        protocol = Protocol()
    model_cells = capacity_domain.parse_cells(cells)
    runs = _make_runs(collections, probes, labels, factor, protocol)
    for run in runs:
        run.prepare(success.TEMPLATES)

    @cache
    def profiles() -> list[comparison.Profile]:
        return [comparison.Profile.of(run) for run in runs]

    steps: list[Callable[[], Section]] = [
        lambda: _overview(runs),
        lambda: success.main_results(runs),
        lambda: failures.examples(runs, semantic),
        lambda: failures.failures(runs, semantic, visual),
        lambda: prediction.entanglement(runs),
        lambda: success.by_difficulty(runs),
        lambda: success.prompts(runs),
        lambda: success.alphas(runs),
        lambda: comparison.geometry(profiles()),
        lambda: capacity_domain.capacity_and_domain(profiles(), model_cells),
    ]
    if with_tirg:
        steps.append(lambda: _learned_baseline(runs))
    steps += [
        lambda: comparison.summary(profiles()),
        lambda: success.methods(runs),
        lambda: prediction.confidence(runs),
    ]

    lead = (
        "The experiments of Hong and Yu, “When does embedding arithmetic fail?”, run by Pliant on your data and "
        f"models. α = {protocol.alpha:g}; {protocol.samples or 'all'} images per probe; {protocol.k} neighbours vote; "
        f"seed {protocol.seed}."
    )
    return Report("Arithmetic study", lead, run_steps(steps))


def _make_runs(
    collections: Sequence[Collection], probes: Sequence[Path], labels: Sequence[Path], factor: str, protocol: Protocol
) -> list[Run]:
    """Return a run for each collection, with its labels and its probes."""
    label_tables = one_each(labels, collections, "sets of labels")
    probe_tables = one_each(probes, collections, "probe tables")
    labelled_sets = []
    for collection, label_table in zip(collections, label_tables, strict=True):
        labelled = LabelledImages.of(collection, label_table, [factor])
        if len(labelled.ids) < 2:
            raise PliantError(f"{collection.path} has one labelled image, so there is nothing to retrieve.")
        labelled_sets.append(labelled)

    runs = []
    for labelled, probe_table, names in zip(labelled_sets, probe_tables, name_runs(labelled_sets), strict=True):
        runs.append(Run(labelled, probe_table, names, protocol))
    return runs


def _learned_baseline(runs: Sequence[Run]) -> Section:
    blocks: list[Block]
    try:
        import_torch("The learned baseline")
    except PliantError as error:
        blocks = [Note(str(error))]
    else:
        from pliant._studies.arithmetic import tirg

        blocks = tirg.learned_baseline(runs)
    return Section("A learned baseline", blocks, "The paper's table 10.")


def _overview(runs: Sequence[Run]) -> Section:
    """Return the section that describes each data set and says where its probes come from."""
    rows: list[dict[str, Cell]] = []
    for run in runs:
        rows.append({**run.about, "images": len(run.vectors), "classes": len(run.classes), "probes": len(run.probes)})
    blocks: list[Block] = [Table("data", "", rows)]

    datasets_with_shipped_probes = dict.fromkeys(run.dataset for run in runs if run.shipped)
    if datasets_with_shipped_probes:
        blocks.append(
            f"The probes for {listing(datasets_with_shipped_probes)} are Pliant's: model-written, with model-labelled "
            "difficulty. The paper's are not published, so its success rates compare only loosely."
        )
    for run in runs:
        blocks.extend(_data_notes(run))
    return Section("Data", blocks, "The paper's section 3.1.")


def _data_notes(run: Run) -> list[Note]:
    """Return a note for each feature of the data that makes a run's figures misleading."""
    texts = []
    if len(run.classes) == 1:
        texts.append("there is a single class, so every probe succeeds and the results mean nothing.")
    single_image_classes = [name for name, size in zip(run.classes, run.sizes, strict=True) if size == 1]
    if single_image_classes:
        texts.append(f"these classes have one image, which seldom wins a vote: {listing(single_image_classes)}.")
    circular_probes = [probe for probe in run.probes if probe.reference == probe.target]
    if circular_probes:
        texts.append(f"{len(circular_probes)} of the probes have their reference class as their target.")
    return [Note(f"{run.name}: {text}") for text in texts] + run.embedder.notes(run.name)
