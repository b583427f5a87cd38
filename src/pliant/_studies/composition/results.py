"""The classification tables (1, 3 to 5, 7 and 11), the curves, the run times (table 2) and the margins (figure 9)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pliant._output.figures import bars, chart, lines
from pliant._output.report import Block, Note, Section, Table
from pliant._output.tables import Cell
from pliant._studies.composition.bench import Bench, Result

Variant = tuple[str, str, dict[str, Any]]  # its name, its modality, its settings

_CURVES = ("prompts", "gde", "pde", "joint")


def variants(bench: Bench) -> list[Variant]:
    found: list[Variant] = [("prompts", "text", {"method": "prompts"})] if bench.prompts else []
    for modality in bench.modalities:
        found += [(method, modality, {"method": method}) for method in ("e", "lde", "gde", "pe", "plde", "pde")]
        found += [(f"{m}, unnormalised", modality, {"method": m, "normalize": False}) for m in ("lde", "plde")]
    if bench.prompts and bench.validation:
        found.append(("gde, temperature tuned", "image and text", {"method": "gde", "temperature": "search"}))
    found.append(("joint", "image", {"method": "joint"}))
    if bench.prompts:
        found.append(("joint", "image and text", {"method": "joint"}))
    return found


def figures_row(result: Result, intervals: Sequence[str] = ()) -> dict[str, Cell]:
    row: dict[str, Cell] = dict(result.evaluation.figures)
    for name in intervals:
        if name in result.evaluation.intervals:
            row[f"{name} low"], row[f"{name} high"] = result.evaluation.intervals[name]
    return row


def classification(benches: Sequence[Bench], resamples: int) -> Section:
    blocks: list[Block] = [
        "Accuracy for each factor, the best seen and unseen accuracy, their best harmonic mean (hm), and the area "
        "under their curve (auc), in percent of the test images. Small figures are 95% bootstrap intervals over "
        "images; those of differences are paired. The paper's own tables tune only GDE (image), and seem not to "
        "normalise LDE and PLDE, so those variants stand beside the like-for-like ones."
    ]
    for bench in benches:
        runs = {
            (name, modality): bench.run(modality, resamples, **settings) for name, modality, settings in variants(bench)
        }
        for world in bench.tasks:
            results = {key: worlds[world] for key, worlds in runs.items() if world in worlds}
            rows, points = [], []
            for (name, modality), result in results.items():
                which: dict[str, Cell] = {"method": name, "modality": modality}
                rows.append(which | figures_row(result, ("hm", "auc")) | _against_gde(result, results, modality))
                points += [which | {"seen": s, "unseen": u} for s, u in np.transpose(result.evaluation.curve).tolist()]
            about = bench.about | {"world": world}
            caption = f"{bench.name}: {world} world, {len(bench.tasks[world].candidates):,} candidates."
            blocks += [Table("classification", caption, rows, about), Table("curves", "", points, about, shown=0)]
        if tuned := runs.get(("gde, temperature tuned", "image and text")):
            blocks.append(f"The validation images chose the temperature {tuned['closed'].settings.temperature}.")
        panels = [
            lines(f"{world} world", "unseen accuracy", "seen accuracy", _curves(runs, world), marker="")
            for world in bench.tasks
        ]
        blocks.append(
            chart(f"{bench.name}: seen against unseen accuracy as the bias toward unseen pairs rises.", panels)
        )
    return Section("Compositional classification", blocks)


def _against_gde(result: Result, results: dict[tuple[str, str], Result], modality: str) -> dict[str, Cell]:
    baseline = results["gde", "text" if modality == "text" else "image"]
    if result is baseline or not result.evaluation.intervals:
        return {}
    names = ("auc − gde", "auc − gde low", "auc − gde high")
    return dict(zip(names, result.evaluation.minus(baseline.evaluation)["auc"], strict=True))


def _curves(runs: dict[tuple[str, str], dict[str, Result]], world: str) -> dict[str, tuple[Any, Any]]:
    return {
        f"{name} ({modality})": worlds[world].evaluation.curve[::-1] if world in worlds else ([], [])
        for (name, modality), worlds in runs.items()
        if name in _CURVES
    }


def run_times(benches: Sequence[Bench]) -> Section:
    blocks: list[Block] = ["Seconds to fit and evaluate from stored vectors, without the bootstrap. Each is one run."]
    for bench in benches:
        rows: list[dict[str, Cell]] = [
            {"method": name, "modality": modality}
            | {f"{world} world": result.seconds for world, result in bench.run(modality, **settings).items()}
            for name, modality, settings in variants(bench)
            if settings["method"] in ("gde", "pde", "joint")
        ]
        blocks.append(Table("run-times", f"{bench.name}.", rows, bench.about, decimals=3))
    return Section("Run times", blocks)


def margins(benches: Sequence[Bench]) -> Section:
    rows: list[dict[str, Cell]] = []
    by_dataset: dict[str, dict[str, float]] = {}
    for bench in benches:
        gaps = {
            f"{modality}, {world}": result.auc - bench.run(modality, method="gde")[world].auc
            for modality in bench.modalities
            for world, result in bench.run(modality, method="pde").items()
        }
        mean = float(np.mean(list(gaps.values())))
        rows.append(bench.about | gaps | {"mean": mean})
        by_dataset.setdefault(str(bench.about["dataset"]), {})[str(bench.about["model"])] = mean
    blocks: list[Block] = [Table("margins", "AUC of PDE less that of GDE.", rows)]
    if compared := [bars(name, "mean AUC, PDE − GDE", means) for name, means in by_dataset.items() if len(means) > 1]:
        blocks.append(chart("The margin under each backbone.", compared))
    else:
        blocks.append(Note("Comparing backbones needs the same images indexed with two or more models."))
    return Section("PDE's margin across backbones", blocks)
