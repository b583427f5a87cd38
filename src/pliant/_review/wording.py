"""A review's summary in words and tables, for the command line, the page, the report and notebooks."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from pliant._base.errors import listing
from pliant._io import markup
from pliant._io.thumbnails import thumbnail_grid
from pliant._review.estimates import AREA
from pliant._store.reader import Item

_MAX_MATRIX_WORDS = 12
_WORD_FIGURES = {"count": "true count", AREA: "true km²", "precision": "precision", "recall": "recall"}
_NUMBER_FORMATS = {"count": "{:,.0f}", AREA: "{:,.3f}"}  # the other figures are shares


class SummaryTable(NamedTuple):
    caption: str
    header: list[str]
    rows: list[list[Any]]


def describe_interval(name: str, interval: Sequence[float | None]) -> str:
    """Return a figure as "94.0% (88.1% to 98.2%)", or as nothing if it has no interval."""
    if interval[0] is None:
        return ""
    value, low, high = (_NUMBER_FORMATS.get(name.partition(":")[0], "{:.1%}").format(number) for number in interval)
    return value if low == high else f"{value} ({low} to {high})"


def describe_estimate(figures: dict[str, Any]) -> list[str]:
    """Return each figure that has an interval as a phrase, such as "recall 94% (88% to 98%)". Words are left out."""
    overall = [name for name in figures if ":" not in name]
    of_factors = [name for name in figures if name.startswith("accuracy:")]
    return [
        f"{name.replace('_km2', ' in km²').replace(':', ' of ', 1)} {describe_interval(name, figures[name])}"
        for name in overall + (of_factors if len(of_factors) > 1 else [])
        if figures[name][0] is not None
    ]


def summary_tables(summary: dict[str, Any]) -> list[SummaryTable]:
    """Return the tables of a review with a vocabulary: each factor's words, its errors, and its changes."""
    tables = []
    estimates = summary["estimate"]
    for factor in (estimates and summary["vocabulary"]) or {}:
        if estimates[f"accuracy:{factor}"][0] is not None:
            names = [
                name for name in _WORD_FIGURES if f"{name}:{factor}={summary['vocabulary'][factor][0]}" in estimates
            ]
            rows = [
                [word, count, *(describe_interval(name, estimates[f"{name}:{factor}={word}"]) for name in names)]
                for word, count in summary["predicted"][factor].items()
            ]
            header = [factor, "predicted", *(_WORD_FIGURES[name] for name in names)]
            tables.append(SummaryTable(f"Each word of {factor}, with 95% intervals", header, rows))

        cells = [cell for cell in summary["confusion"] if cell["factor"] == factor]
        if cells:
            counts = {(cell["predicted"], cell["true"]): f"{cell['count']:,.0f}" for cell in cells}
            tables.append(
                _matrix(f"Confusion of {factor}, in estimated {summary['unit']}", "predicted", "true", counts)
            )

        cells = [cell for cell in summary["from_to"] if cell["factor"] == factor]
        if cells:
            has_area = cells[0][AREA] is not None
            sizes = {
                (one["from"], one["to"]): f"{one[AREA]:,.3f}" if has_area else f"{one['count']:,}" for one in cells
            }
            caption = f"Change of {factor}, in {'km²' if has_area else summary['unit']}, as predicted and not audited"
            tables.append(_matrix(caption, "from", "to", sizes))
    return tables


def _matrix(caption: str, down: str, across: str, cells: dict[tuple[str, str], str]) -> SummaryTable:
    """Return a table of cells by their row and column, or a list of them if the words are too many for a page."""
    words = list(dict.fromkeys([*(row for row, _ in cells), *(column for _, column in cells)]))
    if len(words) > _MAX_MATRIX_WORDS:
        return SummaryTable(caption, [down, across, "amount"], [[*pair, text] for pair, text in cells.items()])
    rows: list[list[Any]] = [[row, *(cells.get((row, column), "0") for column in words)] for row in words]
    return SummaryTable(caption, [f"{down} ↓, {across} →", *words], rows)


# A review as a notebook shows it


def review_html(summary: dict[str, Any], items: Sequence[Item]) -> str:
    """Return a review's progress and estimate, over the images whose answers would teach most."""
    rows = [
        ("Question", summary["question"]),
        ("Answered", f"{summary['answered']:,} of {summary['total']:,} {summary['unit']}"),
    ]
    predicted = summary["predicted"] if summary["vocabulary"] else {"answer": summary["predicted"]}
    for factor, counts in predicted.items() if summary["predicted"] else ():
        commonest = (f"{word} {count:,}" for word, count in Counter(counts).most_common() if count)
        rows.append((f"Predicted {factor}", listing(commonest)))
    if phrases := describe_estimate(summary["estimate"]):
        rows.append(("Estimates, with 95% intervals", "; ".join(phrases)))

    return markup.panel(
        f"Review {summary['name']}",
        markup.table([], rows),
        markup.paragraphs(summary["notes"], faint=True),
        markup.paragraphs(["Answers for these would teach most:"] if items else []),
        thumbnail_grid(items, [item.id for item in items]),
    )
