"""Keeping a command's output away from the user's own files."""

from collections.abc import Iterable
from pathlib import Path

from pliant._base.errors import PliantError
from pliant._base.files import StrPath
from pliant._collection.core import CollectionCore


def refuse_overwriting(
    core: CollectionCore, outputs: Iterable[Path | None], inputs: Iterable[StrPath | None] = ()
) -> None:
    """Raise an error if an output is one of the collection's images, an input, or unstored answers. None is no file."""
    input_paths = {Path(name) for name in inputs if name is not None}
    for output in outputs:
        if output is not None and (output in input_paths or core.has_file(output)):
            raise PliantError(f"{output} is one of your images or inputs. Write to another file.")
        if output is not None:
            core.reviews.refuse_overwriting(output)
