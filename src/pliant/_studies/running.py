"""What the studies share: naming their runs, pairing files with collections, and reporting progress."""

import logging
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats
from pliant._collection.facade import Collection
from pliant._estimator.labelled import LabelledImages
from pliant._output.report import Section
from pliant._search.concepts.word_list import EmbedTexts

_log = logging.getLogger("pliant")


def run_steps(steps: Sequence[Callable[[], Section]]) -> list[Section]:
    sections = []
    for step in steps:
        sections.append(step())
        _log.info("Done %d of %d: %s", len(sections), len(steps), sections[-1].title)
    return sections


def name_runs(runs: Sequence[LabelledImages]) -> list[tuple[str, str]]:
    """A data set and a model for each. Runs with the same ids and labels are one data set, named for the first."""
    datasets: dict[Hashable, str] = {}
    names: list[tuple[str, str]] = []
    for run in runs:
        collection, content = run.collection, frozenset(zip(run.ids, run.rows, strict=True))
        if content not in datasets:
            stem = collection.path.stem
            datasets[content] = f"{stem} {len(datasets) + 1}" if stem in datasets.values() else stem
        model = collection.model.removeprefix("external:")
        name = datasets[content], Path(model).name if Path(model).is_absolute() else model
        if name in names:
            raise PliantError(f"{collection.path} repeats the images and model of an earlier one. Give each once.")
        names.append(name)
    return names


def one_each(paths: Sequence[Path | None], collections: Sequence[Collection], what: str) -> list[Path | None]:
    """Files given once for all collections, or once for each in order."""
    if len(paths) not in (0, 1, len(collections)):
        raise PliantError(
            f"There are {len(collections)} collections and {len(paths)} {what}. Give one for all, or one each."
        )
    return [paths[place % len(paths)] if paths else None for place in range(len(collections))]


def remembering(embed: EmbedTexts) -> EmbedTexts:
    """Keeps each text's vector in memory, since a study asks for the same few thousands of times."""
    held: dict[str, Floats] = {}

    def embed_once(texts: Sequence[str]) -> Floats:
        if new := [text for text in dict.fromkeys(texts) if text not in held]:
            held.update(zip(new, embed(new), strict=True))
        return np.array([held[text] for text in texts])

    return embed_once
