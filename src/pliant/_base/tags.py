"""Labels with several values, such as "sea, sunset". A label is stored as its text, and each value is a tag."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress

_SEPARATOR = re.compile(r"[;|]|,(?!\d)|(?<!\d),")  # a comma between digits is a part of a number
_SPACED_SEPARATOR = re.compile(f" ?(?:{_SEPARATOR.pattern}) ?")
_LIST_OF_TEXTS = re.compile(r"""\[\s*(["'].*["']\s*)?\]""")  # as JSON or Python writes one into a cell of CSV
_MAX_LIST_CHARACTERS = 10_000
_RECURRING_SHARE = 0.5


def tags_of(label: str) -> list[str]:
    """Return the values in a label, each once."""
    return list(dict.fromkeys(filter(None, (part.strip() for part in _SEPARATOR.split(label)))))


def as_label(tags: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(filter(None, tags)))


def same_label(first: str | None, second: str | None) -> bool:
    """The order of tags is no difference, and neither is what stands between them."""
    return first == second or set(tags_of(first or "")) == set(tags_of(second or ""))


def with_one_separator(counts: Mapping[str, int]) -> dict[str, str]:
    """Return each label of a factor as it is written with the commonest separator, given how many images have each."""
    separators: Counter[str] = Counter()
    for label, count in counts.items():
        if found := _SPACED_SEPARATOR.search(label):
            separators[found[0]] += count
    if len(separators) < 2:
        return {label: label for label in counts}
    commonest = max(separators, key=separators.__getitem__)
    respelt = {label: commonest.join(tags_of(label)) for label in counts}
    if all(same_label(*pair) for pair in respelt.items()):  # a bare comma would join two numbers
        return respelt
    return {label: as_label(tags_of(label)) for label in counts}


def without_brackets(cell: str) -> str:
    """Return a cell such as ['sea', 'sunset'] as a label, and any other as it is."""
    if len(cell) <= _MAX_LIST_CHARACTERS and _LIST_OF_TEXTS.fullmatch(cell):
        with suppress(ValueError, SyntaxError, TypeError):
            return as_label(ast.literal_eval(cell))
    return cell


def hold_tags(labels: Iterable[str]) -> bool:
    """Whether the distinct labels of a factor are lists of tags.

    Tags recur in other labels. Where most parts do not, as in "Paris, France" or "Shirt, blue", the labels stay whole.
    """
    parts = [tags_of(label) for label in labels]
    labels_with = Counter(tag for tags in parts for tag in tags)
    recurs = [labels_with[tag] > 1 for tags in parts if len(tags) > 1 for tag in tags]
    return sum(recurs) > _RECURRING_SHARE * len(recurs)


def is_of_tags(factor: str, labels: Iterable[str]) -> bool:
    """Whether an image may have several words of a factor: by its name, such as "scene_tags", or by its labels."""
    return factor.rpartition("_")[2] == "tags" or hold_tags(labels)


def counted_by_tag(counts: Mapping[str, int]) -> dict[str, int]:
    """Return how many images have each tag, given how many have each label of a factor."""
    if not hold_tags(counts):
        return dict(counts)
    by_tag: Counter[str] = Counter()
    for label, count in counts.items():
        by_tag.update(dict.fromkeys(tags_of(label), count))
    return dict(sorted(by_tag.items()))
