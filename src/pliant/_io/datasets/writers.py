"""A data set's labels in the format of the next tool: an ImageFolder, COCO, or the tasks of Label Studio."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import quote
from xml.etree import ElementTree

from pliant._base.tags import tags_of
from pliant._io.boxes import Box
from pliant._io.tables.coco import ATTRIBUTES, DEFAULT_FACTOR, FACTOR
from pliant._io.tables.csv_output import csv_bytes

IMAGE_FOLDER, COCO, LABEL_STUDIO = "imagefolder", "coco", "label-studio"

_IMAGE = "image"  # its name in Label Studio
_LOCAL_FILES = "/data/local-files/?d="  # begins the address of a file under Label Studio's own root folder


class Proposed(NamedTuple):
    """A model's label, and its probability."""

    label: str | None
    probability: float


@dataclass
class ExportedImage:
    """An image as it lies in the new folder.

    Attributes
    ----------
    part, file
        The folder of its split, or nothing if it has none; and its path within that.
    guessed
        The factors whose label is a model's.
    boxes
        Its objects, if the data set came with them.
    """

    id: str
    part: str
    file: str
    labels: dict[str, str]
    guessed: Sequence[str] = ()
    size: tuple[int, int] = (0, 0)
    boxes: Sequence[Box] = ()
    proposals: dict[str, Proposed] = field(default_factory=dict)

    @property
    def path(self) -> str:
        return str(PurePosixPath(self.part, self.file))


@dataclass(frozen=True)
class ExportedSet:
    """The images of a new folder.

    Attributes
    ----------
    name, model
        Those of the folder, and of what made the proposals.
    factors, tagged
        Every factor that has labels; and those of tags.
    words
        The words of those factors that classify the images. The others, such as titles, only go along with them.
    """

    name: str
    model: str
    images: Sequence[ExportedImage]
    factors: Sequence[str]
    tagged: Sequence[str]
    words: Mapping[str, Sequence[str]]

    @cached_property
    def has_boxes(self) -> bool:
        return any(image.boxes for image in self.images)

    def by_part(self) -> dict[str, list[ExportedImage]]:
        parts = defaultdict(list)
        for image in self.images:
            parts[image.part].append(image)
        return parts

    def words_in(self, factor: str, label: str | None) -> list[str]:
        return [] if not label else tags_of(label) if factor in self.tagged else [label]

    def other_labels(self, image: ExportedImage) -> dict[str, str]:
        return {factor: label for factor, label in image.labels.items() if factor not in self.words}


Files = dict[str, bytes]  # by their paths in the new folder


def image_folder(exported: ExportedSet) -> Files:
    """Return a metadata.csv for each split, and a card from which `datasets` takes the splits and the columns' types.

    It refuses splits whose tables differ in type. So a column that one split leaves empty is filled with spaces there,
    which it reads as text.
    """
    import yaml

    files = {}
    splits = []
    for part, images in exported.by_part().items():
        used = {factor for image in images for factor in image.labels}
        blanks = {factor: "" if factor in used else " " for factor in exported.factors}
        rows = [[image.file, *(blanks | image.labels).values()] for image in images]
        table = str(PurePosixPath(part, "metadata.csv"))
        files[table] = csv_bytes(["file_name", *exported.factors], rows)
        folder = part or PurePosixPath(images[0].file).parts[0]
        name = part or ("train" if len(exported.by_part()) == 1 else "unsplit")
        splits.append({"split": name, "path": [table, f"{folder}/**"] if not part else f"{folder}/**"})
    features = [{"name": _IMAGE, "dtype": "image"}, *({"name": name, "dtype": "string"} for name in exported.factors)]
    card = {"configs": [{"config_name": "default", "data_files": splits, "features": features}]}
    return files | {"README.md": f"---\n{yaml.safe_dump(card, sort_keys=False, allow_unicode=True)}---\n".encode()}


