"""Charts for reports, drawn without pyplot or a display."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from pliant._base.text import printable
from pliant._output.report import Picture

Panel = Callable[[Any], None]  # draws on a matplotlib Axes

COLOURS = ("#2f6fed", "#e0612a", "#1d9a6c", "#8e5bd0", "#c9a012", "#d2457f", "#3aa6c4", "#667085")

_STYLE = {
    "text.parse_math": False,  # users' labels may hold dollar signs
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8eaef",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
}


def chart(caption: str, panels: Sequence[Panel], columns: int = 3) -> Picture:
    columns = min(columns, len(panels))
    rows = -(-len(panels) // columns)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # a script that the font lacks; the tables have it right
        figure = Figure(figsize=(min(4.6 * columns, 10.4), (3.4 if columns < 3 else 2.9) * rows), layout="constrained")
        for place, panel in enumerate(panels, 1):
            panel(figure.add_subplot(rows, columns, place))
        data = io.BytesIO()
        figure.savefig(data, format="png", dpi=110, metadata={"Software": None})
    return Picture(caption, data.getvalue())


def name_axes(axes: Any, title: str, across: str, up: str) -> None:
    axes.set(title=printable(title)[:60], xlabel=printable(across), ylabel=printable(up))


def add_legend(axes: Any, marks: Sequence[Any], names: Sequence[str]) -> None:
    """Under the figure, where it hides nothing. A figure's panels must show the same series."""
    if not axes.figure.legends:
        columns = max(1, int(13 * axes.figure.get_figwidth()) // (max(map(len, names)) + 8))
        axes.figure.legend(marks, map(printable, names), loc="outside lower center", ncols=columns)


def lines(
    title: str, across: str, up: str, series: Mapping[str, tuple[Any, Any]], *, marker: str = "o", **options: Any
) -> Panel:
    """`options` are properties of the axes, such as `ylim`."""

    def draw(axes: Any) -> None:
        drawn = [axes.plot(x, y, marker=marker, markersize=3.5, linewidth=1.5)[0] for x, y in series.values()]
        name_axes(axes, title, across, up)
        axes.set(**options)
        if len(series) > 1:
            add_legend(axes, drawn, list(series))

    return draw


def bars(title: str, up: str, values: Mapping[str, float], errors: Sequence[float] | None = None) -> Panel:
    def draw(axes: Any) -> None:
        places = np.arange(len(values))
        axes.bar(places, list(values.values()), 0.6, yerr=errors, capsize=3)
        axes.set_xticks(
            places,
            [printable(name)[-32:] for name in values],
            rotation=25 * (len(values) > 3),
            ha="right" if len(values) > 3 else "center",
        )
        axes.set_xlim(-0.8, len(values) - 0.2)
        axes.grid(axis="x", visible=False)
        name_axes(axes, title, "", up)

    return draw
