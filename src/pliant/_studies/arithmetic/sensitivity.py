"""How success depends on the prompt (table 6, figure 5) and on α (table 7)."""

from collections.abc import Sequence

import numpy as np

from pliant._base.vectors import Floats
from pliant._output.figures import bars, chart, lines
from pliant._output.report import Section, Table
from pliant._output.tables import Cell
from pliant._studies.arithmetic.run import Run

TEMPLATES = (
    "{concept}",
    "an image with {concept}",
    "a scene with {concept}",
    "the presence of {concept}",
    "an image containing {concept}",
    "{concept} visible in the scene",
)
ALPHAS = (0.5, 1.5, 2.5, 3.0, 5.0)


def by_template(run: Run) -> Floats:
    """Centroid success in percent."""
    return np.array([100 * run.centroid_success(run.searching(template=template)).mean() for template in TEMPLATES])


def prompts(runs: Sequence[Run]) -> Section:
    results = [by_template(run) for run in runs]
    each: list[dict[str, Cell]] = [
        run.about | {"template": template, "centroid": rate}
        for run, rates in zip(runs, results, strict=True)
        for template, rate in zip(TEMPLATES, rates.tolist(), strict=True)
    ]
    summary = [
        run.about | {"mean": rates.mean(), "SD": rates.std(ddof=1), "variance": rates.var(ddof=1)}
        for run, rates in zip(runs, results, strict=True)
    ]
    means = {run.name: float(rates.mean()) for run, rates in zip(runs, results, strict=True)}
    return Section(
        "Prompt templates",
        [
            Table("templates", "Centroid success in percent.", each),
            Table("template-sensitivity", "Over the six templates.", summary),
            chart(
                "Mean success, ± one SD over the templates.",
                [bars("", "success, %", means, [r.std(ddof=1) for r in results])],
            ),
        ],
    )


def alphas(runs: Sequence[Run]) -> Section:
    results = {
        run.name: [100 * float(run.centroid_success(run.searching(alpha=a)).mean()) for a in ALPHAS] for run in runs
    }
    rows = [run.about | {f"α = {a}": rate for a, rate in zip(ALPHAS, results[run.name], strict=True)} for run in runs]
    panel = lines("", "α", "success, %", {name: (ALPHAS, rates) for name, rates in results.items()}, ylim=(-3, 103))
    return Section(
        "The strength α", [Table("alpha", "Centroid success in percent.", rows), chart("Success against α.", [panel])]
    )
