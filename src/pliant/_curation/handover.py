"""Handing a checked data set over: copies of the images that are kept, in a new folder, with their labels."""

import logging
import os
import re
import secrets
import shutil
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, pairwise
from pathlib import Path, PurePosixPath

from pliant._base.errors import PliantError, gist, listing, unknown
from pliant._base.files import real_path
from pliant._base.tags import counted_by_tag, is_of_tags, same_label, tags_of, with_one_separator
from pliant._curation.duplicates import Duplicates
from pliant._curation.leaks import leaks_between_splits
from pliant._curation.suspects import label_verdicts, learnable_factors
from pliant._io.boxes import Box, Boxes, read_boxes, yolo_boxes
from pliant._io.datasets.writers import COCO, LABEL_STUDIO, WRITERS, ExportedImage, ExportedSet, Proposed
from pliant._io.folder_labels import SPLIT_SYNONYMS
from pliant._io.images import upright_size
from pliant._io.pictures import read_picture
from pliant._io.tables.csv_output import csv_bytes
from pliant._io.tables.label_checks import holds_names
from pliant._learn.vocabulary import Vocabulary
from pliant._review.labelling import classify_by_words
from pliant._search.workspace import CollectionState, Workspace, unadopted_notes
from pliant._store.database import is_part_of_collection
from pliant._store.reader import Item, Reader
from pliant._store.schema import FOLDER_FACTOR, SPLIT_FACTOR

_LIST_OF_FILES = "files.csv"
_SPLIT_FOLDERS = ("train", "val", "test")
_UNSPLIT_FOLDER = "images"
# By these words in the name of a file or a folder, the library `datasets` guesses its split.
_SPLIT_WORD = re.compile(
    r"(?<![a-z])(train(ing)?|val(id(ation)?)?|dev|test(ing)?|eval(uation)?)(?![a-z])", re.IGNORECASE
)
_UNSAFE_IN_A_NAME = re.compile(r"""[<>:"/\\|?*#%\x00-\x1f]|^[-=+@. ]|^__|[. ]$""")  # on some system, or in some table
_MAX_NAME_CHARACTERS = 60
_MAX_TILE_SIDE = 8_192  # pixels

_log = logging.getLogger("pliant")


@dataclass(frozen=True)
class ExportReport:
    """What `Collection.export_dataset` has written.

    Attributes
    ----------
    files
        For each id that was written, its path in the new folder.
    left_out
        For each other id, the reason.
    """

    files: dict[str, str]
    left_out: dict[str, str]


def require_room(folder: Path, layout: str, boxes: Sequence[Path], reader: Reader) -> None:
    """Refuse an export before its slow work begins."""
    if layout not in WRITERS:
        raise unknown("format", layout, WRITERS)
    if boxes and layout != COCO:
        raise PliantError("Only the format coco holds boxes.")
    if os.path.lexists(folder) and not (folder.is_dir() and not any(folder.iterdir())):
        raise PliantError(f"{folder} is there already. A data set is written to a new or empty folder.")
    target = real_path(folder)
    if is_part_of_collection(target) or target.is_relative_to(real_path(reader.folder)):
        raise PliantError(f"{folder} lies in a collection. Write to another folder.")
    for source in reader.sources():
        if source.url is None and source.files is None and target.is_relative_to(source.folder):
            raise PliantError(f"{folder} lies in the source {source.name}, which would index it. Write elsewhere.")


def export_dataset(
    workspace: Workspace,
    view: CollectionState,
    groups: Sequence[Duplicates],
    folder: Path,
    layout: str,
    box_files: Sequence[Path],
) -> ExportReport:
    """Write all or nothing. `groups` are the collection's duplicates."""
    reader = view.reader
    items = reader.describe(view.cache.items.tolist())
    boxes = _boxes(reader, box_files) if layout == COCO else {}
    left_out = _left_out(items, groups, reader.spared(), boxes)
    kept = {item.id: item for item in items if item.id not in left_out}
    if not kept:
        raise PliantError(f"No image can be written. Of the first, the reason is: {left_out[items[0].id]}")

    counts = reader.label_counts()
    tagged = [factor for factor in counts if is_of_tags(factor, counts[factor])]
    images = _placed(list(kept.values()), has_class_folders=FOLDER_FACTOR not in tagged)
    spellings = {factor: with_one_separator(counts[factor]) for factor in tagged}  # a table's, and an answer's
    for image in images:
        image.labels = {name: spellings[name][own] if name in tagged else own for name, own in image.labels.items()}
    words = {
        factor: sorted({word for label in own for word in (tags_of(label) if factor in tagged else [label])})
        for factor, own in counts.items()
        if factor != SPLIT_FACTOR and not holds_names(len(counted_by_tag(own)), sum(own.values()))
    }
    if layout == LABEL_STUDIO:
        words = _propose(view, workspace.vocabulary(reader), images, words)
    if any(boxes.values()):
        _give_boxes(images, boxes, reader)
    for note in unadopted_notes(reader, counts):
        _log.warning(note)
    _warn_of_kept_copies(groups, kept, words)

    with _new_folder(folder) as partial:
        for image in images:
            _copy(kept[image.id], partial / image.path)
            if layout == COCO:
                image.size = upright_size(partial / image.path)
        model = reader.card().name.rpartition("/")[2]
        exported = ExportedSet(real_path(folder).name, model, images, list(reader.label_columns()), tagged, words)
        for path, content in (WRITERS[layout](exported) | {_LIST_OF_FILES: _list_of_files(images, left_out)}).items():
            (partial / path).write_bytes(content)
    return ExportReport({image.id: image.path for image in images}, left_out)


