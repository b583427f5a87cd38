"""The remote-sensing data sets of the arithmetic paper, declared as data."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from pliant._base.errors import unknown


@dataclass(frozen=True)
class Dataset:
    """`url` and `md5` are as the torchgeo project publishes them."""

    name: str
    title: str
    credit: str
    classes: tuple[str, ...]  # in words; a class's label is the same without spaces, underscores or capitals
    url: str = ""
    md5: str = ""
    directions: str = ""


def _split(names: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in names.split(","))


_MIRROR = "https://huggingface.co/datasets/torchgeo"
_AID = _split(
    """airport, bare land, baseball field, beach, bridge, center, church, commercial, dense residential, desert,
    farmland, forest, industrial, meadow, medium residential, mountain, park, parking, playground, pond, port,
    railway station, resort, river, school, sparse residential, square, stadium, storage tanks, viaduct"""
)

DATASETS = {
    dataset.name: dataset
    for dataset in (
        Dataset(
            "ucm",
            "UC Merced Land Use",
            "Yang and Newsam, 2010",
            _split(
                """agricultural, airplane, baseball diamond, beach, buildings, chaparral, dense residential, forest,
                freeway, golf course, harbor, intersection, medium residential, mobile home park, overpass,
                parking lot, river, runway, sparse residential, storage tanks, tennis court"""
            ),
            f"{_MIRROR}/ucmerced/resolve/7c5ef3454d9b1cccfa7ccde0c01fc8f00a45909a/UCMerced_LandUse.zip",
            "5b7ec56793786b6dc8a908e8854ac0e4",
        ),
        Dataset(
            "aid",
            "AID",
            "Xia et al., 2017",
            _AID,
            directions="Get the archive from the page of its authors (Xia et al., 2017), unpack it, and index the "
            "folder that holds Airport, BareLand and the other classes.",
        ),
        Dataset(
            "patternnet",
            "PatternNet",
            "Zhou et al., 2018",
            _split(
                """airplane, baseball field, basketball court, beach, bridge, cemetery, chaparral, christmas tree farm,
                closed road, coastal mansion, crosswalk, dense residential, ferry terminal, football field, forest,
                freeway, golf course, harbor, intersection, mobile home park, nursing home, oil gas field, oil well,
                overpass, parking lot, parking space, railway, river, runway, runway marking, shipping yard,
                solar panel, sparse residential, storage tank, swimming pool, tennis court, transformer station,
                wastewater treatment plant"""
            ),
            f"{_MIRROR}/PatternNet/resolve/2dbd901b00e301967a5c5146b25454f5d3455ad0/PatternNet.zip",
            "96d54b3224c5350a98d55d5a7e6984ad",
        ),
        Dataset(
            "rsicd",
            "RSICD",
            "Lu et al., 2017",
            (*_AID, "playfields"),
            directions="Get the images and txtclasses_rsicd from the repository of its authors (Lu et al., 2017). "
            "Index the image folder, and give the study the folder that holds txtclasses_rsicd as --labels.",
        ),
        Dataset(
            "eurosat",
            "EuroSAT (RGB)",
            "Helber et al., 2019",
            _split(
                """annual crop, forest, herbaceous vegetation, highway, industrial, pasture, permanent crop,
                residential, river, sea lake"""
            ),
            f"{_MIRROR}/eurosat/resolve/c877bcd43f099cd0196738f714544e355477f3fd/EuroSAT.zip",
            "c8fa014336c82ac7804f0398fcb19387",
        ),
    )
}


def class_key(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()


def named_dataset(name: str) -> Dataset:
    if name.lower() not in DATASETS:
        raise unknown("data set", name, DATASETS)
    return DATASETS[name.lower()]


def dataset_with(classes: Collection[str]) -> Dataset | None:
    """The data set that has exactly these classes."""
    keys = set(map(class_key, classes))
    return next((dataset for dataset in DATASETS.values() if set(map(class_key, dataset.classes)) == keys), None)


def in_words(label: str) -> str:
    """A class as a text encoder should read it: 'baseballdiamond' is 'baseball diamond'."""
    known = (name for dataset in DATASETS.values() for name in dataset.classes if class_key(name) == class_key(label))
    return next(known, label.replace("_", " "))
