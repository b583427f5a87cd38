"""A query in vectors, which is all that a search method sees."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.text import tidy
from pliant._base.vectors import Floats, unit
from pliant._search.concepts.vocabulary import Vocabulary
from pliant._search.concepts.word_list import EmbedTexts

if TYPE_CHECKING:
    from pliant._compose.model import Model

Words = str | Iterable[str] | Mapping[str, float] | None

ALPHA = 3.0
UNLIKE_WEIGHT = 0.5
MAX_TERMS = 1_000

_SLOT = re.compile(r"\{(concept)?\}")


@dataclass(frozen=True)
class Query:
    like: Floats  # (examples, d); like the others, it may have no rows
    unlike: Floats
    plus: Mapping[str, float]
    minus: Mapping[str, float]
    embed: EmbedTexts  # concepts to unit vectors, templates applied
    alpha: float = ALPHA
    vocabulary: Vocabulary | None = None
    composer: "Model | None" = None
    templated: bool = False

    @property
    def is_edit(self) -> bool:
        return bool(len(self.like) and (self.plus or self.minus))

    @cached_property
    def known(self) -> dict[str, Vocabulary]:
        """The factors and words of the composer and of the vocabulary, where there are such."""
        design = self.composer and self.composer.design
        both = {"composer": design and Vocabulary(design.factors, design.primitives), "vocabulary": self.vocabulary}
        return {owner: vocabulary for owner, vocabulary in both.items() if vocabulary}

    def bare(self, word: str) -> str:
        """'orange' for 'colour=orange'."""
        return min([word, *(vocabulary.bare(word) for vocabulary in self.known.values())], key=len)

    @cached_property
    def image(self) -> Floats | None:
        """The direction of the examples' mean, less half that of the counter-examples'."""
        sides = [(weight, side) for weight, side in ((1, self.like), (-UNLIKE_WEIGHT, self.unlike)) if len(side)]
        if not sides:
            return None
        return direction(np.sum([weight * direction(side.mean(axis=0)) for weight, side in sides], axis=0))

    @property
    def added(self) -> Floats | None:
        """The weighted sum of the plus words."""
        return self._sum(self.plus)

    @property
    def subtracted(self) -> Floats | None:
        return self._sum(self.minus)

    @property
    def entanglement(self) -> float | None:
        """cos(added, subtracted), the pre-hoc score of Hong and Yu."""
        if not (self.plus and self.minus):
            return None
        return float(direction(self._sum(self.plus)) @ direction(self._sum(self.minus)))

    @cached_property
    def _vectors(self) -> dict[str, Floats]:
        words = [*self.plus, *self.minus]
        return dict(zip(words, self.embed([self.bare(word) for word in words]), strict=True))

    def _sum(self, words: Mapping[str, float]) -> Floats | None:
        return np.sum([weight * self._vectors[word] for word, weight in words.items()], axis=0) if words else None


def direction(vector: Floats | None) -> Floats:
    if vector is None or not np.linalg.norm(vector) > 1e-6:
        raise PliantError("The parts of this query cancel out, so it points nowhere. Change or remove one.")
    return unit(vector)


def weighted_words(words: Words, side: str) -> dict[str, float]:
    """Any accepted form of `plus` or `minus` as words with weights. A repeated word counts again."""
    if words is None:
        return {}
    if isinstance(words, Mapping):
        pairs = list(words.items())
    else:
        pairs = [
            (word, 1.0) for word in ([words] if isinstance(words, str) or not isinstance(words, Iterable) else words)
        ]
    if len(pairs) > MAX_TERMS:
        raise PliantError(f"{side} has {len(pairs):,} terms, and the limit is {MAX_TERMS:,}.")
    weights: dict[str, float] = {}
    for word, weight in pairs:
        if not isinstance(word, str) or not tidy(word):
            raise PliantError(f"{side} holds {word!r}, which has no words. Give some text, or leave it out.")
        if re.search(r"::[\d.]+$", word):
            raise PliantError(f"{word!r} is how the command line gives a weight. Here, write {{'words': weight}}.")
        weights[tidy(word)] = weights.get(tidy(word), 0) + positive(weight, f"The weight of {word!r}")
    return weights


def positive(value: float | str, what: str, *, or_zero: bool = False) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not (0 < number <= 1e6 or (or_zero and number == 0)):
        raise PliantError(
            f"{what} must be a number {'from' if or_zero else 'above'} 0, up to a million, not {value!r}."
        )
    return number


def with_templates(embed: EmbedTexts, templates: str | Iterable[str] | None) -> EmbedTexts:
    """Embed a concept as the mean direction of its prompts, one for each template."""
    forms = [templates] if isinstance(templates, str) else list(templates or ["{}"])
    for form in forms:
        if not _SLOT.search(form):
            raise PliantError(f"The template {form!r} has no place for the words. Put {{}} in it.")

    def embed_concepts(concepts: Sequence[str]) -> Floats:
        prompts = [concept.join(_SLOT.split(form)[::2]) for concept in concepts for form in forms]
        return unit(embed(prompts).reshape(len(concepts), len(forms), -1).mean(axis=1))

    return embed_concepts
