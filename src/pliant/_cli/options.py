"""Options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from pliant._base.errors import PliantError
from pliant._collection.facade import Collection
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
Labels = Annotated[
    Path | None,
    typer.Option(
        "--labels", metavar="TABLE_OR_DIR", help="A table or a benchmark's folder, in place of the collection's labels."
    ),
]
Factors = Annotated[
    list[str] | None, typer.Option("--factor", metavar="NAME", help="A factor to use; all unless told. Repeatable.")
]
PromptTemplate = Annotated[
    str | None, typer.Option("--template", metavar="TEXT", help="The prompt, such as 'an image of a {colour} {type}'.")
]
PromptSet = Annotated[
    str,
    typer.Option(
        "--prompts", metavar="NAME", help="Which combinations get a prompt: product, observed, none, or auto."
    ),
]
VocabularyPath = Annotated[
    Path | None, typer.Option("--vocabulary", metavar="TABLE", help="A table with a column of words for each factor.")
]
ComposerPath = Annotated[
    Path | None, typer.Option("--composer", metavar="FILE", help="A composer saved by `pliant fit`.")
]
Resamples = Annotated[
    int, typer.Option("--resamples", metavar="N", min=0, max=100_000, help="Bootstrap resamples; 0 for no intervals.")
]
Seed = Annotated[int, typer.Option("--seed", metavar="N", min=0, max=2**32 - 1, help="Seeds all that is random.")]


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
