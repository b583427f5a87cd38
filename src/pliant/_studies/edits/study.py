"""Mean average precision (mAP) and precision at ten (P@10) of every search method on a set of edits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats
from pliant._collection.collection import Collection
from pliant._estimator.labelled import LabelledImages
from pliant._io.tables.csv_output import Cell
from pliant._output.figures import bars, chart
from pliant._output.report import Block, Note, Report, Section, Table
from pliant._search.query import ALPHA
from pliant._studies.edits.retrieval import has_captions, retrieval_study
from pliant._studies.edits.trials import Edit, Trials, draw_edits, read_edits, train_composer
from pliant._studies.running import listing_missing_texts, name_runs, one_each, run_steps
from pliant._studies.statistics import mean_with_interval

_BASELINE = "arithmetic"

Row = dict[str, Cell]


@dataclass(frozen=True)
class _Results:
    """For each method, the average precision (edits,) and the precision at ten (edits,) of some edits on a pool."""

    pool: LabelledImages
    edits: list[Edit]
    average_precision: dict[str, Floats]
    precision_at_ten: dict[str, Floats]


@listing_missing_texts
def edit_study(
    collections: Sequence[Collection],
    queries: Sequence[Path] = (),
    labels: Sequence[Path] = (),
    *,
    factors: Sequence[str] | None = None,
    splits: Sequence[str] = (),
    count: int = 600,
    alpha: float = ALPHA,
    templates: Sequence[str] | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> Report:
    """Run the study on each collection. `pliant study edits --help` describes the arguments."""
    label_sources = one_each(labels, collections, "sets of labels")
    query_tables = one_each(queries, collections, "query tables")
    if with_captions := [table for table in query_tables if table and has_captions(table)]:
        if len(with_captions) < len(collections):
            raise PliantError("Some tables of queries have captions, and some do not. Run a study for each kind.")
        if labels or factors or splits:
            raise PliantError("Queries with captions name their targets, so they take no labels, factors or splits.")
        return retrieval_study(collections, with_captions, {"alpha": alpha, "templates": templates}, resamples, seed)

    datasets = [
        LabelledImages.of(collection, source, factors).composite()
        for collection, source in zip(collections, label_sources, strict=True)
    ]
    pools = [dataset.within(splits) for dataset in datasets]
    edit_sets = [
        draw_edits(pool, count, seed) if table is None else read_edits(table, pool)
        for table, pool in zip(query_tables, pools, strict=True)
    ]

    def section(dataset: LabelledImages, pool: LabelledImages, names: tuple[str, str], edits: list[Edit]) -> Section:
        title = ", ".join(names)
        present = set(pool.rows)
        answerable = [edit for edit in edits if edit.wanted in present]
        if not answerable:
            raise PliantError(f"No image of {pool.collection.path} has the labels that any query asks for.")

        composer = train_composer(dataset, pool)
        results = _measure(Trials(pool, composer, alpha, templates), pool, answerable)
        blocks = _blocks(results, names, resamples, seed)
        if composer is None:
            blocks.append(Note(f"{title}: the method composer needs a train split that is not searched."))
        if len(answerable) < len(edits):
            blocks.append(Note(f"{title}: left out {len(edits) - len(answerable)} queries that no image answers."))
        return Section(title, blocks)

    introduction = (
        "Each query changes one factor of an image. A hit is relevant if it has the new value and the image's other "
        "labels. The method lexicon knows nothing of the labels, vocabulary knows their words, and composer is fitted "
        "on the training images. Figures are in percent, "
        f"with 95% bootstrap intervals over queries. α = {alpha:g}; seed {seed}."
    )
    runs = zip(datasets, pools, name_runs(pools), edit_sets, strict=True)
    return Report("Edit study", introduction, run_steps([partial(section, *run) for run in runs]))


def precisions(relevant: NDArray[np.bool_]) -> tuple[float, float]:
    """Return the average precision and the precision at ten of a whole ranking, given which hits are relevant."""
    ranks = np.flatnonzero(relevant) + 1
    average_precision = np.mean(np.arange(1, len(ranks) + 1) / ranks)
    return float(average_precision), float(relevant[:10].sum() / 10)


def _measure(trials: Trials, pool: LabelledImages, edits: list[Edit]) -> _Results:
    average: dict[str, Floats] = {name: np.empty(len(edits)) for name in trials.methods}
    at_ten: dict[str, Floats] = {name: np.empty(len(edits)) for name in trials.methods}
    for number, edit in enumerate(edits):
        for trial in trials.run(edit):
            average[trial.asked][number], at_ten[trial.asked][number] = precisions(trial.relevant)
    return _Results(pool, edits, average, at_ten)


def _blocks(results: _Results, names: tuple[str, str], resamples: int, seed: int) -> list[Block]:
    """Return the table and chart for all edits and for those of each factor, and a table of the single edits."""
    changed_factors = np.array([edit.factor for edit in results.edits])
    subsets = [("any", "all edits", np.ones(len(changed_factors), bool))]
    for number, factor in enumerate(results.pool.factors):
        if number in changed_factors:
            subsets.append((factor, f"{factor} changed", changed_factors == number))

    rows = []
    panels = []
    for factor, title, chosen in subsets:
        rows += _summary_rows(results, factor, chosen, resamples, seed)
        means = {method: 100 * values[chosen].mean() for method, values in results.average_precision.items()}
        panels.append(bars(title, "mAP", means))

    about: Row = {"dataset": names[0], "model": names[1]}
    caption = f"{len(results.edits):,} queries over {len(results.pool.ids):,} images. Differences are paired."
    return [
        Table("edits", caption, rows, about),
        Table("queries", "", _query_rows(results), about, max_page_rows=0),
        chart("Mean average precision.", panels),
    ]


def _summary_rows(results: _Results, factor: str, chosen: NDArray[np.bool_], resamples: int, seed: int) -> list[Row]:
    baseline = results.average_precision[_BASELINE][chosen]
    rows = []
    for method, values in results.average_precision.items():
        row: Row = {"factor changed": factor, "method": method, "queries": int(chosen.sum())}
        row.update(mean_with_interval("mAP", values[chosen], resamples, seed))
        row.update(mean_with_interval("P@10", results.precision_at_ten[method][chosen], resamples, seed))
        if method != _BASELINE:
            row.update(mean_with_interval(f"mAP − {_BASELINE}", values[chosen] - baseline, resamples, seed))
        rows.append(row)
    return rows


def _query_rows(results: _Results) -> list[Row]:
    pool = results.pool
    rows = []
    for number, edit in enumerate(results.edits):
        row: Row = {
            "image": pool.ids[edit.image],
            "factor": pool.factors[edit.factor],
            "subtract": pool.rows[edit.image][edit.factor],
            "add": edit.wanted[edit.factor],
        }
        for method, values in results.average_precision.items():
            row[f"AP {method}"] = 100 * values[number]
        rows.append(row)
    return rows
