"""Deciding which of a collection's sources a folder, file or address is: a known one, one that moved, or a new one."""

import logging
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pliant._base.errors import PliantError, gist, listing, unknown
from pliant._base.files import StrPath
from pliant._base.scene import is_address
from pliant._base.text import printable
from pliant._sources.folders import SUFFIXES, Found, Unreachable, has_images, walk
from pliant._sources.scenes.headers import SCENE_SUFFIXES
from pliant._sources.scenes.identity import content_digest, probe
from pliant._sources.scenes.products import product_of
from pliant._sources.scenes.tiling import Tiling, changed
from pliant._store.reader import Reader, Source
from pliant._store.scenes import set_stretch
from pliant._store.writer import Writer

_SAMPLE = 20
_log = logging.getLogger("pliant")


@dataclass(frozen=True)
class Given:
    """A whole folder; or one file in a folder, or under the start of an address."""

    folder: Path | str
    files: dict[str, str] | None = None


def require_source(given: StrPath) -> Given:
    if is_address(address := os.fspath(given)):
        base, _, name = address.partition("#")[0].partition("?")[0].rpartition("/")
        try:
            if not name or base.endswith("/") or printable(unquote(name)) != unquote(name):
                raise PliantError("it names no file")
            probe(address)
        except PliantError as error:
            raise PliantError(f"Cannot read {base}/{name}: {error}.") from error
        return Given(base, {unquote(name).replace("/", "%2F"): address})
    if re.match(r"\w{2,}://|/vsi\w+/", address):
        raise PliantError(f"Pliant reads local files and http(s) addresses, not {address}. Give its https address.")
    path = Path(given).expanduser()
    if not os.path.isfile(path) or printable(str(path.absolute())) != str(path.absolute()):  # noqa: PTH113
        return Given(require_images(path))
    if path.suffix.lower() not in SUFFIXES:
        raise PliantError(f"{path} is not named as an image is. Pliant reads {listing(sorted(SUFFIXES), 20)}.")
    product = product_of(path)
    return Given(path.parent.resolve(), {product.lead if product else path.name: ""})


def require_images(folder: Path) -> Path:
    """The real path of a folder that holds images. An empty one may be a drive that is not mounted."""
    if printable(str(folder.absolute())) != str(folder.absolute()):
        raise PliantError(f"The path {printable(str(folder))} is not valid text. Rename the folder.")
    try:
        if not folder.exists():
            raise PliantError(f"The folder or file {folder} does not exist. Check the path, or mount its drive.")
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


def register(writer: Writer, given: Sequence[Given], replaces: str | None, tiling: dict[str, Any]) -> list[Source]:
    """The sources of these, or all with none given, once `tiling` is applied to them.

    `replaces` names the source that the one folder given now is.
    """
    if replaces is not None and len(given) != 1:
        raise PliantError(f"Give exactly one folder to take the place of the source {replaces!r}.")
    with writer.transaction():
        numbers = dict.fromkeys(_register(writer, one, replaces) for one in given)
        for source in writer.sources():
            if source.id in numbers or not given:
                _retile(writer, source, tiling)
    sources = {source.id: source for source in writer.sources()}
    return [sources[number] for number in numbers or sources]


def _retile(writer: Writer, source: Source, fields: dict[str, Any]) -> None:
    old = Tiling.from_dict(source.tiling)
    if (new := changed(old, fields)) != old:
        writer.set_tiling(source, asdict(new), [""] if source.url else SCENE_SUFFIXES)
        for kind in writer.stretches(source) if new.stretch != old.stretch else ():
            set_stretch(writer, source, kind, None)


def _register(writer: Writer, given: Given, replaces: str | None) -> int:
    known, folder = writer.sources(), given.folder
    for source in known if replaces is None else ():
        if (source.url or source.folder) == folder:
            files = source.files and given.files and {**source.files, **given.files}
            _require_apart([other for other in known if other != source], given)
            writer.move_source(source, folder, files)
            return source.id
        if given.files and source.files is None and isinstance(folder, Path) and folder.is_relative_to(source.folder):
            return source.id
    former = None if replaces is None else named_source(writer, replaces)
    if isinstance(folder, Path):
        former = former or next((s for s in known if not s.url and _has_moved(writer, s, folder)), None)
    _require_apart([other for other in known if other != former], given)
    if replaces is not None and former and former.files is None and given.files:
        raise PliantError(f"The source {former.name!r} is a whole folder, so only a folder can take its place.")
    if former:
        _log.info("The source %r is now at %s.", former.name, folder)
        writer.move_source(former, folder, former.files and given.files and {**former.files, **given.files})
        return former.id
    name = _free_name(Path(folder), {source.name for source in known})
    return writer.add_source(name, folder, f"{name}:" if known else "", given.files)


def _require_apart(others: Sequence[Source], given: Given) -> None:
    if not isinstance(folder := given.folder, Path):
        return
    for other in others:
        if (other.files is None and folder.is_relative_to(other.folder)) or (
            given.files is None and other.folder.is_relative_to(folder)
        ):
            raise PliantError(
                f"{folder} overlaps the source {other.name!r} ({other.folder}), so images would be there twice. "
                f"Index that source, or add --replaces {other.name} to put this folder in its place."
            )


def _has_moved(reader: Reader, source: Source, folder: Path) -> bool:
    """Whether `source` is gone from its place, and most of a sample of its files is in `folder`."""
    if source.folder.resolve() == folder:  # a link was left in its place
        return True
    if has_images(source.folder):
        return False
    sample, alike = reader.sample_files(source, _SAMPLE), 0
    for path, sha256 in sample:
        with suppress(OSError):
            alike += (folder / path).is_file() and content_digest(folder / path) == sha256
    return 2 * alike > len(sample)


def _free_name(folder: Path, taken: set[str]) -> str:
    base = re.sub("[:#]", "-", folder.name) or "root"
    name, number = base, 1
    while name in taken:
        number += 1
        name = f"{base}-{number}"
    return name
