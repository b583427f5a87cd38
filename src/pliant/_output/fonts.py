"""DejaVu Sans, which matplotlib ships. Found without importing matplotlib, which is slow."""

from functools import cache
from importlib.metadata import distribution

from PIL import ImageFont


@cache
def font(size: int, *, bold: bool = False) -> ImageFont.FreeTypeFont:
    name = f"matplotlib/mpl-data/fonts/ttf/DejaVuSans{'-Bold' if bold else ''}.ttf"
    return ImageFont.truetype(str(distribution("matplotlib").locate_file(name)), size)
