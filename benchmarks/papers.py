"""Both papers' studies under both real models. The first run embeds for about an hour.

python -m benchmarks.papers [FOLDER [arithmetic | composition]]

The reports are written into FOLDER, and their main tables are printed.
"""

import sys
import tempfile
from pathlib import Path

import pliant
from benchmarks.common import data, read_csv, show
from benchmarks.embedded import set_vectors
from pliant._studies.public import Study

MODELS = ("siglip-b16", "siglip2-b16")
PROBED_SETS = ("ucm", "eurosat")
TEMPLATES = {  # of the sets with factors. Apparel is whole, with its own split; the others are split at random
    "apparel": None,
    "suite/leaves": "an image of a {crop} leaf, {condition}",
    "suite/pacs": "a {style} of a {object}",
    "suite/set-cards": "a card with {number} {colour} {shading} {shape}",
}


def collections_of(name: str, work: Path) -> list[pliant.Collection]:
    """Return a collection of a data set's vectors and labels for each model."""
    rows = read_csv(data(name) / "labels.csv")
    ids = [row.pop("image") for row in rows]
    labels = {column: [row[column] for row in rows] for column in rows[0]}
    collections = []
    for model in MODELS:
        collection = pliant.Collection.create(work / model / f"{Path(name).name}.pliant", model)
        collection.add_vectors(set_vectors(data(name), model), ids, labels=labels)
        collections.append(collection)
    return collections


def show_tables(study: Study, *names: str) -> None:
    for name in names:
        rows = study.tables[name]
        header = list(dict.fromkeys(column for row in rows for column in row))
        cells = [[row.get(column, "") for column in header] for row in rows]
        show(name, header, [[f"{cell:.3g}" if isinstance(cell, float) else cell for cell in row] for row in cells])


def arithmetic(work: Path, reports: Path) -> None:
    collections = [collection for name in PROBED_SETS for collection in collections_of(name, work)]
    study = pliant.arithmetic_study(collections, samples=None)
    study.save(reports / "arithmetic.html")
    show_tables(study, "success", "taxonomy", "prediction", "guidelines", "geometry", "alpha", "tirg", "methods")


def composition(work: Path, reports: Path) -> None:
    for name, template in TEMPLATES.items():
        study = pliant.composition_study(collections_of(name, work), template=template)
        study.save(reports / f"{Path(name).name}.html")
        show_tables(study, "classification", "margins", "few-images")


def main(folder: str | None = None, part: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as work:
        for study in (arithmetic, composition):
            if part in (None, study.__name__):
                study(Path(work), Path(folder or work))


if __name__ == "__main__":
    main(*sys.argv[1:])
