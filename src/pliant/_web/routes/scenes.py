"""The routes for scenes: their list, their previews, their tiles, and heat maps of a search."""

from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query
from starlette.exceptions import HTTPException
from starlette.responses import Response

from pliant._base.errors import PliantError
from pliant._base.scene import Picture, Window
from pliant._output.previews import heat_map, jpeg
from pliant._output.score_maps import filtered_scores, score_grid
from pliant._sources.pictures import thumbnail
from pliant._store.scenes import StoredScene
from pliant._web import forms
from pliant._web.pictures import Side, picture_response
from pliant._web.records import mapped_scene_record, scene_record
from pliant._web.service import Service

Pixel = Annotated[int, Query(ge=0, le=2**31)]
SceneNumber = Annotated[int, Path(ge=0, le=2**62)]

_MAX_LISTED_SCENES = 1_000
_CACHED_PREVIEWS = 8
_HEAT_MAP_SIDE = 1024  # the most cells along a side


class _MissingSceneError(Exception):
    """A scene's file cannot be read. It is raised, and not returned, so that the failure is not cached."""


def scene_routes(service: Service) -> APIRouter:
    api = APIRouter()
    scenes = service.core.scenes

    def find(number: int) -> StoredScene:
        stored = scenes.find(number)
        if stored is None:
            raise HTTPException(404, "The collection has no such scene.")
        return stored

    @lru_cache(_CACHED_PREVIEWS)
    def draw_whole(picture: Picture, size: int, epoch: str) -> bytes:
        """Draw a whole scene, which takes seconds if it has no overviews. `epoch` is only a part of the key."""
        return _draw(picture, size)

    @api.get("/scenes", name="scenes")
    def list_scenes() -> list[dict[str, Any]]:
        """The first thousand scenes that have tiles."""
        return [scene_record(stored) for stored in scenes.tiled(_MAX_LISTED_SCENES)]

    @api.get("/scenes/{number}")
    def scene(number: SceneNumber) -> dict[str, Any]:
        """A scene's id, size, date and outline."""
        return mapped_scene_record(service.core.atlas.find(find(number).file))

    @api.get("/scenes/{number}/preview")
    def preview(
        number: SceneNumber, size: Side = 1024, column: Pixel = 0, row: Pixel = 0, width: Pixel = 0, height: Pixel = 0
    ) -> Response:
        """The scene as JPEG. With a width and a height, only that window of it."""
        stored = find(number)
        window = Window(column, row, width, height) if width and height else stored.scene.whole
        if column + window.width > stored.scene.width or row + window.height > stored.scene.height:
            raise PliantError("That window is not inside the scene.")
        as_stored = replace(stored.scene, look=replace(stored.scene.look, mirrored=False))  # as windows count rows
        picture = Picture(stored.picture.location, as_stored, window)
        try:
            if window == stored.scene.whole:
                return picture_response(draw_whole(picture, size, scenes.epoch()))
            return picture_response(_draw(picture, size))
        except _MissingSceneError:
            return picture_response(None)

    @api.get("/scenes/{number}/tile")
    def tile(number: SceneNumber, column: Pixel, row: Pixel) -> dict[str, str]:
        """The id of the tile that is best centred on a pixel."""
        key = scenes.tile_at(find(number), column, row)
        if key is None:
            raise HTTPException(404, "No tile covers that spot. It may have too few valid pixels.")
        return {"id": key}

    @api.post("/scenes/{number}/heat")
    async def heat(number: SceneNumber, form: forms.Search) -> Response:
        """A search's scores over the scene, as a PNG to lay on its preview."""

        def draw() -> bytes:
            stored = find(number)
            hits = service.search(form)
            best_score = float(hits.scores[0]) if len(hits) else None
            return heat_map(score_grid(scenes, filtered_scores(hits), stored, _HEAT_MAP_SIDE), best_score)

        return Response(await service.in_turn(draw), media_type="image/png")

    return api


def _draw(picture: Picture, size: int) -> bytes:
    image = thumbnail(picture, size, enlarge=False)
    if image is None:
        raise _MissingSceneError
    return jpeg(image)
