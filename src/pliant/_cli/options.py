"""Options that several commands share, and the check of every command's outputs before it runs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from pliant._cli.console import is_standard_output
from pliant._collection.outputs import check_outputs
from pliant._encoders.registry import DEFAULT_MODEL
from pliant._encoders.runtime import RUNTIMES
from pliant._output.contact_sheet import sheet_outputs

_COLLECTIONS = ("collection", "against")  # the parameters by which commands take their collections


@dataclass(frozen=True)
class Writes:
    """Marks a parameter as an output, in its annotation. `files` gives all that is written for its value."""

    files: Callable[[Path], Sequence[Path]] = lambda path: [path]


def check_all_commands(app: typer.Typer) -> None:
    """Make each command of an app, and of its groups, check its outputs against all of its other arguments."""
    for command in app.registered_commands:
        assert command.callback is not None
        command.callback = _checked(command.callback)
    for group in app.registered_groups:
        assert group.typer_instance is not None
        check_all_commands(group.typer_instance)


def _checked(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: Any) -> None:
        markers = dict(_markers(command.__annotations__))
        outputs: list[Path] = []
        inputs = []
        for name, value in arguments.items():
            if name not in markers:
                inputs += [one for one in _listed(value) if isinstance(one, str | Path)]
            elif value is not None and not is_standard_output(value):
                outputs += markers[name].files(value)
        collections = [path for name in _COLLECTIONS for path in _listed(arguments.get(name))]
        check_outputs(outputs, [one for one in inputs if one not in collections], collections)
        command(**arguments)

    return run


def _markers(annotations: Mapping[str, Any]) -> Iterator[tuple[str, Writes]]:
    for name, annotation in annotations.items():
        for extra in get_args(annotation):
            if isinstance(extra, Writes):
                yield name, extra


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


# Options that several commands share

CollectionPath = Annotated[Path, typer.Option("--collection", "-c", metavar="DIR", help="The collection's folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
CsvPath = Annotated[
    Path | None, typer.Option("--csv", metavar="FILE", help="Write the table as CSV. With -, it is printed."), Writes()
]
SheetPath = Annotated[
    Path | None,
    typer.Option("--sheet", metavar="FILE", help="Draw a contact sheet, as .png, .jpg or .webp."),
    Writes(sheet_outputs),
]
Model = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="MODEL",
        help=f"The model of a new collection; see `pliant models`. The default is {DEFAULT_MODEL}.",
    ),
]
RuntimeName = Annotated[
    str | None, typer.Option("--runtime", metavar="NAME", help=f"What runs the model: {', '.join(RUNTIMES)}.")
]
Labels = Annotated[
    Path | None,
    typer.Option(
        "--labels",
        metavar="TABLE_OR_DIR",
        help="A table or a benchmark's folder, to use in place of the collection's labels.",
    ),
]
Factors = Annotated[
    list[str] | None,
    typer.Option("--factor", metavar="NAME", help="A factor to use. By default all are used. Repeatable."),
]
PromptTemplate = Annotated[
    str | None, typer.Option("--template", metavar="TEXT", help="The prompt, such as 'an image of a {colour} {type}'.")
]
PromptSet = Annotated[
    str,
    typer.Option(
        "--prompts",
        metavar="NAME",
        help="Which combinations get a prompt: product (all), observed, none, or auto (all, unless they are too many).",
    ),
]
VocabularyPath = Annotated[
    Path | None, typer.Option("--vocabulary", metavar="TABLE", help="A table with a column of words for each factor.")
]
ComposerPath = Annotated[
    Path | None, typer.Option("--composer", metavar="FILE", help="A composer saved by `pliant fit`.")
]
Resamples = Annotated[
    int,
    typer.Option(
        "--resamples",
        metavar="N",
        min=0,
        max=100_000,
        help="The number of bootstrap resamples. With 0, there are no intervals.",
    ),
]
Seed = Annotated[int, typer.Option("--seed", metavar="N", min=0, max=2**32 - 1, help="The seed of every random draw.")]
