"""A contact sheet: a picture of searches, each with a heading, its examples and its hits."""

import io
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from pliant._base.errors import PliantError
from pliant._base.files import writing
from pliant._base.scene import Picture, is_file
from pliant._base.text import printable
from pliant._io.pictures import thumbnail, warning_of_missing, why_unreadable
from pliant._search.hits import Hits
from pliant._store.reader import Item


@cache
def font(size: int, *, bold: bool = False) -> ImageFont.FreeTypeFont:
    """Return the font at a size in pixels."""
    file_name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    path = distribution("matplotlib").locate_file(f"matplotlib/mpl-data/fonts/ttf/{file_name}")
    return ImageFont.truetype(str(path), size)


# A contact sheet: a picture of searches, each with a heading, its examples and its hits

MAX_HITS = 200
MAX_EXAMPLES = 20

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
_QUALITY = 85
_MAX_ROWS = 6  # with more rows of hits than this, the sheet gets twice the columns
_MAX_CAPTION_LINES = 5  # which hold about nine tags
_MAX_TEXT_LENGTH = 400  # characters; no more can fit, and measuring more is slow

# In pixels.
_TILE_SIDE = 160
_GAP = 12
_EXAMPLE_GAP = 24  # between the examples and the hits, on top of the usual gap
_HEADING_HEIGHT = 34
_CAPTION_HEIGHT = 38  # with one line, and the name below it
_CAPTION_SIZE = 13
_LINE_PITCH = 17
_OUTLINE_WIDTH = 3
_COLUMN_PITCH = _TILE_SIDE + _GAP
_PAIR_GAP = 3
_PAIR_PITCH = 2 * _COLUMN_PITCH + _PAIR_GAP
_ROW_PITCH = _TILE_SIDE + _CAPTION_HEIGHT + _GAP

_INK = "#1c2330"
_FAINT_INK = "#667085"
_BACKDROP = "#eef0f4"
_ACCENT = "#2f6fed"

_log = logging.getLogger("pliant")


@dataclass(frozen=True)
class Tile:
    picture: Picture | None
    caption: str
    name: str
    earlier: "Tile | None" = None  # stands on its left

    @classmethod
    def of(cls, item: Item, caption: str) -> "Tile":
        if item.earlier is None:
            return cls(item.picture, caption, item.id)
        earlier = cls(item.earlier.picture, caption, f"before: {item.earlier.date}")
        return cls(item.picture, f"after: {item.date}", item.id, earlier)


@dataclass(frozen=True)
class Strip:
    """One search on a sheet."""

    heading: str
    examples: Sequence[Tile]
    hits: Sequence[Tile]


def hit_tiles(hits: Hits) -> list[Tile]:
    """Return the first `MAX_HITS` hits as tiles, captioned with their rank and score."""
    scored = zip(hits.records[:MAX_HITS], hits.scores[:MAX_HITS], strict=True)
    return [Tile.of(item, f"{rank}.  {score:.3f}") for rank, (item, score) in enumerate(scored, 1)]


def _sheet_format(path: Path) -> str:
    """Return the Pillow format that a file's suffix asks for."""
    if path.suffix.lower() not in _FORMATS:
        raise PliantError(f"A contact sheet is a picture: end {path} in .png, .jpg or .webp.")
    return _FORMATS[path.suffix.lower()]


def sheet_outputs(path: Path) -> list[Path]:
    """Return the file that a sheet is written to, after checking its name."""
    _sheet_format(path)
    return [path]


def write_contact_sheet(path: Path, strips: Sequence[Strip], columns: int = 5) -> None:
    with writing(path) as file:
        file.write(sheet_bytes(strips, _sheet_format(path), columns))
    pictures = [tile.picture for strip in strips for tile in (*strip.examples, *strip.hits)]
    if warning := warning_of_missing(pictures):
        _log.warning("%s", warning)
    on_server = next((picture for picture in pictures if picture and not is_file(picture.location)), None)
    if on_server and (reason := why_unreadable(on_server)):
        _log.warning("The sheet lacks a picture, because %s.", reason)


