"""Serving the page's own files."""

from pathlib import PurePath
from typing import Any

from starlette.responses import Response
from starlette.staticfiles import StaticFiles

# Python would ask the system, and on Windows the registry may call a script plain text, which no browser then runs.
MEDIA_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".png": "image/png",
    ".svg": "image/svg+xml",
}


class PageFiles(StaticFiles):
    """Static files whose media types do not depend on the system's settings."""

    def file_response(self, full_path: Any, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(full_path, *arguments, **options)
        if media_type := MEDIA_TYPES.get(PurePath(full_path).suffix):
            response.headers["content-type"] = media_type
        return response
