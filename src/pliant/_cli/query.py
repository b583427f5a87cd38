"""The options that make up a query, which `search` and `review start` share, and how their texts are read."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from pliant._base.errors import PliantError
from pliant._base.text import fold_header
from pliant._collection.core import CollectionCore
from pliant._output.search_results import Example
from pliant._search.methods.registry import method_names
from pliant._search.terms import checked_weight

Texts = list[str] | None

Text = Annotated[
    str | None,
    typer.Argument(metavar="[TEXT]", help="Words to look for, or a sentence such as 'same but red, no stripes'."),
]
Like = Annotated[Texts, typer.Option(metavar="ID_OR_FILE", help="An example image. Repeatable.")]
Unlike = Annotated[Texts, typer.Option(metavar="ID_OR_FILE", help="A counter-example. Repeatable.")]
At = Annotated[
    str | None,
    typer.Option(metavar="PLACE", help="Take as the example the tile at LON,LAT, or the tiles in a file's shapes."),
]
Minus = Annotated[
    Texts, typer.Option(metavar="TEXT", help="Words to take away. Write water::2 to give a weight. Repeatable.")
]
Plus = Annotated[
    Texts, typer.Option(metavar="TEXT", help="Words to add. Write runway::2 to give a weight. Repeatable.")
]
Method = Annotated[str, typer.Option(metavar="NAME", help=f"How to rank: {', '.join(method_names())}.")]
Alpha = Annotated[float, typer.Option(metavar="NUMBER", help="How much the words count against the example.")]
Templates = Annotated[
    Texts, typer.Option(metavar="TEXT", help="A prompt such as 'a photo of {}'. Several are averaged.")
]
Where = Annotated[Texts, typer.Option(metavar="FACTOR=VALUE", help="Take only images with this label. Repeatable.")]
Paths = Annotated[
    Texts,
    typer.Option(
        metavar="PATTERN", help="Take only ids in this folder, or that match a pattern of * and ?. Repeatable."
    ),
]
Within = Annotated[
    str | None,
    typer.Option(
        "--within",
        "--bbox",
        metavar="PLACE",
        help="Take only tiles in WEST,SOUTH,EAST,NORTH, or in a GeoJSON, GeoPackage, Shapefile or GeoParquet file.",
    ),
]
Dates = Annotated[
    str | None, typer.Option(metavar="FROM/TO", help="Take only tiles of these dates, such as 2024 or 2024-06/2024-08.")
]
Near = Annotated[str | None, typer.Option(metavar="WORDS", help="Take only tiles near one that shows these words.")]
Distance = Annotated[
    str | None, typer.Option(metavar="LENGTH", help="How near, from edge to edge, such as 2km. The default is 500m.")
]
Before = Annotated[
    str | None, typer.Option(metavar="DATES", help="Search for change: the dates at which the ground was --minus.")
]
After = Annotated[str | None, typer.Option(metavar="DATES", help="The dates at which it is --plus.")]

_COORDINATES = re.compile(r"[-+.,\d\seE]*")


def parse_example(core: CollectionCore, name: str) -> Example:
    """Take a name as an id if the collection has it, or else as a file if it looks like one."""
    # Unlike Path.exists, os.path.exists is simply false for a name that is empty or too long for a file.
    looks_like_file = Path(name).is_absolute() or os.path.exists(name)  # noqa: PTH110
    return Path(name) if looks_like_file and not core.items([name]) else name


def parse_place(text: str | None) -> str | Path | None:
    """Take a text as coordinates if it has only numbers, or else as a file."""
    if text is None or _COORDINATES.fullmatch(text):
        return text
    return Path(text)


def parse_weights(terms: list[str]) -> dict[str, float]:
    """Return terms such as "water" and "runway::2" as words with weights. A repeated word counts again."""
    weights: dict[str, float] = {}
    for term in terms:
        if "::" in term:
            words, _, text = term.rpartition("::")
            weight = checked_weight(text, f"The weight in {term!r}")
        else:
            words = term
            weight = 1
        weights[words] = weights.get(words, 0) + weight
    return weights


def parse_where(conditions: list[str]) -> dict[str, list[str]]:
    where: dict[str, list[str]] = {}
    for condition in conditions:
        factor, equals, value = condition.partition("=")
        if not equals:
            raise PliantError(f"--where takes FACTOR=VALUE, as in class=runway, not {condition!r}.")
        where.setdefault(fold_header(factor), []).append(value)
    return where
