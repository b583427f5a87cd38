"""Fitting, labelling and comparing as the command line asks for them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pliant._base.errors import PliantError, unknown
from pliant._base.text import fold_header, fold_label
from pliant._collection.facade import Collection
from pliant._compose.design import MAX_COMBINATIONS, Combination
from pliant._compose.metrics import WORLDS
from pliant._encoders.encoder import Encoder
from pliant._estimator.estimator import Composer, checked_top
from pliant._estimator.evaluation import Evaluation, evaluate
from pliant._estimator.labelled import LabelledImages
from pliant._indexing.loose import embed_loose
from pliant._indexing.report import Progress
from pliant._sources.tables.table import read_table

MODALITIES = ("image", "text", "both")

_log = logging.getLogger("pliant")


def fit_labelled(
    labelled: LabelledImages, method: str, settings: dict[str, Any], modality: str, prompts: str, split: str
) -> Composer:
    if modality not in MODALITIES:
        raise unknown("modality", modality, MODALITIES)
    valid = Composer().get_params().keys() - {"method"}
    if strange := settings.keys() - valid:
        raise unknown("setting", min(strange), sorted(valid))
    composer = Composer(method, **settings)
    composer._settings()
    if modality == "both" and method != "joint" and composer.temperature is None:
        raise PliantError(
            f"{method} uses prompts beside images only through a temperature. Add --set temperature=search."
        )
    data = labelled.training(split)
    if modality != "image" or method == "prompts" or composer.temperature is not None:
        data = replace(data, prompts=labelled.prompts(data.design, prompts))
        if data.prompts is None:
            raise PliantError("This method, modality or temperature needs prompts. Leave out --prompts none.")
        if modality == "text":
            data = data.as_text()
    validation = labelled.part("val") if composer.temperature == "search" else None
    return composer._fit(data, labelled.collection._card(), validation)


def classify_images(
    composer: Composer,
    files: Sequence[Path],
    collection: Collection | None,
    top: int,
    candidates: Path | None,
    runtime: str | None,
    progress: Progress,
) -> tuple[list[dict[str, Any]], list[dict[str, str]]]:
    """The best combinations for each of `files`, or else for the collection's images; and the files skipped."""
    checked_top(top)
    choices = None if candidates is None else _read_candidates(candidates, composer)
    if choices is None and (limited := composer._fitted.limited_to) is not None:
        _log.info("Choosing among the %s combinations that have prompts.", f"{len(limited):,}")
        choices = composer._fitted.design.decode(limited)
    composer._codes(choices)
    skipped: list[dict[str, str]] = []
    if collection is not None:
        composer._require_model_of(collection)
    if files:
        card = collection._card() if collection is not None else composer._card
        if card is None:
            raise PliantError("This composer does not record its model. Add a collection of that model (-c).")
        looks = () if collection is None else collection._looks()
        ids, vectors, skipped = embed_loose(files, Encoder(card, runtime), progress, looks)
    elif collection is not None:
        ids, vectors, _ = collection._snapshot()
    else:
        raise PliantError("There is nothing to label. Give image files, folders, or a collection (-c).")
    labels, scores = composer.predict_top(vectors, top, choices)
    seen = set(composer.combinations_)
    return [
        {
            "id": key,
            "top": [
                {"labels": dict(zip(composer.factors_, row, strict=True)), "score": score, "seen": tuple(row) in seen}
                for row, score in zip(rows, values, strict=True)
            ],
        }
        for key, rows, values in zip(ids, labels.tolist(), scores.tolist(), strict=True)
    ], skipped


def compare(
    composers: Mapping[str, Composer], labelled: LabelledImages, split: str, worlds: Sequence[str], **options: Any
) -> list[dict[str, Any]]:
    """A record for each world and composer, with its paired difference from the first composer."""
    if labelled.splits is None:
        _log.warning(
            "The labels have no split, so all images are evaluated. Any that were fitted on flatter the result."
        )
    vectors, rows = labelled.part("all" if labelled.splits is None else split)
    if not worlds:
        models = [composer._fitted for composer in composers.values()]
        whole = all(model.limited_to is None and model.design.size <= MAX_COMBINATIONS for model in models)
        worlds = WORLDS if whole else ["closed"]
        if not whole:
            _log.info("The open world is left out: it has too many combinations, or some without a prompt.")
    records = []
    for world in worlds:
        first: Evaluation | None = None
        for name, composer in composers.items():
            composer._require_model_of(labelled.collection)
            design = composer._fitted.design
            if design.factors != labelled.factors:
                raise PliantError(
                    f"{name} has the factors {', '.join(design.factors)}, not {', '.join(labelled.factors)}."
                )
            result = evaluate(composer, vectors, rows, world=world, **options)
            record = {"method": name, "world": world, "images": result.images, "left_out": result.left_out}
            record |= {"figures": result.figures, "intervals": result.intervals}
            record["curve"] = dict(zip(("seen", "unseen"), np.array(result.curve).tolist(), strict=True))
            if first and first._draws != result._draws:
                _log.warning("%s has seen other combinations than the first, so their figures are not paired.", name)
            elif first and result.intervals:
                record["difference"] = result.minus(first)
            first = first or result
            records.append(record)
    return records


def _read_candidates(path: Path, composer: Composer) -> list[Combination]:
    names = [fold_header(factor) for factor in composer.factors_]
    table = read_table(path, names)
    columns = []
    for name, cells, primitives in zip(names, table.require(*names), composer.primitives_, strict=True):
        known = {fold_label(primitive): primitive for primitive in primitives}
        for row, cell in enumerate(cells):
            if fold_label(cell) not in known:
                raise table.error(row, str(unknown(name, cell, primitives)))
        columns.append([known[fold_label(cell)] for cell in cells])
    return list(dict.fromkeys(zip(*columns, strict=True)))
