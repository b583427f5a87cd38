"""`pliant datasets` and `pliant download`."""

from pathlib import Path
from typing import Annotated

import typer

from pliant._cli.console import progress_display, say, show_table
from pliant._sources.datasets.registry import DATASETS, named_dataset


def datasets() -> None:
    """List the data sets that come with probes, and how to get each."""
    rows = [
        [d.name, d.title, len(d.classes), d.credit, "pliant download" if d.url else "see below"]
        for d in DATASETS.values()
    ]
    show_table(["name", "data set", "classes", "credit", "to get it"], rows)
    for dataset in DATASETS.values():
        if dataset.directions:
            say()
            say(f"{dataset.title}: {dataset.directions}")


def download(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A data set; see `pliant datasets`.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder to unpack it in.")],
) -> None:
    """Fetch a data set, check it against its checksum, and unpack it."""
    from pliant._sources.datasets.download import download as fetch

    dataset = named_dataset(name)
    with progress_display() as progress:
        fetch(dataset, folder, progress)
    say(f"Unpacked {dataset.title} ({dataset.credit}). Next: pliant index {folder} -c {dataset.name}.pliant")
