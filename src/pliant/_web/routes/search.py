"""The routes that search a collection, and that find the parts of a query which no longer fit it."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from fastapi import APIRouter
from starlette.responses import Response

from pliant._base.errors import PliantError
from pliant._io.tables.csv_output import csv_bytes
from pliant._learn.vocabulary import Vocabulary
from pliant._search.filters import Filters
from pliant._search.hits import hit_rows
from pliant._web import forms
from pliant._web.records import hits_record
from pliant._web.service import Service


class StalePart(NamedTuple):
    """A query's field, the one of its values that is at fault, and why. A label's value is "factor=label"."""

    field: str
    value: Any
    reason: str


def stale_parts(service: Service, query: forms.Query) -> Iterator[StalePart]:
    for field, ids in (("like", query.like), ("unlike", query.unlike)):
        for key in ids:
            if not service.collection.browser.items([key]):
                yield StalePart(field, key, f"The collection has no image called “{key}”.")
    for key in query.uploads:
        if key not in service.uploads:
            yield StalePart("uploads", key, "Your image is no longer on the server. Drop or paste it again.")

    for field, value, filters in _single_filters(query):
        if problem := service.collection.browser.filter_problem(filters):
            yield StalePart(field, value, problem)
    try:
        if query.vocabulary is not None:
            Vocabulary.of(query.vocabulary)
    except PliantError as error:
        yield StalePart("vocabulary", query.vocabulary, str(error))


def _single_filters(query: forms.Query) -> Iterator[tuple[str, Any, Filters]]:
    for factor, labels in query.where.items():
        for label in labels:
            yield "where", f"{factor}={label}", Filters(where={factor: label})
    for path in query.path:
        yield "path", path, Filters(path=path)
    yield "within", query.within, Filters(within=query.within)
    yield "dates", query.dates, Filters(dates=query.dates)
    yield "before", query.before, Filters(before=query.before, after=query.after)
    if query.near is not None:
        yield "near", query.near, Filters(near=query.near, distance=query.distance)


# The routes


def search_routes(service: Service) -> APIRouter:
    api = APIRouter()

    @api.post("/search")
    async def search(form: forms.Search) -> Response:
        """What `pliant search --json` prints, without paths, and with the `examples`."""
        record = await service.in_turn(lambda: hits_record(service.search(form)))
        return Response(json.dumps(record), media_type="application/json")

    @api.post("/search.csv")
    async def search_csv(form: forms.Search) -> Response:
        """The hits as CSV."""
        header, rows = await service.in_turn(lambda: hit_rows(service.search(form)))
        return Response(csv_bytes(header, rows), media_type="text/csv")

    @api.post("/search.geojson")
    async def search_geojson(form: forms.Search) -> Response:
        """The hits as GeoJSON."""
        features = await service.in_turn(lambda: service.search(form).to_geojson())
        return Response(json.dumps(features), media_type="application/geo+json")

    @api.post("/stale")
    async def stale(form: forms.Query) -> dict[str, Any]:
        """The `parts` of a query that the collection lacks or cannot apply, each with its `reason`."""
        return {"parts": await service.in_turn(lambda: [part._asdict() for part in stale_parts(service, form)])}

    return api
