"""Leaks: the same or nearly the same picture in two splits, or in two collections."""

from collections.abc import Iterable, Sequence
from typing import Any, get_args

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._curation.duplicates import Duplicates, split_rank
from pliant._curation.pairs import Kind, Rows, near_pairs, related_photos
from pliant._io.folder_labels import SPLIT_SYNONYMS
from pliant._search.copies import SIMILAR, Photos
from pliant._search.workspace import CollectionState
from pliant._store.schema import SPLIT_FACTOR

LEAK_COLUMNS = ("id", "split", "other", "other_split", "kind", "is_mended")


def leaks_between_splits(groups: Iterable[Duplicates]) -> list[dict[str, Any]]:
    """Return each image that is in another split than the held-out one of its group.

    A leak `is_mended` if an export leaves that image out, or every one of its group that is in another split.
    """
    leaks = []
    for group in groups:
        names = {key: SPLIT_SYNONYMS.get(split, split) for key, split in group.splits.items()}
        held_out = min(names, key=lambda key: split_rank(names[key]), default="")
        for key in (key for key in names if names[key] != names[held_out]):
            others = {other for other in names if names[other] != names[key]}
            is_mended = key in group.left_out or others.issubset(group.left_out)
            values = (key, group.splits[key], held_out, group.splits[held_out], group.kind, is_mended)
            leaks.append(dict(zip(LEAK_COLUMNS, values, strict=True)))
    return _closest_first(leaks)


def leaks_between(own: CollectionState, other: CollectionState, *, is_same_model: bool) -> list[dict[str, Any]]:
    """Return the pairs of an image of one collection and one of another.

    Photos are compared by their pixels. Vectors of one model propose further pairs, and stand for items with no photo.
    """
    own_photos, other_photos = Photos(own.reader).all(), Photos(other.reader).all()
    photos = own_photos + other_photos
    # Here an index runs through the items of one collection, and then on through those of the other.
    count = len(own.cache)
    indices = np.append(
        own.cache.find([photo.item for photo in own_photos]),
        count + other.cache.find([photo.item for photo in other_photos]),
    )
    rows = _joined_rows(own, other)

    kinds: dict[tuple[int, int], Kind] = {}
    if own_photos and other_photos:
        embeddings = (lambda chosen: rows(indices[chosen])) if is_same_model else None
        for pair, kind in related_photos(photos, embeddings, len(own_photos)).items():
            kinds[int(indices[min(pair)]), int(indices[max(pair)])] = kind
    if is_same_model and len(photos) < count + len(other.cache):
        are_photos = set(indices.tolist())
        similar = near_pairs(rows, np.arange(count + len(other.cache)), SIMILAR, count)
        kinds |= {pair: "similar" for pair in similar if not are_photos.issuperset(pair)}

    pairs = sorted(kinds)
    firsts = own.reader.describe(int(own.cache.items[first]) for first, _ in pairs)
    seconds = other.reader.describe(int(other.cache.items[second - count]) for _, second in pairs)
    spared, spared_there = own.reader.spared(), other.reader.spared()
    leaks = []
    for pair, first, second in zip(pairs, firsts, seconds, strict=True):
        split, other_split = first.labels.get(SPLIT_FACTOR), second.labels.get(SPLIT_FACTOR)
        is_mended = first.id in spared or second.id in spared_there
        values = (first.id, split, second.id, other_split, kinds[pair], is_mended)
        leaks.append(dict(zip(LEAK_COLUMNS, values, strict=True)))
    return _closest_first(leaks)


def _joined_rows(own: CollectionState, other: CollectionState) -> Rows:
    def rows(indices: Ints) -> Floats:
        is_own = indices < len(own.cache)
        first, second = own.cache.rows(indices[is_own]), other.cache.rows(indices[~is_own] - len(own.cache))
        vectors = np.empty((len(indices), first.shape[1]), np.float32)
        vectors[is_own], vectors[~is_own] = first, second
        return vectors

    return rows


def _closest_first(leaks: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(leaks, key=lambda leak: get_args(Kind).index(leak["kind"]))