def _left_out(
    items: Sequence[Item], groups: Iterable[Duplicates], spared: Iterable[str], boxes: Boxes
) -> dict[str, str]:
    """Return the reason for each id. A copy with more boxes than those that are kept stays too, unless it is a leak."""
    reasons = {}
    for group in groups:
        most_boxes = max(len(boxes.get(key, ())) for key in group.keep)
        for key in group:
            if key not in group.keep and (group.is_leak or len(boxes.get(key, ())) <= most_boxes):
                reasons[key] = group.reasons[key]
    reasons |= dict.fromkeys(sorted(spared), "You decided so.")
    reasons |= {item.id: "It is an imported vector, which has no picture." for item in items if item.picture is None}
    if missing := [item.id for item in items if item.path and item.id not in reasons and not item.path.is_file()]:
        raise PliantError(f"The files of {listing(missing, 3)} cannot be found. Bring the collection up to date first.")
    return reasons


def _warn_of_kept_copies(groups: Sequence[Duplicates], kept: Mapping[str, Item], factors: Collection[str]) -> None:
    """Name the leaks that stay, and the copies that are written with labels that disagree."""
    if leaks := [leak["id"] for leak in leaks_between_splits(groups) if not leak["is_mended"]]:
        _log.warning(
            "Images that are written although another split has the same or a like one: %s.", listing(leaks, 5)
        )
    disputed = []
    for group in (group for group in groups if group.kind != "similar"):
        copies = [kept[key] for key in group if key in kept]
        for first, other in pairwise(copies):
            if not all(same_label(first.labels.get(name), other.labels.get(name)) for name in factors):
                disputed.append(f"{first.id} and {other.id}")
    if disputed:
        _log.warning("Copies that are both written, with different labels: %s.", listing(disputed, 3))


def _placed(items: Sequence[Item], *, has_class_folders: bool) -> list[ExportedImage]:
    """Give each image a path of its own, under its split and its class. Its old folders may name a wrong class."""
    splits = [SPLIT_SYNONYMS.get(split := item.labels.get(SPLIT_FACTOR, ""), split) for item in items]
    parts = [split if split in _SPLIT_FOLDERS else "" for split in splits]
    if any(parts) and not all(parts):
        _log.warning("%s images are in none of train, val and test, and lie in a folder apart.", parts.count(""))
    if not any(parts) and any(_SPLIT_WORD.search(PurePosixPath(item.id).name) for item in items):
        parts = [_SPLIT_FOLDERS[0]] * len(items)  # a folder's name comes before those of its files

    images = []
    taken: Counter[str] = Counter()
    for item, part in zip(items, parts, strict=True):
        folders = [] if part else [_UNSPLIT_FOLDER]
        if has_class_folders and (label := item.labels.get(FOLDER_FACTOR)):
            folders.append(f"({_safe(label).replace(' ', '')})" if _SPLIT_WORD.search(label) else _safe(label))
        name = item.id.rpartition("/")[2].rpartition(":")[2]
        stem, suffix = os.path.splitext(name) if item.is_photo else (name, ".png")  # noqa: PTH122
        paths = (f"{'/'.join([*folders, _safe(stem)])}{f'-{n}' if n > 1 else ''}{suffix}" for n in count(1))
        file = next(path for path in paths if not taken[f"{part}/{path}".casefold()])
        taken[f"{part}/{file}".casefold()] += 1
        images.append(ExportedImage(item.id, part, file, item.labels, item.guessed))
    return images


def _safe(name: str) -> str:
    return _UNSAFE_IN_A_NAME.sub("_", name[:_MAX_NAME_CHARACTERS])


