"""Synthetic two-date mosaics of UC Merced and EuroSAT, in which it is known what has changed.

No cell shows the same image at both dates: unchanged ground gets another image of its class. Every image of the later
date is shifted in brightness and colour. The even-numbered images of each class are for tuning, and the rest for tests.
"""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import rasterio
from PIL import Image
from rasterio.vrt import WarpedVRT

import pliant
from benchmarks.common import data, read_csv
from pliant._base.files import cache_folder
from pliant._base.vectors import Floats, Ints

SETS = ("ucm", "eurosat")
BEFORE, AFTER = "2020-06-01", "2024-06-01"
COLUMNS, ROWS = 20, 15
CELL_SIDE = 224  # pixels, of a metre each

_GAINS = (1.18, 1.10, 0.92)  # of red, green and blue at the later date
_HAZE = 10  # grey levels that are added to it
_BRIGHTNESS_SPREAD = 0.08  # from one of its images to the next

# How many cells there are of each kind. X changes into Y, and ? is any other class. The rest keep some other class.
_KEPT_CELLS = {"YY": 34, "XX": 30}
_OTHER_CHANGES = {"?Y": 8, "X?": 8, "YX": 4, "??": 16}
_IMAGES_OF_A_CLASS = 50  # in either half of UC Merced
_CELL_DEGREES = 0.002
_UTM = "EPSG:32631"
_OTHER_CRS = "EPSG:3035"  # Europe's equal-area grid, which is turned by five degrees here
_ORIGIN = rasterio.Affine(1, 0, 500_000, 0, -1, 5_700_000)

_WORDS = {
    "agricultural": "farmland",
    "baseballdiamond": "baseball diamond",
    "denseresidential": "dense residential",
    "golfcourse": "golf course",
    "mediumresidential": "medium residential",
    "mobilehomepark": "mobile home park",
    "parkinglot": "parking lot",
    "sparseresidential": "sparse residential",
    "storagetanks": "storage tanks",
    "tenniscourt": "tennis court",
    "AnnualCrop": "annual crop",
    "HerbaceousVegetation": "herbaceous vegetation",
    "PermanentCrop": "permanent crop",
    "SeaLake": "sea or lake",
}


@dataclass(frozen=True)
class Pool:
    """A data set's images, with their classes (n,) and their vectors (n, d) as they look at each date."""

    files: list[Path]
    classes: Ints
    words: list[str]
    earlier: Floats
    later: Floats

    @classmethod
    def of(cls, name: str) -> "Pool":
        rows = read_csv(data(f"{name}/labels.csv"))
        files = [data(f"{name}/images") / row["image"] for row in rows]
        names, classes = np.unique([row["class"] for row in rows], return_inverse=True)
        words = [_WORDS.get(name, name.lower()) for name in names.tolist()]
        return cls(files, classes, words, np.load(data(f"{name}/vectors.npy")), _later_vectors(name, files))


