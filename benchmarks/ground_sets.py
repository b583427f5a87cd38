"""The real labelled sets of overhead images as collections, with their true labels as a user who answers."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from PIL import Image

import pliant
from benchmarks.common import data, read_csv
from pliant._base.files import cache_folder

CHANGE_SETS, COVER_SETS, OBJECT_SETS = ("oscd", "airchange"), ("dubai",), ("pools", "nwpu")
UNSEEN_THINGS = {"nwpu": ["airplane", "basketball court", "ground track field", "bridge"]}  # nothing was tuned on these
DATES = {"before": "2016", "after": "2018"}
TILE = 224  # pixels
CHANGED_SHARE = 1 / 3  # of a cell's pixels, from which it is answered as changed
SLACK = 8  # pixels round a box, within which a point is on its object

_SPACING = 20_000  # metres between the scenes, which are given places of their own


@dataclass(frozen=True)
class GroundSet:
    name: str

    @cached_property
    def about(self) -> dict[str, Any]:
        return json.loads((self.folder / "about.json").read_text())

    @property
    def things(self) -> list[str]:
        """The kinds of object to look for: those on which the settings were chosen, and then the others."""
        return self.about["things"] + UNSEEN_THINGS.get(self.name, [])

    @property
    def folder(self) -> Path:
        return data(f"ground/{self.name}")

    @cached_property
    def masks(self) -> dict[str, np.ndarray]:
        """Each scene's true classes, by its id. Of a pair, that is the later one's."""
        ending = "_20180601.tif" if self.name in CHANGE_SETS else ".tif"
        return {file.stem + ending: np.asarray(Image.open(file)) for file in sorted((self.folder / "masks").iterdir())}

    @cached_property
    def collection(self) -> pliant.Collection:
        """It is kept in Pliant's cache with its features, which take minutes to compute, and has no review."""
        work = cache_folder() / "benchmark-ground" / self.name
        if not (work / "set.pliant").exists():
            pliant.Collection.create(work / "set.pliant")
        collection = pliant.Collection.open(work / "set.pliant")
        if self.name in OBJECT_SETS:
            collection.index(self.folder / "images")
        else:
            collection.index(self._scenes(work / "scenes"), tile=TILE)
        for name in collection.reviews:
            collection.review(name).delete()
        return collection

    def _scenes(self, target: Path) -> Path:
        target.mkdir(exist_ok=True)
        endings = {"before": "_20160601", "after": "_20180601"} if self.name in CHANGE_SETS else {"images": ""}
        for number, mask in enumerate(sorted((self.folder / "masks").iterdir())):
            row, column = divmod(number, 8)
            place = rasterio.Affine.translation(300_000 + _SPACING * column, 5_000_000 + _SPACING * row)
            transform = place @ rasterio.Affine.scale(self.about["metres"], -self.about["metres"])
            for part, ending in endings.items():
                if not (path := target / f"{mask.stem}{ending}.tif").exists():
                    bands = np.moveaxis(self.pixels(part, mask.stem).clip(1, 254), -1, 0)  # 0 and 255 would be border
                    size = {"count": 3, "height": bands.shape[1], "width": bands.shape[2], "dtype": "uint8"}
                    with rasterio.open(path, "w", "GTiff", crs="EPSG:32631", transform=transform, **size) as file:
                        file.write(bands)
        return target

    def pixels(self, part: str, stem: str) -> np.ndarray:
        return np.asarray(Image.open(self.folder / part / f"{stem}.jpg").convert("RGB"))

    def pixel_difference(self, scene: str) -> np.ndarray:
        """Return the plainest baseline of change: the length of the difference of the dates' standardised bands."""
        before, after = (self.pixels(part, scene.rpartition("_")[0]).astype(np.float32) for part in DATES)
        before, after = ((own - own.mean(axis=(0, 1))) / own.std(axis=(0, 1)) for own in (before, after))
        return np.linalg.norm(after - before, axis=-1)

    def answer(self, cell: str) -> Any:
        """Return the true answer for a cell: whether it has changed, or its commonest class."""
        labels = under(self.masks, cell)
        if self.name in CHANGE_SETS:
            return bool(np.mean(labels > 0) >= CHANGED_SHARE)
        counts = np.bincount(labels[labels > 0])
        return {"cover": self.about["classes"][counts.argmax() - 1] if len(counts) else None}

    def painted(self, values: dict[str, Any], dtype: type = np.int64) -> np.ndarray:
        """Return, for all pixels in a row, the value of the cell or tile over each, or 0."""
        canvases = {scene: np.zeros(mask.shape, dtype) for scene, mask in self.masks.items()}
        for key, value in values.items():
            under(canvases, key)[:] = value
        return in_a_row(canvases)

    def boxes(self, thing: str) -> dict[str, np.ndarray]:
        """Return the left, top, right and bottom (m, 4) of each image's objects of one kind."""
        found: dict[str, list[list[float]]] = {key: [] for key in self.collection.ids}
        for row in read_csv(self.folder / "boxes.csv"):
            if row["label"] == thing and row["image"] in found:
                found[row["image"]].append([float(row[edge]) for edge in ("x0", "y0", "x1", "y1")])
        return {key: np.reshape(own, (-1, 4)) for key, own in found.items()}


def under(arrays: dict[str, np.ndarray], key: str) -> np.ndarray:
    """Return the part of its scene's array that lies under a cell or a tile."""
    scene, _, window = key.rpartition("#")
    column, row, side = map(int, window.split(","))
    return arrays[scene][row : row + side, column : column + side]


def in_a_row(arrays: dict[str, np.ndarray]) -> np.ndarray:
    return np.concatenate([array.ravel() for array in arrays.values()])


def centres(boxes: np.ndarray) -> list[list[float]]:
    return ((boxes[:, :2] + boxes[:, 2:]) / 2).tolist()
