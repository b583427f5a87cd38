"""A review's result as a table or a layer, and as a report to hand over."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from pliant._base.errors import PliantError
from pliant._base.text import printable
from pliant._base.vectors import Ints
from pliant._geo.footprints import footprints_of
from pliant._io import markup
from pliant._io.layers import CSV, DATE_COLUMNS, GEOJSON, GEOPACKAGE, Layer, centre_columns, date_columns
from pliant._io.tables.own_columns import DECIDED_BY, MODEL, PROBABILITY
from pliant._io.thumbnails import footprint_plan, thumbnail_grid
from pliant._learn.yes_or_no import NO, YES
from pliant._review.answers import answer_columns, columns_about
from pliant._review.result import NO_AUDIT, Result, deciders, reported_probabilities
from pliant._review.wording import describe_estimate, summary_tables
from pliant._store.places import has_footprints

REVIEW_LAYER = "review"  # its name in a GeoPackage

_PROBABILITY_DECIMALS = 4

Columns = dict[str, Sequence[Any]]


def result_layer(result: Result, file_format: str, *, only_yes: bool, merge: bool, with_paths: bool) -> Layer:
    """Return a result's rows, for a file of some format. Those of yes or no run from the likeliest down."""
    question = result.state.question
    predictions = result.predictions
    if only_yes and not question.is_yes_or_no:
        raise PliantError("This review has a vocabulary, so it has no answers of yes to keep.")
    rows = np.arange(len(predictions.indices))
    if question.is_yes_or_no:
        rows = np.argsort(-reported_probabilities(question, predictions)[0], kind="stable")
        rows = rows[predictions.classes[0, rows] == YES] if only_yes or merge else rows

    layer = _layer(result, rows, with_paths=with_paths)
    if layer.geometries is None and (merge or file_format in (GEOJSON, GEOPACKAGE)):
        raise PliantError("No image of this collection has a footprint. Export to .csv or .parquet, without merging.")
    if merge:
        classes = [] if question.is_yes_or_no else answer_columns(question)
        kept = [name for name in layer.columns if name in ("image", PROBABILITY, *classes, *DATE_COLUMNS)]
        layer = layer.merged(kept, classes)
    if file_format != CSV:
        return layer

    # CSV has no place for metadata, so the first row says where all the rows come from.
    count = len(layer.columns["image"])
    provenance = {name: [text, *[None] * count][:count] for name, text in _provenance(result).items()}
    return replace(layer, columns={**layer.columns, **provenance})


def _layer(result: Result, rows: Ints, *, with_paths: bool) -> Layer:
    reader = result.state.view.reader
    columns = _columns(result, rows)
    with_paths = with_paths and bool(reader.sources())
    items = result.state.describe(result.predictions.indices[rows]) if with_paths or has_footprints(reader) else []
    geometries = None
    if has_footprints(reader):
        geometries = footprints_of(items)
        columns |= {**centre_columns(items), **date_columns(items)}
    if with_paths:
        columns["path"] = [item.path and printable(str(item.path)) for item in items]
    return Layer(REVIEW_LAYER, columns, geometries, {"review": result.summary()})


def _columns(result: Result, rows: Any) -> Columns:
    question = result.state.question
    predictions = result.predictions
    words = [
        np.array(words)[classes] for words, classes in zip(question.choices.words, predictions.classes, strict=True)
    ]
    probabilities = reported_probabilities(question, predictions).round(_PROBABILITY_DECIMALS)

    columns: Columns = {"image": [result.ids[row] for row in rows.tolist()]}
    for names, table in (
        (answer_columns(question), words),
        (columns_about(PROBABILITY, question), probabilities),
        (columns_about(DECIDED_BY, question), deciders(predictions)),
    ):
        columns |= {name: values[rows].tolist() for name, values in zip(names, table, strict=True)}
    return columns


def _provenance(result: Result) -> dict[str, str]:
    phrases = describe_estimate(result.figures)
    return {
        "review": result.name,
        "query": result.state.question.describe(),
        "model": result.model_name,
        "estimate": f"{'; '.join(phrases)}; 95% intervals" if phrases else NO_AUDIT,
    }


