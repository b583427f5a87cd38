"""Telling the user how the example was classified, and what an edit changes and keeps."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pliant._base.vectors import Floats
from pliant._search.concepts.vocabulary import Vocabulary


class Change(NamedTuple):
    """The words that an edit takes away from one factor, and those that it adds. Either may be empty."""

    old: str
    new: str


def explain(
    vocabulary: Vocabulary, example: Sequence[Floats], changes: Mapping[int, Change], kept: Sequence[int]
) -> dict[str, Any]:
    """Return the content of `Hits.explanation`.

    `example` has, for each factor, the probability of each word. `changes` and `kept` name factors by number.
    """
    read_as: dict[str, dict[str, Any]] = {}
    for factor in sorted({*changes, *kept}):
        word = vocabulary.words[factor][int(example[factor].argmax())]
        read_as[vocabulary.factors[factor]] = {"word": word, "probability": float(example[factor].max())}

    changed = []
    for factor, change in changes.items():
        name = vocabulary.factors[factor]
        changed.append({"factor": name, "from": change.old or read_as[name]["word"], "to": change.new or None})

    kept_names = [vocabulary.factors[factor] for factor in kept]
    kept_words = {name: read_as[name]["word"] for name in kept_names}

    readings = [f"{reading['word']} ({name})" for name, reading in read_as.items()]
    clauses = [f"{one['factor']} from {one['from']} to {one['to'] or 'anything else'}" for one in changed]
    text = f"Read the example as {', '.join(readings)}. Changed {', and '.join(clauses)}."
    if kept_words:
        text += f" Kept {', '.join(kept_words.values())}."
    return {"read_as": read_as, "changed": changed, "kept": kept_words, "text": text}
