"""The result of a search."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol, overload

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.files import StrPath
from pliant._base.installs import import_extra
from pliant._base.text import count_of
from pliant._base.vectors import Floats, Ints
from pliant._geo.footprints import footprints_of, geojson
from pliant._io import markup
from pliant._io.layers import (
    CSV,
    DATE_COLUMNS,
    GEOJSON,
    Layer,
    centre_columns,
    date_columns,
    export_layer,
)
from pliant._io.tables.csv_output import Cell
from pliant._io.tables.own_columns import LABEL_PREFIX, decider_columns
from pliant._io.thumbnails import MAX_THUMBNAILS, thumbnail_grid
from pliant._search.confidence.verdict import Verdict
from pliant._search.hit import Hit
from pliant._search.ranking import PassedOver
from pliant._search.request import in_one_line
from pliant._store.reader import Item

HITS_LAYER = "hits"  # its name in a GeoPackage
SCORE_DECIMALS = 6  # in a table


class Scoring(Protocol):
    """What hits need of the search that found them."""

    @property
    def verdict(self) -> Verdict: ...

    @property
    def explanation(self) -> dict[str, Any] | None: ...

    @property
    def passing_items(self) -> Ints: ...

    def score_items(self, items: Ints) -> Floats: ...


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Hits:
    """The best matches of a search, best first.

    They are a sequence of `Hit`, so they can be counted, indexed and looped over. A slice keeps the whole search's
    confidence. In a notebook, they show as thumbnails.

    Attributes
    ----------
    scores
        Each hit's score, as an array. Scores compare within one search only.
    method
        The method that ranked the hits. It is never ``"auto"``.
    calibrated
        Whether the confidence was calibrated for this collection's model. If not, it borrows the default
        model's calibration. It is None for a search with no confidence.
    entanglement
        The cosine between the plus words and the minus words, if there are both. The higher it is, the
        more of what is added is lost with what is subtracted.
    parsed
        How the search's `text` was read, as ``{"plus": [...], "minus": [...]}``, with ``"keep"`` if it named the
        example. It is None if there was no text.
    notes
        Things to know about this result, such as a fallback to another method, in plain words.
    """

    scores: Floats
    method: str
    calibrated: bool | None
    entanglement: float | None
    parsed: dict[str, list[str]] | None = None
    notes: list[str]

    # The rest is for Pliant's own code.
    records: list[Item]
    ranks: range
    examples: list[Item]  # those that are in the collection
    passed_over: list[PassedOver]  # the tiles that score as high, but are examples or repeat a better hit
    is_cut_by_default: bool  # whether they end where they do only because nobody said how many to return
    model: str
    arguments: dict[str, Any]  # the query with its filters, as plain data
    check_outputs: Callable[[Sequence[Path]], None]
    search: Scoring

    def __getstate__(self) -> dict[str, Any]:
        """Pickle what the search has found, and not the search, which holds the whole collection."""
        return vars(self) | {"search": SimpleNamespace(verdict=self.search.verdict, explanation=self.explanation)}

    @cached_property
    def ids(self) -> list[str]:
        """Each hit's id."""
        return [item.id for item in self.records]

    @cached_property
    def paths(self) -> list[Path | None]:
        """Each hit's file. A tile has its scene's, and an imported vector or a web address has None."""
        return [item.path for item in self.records]

    @cached_property
    def labels(self) -> list[dict[str, str]]:
        """Each hit's labels, by factor."""
        return [item.labels for item in self.records]

    @cached_property
    def footprints(self) -> list[dict[str, Any] | None]:
        """Each hit's outline on the ground as a GeoJSON geometry, or None."""
        items = self.records
        return geojson(footprints_of(items)) if any(item.corners is not None for item in items) else [None] * len(items)

    @cached_property
    def dates(self) -> list[str | None]:
        """Each hit's date as ``YYYY-MM-DD``, or None."""
        return [item.date for item in self.records]

    @cached_property
    def before_ids(self) -> list[str | None]:
        """In a search for change, the id of the earlier tile that covers most of each hit; otherwise None."""
        return [item.earlier.id if item.earlier else None for item in self.records]

    @cached_property
    def before_dates(self) -> list[str | None]:
        """The dates of those tiles. A hit's own id and date are those of its later tile."""
        return [item.earlier.date if item.earlier else None for item in self.records]

    @property
    def confidence(self) -> float | None:
        """With words or for change, the probability that most of the top ten have what the words ask; otherwise None.

        They must have the plus words and lack the minus words. It is computed when it is first read.
        """
        return self.search.verdict.confidence

    @property
    def kept(self) -> float | None:
        """If the hits have what the words ask, the probability that most also keep the example's other factors.

        It is None without an example, and where no vocabulary or composer says what the factors are.
        """
        return self.search.verdict.kept

    @property
    def explanation(self) -> dict[str, Any] | None:
        """How the method classified the example, and what it changed and kept. It is None for other methods.

        It has the keys ``read_as``, ``changed`` and ``kept``, and ``text`` says all that in a sentence.
        """
        return self.search.explanation

    @property
    def reason(self) -> str | None:
        """What the doubt is, if `confidence` or `kept` is under a half."""
        return self.search.verdict.reason

    @property
    def suggestion(self) -> str | None:
        """What to try, if there is a `reason`."""
        return self.search.verdict.suggestion

    def __len__(self) -> int:
        return len(self.records)

    def __repr__(self) -> str:
        first = f", first {self.ids[0]!r}" if len(self) else ""
        return f"<Hits: {len(self):,} by {self.method}{first}>"

    def __iter__(self) -> Iterator[Hit]:
        return (self[index] for index in range(len(self)))

    def __contains__(self, hit: object) -> bool:
        return (hit.id if isinstance(hit, Hit) else hit) in self.ids

    @overload
    def __getitem__(self, index: int) -> Hit: ...

    @overload
    def __getitem__(self, index: slice) -> "Hits": ...

    def __getitem__(self, index: int | slice) -> "Hit | Hits":
        if not isinstance(index, slice):
            return Hit(self.records[index], self.ranks[index], float(self.scores[index]))

        kept = range(len(self))[index]
        scores = self.scores[index]
        has_first, has_last = 0 in kept, len(self) - 1 in kept
        highest = np.inf if has_first else scores.max(initial=-np.inf)
        lowest = -np.inf if has_last else scores.min(initial=np.inf)
        return replace(
            self,
            scores=scores,
            records=self.records[index],
            ranks=self.ranks[index],
            passed_over=[tile for tile in self.passed_over if lowest <= tile.score <= highest],
            is_cut_by_default=self.is_cut_by_default and has_last,
        )

    def _repr_html_(self) -> str:
        shown = self[:MAX_THUMBNAILS]
        confidence = self.confidence
        lines = [
            None
            if confidence is None
            else f"{confidence:.0%} confidence that most of the first ten have what you asked.",
            None if self.kept is None else f"{self.kept:.0%} that they then keep the rest of the example.",
            self.reason and f"{self.reason} {self.suggestion}",
            self.explanation["text"] if self.explanation else None,
        ]
        notes = [*self.notes, f"The first {len(shown)} are shown." if len(shown) < len(self) else None]
        return markup.panel(
            f"{count_of(len(self), 'hit')} for {in_one_line(self.arguments)}",
            markup.paragraphs(lines),
            thumbnail_grid(shown.records, [f"{hit.rank}. {hit.id}" for hit in shown]),
            markup.paragraphs(notes, faint=True),
        )

    def to_frame(self) -> Any:
        """Return the hits as a data frame of pandas, as ``pandas.DataFrame(hits)`` does."""
        pandas = import_extra("pandas", "frames", "A data frame")
        return pandas.DataFrame(list(self), columns=None if len(self) else ["rank", "id", "score", "path"])

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain data, as ``pliant search --json`` prints it."""
        hits = []
        for item, score, footprint in zip(self.records, self.scores.tolist(), self.footprints, strict=True):
            path = None if item.path is None else str(item.path)
            hit = {"id": item.id, "score": score, "path": path, "labels": item.labels}
            if item.guessed:
                hit["guessed"] = list(item.guessed)
            if (item.picture and item.picture.scene) or footprint or item.date:
                hit["footprint"] = footprint
                hit |= {name: value for name, (value,) in date_columns([item]).items()}
            if item.changed:
                hit["changed"] = list(map(list, item.changed))
            hits.append(hit)
        return {
            "method": self.method,
            "confidence": self.confidence,
            "kept": self.kept,
            "reason": self.reason,
            "suggestion": self.suggestion,
            "calibrated": self.calibrated,
            "explanation": self.explanation,
            "entanglement": self.entanglement,
            "parsed": self.parsed,
            "notes": self.notes,
            "hits": hits,
        }

    def to_geojson(self, *, merge: bool = False) -> dict[str, Any]:
        """Return the hits as a GeoJSON feature collection (RFC 7946). A hit with no footprint has a null geometry.

        With `merge`, a feature is a polygon of neighbouring tiles of one date, with its area and its best hit's rank.
        It includes the tiles that score as high as the hits, but were passed over for their overlap or as examples.
        The search must have had a `k` or a `min_score`, since that decides the area.
        """
        return _layer(self, GEOJSON, merge=merge).to_geojson()

    def export(self, path: StrPath, *, merge: bool = False) -> None:
        """Write the hits to a .csv file, or with their query and model as a layer: .gpkg, .geojson or .parquet.

        `merge` is as for `to_geojson`. A GeoPackage keeps its other layers. The new one is called ``hits``, unless
        you name it as in ``areas.gpkg#tanks``.
        """
        export_layer(Path(path), HITS_LAYER, self.check_outputs, partial(_layer, self, merge=merge))


def hit_rows(hits: Hits) -> tuple[list[str], list[list[Cell]]]:
    """Return the header and rows of a table of hits."""
    columns = _table_columns(hits)
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]


def _table_columns(hits: Hits) -> dict[str, Sequence[Cell]]:
    """Tiles also get their centre and their date."""
    columns: dict[str, Sequence[Cell]] = {
        "rank": hits.ranks,
        "score": [round(score, SCORE_DECIMALS) for score in hits.scores.tolist()],
        "id": hits.ids,
    }
    if any(item.corners is not None for item in hits.records):
        columns |= centre_columns(hits.records)
    if any(hits.dates):
        columns |= date_columns(hits.records)
    for factor in sorted({factor for labels in hits.labels for factor in labels}):
        name = LABEL_PREFIX + factor if factor in columns else factor
        columns[name] = [labels.get(factor) for labels in hits.labels]
    return columns | _deciders(hits.records)


def _deciders(items: Sequence[Item]) -> dict[str, Any]:
    """Return the columns that mark the labels which are a model's, if there are any."""
    factors = sorted({factor for item in items for factor in item.guessed})
    labels = {factor: [item.labels.get(factor) for item in items] for factor in factors}
    guessed = {factor: [row for row, item in enumerate(items) if factor in item.guessed] for factor in factors}
    return decider_columns(labels, guessed)


