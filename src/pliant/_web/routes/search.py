"""The routes that search a collection and classify its images."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Query
from starlette.responses import Response

from pliant._output.tables import hit_rows
from pliant._sources.tables.csv_output import csv_bytes
from pliant._web import forms, limits
from pliant._web.records import combination_record, grid_record, hits_record
from pliant._web.service import Service

Word = Annotated[str, Query(max_length=limits.TEXT)]
HitCount = Annotated[int, Query(ge=1, le=limits.K)]


def search_routes(service: Service) -> APIRouter:
    api = APIRouter()
    browser = service.core.browser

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

    @api.post("/reading")
    async def reading(form: forms.Examples) -> dict[str, Any]:
        """The examples' likeliest word for each factor of the composer or vocabulary."""
        predictions = await service.in_turn(lambda: browser.classify(service.examples(form)))
        return {factor: prediction._asdict() for factor, prediction in predictions.items()}

    @api.get("/combinations")
    async def combinations(rows: Word, columns: Word) -> dict[str, Any]:
        """For each combination of two factors: its count, whether it was seen, and its best image."""
        return grid_record(await service.in_turn(lambda: browser.grid((rows, columns))))

    @api.get("/combination")
    async def combination(rows: Word, columns: Word, row: Word, column: Word, k: HitCount = 12) -> dict[str, Any]:
        """One combination's best images, and its tilt."""
        return combination_record(await service.in_turn(lambda: browser.combination((rows, columns), (row, column), k)))

    return api
