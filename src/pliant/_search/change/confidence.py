"""The chance that most of the first ten pairs have the change that was asked for."""

import json
from functools import cache
from importlib.resources import files

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._search.change.scoring import PairScorer
from pliant._search.confidence.advice import LOW_CONFIDENCE
from pliant._search.confidence.calibration import Coefficient, Regression
from pliant._search.confidence.verdict import Verdict
from pliant._search.feature_sets import TOP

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
    )


@cache
def _regressions() -> dict[str, Regression]:
    regressions = {}
    for name, stored in json.loads(SHIPPED.read_bytes()).items():
        coefficients = {feature: Coefficient(*numbers) for feature, numbers in stored["coefficients"].items()}
        regressions[name] = Regression(stored["intercept"], coefficients)
    return regressions
