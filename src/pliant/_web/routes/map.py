"""The routes of the map: where the scenes lie, and pictures of any frame."""

import base64
import io
import math
from dataclasses import asdict
from typing import Any

from fastapi import APIRouter
from starlette.exceptions import HTTPException

from pliant._base.cache import SharedCache
from pliant._base.errors import PliantError
from pliant._collection.atlas import MappedScene
from pliant._output.map_frames import Frame
from pliant._output.map_pictures import MapPicture, TileLayer, draw_layer, draw_scenes, heat_layer, review_layer
from pliant._web import forms
from pliant._web.records import item_record, mapped_scene_record
from pliant._web.service import Service

_CACHED_LAYERS = 4  # so that moving the map does not search again
_SCENE_ENCODING: dict[str, Any] = {"format": "webp", "quality": 85, "method": 0}
_LAYER_ENCODING: dict[str, Any] = {"format": "png", "compress_level": 1}


def map_routes(service: Service) -> APIRouter:
    api = APIRouter(prefix="/map")
    core = service.core
    layers = SharedCache[tuple[str, str], TileLayer](_CACHED_LAYERS)

    def stack(form: forms.MapScenes) -> list[MappedScene]:
        if not form.pixels:
            return core.atlas.stack(form.scene, form.dates)
        if form.scene is None:
            raise PliantError("A view in pixels needs a scene.")
        return [core.atlas.find(form.scene)]

    def frame(form: forms.MapFrame) -> Frame:
        left, top, right, bottom = form.box
        return Frame(left, top, right, bottom, form.width, form.height, in_pixels=form.pixels)

    @api.get("")
    async def layout() -> dict[str, Any]:
        """The first 5,000 `scenes`, each with its `outline` if it has a place on the map, and any `basemap`."""
        scenes, meridian, has_more = await service.in_turn(core.atlas.layout)
        basemap = None if service.basemap is None else asdict(service.basemap)
        records = [mapped_scene_record(mapped) for mapped in scenes]
        return {"scenes": records, "has_more": has_more, "meridian": meridian, "basemap": basemap}

    @api.post("/scenes")
    async def scenes_picture(form: forms.MapFrame) -> dict[str, Any]:
        """A `picture` of the scenes in a frame, as a data URL, with `notes` on what it lacks."""

        def draw() -> dict[str, Any]:
            return _picture_record(draw_scenes(core.scenes, frame(form), stack(form)), _SCENE_ENCODING)

        return await service.in_turn(draw)

    @api.post("/layer")
    async def layer_picture(form: forms.MapLayer) -> dict[str, Any]:
        """A `picture` to lay on that: the scores of a `search`, or the tiles that a `review` has found."""

        def make_layer() -> TileLayer:
            if form.search is not None:
                return heat_layer(service.search(form.search))
            if form.review is not None:
                return review_layer(core.reviews.members(form.review, form.factor, form.word))
            raise PliantError("A layer needs a search or a review.")

        def draw() -> dict[str, Any]:
            subject = form.model_dump_json(include={"search", "review", "factor", "word"})
            layer = layers.get_or_make((subject, core.status()["version"]), make_layer)
            return _picture_record(draw_layer(core.scenes, frame(form), stack(form), layer), _LAYER_ENCODING)

        return await service.in_turn(draw)

    @api.post("/tile")
    def tile(form: forms.MapPoint) -> dict[str, Any]:
        """The tile that is best centred on a point, in the topmost scene that has one there."""
        x, y = form.point
        for mapped in stack(form):
            pixel = (x, y) if form.pixels else mapped.pixel_at(x, y)
            key = None if pixel is None else core.scenes.tile_at(mapped.stored, *map(math.floor, pixel))
            if key is not None:
                return item_record(core.items([key])[0])
        raise HTTPException(404, "No tile covers that spot.")

    return api


def _picture_record(picture: MapPicture, encoding: dict[str, Any]) -> dict[str, Any]:
    file = io.BytesIO()
    picture.image.save(file, **encoding)
    data = base64.b64encode(file.getvalue()).decode()
    return {"picture": f"data:image/{encoding['format']};base64,{data}", "notes": picture.notes}
