"""Deciding which of a collection's sources a folder is: a known one, a known one that moved, or a new one."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pliant._base.errors import PliantError, gist, listing, unknown
from pliant._base.text import printable
from pliant._sources.folders import Found, Unreachable, has_images, walk
from pliant._sources.images import SUFFIXES, content_hash
from pliant._store.reader import Reader, Source
from pliant._store.writer import Writer

_SAMPLE = 20
_log = logging.getLogger("pliant")


def require_images(folder: Path) -> Path:
    """The real path of a folder that holds images. An empty one may be a drive that is not mounted."""
    if printable(str(folder.absolute())) != str(folder.absolute()):
        raise PliantError(f"The path {printable(str(folder))} is not valid text. Rename the folder.")
    try:
        if not folder.exists():
            raise PliantError(f"The folder {folder} does not exist. Check the path, or mount its drive.")
        if not folder.is_dir():
            raise PliantError(f"{folder} is a file. Give the folder that holds the images.")
    except OSError as error:
        raise PliantError(f"Cannot read the folder {folder}: {gist(error)}.") from error
    obstacle: Unreachable | None = None
    for found in walk(folder):
        if isinstance(found, Found):
            return folder.resolve()
        obstacle = obstacle or found
    if obstacle:
        raise PliantError(f"Cannot read {folder / obstacle.path}: {obstacle.reason}.")
    raise PliantError(
        f"There are no images in {folder}. Check the path, or mount its drive. "
        f"Pliant reads {listing(sorted(SUFFIXES), 20)}."
    )


def named_source(reader: Reader, name: str) -> Source:
    """The source with this name or folder."""
    for source in reader.sources():
        if name == source.name:
            return source
    for source in reader.sources():
        if Path(name).resolve() == source.folder:
            return source
    raise unknown("source", name, [source.name for source in reader.sources()])


def register(writer: Writer, folders: Sequence[Path], replaces: str | None = None) -> list[Source]:
    """The source of each folder. `replaces` names the source that the one folder given now is."""
    if replaces is not None and len(folders) != 1:
        raise PliantError(f"Give exactly one folder to take the place of the source {replaces!r}.")
    with writer.transaction():
        return [_register(writer, folder, replaces) for folder in dict.fromkeys(folders)]


def _register(writer: Writer, folder: Path, replaces: str | None) -> Source:
    known = writer.sources()
    same = next((source for source in known if source.folder == folder), None)
    if same and replaces is None:
        return same
    if replaces is not None:
        former: Source | None = named_source(writer, replaces)
    else:
        former = next((source for source in known if _has_moved(writer, source, folder)), None)
    for other in known:
        if other != former and (folder.is_relative_to(other.folder) or other.folder.is_relative_to(folder)):
            raise PliantError(
                f"{folder} overlaps the source {other.name!r} ({other.folder}), so images would be there twice. "
                f"Index that source, or add --replaces {other.name} to put this folder in its place."
            )
    if former:
        _log.info("The source %r is now at %s.", former.name, folder)
        return writer.move_source(former, folder)
    name = _free_name(folder, {source.name for source in known})
    return writer.add_source(name, folder, f"{name}:" if known else "")


def _has_moved(reader: Reader, source: Source, folder: Path) -> bool:
    """Whether `source` is gone from its place, and most of a sample of its files is in `folder`."""
    if source.folder.resolve() == folder:  # a link was left in its place
        return True
    if has_images(source.folder):
        return False
    sample, alike = reader.sample_files(source, _SAMPLE), 0
    for path, sha256 in sample:
        with suppress(OSError):
            alike += (folder / path).is_file() and content_hash(folder / path) == sha256
    return 2 * alike > len(sample)


def _free_name(folder: Path, taken: set[str]) -> str:
    base = re.sub("[:#]", "-", folder.name) or "root"
    name, number = base, 1
    while name in taken:
        number += 1
        name = f"{base}-{number}"
    return name
