"""A review's result as CSV, Parquet or GeoJSON. Every row says how it was decided, and by what question and model."""

import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.footprints import centre, geojson
from pliant._review.columns import answer_columns, columns_about
from pliant._review.question import YES
from pliant._review.result import NO_AUDIT, Result, deciders, describe_estimate, reported_probabilities
from pliant._sources.tables.csv_output import csv_bytes
from pliant._sources.tables.own_columns import DECIDED_BY, PROBABILITY
from pliant._sources.tables.vector_files import geometry_column
from pliant._store.scenes import footprints_and_dates

FORMATS = ("csv", "parquet", "geojson")

_METADATA_KEY = "pliant.review"  # in a Parquet file's schema
_PROBABILITY_DECIMALS = 4

Columns = dict[str, Sequence[Any]]


def format_of(path: Path) -> str:
    """Return the format that a file's extension names."""
    name = path.suffix.lower().removeprefix(".")
    if name not in FORMATS:
        raise PliantError(f"A review is exported as a table or a map: end {path} in .csv, .parquet or .geojson.")
    return name


def export(result: Result, file_format: str, *, only_yes: bool) -> bytes:
    """Return a file of a result's rows. Those of a question of yes or no run from the likeliest down."""
    question = result.state.question
    predictions = result.predictions
    if only_yes and not question.is_yes_or_no:
        raise PliantError("This review has a vocabulary, so it has no answers of yes to keep.")
    rows = np.arange(len(predictions.indices))
    if question.is_yes_or_no:
        rows = np.argsort(-reported_probabilities(question, predictions)[0], kind="stable")
    if only_yes:
        rows = rows[predictions.classes[0, rows] == YES]

    columns = _columns(result, rows)
    footprints = None
    if places := footprints_and_dates(result.state.view.reader):
        footprints, dates = ([values[index] for index in predictions.indices[rows].tolist()] for values in places)
        centres = [centre(corners) for corners in footprints]
        columns |= {"lon": [lon for lon, _ in centres], "lat": [lat for _, lat in centres], "date": dates}
    columns |= {name: [text] * len(rows) for name, text in _provenance(result).items()}

    if file_format == "csv":
        return csv_bytes(list(columns), zip(*columns.values(), strict=True))
    if file_format == "parquet":
        return _parquet(columns, footprints, result.summary())
    if footprints is None:
        raise PliantError("No image of this collection has a footprint. Export to .csv or .parquet.")
    return _geojson(columns, footprints, result.summary())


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
        "model": result.state.view.reader.card().name.rpartition("/")[2],
        "estimate": f"{'; '.join(phrases)}; 95% intervals" if phrases else NO_AUDIT,
    }


def _parquet(columns: Columns, footprints: list[Any] | None, summary: dict[str, Any]) -> bytes:
    """Return Parquet, or GeoParquet if there are footprints."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    arrays = {
        name: pa.array(cells, pa.float64() if _is_number(name) else pa.string()) for name, cells in columns.items()
    }
    metadata = {_METADATA_KEY: json.dumps(summary)}
    if footprints is not None:
        arrays["date"] = arrays["date"].cast(pa.date32())
        arrays["geometry"], metadata["geo"] = geometry_column(footprints)
    file = io.BytesIO()
    pq.write_table(pa.table(arrays, metadata=metadata), file)
    return file.getvalue()


def _is_number(column: str) -> bool:
    return column in ("lon", "lat") or column.partition(":")[0] == PROBABILITY


def _geojson(columns: Columns, footprints: list[Any], summary: dict[str, Any]) -> bytes:
    features = []
    for corners, *cells in zip(footprints, *columns.values(), strict=True):
        geometry = None if corners is None else geojson(corners)
        features.append({"type": "Feature", "geometry": geometry, "properties": dict(zip(columns, cells, strict=True))})
    content = {"type": "FeatureCollection", "review": summary, "features": features}
    return json.dumps(content, ensure_ascii=False).encode()
