"""Which items a search may return."""

import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError, unknown
from pliant._base.text import fold_header, fold_label, printable
from pliant._base.vectors import Ints
from pliant._search.geography import items_between, items_within
from pliant._store.reader import Reader
from pliant._store.vector_cache import Scan

Where = Mapping[str, str | Iterable[str]] | None
Paths = str | Iterable[str] | None


def allowed(
    reader: Reader, scan: Scan, where: Where, paths: Paths, within: Any = None, dates: Any = None
) -> NDArray[np.bool_]:
    """True for items with one of the given values of every factor and one of the paths, of that place and time."""
    if where is not None and not isinstance(where, Mapping):
        raise PliantError(f"where must map factors to values, as in {{'class': 'runway'}}, not {where!r}.")
    groups = [_labelled(reader, factor, values) for factor, values in (where or {}).items()]
    if patterns := _listed(paths):
        groups.append([_matching(reader, pattern) for pattern in patterns])
    if within is not None:
        groups.append([items_within(reader, within)])
    if dates is not None:
        groups.append([items_between(reader, dates)])
    mask = np.ones(len(scan.items), dtype=bool)
    for alternatives in groups:
        chosen = np.zeros_like(mask)
        for items in alternatives:
            chosen[scan.places(items)] = True
        mask &= chosen
    return mask


def _listed(values: Paths) -> list[str]:
    if values is None:
        return []
    listed = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return [printable(str(value)) for value in listed]


def _labelled(reader: Reader, factor: str, values: str | Iterable[str]) -> list[Ints]:
    name, found = fold_header(printable(factor)), []
    for value in _listed(values):
        found.append(reader.items_labelled(name, fold_label(value)))
        if not len(found[-1]):
            counts = reader.label_counts()
            raise unknown(name, value, counts[name]) if name in counts else unknown("factor", factor, counts)
    return found


def _matching(reader: Reader, pattern: str) -> Ints:
    """A pattern is an id, a scene, a folder, or a source's name and a colon; `*` and `?` are the only wildcards."""
    for source in reader.sources():
        if pattern == f"{source.name}:":
            return reader.items_of(source)
    glob = pattern.replace("\\", "/").removeprefix("./").rstrip("/").replace("[", "[[]")
    forms = {unicodedata.normalize("NFC", glob), unicodedata.normalize("NFD", glob)}
    items = reader.items_matching([form + ending for form in forms for ending in ("", "/*", "#*")])
    if not len(items):
        example = reader.any_key()
        raise PliantError(f"No id matches the path {pattern!r}. The collection's ids look like {example!r}.")
    return items
