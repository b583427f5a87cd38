"""The labelled collections that edits are measured on. Those that need embedding are kept in Pliant's cache.

Settings and the shipped calibration come from `development` alone: apparel's `val` rows, drawings, mosaics of
other classes than the aerial form's, and probes of its own. The aerial form and the probes are tests.
"""

import csv
import itertools
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from PIL import Image

import pliant
from benchmarks.common import data
from benchmarks.phrases import PHRASES, write_probes
from pliant._base.files import cache_folder
from pliant._demo.drawings import draw_sample

Classes = Mapping[str, str]  # folders, and their words

BUILT = {"harbor": "harbor", "runway": "runway", "parkinglot": "parking lot", "storagetanks": "storage tanks"}
BUILT |= {"denseresidential": "dense housing", "freeway": "freeway"}
NATURAL = {"forest": "forest", "agricultural": "farmland", "beach": "beach", "chaparral": "scrubland"}
NATURAL |= {"river": "river", "golfcourse": "golf course"}

_TOWN = {"airplane": "airplanes", "buildings": "large buildings", "overpass": "overpass"}
_TOWN |= {"mobilehomepark": "mobile home park", "intersection": "intersection"}
_LEISURE = {
    "baseballdiamond": "baseball diamond",
    "tenniscourt": "tennis court",
    "sparseresidential": "house with garden",
}
_SETTLED = {"Industrial": "industrial area", "Residential": "residential area", "Highway": "highway"}
_OPEN = {"Forest": "forest", "River": "river", "SeaLake": "sea", "AnnualCrop": "crops", "Pasture": "pasture"}


def stored(name: str, work: Path) -> pliant.Collection:
    """apparel, ucm or eurosat, from their stored vectors."""
    collection = pliant.Collection.create(work / f"{name}.pliant")
    collection.import_file(data(name) / "vectors.npy", ids=data(name) / "labels.csv")
    return collection


def aerial() -> pliant.Collection:
    return _kept("aerial", lambda folder: _mosaics(folder, data("ucm/images"), BUILT, NATURAL, 0))


def development(work: Path) -> list[pliant.Collection]:
    return [
        *(stored(name, work) for name in ("apparel", "ucm", "eurosat")),
        _kept("town-mosaics", lambda folder: _mosaics(folder, data("ucm/images"), _TOWN, _LEISURE, 1)),
        _kept("eurosat-mosaics", lambda folder: _mosaics(folder, data("eurosat/images"), _SETTLED, _OPEN, 1)),
        _kept("drawings", lambda folder: draw_sample(folder, 8, 1)),
    ]


def development_probes(collections: list[pliant.Collection], work: Path) -> list[Path | None]:
    return [write_probes(c, work) if c.path.stem in PHRASES else None for c in collections]


def _kept(name: str, make: Callable[[Path], object]) -> pliant.Collection:
    folder = cache_folder() / "benchmark-sets" / name
    if not (folder / "done").exists():
        shutil.rmtree(folder, ignore_errors=True)
        make(folder)
        pliant.Collection.create(folder / f"{name}.pliant").index(folder / "images", labels=folder / "labels.csv")
        (folder / "done").touch()
    return pliant.Collection.open(folder / f"{name}.pliant")


def _mosaics(folder: Path, images: Path, left: Classes, right: Classes, seed: int) -> None:
    """The middle halves of two images side by side, turned at random: 16 a combination, and no image twice."""
    rng, rows = np.random.default_rng(seed), [("image", "built", "natural")]
    pools = {name: iter(rng.permutation(sorted((images / name).glob("*.jpg")))) for name in [*left, *right]}
    (folder / "images").mkdir(parents=True)
    for first, second, number in itertools.product(left, right, range(16)):
        tile = Image.new("RGB", (256, 256))
        for across, name in ((0, first), (128, second)):
            whole = Image.open(next(pools[name])).convert("RGB").resize((256, 256), Image.Resampling.BICUBIC)
            tile.paste(whole.crop((64, 0, 192, 256)), (across, 0))
        rows.append((f"{first}-{second}-{number}.png", left[first], right[second]))
        tile.rotate(90 * int(rng.integers(4))).save(folder / "images" / rows[-1][0])
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