def require_mergeable(hits: Hits) -> None:
    if hits.records and all(item.corners is None for item in hits.records):
        raise PliantError("These hits have no footprints, so they cannot be merged.")
    if hits.is_cut_by_default:
        raise PliantError(
            f"A search returns {len(hits)} hits unless it is told otherwise, so their area would mean nothing. "
            "Say where the hits end, with k or min_score (-k or --min-score), or let a review find that out."
        )


def _also_merged(hits: Hits) -> list[PassedOver]:
    """Return the tiles that are merged with the hits. An example only closes a gap, and makes no polygon by itself."""
    import shapely

    example_ids = {example.id for example in hits.examples}
    others = [tile.record for tile in hits.passed_over if tile.record.id not in example_ids]
    tiles = [*hits.records, *others]
    tree = shapely.STRtree(footprints_of(tiles))

    def adjoins(example: Item) -> bool:
        return any(tiles[index].date == example.date for index in tree.query(footprints_of([example])[0]))

    return [tile for tile in hits.passed_over if tile.record.id not in example_ids or adjoins(tile.record)]


def _layer(hits: Hits, file_format: str, *, merge: bool) -> Layer:
    if file_format == CSV and not merge:
        return Layer(HITS_LAYER, _table_columns(hits), None, {})

    others = _also_merged(hits) if merge else []
    items = [*hits.records, *(tile.record for tile in others)]
    own: dict[str, Sequence[Any]] = {
        "rank": [*hits.ranks, *[None] * len(others)],
        "id": [item.id for item in items],
        "score": [*hits.scores.tolist(), *(tile.score for tile in others)],
        **date_columns(items),
    }
    constants = {"query": in_one_line(hits.arguments), "model": hits.model, "method": hits.method}
    metadata: dict[str, Any] = {**constants, "query": hits.arguments}
    if merge:  # the confidence is about the first ten hits, and says nothing of an area
        require_mergeable(hits)
        metadata["lowest_score"] = min(own["score"], default=None)
        return Layer(HITS_LAYER, own, footprints_of(items), metadata, constants).merged(list(own))

    taken = {*own} if file_format == GEOJSON else {*own, *constants, *DATE_COLUMNS, "geometry"}
    labels = {}
    for factor in dict.fromkeys(factor for item in items for factor in item.labels):
        labels[LABEL_PREFIX + factor if factor in taken else factor] = [item.labels.get(factor) for item in items]
    labels |= _deciders(items)
    metadata |= {"confidence": hits.confidence, "kept": hits.kept}
    return Layer(HITS_LAYER, own | labels, footprints_of(items), metadata, constants, sparse_columns=tuple(labels))