def coco(exported: ExportedSet) -> Files:
    """Return an annotations.json for each split. All have the same categories."""
    annotations = {image.id: _annotations(exported, image) for image in exported.images}
    keys = sorted({key for own in annotations.values() for key, _ in own})
    numbers = {key: number for number, key in enumerate(keys, 1)}
    categories = [
        {"id": numbers[factor, name], "name": name, "supercategory": factor or DEFAULT_FACTOR}
        | ({FACTOR: factor} if factor else {})
        for factor, name in keys
    ]
    files = {}
    for part, images in exported.by_part().items():
        content: dict[str, Any] = {
            "info": {},
            "licenses": [],
            "categories": categories,
            "images": [],
            "annotations": [],
        }
        for number, image in enumerate(images, 1):
            width, height = image.size
            record = {"id": number, "file_name": image.file, "width": width, "height": height}
            attributes = image.labels if exported.has_boxes else exported.other_labels(image)
            content["images"].append(record | {ATTRIBUTES: attributes})
            for key, box in annotations[image.id]:
                place = {"bbox": [box.left, box.top, box.width, box.height], "area": box.width * box.height}
                ids = {"id": len(content["annotations"]) + 1, "image_id": number, "category_id": numbers[key]}
                content["annotations"].append({**place, "iscrowd": 0, "segmentation": [], **box.more, **ids})
        files[str(PurePosixPath(part, "annotations.json"))] = json.dumps(content).encode()
    return files


def _annotations(exported: ExportedSet, image: ExportedImage) -> list[tuple[tuple[str, str], Box]]:
    """Return an image's boxes, each with its factor and its word. The factor of an object's own box is empty.

    In a data set with no boxes, each label gets the whole image. Among real boxes, that would teach a detector wrongly.
    """
    if exported.has_boxes:
        return [(("", box.name), box) for box in image.boxes]
    return [
        ((factor, word), Box(word, 0, 0, *image.size))
        for factor in exported.words
        for word in exported.words_in(factor, image.labels.get(factor))
    ]


def label_studio(exported: ExportedSet) -> Files:
    """Return the tasks, with people's labels as annotations and the model's as predictions; and the interface."""

    def results(labels: Mapping[str, str | None]) -> list[dict[str, Any]]:
        return [
            {"from_name": factor, "to_name": _IMAGE, "type": "choices", "value": {"choices": words}}
            for factor in exported.words
            if (words := exported.words_in(factor, labels.get(factor)))
        ]

    tasks = []
    for image in exported.images:
        address = _LOCAL_FILES + quote(f"{exported.name}/{image.path}")
        labelled = results({factor: label for factor, label in image.labels.items() if factor not in image.guessed})
        task: dict[str, Any] = {
            "data": {**exported.other_labels(image), _IMAGE: address},
            "annotations": [{"result": labelled}] if labelled else [],
        }
        if proposed := results({factor: one.label for factor, one in image.proposals.items()}):
            score = min(one.probability for one in image.proposals.values())
            task["predictions"] = [{"model_version": f"Pliant, {exported.model}", "score": score, "result": proposed}]
        tasks.append(task)
    return {"tasks.json": json.dumps(tasks, indent=1).encode(), "config.xml": _interface(exported)}


def _interface(exported: ExportedSet) -> bytes:
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Image", name=_IMAGE, value=f"${_IMAGE}")
    for factor, words in exported.words.items():
        ElementTree.SubElement(view, "Header", value=factor)
        choice = "multiple" if factor in exported.tagged else "single"
        control = ElementTree.SubElement(view, "Choices", name=factor, toName=_IMAGE, choice=choice, showInline="true")
        for word in words:
            ElementTree.SubElement(control, "Choice", value=word)
    ElementTree.indent(view)
    return ElementTree.tostring(view, "utf-8", xml_declaration=False)


WRITERS: dict[str, Callable[[ExportedSet], Files]] = {
    IMAGE_FOLDER: image_folder,
    COCO: coco,
    LABEL_STUDIO: label_studio,
}
