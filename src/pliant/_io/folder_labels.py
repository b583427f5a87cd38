"""The class and the split that a data set's folders give its images, also in the layout of YOLO."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pliant._base.errors import gist
from pliant._base.tags import as_label
from pliant._base.text import fold_label

SPLIT_SYNONYMS = {"training": "train", "valid": "val", "validation": "val", "dev": "val", "testing": "test"}

_SPLIT_NAMES = "|".join(sorted({*SPLIT_SYNONYMS, *SPLIT_SYNONYMS.values()}))
_SPLIT_FOLDER = re.compile(rf"(?P<split>{_SPLIT_NAMES})[-_ ]?(\d{{4}}|set|images)?")
_IMAGE_FOLDERS = ("images", "imgs", "jpegimages")  # which hold the images of all classes
_NAME_LISTS = ("classes.txt", "obj.names", "labels/classes.txt")  # of YOLO, with a class on each line
_FOLDERS_ABOVE = 3  # an image's own, in which YOLO's names are looked for
_MAX_FILE_BYTES = 2**24

_log = logging.getLogger("pliant")


class FolderLabels(NamedTuple):
    """An image's class, which may be several tags, and its split."""

    label: str | None
    split: str | None


class Layout:
    """Labels the images of one source. `folders` are those that hold images, relative to its `root`.

    A source on the web has no root.
    """

    def __init__(self, root: Path | None, folders: Iterable[str]) -> None:
        self._root = root
        self._subfolders: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for parts in (PurePosixPath(folder).parts for folder in folders):
            for depth, name in enumerate(parts):
                self._subfolders[parts[:depth]].add(fold_label(name))
        self._of_folder = cache(self._read_folder)
        self._class_names = cache(_class_names)

    def labels(self, path: str) -> FolderLabels:
        """Return those of the image at a relative path, with "/" between its parts."""
        folder, _, name = path.rpartition("/")
        labels, class_names = self._of_folder(folder)
        if self._root is None or not class_names:
            return labels
        classes = _yolo_classes(self._root / folder / name, class_names)
        return labels if classes is None else labels._replace(label=as_label(classes) or None)

    def _read_folder(self, folder: str) -> tuple[FolderLabels, dict[int, str]]:
        """Return the labels that a folder's own path gives, and the names of YOLO's classes if it has any."""
        label, split = None, self._split_of_root()
        parts = PurePosixPath(folder).parts
        for depth, name in enumerate(map(fold_label, parts)):
            if own_split := _split_among(name, self._subfolders[parts[:depth]]):
                split = own_split
            elif name not in _IMAGE_FOLDERS:
                label = name or None
        above = [] if self._root is None else [self._root / folder, *(self._root / folder).parents[:_FOLDERS_ABOVE]]
        return FolderLabels(label, split), next(filter(None, map(self._class_names, above)), {})

    def _split_of_root(self) -> str | None:
        """Each split may be a source of its own."""
        if self._root is None or not _split_named(fold_label(self._root.name)):
            return None
        with suppress(OSError):
            neighbours = [fold_label(path.name) for path in self._root.parent.iterdir() if path.is_dir()]
            return _split_among(fold_label(self._root.name), neighbours)
        return None


def _split_named(name: str) -> str | None:
    match = _SPLIT_FOLDER.fullmatch(name)
    return match and SPLIT_SYNONYMS.get(match["split"], match["split"])


def _split_among(name: str, neighbours: Iterable[str]) -> str | None:
    """Return the split that a folder is. Beside "car" and "boat", with no other split, "train" is a class."""
    split = _split_named(name)
    if split is None:
        return None
    others = [other for other in neighbours if other != name and other not in (*_IMAGE_FOLDERS, "labels")]
    return split if not others or any(map(_split_named, others)) else None


# YOLO has a text file for each image, with a line for each object that begins with the number of its class


def _class_names(folder: Path) -> dict[int, str]:
    """Return the names of the classes by their numbers, from a YAML file in a folder or from a plain list there."""
    for file in sorted([*folder.glob("*.yaml"), *folder.glob("*.yml")]):
        if names := _names_in_yaml(file):
            return names
    for name in _NAME_LISTS:
        if text := _read_text(folder / name):
            return dict(enumerate(map(fold_label, text.strip().splitlines())))
    return {}


def _names_in_yaml(file: Path) -> dict[int, str]:
    import yaml

    text = _read_text(file) or ""
    if not re.search(r"^names\s*:", text, re.MULTILINE):
        return {}
    try:
        names = yaml.load(text, yaml.BaseLoader)["names"]  # which leaves a class such as "no" a text
        numbered = names.items() if isinstance(names, dict) else enumerate(names if isinstance(names, list) else [])
        return {int(number): fold_label(name) for number, name in numbered}
    except (yaml.YAMLError, KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        _log.warning("The names of the classes in %s cannot be read: %s.", file, gist(error))
        return {}


def _yolo_classes(image: Path, class_names: dict[int, str]) -> list[str] | None:
    """Return the classes of an image's objects, or None if it has no file of YOLO's."""
    beside = image.with_suffix(".txt")
    before, images, after = beside.as_posix().rpartition("/images/")
    text = _read_text(Path(f"{before}/labels/{after}")) if images else None
    if text is None and (text := _read_text(beside)) is None:
        return None
    try:
        numbers = {int(float(line.split()[0])) for line in text.splitlines() if line.strip()}
    except (ValueError, OverflowError):  # it may be a caption
        return None
    return sorted(class_names.get(number, str(number)) for number in numbers)


def _read_text(file: Path) -> str | None:
    with suppress(OSError):
        if file.is_file() and file.stat().st_size <= _MAX_FILE_BYTES:
            return file.read_text("utf-8-sig", errors="replace")
    return None
