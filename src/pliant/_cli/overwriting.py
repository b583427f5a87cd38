"""Keeping a command's output away from the user's own files."""

from collections.abc import Iterable
from pathlib import Path

from pliant._base.errors import PliantError
from pliant._collection.core import CollectionCore


def refuse_overwriting(core: CollectionCore, outputs: Iterable[Path | None], inputs: Iterable[str | None] = ()) -> None:
    """Raise an error if an output is one of the collection's images or one of the inputs. None stands for no file."""
    input_paths = {Path(name) for name in inputs if name is not None}
    for output in outputs:
        if output is not None and (output in input_paths or core.has_file(output)):
            raise PliantError(f"{output} is one of your images or inputs. Write to another file.")


def refuse_losing_answers(core: CollectionCore, review: str, output: Path | None) -> None:
    """Raise an error if an output is a filled table whose answers the review does not have yet."""
    if output is not None and output.is_file() and core.reviews.has_unstored_answers(review, output):
        raise PliantError(
            f"{output} has answers that are not stored. Give it to 'pliant review answer', or write to another file."
        )
