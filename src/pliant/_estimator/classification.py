"""Labelling files or a collection's images with a composer or a vocabulary, as `pliant classify` does."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pliant._base.errors import PliantError, unknown
from pliant._base.progress import Progress
from pliant._base.text import fold_header, fold_label
from pliant._base.vectors import Floats, Ints
from pliant._collection.collection import Collection
from pliant._compose.design import Combination, Design
from pliant._compose.joint import Joint
from pliant._compose.model import Model
from pliant._compose.ranking import top_k
from pliant._encoders.encoder import Encoder
from pliant._estimator.inputs import checked_top
from pliant._estimator.prediction import candidate_codes, vectors_for, word_probabilities
from pliant._indexing.loose import embed_loose
from pliant._io.tables.table import read_table
from pliant._learn.vocabulary import Vocabulary
from pliant._search.workspace import COMPOSER
from pliant._store import composer_file
from pliant._store.composer_file import FittedComposer

MAX_WORD_GUESSES = 100

_log = logging.getLogger("pliant")


class Classification(NamedTuple):
    """The result of labelling.

    Attributes
    ----------
    images
        For each image, its "id" and under "top" its best combinations, each with "labels", "score" and "seen".
        A vocabulary and the method joint also give each label's probability, under "probabilities".
    skipped
        For each file that could not be read, its "path" and the "reason".
    """

    method: str
    factors: tuple[str, ...]
    images: list[dict[str, Any]]
    skipped: list[dict[str, str]]


class Images(NamedTuple):
    """The images to label: their ids, their vectors (n, d), and the files that could not be read."""

    ids: list[str]
    vectors: Floats
    skipped: list[dict[str, str]]


def classify_images(
    files: Sequence[Path],
    collection: Collection | None,
    *,
    composer_path: Path | None,
    vocabulary_path: Path | None,
    candidates_path: Path | None,
    top: int,
    runtime: str | None,
    progress: Progress,
) -> Classification:
    """Label `files`, or with none the collection's images. What is given comes before what the collection knows."""
    if composer_path is not None and vocabulary_path is not None:
        raise PliantError("Give a composer or a vocabulary, not both.")
    composer = None if vocabulary_path is not None else _find_composer(composer_path, collection)
    checked_top(top)

    if composer is not None:
        codes = _candidates(composer.model, candidates_path)
        return _by_composer(composer, codes, _images(files, composer, collection, runtime, progress), top)

    if collection is None and vocabulary_path is not None:
        raise PliantError("A vocabulary's classifier learns from a collection's images. Add a collection (-c).")
    vocabulary = None
    if collection is not None:
        vocabulary = collection.factors.word_vocabulary() if vocabulary_path is None else Vocabulary.of(vocabulary_path)
    if collection is None or vocabulary is None:
        raise PliantError(
            "There is no composer and no vocabulary. Give one (--composer, --vocabulary), "
            "or run 'pliant fit' on the collection."
        )
    if candidates_path is not None:
        raise PliantError("Only a composer can be limited to some combinations. Leave out --candidates.")
    if top > MAX_WORD_GUESSES:
        raise PliantError(f"A vocabulary gives up to {MAX_WORD_GUESSES} combinations for each image, not {top:,}.")
    return _by_vocabulary(collection, vocabulary, _images(files, None, collection, runtime, progress), top)


def _by_composer(composer: FittedComposer, codes: Ints, images: Images, top: int) -> Classification:
    model = composer.model
    factors = model.design.factors
    vectors = vectors_for(composer, images.vectors)
    (best,) = top_k(model, vectors, codes, min(top, len(codes)))
    guessed = codes[best.indices]  # (n, top, factors)
    probabilities = None
    if isinstance(model, Joint):
        probabilities = word_probabilities(model, vectors, codes, guessed.reshape(len(guessed), -1)).reshape(
            guessed.shape
        )

    seen = set(model.design.decode(model.seen))
    records = []
    for row, key in enumerate(images.ids):
        guesses = []
        for rank, words in enumerate(model.design.decode(guessed[row])):
            guess = {"labels": dict(zip(factors, words, strict=True)), "score": float(best.scores[row, rank])}
            guess["seen"] = words in seen
            if probabilities is not None:
                guess["probabilities"] = dict(zip(factors, probabilities[row, rank].tolist(), strict=True))
            guesses.append(guess)
        records.append({"id": key, "top": guesses})
    return Classification(model.settings.method, factors, records, images.skipped)


def _by_vocabulary(collection: Collection, vocabulary: Vocabulary, images: Images, top: int) -> Classification:
    """A guess's score is the product of its probabilities. Nothing counts as seen or unseen."""
    factors = vocabulary.factors
    classes, probabilities = collection.factors.classify_by_words(vocabulary, images.vectors, top)
    values = [[*words, None] for words in vocabulary.words]
    records = []
    for key, own_classes, own_probabilities in zip(images.ids, classes.tolist(), probabilities.tolist(), strict=True):
        guesses = []
        for numbers, chances in zip(own_classes, own_probabilities, strict=True):
            labels = {factor: own[number] for factor, own, number in zip(factors, values, numbers, strict=True)}
            by_factor = dict(zip(factors, chances, strict=True))
            guesses.append({"labels": labels, "score": math.prod(chances), "seen": None, "probabilities": by_factor})
        records.append({"id": key, "top": guesses})
    return Classification("vocabulary", factors, records, images.skipped)


def _find_composer(path: Path | None, collection: Collection | None) -> FittedComposer | None:
    if path is not None:
        return composer_file.load(path) if collection is None else collection.workspace.checked_composer(path)
    return None if collection is None else collection.workspace.remembered(COMPOSER)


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


def _images(
    files: Sequence[Path],
    composer: FittedComposer | None,
    collection: Collection | None,
    runtime: str | None,
    progress: Progress,
) -> Images:
    """Return the collection's images, or else files that are embedded with its model or with the composer's."""
    if collection is not None and files:
        return Images(
            *embed_loose(files, Encoder(collection.workspace.card(), runtime), progress, collection.scenes.rendering())
        )
    if collection is not None:
        ids, vectors, _ = collection.browser.snapshot()
        return Images(ids, vectors, [])
    if not files:
        raise PliantError("There is nothing to label. Give image files, folders, or a collection (-c).")
    if composer is None or composer.card is None:
        raise PliantError("This composer does not record its model. Add a collection of that model (-c).")
    return Images(*embed_loose(files, Encoder(composer.card, runtime), progress))
