"""Composed image retrieval as CIRR, CIRCO and FashionIQ measure it: Recall@K and mAP@K of a reference and a caption."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pliant._base.errors import PliantError, gist, listing
from pliant._base.tags import tags_of, without_brackets
from pliant._collection.collection import Collection
from pliant._io.tables.cells import LIST_SEPARATOR
from pliant._io.tables.csv_output import Cell
from pliant._io.tables.matching import IdMatcher
from pliant._io.tables.table import Table as QueryTable
from pliant._io.tables.table import read_table
from pliant._output.report import Block, Note, Report, Section, Table
from pliant._search.methods.registry import usable_methods
from pliant._studies.running import model_name, run_steps
from pliant._studies.statistics import mean_with_interval

RECALL_AT = (1, 5, 10, 50)
MAP_AT = (5, 10, 25, 50)

# The names of the columns: plain ones, and then those of the three data sets.
_REFERENCE = ("reference", "reference_img_id", "candidate")
_CAPTION = ("caption", "relative_caption", "captions")
_TARGET = ("target", "targets", "target_hard", "target_img_id")
_FURTHER_TARGETS = "gt_img_ids"  # of CIRCO, which count for the mAP alone


@dataclass(frozen=True)
class CaptionQuery:
    """A reference image and a caption. Recall is of the `targets`, and the mAP of all that are `relevant`."""

    reference: str
    caption: str
    targets: frozenset[str]
    relevant: frozenset[str]


def has_captions(path: Path) -> bool:
    """Whether a table of queries has captions, and not the labels that an edit changes."""
    return not set(_CAPTION).isdisjoint(read_table(path, (*_CAPTION, "subtract")).columns)


def retrieval_study(
    collections: Sequence[Collection], tables: Sequence[Path], options: dict[str, Any], resamples: int, seed: int
) -> Report:
    """Search each collection for the queries of its table. `options` are further arguments of every search."""
    query_sets = [read_queries(table, one.ids) for table, one in zip(tables, collections, strict=True)]
    introduction = (
        "Each query is a reference image and a caption, which is read as any sentence is. The reference is never a "
        f"hit. Figures are in percent, with 95% bootstrap intervals over queries. Seed {seed}."
    )
    steps = [partial(_section, *run, options, resamples, seed) for run in zip(collections, query_sets, strict=True)]
    return Report("Edit study", introduction, run_steps(steps))


def recall_at(k: int, ranking: Sequence[str], targets: Set[str]) -> float:
    """Return 1 if any target is among the first k, and otherwise 0."""
    return float(not targets.isdisjoint(ranking[:k]))


def average_precision_at(k: int, ranking: Sequence[str], relevant: Set[str]) -> float:
    """Return Σ_{i ≤ k} P@i · relevant(i) / min(k, the number of relevant images), as Baldrati et al. (2023) do."""
    ranks = 1 + np.flatnonzero([key in relevant for key in ranking[:k]])
    return float(np.sum(np.arange(1, len(ranks) + 1) / ranks) / min(k, len(relevant)))


def read_queries(path: Path, ids: Sequence[str]) -> list[CaptionQuery]:
    """Read a table whose every id must name one image, since a missing target would lower the figures unseen."""
    table = read_table(path, _CAPTION)
    references, captions, targets = table.require(*(_column(table, names) for names in (_REFERENCE, _CAPTION, _TARGET)))
    further = table.columns.get(_FURTHER_TARGETS, [""] * len(targets))
    match = IdMatcher(ids)
    known = set(ids)

    def find(name: str, row: int) -> str:
        matches = match(name)
        if len(matches) != 1:
            cause = f"could be {listing(matches, 3)}" if matches else "is not in the collection"
            raise table.error(row, f"{name!r} {cause}.")
        return matches[0]

    def find_all(cell: str, row: int) -> frozenset[str]:
        names = [cell] if cell in known else tags_of(without_brackets(cell).strip("[]").replace(",", LIST_SEPARATOR))
        return frozenset(find(name, row) for name in names)

    queries = []
    for row, (reference, caption) in enumerate(zip(references, captions, strict=True)):
        own = find_all(targets[row], row)
        if not own:
            raise table.error(row, "it has no target.")
        sentence = without_brackets(caption).replace(LIST_SEPARATOR, " and ")
        queries.append(CaptionQuery(find(reference, row), sentence, own, own | find_all(further[row], row)))
    return queries


def _column(table: QueryTable, names: Sequence[str]) -> str:
    return next((name for name in names if name in table.columns), names[0])


def _section(
    collection: Collection, queries: list[CaptionQuery], options: dict[str, Any], resamples: int, seed: int
) -> Section:
    about: dict[str, Cell] = {"dataset": collection.path.stem, "model": model_name(collection)}
    title = ", ".join(map(str, about.values()))
    recalls, precisions = [], []
    notes: list[Block] = []
    for method in usable_methods(set(), has_text_model=collection.encoder.embeds_any_text):
        rankings, failures = _rankings(collection, queries, {**options, "method": method})
        if failures:
            notes.append(
                Note(f"{title}: {method} refused {len(failures):,} queries, which count as misses. {failures[0]}.")
            )
        pairs = list(zip(rankings, queries, strict=True))
        recall: dict[str, Cell] = {"method": method, "queries": len(queries)}
        precision = dict(recall)
        for k in RECALL_AT:
            values = [recall_at(k, ranking, query.targets) for ranking, query in pairs]
            recall |= mean_with_interval(f"Recall@{k}", values, resamples, seed)
        for k in MAP_AT:
            values = [average_precision_at(k, ranking, query.relevant) for ranking, query in pairs]
            precision |= mean_with_interval(f"mAP@{k}", values, resamples, seed)
        recalls.append(recall)
        precisions.append(precision)

    caption = f"{len(queries):,} queries over {len(collection):,} images."
    return Section(title, [Table("recall", caption, recalls, about), Table("map", "", precisions, about), *notes])


def _rankings(
    collection: Collection, queries: list[CaptionQuery], options: dict[str, Any]
) -> tuple[list[list[str]], list[str]]:
    """Return the first hits of each query, which are none if it is refused; and the reason for each refusal."""
    depth = max(*RECALL_AT, *MAP_AT)
    rankings: list[list[str]] = []
    failures = []
    for query in queries:
        try:
            hits = collection.search(query.caption, like=query.reference, k=depth, exact=True, max_overlap=1, **options)
        except PliantError as error:
            failures.append(gist(error))
            rankings.append([])
        else:
            rankings.append(hits.ids)
    return rankings, failures
