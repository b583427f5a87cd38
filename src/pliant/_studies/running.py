"""What the studies share: naming their runs, pairing files with collections, and reporting progress."""

import logging
import math
from collections.abc import Callable, Hashable, Sequence
from functools import wraps
from pathlib import Path
from typing import Concatenate, ParamSpec

import numpy as np
from cachetools import Cache

from pliant._base.errors import MissingTextsError, PliantError
from pliant._base.vectors import Floats
from pliant._collection.collection import Collection
from pliant._encoders.external import ExternalEncoder
from pliant._encoders.registry import EXTERNAL
from pliant._estimator.labelled import LabelledImages
from pliant._learn.words import EmbedTexts
from pliant._output.report import Note, Report, Section

OWN = "This is Pliant's own, and is not in the paper."  # the source of a section

_Arguments = ParamSpec("_Arguments")
_log = logging.getLogger("pliant")


def run_steps(steps: Sequence[Callable[[], Section]]) -> list[Section]:
    """Make each section of a report in turn, and log the progress."""
    sections = []
    for step in steps:
        sections.append(step())
        _log.info("Done %d of %d: %s", len(sections), len(steps), sections[-1].title)
    return sections


def listing_missing_texts(
    study: Callable[Concatenate[Sequence[Collection], _Arguments], Report],
) -> Callable[Concatenate[Sequence[Collection], _Arguments], Report]:
    """Make a study of a model with a table of texts name all that the table lacks, and not only the first."""

    @wraps(study)
    def run(collections: Sequence[Collection], /, *arguments: _Arguments.args, **options: _Arguments.kwargs) -> Report:
        # What is fitted to the arbitrary vectors of missing texts must not stay in the user's own handles.
        opened = [one if one.encoder.embeds_any_text else Collection.open(one.path) for one in collections]
        missing: dict[str, dict[str, None]] = {}  # by model
        for collection in opened:
            if isinstance(collection.encoder, ExternalEncoder) and not collection.encoder.embeds_any_text:
                collection.encoder.missing_texts = missing.setdefault(collection.model, {})
        report = study(opened, *arguments, **options)
        for model, texts in missing.items():
            if texts:
                raise MissingTextsError.of(model, list(texts))
        return report

    return run


def name_runs(runs: Sequence[LabelledImages]) -> list[tuple[str, str]]:
    """Return the names of a data set and of a model for each run.

    Runs with the same ids and labels are of one data set, which is named after the first of their collections.
    """
    dataset_names: dict[Hashable, str] = {}
    names: list[tuple[str, str]] = []
    for run in runs:
        content = frozenset(zip(run.ids, run.rows, strict=True))
        if content not in dataset_names:
            stem = run.collection.path.stem
            is_taken = stem in dataset_names.values()
            dataset_names[content] = f"{stem} {len(dataset_names) + 1}" if is_taken else stem

        name = (dataset_names[content], model_name(run.collection))
        if name in names:
            raise PliantError(f"{run.collection.path} repeats the images and model of an earlier one. Give each once.")
        names.append(name)
    return names


def one_each(paths: Sequence[Path | None], collections: Sequence[Collection], what: str) -> list[Path | None]:
    """Return a file or None for each collection, from files that were given once for all or once for each."""
    if len(paths) == len(collections):
        return list(paths)
    if len(paths) > 1:
        raise PliantError(
            f"There are {len(collections)} collections and {len(paths)} {what}. Give one for all, or one each."
        )
    return [paths[0] if paths else None for _ in collections]


class TruncatingEmbedder:
    """Embeds texts as the papers' library, open_clip, does: one that is too long for the model is cut, not refused."""

    def __init__(self, collection: Collection) -> None:
        self._encoder = collection.encoder
        self._truncated: dict[str, None] = {}

    def __call__(self, texts: Sequence[str]) -> Floats:
        vectors, truncated = self._encoder.embed_truncating(texts)
        self._truncated |= dict.fromkeys(truncated)
        return vectors

    @property
    def truncated_count(self) -> int:
        return len(self._truncated)

    def notes(self, run_name: str) -> list[Note]:
        """Return a note on the texts that were cut so far, if any were."""
        if not self._truncated:
            return []
        return [
            Note(
                f"{run_name}: {len(self._truncated):,} texts were too long for the model, and were truncated as "
                f"open_clip truncates them. The first is “{next(iter(self._truncated))}”."
            )
        ]


def cached_in_memory(embed: EmbedTexts) -> EmbedTexts:
    """Return `embed` with every text's vector kept, since a study asks for the same few thousands of times."""
    vectors: Cache[str, Floats] = Cache(math.inf)

    def embed_once(texts: Sequence[str]) -> Floats:
        new = [text for text in dict.fromkeys(texts) if text not in vectors]
        if new:
            vectors.update(zip(new, embed(new), strict=True))
        return np.array([vectors[text] for text in texts])

    return embed_once


def model_name(collection: Collection) -> str:
    """Return a model's name without the folders of its path, and say if it ran in fast mode."""
    name = collection.model.removeprefix(EXTERNAL)
    name = Path(name).name if Path(name).is_absolute() else name
    return f"{name} (fast)" if collection.workspace.card().fast else name
