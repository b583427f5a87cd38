"""Deciding which of a collection's sources a folder, file or address is: a known one, one that moved, or a new one."""

import itertools
import logging
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pliant._base.addresses import choosing_parameters, with_escaped_login, without_login, without_query
from pliant._base.errors import PliantError, gist, listing, unknown
from pliant._base.files import StrPath
from pliant._base.scene import is_address
from pliant._base.text import printable
from pliant._geo.scenes.headers import SCENE_SUFFIXES
from pliant._geo.scenes.identity import content_digest
from pliant._geo.scenes.products import product_of
from pliant._geo.scenes.tiling import Tiling, update_tiling
from pliant._geo.stac.search import Search
from pliant._indexing.catalogues import Catalogue, is_catalogue, is_stac_object, remember_search, require_catalogue
from pliant._io.folders import SUFFIXES, FoundFile, Selection, Unreachable, count_by_extension, has_images, walk
from pliant._store.reader import Reader, Source
from pliant._store.scenes import path_with_content, set_stretch
from pliant._store.writer import Writer

_MOVE_SAMPLE_SIZE = 20  # files that are compared to tell whether a folder is a source that moved
_MAX_LISTED_SUFFIXES = 30
_OTHER_SCHEME = re.compile(r"\w{2,}://|/vsi\w+/")  # such as s3:// or GDAL's /vsis3/; one letter is a Windows drive

_log = logging.getLogger("pliant")


@dataclass(frozen=True)
class SourceLocation:
    """What the user asked to index: a whole folder, one file in a folder, one on the web, or a STAC catalogue."""

    folder: Path | str  # a string is a web address without its last segment, or a catalogue's place
    files: dict[str, str] | None = None  # as in `Source.files`
    catalogue: Catalogue | None = None
    content: bytes | None = None  # the `content_digest` of a file on the web


def require_sources(sources: Sequence[Any], search: Search) -> list[SourceLocation]:
    """Check that folders, files, addresses and objects of pystac can be indexed, and return their locations."""
    given = _flattened(sources)
    locations = [_locate(one, search) for one in given if not is_stac_object(one)]
    if objects := [one for one in given if is_stac_object(one)]:
        locations.append(_locate_catalogue(objects, search))
    if search != Search() and not any(location.catalogue for location in locations):
        raise PliantError("An area, dates, a collection and cloud cover choose among STAC items. Name a STAC source.")
    return locations


def _locate(given: Any, search: Search) -> SourceLocation:
    if is_address(given):
        given = with_escaped_login(given)
    return _locate_catalogue(given, search) if is_catalogue(given, search) else _require_source(given)


def _locate_catalogue(given: Any, search: Search) -> SourceLocation:
    catalogue = require_catalogue(given, search)
    return SourceLocation(catalogue.place, {}, catalogue)


def _require_source(given: StrPath) -> SourceLocation:
    text = os.fspath(given)
    if is_address(text):
        return _require_address(text)
    if _OTHER_SCHEME.match(text):
        raise PliantError(
            f"Pliant reads local files and http(s) addresses, not {text}. Give its https address, or a STAC item."
        )
    path = Path(given).expanduser()
    # Unlike `Path.is_file`, `os.path.isfile` never raises. `require_images` explains whatever is wrong.
    if not os.path.isfile(path) or not _is_printable(str(path.absolute())):  # noqa: PTH113
        return SourceLocation(require_images(path))
    if path.suffix.lower() not in SUFFIXES:
        raise PliantError(f"{path} does not have the extension of an image. Pliant reads {_readable_suffixes()}.")
    product = product_of(path)
    name = product.lead if product else path.name
    return SourceLocation(path.parent.resolve(), {name: ""})


def _require_address(address: str) -> SourceLocation:
    """Check that a web address names a readable file. The source's own address has none of its secrets."""
    without_fragment = without_login(address).partition("#")[0]
    without_query = without_fragment.partition("?")[0]
    base, _, quoted_name = without_query.rpartition("/")
    name = unquote(quoted_name)
    try:
        if not name or base.endswith("/") or not _is_printable(name):
            raise PliantError("it names no file")
        content = content_digest(address)
    except PliantError as error:
        raise PliantError(f"Cannot read {base}/{quoted_name}: {error}.") from error
    return SourceLocation(base, {name.replace("/", "%2F"): address}, content=content)


