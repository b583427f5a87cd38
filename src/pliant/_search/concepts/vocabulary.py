"""Factors and their words, and finding a user's word among them."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pliant._base.errors import PliantError
from pliant._base.text import fold_header, fold_label
from pliant._sources.tables.table import read_table

MAX_WORDS = 1_000

Place = tuple[int, int]  # a factor, and a word of it

_NOT_FACTORS = {"image", "id", "file", "filename", "path", "split", "note", "notes", "remarks", "comments"}
_LONG_FORMS = ("word", "value")


@dataclass(frozen=True)
class Vocabulary:
    factors: tuple[str, ...]
    words: tuple[tuple[str, ...], ...]

    @classmethod
    def of(cls, given: Any) -> "Vocabulary":
        """From ``{factor: words}``, or the path of a table."""
        if isinstance(given, str | os.PathLike):
            given = _read(given)
        if not isinstance(given, Mapping) or not given:
            raise PliantError("A vocabulary maps factors to words, as in {'colour': ['red', 'blue']}, or is a table.")
        lists: dict[str, tuple[str, ...]] = {}
        for factor, words in given.items():
            listed = list(words) if isinstance(words, Iterable) and not isinstance(words, str) else [words]
            if strange := [word for word in [factor, *listed] if not isinstance(word, str) or not fold_label(word)]:
                raise PliantError(f"The vocabulary holds {strange[0]!r}, which has no words. Remove it.")
            if fold_header(factor) in lists:
                raise PliantError(f"The vocabulary has the factor {factor!r} twice. Join the two.")
            lists[fold_header(factor)] = distinct = tuple(dict.fromkeys(map(fold_label, listed)))
            if len(distinct) < 2:
                raise PliantError(f"The factor {factor!r} needs a list of two words or more, to choose between.")
        if (count := sum(map(len, lists.values()))) > MAX_WORDS:
            raise PliantError(f"The vocabulary has {count:,} words, and the limit is {MAX_WORDS:,}.")
        return cls(tuple(lists), tuple(lists.values()))

    def to_dict(self) -> dict[str, list[str]]:
        return dict(zip(self.factors, map(list, self.words), strict=True))

    def places(self, text: str) -> list[Place]:
        """Where a word is: as written, or else but for an article or a plural. 'colour=orange' names its factor."""
        factor, _, word = text.partition("=")
        if word and fold_header(factor) in self._numbers:
            return [place for place in self.places(word) if place[0] == self._numbers[fold_header(factor)]]
        exact, loose = self._spellings
        return exact.get(fold_label(text)) or loose.get(stem(text), [])

    def split(self, words: Mapping[str, float]) -> dict[str, float]:
        """'red dress' as 'red' and 'dress', where it is unknown and they are known."""
        return {part: weight for phrase, weight in words.items() for part in self._parts(phrase, 3) or [phrase]}

    def _parts(self, phrase: str, most: int) -> list[str]:
        if self.places(phrase):
            return [phrase]
        for at in reversed(range(len(phrase)) if most > 1 else []):
            if (
                phrase[at] == " "
                and (first := self.places(phrase[:at]))
                and (rest := self._parts(phrase[at + 1 :], most - 1))
            ):
                return [phrase[:at], *rest] if first[0][0] != self.places(rest[0])[0][0] else []
        return []

    def bare(self, text: str) -> str:
        """Without the name of its factor."""
        factor, _, word = text.partition("=")
        return word if word and fold_header(factor) in self._numbers else text

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {fold_header(factor): number for number, factor in enumerate(self.factors)}

    @cached_property
    def _spellings(self) -> tuple[dict[str, list[Place]], dict[str, list[Place]]]:
        exact: dict[str, list[Place]] = {}
        loose: dict[str, list[Place]] = {}
        for factor, words in enumerate(self.words):
            for number, word in enumerate(words):
                exact.setdefault(fold_label(word), []).append((factor, number))
                loose.setdefault(stem(word), []).append((factor, number))
        return exact, loose


def stem(text: str) -> str:
    """One form for 'a T-shirt' and 'tshirts'."""
    return re.sub(r"^(an?|the) |[ _.-]|(?<=ss)es$|(?<=[cs]h)es$|(?<=x)es$|(?<=[^s])s$", "", fold_label(text))


def _read(path: str | os.PathLike[str]) -> dict[str, list[str]]:
    """A column for each factor, as in a table of labels; or a row for each word, under 'factor' and 'word'."""
    table = read_table(path, ["factor", *_LONG_FORMS, *_NOT_FACTORS], ragged=True)
    long = next((name for name in _LONG_FORMS if name in table.columns), None)
    if long and "factor" in table.columns:
        lists: dict[str, list[str]] = {}
        for factor, word in zip(*table.require("factor", long), strict=True):
            lists.setdefault(fold_header(factor), []).append(word)
        return lists
    return {
        name: list(filter(None, cells))
        for name, cells in table.columns.items()
        if name not in _NOT_FACTORS and any(cells)
    }
