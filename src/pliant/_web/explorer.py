"""What the API answers about a collection, as plain data. Nothing that it returns names a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from pliant._base.errors import PliantError
from pliant._collection.facade import Collection
from pliant._search.combinations import Combinations
from pliant._search.concepts.classifiers import Reading
from pliant._search.context import Space
from pliant._search.examples import resolve_examples
from pliant._search.filters import allowed
from pliant._search.hits import Hits
from pliant._search.methods.registry import usable
from pliant._search.scorer import read_example
from pliant._store.reader import Item, Reader
from pliant._store.vector_cache import Scan
from pliant._web import forms
from pliant._web.uploads import Uploads

_MOST_LABELS = 500  # values of a factor, to be offered as a filter


class Explorer:
    def __init__(self, collection: Collection) -> None:
        self.collection, self.uploads = collection, Uploads(collection)
        self._grid: tuple[Reading, Combinations] | None = None

    def status(self) -> dict[str, Any]:
        with self.collection._database.reading() as reader:
            return {"items": reader.count(), "version": reader.meta("version")}

    def about(self) -> dict[str, Any]:
        info, vocabulary = self.collection.info(), None
        if composer := self.collection._remembered("composer"):
            vocabulary = dict(zip(composer.model.design.factors, composer.model.design.primitives, strict=True))
        return {
            "name": self.collection.path.stem,
            "model": info["model"].rpartition("/")[2],
            "labels": {name: values for name, values in info["labels"].items() if len(values) <= _MOST_LABELS},
            "vocabulary": vocabulary or self.collection.vocabulary,
            "methods": ["auto", *usable(info["remembers"])],
            **{name: info[name] for name in ("remembers", "scenes", "extent", "dates")},
            **self.status(),
        }

    def browse(self, form: forms.Browse) -> dict[str, Any]:
        with self._viewing() as (reader, scan, _):
            items = scan.items
            if len(items) and (form.where or form.path or form.within or form.dates):
                items = items[allowed(reader, scan, form.where, form.path, form.within, form.dates)]
            page = reader.describe(items[min(form.offset, len(items)) :][: form.limit].tolist())
        return {"total": len(items), "items": [*map(item_record, page)]}

    def search(self, form: forms.Search) -> Hits:
        return self.collection.search(like=self._examples(form), **form.model_dump(exclude={"like", "uploads"}))

    def read(self, form: forms.Examples) -> dict[str, Any]:
        with self._viewing() as (reader, _, space):
            reading = self._reading(reader, space)
            vectors = resolve_examples(self._examples(form), reader, self.collection._encoder)[0]
        if not len(vectors):
            raise PliantError("Give an example to read.")
        rows = zip(reading.vocabulary.factors, reading.vocabulary.words, read_example(reading, vectors), strict=True)
        return {factor: {"word": words[p.argmax()], "probability": float(p.max())} for factor, words, p in rows}

    def grid(self, factors: tuple[str, str]) -> dict[str, Any]:
        with self._viewing() as (reader, scan, space):
            grid = self._combinations(reader, space, factors)
            items = iter(reader.describe(int(scan.items[cell["place"]]) for row in grid.cells for cell in row))
        cells = [
            [{k: v for k, v in cell.items() if k != "place"} | {"id": next(items).id} for cell in row]
            for row in grid.cells
        ]
        return {"rows": grid.words[0], "columns": grid.words[1], "cells": cells}

    def cell(self, factors: tuple[str, str], pair: tuple[str, str], k: int) -> dict[str, Any]:
        with self._viewing() as (reader, scan, space):
            grid = self._combinations(reader, space, factors)
            places, chances = grid.best(pair, k)
            items = reader.describe(scan.items[places].tolist())
        hits = [item_record(item) | {"score": chance} for item, chance in zip(items, chances.tolist(), strict=True)]
        return {"hits": hits, "tilt": grid.tilt(pair)}

    def _examples(self, form: forms.Examples) -> list[Any]:
        return [*form.like, *(np.asarray(self.uploads[key].vector) for key in form.uploads)]

    @contextmanager
    def _viewing(self) -> Iterator[tuple[Reader, Scan, Space]]:
        with self.collection._database.reading() as reader:
            scan = self.collection._scan.current(reader, whole=False)
            yield reader, scan, self.collection._searcher.space(scan)

    def _reading(self, reader: Reader, space: Space) -> Reading:
        knowledge = self.collection._searcher.knowledge
        if not len(space.whole):
            raise PliantError("The collection is empty. Index some images first.")
        if composer := knowledge.remembered(reader, "composer"):
            return space.read_by_composer(composer.model)
        if space.has_text and (vocabulary := knowledge.remembered(reader, "vocabulary")):
            return space.read_by_words(vocabulary)
        raise PliantError("The collection has no composer or vocabulary. Run 'pliant fit' or 'pliant remember'.")

    def _combinations(self, reader: Reader, space: Space, factors: tuple[str, str]) -> Combinations:
        reading = self._reading(reader, space)
        if self._grid is None or self._grid[0] is not reading or self._grid[1].factors != factors:
            composer = self.collection._searcher.knowledge.remembered(reader, "composer")
            self._grid = reading, Combinations(space, reading, composer and composer.model, factors)
        return self._grid[1]


def item_record(item: Item) -> dict[str, Any]:
    record: dict[str, Any] = {"id": item.id, "labels": item.labels}
    if item.picture and item.picture.window:
        record |= {"scene": item.file, "window": item.picture.window, "date": item.date}
    return record


def hits_record(hits: Hits) -> dict[str, Any]:
    record = hits.to_dict()
    for hit, item in zip(record["hits"], hits._items, strict=True):
        del hit["path"]
        hit |= item_record(item)
    return record | {"examples": [*map(item_record, hits._examples)]}
