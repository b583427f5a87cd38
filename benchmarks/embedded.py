"""The data sets' vectors under any model. Those that the data sets do not store are embedded once, and cached.

python -m benchmarks.embedded MODEL [--fast]    embeds the suite ahead of the benchmarks that need it
"""

import sys
from pathlib import Path

import numpy as np

import pliant
from benchmarks.common import DATA, data, read_csv
from pliant._base.files import cache_folder
from pliant._base.vectors import Floats, unit
from pliant._collection.opening import opened_or_created
from pliant._encoders.registry import DEFAULT_MODEL
from pliant._indexing.pipeline import batches

_BORROWED_IMAGES = {"apparel": "apparel", "ucm-tags": "ucm"}  # the suite's sets whose images are another set's
_SAVED_EVERY = 512  # images


def images_of(name: str) -> Path:
    """Return the folder with the images of one of the suite's sets."""
    return data(_BORROWED_IMAGES.get(name, f"suite/{name}")) / "images"


def set_vectors(folder: Path, model: str = DEFAULT_MODEL, *, fast: bool = False) -> Floats:
    """Return the unit vectors (n, d) of a data set's folder, one for each row of its labels.csv."""
    if model == DEFAULT_MODEL and not fast:
        return unit(np.load(folder / "vectors.npy").astype(np.float32))
    images = folder / "images" if (folder / "images").is_dir() else images_of(folder.name)
    ids = [(images / row["image"]).relative_to(DATA).as_posix() for row in read_csv(folder / "labels.csv")]

    path = cache_folder() / "benchmark-sets" / f"{model}{'-fast' if fast else ''}.pliant"
    with opened_or_created(path, model, fast=fast) as cache:
        _embed_missing(cache, ids)
        row_of = {key: row for row, key in enumerate(cache.ids)}
        return cache.vectors[[row_of[key] for key in ids]]


def _embed_missing(cache: pliant.Collection, ids: list[str]) -> None:
    missing = sorted(set(ids) - set(cache.ids))
    for batch in batches(missing, _SAVED_EVERY):
        print(f"Embedding from {batch[0]} on, with {cache.model}.", file=sys.stderr, flush=True)
        cache.add_vectors(cache.embed_images([DATA / key for key in batch]), batch)


if __name__ == "__main__":
    for set_folder in sorted(data("suite").glob("*/")):
        set_vectors(set_folder, sys.argv[1], fast="--fast" in sys.argv)
