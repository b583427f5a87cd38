"""A vocabulary of factors and their words, and finding a user's word in it however that is spelled."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

from pliant._base.errors import PliantError
from pliant._base.text import fold_header, fold_label
from pliant._io.tables.frames import is_frame
from pliant._io.tables.label_checks import without_name_columns
from pliant._io.tables.labels import ID_COLUMNS
from pliant._io.tables.table import read_table

Entry = TypeVar("Entry")

_ARTICLE = re.compile(r"^(an?|the) ")
_NUMBER_OR_SEPARATOR = re.compile(r"(?P<number>(?:(?<!\w)[-.]+)?\d+(?:[ _.-]\d+)*)|[ _.-]")
_PLURAL_ENDING = re.compile(r"(?<=ss)es$|(?<=[cs]h)es$|(?<=x)es$|(?<=[^s])s$")

# These look like plurals, but name other things than their singulars do.
_NOT_PLURALS = {"glasses", "woods"}


def compact(text: str) -> str:
    """Return a word without its leading article and its separators: "a T-shirt" gives "tshirt".

    A number keeps its sign and its separators, since 1.5 is not 15.
    """
    without_article = _ARTICLE.sub("", fold_label(text))
    return _NUMBER_OR_SEPARATOR.sub(_keep_number, without_article)


def _keep_number(match: re.Match[str]) -> str:
    """Drop a separator between words. Within a number, write spaces and underscores as hyphens."""
    return re.sub(r"[ _]", "-", match["number"] or "")


def stem(text: str) -> str:
    """Return the `compact` form without any plural ending: "T-shirts" gives "tshirt"."""
    word = compact(text)
    return word if word in _NOT_PLURALS else _PLURAL_ENDING.sub("", word)


class SpellingIndex(Generic[Entry]):
    """Looks up entries by their words. Case never matters, and a closer spelling comes before a looser one."""

    _FORMS = (fold_label, compact, stem)  # from the closest to the loosest

    def __init__(self, entries: Iterable[tuple[str, Entry]]) -> None:
        self._tables: list[dict[str, list[Entry]]] = [{} for _ in self._FORMS]
        for word, entry in entries:
            for form, table in zip(self._FORMS, self._tables, strict=True):
                table.setdefault(form(word), []).append(entry)

    def find(self, text: str) -> list[Entry]:
        """Return the entries whose spelling is closest to `text`, in the order given; none if no spelling fits."""
        for form, table in zip(self._FORMS, self._tables, strict=True):
            if entries := table.get(form(text)):
                return entries
        return []


MAX_WORDS = 1_000

_MAX_WORDS_IN_PHRASE = 3
_NOT_FACTORS = {"image", "id", "file", "filename", "path", "split", "note", "notes", "remarks", "comments"}
_WORD_COLUMNS = ("word", "value")  # of a table with a row for each word


class WordIndex(NamedTuple):
    """Where a word stands in a vocabulary: ``vocabulary.words[factor][word]``."""

    factor: int
    word: int


@dataclass(frozen=True)
class Vocabulary:
    """The factors' names, and for each factor its words."""

    factors: tuple[str, ...]
    words: tuple[tuple[str, ...], ...]

    @classmethod
    def of(cls, given: Any) -> "Vocabulary":
        """Check and read ``{factor: words}``, a data frame, or the path of a table."""
        if isinstance(given, str | os.PathLike) or is_frame(given):
            given = _read_lists(given)
        if not isinstance(given, Mapping) or not given:
            raise PliantError("A vocabulary maps factors to words, as in {'colour': ['red', 'blue']}, or is a table.")

        lists: dict[str, tuple[str, ...]] = {}
        for factor, words in given.items():
            listed = list(words) if isinstance(words, Iterable) and not isinstance(words, str) else [words]
            for text in (factor, *listed):
                if not isinstance(text, str) or not fold_label(text):
                    raise PliantError(f"The vocabulary holds {text!r}, which has no words. Remove it.")
            if fold_header(factor) in lists:
                raise PliantError(f"The vocabulary has the factor {factor!r} twice. Join the two.")
            distinct = tuple(dict.fromkeys(fold_label(word) for word in listed))
            if len(distinct) < 2:
                raise PliantError(f"The factor {factor!r} needs a list of two words or more, to choose between.")
            lists[fold_header(factor)] = distinct

        count = sum(len(words) for words in lists.values())
        if count > MAX_WORDS:
            raise PliantError(f"The vocabulary has {count:,} words, and the limit is {MAX_WORDS:,}.")
        return cls(tuple(lists), tuple(lists.values()))

    def to_dict(self) -> dict[str, list[str]]:
        return {factor: list(words) for factor, words in zip(self.factors, self.words, strict=True)}

    def find(self, text: str) -> list[WordIndex]:
        """Return where a word stands. It may stand in several factors, unless it names one: "colour=orange"."""
        factor, word = self._split_factor(text)
        found = self._spellings.find(word)
        if factor is None:
            return found
        return [index for index in found if index.factor == factor]

    def without_factor(self, text: str) -> str:
        """Return "orange" for "colour=orange", and any other text as it is."""
        return self._split_factor(text)[1]

    def split_phrases(self, weights: Mapping[str, float]) -> dict[str, float]:
        """Replace each unknown phrase that consists of known words by those words: "red dress" by "red" and "dress"."""
        split = {}
        for phrase, weight in weights.items():
            for word in self._known_words_in(phrase, _MAX_WORDS_IN_PHRASE) or [phrase]:
                split[word] = weight
        return split

    def _known_words_in(self, phrase: str, max_words: int) -> list[str]:
        """Return the known words that make up a phrase, or none. Neighbours must be of different factors."""
        if self.find(phrase):
            return [phrase]
        if max_words == 1:
            return []
        for head, tail in cuts_at_spaces(phrase):
            head_indices = self.find(head)
            tail_words = self._known_words_in(tail, max_words - 1) if head_indices else []
            if tail_words:
                same_factor = head_indices[0].factor == self.find(tail_words[0])[0].factor
                return [] if same_factor else [head, *tail_words]
        return []

    def _split_factor(self, text: str) -> tuple[int | None, str]:
        """Return the number of the factor that "factor=word" names, and the word; or else None and the text."""
        name, _, word = text.partition("=")
        factor = self._factor_numbers.get(fold_header(name)) if word else None
        return (None, text) if factor is None else (factor, word)

    @cached_property
    def _factor_numbers(self) -> dict[str, int]:
        return {fold_header(factor): number for number, factor in enumerate(self.factors)}

    @cached_property
    def _spellings(self) -> SpellingIndex[WordIndex]:
        entries = []
        for factor, words in enumerate(self.words):
            entries += [(word, WordIndex(factor, number)) for number, word in enumerate(words)]
        return SpellingIndex(entries)


def cuts_at_spaces(phrase: str) -> list[tuple[str, str]]:
    """Return each way to cut a phrase in two at a space, from the longest head to the shortest."""
    spaces = [position for position, character in enumerate(phrase) if character == " "]
    return [(phrase[:position], phrase[position + 1 :]) for position in reversed(spaces)]


def _read_lists(given: Any) -> dict[str, list[str]]:
    """Read a table with a column for each factor, or with a row for each word under "factor" and "word"."""
    table = read_table(given, ["factor", *_WORD_COLUMNS, *_NOT_FACTORS], ragged=True)
    word_column = next((name for name in _WORD_COLUMNS if name in table.columns), None)
    lists: dict[str, list[str]] = {}
    if word_column is not None and "factor" in table.columns:
        for factor, word in zip(*table.require("factor", word_column), strict=True):
            lists.setdefault(fold_header(factor), []).append(word)
    else:
        for name, cells in table.columns.items():
            if name not in _NOT_FACTORS and any(cells):
                lists[name] = [cell for cell in cells if cell]
        if not table.columns.keys().isdisjoint(ID_COLUMNS):  # it has a row for each image, and not for each word
            lists = {name: lists[name] for name in without_name_columns(lists) if name not in ID_COLUMNS}
    return lists
