"""Whether the more specific of two concepts wins the composite (appendix B.8, figure 8)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats
from pliant._compose import analysis
from pliant._compose.design import distinct, groups
from pliant._output.figures import Panel, chart, name_axes
from pliant._output.report import Block, Note, Section, Table
from pliant._output.tables import Cell
from pliant._sources.datasets.wordnet import WordNet
from pliant._studies.composition.bench import Bench
from pliant._studies.statistics import correlation

_TITLE = "The WordNet hierarchy"
_PAPER_EXAMPLES = ("melted", "huge")


def hierarchy(benches: Sequence[Bench], folder: Path | None) -> Section:
    try:
        wordnet = WordNet(folder)
    except PliantError as error:
        return Section(_TITLE, [Note(str(error))])
    blocks: list[Block] = [
        "Δ = log subtree(first) − log subtree(second) is positive where the second concept is the more specific. "
        "The paper finds that t, in the image modality, then falls: the composite moves toward the second."
    ]
    for bench in benches:
        two = len(bench.design.factors) == 2
        blocks += _analyse(bench, wordnet) if two else [Note(f"{bench.name}: this needs exactly two factors.")]
    return Section(_TITLE, blocks)


def _analyse(bench: Bench, wordnet: WordNet) -> list[Block]:
    design = bench.design
    sizes = np.array(
        [
            wordnet.subtree(name, modifier=not place) or np.nan
            for place, names in enumerate(design.primitives)
            for name in names
        ]
    )
    pairs = distinct(design.encode([row for row in bench.labelled.rows if design.knows(row)]))[0]
    pairs = pairs[np.isfinite(sizes[pairs]).all(axis=1)]
    if not len(pairs):
        return [Note(f"{bench.name}: WordNet knows both words of no pair.")]
    delta = np.log(sizes[pairs[:, 0]] / sizes[pairs[:, 1]])
    position = analysis.tilt(bench.pde("image"), pairs)[1]
    points: list[dict[str, Cell]] = [
        {"first": first, "second": second, "Δ": d, "t": t}
        for (first, second), d, t in zip(design.decode(pairs), delta.tolist(), position.tolist(), strict=True)
    ]
    members = {design.names[code]: rows for code, rows in groups(pairs[:, 0])}
    order = sorted(members, key=lambda name: (name not in _PAPER_EXAMPLES, -len(members[name])))
    summary: list[dict[str, Cell]] = []
    for name in order:
        rows = members[name]
        r, p = correlation(delta[rows], position[rows])
        summary.append(
            {
                "first": name,
                "pairs": len(rows),
                "r": r,
                "p": p,
                "share with t < ½": float(np.mean(position[rows] < 0.5)),
            }
        )
    missing = f" WordNet lacks {np.isnan(sizes).sum()} of the words." * bool(np.isnan(sizes).any())
    return [
        Table("hierarchy", f"{bench.name}: Pearson's r between Δ and t.{missing}", summary, bench.about, 2, shown=10),
        Table("hierarchy-pairs", "", points, bench.about, shown=0),
        chart(
            f"{bench.name}: a point for each pair.",
            [_scatter(n, delta[members[n]], position[members[n]]) for n in order[:2]],
        ),
    ]


def _scatter(name: str, delta: Floats, position: Floats) -> Panel:
    def draw(axes: Any) -> None:
        axes.scatter(delta, position, 18)
        axes.axhline(0.5, color="#667085", linestyle="--", linewidth=1)
        name_axes(axes, name, "Δ subtree", "t")

    return draw
