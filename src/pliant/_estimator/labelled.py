"""The images of a collection that have a label for every factor, with their split and their prompts."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError, listing, unknown
from pliant._base.text import fold_header
from pliant._base.vectors import Floats, Ints
from pliant._collection.facade import Collection
from pliant._compose.design import Combination, Design, distinct
from pliant._compose.metrics import WORLDS, Task
from pliant._compose.splits import split_codes
from pliant._compose.training import Prompts, Training
from pliant._sources.datasets.layouts import read_layout
from pliant._sources.tables.labels import LabelTable
from pliant._sources.tables.matching import IdMatcher
from pliant._store.schema import FOLDER_FACTOR

SPLITS = ("train", "val", "test")
PROMPT_SETS = ("auto", "product", "observed", "none")
MOST_PROMPTS = 30_000  # for "auto": MIT-States's product fits, C-GQA's and VSR's do not

_SPLIT_NAMES = {"training": "train", "valid": "val", "validation": "val", "dev": "val", "testing": "test"}
_log = logging.getLogger("pliant")


@dataclass(frozen=True)
class LabelledImages:
    collection: Collection
    factors: tuple[str, ...]
    ids: list[str]
    vectors: Floats
    rows: list[Combination]
    splits: NDArray[np.str_] | None
    template: str

    @classmethod
    def of(
        cls,
        collection: Collection,
        labels: Path | None = None,
        factors: Sequence[str] | None = None,
        template: str | None = None,
    ) -> "LabelledImages":
        """From the collection's own labels, or from a table or a benchmark's folder in their place."""
        ids, vectors, columns = collection._snapshot()
        places, usual = list(range(len(ids))), None
        if labels is not None and labels.is_dir():
            places, columns, usual = _from_layout(labels, ids)
        elif labels is not None:
            with collection._database.reading() as reader:
                matched, report = LabelTable.read(labels).match(ids, reader.prefixes())
            if report.unmatched_rows:
                _log.warning("Rows of %s that match no image: %s.", labels, f"{len(report.unmatched_rows):,}")
            columns = {factor: [matched.get(key, {}).get(factor) for key in ids] for factor in report.factors}
        chosen = _choose_factors(columns, factors)
        rows = list(zip(*(columns[factor] for factor in chosen), strict=True))
        kept = [number for number, row in enumerate(rows) if all(row)]
        if not kept:
            raise PliantError(f"No image has a label for each of {listing(chosen)}. Choose other factors (--factor).")
        if len(kept) < len(rows):
            _log.warning(
                "Left out %s images that lack a label for %s.", f"{len(rows) - len(kept):,}", " or ".join(chosen)
            )
        splits = None
        if any(columns.get("split", ())) and "split" not in chosen:
            names = [columns["split"][number] or "" for number in kept]
            splits = np.array([_SPLIT_NAMES.get(name, name) for name in names])
            if others := Counter(splits[~np.isin(splits, SPLITS)].tolist()):
                _log.warning("%s images are in no split: %s.", f"{others.total():,}", listing(map(repr, others)))
        if template is None:
            template = (
                usual
                if usual and (*chosen, "split") == tuple(columns)
                else "an image of a " + " ".join(f"{{{f}}}" for f in chosen)
            )
        items = [places[number] for number in kept]
        return cls(
            collection, chosen, [ids[item] for item in items], vectors[items], [rows[n] for n in kept], splits, template
        )

    @cached_property
    def by_id(self) -> Ints:
        """The places in order of id. Random draws go by it, so that the order of indexing does not matter."""
        return np.argsort(self.ids, kind="stable")

    def composite(self) -> "LabelledImages":
        if len(self.factors) < 2:
            raise PliantError(f"This needs two factors or more, and {self.collection.path} has only {self.factors[0]}.")
        return self

    def within(self, splits: Sequence[str]) -> "LabelledImages":
        """Only these splits; with none named, all but 'train'."""
        if "all" in splits or (self.splits is None and not splits):
            return self
        for split in splits:
            self.part(split)
        if self.splits is None:
            return self
        places = np.flatnonzero(np.isin(self.splits, splits) if splits else self.splits != "train")
        return self.only(places) if len(places) else self

    def only(self, places: Ints) -> "LabelledImages":
        ids, rows = [self.ids[place] for place in places], [self.rows[place] for place in places]
        splits = None if self.splits is None else self.splits[places]
        return replace(self, ids=ids, vectors=self.vectors[places], rows=rows, splits=splits)

    def with_splits(self, seed: int) -> "LabelledImages":
        """As it is if it has a split column; otherwise with a seeded compositional split."""
        if self.splits is not None:
            return self
        _log.info("The labels have no 'split' column, so some combinations are held out at random (seed %d).", seed)
        codes = Design.of(self.factors, self.rows).encode(self.rows)
        return replace(self, splits=split_codes(codes[self.by_id], 0.3, 0.4, seed)[np.argsort(self.by_id)])

    def part(self, split: str) -> tuple[Floats, list[Combination]]:
        """The vectors and labels of one split, or of 'all'. Labels with no split column are all 'train'."""
        if split == "all" or (self.splits is None and split == "train"):
            return self.vectors, self.rows
        if self.splits is None or split not in self.splits:
            present = [] if self.splits is None else np.unique(self.splits).tolist()
            raise PliantError(
                f"No image is in the split {split!r}. The labels have: {listing(present) or 'no splits'}."
            )
        places = np.flatnonzero(self.splits == split)
        return self.vectors[places], [self.rows[place] for place in places]

    def training(self, split: str = "train") -> Training:
        vectors, rows = self.part(split)
        design = Design.of(self.factors, rows)
        return Training(design, vectors, design.encode(rows))

    def prompts(self, design: Design, which: str = "auto") -> Prompts | None:
        """A text vector for each combination of the full product, or for the `observed` ones of any split."""
        if which not in PROMPT_SETS:
            raise unknown("set of prompts", which, PROMPT_SETS)
        if which == "none":
            return None
        if which == "product" or (which == "auto" and design.size <= MOST_PROMPTS):
            codes = design.product()
        else:
            codes = distinct(design.encode([row for row in self.rows if design.knows(row)]))[0]
        texts = prompt_texts(self.template, design, codes)
        _log.info("Using %s prompts such as %r.", f"{len(texts):,}", texts[0])
        return Prompts(codes, self.collection.embed_texts(texts))


def make_task(design: Design, vectors: Floats, rows: Sequence[Combination], seen: Ints, world: str) -> Task:
    """Images with a primitive that fitting never saw are left out."""
    if world not in WORLDS:
        raise unknown("world", world, WORLDS)
    known = [place for place, row in enumerate(rows) if design.knows(row)]
    codes = design.encode([rows[place] for place in known] or rows)  # if none is known, this names the cause
    kept = vectors if len(known) == len(rows) else vectors[known]
    return Task.of(kept, codes, seen, design.product() if world == "open" else None)


def prompt_texts(template: str, design: Design, codes: Ints) -> list[str]:
    """In lower case, and with the dots of names such as 'Shoes.Oxfords' as spaces."""
    pieces = re.split(r"\{([^{}]*)\}", template)
    slots = [fold_header(name) for name in pieces[1::2]]
    if set(slots) != set(design.factors):
        example = " ".join(f"{{{factor}}}" for factor in design.factors)
        raise PliantError(
            f"The template {template!r} must name each factor and no other, as in 'an image of a {example}'."
        )
    texts = []
    for row in design.decode(codes):
        pieces[1::2] = [re.sub(r"\.(?!\d)", " ", row[design.factors.index(slot)]) for slot in slots]
        texts.append("".join(pieces).lower())
    return texts


def _choose_factors(columns: dict[str, list[str | None]], wanted: Sequence[str] | None) -> tuple[str, ...]:
    if wanted:
        for name in wanted:
            if fold_header(name) not in columns:
                raise unknown("factor", name, columns)
        return tuple(dict.fromkeys(map(fold_header, wanted)))
    names = [name for name in columns if name != "split"]
    if len(names) > 2:  # with two factors from a table, the folders' names are probably not a third
        names = [name for name in names if name != FOLDER_FACTOR]
    if not names:
        raise PliantError("The collection has no labels. Give a table of them (--labels).")
    return tuple(names)


def _from_layout(folder: Path, ids: list[str]) -> tuple[list[int], dict[str, list[str | None]], str]:
    layout, matcher = read_layout(folder), IdMatcher(ids)
    place_of = {key: place for place, key in enumerate(ids)}
    places, rows = [], []
    for example in layout.examples:
        if found := next((found for found in map(matcher, example.paths) if len(found) == 1), None):
            places.append(place_of[found[0]])
            rows.append((*example.labels, example.split))
    if not rows:
        raise PliantError(f"The collection has none of the images that {folder} lists. Index the benchmark's images.")
    if len(rows) < len(layout.examples):
        _log.warning("The collection lacks the images of %s examples.", f"{len(layout.examples) - len(rows):,}")
    names = (*layout.factors, "split")
    return places, dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)), layout.template
