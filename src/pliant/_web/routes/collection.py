"""The routes that describe a collection, show its images, and take uploads."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request
from starlette.exceptions import HTTPException
from starlette.responses import Response

from pliant._io.pictures import thumbnail
from pliant._io.tables.csv_output import csv_bytes
from pliant._output.previews import jpeg
from pliant._output.tables import group_rows
from pliant._search.filters import Filters
from pliant._search.request import OPTIONS
from pliant._web import forms, limits
from pliant._web.records import collection_record, item_record
from pliant._web.service import Service
from pliant._web.static_files import Side, picture_response


def collection_routes(service: Service) -> APIRouter:
    api = APIRouter()
    collection = service.collection

    @api.get("/collection")
    def describe() -> dict[str, Any]:
        """The collection's model, labels, vocabulary and methods."""
        settings = {"read_only": service.read_only, "alpha": OPTIONS["alpha"].default, "max_alpha": limits.ALPHA}
        return collection_record(collection) | settings

    @api.get("/status")
    def status() -> dict[str, Any]:
        """The number of items, a version that changes when they do, and how far any features are `computed`."""
        return {**collection.browser.status(), "computed": collection.workspace.blocks.under_way}

    @api.post("/items")
    async def items(form: forms.Browse) -> dict[str, Any]:
        """A page of the items that pass some filters, in the order of indexing unless it is `varied`."""
        # A client's empty fields, such as a box for dates that was left blank, ask for no filter.
        is_filtered = any(getattr(form, name) for name in forms.Filters.model_fields)
        filters = form.to_filters() if is_filtered else Filters()
        page = await service.in_turn(
            lambda: collection.browser.page(filters, form.offset, form.limit, varied=form.varied)
        )
        return {"total": page.total, "items": [item_record(item) for item in page.items]}

    @api.get("/suspects")
    async def suspects(
        k: Annotated[int, Query(ge=1, le=limits.K)] = 100,
        factor: Annotated[str | None, Query(max_length=limits.TEXT)] = None,
    ) -> dict[str, Any]:
        """The labels that are probably wrong, of one factor or of all."""
        factors = None if factor is None else [factor]
        return {"suspects": await service.in_turn(lambda: collection.suspect_labels(k, factors=factors))}

    @api.get("/outliers")
    async def outliers(k: Annotated[int, Query(ge=1, le=limits.K)] = 100) -> dict[str, Any]:
        """The images that stand out, each with whether to `keep` it. That is null for all but photos."""
        found = await service.in_turn(lambda: collection.outliers(k))
        photos = {item.id for item in collection.browser.items(one["id"] for one in found) if item.is_photo}
        return {"outliers": [one | {"keep": not one["is_spared"] if one["id"] in photos else None} for one in found]}

    @api.get("/duplicates")
    async def duplicates(min_similarity: float | None = None) -> dict[str, Any]:
        """The groups of copies as lists of ids, with the `kinds` of each, what to `keep`, and which are `leaks`."""
        groups = await service.in_turn(lambda: collection.duplicates(min_similarity))
        return {
            "groups": groups,
            "kinds": [group.kind for group in groups],
            "keep": [group.keep for group in groups],
            "reasons": {key: reason for group in groups for key, reason in group.reasons.items()},
            "splits": {key: split for group in groups for key, split in group.splits.items()},
            "leaks": [group.is_leak for group in groups],
            "decisions": {key: is_kept for group in groups for key, is_kept in group.decisions.items()},
        }

    @api.post("/duplicates", dependencies=[Depends(service.require_writable)])
    def keep_copies(form: forms.Copies) -> dict[str, Any]:
        """Stores which copies or outliers to keep. No file is deleted."""
        collection.keep_copies(form.keep)
        return {"stored": len(form.keep)}

    @api.get("/duplicates.csv")
    async def duplicates_csv(min_similarity: float | None = None) -> Response:
        """The same groups as CSV."""
        groups = await service.in_turn(lambda: collection.duplicates(min_similarity))
        return Response(csv_bytes(*group_rows(groups)), media_type="text/csv")

    @api.get("/image")
    def image(id: Annotated[str, Query(max_length=limits.ID)], size: Side = 256) -> Response:
        """An item's picture as JPEG, or a placeholder as SVG if its original is missing."""
        found = collection.browser.item_or_cell(id)
        if found is None:
            raise HTTPException(404, "The collection has no image with that id.")
        picture = thumbnail(found.picture, size)
        return picture_response(None if picture is None else jpeg(picture))

    @api.post("/uploads")
    async def upload(request: Request) -> dict[str, str]:
        """Takes an image's bytes as the body, and gives the `key` by which a search can use it as an example."""
        data = await request.body()
        return {"key": await service.in_turn(lambda: service.uploads.add(data))}

    @api.get("/uploads/{key}")
    def uploaded(key: str) -> Response:
        """An upload's thumbnail."""
        return picture_response(service.uploads[key].thumbnail)

    return api