def require_images(folder: Path) -> Path:
    """Return the real path of a folder that holds images. An empty one is an error: it may be an unmounted drive."""
    if not _is_printable(str(folder.absolute())):
        raise PliantError(f"The path {printable(str(folder))} is not valid text. Rename the folder.")
    try:
        if not folder.exists():
            raise PliantError(f"The folder or file {folder} does not exist. Check the path, or mount its drive.")
        if not folder.is_dir():
            raise PliantError(f"{folder} is a file. Give the folder that holds the images.")
    except OSError as error:
        raise PliantError(f"Cannot read the folder {folder}: {gist(error)}.") from error
    first_unreachable: Unreachable | None = None
    selection = Selection()
    for found in walk(folder, selection):
        if isinstance(found, FoundFile):
            return folder.resolve()
        if first_unreachable is None:
            first_unreachable = found
    if first_unreachable:
        raise PliantError(f"Cannot read {folder / first_unreachable.path}: {first_unreachable.reason}.")
    others = f" It has other files: {count_by_extension(selection.passed_over)}." if selection.passed_over else ""
    raise PliantError(
        f"There are no images in {folder}.{others} Check the path, or mount its drive. "
        f"Pliant reads {_readable_suffixes()}."
    )


def _is_printable(text: str) -> bool:
    return printable(text) == text


def _readable_suffixes() -> str:
    return listing(sorted(SUFFIXES), _MAX_LISTED_SUFFIXES)


def named_source(reader: Reader, name: str) -> Source:
    """Return the source with this name, or else the one with this folder."""
    sources = reader.sources()
    for source in sources:
        if name == source.name or without_login(name).rstrip("/") == source.url:
            return source
    for source in sources:
        if Path(name).resolve() == source.folder:
            return source
    raise unknown("source", name, [source.name for source in sources])


def register(
    writer: Writer,
    given: Sequence[SourceLocation],
    replaces: str | None,
    tiling: dict[str, Any],
    exclude: Sequence[str] | None,
) -> list[Source]:
    """Find or add the source of each given location, apply the `tiling` changes to them, and return them.

    With no location given, this applies to all of the collection's sources. `replaces` names a source
    that is to point to the one location given. `exclude`, unless it is None, replaces their patterns.
    """
    if replaces is not None and len(given) != 1:
        raise PliantError(f"Give exactly one folder to replace the source {replaces!r}.")
    with writer.transaction():
        source_ids = [_find_or_add(writer, location, replaces) for location in given]
        for source_id, location in zip(source_ids, given, strict=True):
            if location.catalogue:
                (source,) = [source for source in writer.sources() if source.id == source_id]
                remember_search(writer, source, location.catalogue)
        for source in writer.sources():
            if source.id in source_ids or not given:
                _change_tiling(writer, source, tiling)
                if exclude is not None:
                    writer.set_exclusions(source, exclude)
        writer.record_whereabouts()
    sources = {source.id: source for source in writer.sources()}
    if not given:
        return list(sources.values())
    return [sources[source_id] for source_id in dict.fromkeys(source_ids)]


def checked_patterns(given: Any) -> list[str] | None:
    """Return one pattern, or several, as a list. Empty ones are dropped, so that "" stands for none."""
    if given is None:
        return None
    patterns = list(given) if isinstance(given, list | tuple | set) else [given]
    if not all(isinstance(pattern, str) and _is_printable(pattern) for pattern in patterns):
        raise PliantError(f"exclude takes patterns such as 'thumbnails' or '*_small.jpg', not {given!r}.")
    return [pattern for pattern in patterns if pattern]


def _change_tiling(writer: Writer, source: Source, fields: dict[str, Any]) -> None:
    """Apply changes to a source's tiling. If it comes out different, the source's scenes will be read again."""
    old = Tiling.from_dict(source.tiling)
    new = update_tiling(old, fields)
    if new == old:
        return
    scene_suffixes = [""] if source.url else SCENE_SUFFIXES  # every file on the web is a scene
    writer.set_tiling(source, asdict(new), scene_suffixes)
    if new.stretch != old.stretch:
        for kind in writer.stretches(source):
            set_stretch(writer, source, kind, None)


def _find_or_add(writer: Writer, location: SourceLocation, replaces: str | None) -> int:
    """Return the id of a location's source: one that has it already, one that has moved to it, or a new one."""
    sources = writer.sources()
    if replaces is not None:
        replaced = named_source(writer, replaces)
        _require_no_overlap(location, sources, ignoring=replaced)
        if replaced.files is None and location.files:
            raise PliantError(f"The source {replaced.name!r} is a whole folder, so only a folder can replace it.")
        if (replaced.searches is None) != (location.catalogue is None):
            raise PliantError("Only a STAC catalogue can replace a STAC catalogue, and it can replace nothing else.")
        return _relocate(writer, replaced, location)

    for source in sources:
        is_same_kind = (source.searches is None) == (location.catalogue is None)
        if (source.url or source.folder) == location.folder and is_same_kind:
            _require_no_overlap(location, sources, ignoring=source)
            if location.content is not None:
                location = _named_apart(writer, source, location)
            writer.move_source(source, location.folder, _merged_files(source, location))
            return source.id
        if location.files and _lies_within(location, source):
            return source.id

    moved = _find_moved_source(writer, sources, location)
    _require_no_overlap(location, sources, ignoring=moved)
    if moved:
        return _relocate(writer, moved, location)
    wanted_name = location.catalogue.name if location.catalogue else Path(location.folder).name
    name = _unused_name(wanted_name, {source.name for source in sources})
    prefix = f"{name}:" if sources else ""  # the ids of the first source are plain paths
    return writer.add_source(name, location.folder, prefix, location.files)


