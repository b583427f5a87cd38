"""Telling the user how the example was classified, and what an edit changes and keeps."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Prediction(NamedTuple):
    """The example's word in one factor."""

    word: str
    probability: float


class Change(NamedTuple):
    """The words that an edit takes away from one factor, and those that it adds. Either may be empty."""

    old: str
    new: str


def explain(
    predictions: Mapping[str, Prediction], changes: Mapping[str, Change], kept: Sequence[str]
) -> dict[str, Any]:
    """Return the content of `Hits.explanation`. All three arguments go by the names of factors.

    `predictions` holds only those that are likely to be right. Of any other factor, no word is named.
    """
    changed = []
    clauses = []
    for factor, change in changes.items():
        old = change.old or (predictions[factor].word if factor in predictions else "")
        changed.append({"factor": factor, "from": old, "to": change.new or None})
        start = f" from {old}" if old else ""
        clauses.append(f"{factor}{start} to {change.new or 'anything else'}")
    kept_words = {factor: predictions[factor].word for factor in kept if factor in predictions}
    read_as = {factor: one._asdict() for factor, one in predictions.items() if factor in changes or factor in kept}

    sentences = []
    if read_as:
        sentences.append("Read the example as " + ", ".join(f"{read_as[name]['word']} ({name})" for name in read_as))
    sentences.append("Changed " + ", and ".join(clauses))
    if kept_words:
        sentences.append("Kept " + ", ".join(kept_words.values()))
    return {"read_as": read_as, "changed": changed, "kept": kept_words, "text": ". ".join(sentences) + "."}
