"""The sections on predicting failure: from the words alone (tables 3, 4 and 9, figure 6), and from the hits.

A probe's *entanglement score* is the cosine between the words that it adds and subtracts. The paper divides that
score into three bands, and has less confidence in arithmetic the higher the band.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pliant._base.vectors import Floats
from pliant._output.figures import Panel, chart, lines
from pliant._output.report import Block, Note, Section, Table
from pliant._sources.tables.csv_output import Cell
from pliant._studies.arithmetic.run import Run, Trial, success_rates
from pliant._studies.statistics import Roc, calibration_error, roc

_PAPER_CUTS = (0.5, 0.7)  # the scores between the paper's bands
_FITTED_CUT_PERCENTILES = (100 / 3, 200 / 3)  # of the scores of one model's probes
_BAND_CONFIDENCE = ("high", "medium", "low")
_GUIDELINE_ONLY_COLUMNS = ("confidence", "example")


def entanglement_rocs(run: Run) -> dict[str, Roc | None]:
    """Return how well the entanglement score predicts the failure of arithmetic, for each kind of retrieval."""
    trials = run.trials()
    return {
        "centroid": roc(~run.centroid_success(), run.entanglement),
        "per image": roc(_query_failures(trials), _query_entanglement(run, trials)),
    }


def _query_failures(trials: Sequence[Trial]) -> NDArray[np.bool_]:
    """Return whether each single-image query failed its vote, probe after probe."""
    return ~np.concatenate([trial.right for trial in trials])


def _query_entanglement(run: Run, trials: Sequence[Trial]) -> Floats:
    """Return the entanglement score of each single-image query, which is that of its probe."""
    return np.repeat(run.entanglement, [len(trial.right) for trial in trials])


def entanglement(runs: Sequence[Run]) -> Section:
    """Return the section on predicting failure from the entanglement score."""
    blocks: list[Block] = [
        "The entanglement score is the cosine between the added and the subtracted words. An AUC of 0.5 is chance. "
        "The threshold is chosen by Youden's J on these same probes, so it is optimistic."
    ]
    rows = []
    curves_by_retrieval: defaultdict[str, dict[str, Roc]] = defaultdict(dict)
    for run in runs:
        for retrieval, curve in entanglement_rocs(run).items():
            rows.append(_prediction_row(run, retrieval, curve))
            if curve is None:
                blocks.append(Note(f"{run.name}, {retrieval}: the AUC is undefined, since all succeed or all fail."))
            else:
                curves_by_retrieval[retrieval][run.name] = curve
                blocks.append(
                    Table("roc", "", _roc_rows(curve), {**run.about, "retrieval": retrieval}, max_page_rows=0)
                )
    blocks.append(Table("prediction", "Predicting failure from the score.", rows, decimals=3))

    if curves_by_retrieval:
        panels = [_roc_panel(retrieval, runs, curves) for retrieval, curves in curves_by_retrieval.items()]
        blocks.append(chart("ROC curves.", panels))

    blocks.append(Table("bins", "Success in percent by bin of the score, for each data set.", _bin_rows(runs)))
    caption = "When to use arithmetic. Bands fitted to a model are the thirds of its probes' scores."
    blocks.append(Table("guidelines", caption, _guideline_rows(runs)))
    return Section("Predicting failure from the words", blocks)


def _prediction_row(run: Run, retrieval: str, curve: Roc | None) -> dict[str, Cell]:
    return {
        **run.about,
        "retrieval": retrieval,
        "auc": None if curve is None else curve.auc,
        "threshold": None if curve is None else curve.threshold,
        "least score": float(run.entanglement.min()),
        "most": float(run.entanglement.max()),
    }


def _roc_rows(curve: Roc) -> list[dict[str, Cell]]:
    points = zip(curve.false_alarms.tolist(), curve.detections.tolist(), strict=True)
    return [{"false alarms": false_alarms, "detections": detections} for false_alarms, detections in points]


def _roc_panel(retrieval: str, runs: Sequence[Run], curves_by_run: Mapping[str, Roc]) -> Panel:
    series: dict[str, tuple[Any, Any]] = {}
    for run in runs:
        if (curve := curves_by_run.get(run.name)) is not None:
            series[run.name] = (curve.false_alarms, curve.detections)
        else:
            series[run.name] = ([], [])  # the panels share one legend, so each must have every series
    series["chance"] = ([0, 1], [0, 1])
    return lines(retrieval, "successes flagged", "failures flagged", series, marker="")


def _bin_rows(runs: Sequence[Run]) -> list[dict[str, Cell]]:
    """Return the success in each band, for each run by itself."""
    rows = []
    for run in runs:
        model_runs = [other for other in runs if other.model == run.model]
        for bands_name, cuts in _cuts_by_name(model_runs).items():
            for band in _band_rows([run], cuts):
                cells = {column: cell for column, cell in band.items() if column not in _GUIDELINE_ONLY_COLUMNS}
                rows.append({**run.about, "bands": bands_name, **cells})
    return rows


def _guideline_rows(runs: Sequence[Run]) -> list[dict[str, Cell]]:
    """Return the success in each band, for each model over all of its data sets."""
    rows = []
    for model in dict.fromkeys(run.model for run in runs):
        model_runs = [run for run in runs if run.model == model]
        for bands_name, cuts in _cuts_by_name(model_runs).items():
            for band in _band_rows(model_runs, cuts):
                rows.append({"model": model, "bands": bands_name, **band})
    return rows


def _cuts_by_name(model_runs: Sequence[Run]) -> dict[str, Sequence[float]]:
    """Return the two scores between the bands: the paper's, and those fitted to the runs of one model."""
    scores = np.concatenate([run.entanglement for run in model_runs])
    return {"the paper's": _PAPER_CUTS, "fitted": np.percentile(scores, _FITTED_CUT_PERCENTILES).tolist()}


