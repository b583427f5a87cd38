"""The routes of reviews."""

import io
import zipfile
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request
from starlette.responses import Response

from pliant._io.tables.csv_output import csv_bytes
from pliant._review.proposals import CORRECTION_COLUMNS, Selection
from pliant._review.rasters import class_colours
from pliant._review.review import MAX_NEXT
from pliant._review.wording import summary_tables
from pliant._store import review_file
from pliant._web import forms, limits
from pliant._web.records import proposals_record
from pliant._web.service import Service

_Text = Annotated[str | None, Query(max_length=limits.TEXT)]
_Count = Annotated[int, Query(ge=1, le=limits.K)]

_UNDO_LATEST = forms.Undo()
_MEDIA_TYPES = {
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "geojson": "application/geo+json",
    "html": "text/html",
    "zip": "application/zip",
    "gpkg": "application/geopackage+sqlite3",
}


def review_routes(service: Service) -> APIRouter:
    api = APIRouter()
    api.include_router(_reading_routes(service))
    api.include_router(_writing_routes(service))
    api.include_router(_teaching_routes(service))
    return api


def _reading_routes(service: Service) -> APIRouter:
    api = APIRouter(prefix="/reviews")
    review = service.collection.review

    @api.get("")
    def listing() -> dict[str, Any]:
        """Each review's name, its question, and how many images have an answer; and likewise the `deleted` ones."""
        browser = service.collection.browser
        return {"reviews": browser.reviews(), "deleted": browser.reviews(deleted=True)}

    @api.get("/{name}")
    async def summary(name: str, dates: _Text = None, quick: bool = False) -> dict[str, Any]:
        """What `pliant review show --json` prints. With `quick`, a result that would take long is left out."""
        return await service.in_turn(lambda: (review(name).progress if quick else review(name).summary)(dates=dates))

    @api.get("/{name}/key")
    def key(name: str) -> dict[str, Any]:
        """The colour of each word of each factor, as maps and rasters have it."""
        choices = review(name).question.choices
        colours = [class_colours(words, is_yes_or_no=review(name).question.is_yes_or_no) for words in choices.words]
        pairs = zip(choices.factors, choices.words, colours, strict=True)
        return {factor: dict(zip(words, own, strict=True)) for factor, words, own in pairs}

    @api.get("/{name}/tables")
    async def tables(name: str, dates: _Text = None) -> dict[str, Any]:
        """The `tables` that `pliant review show` prints for a vocabulary: its words, its errors and its changes."""
        found = await service.in_turn(lambda: summary_tables(review(name).summary(dates=dates)))
        return {"tables": [table._asdict() for table in found]}

    @api.get("/{name}/next")
    async def next_images(name: str, n: _Count = 10, audit: bool = False, client: _Text = None) -> dict[str, Any]:
        """The images whose answers would teach most, or that the `audit` waits for, each with the model's prediction.

        A `client` is any text that stands for one person. For half an hour, other clients get other images.
        """

        def find() -> dict[str, Any]:
            opened = review(name)

            def first(count: int) -> list[str]:
                return opened.awaiting_audit[:count] if audit else opened.next(min(count, MAX_NEXT))

            return proposals_record(opened.proposals(service.leases.take(opened.name, client, n, first)))

        return await service.in_turn(find)

    @api.post("/{name}/predictions")
    async def predictions(name: str, form: forms.Predict) -> dict[str, Any]:
        """The predictions for some images. Ids that are not in the review are left out."""

        def find() -> dict[str, Any]:
            if form.client is not None:
                service.leases.hold(review(name).name, form.client, form.ids)
            return proposals_record(review(name).proposals(form.ids))

        return await service.in_turn(find)

    @api.get("/{name}/images")
    async def images(
        name: str,
        only_answered: bool = False,
        factor: _Text = None,
        word: _Text = None,
        dates: _Text = None,
        offset: Annotated[int, Query(ge=0)] = 0,
        n: _Count = 100,
    ) -> dict[str, Any]:
        """A page of the results from the least sure on, or of the answers from the latest on, and their `total`."""
        selection = Selection(only_answered, factor, word, dates)
        found, total = await service.in_turn(lambda: review(name).browse(selection, offset, n))
        return {**proposals_record(found), "total": total}

    @api.get("/{name}/corrections")
    def corrections(name: str) -> dict[str, Any]:
        """The labels that its answers have changed."""
        return {"corrections": review(name).corrections()}

    @api.get("/{name}/corrections.csv")
    def corrections_csv(name: str) -> Response:
        """The same as CSV."""
        rows = [list(record.values()) for record in review(name).corrections()]
        return Response(csv_bytes(CORRECTION_COLUMNS, rows), media_type="text/csv")

    @api.get("/{name}/export")
    async def export(
        name: str,
        format: Literal["csv", "parquet", "geojson", "gpkg", "html", "zip"] = "csv",
        only_yes: bool = False,
        merge: bool = False,
        dates: _Text = None,
    ) -> Response:
        """The result for every image, as a file. With `merge`, neighbouring tiles of one class become polygons.

        A zip file has the rasters of a review of cells.
        """

        def content() -> bytes:
            if format == "html":
                return review(name).report(dates)
            if format == "zip":
                return _zipped(review(name).rasters(f"{review(name).name}.tif", dates))
            layer = review(name).layer(format, only_yes=only_yes, merge=merge, dates=dates, with_paths=False)
            return layer.to_bytes(format)

        headers = {"Content-Disposition": "attachment"}
        return Response(await service.in_turn(content), media_type=_MEDIA_TYPES[format], headers=headers)

    return api


