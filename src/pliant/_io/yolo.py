"""The layout of YOLO: a text file for each image, with a line for each object, and one file with the classes' names."""

import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pliant._base.errors import gist, listing
from pliant._base.text import fold_label

Names = dict[int, str]  # of the classes, by their numbers

_YAML_SUFFIXES = (".yaml", ".yml")
_NAME_LISTS = ("classes.txt", "obj.names", "labels/classes.txt")  # with a class on each line
_FOLDERS_ABOVE = 3  # an image's own, in which the names are looked for
_MAX_FILE_BYTES = 2**24

_log = logging.getLogger("pliant")


class YoloObject(NamedTuple):
    """An object's class, and the numbers after that: a box's centre and size, or an outline, as shares of the image."""

    name: str
    numbers: list[float]


def is_file_of_names(path: Path) -> bool:
    return path.suffix.lower() in _YAML_SUFFIXES or path.name in _NAME_LISTS


def folders_of_names(folder: Path) -> list[Path]:
    """Return where the names may be for the images of a folder, from the nearest on."""
    return [folder, *folder.parents[:_FOLDERS_ABOVE]]


def names_in_folder(folder: Path) -> Names:
    files = sorted(file for suffix in _YAML_SUFFIXES for file in folder.glob(f"*{suffix}"))
    return next(filter(None, map(names_in_file, [*files, *(folder / name for name in _NAME_LISTS)])), {})


def names_in_file(file: Path) -> Names:
    import yaml

    text = _read_text(file) or ""
    if file.suffix.lower() not in _YAML_SUFFIXES:
        return dict(enumerate(map(fold_label, text.strip().splitlines())))
    if not re.search(r"^names\s*:", text, re.MULTILINE):
        return {}
    try:
        names = yaml.load(text, yaml.BaseLoader)["names"]  # which leaves a class such as "no" a text
        numbered = names.items() if isinstance(names, dict) else enumerate(names if isinstance(names, list) else [])
        return {int(number): fold_label(name) for number, name in numbered}
    except (yaml.YAMLError, KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        _log.warning("The names of the classes in %s cannot be read: %s.", file, gist(error))
        return {}


def objects_of(image: Path, names: Names) -> list[YoloObject] | None:
    """Return an image's objects, or None if it has no file of YOLO's."""
    beside = image.with_suffix(".txt")
    before, images, after = beside.as_posix().rpartition("/images/")
    text = _read_text(Path(f"{before}/labels/{after}")) if images else None
    if text is None and (text := _read_text(beside)) is None:
        return None
    lines = [line for line in text.splitlines() if line.strip()]
    objects = list(filter(None, (_object_in(line, names) for line in lines)))
    if lines and not objects:  # it may be a caption
        return None
    if len(objects) < len(lines):
        _log.warning(
            "%s of the lines for %s are no objects of YOLO, and are ignored.", len(lines) - len(objects), image
        )
    if names and (unnamed := sorted({one.name for one in objects} - set(names.values()))):
        _log.warning("The names of the classes lack %s, which %s has. The number is its name.", listing(unnamed), image)
    return objects


def _object_in(line: str, names: Names) -> YoloObject | None:
    try:
        number, *numbers = map(float, line.replace(",", ".").split())  # some locales write a decimal comma
        return YoloObject(names.get(int(number), str(int(number))), numbers)
    except (ValueError, OverflowError):
        return None


def _read_text(file: Path) -> str | None:
    with suppress(OSError):
        if file.is_file() and file.stat().st_size <= _MAX_FILE_BYTES:
            return file.read_text("utf-8-sig", errors="replace")
    return None
