"""A search for change, and the chance that most of its first ten pairs have the change."""

import json
from dataclasses import replace
from functools import cache, partial
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats, Ints
from pliant._cells.inputs import CellReader
from pliant._encoders.registry import DEFAULT_MODEL, resolve, same_model
from pliant._search.change.inside import InsideScorer, changed_shares, changed_windows
from pliant._search.change.scoring import PairScorer
from pliant._search.confidence.calibration import Coefficient, Regression
from pliant._search.confidence.verdict import LOW_CONFIDENCE, SCARCE_CONFIDENCE, Verdict, too_few_hits
from pliant._search.methods.base import TOP
from pliant._search.methods.registry import AUTO
from pliant._search.methods.simple import Arithmetic
from pliant._search.ranking import Candidates
from pliant._search.request import Request
from pliant._search.search import Search
from pliant._search.workspace import CollectionState, Workspace
from pliant._store.reader import Item
from pliant._store.vector_cache import digest

SHIPPED = files("pliant._search.change") / "calibration.json"  # `python -m benchmarks.change --fit` writes it
WITH_WORDS, WITHOUT_WORDS, INSIDE = "words", "no words", "inside"  # its regressions

_MIN_AMOUNT = 1e-4
_CACHED_SHARES = 2
_DECISIVE = TOP // 2  # the index of the hit that makes a majority


def _kind_of(scorer: PairScorer) -> str:
    return WITH_WORDS if scorer.has_words else INSIDE if isinstance(scorer, InsideScorer) else WITHOUT_WORDS


def measure_features(scorer: PairScorer, top: Ints, scores: Floats) -> dict[str, float]:
    """Return what the confidence is predicted from, given the indices and the scores of the best six to ten pairs."""

    def of_majority(values: Floats) -> float:
        return float(np.sort(values)[::-1][_DECISIVE])

    if _kind_of(scorer) == INSIDE:
        return {"amount": float(np.log(of_majority(scorer.amounts[top]) + _MIN_AMOUNT))}
    features = {"distance": of_majority(scorer.distances[top])}
    if not scorer.has_words:
        return {**features, "distance ratio": float(np.log(of_majority(scorer.distance_ratios[top])))}
    sides = [side for side, words in enumerate((scorer.query.minus, scorer.query.plus)) if words]
    weakest_odds = min(of_majority(scorer.log_odds[top, side, side]) for side in sides)
    return {**features, "score": of_majority(scores), "weakest odds": weakest_odds}


def judge_change(features: dict[str, float], kind: str) -> Verdict:
    confidence = _regressions()[kind].probability(features)
    if confidence >= LOW_CONFIDENCE:
        return Verdict(confidence)
    if kind != WITH_WORDS:
        return Verdict(
            confidence, "Few tiles have clearly changed.", "The first hits may still be right; look at them."
        )
    return Verdict(
        confidence,
        "Few tiles have clearly changed in this way.",
        "The first hits may still be right. Try other words, or none to see all change.",
        is_scarce=confidence < SCARCE_CONFIDENCE,
    )


@cache
def _regressions() -> dict[str, Regression]:
    regressions = {}
    for name, stored in json.loads(SHIPPED.read_bytes()).items():
        coefficients = {feature: Coefficient(*numbers) for feature, numbers in stored["coefficients"].items()}
        regressions[name] = Regression(stored["intercept"], coefficients)
    return regressions


CHANGE = "change"  # the name of the method


