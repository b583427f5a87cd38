"""Answering a request with a picture."""

from pathlib import Path
from typing import Annotated

from fastapi import Query
from starlette.responses import FileResponse, Response

from pliant._web.static_files import MEDIA_TYPES

STATIC = Path(__file__).with_name("static")

Side = Annotated[int, Query(ge=16, le=2048, description="The longer side, in pixels.")]

_CACHE_HEADERS = {"Cache-Control": "private, max-age=300"}


def picture_response(jpeg: bytes | None) -> Response:
    """Return a JPEG, or for None the placeholder for a missing image."""
    if jpeg is None:
        return FileResponse(STATIC / "missing.svg", media_type=MEDIA_TYPES[".svg"])
    return Response(jpeg, media_type="image/jpeg", headers=_CACHE_HEADERS)
