"""The library's results as the API's JSON. No record names a file on the server."""

from typing import Any

from pliant._collection.browser import CombinationHits, Grid
from pliant._collection.core import CollectionCore
from pliant._review.core import Proposal
from pliant._search.hits import Hits, details_of
from pliant._search.methods.registry import AUTO, usable_methods
from pliant._search.query import KNOWLEDGE, Part
from pliant._store.reader import Item
from pliant._store.scenes import StoredScene

_MAX_FILTER_VALUES = 500  # a factor with more values is not offered as a filter


def collection_record(core: CollectionCore) -> dict[str, Any]:
    summary = core.summary()
    knowledge = {part for part in KNOWLEDGE if part in summary["remembers"]}
    if core.browser.vocabulary() is not None:  # it may be a review's
        knowledge.add(Part.VOCABULARY)
    return {
        "name": core.path.stem,
        "model": summary["model"].rpartition("/")[2],
        "labels": {name: counts for name, counts in summary["labels"].items() if len(counts) <= _MAX_FILTER_VALUES},
        "vocabulary": core.browser.factors(),
        "methods": [AUTO, *usable_methods(knowledge)],
        "remembers": summary["remembers"],
        "scenes": summary["scenes"],
        "extent": summary["extent"],
        "dates": summary["dates"],
        **core.status(),
    }


def item_record(item: Item) -> dict[str, Any]:
    record: dict[str, Any] = {"id": item.id, "labels": item.labels}
    if item.picture and item.picture.window:
        record["scene"] = item.file
        record["window"] = item.picture.window
        record["date"] = item.date
    return record


def hits_record(hits: Hits) -> dict[str, Any]:
    details = details_of(hits)
    record = hits.to_dict()
    for hit, item in zip(record["hits"], details.items, strict=True):
        del hit["path"]
        hit.update(item_record(item))
    record["examples"] = [item_record(item) for item in details.examples]
    return record


def proposals_record(proposals: list[Proposal]) -> dict[str, Any]:
    """Each image's `probability` and `decided_by` are single values, or by factor if its `prediction` is."""
    records = []
    for item, value, probabilities, deciders in proposals:
        record = {**item_record(item), "prediction": value}
        for name, values in (("probability", probabilities), ("decided_by", deciders)):
            record[name] = dict(zip(value, values, strict=True)) if isinstance(value, dict) else values[0]
        records.append(record)
    return {"items": records}


def grid_record(grid: Grid) -> dict[str, Any]:
    cells = [
        [{"count": cell.count, "seen": cell.seen, "probability": cell.probability, "id": best.id} for cell, best in row]
        for row in grid.cells
    ]
    return {"rows": grid.rows, "columns": grid.columns, "cells": cells}


def combination_record(combination: CombinationHits) -> dict[str, Any]:
    scored = zip(combination.items, combination.probabilities.tolist(), strict=True)
    return {"hits": [{**item_record(item), "score": score} for item, score in scored], "tilt": combination.tilt}


def scene_record(stored: StoredScene) -> dict[str, Any]:
    scene = stored.scene
    return {"number": stored.file, "id": stored.id, "width": scene.width, "height": scene.height, "date": scene.date}
