"""Labelling files or a collection's images with a composer, as `pliant classify` does."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pliant._base.errors import PliantError, unknown
from pliant._base.text import fold_header, fold_label
from pliant._base.vectors import Floats, Ints
from pliant._collection.core import CollectionCore
from pliant._collection.facade import Collection, core_of
from pliant._compose.design import Combination, Design
from pliant._compose.model import Model
from pliant._encoders.encoder import Encoder
from pliant._estimator.inputs import checked_top
from pliant._estimator.prediction import best_combinations, candidate_codes, vectors_for
from pliant._indexing.loose import embed_loose
from pliant._indexing.report import Progress
from pliant._search.knowledge import COMPOSER
from pliant._sources.tables.table import read_table
from pliant._store import composer_file
from pliant._store.composer_file import FittedComposer

_log = logging.getLogger("pliant")


class Classification(NamedTuple):
    """The result of labelling.

    Attributes
    ----------
    images
        For each image, its "id" and under "top" its best combinations, each with "labels", "score" and "seen".
    skipped
        For each file that could not be read, its "path" and the "reason".
    """

    method: str
    factors: tuple[str, ...]
    images: list[dict[str, Any]]
    skipped: list[dict[str, str]]


def classify_images(
    files: Sequence[Path],
    collection: Collection | None,
    *,
    composer_path: Path | None,
    candidates_path: Path | None,
    top: int,
    runtime: str | None,
    progress: Progress,
) -> Classification:
    """Label `files`, or with none the collection's images, by a saved composer or else by the collection's."""
    core = None if collection is None else core_of(collection)
    composer = _find_composer(composer_path, core)
    model = composer.model
    checked_top(top)
    codes = _candidates(model, candidates_path)

    skipped: list[dict[str, str]] = []
    if files:
        ids, vectors, skipped = _embed_files(files, composer, core, runtime, progress)
    elif core is not None:
        ids, vectors, _ = core.snapshot()
    else:
        raise PliantError("There is nothing to label. Give image files, folders, or a collection (-c).")

    combinations, scores = best_combinations(model, vectors_for(composer, vectors), codes, top)
    seen = set(model.design.decode(model.seen))
    images = []
    for key, image_combinations, image_scores in zip(ids, combinations.tolist(), scores.tolist(), strict=True):
        guesses = []
        for words, score in zip(image_combinations, image_scores, strict=True):
            labels = dict(zip(model.design.factors, words, strict=True))
            guesses.append({"labels": labels, "score": score, "seen": tuple(words) in seen})
        images.append({"id": key, "top": guesses})
    return Classification(model.settings.method, model.design.factors, images, skipped)


def _find_composer(path: Path | None, core: CollectionCore | None) -> FittedComposer:
    if path is not None:
        return composer_file.load(path) if core is None else core.checked_composer(path)
    composer = None if core is None else core.remembered(COMPOSER)
    if composer is None:
        raise PliantError("There is no composer. Give one (--composer), or run 'pliant fit' on the collection.")
    return composer


def _candidates(model: Model, path: Path | None) -> Ints:
    if path is not None:
        return candidate_codes(model, _read_candidates(path, model.design))
    if model.limited_to is not None:
        _log.info("Choosing among the %s combinations that have prompts.", f"{len(model.limited_to):,}")
    return candidate_codes(model, None)


def _read_candidates(path: Path, design: Design) -> list[Combination]:
    """Read a table with a column for each factor. Matching ignores case."""
    names = [fold_header(factor) for factor in design.factors]
    table = read_table(path, names)
    columns = []
    for name, cells, primitives in zip(names, table.require(*names), design.primitives, strict=True):
        known = {fold_label(primitive): primitive for primitive in primitives}
        for row, cell in enumerate(cells):
            if fold_label(cell) not in known:
                raise table.error(row, str(unknown(name, cell, primitives)))
        columns.append([known[fold_label(cell)] for cell in cells])
    return list(dict.fromkeys(zip(*columns, strict=True)))


def _embed_files(
    files: Sequence[Path],
    composer: FittedComposer,
    core: CollectionCore | None,
    runtime: str | None,
    progress: Progress,
) -> tuple[list[str], Floats, list[dict[str, str]]]:
    """Embed files with the collection's model, or else with the composer's."""
    if core is not None:
        return embed_loose(files, Encoder(core.card(), runtime), progress, core.scenes.rendering())
    if composer.card is None:
        raise PliantError("This composer does not record its model. Add a collection of that model (-c).")
    return embed_loose(files, Encoder(composer.card, runtime), progress)
