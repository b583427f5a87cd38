"""How a search will read some words, for a page that shows them before it searches."""

from contextlib import suppress
from typing import NamedTuple

from pliant._base.errors import PliantError
from pliant._base.text import tidy
from pliant._learn.context import SearchContext
from pliant._learn.vocabulary import Vocabulary
from pliant._search.grammar import KEEP, MINUS, PLUS, Parsed, continues, parse
from pliant._search.methods.known_factors import locate

_COMPARED_WORDS = 20  # of a factor, whose categories say what else belongs to it


class Phrase(NamedTuple):
    """A phrase as it was typed.

    Attributes
    ----------
    factor, word
        What it stands for, if the vocabulary has it.
    kind
        What it is an alternative for: its factor, the factor that it would belong to, or a category such as colour.
    """

    text: str
    factor: str | None = None
    word: str | None = None
    kind: str | None = None


class Phrases(NamedTuple):
    """The phrases of each side, and whether the sentence goes on from an earlier one, as "but red" does."""

    plus: list[Phrase]
    minus: list[Phrase]
    keep: list[Phrase]
    continues: bool


def read_phrases(
    sentence: str | None,
    words: Parsed,
    vocabulary: Vocabulary | None,
    context: SearchContext | None,
    *,
    has_example: bool,
) -> Phrases:
    """Return a sentence's phrases after some other `words`. One that consists of known words gives a phrase for each.

    Without a `context`, only the vocabulary's words have a kind.
    """

    def is_label(text: str) -> bool:
        return vocabulary is not None and bool(vocabulary.find(text))

    sentence = tidy(sentence or "")
    parsed = parse(sentence, is_label, has_example=has_example) if sentence else {}
    added, removed, kept = (
        _split([*words.get(side, ()), *parsed.get(side, ())], vocabulary) for side in (PLUS, MINUS, KEEP)
    )
    plus = [_located(text, vocabulary, removed) for text in added]
    if context is not None:
        plus = [one if one.kind else one._replace(kind=_kind(one.text, vocabulary, context)) for one in plus]
    return Phrases(
        plus=plus,
        minus=[_located(text, vocabulary, added) for text in removed],
        keep=[_located(text, vocabulary, []) for text in kept],
        continues=continues(sentence, is_label),
    )


def _kind(text: str, vocabulary: Vocabulary | None, context: SearchContext) -> str | None:
    """Return the kind of a phrase that the vocabulary lacks. Things that can stand side by side have none."""
    try:
        if len(context.words.split_phrases({text: 1})) > 1:
            return None
        number = context.lexicon.category_of(text)
    except PliantError:  # the model cannot read it, which the search will say
        return None
    for factor, words in ({} if vocabulary is None else vocabulary.to_dict()).items():
        if number in map(context.lexicon.category_of, words[:_COMPARED_WORDS]):
            return factor
    category = context.words.categories[number]
    is_factor = any(factor.category == number for factor in context.lexicon.factors)
    return category.name if category.describes or is_factor else None


def _split(texts: list[str], vocabulary: Vocabulary | None) -> list[str]:
    weights = {tidy(text): 1.0 for text in texts if tidy(text)}
    return list(weights if vocabulary is None else vocabulary.split_phrases(weights))


def _located(text: str, vocabulary: Vocabulary | None, other_side: list[str]) -> Phrase:
    if vocabulary is not None and vocabulary.find(text):
        with suppress(PliantError):  # the word is of several factors, which the search will say
            index = locate(text, vocabulary, other_side)
            factor = vocabulary.factors[index.factor]
            return Phrase(text, factor, vocabulary.words[index.factor][index.word], kind=factor)
    return Phrase(text)
