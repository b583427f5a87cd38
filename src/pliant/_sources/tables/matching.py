"""Finding the image that a table's cell means, however it is spelled."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from pliant._base.text import tidy
from pliant._sources.images import SUFFIXES

_SEPARATORS = str.maketrans({"\\": "/", ":": "/", " ": "_"})
_LEVELS = range(4)


def _forms(text: str) -> tuple[str, str, str, str]:
    """Ever looser forms: a plain path; in lower case; with no extension; with 007 and 7.0 as 7."""
    path = "/".join(part for part in tidy(text).translate(_SEPARATORS).split("/") if part not in ("", "."))
    lower = path.lower()
    stem = lower[: lower.rfind(".")] if lower[lower.rfind(".") :] in SUFFIXES else lower
    folder, slash, name = stem.rpartition("/")
    digits = name.removesuffix(".0")
    return path, lower, stem, folder + slash + ((digits.lstrip("0") or "0") if digits.isdecimal() else name)


def _tails(path: str) -> list[str]:
    """'a/b/c' gives 'b/c' and 'c'."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(1, len(parts))]


class IdMatcher:
    """Tries ever looser readings of a cell, and stops at the first that finds anything.

    A cell may be an id, the end of one, such as a bare file name, or a longer path that ends in one.
    `prefixes` gives the id prefix of each source folder, which settles absolute paths.
    """

    def __init__(self, ids: Sequence[str], prefixes: Mapping[Path, str] | None = None) -> None:
        self._ids, self._exact, self._prefixes = ids, set(ids), prefixes or {}
        self._indexes: dict[tuple[int, bool], dict[str, list[str]]] = {}

    def __call__(self, cell: str) -> list[str]:
        """No id, the id, or the several between which the cell does not decide."""
        if cell in self._exact:
            return [cell]
        for folder, prefix in self._prefixes.items() if Path(cell).is_absolute() else ():
            if Path(cell).is_relative_to(folder):
                key = prefix + Path(cell).relative_to(folder).as_posix()
                return [key] if key in self._exact else self._find(_forms(key), by_tail=False)
        forms = _forms(cell)
        if found := self._find(forms, by_tail=False) or self._find(forms, by_tail=True):
            return found
        endings = zip(*map(_tails, forms), strict=False)
        return next(filter(None, (self._find(ending, by_tail=False) for ending in endings)), [])

    def _find(self, forms: Sequence[str], by_tail: bool) -> list[str]:
        return next(filter(None, (self._index(level, by_tail).get(forms[level]) for level in _LEVELS)), [])

    @cached_property
    def _id_forms(self) -> list[tuple[str, str, str, str]]:
        return [_forms(key) for key in self._ids]

    def _index(self, level: int, by_tail: bool) -> dict[str, list[str]]:
        if (level, by_tail) not in self._indexes:
            index = defaultdict(list)
            for key, forms in zip(self._ids, self._id_forms, strict=True):
                for entry in _tails(forms[level]) if by_tail else [forms[level]]:
                    index[entry].append(key)
            self._indexes[level, by_tail] = index
        return self._indexes[level, by_tail]
