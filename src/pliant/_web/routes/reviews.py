"""The routes of reviews. They are the only ones that change a collection."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query
from starlette.exceptions import HTTPException
from starlette.responses import Response

from pliant._review.result import summary_tables
from pliant._web import forms, limits
from pliant._web.records import proposals_record
from pliant._web.service import Service

_Dates = Annotated[str | None, Query(max_length=limits.TEXT)]

_UNDO_LATEST = forms.Undo()
_MEDIA_TYPES = {
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "geojson": "application/geo+json",
    "html": "text/html",
    "gpkg": "application/geopackage+sqlite3",
}


def review_routes(service: Service) -> APIRouter:
    api = APIRouter()
    api.include_router(_reading_routes(service))
    api.include_router(_writing_routes(service))
    return api


def _reading_routes(service: Service) -> APIRouter:
    api = APIRouter(prefix="/reviews")
    review = service.collection.review

    @api.get("")
    def listing() -> dict[str, Any]:
        """Each review's name, its question, and how many images have an answer."""
        return {"reviews": service.collection.browser.reviews()}

    @api.get("/{name}")
    async def summary(name: str, dates: _Dates = None) -> dict[str, Any]:
        """What `pliant review show --json` prints: the progress, and the estimate."""
        return await service.in_turn(lambda: review(name).summary(dates=dates))

    @api.get("/{name}/tables")
    async def tables(name: str, dates: _Dates = None) -> dict[str, Any]:
        """The `tables` that `pliant review show` prints for a vocabulary: its words, its errors and its changes."""
        found = await service.in_turn(lambda: summary_tables(review(name).summary(dates=dates)))
        return {"tables": [table._asdict() for table in found]}

    @api.get("/{name}/next")
    async def next_images(name: str, n: Annotated[int, Query(ge=1, le=limits.K)] = 10) -> dict[str, Any]:
        """The images whose answers would teach most, each with the model's prediction."""
        return proposals_record(await service.in_turn(lambda: review(name).propose(n)))

    @api.post("/{name}/predictions")
    async def predictions(name: str, form: forms.Predict) -> dict[str, Any]:
        """The predictions for some images. Ids that are not in the review are left out."""
        return proposals_record(await service.in_turn(lambda: review(name).proposals(form.ids)))

    @api.get("/{name}/export")
    async def export(
        name: str,
        format: Literal["csv", "parquet", "geojson", "gpkg", "html"] = "csv",
        only_yes: bool = False,
        merge: bool = False,
        dates: _Dates = None,
    ) -> Response:
        """The result for every image, as a file. With `merge`, neighbouring tiles of one class become polygons."""

        def content() -> bytes:
            if format == "html":
                return review(name).report(dates)
            layer = review(name).layer(format, only_yes=only_yes, merge=merge, dates=dates, with_paths=False)
            return layer.to_bytes(format)

        headers = {"Content-Disposition": "attachment"}
        return Response(await service.in_turn(content), media_type=_MEDIA_TYPES[format], headers=headers)

    return api


def _writing_routes(service: Service) -> APIRouter:
    """Those that are not `async` run on threads of their own, so an answer is stored without waiting for a search."""

    def require_writable() -> None:
        if service.read_only:
            raise HTTPException(403, "This server is read-only. Start it without --read-only to change reviews.")

    api = APIRouter(prefix="/reviews", dependencies=[Depends(require_writable)])
    review = service.collection.review

    @api.post("")
    async def start(form: forms.NewReview) -> dict[str, Any]:
        """Starts a review from a query or a vocabulary, and gives its summary."""
        arguments = service.arguments(form)
        return await service.in_turn(lambda: review(form.name, **arguments).summary())

    @api.post("/{name}/answers")
    def answer(name: str, form: forms.Answers) -> dict[str, Any]:
        """Stores answers, all or none, and gives the `batch` by which to undo them."""
        batch = review(name).answer(form.answers)
        return {"batch": batch.number, "images": batch.images}

    @api.post("/{name}/undo")
    def undo(name: str, form: forms.Undo = _UNDO_LATEST) -> dict[str, Any]:
        """Takes back a batch of answers, and gives their `ids`."""
        return {"ids": review(name).undo(form.batch)}

    @api.post("/{name}/words")
    async def add_words(name: str, form: forms.NewWords) -> dict[str, Any]:
        """Adds words or factors, and gives the whole `vocabulary`."""
        await service.in_turn(lambda: review(name).add_words(form.vocabulary))
        return {"vocabulary": review(name).question.vocabulary}

    @api.post("/{name}/audit")
    async def audit(name: str, form: forms.Audit) -> dict[str, Any]:
        """Draws images at random. Those of an earlier draw that still have no answer come first."""
        opened = review(name)
        return proposals_record(await service.in_turn(lambda: opened.proposals(opened.audit(form.n))))

    @api.delete("/{name}")
    def delete(name: str) -> dict[str, Any]:
        """Deletes a review with its answers. The labels that it has set stay."""
        review(name).delete()
        return {"deleted": name}

    return api