class ChangeSearch(Search):
    """Holds the `pairs` of two dates, and their `scores` (n,)."""

    def __init__(
        self, workspace: Workspace, state: CollectionState, request: Request, *, looks_inside: bool = True
    ) -> None:
        """Unless it `looks_inside` the tiles, or if they have no pixels, it compares only their vectors."""
        super().__init__(workspace, state, request)
        if request.method not in (AUTO, CHANGE, Arithmetic.name):
            raise PliantError(
                f"A search for change has the methods {AUTO} and {Arithmetic.name}, and not {request.method!r}."
            )
        query = self.query
        self.pairs = request.pairs(state.reader)
        self.notes += self.pairs.notes

        examples = []
        for items, vectors in ((query.liked, query.like), (query.unliked, query.unlike)):
            found, is_paired = self.pairs.find(np.array(items, np.int64))
            if len(items) < len(vectors) or not is_paired.all():
                raise PliantError("In a search for change, an example must be a later tile that has an earlier one.")
            examples.append(found)

        self.method_name = Arithmetic.name if request.method == Arithmetic.name else CHANGE
        arguments: tuple[Any, ...] = (self.pairs, state.cache, state.context, query, *examples)
        cells = CellReader(workspace.blocks, workspace.fitted, state.reader, self.pairs)
        shares = self._changed_shares(cells) if looks_inside and self.method_name == CHANGE else None
        self.scorer = (
            PairScorer(*arguments) if shares is None else InsideScorer(cells, shares, workspace.encoder, *arguments)
        )
        self.scores = self.scorer.scores() if self.method_name == CHANGE else self.scorer.differences()

    def _changed_shares(self, cells: CellReader) -> Floats | None:
        """Return the `shares` of an `InsideScorer`, or None if no pair that passes the filters has pixels."""
        has_pixels = np.isin(self.pairs.later, cells.grid.items[cells.earlier_files > 0])
        is_wanted = has_pixels & self.passes_filters[self.state.cache.indices_of(self.pairs.later)]
        if not is_wanted.any():
            return None
        tiles = cells.grid.indices_of(self.pairs.later[is_wanted])
        shares = np.where(has_pixels, 0, np.nan).astype(np.float32)
        try:
            key = (self.state.cache, self.pairs, digest(tiles))
            shares[is_wanted] = self.workspace.fitted.get(
                "changed shares", partial(changed_shares, cells, tiles), key, _CACHED_SHARES
            )
        except PliantError as error:
            self.notes.append(f"Only the tiles' vectors were compared, which misses most change. {error}")
            return None
        return shares

    def candidates(self, allowed: NDArray[np.bool_]) -> Candidates:
        return Candidates(self.pairs.later, self.scores, allowed[self.state.cache.indices_of(self.pairs.later)])

    def score_items(self, items: Ints) -> Floats:
        indices, is_paired = self.pairs.find(items)
        return np.where(is_paired, self.scores[indices], np.float32("nan"))

    def described(self, items: Ints, records: list[Item]) -> list[Item]:
        records = self.pairs.with_earlier(self.state.reader, items, records)
        if not isinstance(self.scorer, InsideScorer):
            return records
        cells = self.scorer.cells
        for position, record in enumerate(records):
            if record.picture and record.earlier and record.earlier.picture:
                windows = changed_windows(cells, int(cells.grid.indices_of(items[position])))
                records[position] = replace(record, changed=windows, picture=replace(record.picture, marks=windows))
        return records

    def choose_calibration(self) -> None:
        """Examples move the scores in ways that the calibration has not seen."""
        if self.method_name == CHANGE and not self.scorer.has_examples:
            if _kind_of(self.scorer) == INSIDE:  # which rests on the pixels, whatever the model
                self.calibrated = True
                return
            self.calibrated = same_model(resolve(DEFAULT_MODEL).card, self.workspace.encoder.card)
            ending = "." if self.calibrated else ", with another model."
            self.notes.append(f"The confidence of change was calibrated on synthetic mosaics{ending}")

    def judge(self) -> Verdict:
        if len(self.top_items) <= TOP // 2:
            return too_few_hits(len(self.top_items))
        return judge_change(self.features(), _kind_of(self.scorer))

    def features(self) -> dict[str, float]:
        top, _ = self.pairs.find(self.top_items)
        return measure_features(self.scorer, top, self.scores[top])
