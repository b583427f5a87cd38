"""The options that make up a query, which `search` and `review start` share, and how their texts are read."""

import os
from pathlib import Path
from typing import Annotated

import typer

from pliant._collection.core import CollectionCore
from pliant._output.search_results import Example
from pliant._search.methods.registry import method_names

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


def parse_example(core: CollectionCore, name: str) -> Example:
    """Take a name as an id if the collection has it, or else as a file if it looks like one."""
    # Unlike Path.exists, os.path.exists is simply false for a name that is empty or too long for a file.
    looks_like_file = Path(name).is_absolute() or os.path.exists(name)  # noqa: PTH110
    return Path(name) if looks_like_file and not core.items([name]) else name
