"""The routes of the API, and the page."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, FastAPI, Query, Request
from fastapi import Path as InPath
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles

import pliant
from pliant._base.errors import PliantError
from pliant._base.scene import Picture, Window
from pliant._collection.facade import Collection
from pliant._output.previews import heat_map, jpeg
from pliant._output.score_maps import score_grid
from pliant._output.tables import csv_bytes, hit_rows
from pliant._sources.pictures import thumbnail
from pliant._store.scenes import StoredScene, stored_scenes, tile_at
from pliant._web import forms, limits
from pliant._web.explorer import Explorer, hits_record
from pliant._web.guard import Guard, error

T = TypeVar("T")
Word = Annotated[str, Query(max_length=limits.TEXT)]
Side = Annotated[int, Query(ge=16, le=2048, description="The longer side, in pixels.")]
Pixel = Annotated[int, Query(ge=0, le=2**31)]
SceneNumber = Annotated[int, InPath(ge=0, le=2**62)]

STATIC = Path(__file__).with_name("static")

_MOST_SCENES = 1_000
_KEEP = {"Cache-Control": "private, max-age=300"}


def create_app(collection: Collection, token: str | None = None) -> FastAPI:
    app = FastAPI(
        title="Pliant", version=str(pliant.__version__), openapi_url="/api/openapi.json", docs_url=None, redoc_url=None
    )
    app.add_middleware(Guard, token=token)
    app.add_exception_handler(
        PliantError, lambda _, cause: error(400, str(cause).replace(str(collection.path), collection.path.name))
    )
    app.add_exception_handler(HTTPException, _refused)
    app.add_exception_handler(RequestValidationError, _refused)
    explorer, worker = Explorer(collection), ThreadPoolExecutor(1, "pliant-search")

    async def in_turn(work: Callable[[], T]) -> T:
        """Searches take turns: each already uses every core, and one thread's memory stays flat."""
        return await asyncio.wrap_future(worker.submit(work))

    for add_routes in (_collection_routes, _search_routes, _scene_routes):
        add_routes(api := APIRouter(prefix="/api"), explorer, in_turn)
        app.include_router(api)
    app.get("/", include_in_schema=False)(lambda: FileResponse(STATIC / "index.html"))
    app.mount("/static", StaticFiles(directory=STATIC))
    return app


def _collection_routes(api: APIRouter, explorer: Explorer, in_turn: Callable[..., Any]) -> None:
    @api.get("/collection")
    def collection() -> dict[str, Any]:
        """The collection's model, labels, vocabulary and methods."""
        return explorer.about()

    @api.get("/status")
    def status() -> dict[str, Any]:
        """The number of items, and a version that changes when they do."""
        return explorer.status()

    @api.post("/items")
    async def items(form: forms.Browse) -> dict[str, Any]:
        """A page of the items that pass some filters, in the order of indexing."""
        return await in_turn(lambda: explorer.browse(form))

    @api.get("/image")
    def image(id: Annotated[str, Query(max_length=limits.ID)], size: Side = 256) -> Response:
        """An item's picture as JPEG, or a placeholder as SVG where its original is missing."""
        if not (found := explorer.collection._items([id])):
            raise HTTPException(404, "The collection has no image with that id.")
        picture = thumbnail(found[0].picture, size)
        return _picture(jpeg(picture) if picture else None)

    @api.post("/uploads")
    async def upload(request: Request) -> dict[str, str]:
        """Takes an image's bytes as the body, and gives the `key` by which a search can use it as an example."""
        data = await request.body()
        return {"key": await in_turn(lambda: explorer.uploads.add(data))}

    @api.get("/uploads/{key}")
    def uploaded(key: str) -> Response:
        """An upload's thumbnail."""
        return _picture(explorer.uploads[key].thumbnail)


