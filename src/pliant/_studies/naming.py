"""Names for the data sets and models of a study."""

from collections.abc import Hashable, Sequence
from pathlib import Path

from pliant._base.errors import PliantError
from pliant._collection import Collection


def name_runs(collections: Sequence[Collection], contents: Sequence[Hashable]) -> list[tuple[str, str]]:
    """A data set and a model for each collection. Those with equal `contents` are one data set, named for the first."""
    datasets: dict[Hashable, str] = {}
    names: list[tuple[str, str]] = []
    for collection, content in zip(collections, contents, strict=True):
        if content not in datasets:
            stem = collection.path.stem
            datasets[content] = f"{stem} {len(datasets) + 1}" if stem in datasets.values() else stem
        model = collection.model.removeprefix("external:")
        name = datasets[content], Path(model).name if Path(model).is_absolute() else model
        if name in names:
            raise PliantError(
                f"{collection.path} repeats the images and model of an earlier collection. Give each once."
            )
        names.append(name)
    return names


def one_each(paths: Sequence[Path], collections: Sequence[Collection], what: str) -> list[Path | None]:
    """Files given once for all collections, or once for each in order."""
    if len(paths) not in (0, 1, len(collections)):
        raise PliantError(
            f"There are {len(collections)} collections and {len(paths)} {what}. Give one for all, or one each."
        )
    return [paths[place % len(paths)] if paths else None for place in range(len(collections))]
