"""The class and the split that a data set's folders give its images, also in the layout of YOLO."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pliant._base.tags import as_label
from pliant._base.text import fold_label
from pliant._io import yolo

SPLIT_SYNONYMS = {"training": "train", "valid": "val", "validation": "val", "dev": "val", "testing": "test"}

_SPLIT_NAMES = "|".join(sorted({*SPLIT_SYNONYMS, *SPLIT_SYNONYMS.values()}))
_SPLIT_FOLDER = re.compile(rf"(?P<split>{_SPLIT_NAMES})[-_ ]?(\d{{4}}|set|images)?")
_IMAGE_FOLDERS = ("images", "imgs", "jpegimages")  # which hold the images of all classes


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
        self._class_names = cache(yolo.names_in_folder)

    def labels(self, path: str) -> FolderLabels:
        """Return those of the image at a relative path, with "/" between its parts."""
        folder, _, name = path.rpartition("/")
        labels, class_names = self._of_folder(folder)
        if self._root is None or not class_names:
            return labels
        objects = yolo.objects_of(self._root / folder / name, class_names)
        if objects is None:
            return labels
        return labels._replace(label=as_label(sorted(one.name for one in objects)) or None)

    def _read_folder(self, folder: str) -> tuple[FolderLabels, dict[int, str]]:
        """Return the labels that a folder's own path gives, and the names of YOLO's classes if it has any."""
        label, split = None, self._split_of_root()
        parts = PurePosixPath(folder).parts
        for depth, name in enumerate(map(fold_label, parts)):
            if own_split := _split_among(name, self._subfolders[parts[:depth]]):
                split = own_split
            elif name not in _IMAGE_FOLDERS:
                label = name or None
        above = [] if self._root is None else yolo.folders_of_names(self._root / folder)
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