def _zipped(files: dict[str, bytes]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def _writing_routes(service: Service) -> APIRouter:
    """Those that are not `async` run on threads of their own, so an answer is stored without waiting for a search."""

    api = APIRouter(prefix="/reviews", dependencies=[Depends(service.require_writable)])
    review = service.collection.review

    @api.post("")
    async def start(form: forms.NewReview) -> dict[str, Any]:
        """Starts a review from a query or a vocabulary, and gives its summary."""
        arguments = service.arguments(form)
        return await service.in_turn(lambda: review(form.name, unit=form.unit, **arguments).progress())

    @api.post("/{name}/answers")
    def answer(name: str, form: forms.Answers) -> dict[str, Any]:
        """Stores answers, all or none, and gives the `batch` by which to undo them."""
        batch = review(name).answer(form.answers, confirmed=form.confirmed, receipt=form.receipt)
        return {"batch": batch.number, "images": batch.images, "passed_over": batch.passed_over}

    @api.post("/{name}/undo")
    def undo(name: str, form: forms.Undo = _UNDO_LATEST) -> dict[str, Any]:
        """Takes back a batch of answers, and gives their `ids`."""
        return {"ids": review(name).undo(form.batch)}

    @api.post("/{name}/words")
    async def add_words(name: str, form: forms.ChangedWords) -> dict[str, Any]:
        """Adds words or factors, and gives the whole `vocabulary`."""
        await service.in_turn(lambda: review(name).add_words(form.vocabulary))
        return {"vocabulary": review(name).question.vocabulary}

    @api.post("/{name}/remove-words")
    def remove_words(name: str, form: forms.ChangedWords) -> dict[str, Any]:
        """Removes words, and gives the whole `vocabulary`."""
        review(name).remove_words(form.vocabulary)
        return {"vocabulary": review(name).question.vocabulary}

    @api.post("/{name}/labels")
    async def adopt(name: str) -> dict[str, Any]:
        """Makes the result the labels of the images that have none, marked as the model's, and counts those."""
        return {"adopted": await service.in_turn(review(name).adopt)}

    @api.delete("/{name}/labels")
    def undo_adoption(name: str) -> dict[str, Any]:
        """Takes those labels away again."""
        return {"adopted": review(name).adopt(undo=True)}

    @api.post("/{name}/restore")
    def restore(name: str, form: forms.Restore) -> dict[str, Any]:
        """Brings back a deleted review, and gives its `name`."""
        return {"name": service.collection.restore_review(name, form.name).name}

    @api.post("/{name}/audit")
    async def audit(name: str, form: forms.Audit) -> dict[str, Any]:
        """Draws images at random. Those of an earlier draw that still have no answer come first."""
        opened = review(name)
        return proposals_record(await service.in_turn(lambda: opened.proposals(opened.audit(form.n))))

    @api.delete("/{name}")
    def delete(name: str) -> dict[str, Any]:
        """Deletes a review, which can be restored. The labels that it has set stay."""
        review(name).delete()
        return {"deleted": name}

    return api


def _teaching_routes(service: Service) -> APIRouter:
    api = APIRouter(prefix="/saved-reviews")
    review = service.collection.review

    @api.get("")
    async def save(name: Annotated[str, Query(max_length=limits.TEXT)]) -> Response:
        """A review's question and all that it was taught, as the file that `pliant review save` writes."""
        return Response(await service.in_turn(lambda: review(name).to_bytes()), media_type="application/octet-stream")

    @api.post("", dependencies=[Depends(service.require_writable)])
    async def start_taught(
        request: Request, name: Annotated[str, Query(max_length=limits.TEXT)], before: _Text = None, after: _Text = None
    ) -> dict[str, Any]:
        """Takes such a file's bytes as the body, starts a review from it, and gives its summary."""
        file = io.BytesIO(await request.body())

        def start() -> dict[str, Any]:
            taught = review_file.read(file, "That file")
            return review(name, taught=taught, before=before or None, after=after or None).progress()

        return await service.in_turn(start)

    return api
