"""Options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from pliant._base.errors import PliantError
from pliant._collection import Collection
from pliant._encoders.registry import DEFAULT_MODEL
from pliant._encoders.runtime import RUNTIMES
from pliant._store.database import is_collection

CollectionPath = Annotated[Path, typer.Option("--collection", "-c", metavar="DIR", help="The collection's folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Model = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="MODEL",
        help=f"The model of a new collection; see `pliant models`. {DEFAULT_MODEL} unless told.",
    ),
]
RuntimeName = Annotated[
    str | None, typer.Option("--runtime", metavar="NAME", help=f"What runs the model: {', '.join(RUNTIMES)}.")
]


@contextmanager
def opened_or_created(path: Path, model: str | None, runtime: str | None = None) -> Iterator[Collection]:
    """A collection made here is taken away again if the command fails before anything is in it."""
    if is_collection(path):
        yield Collection.open(path, model, runtime=runtime)
        return
    existed = path.exists()
    collection = Collection.create(path, model or DEFAULT_MODEL, runtime=runtime)
    try:
        yield collection
    except PliantError:
        with suppress(PliantError, OSError):
            collection._database.discard_if_empty()
            if not existed:
                path.rmdir()
        raise
