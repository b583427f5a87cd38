"""The sections on PDE's Gaussians: pliability, tilt (figure 2), traces (table 12) and normality (table 10)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pliant._base.text import printable
from pliant._base.vectors import Floats, Ints, unit
from pliant._compose import analysis
from pliant._compose.ideal_words import IdealWords
from pliant._output.figures import COLOURS, Panel, chart, name_axes
from pliant._output.report import Block, Note, Section, Table
from pliant._sources.tables.csv_output import Cell
from pliant._studies.composition.bench import Bench

_PLIABILITY_ROWS_SHOWN = 8
_NORMALITY_COLUMNS = ("share rejected", "mean p", "median p")  # in the order of `analysis.normality`

_ELLIPSE_POINTS = 100
_MAX_LABEL_LENGTH = 24  # characters
_GREY = "#98a2b3"
_RED = "#d92d20"


def pliability(benches: Sequence[Bench]) -> Section:
    """Return the section that lists each primitive's pliability and stiffness along its own ideal word."""
    blocks: list[Block] = [
        "How far each primitive yields along its own ideal word w: its pliability π = wᵀΣw, and the paper's two "
        "stiffnesses, which agree only along an eigenvector. Where the OAS δ is 1, the covariance gets no weight."
    ]
    for bench in benches:
        for modality in bench.modalities:
            caption = f"{bench.name}, {modality}: the most pliable first."
            rows = _pliability_rows(bench.pde(modality))
            about = {**bench.about, "modality": modality}
            blocks.append(Table("pliability", caption, rows, about, decimals=2, max_page_rows=_PLIABILITY_ROWS_SHOWN))
    return Section("Pliability and stiffness", blocks)


def _pliability_rows(model: IdealWords) -> list[dict[str, Cell]]:
    """Return a row for each primitive, the most pliable first."""
    sample_counts = np.bincount(model.sample_codes.ravel()).tolist()
    rows = []
    for factor, codes in zip(model.design.factors, model.design.codes, strict=True):
        for name, code in codes.items():
            row: dict[str, Cell] = {"factor": factor, "primitive": name, "samples": sample_counts[code]}
            word = model.words[code]
            if word.any():  # a zero word has no direction
                variance, stiffness = analysis.pliability(model, code, unit(word))
                row["π × 1000"] = 1000 * float(variance)
                row["1/π"] = 1 / float(variance)
                row["wᵀPw"] = float(stiffness)
            row["δ"] = model.gaussians[code].delta
            rows.append(row)
    return sorted(rows, key=lambda row: float(row.get("π × 1000") or 0), reverse=True)


def tilt(benches: Sequence[Bench]) -> Section:
    """Return the section on which of a pair's two primitives the fused point leans toward."""
    blocks: list[Block] = [
        "Where the fused point lies on the line between a pair's ideal words, before blending and scaling: t is 1 at "
        "the first factor's word and 0 at the second's, and s_E is positive exactly when t is above ½."
    ]
    for bench in benches:
        if len(bench.design.factors) == 2:
            blocks.extend(_tilt_blocks(bench))
        else:
            blocks.append(Note(f"{bench.name}: the tilt needs exactly two factors."))
    return Section("Tilt", blocks)


