"""Charts for reports, drawn without pyplot or a display."""

import io
import math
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
_LINE_STYLES = ("-", "--", ":", "-.")  # the next is taken when the colours have run out
_GUIDE_COLOUR = "#c0c6d0"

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
    "axes.prop_cycle": f"cycler(linestyle={list(_LINE_STYLES)}) * cycler(color={list(COLOURS)})",
}

# Sizes in inches.
_PANEL_WIDTH = 4.6
_PANEL_HEIGHT = 3.4
_NARROW_PANEL_HEIGHT = 2.9  # of panels that are narrowed to fit the figure
_MAX_FIGURE_WIDTH = 10.4
_DOTS_PER_INCH = 110

# Lengths in characters.
_MAX_TITLE_LENGTH = 60
_MAX_BAR_LABEL_LENGTH = 32
_LEGEND_CHARACTERS_PER_INCH = 13
_LEGEND_MARK_LENGTH = 8  # the room that an entry's mark and spacing take

_MAX_LEVEL_LABELS = 3  # with more bars than this, their labels are slanted so that they do not collide
_LABEL_SLANT = 25  # degrees


def chart(caption: str, panels: Sequence[Panel], columns: int = 3) -> Picture:
    """Draw panels in a grid of at most `columns` columns, and return it as a PNG picture."""
    columns = min(columns, len(panels))
    rows = math.ceil(len(panels) / columns)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # a script that the font lacks; the tables have it right
        figure = Figure(figsize=_figure_size(rows, columns), layout="constrained")
        for position, panel in enumerate(panels, 1):
            panel(figure.add_subplot(rows, columns, position))
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=_DOTS_PER_INCH, metadata={"Software": None})
    return Picture(caption, buffer.getvalue())


def _figure_size(rows: int, columns: int) -> tuple[float, float]:
    """Return the width and height of a grid of panels, in inches."""
    width = _PANEL_WIDTH * columns
    if width > _MAX_FIGURE_WIDTH:
        return _MAX_FIGURE_WIDTH, _NARROW_PANEL_HEIGHT * rows
    return width, _PANEL_HEIGHT * rows


def name_axes(axes: Any, title: str, across: str, up: str) -> None:
    """Set a panel's title and the labels of its x axis (`across`) and y axis (`up`)."""
    axes.set(title=printable(title)[:_MAX_TITLE_LENGTH], xlabel=printable(across), ylabel=printable(up))


def add_legend(axes: Any, marks: Sequence[Any], names: Sequence[str]) -> None:
    """Put a legend under the figure, where it hides nothing. A figure gets only one, so its panels must share it."""
    figure = axes.figure
    if figure.legends:
        return
    line_length = int(_LEGEND_CHARACTERS_PER_INCH * figure.get_figwidth())
    entry_length = max(len(name) for name in names) + _LEGEND_MARK_LENGTH
    labels = [printable(name) for name in names]
    figure.legend(marks, labels, loc="outside lower center", ncols=max(1, line_length // entry_length))


def lines(
    title: str, across: str, up: str, series: Mapping[str, tuple[Any, Any]], *, marker: str = "o", **options: Any
) -> Panel:
    """Return a panel with a line for each named pair of x and y values. `options` go to the axes, as `ylim` does."""

    def draw(axes: Any) -> None:
        drawn = []
        for x, y in series.values():
            drawn.append(axes.plot(x, y, marker=marker, markersize=3.5, linewidth=1.5)[0])
        name_axes(axes, title, across, up)
        axes.set(**options)
        if len(series) > 1:
            add_legend(axes, drawn, list(series))

    return draw


def with_diagonal(panel: Panel) -> Panel:
    """Return a panel with a faint line from (0, 0) to (1, 1) behind it."""

    def draw(axes: Any) -> None:
        axes.plot([0, 1], [0, 1], color=_GUIDE_COLOUR, linestyle="--", linewidth=1)
        panel(axes)

    return draw


def bars(title: str, up: str, values: Mapping[str, float], errors: Sequence[float] | None = None) -> Panel:
    """Return a panel with a bar for each named value, and error bars of ± `errors` if those are given."""

    def draw(axes: Any) -> None:
        positions = np.arange(len(values))
        axes.bar(positions, list(values.values()), width=0.6, yerr=errors, capsize=3)
        labels = [printable(name)[-_MAX_BAR_LABEL_LENGTH:] for name in values]
        if len(values) > _MAX_LEVEL_LABELS:
            axes.set_xticks(positions, labels, rotation=_LABEL_SLANT, ha="right")
        else:
            axes.set_xticks(positions, labels, rotation=0, ha="center")
        axes.set_xlim(-0.8, len(values) - 0.2)  # half a step of room beside the outer bars
        axes.grid(axis="x", visible=False)
        name_axes(axes, title, "", up)

    return draw
