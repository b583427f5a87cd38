"""Reading a query's sentences as its words to add, take away and keep."""

from collections.abc import Mapping
from dataclasses import replace

from pliant._base.errors import PliantError
from pliant._search.grammar import KEEP, MINUS, PLUS, Parsed, parse, unquoted, whole
from pliant._search.options import MAX_TERMS
from pliant._search.query import Query

_NEGATIONS = ("not ", "no ", "without ")  # how a plus word begins that is meant as a minus word
# A model knows these badly, and takes "lighter" for the thing that lights a fire. Each has a plus and a minus word.
_COMPARATIVES = {"darker": ("dark", "pale"), "lighter": ("light coloured", "dark"), "paler": ("pale", "dark")}


def read_sentences(query: Query, texts: Mapping[str, float], *, split: bool) -> Query:
    """Add the phrases of weighted texts to a query, and turn its plus words such as "not blue" into minus words.

    Without `split`, each text is one plus phrase and the plus words stay as they are.
    """

    def is_label(phrase: str) -> bool:
        vocabularies = (query.vocabulary, query.composer_vocabulary)
        return any(vocabulary is not None and vocabulary.find(phrase) for vocabulary in vocabularies)

    weights: dict[str, dict[str, float]] = {PLUS: {}, MINUS: {}, KEEP: {}}

    def add(parsed: Parsed, weight: float) -> None:
        for side, phrases in parsed.items():
            for phrase in phrases:
                weights[side][phrase] = weights[side].get(phrase, 0) + weight

    for text, weight in texts.items():
        add(parse(text, is_label, has_example=len(query.like) > 0) if split else whole(text), weight)
    parsed_texts = {side: list(phrases) for side, phrases in weights.items() if phrases or side != KEEP}

    notes = []
    for word, weight in query.plus.items():
        is_negated = split and word.lower().startswith(_NEGATIONS)
        parsed_word = parse(word, is_label) if is_negated else whole(word)
        if parsed_word != whole(word):
            notes.append(f"The plus word {word!r} was read as {describe(parsed_word)}.")
        add(parsed_word, weight)
    is_edit = split and len(query.like) > 0
    for word in [word for word in weights[PLUS] if is_edit and word.lower() in _COMPARATIVES and not is_label(word)]:
        more, less = _COMPARATIVES[word.lower()]
        reading = {PLUS: [more], MINUS: [less]}
        notes.append(f"The plus word {word!r} was read as {describe(reading)}.")
        add(reading, weights[PLUS].pop(word))
    for side, given in ((MINUS, query.minus), (KEEP, query.keep)):
        for word, weight in given.items():
            add({side: [word]}, weight)
    if not (weights[PLUS] or weights[MINUS]):  # with nothing to change, the words to keep are what is looked for
        weights[PLUS], weights[KEEP] = weights[KEEP], {}

    for side, words in weights.items():
        if len(words) > MAX_TERMS:
            raise PliantError(f"The query has {len(words):,} {side} terms in all, and the limit is {MAX_TERMS:,}.")
    return replace(
        query,
        plus=weights[PLUS],
        minus=weights[MINUS],
        keep=weights[KEEP],
        parsed=parsed_texts if texts else None,
        notes=notes,
    )


def was_split(text: str, parsed: Parsed) -> bool:
    """Whether a tidy text was read as anything but one plus phrase with all of its words."""
    return parsed not in (whole(text), whole(unquoted(text)))


def describe(parsed: Parsed) -> str:
    """Return the phrases in the form "plus 'red', 'shirt' and minus 'stripes'"."""
    sides = [f"{side} {', '.join(map(repr, phrases))}" for side, phrases in parsed.items() if phrases]
    return " and ".join(sides)
