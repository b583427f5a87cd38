"""Telling a scene from an ordinary picture, and finding a VRT's files, without GDAL."""

import os
import struct
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from PIL.TiffImagePlugin import ImageFileDirectory_v2

from pliant._base.errors import gist
from pliant._sources.images import SceneError

TIFF_SUFFIXES = (".tif", ".tiff")
SCENE_SUFFIXES = (*TIFF_SUFFIXES, ".jp2", ".vrt")

_GEO_TAGS = {33550, 33922, 34264, 34735}
_GDAL_TAGS = {42112, 42113}
_BITS, _PHOTOMETRIC, _SAMPLES, _SAMPLE_FORMAT = 258, 262, 277, 339
_TIFF, _JP2 = (b"II*\0", b"II+\0", b"MM\0*", b"MM\0+"), (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51")
_MOST_VRT_BYTES = 2**26


def driver(path: Path) -> str | None:
    """GDAL's name for the format that a file's first bytes show."""
    with path.open("rb") as file:
        start = file.read(1024)
    if start.startswith(_TIFF):
        return "GTiff"
    return "JP2OpenJPEG" if start.startswith(_JP2) else "VRT" if b"<VRTDataset" in start else None


def is_scene(path: Path, tiled: bool = False) -> bool:
    """A TIFF is one if it is georeferenced, or has bands that are no photograph's, or `tiled` says that all are."""
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return path.suffix.lower() in SCENE_SUFFIXES
    if (tags := _tags(path)) is None:
        return False
    if tiled or tags.keys() & (_GEO_TAGS | _GDAL_TAGS) or any(file.exists() for file in _world_files(path)):
        return True
    samples, bits, form = (_first(tags.get(tag, 1)) for tag in (_SAMPLES, _BITS, _SAMPLE_FORMAT))
    return samples > 1 and (form != 1 or (tags.get(_PHOTOMETRIC) in (0, 1) and (samples, bits) != (2, 8)))


def is_mapped_band(path: Path) -> bool:
    tags = _tags(path)
    return (
        path.suffix.lower() == ".jp2" if tags is None else bool(tags.keys() & _GEO_TAGS) and tags.get(_SAMPLES, 1) == 1
    )


def sidecars(path: Path) -> list[Path]:
    """The files beside a scene that GDAL would read with it, whether they are there or not."""
    return [*_world_files(path), *(path.with_name(path.name + ending) for ending in (".aux.xml", ".msk", ".ovr"))]


def vrt_members(path: Path, depth: int = 0) -> list[Path]:
    """The rasters that a VRT reads, through any nested ones. Each must be a local TIFF, JPEG 2000 or VRT."""
    if path.stat().st_size > _MOST_VRT_BYTES or depth > 8:
        raise SceneError("the VRT is too large, or refers to itself")
    try:
        elements = list(ElementTree.parse(path).iter())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise SceneError(f"the VRT is damaged ({gist(error)})") from error
    members: dict[Path, None] = {}
    for element in elements:
        attributes = {name.lower(): value for name, value in element.attrib.items()}
        named = [(value, False) for name, value in attributes.items() if name in ("sourcefilename", "sourcedataset")]
        if element.tag.rpartition("}")[2].lower() in ("sourcefilename", "sourcedataset"):
            named.append((element.text or "", attributes.get("relativetovrt", "0") != "0"))
        for name, relative in named:
            member = _member(path, name, relative)
            if member in members:
                continue
            if "://" in name or name.startswith("/vsi") or not os.path.isfile(member) or not driver(member):  # noqa: PTH113
                raise SceneError(f"the VRT reads {name[:200]!r}, which is not a local TIFF, JPEG 2000 or VRT file")
            members |= dict.fromkeys([member, *(vrt_members(member, depth + 1) if driver(member) == "VRT" else [])])
    return list(members)


def shown_whole(path: Path) -> list[Path]:
    """The files that a VRT, which `vrt_members` has passed, stacks or joins without cropping them."""
    whole: dict[Path, None] = {}
    for source in ElementTree.parse(path).iter():
        if (name := source.find("SourceFilename")) is None or not name.text:
            continue
        size, part = source.find("SourceProperties"), source.find("SrcRect")
        if part is None or (
            size is not None
            and all(
                part.get(f"{axis}Off") == "0" and part.get(f"{axis}Size") == size.get(f"Raster{axis.upper()}Size")
                for axis in "xy"
            )
        ):
            whole[_member(path, name.text, name.get("relativeToVRT", "0") != "0")] = None
    return list(whole)


def _member(vrt: Path, name: str, relative: bool) -> Path:
    return Path(os.path.normpath(vrt.parent / name if relative else Path(name).absolute()))


def _world_files(path: Path) -> list[Path]:
    return [path.with_suffix(suffix) for suffix in (".tfw", ".TFW", ".tifw", ".wld", ".j2w")]


def _first(value: Any) -> Any:
    return value[0] if isinstance(value, tuple) else value


def _tags(path: Path) -> dict[int, Any] | None:
    """The first page's tags, with the values of those that matter here; None if it is no TIFF."""
    try:
        with path.open("rb") as file:
            header = file.read(16)
            directory = ImageFileDirectory_v2(header if b"+" in header[2:4] else header[:8])
            file.seek(directory.next)
            directory.load(file)
            return {
                tag: directory[tag] if tag in (_BITS, _PHOTOMETRIC, _SAMPLES, _SAMPLE_FORMAT) else None
                for tag in directory
            }
    except (OSError, SyntaxError, ValueError, IndexError, OverflowError, struct.error):
        return None
