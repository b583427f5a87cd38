"""How likely an edit is to have worked, and if not likely, why not and what to try."""

from dataclasses import dataclass

from pliant._search.confidence.calibration import Calibration
from pliant._search.confidence.features import TOP, Signs
from pliant._search.query import ALPHA, Query
from pliant._search.scorer import Plan

LOW = 0.5

_ABSENT = -1.5  # logits by which the best image for a word still prefers another
_OUTSHONE = -3.5  # the same for the hits of a method that looks for the word
_MORE_KNOWLEDGE = {
    "composer": "Label more images, and fit the composer again.",
    "vocabulary": "Label some images, and fit a composer.",
    "lexicon": "Give a vocabulary of what this collection shows.",
}


@dataclass(frozen=True)
class Verdict:
    confidence: float | None = None
    reason: str | None = None
    suggestion: str | None = None


def judge(method: str, query: Query, plan: Plan, signs: Signs, count: int, calibration: Calibration) -> Verdict:
    """`count` is how many of the top ten there are."""
    changed, kept = calibration.chances(method, signs)
    if count <= TOP // 2:
        return Verdict(0, f"Only {count} could be hits, too few for most of ten to be right.", "Judge them by eye.")
    if changed * kept >= LOW:
        return Verdict(changed * kept)
    plus, minus = (" and ".join(repr(query.bare(word)) for word in words) for words in (query.plus, query.minus))
    advice = _MORE_KNOWLEDGE.get(method, "Use the method auto.")
    rest = ", ".join(plan.explanation["kept"].values()) if plan.explanation else ""
    edits = plan.explanation is not None
    unmoved = signs["changed"] < LOW if "changed" in signs else signs.get("shown", 0) < 1.2
    outshone = edits and changed < 0.2 and "changed" not in signs and signs.get("preferred", 0) < _OUTSHONE
    if changed < LOW and (outshone or signs.get("present", 0) < _ABSENT):
        reason = f"Nothing in this collection looks much like {'all of ' * (len(query.plus) > 1)}{plus}."
        advice = "Try another word for it, or search for the words alone to see what comes nearest."
    elif unmoved and signs["alike"] > 1.5 and (not edits or query.alpha < ALPHA):
        reason = "The edit barely moved the query: the hits are much like the example."
        advice = advice if method == "image" else "Raise the strength (alpha)."
    elif signs.get("duel", 9) < 2 and signs.get("overlap", 0) > 0.2 and minus:
        reason = f"The model hardly tells {plus} from {minus} in these images."
        advice = f"Use words that are further apart, or {advice[0].lower()}{advice[1:]}"
    elif rest and (signs["both"] < 0.15 if "both" in signs else unmoved or kept < changed):
        reason = f"Few images seem to have both the change and the rest of the example ({rest})."
        advice = "Look at the first hits only, try another example, or index more images."
    elif unmoved:
        reason = f"The hits show only weak signs of {plus or 'having lost ' + minus}."
    elif kept < changed:
        reason = "The hits seem to have the change, but may not keep the rest of the example."
    else:
        reason = f"The hits lean toward {plus or 'the change'}, but so may other things that are near it here."
    return Verdict(changed * kept, reason, advice)
