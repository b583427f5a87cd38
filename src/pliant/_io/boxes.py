"""The boxes that come with a data set in the layout of COCO or of YOLO."""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pliant._base.errors import PliantError, gist, listing
from pliant._base.text import fold_label
from pliant._io import yolo
from pliant._io.images import upright_size
from pliant._io.tables.cells import cell_text
from pliant._io.tables.coco import FACTOR, CocoImage, coco_images, reading_coco
from pliant._io.tables.decoding import decode
from pliant._io.tables.formats import read_limited
from pliant._io.tables.matching import IdMatcher

_OWN_FIELDS = ("id", "image_id", "category_id", "bbox")  # of an annotation of COCO
_MAX_SHARE = 2  # of an image's side. A box may reach a little beyond it


class Box(NamedTuple):
    """An object's class, and its box in the pixels of the upright file. `more` has its other fields in COCO."""

    name: str
    left: float
    top: float
    width: float
    height: float
    more: Mapping[str, Any] = {}


Boxes = dict[str, list[Box]]  # by id, of the images that have been looked at. One with no object has an empty list


def read_boxes(path: Path, files: Mapping[str, Path], prefixes: Mapping[Path, str]) -> Boxes | None:
    """Return the boxes of some photos, which are given by id; or None for a file of another kind."""
    if yolo.is_file_of_names(path):
        if not (names := yolo.names_in_file(path)):
            raise PliantError(f"{path} cannot be read, or names no class.")
        folder = path.resolve().parent
        root = folder.parent if folder.name == "labels" else folder
        boxes = yolo_boxes({key: file for key, file in files.items() if file.is_relative_to(root)}, names)
    elif path.suffix.lower() == ".json" and (images := coco_images(_read_text(path), path)) is not None:
        with reading_coco(path):
            boxes = _coco_boxes(images, files, IdMatcher(list(files), prefixes, path.resolve().parent))
    else:
        return None
    if not boxes:
        raise PliantError(f"{path} is about no photo of this collection.")
    return boxes


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decode(read_limited(file, path), path)
    except OSError as error:
        raise PliantError(f"Cannot read {path}: {gist(error)}.") from error


def _size(file: Path) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        return upright_size(file)
    return None


def _coco_boxes(images: list[CocoImage], files: Mapping[str, Path], matcher: IdMatcher) -> Boxes:
    boxes = {}
    for record, annotations in images:
        keys = matcher(cell_text(record["file_name"]))
        if len(keys) > 1:
            raise PliantError(f"{record['file_name']!r} could be {listing(keys, 3)}. Put the file beside its images.")
        if not keys or (size := _size(files[keys[0]])) is None:
            continue
        across = size[0] / float(record.get("width") or size[0])
        down = size[1] / float(record.get("height") or size[1])
        boxes[keys[0]] = [
            _coco_box(annotation, category, across, down)
            for annotation, category in annotations
            if FACTOR not in category  # which Pliant writes for a label of the whole image
        ]
    return boxes


def _coco_box(annotation: dict[str, Any], category: dict[str, Any], across: float, down: float) -> Box:
    """A file that has been resized since, by the factors `across` and `down`, loses the outlines that no longer fit."""
    left, top, width, height = map(float, annotation["bbox"])
    more = {name: value for name, value in annotation.items() if name not in _OWN_FIELDS}
    if not across == down == 1:
        more = {"iscrowd": more.get("iscrowd", 0)}
    name = fold_label(cell_text(category["name"]))
    return Box(name, left * across, top * down, width * across, height * down, more)


def yolo_boxes(files: Mapping[str, Path], names: yolo.Names | None = None) -> Boxes:
    """Return the boxes of those photos that have a file of YOLO's. Without `names`, each takes those above it."""
    names_in = cache(yolo.names_in_folder)
    boxes = {}
    for key, file in files.items():
        own_names = names or next(filter(None, map(names_in, yolo.folders_of_names(file.parent))), None)
        objects = yolo.objects_of(file, own_names) if own_names else None
        if objects is not None and (size := _size(file)) is not None:
            boxes[key] = [_yolo_box(one, *size, file) for one in objects]
    return boxes


def _yolo_box(found: yolo.YoloObject, width: int, height: int, image: Path) -> Box:
    numbers = found.numbers
    if len(numbers) < 4 or not all(map(math.isfinite, numbers)):
        raise PliantError(f"An object of {image} lacks the four numbers of its box.")
    if max(numbers[:4]) > _MAX_SHARE:
        raise PliantError(f"A box of {image} seems to be in pixels. YOLO's numbers are shares of the image, up to 1.")
    if len(numbers) > 4 and len(numbers) % 2 == 0:  # the corners of an outline
        xs, ys = numbers[::2], numbers[1::2]
    else:
        x, y, across, down = numbers[:4]
        xs, ys = [x - across / 2, x + across / 2], [y - down / 2, y + down / 2]
    return Box(found.name, min(xs) * width, min(ys) * height, (max(xs) - min(xs)) * width, (max(ys) - min(ys)) * height)
