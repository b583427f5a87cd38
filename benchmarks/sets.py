"""The labelled collections outside the suite. One that needs embedding is kept in Pliant's cache."""

import itertools
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

import pliant
from benchmarks.common import data, write_csv
from pliant._base.files import cache_folder

_MOSAIC_SIDE = 256  # pixels
_MOSAICS_PER_COMBINATION = 16


@dataclass(frozen=True)
class MosaicSet:
    """The recipe of a set with two factors, in which each image joins halves of two images of a real data set.

    `built` and `natural` hold the classes of the two factors. Each maps a class's folder to the word for it.
    """

    images: str
    built: Mapping[str, str]
    natural: Mapping[str, str]
    seed: int

    def write(self, folder: Path) -> None:
        """Write images/ and labels.csv. Each mosaic is turned at random, and no source image is used twice."""
        rng = np.random.default_rng(self.seed)
        unused_files = {}
        for class_name in [*self.built, *self.natural]:
            files = sorted((data(self.images) / class_name).glob("*.jpg"))
            unused_files[class_name] = iter(rng.permutation(files))

        (folder / "images").mkdir(parents=True)
        rows = []
        for built, natural, number in itertools.product(self.built, self.natural, range(_MOSAICS_PER_COMBINATION)):
            mosaic = _join_halves(next(unused_files[built]), next(unused_files[natural]))
            quarter_turns = int(rng.integers(4))
            file_name = f"{built}-{natural}-{number}.png"
            mosaic.rotate(90 * quarter_turns).save(folder / "images" / file_name)
            rows.append((file_name, self.built[built], self.natural[natural]))
        write_csv(folder / "labels.csv", ("image", "built", "natural"), rows)


_AERIAL = MosaicSet(
    images="ucm/images",
    built={
        "harbor": "harbor",
        "runway": "runway",
        "parkinglot": "parking lot",
        "storagetanks": "storage tanks",
        "denseresidential": "dense housing",
        "freeway": "freeway",
    },
    natural={
        "forest": "forest",
        "agricultural": "farmland",
        "beach": "beach",
        "chaparral": "scrubland",
        "river": "river",
        "golfcourse": "golf course",
    },
    seed=0,
)


def aerial() -> pliant.Collection:
    """Return the aerial form, a test set of mosaics of one built and one natural class of UC Merced."""
    return _cached_collection("aerial", _AERIAL.write)


def from_stored_vectors(name: str, work: Path) -> pliant.Collection:
    """Create a collection under `work` from the stored vectors and labels of "apparel", "ucm" or "eurosat"."""
    collection = pliant.Collection.create(work / f"{name}.pliant")
    collection.import_file(data(name) / "vectors.npy", ids=data(name) / "labels.csv")
    return collection


def _cached_collection(name: str, write_images: Callable[[Path], object]) -> pliant.Collection:
    """Open a collection in the cache. If it is missing or unfinished, first write its images and index them.

    `write_images` takes a folder, and writes images/ and labels.csv into it.
    """
    folder = cache_folder() / "benchmark-sets" / name
    collection_path = folder / f"{name}.pliant"
    done_marker = folder / "done"
    if not done_marker.exists():
        shutil.rmtree(folder, ignore_errors=True)
        write_images(folder)
        pliant.Collection.create(collection_path).index(folder / "images", labels=folder / "labels.csv")
        done_marker.touch()
    return pliant.Collection.open(collection_path)


def _join_halves(left_file: Path, right_file: Path) -> Image.Image:
    """Return a square image with the middle halves of two images side by side."""
    mosaic = Image.new("RGB", (_MOSAIC_SIDE, _MOSAIC_SIDE))
    mosaic.paste(_middle_half(left_file), (0, 0))
    mosaic.paste(_middle_half(right_file), (_MOSAIC_SIDE // 2, 0))
    return mosaic


def _middle_half(file: Path) -> Image.Image:
    image = Image.open(file).convert("RGB").resize((_MOSAIC_SIDE, _MOSAIC_SIDE), Image.Resampling.BICUBIC)
    margin = _MOSAIC_SIDE // 4
    return image.crop((margin, 0, _MOSAIC_SIDE - margin, _MOSAIC_SIDE))