@dataclass(frozen=True)
class Mosaic:
    """The images (cells,) of a pool that lie in each cell at each date, row by row, and the change to find."""

    pool: Pool
    earlier: Ints
    later: Ints
    old_class: int
    new_class: int

    @classmethod
    def draw(cls, pool: Pool, seed: int, *, for_tuning: bool, wanted: int = 8, other_changes: float = 1) -> "Mosaic":
        """`wanted` cells go from X to Y. `other_changes` scales the number of those that change in any other way."""
        counts = {"XY": wanted, **_KEPT_CELLS}
        counts |= {kind: round(count * other_changes) for kind, count in _OTHER_CHANGES.items()}
        counts["YY"] = min(counts["YY"], _IMAGES_OF_A_CLASS - wanted - counts["?Y"])
        counts["XX"] = min(counts["XX"], _IMAGES_OF_A_CLASS - wanted - counts["X?"])
        rng = np.random.default_rng([seed, for_tuning])
        old, new, *others = rng.permutation(len(pool.words)).tolist()
        pairs = [(other, other) for other in np.resize(others, COLUMNS * ROWS - sum(counts.values()))]
        for kind, count in counts.items():
            for _ in range(count):
                any_two = rng.choice(others, 2, replace=False)
                pairs.append(
                    tuple({"X": old, "Y": new, "?": one}[side] for side, one in zip(kind, any_two, strict=True))
                )
        classes = rng.permutation(pairs)  # (cells, 2)

        images = np.full_like(classes, -1)
        for number in range(len(pool.words)):
            own = np.flatnonzero(pool.classes == number)[int(not for_tuning) :: 2]
            earlier_cells, later_cells = (classes == number).T
            images[earlier_cells, 0] = rng.choice(own, np.count_nonzero(earlier_cells), replace=False)
            while np.any((images[later_cells, 1] < 0) | (images[later_cells, 1] == images[later_cells, 0])):
                images[later_cells, 1] = rng.choice(own, np.count_nonzero(later_cells), replace=False)
        return cls(pool, images[:, 0], images[:, 1], old, new)

    @property
    def words(self) -> dict[str, str]:
        return {"minus": self.pool.words[self.old_class], "plus": self.pool.words[self.new_class]}

    @property
    def is_wanted(self) -> np.ndarray:
        """(cells,) Whether a cell went from the old class to the new."""
        classes = self.pool.classes
        return (classes[self.earlier] == self.old_class) & (classes[self.later] == self.new_class)

    @property
    def has_changed(self) -> np.ndarray:
        return self.pool.classes[self.earlier] != self.pool.classes[self.later]

    def from_vectors(self, folder: Path) -> pliant.Collection:
        """Return a collection with a point for each cell and date, whose id is the date, a slash and the cell."""
        rows, columns = np.divmod(np.arange(COLUMNS * ROWS), COLUMNS)
        vectors = np.concatenate([self.pool.earlier[self.earlier], self.pool.later[self.later]]).astype(np.float32)
        table = {
            "id": [f"{date}/{cell}" for date in (BEFORE, AFTER) for cell in range(len(rows))],
            "date": np.repeat([BEFORE, AFTER], len(rows)),
            "lon": np.tile(columns, 2) * _CELL_DEGREES,
            "lat": np.tile(rows, 2) * _CELL_DEGREES,
            "vector": list(vectors),
        }
        collection = pliant.Collection.create(folder)
        pq.write_table(pa.table(table), folder / "cells.parquet")
        collection.import_file(folder / "cells.parquet")
        return collection

    def from_scenes(self, folder: Path) -> pliant.Collection:
        """Return a collection of two GeoTIFFs. The earlier is in another CRS, so no two tiles cover the same ground."""
        scenes = folder / "scenes"
        scenes.mkdir(parents=True)
        _write(scenes / f"{AFTER}.tif", [later_image(self.pool.files, number) for number in self.later])
        _write(folder / "upright.tif", [Image.open(self.pool.files[number]) for number in self.earlier])
        with rasterio.open(folder / "upright.tif") as upright, WarpedVRT(upright, crs=_OTHER_CRS) as turned:
            profile = {**turned.profile, "driver": "GTiff"}
            with rasterio.open(scenes / f"{BEFORE}.tif", "w", **profile) as file:
                file.write(turned.read())
        collection = pliant.Collection.create(folder / "c.pliant")
        collection.index(scenes, tile=CELL_SIDE)
        return collection


def cell_of(key: str) -> int:
    """Return the cell of an id of the later date, in either kind of collection."""
    if "#" not in key:
        return int(key.partition("/")[2])
    column, row, _ = map(int, key.partition("#")[2].split(","))
    return row // CELL_SIDE * COLUMNS + column // CELL_SIDE


def later_image(files: list[Path], number: int) -> Image.Image:
    brightness = 1 + _BRIGHTNESS_SPREAD * np.random.default_rng(number).uniform(-1, 1)
    values = np.asarray(Image.open(files[number]).convert("RGB")) * np.array(_GAINS) * brightness + _HAZE
    return Image.fromarray(values.clip(0, 255).astype(np.uint8))


def _later_vectors(name: str, files: list[Path]) -> Floats:
    """Embed the shifted images, which takes minutes, or read their vectors from Pliant's cache."""
    cached = cache_folder() / f"benchmark-change-{name}.npy"
    if not cached.exists():
        with tempfile.TemporaryDirectory() as work:
            paths = [Path(work, f"{number:05}.bmp") for number in range(len(files))]
            for number, path in enumerate(paths):
                later_image(files, number).save(path)
            collection = pliant.Collection.create(Path(work, ".c.pliant"))
            collection.index(work)
            np.save(cached, collection.vectors)
    return np.load(cached)


def _write(path: Path, images: list[Image.Image]) -> None:
    cells = np.array([image.resize((CELL_SIDE, CELL_SIDE), Image.Resampling.BICUBIC) for image in images])
    grid = cells.reshape(ROWS, COLUMNS, CELL_SIDE, CELL_SIDE, 3).transpose(4, 0, 2, 1, 3)
    bands = grid.reshape(3, ROWS * CELL_SIDE, COLUMNS * CELL_SIDE)
    profile = {"count": 3, "dtype": "uint8", "height": bands.shape[1], "width": bands.shape[2], "photometric": "RGB"}
    with rasterio.open(path, "w", driver="GTiff", crs=_UTM, transform=_ORIGIN, **profile) as file:
        file.write(bands)
