"""A picture of searches: for each a heading, its examples, and its hits."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageDraw

from pliant._base.errors import PliantError
from pliant._base.files import writing
from pliant._base.scene import Picture
from pliant._base.text import printable
from pliant._output.fonts import font
from pliant._search.hits import Hits
from pliant._sources.pictures import thumbnail

MAX_HITS = 200

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
_SIDE, _GAP, _CAPTION, _HEADING, _APART = 160, 12, 38, 34, 24
_INK, _FAINT, _PLATE, _ACCENT = "#1c2330", "#667085", "#eef0f4", "#2f6fed"


@dataclass(frozen=True)
class Tile:
    picture: Picture | None
    caption: str
    name: str


@dataclass(frozen=True)
class Strip:
    heading: str
    examples: Sequence[Tile]
    hits: Sequence[Tile]


def hit_tiles(hits: Hits) -> list[Tile]:
    ranked = enumerate(zip(hits._items[:MAX_HITS], hits.scores, strict=False), 1)
    return [Tile(item.picture, f"{rank}.  {score:.3f}", item.id) for rank, (item, score) in ranked]


def sheet_format(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise PliantError(f"A contact sheet is a picture: end {path} in .png, .jpg or .webp.")
    return _FORMATS[path.suffix.lower()]


def write_contact_sheet(path: Path, strips: Sequence[Strip], columns: int = 5) -> None:
    with writing(path) as file:
        file.write(sheet_bytes(strips, sheet_format(path), columns))


def sheet_bytes(strips: Sequence[Strip], kind: str, columns: int = 5) -> bytes:
    """Examples stand in a column on the left, and the hits beside them."""
    if max(len(strip.hits) for strip in strips) > 6 * columns:
        columns *= 2
    left = _GAP + (_SIDE + _GAP + _APART) * any(strip.examples for strip in strips)
    depths = [max(-(-len(strip.hits) // columns), len(strip.examples[:20]), 1) for strip in strips]
    pitch = _SIDE + _CAPTION + _GAP
    size = (left + columns * (_SIDE + _GAP), _GAP + sum(_HEADING + depth * pitch for depth in depths))
    sheet, top = Image.new("RGB", size, "white"), _GAP
    for strip, depth in zip(strips, depths, strict=True):
        _write(sheet, (_GAP, top + 2), strip.heading, size[0] - 2 * _GAP, 17, _INK, keep_end=False)
        top += _HEADING
        for row, tile in enumerate(strip.examples[:depth]):
            _draw(sheet, tile, _GAP, top + row * pitch, _ACCENT)
        for rank, tile in enumerate(strip.hits):
            _draw(sheet, tile, left + rank % columns * (_SIDE + _GAP), top + rank // columns * pitch, _INK)
        top += depth * pitch
    data = io.BytesIO()
    sheet.save(data, kind, quality=85)
    return data.getvalue()


def _draw(sheet: Image.Image, tile: Tile, x: int, y: int, colour: str) -> None:
    draw = ImageDraw.Draw(sheet)
    draw.rectangle((x, y, x + _SIDE - 1, y + _SIDE - 1), _PLATE)
    if picture := thumbnail(tile.picture, _SIDE):
        sheet.paste(picture, (x + (_SIDE - picture.width) // 2, y + (_SIDE - picture.height) // 2))
    else:
        draw.text((x + _SIDE / 2, y + _SIDE / 2), "no image", _FAINT, font(13), anchor="mm")
    if colour == _ACCENT:
        draw.rectangle((x - 3, y - 3, x + _SIDE + 2, y + _SIDE + 2), outline=colour, width=3)
    _write(sheet, (x, y + _SIDE + 5), tile.caption, _SIDE, 13, colour)
    _write(sheet, (x, y + _SIDE + 22), tile.name, _SIDE, 11, _FAINT)


def _write(
    sheet: Image.Image,
    at: tuple[int, int],
    text: str,
    width: int,
    size: int,
    colour: str,
    keep_end: bool = True,
) -> None:
    """One line, shortened to fit. The end of a path says more than its start."""
    face = font(size, bold=size > 11)
    text = printable(text)
    while face.getlength(text) > width:
        text = "…" + text[2:][-200:] if keep_end else text[:-2][:400] + "…"
    ImageDraw.Draw(sheet).text(at, text, colour, face)
