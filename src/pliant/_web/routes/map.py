"""The routes of the map: where the scenes lie, and pictures of any frame."""

import base64
import io
import math
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path
from starlette.exceptions import HTTPException

from pliant._base.cache import SharedCache
from pliant._base.errors import PliantError
from pliant._geo.atlas import ImportedGround, MappedScene
from pliant._output.map_frames import Frame
from pliant._output.map_pictures import (
    MapPicture,
    TileLayer,
    colour_footprints,
    draw_footprints,
    draw_layer,
    draw_parts,
    draw_scenes,
    heat_layer,
    review_layers,
)
from pliant._review.opening import reviewing
from pliant._review.sight import cell_keys_under, items_with_results, members_of
from pliant._review.state import ReviewState
from pliant._store.cells import CELL, ITEM
from pliant._web import forms
from pliant._web.records import imported_record, item_record, mapped_scene_record
from pliant._web.service import Service

_CACHED_LAYERS = 4  # so that moving the map does not search again
_SAMPLED_RESULTS = 200
_SCENE_ENCODING: dict[str, Any] = {"format": "webp", "quality": 85, "method": 0}
_LAYER_ENCODING: dict[str, Any] = {"format": "png", "compress_level": 1}


def map_routes(service: Service) -> APIRouter:
    api = APIRouter()
    collection = service.collection
    workspace = collection.workspace
    layers = SharedCache[tuple[str, str], list[TileLayer]](_CACHED_LAYERS)

    def stack(form: forms.MapScenes) -> list[MappedScene]:
        if not form.pixels:
            return collection.atlas.stack(form.scene, form.dates)
        if form.scene is None:
            raise PliantError("A view in pixels needs a scene.")
        return [collection.atlas.find(form.scene)]

    def imported(form: forms.MapScenes) -> ImportedGround | None:
        ground = collection.atlas.layout().imported.dated(form.dates)
        return ground if len(ground) and not form.pixels else None

    def frame(form: forms.MapFrame) -> Frame:
        left, top, right, bottom = form.box
        return Frame(left, top, right, bottom, form.width, form.height, in_pixels=form.pixels)

    def cells_along(
        state: ReviewState, form: forms.MapScenes, path: list[tuple[float, float]], reach: float
    ) -> list[str]:
        """Return a review's cells within some reach of a path, in the topmost scene that has any there."""
        import shapely

        for mapped in stack(form):
            pairs = [((x, y), (x + reach, y)) for x, y in path]
            pixels = [[point if form.pixels else mapped.pixel_at(*point) for point in pair] for pair in pairs]
            if on_scene := [pixel for pixel, _ in pixels if pixel]:
                radius = next((math.dist(pixel, edge) for pixel, edge in pixels if pixel and edge), 0)
                line = shapely.LineString(on_scene) if len(set(on_scene)) > 1 else shapely.Point(on_scene[0])
                if keys := cell_keys_under(state, mapped.stored, line.buffer(radius) if radius else line):
                    return keys
        return []

    @api.post("/reviews/{name}/strokes", dependencies=[Depends(service.require_writable)])
    def brush(name: str, form: forms.Stroke) -> dict[str, Any]:
        """Gives one answer to all of a review's cells under a stroke, and gives the `batch` by which to undo that."""
        with reviewing(workspace, name) as state:
            keys = cells_along(state, form, form.points, form.reach)
        if not keys:
            raise PliantError("The review has no cell there.")
        batch = collection.review(name).answer(dict.fromkeys(keys, form.answer), receipt=form.receipt)
        return {"batch": batch.number, "images": batch.images}

    @api.get("/map")
    async def layout() -> dict[str, Any]:
        """The first 5,000 `scenes`, each with its `outline` if it has a place on the map, and any `basemap`.

        `imported` is like a scene, and stands for all the imported vectors that have footprints.
        """
        scenes, meridian, has_more, ground = await service.in_turn(collection.atlas.layout)
        basemap = None if service.basemap is None else asdict(service.basemap)
        records = [mapped_scene_record(mapped) for mapped in scenes]
        sheet = {"has_more": has_more, "meridian": meridian, "basemap": basemap}
        return {"scenes": records, "imported": await service.in_turn(lambda: imported_record(ground)), **sheet}

    @api.get("/scenes/{number}")
    def scene(number: Annotated[int, Path(ge=0, le=2**62)]) -> dict[str, Any]:
        """One scene as /api/map lists it, also if it is beyond that list."""
        if collection.scenes.find(number) is None:
            raise HTTPException(404, "The collection has no such scene.")
        return mapped_scene_record(collection.atlas.find(number))

    @api.post("/map/scenes")
    async def scenes_picture(form: forms.MapFrame) -> dict[str, Any]:
        """A `picture` of the scenes in a frame, as a data URL, with `notes` on what it lacks."""

        def draw() -> dict[str, Any]:
            picture = draw_scenes(collection.scenes, frame(form), stack(form))
            if ground := imported(form):
                picture.image.alpha_composite(draw_footprints(frame(form), ground))
            return _picture_record(picture, _SCENE_ENCODING)

        return await service.in_turn(draw)

    @api.post("/map/layer")
    async def layer_picture(form: forms.MapLayer) -> dict[str, Any]:
        """A `picture` to lay on that: the scores of a `search`, or the tiles that a `review` has found."""

        def make_layers() -> list[TileLayer]:
            if form.search is not None:
                return [heat_layer(service.search(form.search))]
            if form.review is not None:
                with reviewing(workspace, form.review) as state:
                    return review_layers(members_of(workspace, state, form.factor, form.word))
            raise PliantError("A layer needs a search or a review.")

        def draw() -> dict[str, Any]:
            if form.review is not None and collection.review(form.review).question.unit != ITEM:
                with reviewing(workspace, form.review) as state:
                    parts = draw_parts(frame(form), stack(form), workspace, state, form.factor, form.word)
                return _picture_record(parts, _LAYER_ENCODING)
            subject = form.model_dump_json(include={"search", "review", "factor", "word"})
            own = layers.get_or_make((subject, collection.browser.status()["version"]), make_layers)
            picture, *above = (draw_layer(collection.scenes, frame(form), stack(form), layer) for layer in own)
            for other in above:
                picture.image.alpha_composite(other.image)
            if ground := imported(form):
                for layer in own:
                    picture.image.alpha_composite(colour_footprints(frame(form), ground, *layer))
            return _picture_record(picture, _LAYER_ENCODING)

        return await service.in_turn(draw)

    @api.post("/map/results")
    async def results(form: forms.ReviewClass) -> dict[str, Any]:
        """Some `items`, evenly spread, that show where a review has found a class; or if nowhere, where it looks."""

        def sample() -> list[dict[str, Any]]:
            with reviewing(workspace, form.review) as state:
                numbers = items_with_results(workspace, state, form.factor, form.word)
            spread = numbers[:: math.ceil(len(numbers) / _SAMPLED_RESULTS)]
            return [item_record(collection.browser.item(number)) for number in spread.tolist()]

        return {"items": await service.in_turn(sample)}

    @api.post("/map/dates")
    def shown_dates(form: forms.MapScenes) -> dict[str, Any]:
        """The `dates` of the scenes and of the imported vectors that pass a filter of dates."""
        dates = {mapped.stored.scene.date or "" for mapped in stack(form)}
        if ground := imported(form):
            dates.update(ground.footprints.dates.tolist())
        return {"dates": sorted(dates - {""})}

    @api.post("/map/tile")
    def tile(form: forms.MapPoint) -> dict[str, Any]:
        """The imported vector at a point, or else the tile best centred on it in the topmost scene that has one."""
        x, y = form.point
        if form.review is not None and (review := collection.review(form.review)).question.unit == CELL:
            with reviewing(workspace, review.name) as state:
                keys = cells_along(state, form, [form.point], 0)
            for proposal in review.proposals(keys):
                return item_record(proposal.item)
        ground = None if form.scene else imported(form)  # a scene that is chosen lies on top
        if ground and (item := ground.item_at(x, y, form.reach)) is not None:
            return item_record(collection.browser.item(item))
        for mapped in stack(form):
            pixel = (x, y) if form.pixels else mapped.pixel_at(x, y)
            key = None if pixel is None else collection.scenes.tile_at(mapped.stored, *map(math.floor, pixel))
            if key is not None:
                return item_record(collection.browser.items([key])[0])
        raise HTTPException(404, "No tile covers that spot.")

    return api


def _picture_record(picture: MapPicture, encoding: dict[str, Any]) -> dict[str, Any]:
    file = io.BytesIO()
    picture.image.save(file, **encoding)
    data = base64.b64encode(file.getvalue()).decode()
    return {"picture": f"data:image/{encoding['format']};base64,{data}", "notes": picture.notes}
