"""The library's results as the API's JSON. No record names a file on the server."""

from contextlib import suppress
from typing import Any

import numpy as np

from pliant._base.errors import PliantError
from pliant._collection.collection import Collection
from pliant._collection.factors import CombinationHits, Grid
from pliant._geo.atlas import IMPORTED, ImportedGround, MappedScene
from pliant._io.pictures import frame_of
from pliant._io.tables.label_checks import holds_names
from pliant._review.proposals import Proposal
from pliant._search.combinations import Cell
from pliant._search.hits import Hits
from pliant._search.methods.registry import AUTO, all_methods, usable_methods
from pliant._search.query import KNOWLEDGE, Part
from pliant._search.workspace import TEXTS
from pliant._store.reader import Item
from pliant._store.scenes import StoredScene

_MAX_FILTER_VALUES = 500  # a factor with more values is not offered as a filter
_DEGREE_DECIMALS = 8  # which is about a millimetre


def collection_record(collection: Collection) -> dict[str, Any]:
    summary = collection.info()
    knowledge = {part for part in KNOWLEDGE if part in summary["remembers"]}
    if collection.factors.word_vocabulary() is not None:  # it may be a review's
        knowledge.add(Part.VOCABULARY)
    vocabulary = collection.factors.vocabulary()
    return {
        "name": collection.path.stem,
        "model": summary["model"].rpartition("/")[2],
        "takes_words": collection.encoder.embeds_any_text or TEXTS.name in summary["remembers"],
        "labels": {name: counts for name, counts in summary["labels"].items() if _suits_a_menu(counts)},
        "tagged": summary["tagged"],
        "vocabulary": None if vocabulary is None else vocabulary.to_dict(),
        "methods": [AUTO, *usable_methods(knowledge, has_text_model=collection.encoder.embeds_any_text)],
        "purposes": {name: method.purpose for name, method in all_methods().items()},
        "remembers": summary["remembers"],
        "scenes": summary["scenes"],
        "extent": summary["extent"],
        "dates": summary["dates"],
        **collection.browser.status(),
    }


def _suits_a_menu(counts: dict[str, int]) -> bool:
    return len(counts) <= _MAX_FILTER_VALUES and not holds_names(len(counts), sum(counts.values()))


def item_record(item: Item) -> dict[str, Any]:
    record: dict[str, Any] = {"id": item.id, "labels": item.labels}
    if item.guessed:
        record["guessed"] = item.guessed
    if item.picture and item.picture.window:
        record |= {"scene": item.file, "window": item.picture.window}
    elif item.corners is not None:
        record["scene"] = IMPORTED
    if "scene" in record or item.date:
        record["date"] = item.date
        record["corners"] = None if item.corners is None else item.corners.round(_DEGREE_DECIMALS).tolist()
    if item.changed and item.picture:
        record |= {"changed": item.changed, "frame": frame_of(item.picture)}
    if item.earlier:
        record["earlier"] = item_record(item.earlier)
    return record


def hits_record(hits: Hits) -> dict[str, Any]:
    record = hits.to_dict()
    for hit, item in zip(record["hits"], hits.records, strict=True):
        del hit["path"]
        hit.update(item_record(item))
    record["examples"] = [item_record(item) for item in hits.examples]
    return record


def proposals_record(proposals: list[Proposal]) -> dict[str, Any]:
    """Each image's `probability` and `decided_by` are single values, or by factor if its `prediction` is."""
    records = []
    for item, value, probabilities, deciders, _ in proposals:
        record = {**item_record(item), "prediction": value}
        if isinstance(value, list) and item.picture:
            with suppress(PliantError, OSError):  # the page then shows that the picture is missing
                record["frame"] = frame_of(item.picture)
        for name, values in (("probability", probabilities), ("decided_by", deciders)):
            record[name] = dict(zip(value, values, strict=True)) if isinstance(value, dict) else values[0]
        records.append(record)
    return {"items": records}


def grid_record(grid: Grid) -> dict[str, Any]:
    combinations = grid.combinations
    cells = [
        [_cell_record(cell, best_id) for cell, best_id in zip(row, best_ids, strict=True)]
        for row, best_ids in zip(combinations.cells, grid.best_ids, strict=True)
    ]
    return {
        "rows": combinations.rows.words,
        "columns": combinations.columns.words,
        "cells": cells,
        "total": combinations.total,
        "left_out": {"rows": combinations.rows.left_out, "columns": combinations.columns.left_out},
        "sampled": combinations.step > 1,
    }


def _cell_record(cell: Cell, best_id: str | None) -> dict[str, Any]:
    counts = {"count": cell.count, "labelled": cell.labelled, "guessed": cell.guessed}
    return {**counts, "seen": cell.seen, "probability": cell.probability, "id": best_id}


def combination_record(combination: CombinationHits) -> dict[str, Any]:
    images = combination.images
    facts = zip(images.probabilities.tolist(), images.is_member.tolist(), images.is_labelled.tolist(), strict=True)
    hits = [
        {**item_record(item), "score": score, "member": is_member, "labelled": is_labelled}
        for item, (score, is_member, is_labelled) in zip(combination.items, facts, strict=True)
    ]
    return {"hits": hits, "tilt": combination.tilt}


def mapped_scene_record(mapped: MappedScene) -> dict[str, Any]:
    outline = None if mapped.outline is None else mapped.outline.round(_DEGREE_DECIMALS).tolist()
    return {**scene_record(mapped.stored), "outline": outline}


def imported_record(ground: ImportedGround) -> dict[str, Any] | None:
    """Return the imported vectors' ground in the form of a scene, with its latest `dates`; or None if it is empty."""
    if not len(ground):
        return None
    dates = [date for date in np.unique(ground.footprints.dates).tolist() if date][-_MAX_FILTER_VALUES:]
    outline = ground.outline.round(_DEGREE_DECIMALS).tolist()
    return {"number": IMPORTED, "id": "imported vectors", "date": None, "dates": dates, "outline": outline}


def scene_record(stored: StoredScene) -> dict[str, Any]:
    scene = stored.scene
    return {"number": stored.file, "id": stored.id, "width": scene.width, "height": scene.height, "date": scene.date}
