"""From an edit's top hits to its confidence, with a reason and a suggestion where that is low."""

from dataclasses import dataclass

from pliant._base.vectors import Floats
from pliant._search.confidence.advice import LOW_CONFIDENCE, Diagnosis
from pliant._search.confidence.calibration import MethodCalibration
from pliant._search.confidence.features import measure_features
from pliant._search.context import SearchContext
from pliant._search.feature_sets import TOP
from pliant._search.methods.base import Method
from pliant._search.query import Query
from pliant._search.scorer import Scorer


@dataclass(frozen=True)
class Verdict:
    """What `Hits` says about its own quality. A search with no confidence has all three as None."""

    confidence: float | None = None
    reason: str | None = None
    suggestion: str | None = None


def judge(
    method: Method, query: Query, scorer: Scorer, context: SearchContext, top: Floats, calibration: MethodCalibration
) -> Verdict:
    """Return the verdict on an edit whose best hits are `top` (at most ten, d)."""
    if len(top) <= TOP // 2:
        return Verdict(
            0, f"Only {len(top)} of the images can be hits, and a confidence needs six.", "Judge them by eye."
        )

    features = measure_features(method.features, query, scorer, context, top)
    change_chance = calibration.change.probability(features)
    keep_chance = calibration.keep.probability(features)
    confidence = change_chance * keep_chance
    if confidence >= LOW_CONFIDENCE:
        return Verdict(confidence)

    advice = Diagnosis(method, query, scorer, features, change_chance, keep_chance).advice()
    return Verdict(confidence, advice.reason, advice.suggestion)
