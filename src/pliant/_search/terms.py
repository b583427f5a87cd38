"""Checking the words, weights and templates of a query, in the forms that users give them."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pliant._base.errors import PliantError
from pliant._base.text import tidy
from pliant._base.vectors import Floats, unit
from pliant._search.concepts.word_list import EmbedTexts

Words = str | Iterable[str] | Mapping[str, float] | None
Templates = str | Iterable[str] | None

MAX_TERMS = 1_000  # words or examples of one kind

_MAX_WEIGHT = 1e6
_SLOT = re.compile(r"\{(?:concept)?\}")
_COMMAND_LINE_WEIGHT = re.compile(r"::[\d.]+$")


def weighted_words(words: Words, side: str) -> dict[str, float]:
    """Return any accepted form of `plus` or `minus` as words with weights. A repeated word counts again."""
    pairs: list[tuple[Any, Any]]
    if words is None:
        pairs = []
    elif isinstance(words, Mapping):
        pairs = list(words.items())
    elif isinstance(words, Iterable) and not isinstance(words, str):
        pairs = [(word, 1.0) for word in words]
    else:
        pairs = [(words, 1.0)]
    if len(pairs) > MAX_TERMS:
        raise PliantError(f"{side} has {len(pairs):,} terms, and the limit is {MAX_TERMS:,}.")

    weights: dict[str, float] = {}
    for word, weight in pairs:
        if not isinstance(word, str) or not tidy(word):
            raise PliantError(f"{side} holds {word!r}, which has no words. Give some text, or leave it out.")
        if _COMMAND_LINE_WEIGHT.search(word):
            raise PliantError(f"{word!r} is how the command line gives a weight. Here, write {{'words': weight}}.")
        weights[tidy(word)] = weights.get(tidy(word), 0) + checked_weight(weight, f"The weight of {word!r}")
    return weights


def checked_weight(value: float | str, name: str) -> float:
    """Return a weight as a number above zero. `name` begins the error's message."""
    number = _as_number(value)
    if not 0 < number <= _MAX_WEIGHT:
        raise PliantError(f"{name} must be a number above 0, up to a million, not {value!r}.")
    return number


def checked_alpha(value: float | str) -> float:
    number = _as_number(value)
    if not 0 <= number <= _MAX_WEIGHT:
        raise PliantError(f"alpha must be a number from 0, up to a million, not {value!r}.")
    return number


def with_templates(embed: EmbedTexts, templates: Templates) -> EmbedTexts:
    """Return a function that embeds each concept as the mean direction of its prompts, one for each template."""
    listed = [templates] if isinstance(templates, str) else list(templates or ["{}"])
    for template in listed:
        if not _SLOT.search(template):
            raise PliantError(f"The template {template!r} has no place for the words. Put {{}} in it.")
    pieces_of_templates = [_SLOT.split(template) for template in listed]

    def embed_concepts(concepts: Sequence[str]) -> Floats:
        prompts = [concept.join(pieces) for concept in concepts for pieces in pieces_of_templates]
        vectors = embed(prompts).reshape(len(concepts), len(listed), -1)
        return unit(vectors.mean(axis=1))

    return embed_concepts


def _as_number(value: float | str) -> float:
    """Return NaN, which fails every comparison, for what is no number."""
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan
