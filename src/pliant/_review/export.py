"""A review's result as a table or a layer."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.scene import Scene
from pliant._base.text import printable
from pliant._base.vectors import Floats, Ints
from pliant._geo.footprints import footprints_of
from pliant._io.layers import CSV, DATE_COLUMNS, GEOJSON, GEOPACKAGE, Layer, centre_columns, date_columns
from pliant._io.tables.own_columns import DECIDED_BY, MODEL, PERSON, PROBABILITY
from pliant._learn.classifiers import UNKNOWN
from pliant._learn.yes_or_no import YES
from pliant._review.rasters import by_scene, dissolved
from pliant._review.result import NO_AUDIT, Result, deciders, reported_probabilities, result_words
from pliant._review.table_answers import answer_columns, columns_about
from pliant._review.wording import describe_estimate
from pliant._store.cells import ITEM, OBJECT
from pliant._store.places import has_footprints

REVIEW_LAYER = "review"  # its name in a GeoPackage

_PROBABILITY_DECIMALS = 4
_DEGREE_DECIMALS = 7

Columns = dict[str, Sequence[Any]]


def result_layer(result: Result, file_format: str, *, only_yes: bool, merge: bool, with_paths: bool) -> Layer:
    """Return a result's rows, for a file of some format. Those of yes or no run from the likeliest down."""
    question = result.state.question
    predictions = result.predictions
    if only_yes and not question.is_yes_or_no:
        raise PliantError("This review has a vocabulary, so it has no answers of yes to keep.")
    if question.unit != ITEM:
        return _with_provenance(
            _layer_of_parts(result, file_format, only_yes=only_yes, merge=merge, with_paths=with_paths),
            result,
            file_format,
        )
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
    return _with_provenance(layer, result, file_format)


def _layer_of_parts(result: Result, file_format: str, *, only_yes: bool, merge: bool, with_paths: bool) -> Layer:
    """Return a point for each object, a row for each cell, or for a GIS the cells' dissolved polygons."""
    question, predictions = result.state.question, result.predictions
    is_for_gis = merge or file_format in (GEOJSON, GEOPACKAGE)
    if is_for_gis and not len(result.footprints.items):
        raise PliantError("No image of this review has a footprint. Export to .csv or .parquet, without merging.")
    if question.unit == OBJECT:
        if merge:
            raise PliantError("Objects are points, so they have no area to merge.")
        return _points(result, with_paths=with_paths)
    if is_for_gis:
        return dissolved(result, REVIEW_LAYER, only_yes=question.is_yes_or_no)

    rows = np.flatnonzero(predictions.classes[0] == YES) if only_yes else np.arange(len(predictions.indices))
    places = np.full((len(result.items), 2), np.nan)
    dates = np.full(len(result.items), None, object)
    for scene in by_scene(result):
        dates[scene.rows] = scene.stored.scene.date
        places[scene.rows] = _in_degrees(scene.stored.scene, scene.to_pixels(np.column_stack(scene.at[::-1]) + 0.5))
    columns = _columns(result, rows) | _place_columns(places[rows]) | {"date": dates[rows].tolist()}
    return Layer(REVIEW_LAYER, columns, None, {"review": result.summary()})


def _points(result: Result, *, with_paths: bool) -> Layer:
    import shapely

    objects = result.objects
    images, which = np.unique(objects.rows, return_inverse=True)
    items = result.state.describe(result.predictions.indices[images])
    places = np.full((len(which), 2), np.nan)
    for number, item in enumerate(items):
        places[which == number] = _in_degrees(
            item.picture.scene if item.picture else None, objects.places[which == number]
        )

    own = [items[number] for number in which.tolist()]
    columns: Columns = {
        "image": [item.id for item in own],
        "column": objects.places[:, 0].tolist(),
        "row": objects.places[:, 1].tolist(),
        PROBABILITY: objects.chances.astype(np.float64).round(_PROBABILITY_DECIMALS).tolist(),
        DECIDED_BY: np.where(result.predictions.answered[0, objects.rows] == UNKNOWN, MODEL, PERSON).tolist(),
    }
    geometries = None
    if len(result.footprints.items):
        geometries = np.where(np.isnan(places[:, 0]), None, shapely.points(places))
        columns |= _place_columns(places) | {"date": [item.date for item in own]}
    if with_paths:
        columns["path"] = [item.path and printable(str(item.path)) for item in own]
    return Layer(REVIEW_LAYER, columns, geometries, {"review": result.summary()})


def _in_degrees(scene: Scene | None, pixels: Floats) -> Floats:
    """Return the longitudes and latitudes (m, 2) of some columns and rows, or NaN if they have no place on Earth."""
    if scene is None or scene.crs is None:
        return np.full(pixels.shape, np.nan)
    from pliant._geo.scenes.ground import in_degrees

    return in_degrees(scene, *pixels.T)


def _place_columns(places: Floats) -> Columns:
    rounded = places.round(_DEGREE_DECIMALS)
    return {
        name: [None if math.isnan(one) else one for one in own.tolist()]
        for name, own in zip(("lon", "lat"), rounded.T, strict=True)
    }


def _with_provenance(layer: Layer, result: Result, file_format: str) -> Layer:
    """CSV has no place for metadata, so its first row says where all the rows come from."""
    if file_format != CSV:
        return layer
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
    words = [result_words(question, factor, predictions.classes) for factor in question.rows]
    probabilities = reported_probabilities(question, predictions).round(_PROBABILITY_DECIMALS)

    columns: Columns = {"image": [result.ids[row] for row in rows.tolist()]}
    for names, table in (
        (answer_columns(question), words),
        (columns_about(PROBABILITY, question), probabilities),
        (columns_about(DECIDED_BY, question), deciders(question, predictions)),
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
