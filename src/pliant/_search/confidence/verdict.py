"""From a search's top hits to its confidence, with a reason and a suggestion where that is low."""

from dataclasses import dataclass

from pliant._base.vectors import Floats
from pliant._search.confidence.advice import LOW_CONFIDENCE, Diagnosis
from pliant._search.confidence.calibration import Calibration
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


def too_few_hits(count: int) -> Verdict:
    return Verdict(0, f"Only {count} of the images can be hits, and a confidence needs six.", "Judge them by eye.")


def judge(
    method: Method, query: Query, scorer: Scorer, context: SearchContext, top: Floats, calibration: Calibration
) -> Verdict:
    """Return the verdict on a search whose best hits are `top` (at most ten, d)."""
    if len(top) <= TOP // 2:
        return too_few_hits(len(top))

    features = measure_features(method.features, query, scorer, context, top)
    chances = calibration.chances(method.name, features)
    if chances.confidence >= LOW_CONFIDENCE:
        return Verdict(chances.confidence)

    advice = Diagnosis(method, query, scorer, context, top, features, chances, calibration.presence_or_shipped).advice()
    return Verdict(chances.confidence, advice.reason, advice.suggestion)
