"""Finding the image that a table's cell means, however it is spelled."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from pliant._base.text import tidy
from pliant._sources.images import SUFFIXES


def _path(text: str) -> str:
    parts = tidy(text).replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", "."))


def _stem(text: str) -> str:
    """Lower case, and no image extension."""
    path = _path(text).lower()
    return path[: path.rfind(".")] if path[path.rfind(".") :] in SUFFIXES else path


def _number(text: str) -> str:
    """`_stem`, with a numeric name as a spreadsheet leaves it: 007 as 7, and 7.0 as 7."""
    folder, slash, name = _stem(text).rpartition("/")
    digits = name.removesuffix(".0")
    return folder + slash + ((digits.lstrip("0") or "0") if digits.isdecimal() else name)


def _tails(path: str) -> list[str]:
    """'a/b/c' gives 'b/c' and 'c'. A source's prefix counts as a folder."""
    return [path[at + 1 :] for at, character in enumerate(path) if character in "/:"]


class IdMatcher:
    """Tries ever looser readings of a cell, and stops at the first that finds anything.

    A cell may be an id, a longer path that ends in one, or the end of one, such as a bare file name.
    """

    _FORMS: tuple[Callable[[str], str], ...] = (_path, lambda text: _path(text).lower(), _stem, _number)

    def __init__(self, ids: Sequence[str]) -> None:
        self._ids, self._exact = ids, set(ids)
        self._indexes: dict[tuple[int, bool], dict[str, list[str]]] = {}

    def __call__(self, cell: str) -> list[str]:
        """No id, the id, or the several between which the cell does not decide."""
        if cell in self._exact:
            return [cell]
        forms = [form(cell) for form in self._FORMS]
        for by_tail in (False, True):
            for level, form in enumerate(forms):
                if found := self._index(level, by_tail).get(form):
                    return found
        for level, form in enumerate(forms):
            for tail in _tails(form):
                if found := self._index(level, False).get(tail):
                    return found
        return []

    def _index(self, level: int, by_tail: bool) -> dict[str, list[str]]:
        if (level, by_tail) not in self._indexes:
            index = defaultdict(list)
            for key in self._ids:
                form = self._FORMS[level](key)
                for entry in _tails(form) if by_tail else [form]:
                    index[entry].append(key)
            self._indexes[level, by_tail] = index
        return self._indexes[level, by_tail]
