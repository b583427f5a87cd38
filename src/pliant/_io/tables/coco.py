"""A file of COCO's layout, and that as a table: a row for each image, with the classes of its annotations."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from pliant._base.errors import PliantError, gist
from pliant._base.tags import as_label
from pliant._io.tables.cells import Row, cell_text

DEFAULT_FACTOR = "class"
FACTOR, ATTRIBUTES = "factor", "attributes"  # fields that Pliant adds: to a category, and to an image for other labels

_PARTS = ("images", "annotations", "categories")


class CocoImage(NamedTuple):
    """An image's record, and those of its annotations, each with that of its category."""

    record: dict[str, Any]
    annotations: list[tuple[dict[str, Any], dict[str, Any]]]


def coco_images(text: str, path: Path) -> list[CocoImage] | None:
    """Return the images as they are listed, or None if the JSON is no COCO."""
    if not all(f'"{part}"' in text for part in _PARTS):
        return None
    try:
        content = json.loads(text)
    except (ValueError, RecursionError):  # it may be JSON Lines
        return None
    if not (isinstance(content, dict) and all(isinstance(content.get(part), list) for part in _PARTS)):
        return None

    with reading_coco(path):
        categories = {category["id"]: category for category in content["categories"]}
        images = {image["id"]: CocoImage(image, []) for image in content["images"]}
        if len(images) < len(content["images"]):
            raise PliantError(f"{path} gives two images one id, so it does not say whose the annotations are.")
        for annotation in content["annotations"]:
            images[annotation["image_id"]].annotations.append((annotation, categories[annotation["category_id"]]))
    return list(images.values())


@contextmanager
def reading_coco(path: Path) -> Iterator[None]:
    try:
        yield
    except PliantError:
        raise
    except KeyError as error:
        raise PliantError(f"{path} is in the layout of COCO, but lacks the field or the id {error}.") from error
    except (TypeError, ValueError, AttributeError) as error:
        raise PliantError(f"{path} is in the layout of COCO, but is damaged: {gist(error)}.") from error


def coco_rows(text: str, path: Path) -> list[Row] | None:
    """Return a header and the rows, which are numbered as the images are listed; or None if the JSON is no COCO."""
    images = coco_images(text, path)
    if images is None:
        return None
    records = []
    with reading_coco(path):
        for image, annotations in images:
            names: dict[str, list[str]] = {}
            for _, category in annotations:
                factor = cell_text(category.get(FACTOR, DEFAULT_FACTOR))
                names.setdefault(factor, []).append(cell_text(category["name"]))
            labels = {factor: as_label(sorted(own)) for factor, own in names.items()}
            attributes = image[ATTRIBUTES] if isinstance(image.get(ATTRIBUTES), dict) else {}
            records.append({**labels, **attributes, "image": image["file_name"]})
    header = list(dict.fromkeys(["image", *(name for record in records for name in record)]))
    header += [DEFAULT_FACTOR] if len(header) == 1 else []
    cells = [[cell_text(record.get(name)) for name in header] for record in records]
    return [Row(line, row) for line, row in enumerate([header, *cells])]
