"""How PDE's settings matter: figures 3 to 7, and tables 6, 8 and 9."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pliant._compose.metrics import judge
from pliant._output.figures import chart, lines
from pliant._output.report import Block, Note, Section, Table
from pliant._output.tables import Cell
from pliant._studies.composition.bench import Bench
from pliant._studies.composition.results import figures_row

SWEEPS: dict[str, tuple[str, tuple[float, ...]]] = {
    "shrinkage": ("shrinkage α", (0.01, 0.05, 0.15, 0.3, 0.5, 0.75, 0.95)),
    "eta": ("fixed η", (0, 0.2, 0.4, 0.6, 0.8, 1)),
    "prior_precision": ("prior precision λ", (0, 0.015, 0.15, 1.5, 15, 150)),
}
_SCALES = (1, 1.5, "count", 2.5, "all", "median")
_ALTERNATIVES: dict[str, dict[str, Any]] = {
    "default": {},
    "η without the root": {"eta": "no-root"},
    "diagonal covariance": {"covariance": "diagonal"},
    "one sample an image": {"samples": "image"},
}


def sweeps(benches: Sequence[Bench]) -> Section:
    blocks: list[Block] = ["PDE on the test images, one setting at a time. Nothing is chosen from these."]
    for bench in benches:
        panels = []
        for setting, (title, values) in SWEEPS.items():
            rows = _rows(bench, "value", {value: {setting: value} for value in values})
            blocks.append(Table("sweeps", "", rows, bench.about | {"setting": setting}, shown=0))
            across = [f"{value:g}" for value in values] if setting == "prior_precision" else values
            series: dict[str, list[Cell]] = {}
            for row in rows:
                series.setdefault(f"{row['modality']}, {row['world']}", []).append(row["auc"])
            panels.append(lines("", title, "AUC", {name: (across, aucs) for name, aucs in series.items()}))
        scales = _rows(bench, "scale", {str(scale): {"scale": scale} for scale in _SCALES})
        blocks += [
            chart(f"{bench.name}: AUC against each setting.", panels),
            Table("scale", f"{bench.name}: the scale s.", scales, bench.about),
            Table(
                "alternatives", f"{bench.name}: other readings.", _rows(bench, "variant", _ALTERNATIVES), bench.about
            ),
        ]
    return Section("Sweeps", blocks)


def _rows(bench: Bench, column: str, choices: dict[Any, dict[str, Any]]) -> list[dict[str, Cell]]:
    return [
        {"modality": modality, "world": world, column: name}
        | figures_row(bench.run(modality, method="pde", **settings)[world])
        for modality in bench.modalities
        for world in bench.tasks
        for name, settings in choices.items()
        if modality == "image" or "samples" not in settings
    ]


def best_of(benches: Sequence[Bench], count: int, seed: int) -> Section:
    rng = np.random.default_rng(seed)
    default: dict[str, Any] = {"shrinkage": 0.15, "prior_precision": 0.15, "eta": "auto"}
    drawn = [
        {
            "shrinkage": round(rng.uniform(0.01, 0.95), 2),
            "prior_precision": round(10 ** rng.uniform(-2, 2), 2),
            "eta": "auto" if rng.random() < 0.25 else round(rng.random(), 2),
        }
        for _ in range(count - 1)
    ]
    blocks: list[Block] = [
        f"The best of {count} settings of PDE, the default and others drawn at random, by closed-world AUC on the "
        "validation images, and then its figures on the test images. The paper chose on the test images."
    ]
    for bench in benches:
        if bench.validation is None:
            blocks.append(Note(f"{bench.name}: this needs validation images with seen and unseen combinations."))
            continue
        rows: list[dict[str, Cell]] = []
        for modality in bench.modalities:
            tried = [default, *drawn]
            aucs = [judge(bench.fit(modality, method="pde", **settings), bench.validation).auc for settings in tried]
            for name, place in (("default", 0), (f"best of {count}", int(np.argmax(aucs)))):
                results = bench.run(modality, method="pde", **tried[place])
                row: dict[str, Cell] = {"modality": modality, "choice": name}
                row |= {key: str(value) for key, value in tried[place].items()}
                row["validation auc"] = aucs[place]
                for world, result in results.items():
                    row |= {f"{world} {key}": result.evaluation.figures[key] for key in ("hm", "auc")}
                rows.append(row)
        blocks.append(Table("best-of", f"{bench.name}.", rows, bench.about))
    return Section("The best of several settings", blocks)
