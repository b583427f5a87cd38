"""The groups of copies in a collection, and which of each to keep."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.files import real_path
from pliant._base.tags import same_label
from pliant._curation.pairs import Kind, connected, kind_between, near_pairs, related_photos
from pliant._io.folder_labels import SPLIT_SYNONYMS
from pliant._io.images import image_size, suffix_of
from pliant._io.photos.raw import RAW_SUFFIXES
from pliant._search.copies import SIMILAR, Photo, Photos
from pliant._search.query import unknown_id
from pliant._store.parking import has_work, labels_before_answers
from pliant._store.reader import Item, Reader
from pliant._store.schema import FOLDER_FACTOR, SPLIT_FACTOR, YES_OR_NO
from pliant._store.vector_cache import VectorCache
from pliant._store.writer import Writer

_SAME_VECTOR = 0.9999  # cosine
_LEAST_SIMILARITY = 0.5
_HELD_OUT = ("test", "val")  # the splits that should stay as they are, from the one that matters most
_ALL_SPARED = "You can spare the whole group. An export leaves it out, but none is listed for deletion."
_RELATIONS = {"cropped": "is cut from", "nearly the same": "is nearly the same as"}


class Duplicates(list[str]):
    """A group of duplicates: a list of ids, with the largest uncropped picture first.

    Attributes
    ----------
    kind : str
        The loosest way in which any of its images is related to the first. It is ``"identical"`` for the same bytes,
        ``"same picture"`` for a copy, ``"cropped"`` for a part, and ``"nearly the same"`` for one with a watermark or
        a retouch. It is ``"similar"`` if only embeddings were compared. Those may be of different things.
    keep : list of str
        The ids to keep: as `Collection.keep_copies` was told, and otherwise as Pliant advises.
        It is never empty: if all were turned down, it has all, so that deleting the rest loses no picture.
    left_out : list of str
        The ids that an export leaves out: those that are not kept, or were turned down.
    reasons : dict
        For each id, why it is kept or not.
    splits : dict
        The split of each id that has one. A group with several is a leak.
    decisions : dict
        What `Collection.keep_copies` was told of its images.
    """

    def __init__(
        self, kind: Kind, advice: Mapping[str, "Advice"], splits: dict[str, str], decisions: dict[str, bool]
    ) -> None:
        super().__init__(advice)
        self.kind = kind
        self.keep = [key for key, one in advice.items() if one.is_kept]
        self.left_out = [key for key, one in advice.items() if not (one.is_kept and decisions.get(key, True))]
        self.reasons = {key: one.reason for key, one in advice.items()}
        self.splits = splits
        self.decisions = decisions

    @property
    def is_leak(self) -> bool:
        """Whether its images are in several splits."""
        return len({SPLIT_SYNONYMS.get(split, split) for split in self.splits.values()}) > 1


class Advice(NamedTuple):
    is_kept: bool
    reason: str


Group = dict[int, Kind]  # how each item is related to the first


def find_groups(reader: Reader, cache: VectorCache, min_similarity: float | None) -> list[Group]:
    """Return the groups of copies among the photos, and then those of similar vectors among the rest.

    With `min_similarity`, all are compared by their vectors.
    """
    min_cosine = SIMILAR if min_similarity is None else min(_checked(min_similarity), _SAME_VECTOR)
    photos = Photos(reader).all() if min_similarity is None else []
    of_photos = cache.find([photo.item for photo in photos])
    groups = list(_groups_of_photos(photos, cache, of_photos)) if photos else []

    others = np.setdiff1d(np.arange(len(cache)), of_photos)
    _, distinct, copy_of = np.unique(cache.hashes[others], return_index=True, return_inverse=True)
    pairs = near_pairs(cache.rows, others[np.sort(distinct)], min_cosine)
    pairs |= set(zip(others.tolist(), others[distinct[copy_of]].tolist(), strict=True))
    similar: list[Group] = [dict.fromkeys(cache.items[own].tolist(), "similar") for own in connected(pairs, len(cache))]
    return sorted(groups, key=len, reverse=True) + sorted(similar, key=len, reverse=True)


def _groups_of_photos(photos: Sequence[Photo], cache: VectorCache, indices: np.ndarray) -> Iterator[Group]:
    """Links can chain unlike pictures, as a tiny thumbnail of two invoices does. So each is tested on the first."""
    related = related_photos(photos, lambda rows: cache.rows(indices[rows]))
    parts = {part for (_, part), kind in related.items() if kind == "cropped"}
    for linked in connected(related, len(photos)):
        left = sorted(_best_first({index: photos[index].path for index in linked.tolist()}), key=parts.__contains__)
        while len(left) > 1:
            best, *rest = left
            kinds = {one: related.get((best, one)) or kind_between(photos[best], photos[one]) for one in rest}
            kinds |= {one: "nearly the same" for one in rest if not kinds[one] and (one, best) in related}
            left = [one for one in rest if not kinds[one]]
            if members := {photos[one].item: kind for one, kind in kinds.items() if kind}:
                yield {photos[best].item: "identical", **members}


def _best_first(paths: Mapping[int, Path]) -> list[int]:
    """Order photos from the most pixels down, and then from the oldest file on, which is likeliest the original.

    Of several that lead to one file through links, only that file is kept: to delete it would delete them all.
    """
    merits = {}
    for index, path in paths.items():
        with suppress(OSError, ValueError):
            merits[index] = (_count_pixels(path), real_path(path) == path, -int(path.stat().st_mtime), -len(path.name))
    by_file: dict[Path, int] = {}
    for index in sorted(merits, key=merits.__getitem__, reverse=True):
        by_file.setdefault(real_path(paths[index]), index)
    return list(by_file.values())


def _count_pixels(path: Path) -> float:
    """A RAW file counts as the largest, whatever its header says."""
    return math.inf if suffix_of(path.name) in RAW_SUFFIXES else math.prod(image_size(path))


def _checked(value: object) -> float:
    if not isinstance(value, Real) or not _LEAST_SIMILARITY <= float(value) <= 1:
        raise PliantError(f"The similarity of copies is a cosine from {_LEAST_SIMILARITY} to 1, not {value!r}.")
    return float(value)


# Which of a group to keep


def with_advice(reader: Reader, groups: Iterable[Group]) -> list[Duplicates]:
    decisions = reader.copy_decisions()
    advised = []
    for group in groups:
        kind = _loosest(group.values())
        # Of identical files, the answered ones come first, and then those whose names a table of labels knows.
        items = reader.describe(item for item in group if group[item] == "identical")
        items.sort(key=lambda item: (not labels_before_answers(reader, item.id), not has_work(reader, item.id)))
        items += reader.describe(item for item in group if group[item] != "identical")
        own = {item.id: decisions[item.id] for item in items if item.id in decisions and kind != "similar"}
        kinds = dict(zip(reader.keys_of(np.array(list(group))), group.values(), strict=True))
        advice = _advice(reader, items, kinds, own)
        splits = {item.id: item.labels[SPLIT_FACTOR] for item in items if SPLIT_FACTOR in item.labels}
        advised.append(Duplicates(kind, advice, splits, own))
    return advised


def _loosest(kinds: Iterable[Kind]) -> Kind:
    return max(kinds, key=get_args(Kind).index)


def split_rank(split: str | None) -> int:
    """Return 0 for the test split, 1 for that of validation, and 2 for any other."""
    name = SPLIT_SYNONYMS.get(split or "", split)
    return _HELD_OUT.index(name) if name in _HELD_OUT else len(_HELD_OUT)


def _split_of(item: Item) -> str | None:
    split = item.labels.get(SPLIT_FACTOR)
    return SPLIT_SYNONYMS.get(split or "", split)


def _advice(
    reader: Reader, items: list[Item], kinds: Mapping[str, Kind], decisions: Mapping[str, bool]
) -> dict[str, Advice]:
    """Keep the best copy, or that in a held-out split. Keep any other only if something would be lost with it."""
    if "similar" in kinds.values():
        return {item.id: Advice(True, "Only its vector was compared.") for item in items}
    wanted = [item for item in items if decisions.get(item.id, True)]
    if not wanted:
        return {item.id: Advice(True, _ALL_SPARED) for item in items}
    best = min(wanted, key=lambda item: split_rank(_split_of(item)))

    def of_other(item: Item) -> Advice:
        kind = kinds[item.id]
        if best is not items[0]:  # each kind says how an image is related to the first
            kind = _loosest([kind, kinds[best.id]])
        verb = _RELATIONS.get(kind, "is a copy of")
        if kinds[best.id] == kind == "cropped":
            verb = "has a part in common with"
        relation = f"It {verb} {best.id}"
        if _split_of(item) and _split_of(best) and _split_of(item) != _split_of(best):
            return Advice(False, f"{relation}, which is in the split {best.labels[SPLIT_FACTOR]}.")
        if kind == "nearly the same":
            return Advice(True, f"{relation}, but the difference may matter.")
        return _by_its_labels(reader, item, best, relation)

    merit = _merit(reader, wanted, best, kinds) if len(wanted) > 1 else "You can spare the others."
    advice = {item.id: Advice(True, merit) if item is best else of_other(item) for item in items}
    return advice | {key: Advice(is_kept, "You decided so.") for key, is_kept in decisions.items()}


def _by_its_labels(reader: Reader, item: Item, best: Item, relation: str) -> Advice:
    """Keep a copy for a label or an answer that the best one lacks, but not for a label that was corrected there."""
    answered, answered_of_best = (labels_before_answers(reader, one.id) for one in (item, best))
    factors = [name for name in {**item.labels, **answered} if name not in (SPLIT_FACTOR, YES_OR_NO, *item.guessed)]
    differing = [name for name in factors if not same_label(item.labels.get(name), best.labels.get(name))]

    def is_outdated(name: str) -> bool:
        is_corrected = name in answered_of_best and name not in answered
        return is_corrected and same_label(item.labels[name], answered_of_best[name])

    stored = [name for name in differing if name in answered or reader.label(item.id, name)]
    if lost := [name for name in stored if not is_outdated(name)]:
        return Advice(True, f"{relation}, but has another label of {lost[0]}.")
    if YES_OR_NO in answered and YES_OR_NO not in answered_of_best:
        return Advice(True, f"{relation}, but has answers in a review.")
    if stored:
        return Advice(False, f"{relation}, whose label of {stored[0]} you have corrected.")
    if FOLDER_FACTOR in differing:
        return Advice(False, f"{relation}, though its folder gives it another class.")
    return Advice(False, f"{relation}.")


def _merit(reader: Reader, items: list[Item], best: Item, kinds: Mapping[str, Kind]) -> str:
    """Return why one image of a group is the one to keep."""
    if len({split_rank(_split_of(item)) for item in items}) > 1:
        return f"It is in the split {best.labels[SPLIT_FACTOR]}, which should stay as it is."
    if set(kinds.values()) != {"identical"}:
        return "It is the largest uncropped one, or the oldest of those."
    if labels_before_answers(reader, best.id) and not all(labels_before_answers(reader, item.id) for item in items):
        return "It has answers in a review."
    if has_work(reader, best.id) and not all(has_work(reader, item.id) for item in items):
        return "It has labels or answers."
    return "It is the oldest file."


def store_decisions(writer: Writer, decisions: Mapping[str, bool | None]) -> None:
    if not isinstance(decisions, Mapping) or not all(isinstance(one, bool | None) for one in decisions.values()):
        raise PliantError("Give the decisions by id, as in {'a.jpg': True, 'copy of a.jpg': False}.")
    for given, is_kept in decisions.items():
        item = writer.find(given) if isinstance(given, str) else None
        if item is None:
            raise unknown_id(str(given), writer.keys())
        (record,) = writer.describe([item])
        if not record.is_photo:
            raise PliantError(f"{given!r} is no photo, so it has no file of its own to keep or to spare.")
        writer.decide_copy(record.id, is_kept)