def _tilt_blocks(bench: Bench) -> list[Block]:
    """Return a table of the seen pairs for each modality, their summary, and a figure of three of them."""
    blocks: list[Block] = []
    summary: list[dict[str, Cell]] = []
    positions_by_modality = {}
    pairs = bench.design.decode(bench.seen)
    for modality in bench.modalities:
        certificates, positions = analysis.tilt(bench.pde(modality), bench.seen)
        positions_by_modality[modality] = positions
        rows: list[dict[str, Cell]] = []
        for (first, second), certificate, position in zip(pairs, certificates, positions, strict=True):
            rows.append({"first": first, "second": second, "s_E": float(certificate), "t": float(position)})
        blocks.append(Table("tilt", "", rows, {**bench.about, "modality": modality}, max_page_rows=0))
        summary.append(
            {
                "modality": modality,
                "pairs": len(pairs),
                "mean t": float(positions.mean()),
                f"share on the side of {bench.design.factors[0]}": float(np.mean(positions > 0.5)),
            }
        )
    summary_caption = f"{bench.name}: over the pairs seen in training."
    blocks.append(Table("tilt-summary", summary_caption, summary, bench.about, decimals=2))

    by_position = np.argsort(positions_by_modality["image"])
    lowest_median_highest = by_position[[0, len(by_position) // 2, -1]]
    panels = [_plane_panel(bench.pde("image"), pair) for pair in bench.seen[lowest_median_highest]]
    figure_caption = (
        f"{bench.name}, image: the pairs with the lowest, median and highest t, with 1σ ellipses. "
        "The dashed arrow is the equal-weight composite, and the red arrow is the fused one."
    )
    blocks.append(chart(figure_caption, panels))
    return blocks


def _plane_panel(model: IdealWords, pair: Ints) -> Panel:
    """Return the panel of figure 2 for one pair: its two Gaussians, and an arrow to each of its two composites."""
    plane = analysis.plane(model, pair)
    (names,) = model.design.decode(pair[None])
    (certificate,), (position,) = analysis.tilt(model, pair[None])

    def draw(axes: Any) -> None:
        axes.plot(*plane.words.T, color=_GREY, linewidth=1)
        for word, covariance, name, colour in zip(plane.words, plane.covariances, names, COLOURS[::2], strict=False):
            _draw_gaussian(axes, word, covariance, name, colour)
        _draw_arrow(axes, plane.equal, "black", "--")
        _draw_arrow(axes, plane.fused, _RED, "-")
        axes.margins(0.15)
        axes.set_aspect("equal", "datalim")
        name_axes(axes, f"s_E = {certificate:.3f}, t = {position:.2f}", "first principal axis", "second axis")

    return draw


def _draw_gaussian(axes: Any, mean: Floats, covariance: Floats, name: str, colour: str) -> None:
    """Draw a two-dimensional Gaussian as a labelled point inside its 1σ ellipse."""
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_POINTS)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    variances, directions = np.linalg.eigh(covariance)
    outline = mean + (circle * np.sqrt(np.abs(variances))) @ directions.T
    axes.fill(*outline.T, color=colour, alpha=0.18)
    axes.plot(*mean, "o", color=colour)
    label = printable(name)[:_MAX_LABEL_LENGTH]
    axes.annotate(label, xy=mean, xytext=(0, 6), textcoords="offset points", ha="center", color=colour)


def _draw_arrow(axes: Any, tip: Floats, colour: str, line_style: str) -> None:
    """Draw an arrow from the origin, and widen the axes to hold it."""
    origin = (0, 0)
    style = {"arrowstyle": "->", "color": colour, "linestyle": line_style, "shrinkA": 0}
    axes.annotate("", xy=tip, xytext=origin, arrowprops=style)
    axes.update_datalim([tip, origin])


def traces(benches: Sequence[Bench]) -> Section:
    """Return the section that compares the factors by the mean trace of their covariances."""
    blocks: list[Block] = [
        "The mean trace of each factor's covariances. The factor with the smaller one tends to dominate."
    ]
    for bench in benches:
        rows: list[dict[str, Cell]] = []
        for modality in bench.modalities:
            by_primitive = analysis.traces(bench.pde(modality))
            by_factor = [float(by_primitive[list(codes.values())].mean()) for codes in bench.design.codes]
            for factor, trace in zip(bench.design.factors, by_factor, strict=True):
                ratio = trace / by_factor[0]
                rows.append(
                    {"modality": modality, "factor": factor, "trace": trace, "ratio to the first factor": ratio}
                )
        blocks.append(Table("traces", f"{bench.name}.", rows, bench.about, decimals=3))
    return Section("Covariance traces", blocks)


def normality(benches: Sequence[Bench]) -> Section:
    """Return the section that tests whether each factor's samples are Gaussian."""
    blocks: list[Block] = [
        "The Shapiro–Wilk test in each tangent dimension, averaged over the primitives that have three samples or "
        "more. Gaussian data would be rejected in 5% of dimensions, with p near ½."
    ]
    for bench in benches:
        rows = []
        for modality in bench.modalities:
            for factor_index, factor in enumerate(bench.design.factors):
                by_primitive = analysis.normality(bench.pde(modality), factor_index)
                row: dict[str, Cell] = {"modality": modality, "factor": factor, "primitives": len(by_primitive)}
                if len(by_primitive):
                    row.update(zip(_NORMALITY_COLUMNS, by_primitive.mean(axis=0).tolist(), strict=True))
                else:
                    row.update(dict.fromkeys(_NORMALITY_COLUMNS))
                rows.append(row)
        blocks.append(Table("normality", f"{bench.name}.", rows, bench.about, decimals=3))
    return Section("Are the ideal words Gaussian?", blocks)
