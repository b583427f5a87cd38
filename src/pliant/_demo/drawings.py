"""A small colour × object sample: symbols of DejaVu Sans, varied in size, angle, shade and background."""

import random
from pathlib import Path

from PIL import Image, ImageDraw

from pliant._base.files import writing
from pliant._output.fonts import font
from pliant._output.tables import csv_text

COLOURS = {"red": (215, 35, 40), "green": (35, 150, 60), "blue": (35, 85, 215), "yellow": (240, 200, 10)}
OBJECTS = {"star": "★", "heart": "♥", "airplane": "✈", "telephone": "☎", "scissors": "✂", "snowflake": "❄"}

_SIDE = 224


def draw_sample(folder: Path, each: int = 6, seed: int = 0) -> tuple[Path, Path]:
    """Write `images/` and `labels.csv` under `folder`, the same every time, and return those two."""
    chance, rows = random.Random(seed), []
    for thing, symbol in OBJECTS.items():
        for colour, rgb in COLOURS.items():
            for number in range(1, each + 1):
                rows.append([f"{colour}-{thing}-{number}.png", colour, thing])
                with writing(folder / "images" / rows[-1][0]) as file:
                    _drawing(symbol, rgb, chance).save(file, "PNG")
    with writing(folder / "labels.csv") as file:
        file.write(csv_text(["image", "colour", "object"], rows).encode())
    return folder / "images", folder / "labels.csv"


def _drawing(symbol: str, rgb: tuple[int, int, int], chance: random.Random) -> Image.Image:
    stencil = Image.new("L", (600, 600))
    ImageDraw.Draw(stencil).text((300, 300), symbol, 255, font(360), anchor="mm")
    stencil = stencil.rotate(chance.uniform(-25, 25), Image.Resampling.BICUBIC)
    stencil = stencil.crop(stencil.getbbox())
    stencil.thumbnail((chance.randint(125, 195),) * 2, Image.Resampling.LANCZOS)
    grey = chance.randint(222, 248)
    picture = Image.new("RGB", (_SIDE, _SIDE), tuple(grey + chance.randint(-6, 6) for _ in range(3)))
    corner = tuple(chance.randint(8, _SIDE - 8 - length) for length in stencil.size)
    shade = tuple(min(255, max(0, level + chance.randint(-15, 15))) for level in rgb)
    picture.paste(shade, (corner[0], corner[1]), stencil)
    return picture
