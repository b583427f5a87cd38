"""`pliant import` and `pliant export`."""

from pathlib import Path
from typing import Annotated

import typer

from pliant._cli.console import say
from pliant._cli.index import show_report
from pliant._cli.options import AsJson, CollectionPath, Model, opened_or_created
from pliant._collection.facade import Collection
from pliant._sources.tables.vector_readers import read_vectors
from pliant._store.database import is_collection

VectorPath = Annotated[Path, typer.Argument(metavar="FILE", help="A .npy, .npz or .parquet file.")]


def import_vectors(
    collection: CollectionPath,
    file: VectorPath,
    ids: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE", help="A table or .txt file with a row for each vector. Other columns are labels."
        ),
    ] = None,
    model: Model = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite the vectors of ids that are there.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add vectors that the collection's model made elsewhere."""
    content = read_vectors(file, ids)
    if model is None and content.card and not is_collection(collection):
        model = content.card.name
    with opened_or_created(collection, model) as opened:
        report = opened._import(content, replace)
    show_report(report, opened, as_json)


def export(collection: CollectionPath, file: VectorPath) -> None:
    """Write the vectors, ids and labels to a file."""
    opened = Collection.open(collection)
    opened.export(file)
    say(f"Wrote {len(opened):,} vectors to {file}.")