def sheet_bytes(strips: Sequence[Strip], image_format: str, columns: int = 5) -> bytes:
    """Draw strips one below another. Examples stand in a column on the left, and the hits beside them."""
    pitch = _COLUMN_PITCH
    if any(tile.earlier for strip in strips for tile in strip.hits):
        pitch = _PAIR_PITCH
        columns = math.ceil(columns / 2)
    if max(len(strip.hits) for strip in strips) > _MAX_ROWS * columns:
        columns *= 2
    hits_left = _GAP
    if any(strip.examples for strip in strips):
        hits_left += _COLUMN_PITCH + _EXAMPLE_GAP
    row_counts = [_count_rows(strip, columns) for strip in strips]
    tiles = [tile for strip in strips for tile in (*strip.examples, *strip.hits)]
    captions = [shown.caption for tile in tiles for shown in (tile.earlier, tile) if shown]
    row_pitch = _ROW_PITCH + _LINE_PITCH * max((len(_caption_lines(text)) - 1 for text in captions), default=0)
    width = hits_left + columns * pitch
    height = _GAP + sum(_HEADING_HEIGHT + rows * row_pitch for rows in row_counts)

    sheet = Image.new("RGB", (width, height), "white")
    top = _GAP
    for strip, rows in zip(strips, row_counts, strict=True):
        _write_line(sheet, (_GAP, top + 2), strip.heading, width=width - 2 * _GAP, size=17, keep_end=False)
        top += _HEADING_HEIGHT
        for row, tile in enumerate(strip.examples[:rows]):
            _draw_tile(sheet, tile, _GAP, top + row * row_pitch, is_example=True)
        for rank, tile in enumerate(strip.hits):
            row, column = divmod(rank, columns)
            for place, shown in enumerate([tile.earlier, tile] if tile.earlier else [tile]):
                left = hits_left + column * pitch + place * (_TILE_SIDE + _PAIR_GAP)
                _draw_tile(sheet, shown, left, top + row * row_pitch, is_example=False)
        top += rows * row_pitch

    data = io.BytesIO()
    sheet.save(data, image_format, quality=_QUALITY)
    return data.getvalue()


def _count_rows(strip: Strip, columns: int) -> int:
    return max(math.ceil(len(strip.hits) / columns), min(len(strip.examples), MAX_EXAMPLES), 1)


def _draw_tile(sheet: Image.Image, tile: Tile, left: int, top: int, *, is_example: bool) -> None:
    draw = ImageDraw.Draw(sheet)
    right = left + _TILE_SIDE - 1
    bottom = top + _TILE_SIDE - 1
    draw.rectangle((left, top, right, bottom), _BACKDROP)

    picture = thumbnail(tile.picture, _TILE_SIDE)
    if picture is None:
        draw.text((left + _TILE_SIDE / 2, top + _TILE_SIDE / 2), "no image", _FAINT_INK, font(13), anchor="mm")
    else:
        sheet.paste(picture, (left + (_TILE_SIDE - picture.width) // 2, top + (_TILE_SIDE - picture.height) // 2))

    if is_example:
        frame = (left - _OUTLINE_WIDTH, top - _OUTLINE_WIDTH, right + _OUTLINE_WIDTH, bottom + _OUTLINE_WIDTH)
        draw.rectangle(frame, outline=_ACCENT, width=_OUTLINE_WIDTH)
    colour = _ACCENT if is_example else _INK
    top = bottom + 6
    for line in _caption_lines(tile.caption):
        _write_line(sheet, (left, top), line, width=_TILE_SIDE, size=_CAPTION_SIZE, colour=colour, keep_end=False)
        top += _LINE_PITCH
    _write_line(sheet, (left, top), tile.name, width=_TILE_SIDE, size=11, colour=_FAINT_INK, bold=False)


def _caption_lines(caption: str) -> list[str]:
    """Break a caption between words, so that it fits below a tile. The last line takes all that is left."""
    face = font(_CAPTION_SIZE, bold=True)
    first, *words = printable(caption[:_MAX_TEXT_LENGTH]).split(" ")
    lines = [first]
    for word in words:
        if len(lines) == _MAX_CAPTION_LINES or face.getlength(f"{lines[-1]} {word}") <= _TILE_SIDE:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def _write_line(
    sheet: Image.Image,
    corner: tuple[int, int],
    text: str,
    *,
    width: int,
    size: int,
    colour: str = _INK,
    bold: bool = True,
    keep_end: bool = True,
) -> None:
    """Write one line, shortened to fit. By default its end is kept, since that of a path says more than its start."""
    face = font(size, bold=bold)
    text = printable(text)
    while face.getlength(text) > width:
        if keep_end:  # noqa: SIM108 (two plain branches read better)
            text = "…" + text[2:][-_MAX_TEXT_LENGTH:]
        else:
            text = text[:-2][:_MAX_TEXT_LENGTH] + "…"
    ImageDraw.Draw(sheet).text(corner, text, colour, face)
