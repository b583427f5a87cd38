"""How `joint` does with few images of each combination, and whether its probabilities can be believed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from pliant._compose.design import groups
from pliant._compose.methods import fit_model
from pliant._compose.metrics import Task, judge
from pliant._compose.model import Model
from pliant._compose.settings import Settings
from pliant._compose.training import Training
from pliant._output.figures import chart, lines
from pliant._output.report import Block, Section, Table
from pliant._output.tables import Cell
from pliant._studies.composition.bench import Bench
from pliant._studies.statistics import calibration_error

SHOTS = (1, 2, 4, 8, None)

_DRAWS = 3


def few_images(benches: Sequence[Bench]) -> Section:
    blocks: list[Block] = [
        f"Fitted on at most so many training images of each combination, the mean of {_DRAWS} draws. The calibration "
        "error is that of the best candidate's probability in the closed world, over ten bins."
    ]
    for bench in benches:
        rows = shot_rows(bench)
        panels = []
        for world in (world for world in bench.tasks if f"{world} auc" in rows[-1]):
            series: dict[str, list[Cell]] = {}
            for row in rows:
                series.setdefault(str(row["method"]), []).append(row.get(f"{world} auc"))
            across = [str(shots or "all") for shots in SHOTS]
            panels.append(
                lines(f"{world} world", "images a combination", "AUC", {n: (across, y) for n, y in series.items()})
            )
        blocks += [
            Table("few-images", f"{bench.name}.", rows, bench.about, places={"calibration error": 3}),
            chart(f"{bench.name}.", panels),
        ]
    return Section("Few images", blocks)


def shot_rows(bench: Bench) -> list[dict[str, Cell]]:
    rng, rows = np.random.default_rng(bench.seed), []
    for shots in SHOTS:
        draws = [_at_most(bench.data["image"], shots, rng) for _ in range(_DRAWS if shots else 1)]
        ways = {"joint": [fit_model(data, Settings()) for data in draws]}
        if bench.prompts:
            ways["joint with prompts"] = [fit_model(replace(d, prompts=bench.prompts), Settings()) for d in draws]
            ways["prompts alone"] = [bench.fit("text", method="prompts")]
        for name, models in ways.items():
            row: dict[str, Cell] = {"images": str(shots or "all"), "method": name}
            for world in bench.tasks if models[0].limited_to is None else ["closed"]:
                row[f"{world} auc"] = float(np.mean([judge(model, bench.tasks[world]).auc for model in models]))
            if name != "prompts alone":
                row["calibration error"] = float(np.mean([_error(model, bench.tasks["closed"]) for model in models]))
            rows.append(row)
    return rows


def _at_most(data: Training, shots: int | None, rng: np.random.Generator) -> Training:
    rows = np.concatenate([rng.permutation(rows)[:shots] for _, rows in groups(data.combination_indices)])
    return Training(data.design, data.vectors[rows], data.codes[rows])


def _error(model: Model, task: Task) -> float:
    weights, offsets = model.scorer(task.candidates)
    chances = softmax(task.vectors @ weights.T + np.asarray(offsets), axis=1)
    return calibration_error(chances.max(axis=1), chances.argmax(axis=1) == task.truth)
