"""A search for change, and the chance that most of its first ten pairs have the change."""

import json
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats, Ints
from pliant._encoders.registry import DEFAULT_MODEL, resolve, same_model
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

SHIPPED = files("pliant._search.change") / "calibration.json"  # `python -m benchmarks.change --fit` writes it
WITH_WORDS, WITHOUT_WORDS = "words", "no words"  # its two regressions

_DECISIVE = TOP // 2  # the index of the hit that makes a majority


def measure_features(scorer: PairScorer, top: Ints, scores: Floats) -> dict[str, float]:
    """Return what the confidence is predicted from, given the indices and the scores of the best six to ten pairs."""

    def of_majority(values: Floats) -> float:
        return float(np.sort(values)[::-1][_DECISIVE])

    features = {"distance": of_majority(scorer.distances[top])}
    if not scorer.has_words:
        return {**features, "distance ratio": float(np.log(of_majority(scorer.distance_ratios[top])))}
    sides = [side for side, words in enumerate((scorer.query.minus, scorer.query.plus)) if words]
    weakest_odds = min(of_majority(scorer.log_odds[top, side, side]) for side in sides)
    return {**features, "score": of_majority(scores), "weakest odds": weakest_odds}


def judge_change(features: dict[str, float], *, has_words: bool) -> Verdict:
    confidence = _regressions()[WITH_WORDS if has_words else WITHOUT_WORDS].probability(features)
    if confidence >= LOW_CONFIDENCE:
        return Verdict(confidence)
    if not has_words:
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

    def __init__(self, workspace: Workspace, state: CollectionState, request: Request) -> None:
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

        self.scorer = PairScorer(self.pairs, state.cache, state.context, query, *examples)
        self.method_name = Arithmetic.name if request.method == Arithmetic.name else CHANGE
        self.scores = self.scorer.scores() if self.method_name == CHANGE else self.scorer.differences()

    def candidates(self, allowed: NDArray[np.bool_]) -> Candidates:
        return Candidates(self.pairs.later, self.scores, allowed[self.state.cache.indices_of(self.pairs.later)])

    def score_items(self, items: Ints) -> Floats:
        indices, is_paired = self.pairs.find(items)
        return np.where(is_paired, self.scores[indices], np.float32("nan"))

    def described(self, items: Ints, records: list[Item]) -> list[Item]:
        return self.pairs.with_earlier(self.state.reader, items, records)

    def choose_calibration(self) -> None:
        """Examples move the scores in ways that the calibration has not seen."""
        if self.method_name == CHANGE and not self.scorer.has_examples:
            self.calibrated = same_model(resolve(DEFAULT_MODEL).card, self.workspace.encoder.card)
            ending = "." if self.calibrated else ", with another model."
            self.notes.append(f"The confidence of change was calibrated on synthetic mosaics{ending}")

    def judge(self) -> Verdict:
        if len(self.top_items) <= TOP // 2:
            return too_few_hits(len(self.top_items))
        return judge_change(self.features(), has_words=self.scorer.has_words)

    def features(self) -> dict[str, float]:
        top, _ = self.pairs.find(self.top_items)
        return measure_features(self.scorer, top, self.scores[top])
