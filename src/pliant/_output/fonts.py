"""DejaVu Sans, which matplotlib ships. It is found without importing matplotlib, which is slow."""

from functools import cache
from importlib.metadata import distribution

from PIL import ImageFont


@cache
def font(size: int, *, bold: bool = False) -> ImageFont.FreeTypeFont:
    """Return the font at a size in pixels."""
    file_name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    path = distribution("matplotlib").locate_file(f"matplotlib/mpl-data/fonts/ttf/{file_name}")
    return ImageFont.truetype(str(path), size)
