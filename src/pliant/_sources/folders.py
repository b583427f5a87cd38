"""Finding the image files under a folder."""

import os
import stat
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pliant._base.errors import PliantError, gist
from pliant._base.text import printable
from pliant._sources.images import SUFFIXES as IMAGE_SUFFIXES
from pliant._sources.scenes.headers import SCENE_SUFFIXES, shown_whole, sidecars
from pliant._sources.scenes.identity import members, probe
from pliant._sources.scenes.products import is_redundant, product_of, products

SUFFIXES = {*IMAGE_SUFFIXES, *SCENE_SUFFIXES}

_SYSTEM_NAMES = {"__macosx", "$recycle.bin", "system volume information", "@eadir", "#recycle", "lost+found"}


@dataclass(frozen=True)
class Found:
    path: str  # relative, with "/"
    size: int
    stamp: str
    covers: tuple[Path, ...] = ()  # the files that a VRT stands for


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
        below, redundant = [], is_redundant(folder)
        parts = {name for product in products(folder, names) for name in product.others}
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
            if not is_folder and (redundant or name in parts or name[name.rfind(".") :].lower() not in SUFFIXES):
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
                yield _found(folder, name, path, facts)
            else:
                yield Unreachable(path, "not a regular file")
        pending += reversed(below)


def visit(root: Path, files: Mapping[str, str]) -> Iterator[Found | Unreachable]:
    """Like `walk`, for some files only: each under `root`, or at the address that it maps to."""
    for path, address in files.items():
        try:
            file = root / path
            yield Found(path, *probe(address)) if address else _found(file.parent, file.name, path, file.stat())
        except FileNotFoundError:
            continue
        except (OSError, PliantError) as error:
            yield Unreachable(path, gist(error))


def _found(folder: Path, name: str, path: str, facts: os.stat_result) -> Found:
    """A scene's stamp covers all the files that it is read from."""
    stamp = f"{facts.st_mtime_ns}:{facts.st_ctime_ns}"
    if not name.lower().endswith(SCENE_SUFFIXES):
        return Found(path, facts.st_size, stamp)
    parts, marks = members(folder / name), []
    bands = product.bands.values() if (product := product_of(folder / name)) else ()
    for file in (*parts, *sidecars(folder / name), *(folder / band for band in bands)):
        with suppress(OSError):
            marks.append((file.name, (other := file.stat()).st_size, other.st_mtime_ns, other.st_ctime_ns))
    stamp += f":{zlib.crc32(repr(marks).encode())}" * bool(marks)
    return Found(
        path, facts.st_size, stamp, tuple(shown_whole(folder / name)) if parts and name.lower().endswith(".vrt") else ()
    )


def has_images(root: Path) -> bool:
    return any(isinstance(found, Found) for found in walk(root))


def _is_unicode(name: str) -> bool:
    return name.isascii() or not any("\ud800" <= character <= "\udfff" for character in name)