def _copy(item: Item, target: Path) -> None:
    """A photo is copied and not linked, so that no change to it can reach the original. A tile is drawn."""
    assert item.picture is not None
    target.parent.mkdir(parents=True, exist_ok=True)
    if item.is_photo:
        shutil.copyfile(item.picture.location, target)
    else:
        read_picture(item.picture, _MAX_TILE_SIDE).save(target)


@contextmanager
def _new_folder(folder: Path) -> Iterator[Path]:
    """Give a hidden folder, which takes the place of `folder` once it is whole."""
    target = real_path(folder)
    partial = target.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        partial.mkdir(parents=True)
        yield partial
        if target.exists():
            target.rmdir()
        partial.rename(target)
    except OSError as error:
        raise PliantError(f"Cannot write {folder}: {gist(error)}.") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _list_of_files(images: Sequence[ExportedImage], left_out: Mapping[str, str]) -> bytes:
    rows = [[image.id, image.path, ", ".join(image.guessed), None] for image in images]
    rows += [[key, None, None, reason] for key, reason in left_out.items()]
    return csv_bytes(["id", "file", "guessed by the model", "left out because"], rows)


def _boxes(reader: Reader, box_files: Sequence[Path]) -> Boxes:
    """A collection stores no boxes, so they are read again: from the files that are named, or else from YOLO's."""
    files = reader.photo_files()
    boxes = {} if box_files else yolo_boxes(files)
    for path in box_files:
        if (found := read_boxes(path, files, reader.prefixes())) is None:
            raise PliantError(f"{path} is no file of COCO, and none with the names of YOLO's classes.")
        boxes |= found
    if not any(boxes.values()):
        _log.info("Each label has the whole image as its box. To keep those of a file of COCO, name it with --boxes.")
    return boxes


def _give_boxes(images: Sequence[ExportedImage], boxes: Boxes, reader: Reader) -> None:
    """Give each image its boxes, and say where those and its class do not agree. A folder's name corrects none."""
    lost, lacking = [], []
    for image in images:
        image.boxes = own = boxes.get(image.id, [])
        if label := reader.label(image.id, FOLDER_FACTOR):
            classes = {label} if any(box.name == label for box in own) else set(tags_of(label))
            image.boxes = _following(own, classes)
            lost += [image.id] if len(image.boxes) < len(own) else []
            lacking += [image.id] if classes - {box.name for box in image.boxes} else []
    if lost:
        _log.warning("Images that lose the boxes of a class that they no longer have: %s.", listing(lost, 5))
    if lacking:
        _log.warning("Images with no box of their class: %s. Name each file of COCO with --boxes.", listing(lacking, 5))


def _following(boxes: list[Box], classes: set[str]) -> list[Box]:
    """Where one class has replaced another, its boxes are renamed. Otherwise those of a class that is gone go too."""
    names = {box.name for box in boxes}
    gone, new = names - classes, classes - names
    if len(gone) == len(new) == 1:
        return [box._replace(name=min(new)) if box.name in gone else box for box in boxes]
    return [box for box in boxes if box.name in classes]


def _propose(
    view: CollectionState, vocabulary: Vocabulary | None, images: Sequence[ExportedImage], words: dict[str, list[str]]
) -> dict[str, list[str]]:
    """Give each image its `proposals`, and return the words with any that only a vocabulary has.

    They come from the other images' labels, or else from the vocabulary. An adopted result comes before both.
    """
    columns = view.reader.label_columns(with_guesses=False)
    learnt = [factor for factor in learnable_factors(columns) if factor in words]
    proposals = {
        factor: list(map(Proposed, verdicts.best, verdicts.of_best.tolist()))
        for factor, verdicts in label_verdicts(view, columns, learnt).items()
    }
    lists = {} if vocabulary is None else vocabulary.to_dict()
    if unlearnt := {
        factor: own for factor, own in lists.items() if factor not in learnt and view.context.has_text_model
    }:
        classes, chances = classify_by_words(view, Vocabulary.of(unlearnt), view.context.collection.vectors, top=1)
        for number, (factor, own) in enumerate(unlearnt.items()):
            labels = [[*own, None][word] for word in classes[:, 0, number].tolist()]
            proposals[factor] = list(map(Proposed, labels, chances[:, 0, number].tolist()))

    row_of = {key: row for row, key in enumerate(view.reader.keys())}
    for image in images:
        image.proposals = {factor: own[row_of[image.id]] for factor, own in proposals.items()}
        for factor in (factor for factor in image.guessed if factor in words):
            other = image.proposals.get(factor)
            agrees = other is not None and same_label(other.label, image.labels[factor])
            image.proposals[factor] = other if other and agrees else Proposed(image.labels[factor], 1 / 2)
    return {factor: sorted({*words.get(factor, ()), *lists.get(factor, ())}) for factor in {**words, **lists}}
