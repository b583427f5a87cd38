"""The sections on predicting failure: from the words alone, and from the hits.

A probe's *entanglement score* is the cosine between the words that it adds and subtracts. The paper divides that
score into three bands, and has less confidence in arithmetic the higher the band.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pliant._base.vectors import Floats, Ints
from pliant._io.datasets.registry import dataset_with
from pliant._io.tables.csv_output import Cell
from pliant._output.figures import Panel, chart, lines, with_diagonal
from pliant._output.report import Block, Note, Section, Table
from pliant._studies.arithmetic.grids import grouped, mean_of_defined, model_grid
from pliant._studies.arithmetic.run import Run, success_rates
from pliant._studies.running import OWN
from pliant._studies.statistics import Roc, auc_with_interval, calibration_error, roc

_PAPER_CUTS = (0.5, 0.7)  # the scores between the paper's bands
_FITTED_CUT_PERCENTILES = (100 / 3, 200 / 3)  # of the scores of one model's probes
_BAND_CONFIDENCE = ("high", "medium", "low")
_GUIDELINE_ONLY_COLUMNS = ("confidence", "example")


class Cases(NamedTuple):
    """Some queries: whether each failed, its entanglement score, and the number of its probe."""

    failed: NDArray[np.bool_]
    scores: Floats
    probes: Ints


def centroid_cases(run: Run) -> Cases:
    return Cases(~run.centroid_success(), run.entanglement, np.arange(len(run.probes)))


def image_cases(run: Run, method: str = "arithmetic") -> Cases:
    """Return the single-image queries, probe after probe. One has failed if it lost its vote."""
    trials = run.trials(method)
    probes = np.repeat(np.arange(len(trials)), [len(trial.right) for trial in trials])
    return Cases(~np.concatenate([trial.right for trial in trials]), run.entanglement[probes], probes)


def centroid_auc(run: Run) -> float | None:
    """Return how well the entanglement score predicts the failure of centroid retrieval."""
    curve = roc(~run.centroid_success(), run.entanglement)
    return None if curve is None else curve.auc


def entanglement(runs: Sequence[Run]) -> Section:
    """Return the section on predicting failure from the entanglement score."""
    blocks: list[Block] = [
        "The entanglement score is the cosine between the added and the subtracted words. An AUC of 0.5 is chance. "
        "Small figures are 95% bootstrap intervals over probes, which with few failures are themselves rough. "
        "The threshold is chosen by Youden's J on these same probes, so it is optimistic.",
        Table("auc-grid", "Table 3: the AUC for centroid retrieval.", model_grid(runs, centroid_auc), decimals=3),
    ]
    rows = []
    curves: defaultdict[str, dict[Run, Roc]] = defaultdict(dict)
    for run in runs:
        for retrieval, cases in {"centroid": centroid_cases(run), "per image": image_cases(run)}.items():
            curve = roc(cases.failed, cases.scores)
            rows.append(_prediction_row(run, retrieval, cases, curve))
            if curve is None:
                blocks.append(Note(f"{run.name}, {retrieval}: the AUC is undefined, since all succeed or all fail."))
            else:
                curves[retrieval][run] = curve
                about = {**run.about, "retrieval": retrieval}
                blocks.append(Table("roc", "", _roc_rows(curve), about, max_page_rows=0))
    blocks.append(Table("prediction", "Predicting failure from the score.", rows, decimals=3))
    for retrieval, own_curves in curves.items():
        caption = f"Figure 6: ROC curves, {retrieval}. The diagonal is chance."
        blocks.append(chart(caption, _roc_panels(runs, own_curves)))

    pooled_caption = "Table 9: centroid success in percent by the paper's bands, over all models."
    blocks += [
        Table("bins-pooled", pooled_caption, _pooled_bin_rows(runs), column_decimals={"threshold": 2}),
        Table("bins", "Success in percent by band, for each data set and model.", _bin_rows(runs)),
        Table("guidelines", "Table 4: when to use arithmetic.", _guideline_rows(runs)),
        "The fitted bands are Pliant's addition. They are the thirds of the scores of a model's probes.",
    ]
    return Section("Predicting failure from the words", blocks, "The paper's tables 3, 4 and 9, and its figure 6.")


def _prediction_row(run: Run, retrieval: str, cases: Cases, curve: Roc | None) -> dict[str, Cell]:
    return {
        **run.about,
        "retrieval": retrieval,
        "failures": int(cases.failed.sum()),
        "of": len(cases.failed),
        **auc_with_interval("auc", *cases, run.protocol.resamples, run.protocol.seed),
        "threshold": None if curve is None else curve.threshold,
        "least score": float(run.entanglement.min()),
        "most": float(run.entanglement.max()),
    }


def _roc_rows(curve: Roc) -> list[dict[str, Cell]]:
    points = zip(curve.false_alarms.tolist(), curve.detections.tolist(), strict=True)
    return [{"false alarms": false_alarms, "detections": detections} for false_alarms, detections in points]


def _roc_panels(runs: Sequence[Run], curves: Mapping[Run, Roc]) -> list[Panel]:
    """Return a panel for each data set, with a colour for each model."""
    panels = []
    for dataset, own_runs in grouped(curves, lambda run: run.dataset).items():
        series: dict[str, tuple[Any, Any]] = {run.model: ([], []) for run in runs}  # the panels share one legend
        series |= {run.model: (curves[run].false_alarms, curves[run].detections) for run in own_runs}
        panels.append(with_diagonal(lines(dataset, "successes flagged", "failures flagged", series, marker="")))
    return panels


def _pooled_bin_rows(runs: Sequence[Run]) -> list[dict[str, Cell]]:
    """Return a row for each data set, with its best threshold over all models, and a row of the means."""
    rows: list[dict[str, Cell]] = []
    successes: defaultdict[str, list[Any]] = defaultdict(list)
    for dataset, own_runs in grouped(runs, lambda run: run.dataset).items():
        row: dict[str, Cell] = {"dataset": dataset}
        for band in _band_rows(own_runs, _PAPER_CUTS):
            score_range = str(band["score"])
            row[score_range] = band.get("centroid")
            row[f"probes {score_range}"] = band["probes"]
            successes[score_range].append(band.get("centroid"))
        failed, scores, _ = map(np.concatenate, zip(*map(centroid_cases, own_runs), strict=True))
        curve = roc(failed, scores)
        rows.append(row | {"threshold": None if curve is None else curve.threshold})
    return [*rows, {"dataset": "mean", **{band: mean_of_defined(values) for band, values in successes.items()}}]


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


# The section that compares the entanglement score with the confidence that a search reports

_METHODS = ("arithmetic", "auto")
_CALIBRATED_ON = "ucm"  # the one data set with probes whose images the shipped calibrations were fitted on


def confidence(all_runs: Sequence[Run]) -> Section:
    runs = [run for run in all_runs if run.has_text_model]
    blocks: list[Block] = [
        "The two predictors use different information: the entanglement score sees only the words, and needs no "
        "search; the confidence sees the top ten hits. The AUCs are for predicting which single queries fail their "
        "vote, with 95% bootstrap intervals over probes. The calibration error is measured against whether most of "
        "the top ten are right.",
        Table("confidence", "", [_row(run, method) for run in runs for method in _METHODS], decimals=3),
    ]
    for run in runs:
        blocks.extend(Note(f"{run.name}: {caveat}") for caveat in _caveats(run))
    blocks += [Note(f"{run.name}: the confidence needs the model itself.") for run in all_runs if run not in runs]
    return Section("Predicting failure from the hits", blocks, OWN)


def _row(run: Run, method: str) -> dict[str, Cell]:
    confidences = run.confidences(method)
    failed, entanglement, probes = image_cases(run, method)
    bootstrap = (probes, run.protocol.resamples, run.protocol.seed)
    origin = run.calibration_origin(method)
    held_out = "no" if _is_calibration_set(run) else "yes"
    return {
        **run.about,
        "method": method,
        "failures": int(failed.sum()),
        "of": len(failed),
        **auc_with_interval("auc of entanglement", failed, entanglement, *bootstrap),
        **auc_with_interval("auc of confidence", failed, -confidences, *bootstrap),
        "calibration error": calibration_error(confidences, run.mostly_right(method)),
        "calibration": origin,
        "held out": "unknown" if origin == "the collection's" else held_out,
    }


def _caveats(run: Run) -> Iterator[str]:
    origins = {run.calibration_origin(method) for method in _METHODS}
    if "borrowed" in origins:
        yield "this model has no calibration, so it borrows the default model's. 'pliant study confidence' fits one."
    if "the collection's" in origins:
        yield "the collection has its own calibration. If that was fitted on these images, its figures are too good."
    if origins - {"the collection's"} and _is_calibration_set(run):
        yield (
            "UC Merced's images are among those that the calibration was fitted on, with other queries. "
            "Expect a lower AUC of the confidence on new images."
        )


def _is_calibration_set(run: Run) -> bool:
    dataset = dataset_with(run.classes)
    return dataset is not None and dataset.name == _CALIBRATED_ON
