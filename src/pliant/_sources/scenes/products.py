"""Sentinel-2 and Landsat products, which have a file for each band. The red band's file stands for the whole."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pliant._sources.scenes.headers import is_mapped_band

_BAND = re.compile(r"(?P<before>|.*[_.-])B(?P<band>\d\d?|8A)(?P<after>(_\d\dm)?\.(tiff?|jp2))", re.IGNORECASE)
_LANDSAT = re.compile(r"L[COTEM]0?(?P<mission>[4-9])(_L\w{3}_\d{6}_\d{8}_\d{8}_\d\d_\w\w|\d{13}\w{5})_")
_SENTINEL_LAYER = r"(B\d\d|B8A|TCI|SCL|AOT|WVP|PVI|visual)(_\d\dm)?\.\w+"
_RESOLUTIONS = ("R10m", "R20m", "R60m")


@dataclass(frozen=True)
class Product:
    sensor: str  # sentinel-2, landsat, or unknown where only the bands' numbers are there to go by
    bands: dict[str, str]  # by number, without leading zeros
    colours: tuple[str, ...]  # the numbers of red, green and blue
    quality: tuple[str, str] | None  # a file that marks clouds, and its scheme
    others: frozenset[str]  # the files that are part of it, and not to be indexed by themselves

    @property
    def lead(self) -> str:
        return self.bands[self.colours[0]]

    @property
    def files(self) -> list[str]:
        """Those that decide its usual look, beside the lead."""
        return [self.bands[number] for number in self.colours[1:]] + ([self.quality[0]] if self.quality else [])


def products(folder: Path, names: Sequence[str]) -> list[Product]:
    sets: dict[tuple[str, str], dict[str, str]] = {}
    for name in names:
        if match := _BAND.fullmatch(name):
            sets.setdefault((match["before"], match["after"]), {})[band_number(match["band"])] = name
    found: list[Product] = []
    for (before, _), bands in sorted(sets.items()):  # the finest resolution first
        landsat = _LANDSAT.match(before)
        colours = ("3", "2", "1") if landsat and landsat["mission"] < "8" else ("4", "3", "2")
        if not all(number in bands for number in colours) or not is_mapped_band(folder / (lead := bands[colours[0]])):
            continue
        if landsat:
            parts = {name for name in names if name.startswith(landsat[0])}
            quality = next(((name, "landsat") for name in parts if "_QA_PIXEL." in name.upper()), None)
        else:
            parts = {*bands.values(), *_matching(names, before, _SENTINEL_LAYER)}
            quality = classification(folder, before, names)
        sensor = "landsat" if landsat else "sentinel-2" if "b04" in lead[len(before) :].lower() else "unknown"
        if not any(lead in earlier.others for earlier in found):
            found.append(Product(sensor, bands, colours, quality, frozenset(parts - {lead})))
    return found


def product_of(path: Path) -> Product | None:
    """The product that this file is a band of."""
    if not (match := _BAND.fullmatch(path.name)):
        return None
    start = landsat[0] if (landsat := _LANDSAT.match(path.name)) else match["before"]
    names = sorted(name for name in os.listdir(path.parent) if name.startswith(start))  # noqa: PTH208
    return next((product for product in products(path.parent, names) if path.name in product.bands.values()), None)


def true_colour_quality(path: Path) -> tuple[str, str] | None:
    """The scene classification beside Sentinel-2's ready-made picture."""
    match = re.fullmatch(r"(|.*_)(TCI|visual)(_\d\dm)?\.\w+", path.name)
    return classification(path.parent, match[1], os.listdir(path.parent)) if match else None  # noqa: PTH208


def classification(folder: Path, before: str, names: Sequence[str]) -> tuple[str, str] | None:
    pattern = r"SCL(_\d\dm)?\.(tiff?|jp2)"
    found = _matching(names, before, pattern)
    for resolution in _RESOLUTIONS[1:] if folder.name in _RESOLUTIONS else ():
        if (beside := folder.parent / resolution).is_dir():
            found += [f"../{resolution}/{name}" for name in _matching(os.listdir(beside), before, pattern)]  # noqa: PTH208
    return (found[0], "sentinel-2") if found else None


def is_redundant(folder: Path) -> bool:
    """Whether a folder of a .SAFE product holds only masks, previews, or coarser copies."""
    if folder.name in _RESOLUTIONS:
        return any((folder.parent / finer).is_dir() for finer in _RESOLUTIONS[: _RESOLUTIONS.index(folder.name)])
    return folder.name != "IMG_DATA" and any(part.upper().endswith(".SAFE") for part in folder.parts)


def calibration(product: Product, path: Path) -> tuple[float, float]:
    """The scale and offset that the product's name implies, for files that declare none.

    Since baseline 04.00, ESA adds 1000 to every value. It is taken off, so that older products compare.
    """
    if product.sensor == "landsat":
        return (2.75e-5, -0.2) if re.search(r"_02_\w\w_SR_", path.name) else (1, 0)
    baseline = re.findall(r"_MSIL\w\w_\d{8}T\d{6}_N(\d{4})_", str(path))
    return 1, -1000 if baseline and baseline[-1] >= "0400" else 0


def band_number(name: str) -> str:
    return name.upper().removeprefix("B").lstrip("0")


def _matching(names: Sequence[str], before: str, pattern: str) -> list[str]:
    return sorted(
        name for name in names if name.startswith(before) and re.fullmatch(pattern, name[len(before) :], re.I)
    )
