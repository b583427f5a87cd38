"""Finding the image files under a folder."""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pliant._base.errors import gist
from pliant._base.text import printable
from pliant._sources.images import SUFFIXES

_SYSTEM_NAMES = {"__macosx", "$recycle.bin", "system volume information", "@eadir", "#recycle", "lost+found"}


@dataclass(frozen=True)
class Found:
    path: str  # relative, with "/"
    size: int
    stamp: str


@dataclass(frozen=True)
class Unreachable:
    """A file or folder that is there but could not be looked at, so nothing is known of its images."""

    path: str
    reason: str


def walk(root: Path) -> Iterator[Found | Unreachable]:
    """Each folder's images in order of name, then its subfolders.

    Links are followed, except to a folder that is walked anyway or that contains `root`.
    """
    root = root.resolve()
    linked: set[Path] = set()
    pending = [("", root)]
    while pending:
        prefix, folder = pending.pop()
        try:
            names = sorted(os.listdir(folder))  # noqa: PTH208 - Path objects are slow at this scale
        except OSError as error:
            yield Unreachable(prefix.rstrip("/"), gist(error))
            continue
        below = []
        for name in names:
            if name.startswith(".") or name.lower() in _SYSTEM_NAMES:
                continue
            path = prefix + name
            try:
                facts = os.stat(f"{folder}/{name}")  # noqa: PTH116
            except OSError as error:
                broken = isinstance(error, FileNotFoundError)
                yield Unreachable(printable(path), "a link to something absent" if broken else gist(error))
                continue
            is_folder = stat.S_ISDIR(facts.st_mode)
            if not is_folder and name[name.rfind(".") :].lower() not in SUFFIXES:
                continue
            if not _is_unicode(name):
                yield Unreachable(printable(path), "its name is not valid UTF-8; rename it")
            elif is_folder:
                real = (folder / name).resolve()
                inside = real.is_relative_to(root)
                if inside and real == folder / name:
                    below.append((f"{path}/", real))
                elif not inside and not root.is_relative_to(real) and real not in linked:
                    linked.add(real)
                    below.append((f"{path}/", real))
            elif stat.S_ISREG(facts.st_mode):
                yield Found(path, facts.st_size, f"{facts.st_mtime_ns}:{facts.st_ctime_ns}")
            else:
                yield Unreachable(path, "not a regular file")
        pending += reversed(below)


def has_images(root: Path) -> bool:
    return any(isinstance(found, Found) for found in walk(root))


def _is_unicode(name: str) -> bool:
    return name.isascii() or not any("\ud800" <= character <= "\udfff" for character in name)
