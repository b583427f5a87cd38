"""What a method makes of a query: a way to score any vectors, and an account of itself."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pliant._base.vectors import Floats
from pliant._search.concepts.classifiers import Reading
from pliant._search.context import View

MIXED = 12  # the most words in a mixture


@dataclass(frozen=True)
class Plan:
    score: Callable[[View], Floats]  # higher is better
    point: Floats | None = None  # where the score is the cosine with one point
    explanation: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)
    odds: Callable[[View], tuple[Floats, Floats]] | None = None  # the probabilities of the change, and of the rest
    plain: bool = False  # whether the score is a smooth function of a few cosines

    @classmethod
    def by_cosine(cls, point: Floats) -> "Plan":
        return cls(lambda view: view.cosines(point), point)


def log_sigmoid(values: Floats) -> Floats:
    """A soft `min(values, 0)`. Sums of these are a soft 'and': no part can make up for another."""
    return np.minimum(values, 0) - np.log1p(np.exp(-np.minimum(np.abs(values), 40)))


def absent(z: Floats) -> Floats:
    """The log-probability that something is not shown, from its z-score."""
    return log_sigmoid(3 - 2 * z)


def mixture(table: Floats, rows: slice, weights: Floats) -> Floats:
    """``weights @ table[rows]``, without reading the rows that hardly count."""
    total = np.zeros(table.shape[1], np.float32)
    for row in np.argsort(-weights, kind="stable")[:MIXED].tolist():
        if weights[row] >= 0.01 * weights.max():
            total += np.float32(weights[row]) * table[rows.start + row]
    return total


def read_example(reading: Reading, like: Floats) -> list[Floats]:
    """For each factor, the probability of each word for the examples together."""
    table = reading.probabilities(like).mean(axis=1)
    return [table[rows] for rows in reading.rows]


def explain(
    reading: Reading, example: list[Floats], changed: dict[int, tuple[str | None, str | None]], kept: list[int]
) -> dict[str, Any]:
    """`changed` holds the words taken away and added, by factor."""
    factors, words = reading.vocabulary.factors, reading.vocabulary.words
    best = {n: words[n][int(example[n].argmax())] for n in sorted({*changed, *kept})}
    changes = [{"factor": factors[n], "from": old or best[n], "to": new} for n, (old, new) in changed.items()]
    sentences = [
        "Read the example as " + ", ".join(f"{word} ({factors[n]})" for n, word in best.items()),
        "Changed " + ", and ".join(f"{c['factor']} from {c['from']} to {c['to'] or 'anything else'}" for c in changes),
        *(["Kept " + ", ".join(best[n] for n in kept)] if kept else []),
    ]
    return {
        "read_as": {factors[n]: {"word": word, "probability": float(example[n].max())} for n, word in best.items()},
        "changed": changes,
        "kept": {factors[n]: best[n] for n in kept},
        "text": ". ".join(sentences) + ".",
    }