def _search_routes(api: APIRouter, explorer: Explorer, in_turn: Callable[..., Any]) -> None:
    @api.post("/search")
    async def search(form: forms.Search) -> Response:
        """What `pliant search --json` prints, without paths, and with the `examples`."""
        return Response(
            await in_turn(lambda: json.dumps(hits_record(explorer.search(form)))), media_type="application/json"
        )

    @api.post("/search.csv")
    async def search_csv(form: forms.Search) -> Response:
        """The hits as CSV."""
        return Response(await in_turn(lambda: csv_bytes(*hit_rows(explorer.search(form)))), media_type="text/csv")

    @api.post("/search.geojson")
    async def search_geojson(form: forms.Search) -> Response:
        """The hits as GeoJSON."""
        features = await in_turn(lambda: explorer.search(form).to_geojson())
        return Response(json.dumps(features), media_type="application/geo+json")

    @api.post("/reading")
    async def reading(form: forms.Examples) -> dict[str, Any]:
        """The examples' likeliest word for each factor of the composer or vocabulary."""
        return await in_turn(lambda: explorer.read(form))

    @api.get("/combinations")
    async def combinations(rows: Word, columns: Word) -> dict[str, Any]:
        """For each combination of two factors: its count, whether it was seen, and its best image."""
        return await in_turn(lambda: explorer.grid((rows, columns)))

    @api.get("/combination")
    async def combination(
        rows: Word, columns: Word, row: Word, column: Word, k: Annotated[int, Query(ge=1, le=limits.K)] = 12
    ) -> dict[str, Any]:
        """One combination's best images, and its tilt."""
        return await in_turn(lambda: explorer.cell((rows, columns), (row, column), k))


def _scene_routes(api: APIRouter, explorer: Explorer, in_turn: Callable[..., Any]) -> None:
    reading = explorer.collection._database.reading

    def find(number: int) -> StoredScene:
        with reading() as reader:
            if not (found := stored_scenes(reader, number)):
                raise HTTPException(404, "The collection has no such scene.")
        return found[0]

    def record(stored: StoredScene) -> dict[str, Any]:
        return {
            "number": stored.file,
            "id": stored.id,
            **{n: getattr(stored.scene, n) for n in ("width", "height", "date")},
        }

    @lru_cache(8)
    def drawn(picture: Picture, size: int, epoch: str) -> bytes:
        """A whole scene with no overviews takes seconds. A failure is not kept."""
        if (image := thumbnail(picture, size, enlarge=False)) is None:
            raise LookupError
        return jpeg(image)

    @api.get("/scenes")
    def scenes() -> list[dict[str, Any]]:
        """The first thousand scenes that have tiles."""
        with reading() as reader:
            return [*map(record, stored_scenes(reader, tiled=True, most=_MOST_SCENES))]

    @api.get("/scenes/{number}")
    def scene(number: SceneNumber) -> dict[str, Any]:
        """A scene's id, size and date."""
        return record(find(number))

    @api.get("/scenes/{number}/preview")
    def preview(
        number: SceneNumber, size: Side = 1024, column: Pixel = 0, row: Pixel = 0, width: Pixel = 0, height: Pixel = 0
    ) -> Response:
        """The scene as JPEG; with a width and a height, that window of it."""
        stored = find(number)
        window = Window(column, row, width, height) if width and height else stored.scene.whole
        if column + window.width > stored.scene.width or row + window.height > stored.scene.height:
            raise PliantError("That window is not inside the scene.")
        with reading() as reader:
            epoch = reader.meta("epoch")
        draw = drawn if window == stored.scene.whole else drawn.__wrapped__
        try:
            return _picture(draw(Picture(stored.picture.location, stored.scene, window), size, epoch))
        except LookupError:
            return _picture(None)

    @api.get("/scenes/{number}/tile")
    def tile(number: SceneNumber, column: Pixel, row: Pixel) -> dict[str, str]:
        """The id of the tile that is best centred on a pixel."""
        stored = find(number)
        with reading() as reader:
            if (key := tile_at(reader, stored, column, row)) is None:
                raise HTTPException(404, "No tile covers that spot. It may have too few valid pixels.")
        return {"id": key}

    @api.post("/scenes/{number}/heat")
    async def heat(number: SceneNumber, form: forms.Search) -> Response:
        """A search's scores over the scene, as a PNG to lay on its preview."""

        def draw() -> bytes:
            stored, hits = find(number), explorer.search(form)
            with reading() as reader:
                return heat_map(score_grid(reader, hits, stored, 1024), float(hits.scores[0]) if len(hits) else None)

        return Response(await in_turn(draw), media_type="image/png")


def _picture(data: bytes | None) -> Response:
    return Response(data, media_type="image/jpeg", headers=_KEEP) if data else FileResponse(STATIC / "missing.svg")


def _refused(_: Request, cause: Exception) -> Response:
    if isinstance(cause, HTTPException):
        return error(cause.status_code, cause.detail)
    assert isinstance(cause, RequestValidationError)
    first = max(cause.errors(), key=lambda found: not found["type"].endswith("_type"))  # of a union, the form that fits
    return error(422, f"{str(first['loc'][min(1, len(first['loc']) - 1)])[:80]}: {first['msg']}.")
