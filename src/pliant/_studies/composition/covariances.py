"""What the Gaussians look like: pliability, tilt (figure 2), traces (table 12) and normality (table 10)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pliant._base.text import printable
from pliant._base.vectors import Ints, unit
from pliant._compose import analysis
from pliant._compose.ideal_words import IdealWords
from pliant._output.figures import COLOURS, Panel, chart, name_axes
from pliant._output.report import Block, Note, Section, Table
from pliant._output.tables import Cell
from pliant._studies.composition.bench import Bench


def pliability(benches: Sequence[Bench]) -> Section:
    blocks: list[Block] = [
        "How far each primitive yields along its own ideal word w: its pliability π = wᵀΣw, and the paper's two "
        "stiffnesses. They agree only along an eigenvector. At an OAS δ of 1 the covariance is not trusted."
    ]
    for bench in benches:
        for modality in bench.modalities:
            model, rows = bench.pde(modality), []
            counts = np.bincount(model.sample_codes.ravel()).tolist()
            for factor, codes in zip(bench.design.factors, bench.design.codes, strict=True):
                for name, code in codes.items():
                    row: dict[str, Cell] = {"factor": factor, "primitive": name, "samples": counts[code]}
                    if model.words[code].any():
                        yielding, stiffness = map(float, analysis.pliability(model, code, unit(model.words[code])))
                        row |= {"π × 1000": 1000 * yielding, "1/π": 1 / yielding, "wᵀPw": stiffness}
                    rows.append(row | {"δ": model.gaussians[code].delta})
            rows.sort(key=lambda row: -float(row.get("π × 1000") or 0))
            caption = f"{bench.name}, {modality}: the most pliable first."
            blocks.append(Table("pliability", caption, rows, bench.about | {"modality": modality}, 2, shown=8))
    return Section("Pliability and stiffness", blocks)


def tilt(benches: Sequence[Bench]) -> Section:
    blocks: list[Block] = [
        "Where the fused point lies on the line between a pair's ideal words, before blending and scaling: t is 1 at "
        "the first factor's word and 0 at the second's, and s_E is positive exactly when t is above ½."
    ]
    for bench in benches:
        if len(bench.design.factors) != 2:
            blocks.append(Note(f"{bench.name}: the tilt needs exactly two factors."))
            continue
        summary: list[dict[str, Cell]] = []
        for modality in bench.modalities:
            certificate, position = analysis.tilt(bench.pde(modality), bench.seen)
            rows: list[dict[str, Cell]] = [
                {"first": first, "second": second, "s_E": s, "t": t}
                for (first, second), s, t in zip(
                    bench.design.decode(bench.seen), certificate.tolist(), position.tolist(), strict=True
                )
            ]
            blocks.append(Table("tilt", "", rows, bench.about | {"modality": modality}, shown=0))
            share = {f"share on the side of {bench.design.factors[0]}": float(np.mean(position > 0.5))}
            summary.append({"modality": modality, "pairs": len(rows), "mean t": float(position.mean()), **share})
        model, order = bench.pde("image"), np.argsort(position)
        blocks += [
            Table("tilt-summary", f"{bench.name}: over the pairs seen in training.", summary, bench.about, 2),
            chart(
                f"{bench.name}, image: the pairs with the lowest, median and highest t, with 1σ ellipses. "
                "Dashed is the equal-weight composite, red the fused one.",
                [_plane(model, bench.seen[place]) for place in order[[0, len(order) // 2, -1]]],
            ),
        ]
    return Section("Tilt", blocks)


def _plane(model: IdealWords, pair: Ints) -> Panel:
    def draw(axes: Any) -> None:
        plane, names = analysis.plane(model, pair), model.design.decode(pair[None])[0]
        turn = np.linspace(0, 2 * np.pi, 100)
        axes.plot(*plane.words.T, color="#98a2b3", linewidth=1)
        for word, covariance, name, colour in zip(plane.words, plane.covariances, names, COLOURS[::2], strict=False):
            values, vectors = np.linalg.eigh(covariance)
            outline = word + (np.c_[np.cos(turn), np.sin(turn)] * np.sqrt(np.abs(values))) @ vectors.T
            axes.fill(*outline.T, color=colour, alpha=0.18)
            axes.plot(*word, "o", color=colour)
            axes.annotate(printable(name)[:24], word, (0, 6), textcoords="offset points", ha="center", color=colour)
        for point, colour, style in ((plane.equal, "black", "--"), (plane.fused, "#d92d20", "-")):
            axes.annotate(
                "", point, (0, 0), arrowprops={"arrowstyle": "->", "color": colour, "linestyle": style, "shrinkA": 0}
            )
            axes.update_datalim([point, (0, 0)])
        certificate, position = (float(value[0]) for value in analysis.tilt(model, pair[None]))
        axes.margins(0.15)
        axes.set_aspect("equal", "datalim")
        name_axes(axes, f"s_E = {certificate:.3f}, t = {position:.2f}", "first principal axis", "second axis")

    return draw


def traces(benches: Sequence[Bench]) -> Section:
    blocks: list[Block] = [
        "The mean trace of each factor's covariances. The factor with the smaller one tends to dominate."
    ]
    for bench in benches:
        rows: list[dict[str, Cell]] = []
        for modality in bench.modalities:
            each = analysis.traces(bench.pde(modality))
            means = [float(each[list(codes.values())].mean()) for codes in bench.design.codes]
            rows += [
                {"modality": modality, "factor": factor, "trace": mean, "ratio to the first factor": mean / means[0]}
                for factor, mean in zip(bench.design.factors, means, strict=True)
            ]
        blocks.append(Table("traces", f"{bench.name}.", rows, bench.about, 3))
    return Section("Covariance traces", blocks)


def normality(benches: Sequence[Bench]) -> Section:
    blocks: list[Block] = [
        "Shapiro–Wilk in each tangent dimension, averaged over the primitives that have three samples or more. "
        "Gaussian data would be rejected in 5% of dimensions, with p near ½."
    ]
    names = ("share rejected", "mean p", "median p")
    for bench in benches:
        rows: list[dict[str, Cell]] = []
        for modality in bench.modalities:
            for place, factor in enumerate(bench.design.factors):
                tested = analysis.normality(bench.pde(modality), place)
                means = tested.mean(axis=0).tolist() if len(tested) else [None] * 3
                rows.append(
                    {
                        "modality": modality,
                        "factor": factor,
                        "primitives": len(tested),
                        **dict(zip(names, means, strict=True)),
                    }
                )
        blocks.append(Table("normality", f"{bench.name}.", rows, bench.about, 3))
    return Section("Are the ideal words Gaussian?", blocks)