def _named_apart(reader: Reader, source: Source, location: SourceLocation) -> SourceLocation:
    """Return a file on the web under the path that it has in a source, or else under one that no other file has.

    Addresses may differ in their queries alone. Those are of one file if they choose alike or have the same content.
    A query may be secret, so it never becomes a part of an id.
    """
    assert location.files and location.content
    ((name, address),) = location.files.items()
    known = source.files or {}
    if name not in known:
        return location

    namesakes = {path: old for path, old in known.items() if without_query(old) == without_query(address)}
    chosen = choosing_parameters(address)
    same = [path for path, old in namesakes.items() if choosing_parameters(old) == chosen]
    if (stored := path_with_content(reader, source, location.content)) in namesakes:
        same.append(stored)
    if same:
        return replace(location, files={same[0]: address})

    stem, suffix = os.path.splitext(name)  # noqa: PTH122
    paths = (f"{stem}-{number}{suffix}" for number in itertools.count(2))
    path = next(path for path in paths if path not in known)
    _log.info("This address gives another file than the source's %s, so it is called %s.", name, path)
    return replace(location, files={path: address})


def _relocate(writer: Writer, source: Source, location: SourceLocation) -> int:
    """Point a source to a new location, and return its id."""
    _log.info("The source %r is now at %s.", source.name, location.folder)
    writer.move_source(source, location.folder, _merged_files(source, location))
    return source.id


def _merged_files(source: Source, location: SourceLocation) -> dict[str, str] | None:
    """Return the single files of both, or None if either is a whole folder."""
    if source.files is None or location.files is None:
        return None
    return {**source.files, **location.files}


def _lies_within(location: SourceLocation, source: Source) -> bool:
    """Return whether a source is a whole folder that includes the location."""
    is_whole_folder = source.files is None
    return is_whole_folder and isinstance(location.folder, Path) and location.folder.is_relative_to(source.folder)


def _encloses(location: SourceLocation, source: Source) -> bool:
    """Return whether a location is a whole folder that includes the source."""
    is_whole_folder = location.files is None
    return is_whole_folder and source.folder.is_relative_to(location.folder)


def _require_no_overlap(location: SourceLocation, sources: Sequence[Source], *, ignoring: Source | None) -> None:
    for source in sources:
        if source != ignoring and (_lies_within(location, source) or _encloses(location, source)):
            raise PliantError(
                f"{location.folder} overlaps the source {source.name!r} ({source.folder}), "
                "so images would be there twice. "
                f"Index that source, or add --replaces {source.name} to use this folder instead."
            )


def _find_moved_source(reader: Reader, sources: Sequence[Source], location: SourceLocation) -> Source | None:
    """Return the first local source that has moved to this location, if any."""
    if isinstance(location.folder, Path):
        for source in sources:
            if not source.url and _has_moved(reader, source, location.folder):
                return source
    return None


def _has_moved(reader: Reader, source: Source, folder: Path) -> bool:
    """Return whether a source's own folder has no images left, and most of a sample of its files is in `folder`."""
    if source.folder.resolve() == folder:  # the old path is a link to the new one
        return True
    if has_images(source.folder):
        return False
    sample = reader.sample_files(source, _MOVE_SAMPLE_SIZE)
    matches = 0
    for path, sha256 in sample:
        with suppress(OSError):
            if (folder / path).is_file() and content_digest(folder / path) == sha256:
                matches += 1
    return matches > len(sample) / 2


def _unused_name(wanted: str, taken: set[str]) -> str:
    """Return a name for a new source, with a number after it if it is taken."""
    stem = re.sub("[:#]", "-", wanted) or "root"  # in an id, ':' ends the source and '#' begins the tile
    name = stem
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}"
    return name


def _flattened(sources: Iterable[Any]) -> list[Any]:
    """Return the sources that were given one by one, or in lists."""
    flattened: list[Any] = []
    for source in sources:
        is_one = isinstance(source, str | os.PathLike) or not isinstance(source, Iterable)
        flattened += [source] if is_one else source
    return flattened
