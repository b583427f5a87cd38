"""The options of a search as those of a command, which `search` and `review start` share."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from pliant._collection.collection import Collection
from pliant._search.options import Kind, Option, from_texts
from pliant._search.request import OPTIONS

Command = Callable[..., None]

# Typer reads these kinds itself. The others stay texts, which `from_texts` reads.
_TYPES: dict[Kind, Any] = {
    Kind.FLAG: bool,
    Kind.VOCABULARY: Path | None,
    Kind.COMPOSER: Path | None,
}
_WEIGHT_HELP = " End them in ::2 to give a weight."


def with_search_options(options: Iterable[Option]) -> Callable[[Command], Command]:
    """Put some options in the place of a command's ``**options``, after the parameters that it requires."""

    def decorate(command: Any) -> Any:
        *own, _ = inspect.signature(command).parameters.values()
        required = [parameter for parameter in own if parameter.default is parameter.empty]
        parameters = [*required, *map(_as_parameter, options), *own[len(required) :]]
        command.__signature__ = inspect.Signature(parameters)
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate


def _as_parameter(option: Option) -> inspect.Parameter:
    about: Any
    if option.kind is Kind.SENTENCE:
        about = typer.Argument(metavar="[TEXT]", help=option.help)
    else:
        text = option.help + (_WEIGHT_HELP if option.kind is Kind.WORDS else "")
        text += " Repeatable." if option.kind.is_repeatable else ""
        about = typer.Option(option.flag, metavar=option.metavar, help=text)
    value_type = _TYPES.get(option.kind, list[str] | None if option.kind.is_repeatable else str | None)
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Parameter(option.name, kind, default=option.default, annotation=Annotated[value_type, about])


def search_arguments(collection: Collection, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that a command was given as the arguments of `Collection.search`."""
    arguments = {}
    for name, value in options.items():
        if value is not None:
            texts = value if OPTIONS[name].kind.is_repeatable else [value]
            arguments[name] = value if OPTIONS[name].kind in _TYPES else from_texts(OPTIONS[name], texts)
    return with_example_files(collection, arguments)


def with_example_files(collection: Collection, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Take each example as an id if the collection has it, or else as a file if it looks like one."""

    def id_or_file(name: str) -> str | Path:
        # Unlike Path.exists, os.path.exists is simply false for a name that is empty or too long for a file.
        looks_like_file = Path(name).is_absolute() or os.path.exists(name)  # noqa: PTH110
        return Path(name) if looks_like_file and not collection.browser.items([name]) else name

    return {
        name: list(map(id_or_file, value)) if OPTIONS[name].kind is Kind.EXAMPLES else value
        for name, value in arguments.items()
    }
