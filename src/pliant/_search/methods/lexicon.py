"""Edits in any words, with no labels and no vocabulary: it shows the new, and not the old, and the rest is alike."""

from dataclasses import replace

import numpy as np

from pliant._base.vectors import Floats
from pliant._search.concepts.lexicon import TELLING, Concept
from pliant._search.context import Space, View
from pliant._search.query import ALPHA, Query
from pliant._search.scorer import Plan, absent, explain, log_sigmoid, mixture, read_example

_FAINT = 0.25  # kinds that tell less than this, against the best, are passed over
_CLEAR = 0.4  # a reading that is less likely is not named as kept


class Edit:
    """A query in the lexicon's terms. The constants of `score` were chosen on the development sets."""

    def __init__(self, query: Query, space: Space) -> None:
        self._spread, self.lexicon = space.spread, space.lexicon
        self._query = query = replace(query, plus=self.lexicon.split(query.plus), minus=self.lexicon.split(query.minus))
        self.reading = self.lexicon.reading
        self.example = read_example(self.reading, query.like)
        self.plus = {word: self.lexicon.concept(query.bare(word)) for word in query.plus}
        self.minus = {word: self.lexicon.concept(query.bare(word)) for word in query.minus or self._replaced()}
        changed = {concept.kind for concept in (*self.plus.values(), *self.minus.values())}
        self.kept = [n for n, weight in enumerate(self.lexicon.weights) if n not in changed and weight >= _FAINT]
        self.centred = query.like.mean(axis=0).astype(np.float32) - self._spread.mean

    def plan(self) -> Plan:
        query, spread = self._query, self._spread
        rest = self.lexicon.rest(self.centred, [*self.plus.values(), *self.minus.values()][:16])
        unlike = [spread.axis(query.unlike.mean(axis=0) - spread.mean)] if len(query.unlike) else []
        axes = np.array(
            [
                1.5 * spread.axis(self.centred) + 1.75 * spread.axis(rest),
                *(concept.detector for concept in self.plus.values()),
                *(concept.axis for concept in self.minus.values()),
                *unlike,
            ]
        )
        weights = np.array([*(query.minus.get(word, 1) for word in self.minus), *[1] * len(unlike)], np.float32)

        def score(view: View) -> Floats:
            z = view.along(axes, spread.mean)
            change = weights @ absent(z[1 + len(self.plus) :])
            for shown, (word, concept) in zip(z[1:], self.plus.items(), strict=False):
                change += query.plus[word] * (
                    log_sigmoid(1.5 * shown - 2.5) + 0.6 * np.log(self.named(view, concept) + 1e-4)
                )
            alike = np.maximum(log_sigmoid(z[0] + 0.5), -6)
            return query.alpha / ALPHA * change + self.agreement(view) + 1.5 * alike

        return Plan(score, explanation=self._explanation())

    def named(self, view: View, concept: Concept) -> Floats:
        """The probability that each vector is read as one of the words that stand for a concept."""
        return mixture(view.table(self.reading), self.reading.rows[concept.kind], concept.nearest)

    def agreement(self, view: View) -> Floats:
        """The log-probability that each vector is read as the example is, summed over the kinds that are kept."""
        table, total = view.table(self.reading), np.zeros(len(view), np.float32)
        for kind in self.kept:
            agrees = mixture(table, self.reading.rows[kind], self.example[kind])
            total += np.float32(self.lexicon.weights[kind]) * np.log(agrees + 1e-3)
        return total

    def _replaced(self) -> list[str]:
        """In 'this, but red', what the example is read as in red's kind, unless that is much the same as red."""
        best = [(concept, int(self.example[concept.kind].argmax())) for concept in self.plus.values()]
        words = self.reading.vocabulary.words
        return list(dict.fromkeys(words[concept.kind][word] for concept, word in best if concept.nearest[word] < 0.3))

    def _explanation(self) -> dict[str, object]:
        changed: dict[int, tuple[str | None, str | None]] = {}
        for kind in dict.fromkeys(concept.kind for concept in (*self.plus.values(), *self.minus.values())):
            old, new = (" and ".join(w for w, c in side.items() if c.kind == kind) for side in (self.minus, self.plus))
            changed[kind] = old or None, new or None
        kept = [
            kind for kind in self.kept if self.lexicon.weights[kind] >= TELLING and self.example[kind].max() >= _CLEAR
        ]
        return explain(self.reading, self.example, changed, kept)


def by_lexicon(query: Query, space: Space) -> Plan:
    return Edit(query, space).plan()
