"""Across collections: geometry (figure 4), capacity × domain (table 5, figure 3) and the summary (table 11)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pliant._base.errors import PliantError, listing
from pliant._output.figures import add_legend, chart, lines, name_axes
from pliant._output.report import Block, Note, Section, Table
from pliant._output.tables import Cell
from pliant._studies.arithmetic.geometry import separation, uniformity
from pliant._studies.arithmetic.prediction import rocs
from pliant._studies.arithmetic.run import Run, rates
from pliant._studies.arithmetic.sensitivity import by_template
from pliant._studies.statistics import correlation, two_by_two

CAPACITIES, DOMAINS = ("small", "large"), ("general", "specialised")
CELLS = {
    "clip-b32": ("small", "general"),
    "clip-l14": ("large", "general"),
    **dict.fromkeys(("remoteclip-b32", "remoteclip-b32-quickgelu"), ("small", "specialised")),
    **dict.fromkeys(("georsclip-l14", "georsclip-l14-quickgelu"), ("large", "specialised")),
}

_GEOMETRY = ("separation", "separation, unnormalised", "uniformity")
_PLACES = dict.fromkeys((*_GEOMETRY, "auc"), 3)


@dataclass(frozen=True)
class Profile:
    run: Run
    figures: dict[str, float | None]

    @classmethod
    def of(cls, run: Run) -> "Profile":
        found, templates = rocs(run)["centroid"], by_template(run)
        figures = {"centroid": 100 * run.centroid_success().mean(), "per image": 100 * rates(run.trials()).mean()}
        figures |= {
            "prompt SD": templates.std(ddof=1),
            "prompt variance": templates.var(ddof=1),
            "auc": found and found.auc,
        }
        geometry = separation(run.centroids), separation(run.means), uniformity(run.vectors)
        return cls(run, figures | dict(zip(_GEOMETRY, geometry, strict=True)))


def parse_cells(given: Sequence[str]) -> dict[str, tuple[str, str]]:
    cells = dict(CELLS)
    for text in given:
        model, _, place = text.rpartition("=")
        capacity, _, domain = place.partition(",")
        if not model or capacity not in CAPACITIES or domain not in DOMAINS:
            raise PliantError(f"A cell reads MODEL=small|large,general|specialised, not {text!r}.")
        cells[model] = capacity, domain
    return cells


def geometry(profiles: Sequence[Profile]) -> Section:
    rows = [p.run.about | {name: p.figures[name] for name in (*_GEOMETRY, "centroid")} for p in profiles]
    caption = "Separation is the mean distance between class centroids; the paper's eq. 2 leaves them unnormalised."
    blocks: list[Block] = [Table("geometry", caption, rows, places=_PLACES)]
    usable = [profile for profile in profiles if profile.figures["separation"] is not None]
    if len(usable) < 3:
        return Section(
            "Geometry", [*blocks, Note("Correlating geometry with success needs three collections or more.")]
        )
    success, tests = [profile.figures["centroid"] for profile in usable], []
    for name in _GEOMETRY:
        r, p = correlation([profile.figures[name] for profile in usable], success)
        tests.append(dict[str, Cell](measure=name, collections=len(usable), r=r, p=p))

    def draw(axes: Any) -> None:
        models = list(dict.fromkeys(profile.run.model for profile in usable))
        points = [
            np.array([(p.figures["separation"], p.figures["centroid"]) for p in usable if p.run.model == m])
            for m in models
        ]
        add_legend(axes, [axes.scatter(*group.T, 24) for group in points], models)
        name_axes(axes, "", "separation", "centroid success, %")

    blocks += [
        Table("geometry-correlation", "Pearson's r with centroid success.", tests, decimals=3),
        chart("A point for each collection.", [draw]),
    ]
    return Section("Geometry", blocks)


def capacity_and_domain(profiles: Sequence[Profile], cells: Mapping[str, tuple[str, str]]) -> Section:
    title, corners = "Capacity × domain", [(capacity, domain) for capacity in CAPACITIES for domain in DOMAINS]
    grid: dict[str, dict[tuple[str, str], list[Profile]]] = {}
    for profile in profiles:
        if profile.run.model in cells and profile.figures["separation"] is not None:
            grid.setdefault(profile.run.dataset, {}).setdefault(cells[profile.run.model], []).append(profile)
    complete = [found for found in grid.values() if len(found) == 4]
    if not complete:
        lacking = [" ".join(corner) for corner in corners if not any(corner in found for found in grid.values())]
        text = (
            "This needs one data set indexed with four models: clip-b32, clip-l14, remoteclip-b32 and georsclip-l14, "
            "or others placed with --cell."
        )
        return Section(title, [Note(text + f" Missing: {listing(lacking)}." * bool(lacking))])
    values = {
        name: np.array(
            [[np.mean([p.figures[name] or 0 for p in found[corner]]) for found in complete] for corner in corners]
        )
        for name in ("centroid", "separation")
    }
    means: list[dict[str, Cell]] = [
        {"capacity": capacity, "domain": domain, **{name: values[name][place].mean() for name in values}}
        for place, (capacity, domain) in enumerate(corners)
    ]
    effects: list[dict[str, Cell]] = [
        {"measure": name, "factor": factor, "effect": effect, "ANOVA p": anova, "paired p": paired}
        for name in values
        for factor, (effect, anova, paired) in zip(
            ("capacity, large − small", "domain, specialised − general", "interaction"),
            two_by_two(values[name].reshape(2, 2, -1)),
            strict=True,
        )
    ]
    panels = [
        lines(
            "",
            "capacity",
            name,
            {domain: (CAPACITIES, values[name].mean(axis=1)[place::2]) for place, domain in enumerate(DOMAINS)},
        )
        for name in values
    ]
    blocks: list[Block] = [
        Table("capacity-domain", f"Means over {len(complete)} data sets.", means, places=_PLACES),
        Table(
            "effects",
            "Two-way ANOVA with data sets as replicates, and a t-test paired by data set.",
            effects,
            decimals=3,
        ),
        chart("Success and separation by capacity and domain.", panels),
    ]
    return Section(title, blocks + [Note("The p-values need two data sets or more.")] * (len(complete) < 2))


def summary(profiles: Sequence[Profile]) -> Section:
    rows = []
    for model in dict.fromkeys(profile.run.model for profile in profiles):
        own = [profile.figures for profile in profiles if profile.run.model == model]
        row: dict[str, Cell] = {"model": model, "data sets": len(own)}
        for name in ("centroid", "per image", "prompt SD", "prompt variance", "auc", "separation"):
            defined = [value for figures in own if (value := figures[name]) is not None]
            row[name] = float(np.mean(defined)) if defined else None
        rows.append(row)
    return Section(
        "Summary across models", [Table("summary", "Means over each model's data sets.", rows, places=_PLACES)]
    )
