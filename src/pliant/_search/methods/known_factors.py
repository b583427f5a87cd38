"""Edits among known factors: rank by the probability of the new word and of the example's other words."""

from dataclasses import replace

import numpy as np

from pliant._base.errors import PliantError, listing, nearest
from pliant._base.text import fold_header
from pliant._base.vectors import Floats
from pliant._search.concepts.classifiers import Reading
from pliant._search.concepts.vocabulary import Place, Vocabulary
from pliant._search.context import Space, View
from pliant._search.query import ALPHA, Query
from pliant._search.scorer import MIXED, Plan, absent, explain, mixture, read_example

_LIKENESS = 0.05  # for each standard deviation of similarity: it orders the images that the words cannot
_FLOOR = 1e-20


def by_composer(query: Query, space: Space) -> Plan:
    assert query.composer is not None
    return _plan(query, space, space.read_by_composer(query.composer), 1)


def by_vocabulary(query: Query, space: Space) -> Plan:
    assert query.vocabulary is not None
    return _plan(query, space, space.read_by_words(query.vocabulary), 2)


def outside(query: Query, vocabulary: Vocabulary, owner: str) -> str | None:
    """Why these factors cannot express the edit, if they cannot."""
    strange = [word for word in vocabulary.split(query.plus or query.minus) if not vocabulary.places(word)]
    if not strange:
        return None
    if fold_header(strange[0]) in vocabulary.factors:
        return f"The {owner} has {strange[0]!r} as a factor's name, from the first row of its table, and not as a word"
    near = nearest(strange[0], (word for words in vocabulary.words for word in words), 1, 0.75)
    return f"The {owner} does not have {listing(map(repr, strange))}" + (f" (it has {near[0]!r})" if near else "")


def _plan(query: Query, space: Space, reading: Reading, sharpness: float) -> Plan:
    vocabulary, spread = reading.vocabulary, space.spread
    query = replace(query, plus=vocabulary.split(query.plus), minus=vocabulary.split(query.minus))
    example = [p**sharpness / np.sum(p**sharpness) for p in read_example(reading, query.like)]
    wanted, changed = _wanted(query, vocabulary)
    kept = [factor for factor in range(len(example)) if factor not in wanted]
    strength = {
        n: max((w for word, w in query.plus.items() if n == _place(word, query, vocabulary)[0]), default=1)
        for n in wanted
    }

    strange = [word for word in query.minus if not vocabulary.places(word)]
    unwanted = [space.lexicon.concept(word).axis for word in strange if space.has_text]
    unwanted += [spread.axis(query.unlike.mean(axis=0) - spread.mean)] if len(query.unlike) else []
    axes = np.array([spread.axis(query.like.mean(axis=0) - spread.mean), *unwanted])

    def logs(view: View, weights: dict[int, Floats], powers: dict[int, float]) -> Floats:
        table, total = view.table(reading), np.zeros(len(view), np.float32)
        for factor, shares in weights.items():
            rows = reading.rows[factor]
            chance = shares @ table[rows] if np.count_nonzero(shares == 1) > MIXED else mixture(table, rows, shares)
            total += powers.get(factor, 1) * np.log(chance + _FLOOR)
        return total

    def score(view: View) -> Floats:
        z = view.along(axes, spread.mean)
        change = logs(view, wanted, strength) + absent(z[1:]).sum(axis=0)
        return query.alpha / ALPHA * change + logs(view, {n: example[n] for n in kept}, {}) + _LIKENESS * z[0]

    def odds(view: View) -> tuple[Floats, Floats]:
        return np.exp(logs(view, wanted, {})), np.exp(logs(view, {n: example[n] for n in kept}, {}))

    use = "so it only lowers images that look like it" if space.has_text else "so it is left out"
    notes = [f"{word!r} is not among the known words, {use}." for word in strange]
    return Plan(score, None, explain(reading, example, changed, kept), notes, odds)


def _wanted(query: Query, vocabulary: Vocabulary) -> tuple[dict[int, Floats], dict[int, tuple[str | None, str | None]]]:
    """For each factor that changes, which of its words will do; and the words taken away and added."""
    sides = [
        [_place(word, query, vocabulary) for word in words if vocabulary.places(word)]
        for words in (query.minus, query.plus)
    ]
    wanted, changed = {}, {}
    for factor in sorted({place[0] for side in sides for place in side}):
        old, new = ([number for own, number in side if own == factor] for side in sides)
        wanted[factor] = np.full(len(vocabulary.words[factor]), 0 if new else 1, np.float32)
        own = [weight for word, weight in query.plus.items() if _place(word, query, vocabulary)[0] == factor]
        wanted[factor][new], wanted[factor][old] = np.divide(own, max(own, default=1)), 0
        if not wanted[factor].any():
            raise PliantError(f"This edit leaves no {vocabulary.factors[factor]} to look for. Take away less.")
        before, after = (" or ".join(vocabulary.words[factor][n] for n in side) or None for side in (old, new))
        changed[factor] = before, after
    return wanted, changed


def _place(word: str, query: Query, vocabulary: Vocabulary) -> Place:
    """A word of several factors belongs to the one that the other side of the edit names."""
    places = vocabulary.places(word)
    if len({factor for factor, _ in places}) > 1:
        others = {
            factor
            for other in (query.minus if word in query.plus else query.plus)
            for factor, _ in vocabulary.places(other)
        }
        shared = [place for place in places if place[0] in others]
        if len(shared) != 1:
            choices = " or ".join(f"'{vocabulary.factors[factor]}={word}'" for factor, _ in places)
            raise PliantError(f"{word!r} belongs to several factors. Write {choices}.")
        return shared[0]
    return places[0]