def _band_rows(runs: Sequence[Run], cuts: Sequence[float]) -> list[dict[str, Cell]]:
    """Return a row for each band, with the success of its probes and, as an example, the one of median score."""
    scores = np.concatenate([run.entanglement for run in runs])
    centroid_success = np.concatenate([run.centroid_success() for run in runs])
    image_success = np.concatenate([success_rates(run.trials()) for run in runs])
    descriptions = [run.describe(probe) for run in runs for probe in run.probes]

    low, high = cuts
    ranges = (f"under {low:.2f}", f"{low:.2f} to {high:.2f}", f"{high:.2f} and over")
    band_of_probe = np.digitize(scores, cuts)
    rows = []
    for band, score_range in enumerate(ranges):
        probes = np.flatnonzero(band_of_probe == band)
        row: dict[str, Cell] = {"score": score_range, "confidence": _BAND_CONFIDENCE[band], "probes": len(probes)}
        if len(probes):
            by_score = probes[np.argsort(scores[probes], kind="stable")]
            row["centroid"] = 100 * float(centroid_success[probes].mean())
            row["per image"] = 100 * float(image_success[probes].mean())
            row["example"] = descriptions[by_score[len(by_score) // 2]]
        rows.append(row)
    return rows


def confidence(runs: Sequence[Run]) -> Section:
    """Return the section that compares the entanglement score with the confidence that a search reports."""
    rows = []
    for run in runs:
        for method in ("arithmetic", "auto"):
            rows.append(_confidence_row(run, method))
    text = (
        "The two predictors use different information: the entanglement score sees only the words, and needs no "
        "search; the confidence sees the top ten hits. The AUCs are for predicting which single queries fail their "
        "vote. The calibration error is measured against whether most of the top ten are right."
    )
    return Section("Predicting failure from the hits", [text, Table("confidence", "", rows, decimals=3)])


def _confidence_row(run: Run, method: str) -> dict[str, Cell]:
    confidences = run.confidences(method)
    trials = run.trials(method)
    failed = _query_failures(trials)
    from_words = roc(failed, _query_entanglement(run, trials))
    from_hits = roc(failed, -confidences)
    return {
        **run.about,
        "method": method,
        "auc of entanglement": None if from_words is None else from_words.auc,
        "auc of confidence": None if from_hits is None else from_hits.auc,
        "calibration error": calibration_error(confidences, run.mostly_right(method)),
    }
