"""Mean average precision and P@10 of every search method on a set of edits."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats
from pliant._collection.facade import Collection
from pliant._estimator.labelled import LabelledImages
from pliant._output.figures import bars, chart
from pliant._output.report import Block, Note, Report, Section, Table
from pliant._output.tables import Cell
from pliant._search.query import ALPHA
from pliant._studies.edits.queries import Edit, draw_edits, read_edits
from pliant._studies.edits.trials import Trials, train_composer
from pliant._studies.running import name_runs, one_each, run_steps
from pliant._studies.statistics import mean_with_interval

_BASELINE = "arithmetic"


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
    tables, query_tables = (
        one_each(labels, collections, "sets of labels"),
        one_each(queries, collections, "query tables"),
    )
    labelled = [LabelledImages.of(c, table, factors).composite() for c, table in zip(collections, tables, strict=True)]
    pools = [one.within(splits) for one in labelled]
    edits = [
        read_edits(t, pool) if t else draw_edits(pool, count, seed) for t, pool in zip(query_tables, pools, strict=True)
    ]

    def section(whole: LabelledImages, pool: LabelledImages, names: tuple[str, str], asked: list[Edit]) -> Section:
        present = set(pool.rows)
        answerable = [edit for edit in asked if edit.wanted in present]
        if not answerable:
            raise PliantError(f"No image of {pool.collection.path} has the labels that any query asks for.")
        trials = Trials(pool, train_composer(whole, pool), alpha, templates)
        blocks = _report(pool, names, answerable, measure_edits(trials, answerable), resamples, seed)
        if "composer" not in trials.methods:
            blocks.append(Note(f"{', '.join(names)}: the method composer needs a train split that is not searched."))
        if lost := len(asked) - len(answerable):
            blocks.append(Note(f"{', '.join(names)}: left out {lost} queries that no image answers."))
        return Section(", ".join(names), blocks)

    lead = (
        "Each query changes one factor of an image. A hit is relevant if it has the new value and the image's other "
        "labels. The method lexicon knows nothing of the labels, vocabulary knows their words, and composer is fitted "
        "on the training images. Figures are in percent, "
        f"with 95% bootstrap intervals over queries. α = {alpha:g}; seed {seed}."
    )
    steps = [partial(section, *parts) for parts in zip(labelled, pools, name_runs(pools), edits, strict=True)]
    return Report("Edit study", lead, run_steps(steps))


def measure_edits(trials: Trials, edits: Sequence[Edit]) -> dict[str, Floats]:
    """For each method, each edit's average precision and its precision at ten."""
    results: dict[str, Floats] = {name: np.empty((len(edits), 2)) for name in trials.methods}
    for number, edit in enumerate(edits):
        for name, _, trial in trials.run(edit):
            results[name][number] = precisions(trial.relevant)
    return results


def precisions(relevant: NDArray[np.bool_]) -> tuple[float, float]:
    """Average precision over a whole ranking, and precision at ten."""
    ranks = np.flatnonzero(relevant) + 1
    return float(np.mean(np.arange(1, len(ranks) + 1) / ranks)), float(relevant[:10].sum() / 10)


def _report(
    pool: LabelledImages,
    names: tuple[str, str],
    edits: list[Edit],
    results: dict[str, Floats],
    resamples: int,
    seed: int,
) -> list[Block]:
    about, changed = dict[str, Cell](dataset=names[0], model=names[1]), np.array([edit.factor for edit in edits])
    subsets = [
        ("any", changed >= 0),
        *((factor, changed == n) for n, factor in enumerate(pool.factors) if n in changed),
    ]
    rows: list[dict[str, Cell]] = []
    for factor, chosen in subsets:
        for method, values in results.items():
            row: dict[str, Cell] = {"factor changed": factor, "method": method, "queries": int(chosen.sum())}
            row |= mean_with_interval("mAP", values[chosen, 0], resamples, seed)
            row |= mean_with_interval("P@10", values[chosen, 1], resamples, seed)
            if method != _BASELINE:
                row |= mean_with_interval(
                    f"mAP − {_BASELINE}", (values - results[_BASELINE])[chosen, 0], resamples, seed
                )
            rows.append(row)
    each: list[dict[str, Cell]] = [
        {"image": pool.ids[edit.image], "factor": pool.factors[edit.factor]}
        | {"subtract": pool.rows[edit.image][edit.factor], "add": edit.wanted[edit.factor]}
        | {f"AP {method}": 100 * values[number, 0] for method, values in results.items()}
        for number, edit in enumerate(edits)
    ]
    panels = [
        bars(
            f"{factor} changed" if n else "all edits",
            "mAP",
            {m: 100 * values[chosen, 0].mean() for m, values in results.items()},
        )
        for n, (factor, chosen) in enumerate(subsets)
    ]
    return [
        Table("edits", f"{len(edits):,} queries over {len(pool.ids):,} images. Differences are paired.", rows, about),
        Table("queries", "", each, about, shown=0),
        chart("Mean average precision.", panels),
    ]
