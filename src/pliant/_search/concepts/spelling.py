"""Finding a user's word in a list of words, where the two may be spelled differently."""

import re
from collections.abc import Iterable
from typing import Generic, TypeVar

from pliant._base.text import fold_label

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
