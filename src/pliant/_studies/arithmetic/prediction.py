"""Whether the words alone foretell failure: tables 3, 4 and 9, and figure 6."""

from collections.abc import Sequence

import numpy as np

from pliant._base.vectors import Floats
from pliant._output.figures import chart, lines
from pliant._output.report import Block, Note, Section, Table
from pliant._output.tables import Cell
from pliant._studies.arithmetic.run import Run, rates
from pliant._studies.statistics import Roc, calibration_error, roc

_PAPER_BANDS = (0.5, 0.7)
_CONFIDENCE = ("high", "medium", "low")


def rocs(run: Run) -> dict[str, Roc | None]:
    trials = run.trials()
    each_query = np.repeat(run.entanglement, [len(trial.right) for trial in trials])
    return {
        "centroid": roc(~run.centroid_success(), run.entanglement),
        "per image": roc(~np.concatenate([trial.right for trial in trials]), each_query),
    }


def entanglement(runs: Sequence[Run]) -> Section:
    blocks: list[Block] = [
        "The entanglement score is the cosine between the added and the subtracted words. An AUC of 0.5 is chance. "
        "The threshold is the best by Youden's J on these same probes, so it flatters."
    ]
    rows: list[dict[str, Cell]] = []
    curves: dict[str, dict[str, tuple[Floats, Floats]]] = {}
    for run in runs:
        for retrieval, found in rocs(run).items():
            auc, threshold = (found.auc, found.threshold) if found else (None, None)
            row = run.about | {"retrieval": retrieval, "auc": auc, "threshold": threshold}
            rows.append(row | {"least score": float(run.entanglement.min()), "most": float(run.entanglement.max())})
            if found is None:
                blocks.append(Note(f"{run.name}, {retrieval}: the AUC is undefined, since all succeed or all fail."))
                continue
            curves.setdefault(retrieval, {})[run.name] = found.false_alarms, found.detections
            points: list[dict[str, Cell]] = [
                {"false alarms": x, "detections": y} for x, y in np.transpose(curves[retrieval][run.name]).tolist()
            ]
            blocks.append(Table("roc", "", points, run.about | {"retrieval": retrieval}, shown=0))
    blocks.append(Table("prediction", "Predicting failure from the score.", rows, decimals=3))
    if curves:
        names, chance = [run.name for run in runs], {"chance": ([0, 1], [0, 1])}
        panels = [
            lines(
                title,
                "successes flagged",
                "failures flagged",
                {n: found.get(n, ([], [])) for n in names} | chance,
                marker="",
            )
            for title, found in curves.items()
        ]
        blocks.append(chart("ROC curves.", panels))
    blocks.append(Table("bins", "Success in percent by bin of the score, for each data set.", _bins(runs)))
    blocks.append(
        Table(
            "guidelines",
            "When to use arithmetic. Bands fitted to a model are the thirds of its probes' scores.",
            _guidelines(runs),
        )
    )
    return Section("Predicting failure from the words", blocks)


def confidence(runs: Sequence[Run]) -> Section:
    rows: list[dict[str, Cell]] = []
    for run in runs:
        for method in ("arithmetic", "auto"):
            said, trials = run.confidences(method), run.trials(method)
            failed = ~np.concatenate([trial.right for trial in trials])
            words = roc(failed, np.repeat(run.entanglement, [len(trial.right) for trial in trials]))
            hits = roc(failed, -said)
            row = run.about | {"method": method, "auc of entanglement": words.auc if words else None}
            row["auc of confidence"] = hits.auc if hits else None
            rows.append(row | {"calibration error": calibration_error(said, run.mostly_right(method))})
    text = (
        "The two use different information: the entanglement score sees only the words, and needs no search; the "
        "confidence sees the top ten hits. The AUCs are for single queries that fail their vote. The calibration "
        "error is against whether most of the top ten are right."
    )
    return Section("Predicting failure from the hits", [text, Table("confidence", "", rows, decimals=3)])


def _cuts(runs: Sequence[Run], model: str) -> dict[str, Sequence[float]]:
    scores = np.concatenate([run.entanglement for run in runs if run.model == model])
    return {"the paper's": _PAPER_BANDS, "fitted": np.percentile(scores, [100 / 3, 200 / 3]).tolist()}


def _bands(runs: Sequence[Run], cuts: Sequence[float]) -> list[dict[str, Cell]]:
    scores = np.concatenate([run.entanglement for run in runs])
    by_centroid = np.concatenate([run.centroid_success() for run in runs])
    by_image = np.concatenate([rates(run.trials()) for run in runs])
    names = [run.describe(probe) for run in runs for probe in run.probes]
    spans = (f"under {cuts[0]:.2f}", f"{cuts[0]:.2f} to {cuts[1]:.2f}", f"{cuts[1]:.2f} and over")
    rows = []
    for band, span in enumerate(spans):
        chosen = np.flatnonzero(np.digitize(scores, cuts) == band)
        row: dict[str, Cell] = {"score": span, "confidence": _CONFIDENCE[band], "probes": len(chosen)}
        if len(chosen):
            row |= {
                "centroid": 100 * float(by_centroid[chosen].mean()),
                "per image": 100 * float(by_image[chosen].mean()),
            }
            row["example"] = names[chosen[np.argsort(scores[chosen], kind="stable")[len(chosen) // 2]]]
        rows.append(row)
    return rows


def _bins(runs: Sequence[Run]) -> list[dict[str, Cell]]:
    return [
        run.about | {"bands": name} | {key: value for key, value in row.items() if key not in ("example", "confidence")}
        for run in runs
        for name, cuts in _cuts(runs, run.model).items()
        for row in _bands([run], cuts)
    ]


def _guidelines(runs: Sequence[Run]) -> list[dict[str, Cell]]:
    return [
        {"model": model, "bands": name, **row}
        for model in dict.fromkeys(run.model for run in runs)
        for name, cuts in _cuts(runs, model).items()
        for row in _bands([run for run in runs if run.model == model], cuts)
    ]