# The report

_EXAMPLES = 48  # in all sheets together, unless each class would then have too few
_MIN_EXAMPLES, _MAX_EXAMPLES = 6, 24  # of one class
_MAX_SHOWN_CLASSES = 20  # the commonest
_MAX_MAPS = 6  # of the latest dates
_MAP_SIDE = 900  # pixels
_COLOURS = ("#e69f00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#000000")  # Okabe and Ito's
_OTHER_COLOUR = "#d5d9e0"


class _Class(NamedTuple):
    """A class that the report shows, and its rows in the result."""

    title: str
    rows: Ints


def is_report(path: Path) -> bool:
    return path.suffix.lower() in (".html", ".htm")


def result_report(result: Result) -> bytes:
    """Return one self-contained page: the question, the figures, maps and examples, and how all that was obtained."""
    summary = result.summary()
    by_factor = _classes(result)
    shown = [one for classes in by_factor for one in classes][:_MAX_SHOWN_CLASSES]
    each = int(np.clip(_EXAMPLES // max(len(shown), 1), _MIN_EXAMPLES, _MAX_EXAMPLES))
    page = markup.render(
        "review_report.html",
        summary=summary,
        today=date.today().isoformat(),
        figures=describe_estimate(summary["estimate"]),
        tables=summary_tables(summary),
        maps=_maps(result, by_factor[0]),
        sheets=[(one.title, len(one.rows), _sheet(result, one.rows, each)) for one in shown],
        guessed=int(np.count_nonzero(np.any(deciders(result.predictions) == MODEL, axis=0))),
        strata=result.sample.stratum_count - 1,
    )
    return page.encode()


def _classes(result: Result) -> list[list[_Class]]:
    """Return each factor's classes that have images, the commonest first. Of yes and no, only yes is of interest."""
    question = result.state.question
    by_factor = []
    for factor, words, classes in zip(
        question.choices.factors, question.choices.words, result.predictions.classes, strict=True
    ):
        counts = np.bincount(classes, minlength=len(words))
        if question.is_yes_or_no:
            counts[NO] = 0
        numbers = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        prefix = f"{factor}: " if factor else ""
        by_factor.append([_Class(prefix + words[number], np.flatnonzero(classes == number)) for number in numbers])
    return by_factor


def _sheet(result: Result, rows: Ints, count: int) -> Markup:
    """Return thumbnails of a few of some rows. They are drawn at random, since the surest would flatter the result."""
    chosen = np.random.default_rng(0).permutation(rows)[:count]
    items = result.state.describe(result.predictions.indices[chosen])
    has_pictures = any(item.picture for item in items)
    return thumbnail_grid(items, [item.id for item in items], names_missing=False) if has_pictures else Markup()


def _maps(result: Result, classes: list[_Class]) -> list[dict[str, Any]]:
    """Return a plan of the footprints of each date, coloured by some classes, with its legend."""
    if not has_footprints(result.state.view.reader):
        return []
    legend = {}
    colours = np.full(len(result.items), _OTHER_COLOUR)
    for one, colour in zip(classes, _COLOURS, strict=False):
        legend[one.title] = colour
        colours[one.rows] = colour
    if _OTHER_COLOUR in colours:
        legend["no" if result.state.question.is_yes_or_no else "other"] = _OTHER_COLOUR

    footprints = result.footprints
    colours = colours[np.searchsorted(result.items, footprints.items)]
    maps = []
    for day in np.unique(footprints.dates)[-_MAX_MAPS:].tolist():
        rows = np.flatnonzero(footprints.dates == day)
        rows = rows[np.argsort(colours[rows] != _OTHER_COLOUR, kind="stable")]  # the classes lie on top
        picture, box = footprint_plan(footprints.corners[rows], colours[rows].tolist(), _MAP_SIDE)
        maps.append({"date": day, "picture": picture, "box": box, "legend": legend})
    return maps
