"""The labels of UT-Zappos, MIT-States, C-GQA, VSR and RSICD, read as their archives unpack."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pliant._base.errors import PliantError, gist
from pliant._base.text import fold_label

_METADATA = "metadata_compositional-split-natural.t7"
_RSICD = "txtclasses_rsicd"
_VSR_FOLDERS = ("", "random", "splits/random", "data/splits/random")
_VSR_SPLITS = {"train": "train", "dev": "val", "test": "test"}


@dataclass(frozen=True)
class Example:
    paths: tuple[str, ...]  # the names under which the image may be found, likeliest first
    labels: tuple[str, ...]
    split: str


@dataclass(frozen=True)
class Layout:
    """In VSR one image can be several examples, which is why these are not stored as a collection's labels."""

    factors: tuple[str, ...]
    template: str
    examples: list[Example]


def read_layout(folder: Path) -> Layout:
    if (folder / _METADATA).is_file():
        return Layout(("attribute", "object"), "an image of a {attribute} {object}", _pairs(folder))
    if lists := sorted((folder if folder.name == _RSICD else folder / _RSICD).glob("*.txt")):
        names = ((file.stem, line.strip()) for file in lists for line in _lines(file))
        return Layout(("class",), "an image of a {class}", [Example((n,), (fold_label(c),), "") for c, n in names if n])
    for place in (folder / name for name in _VSR_FOLDERS):
        if (place / "train.jsonl").is_file():
            examples = [
                example for name, split in _VSR_SPLITS.items() for example in _triples(place / f"{name}.jsonl", split)
            ]
            return Layout(("subject", "relation", "object"), "an image of a {subject} {relation} a {object}", examples)
    raise PliantError(
        f"{folder} is no benchmark's folder: it has neither {_METADATA} (UT-Zappos, MIT-States, C-GQA) "
        f"nor train.jsonl (VSR) nor {_RSICD} (RSICD)."
    )


def _pairs(folder: Path) -> list[Example]:
    import torch

    try:
        records = torch.load(folder / _METADATA, weights_only=True)
        kept = [record for record in records if "NA" not in (record["set"], record["attr"])]
    except Exception as error:  # the unpickler raises many kinds
        raise PliantError(
            f"{folder / _METADATA} is damaged, or holds more than plain data. Unpack it again."
        ) from error
    listed = {
        tuple(line.split())
        for split in ("train", "val", "test")
        for line in _lines(folder / "compositional-split-natural" / f"{split}_pairs.txt")
    }
    return [
        Example(
            tuple(record[key] for key in ("image", "_image") if key in record),
            (fold_label(record["attr"]), fold_label(record["obj"])),
            record["set"],
        )
        for record in kept
        if (record["attr"], record["obj"]) in listed
    ]


def _triples(path: Path, split: str) -> list[Example]:
    examples = []
    for number, line in enumerate(_lines(path), 1):
        try:
            if line.strip() and int((record := json.loads(line))["label"]) == 1:
                examples.append(Example((record["image"],), tuple(map(fold_label, _triple(record))), split))
        except (ValueError, KeyError, TypeError) as error:
            raise PliantError(f"{path}, row {number}: not a VSR example ({gist(error)}).") from error
    return examples


def _triple(record: dict[str, Any]) -> tuple[str, str, str]:
    """From the caption: some files lack `subj` and `obj`, and where they are there, some read 'orse' and 'lephant'."""
    relation = record["relation"]
    if parts := re.fullmatch(rf"The (.+?) (?:is )?{re.escape(relation)} the (.+?)\.?", record["caption"].strip()):
        return parts[1], relation, parts[2]
    if "subj" not in record:
        raise ValueError(f"the caption does not read 'The A is {relation} the B.'")
    return record["subj"], relation, record["obj"]


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    except OSError as error:
        raise PliantError(f"Cannot read {path}: {gist(error)}. Unpack the benchmark whole.") from error
