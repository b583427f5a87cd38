"""Items as thumbnails or as a plan of their footprints. The pictures are part of the HTML, so a saved page has them."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from markupsafe import Markup
from PIL import Image, ImageDraw

from pliant._base.scene import Picture
from pliant._base.vectors import Floats
from pliant._io import markup
from pliant._io.pictures import thumbnail, warning_of_missing
from pliant._store.reader import Item

MAX_THUMBNAILS = 48

_SIDE = 128  # pixels
_JPEG_QUALITY = 80
_MAX_DETAIL = 80  # characters
_DOT_RADIUS = 2  # pixels, of a footprint that would be too small to see
_MIN_EXTENT = 1e-6  # degrees


def thumbnail_grid(items: Sequence[Item], captions: Sequence[str], *, names_missing: bool = True) -> Markup:
    """Return a card for each item, with its labels. One from a search for change shows both of its dates.

    With `names_missing`, a line follows with the path of any file that cannot be found.
    """
    cards = []
    for item, caption in zip(items, captions, strict=True):
        dated = [item.earlier, item] if item.earlier else [item]
        facts = [*item.labels.values(), " → ".join(one.date for one in dated if one.date)]
        detail = " · ".join(dict.fromkeys(filter(None, facts)))
        detail = detail if len(detail) <= _MAX_DETAIL else detail[:_MAX_DETAIL] + "…"
        cards.append({"pictures": [_thumbnail_url(one.picture) for one in dated], "caption": caption, "detail": detail})
    grid = markup.render("thumbnails.html", cards=cards, side=_SIDE)
    warning = warning_of_missing(item.picture for item in items) if names_missing else None
    return grid + markup.paragraphs([warning], faint=True)


def _thumbnail_url(picture: Picture | None) -> str | None:
    image = thumbnail(picture, _SIDE)
    return None if image is None else data_url(image, "jpeg")


def data_url(image: Image.Image, file_format: str) -> str:
    data = io.BytesIO()
    image.save(data, file_format, quality=_JPEG_QUALITY)
    return f"data:image/{file_format};base64," + base64.b64encode(data.getvalue()).decode()


def footprint_plan(corners: Floats, colours: Sequence[str], side: int) -> tuple[str, list[float]]:
    """Return a picture of footprints (n, 4, 2) with north up, as a data URL; and its west, south, east and north."""
    points = corners.copy()
    first_longitude = points[0, 0, 0]
    points[..., 0] = first_longitude + (points[..., 0] - first_longitude + 180) % 360 - 180  # across the antimeridian
    (west, south), (east, north) = points.min(axis=(0, 1)), points.max(axis=(0, 1))
    pixels = (points - [west, north]) * [np.cos(np.radians((south + north) / 2)), -1]
    pixels = _DOT_RADIUS + pixels * side / max(pixels.max(), _MIN_EXTENT)

    width, height = np.ceil(pixels.max(axis=(0, 1))).astype(int) + _DOT_RADIUS + 1
    image = Image.new("RGB", (width, height), "white")
    draw = ImageDraw.Draw(image)
    for outline, colour in zip(pixels, colours, strict=True):
        if np.ptp(outline, axis=0).max() < _DOT_RADIUS:
            draw.circle(tuple(outline[0]), _DOT_RADIUS, colour)
        else:
            draw.polygon(outline.ravel().tolist(), colour)
    return data_url(image, "png"), [west, south, east, north]
