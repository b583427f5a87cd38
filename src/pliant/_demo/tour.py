"""Draws the sample, indexes it with the real model, and edits a few of its pictures."""

import logging
from dataclasses import dataclass
from pathlib import Path

from pliant._base.errors import PliantError
from pliant._base.progress import Progress
from pliant._base.scene import Picture
from pliant._collection.collection import Collection
from pliant._demo.drawings import draw_sample
from pliant._output.contact_sheet import Strip, Tile, hit_tiles, write_contact_sheet
from pliant._search.hits import Hits
from pliant._store.database import is_collection

_EDITS = (  # the example's labels, the factor to change, and its new word
    ({"colour": "blue", "object": "star"}, "colour", "red"),
    ({"colour": "green", "object": "heart"}, "colour", "yellow"),
    ({"colour": "red", "object": "airplane"}, "object", "telephone"),
    ({"colour": "blue", "object": "snowflake"}, "object", "scissors"),
)
_HITS = 6  # the drawings of each combination
_MARK = ".pliant-demo"  # a file that shows a folder to be the demo's, which may be used again


@dataclass(frozen=True)
class Edit:
    like: str
    minus: str
    plus: str
    wanted: dict[str, str]
    hits: Hits

    @property
    def right(self) -> int:
        """How many hits changed what was asked and kept the rest."""
        return self.hits.labels.count(self.wanted)


@dataclass(frozen=True)
class Tour:
    collection: Path
    sheet: Path
    images: int
    edits: list[Edit]


def run_demo(folder: Path, progress: Progress | None = None) -> Tour:
    """Make the demo in a folder, and return what it found."""
    is_taken = folder.exists() and (folder.is_file() or any(folder.iterdir()))
    if is_taken and not (folder / _MARK).exists():
        raise PliantError(f"{folder} holds other things. Give the demo a new or empty folder.")
    logging.getLogger("pliant").info("Drawing coloured symbols and indexing them. The model is a 0.8 GB download.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    images, labels = draw_sample(folder)
    path = folder / "demo.pliant"
    collection = Collection.open(path) if is_collection(path) else Collection.create(path)
    collection.index(images, labels=labels, progress=progress)

    edits = []
    strips = []
    for example, factor, plus in _EDITS:
        like = f"{example['colour']}-{example['object']}-1.png"
        minus = example[factor]
        hits = collection.search(like=like, minus=minus, plus=plus, k=_HITS)
        edits.append(Edit(like, minus, plus, {**example, factor: plus}, hits))
        heading = f"{example['colour']} {example['object']}  − {minus}  + {plus}    (confidence {hits.confidence:.2f})"
        strips.append(Strip(heading, [Tile(Picture(str(images / like)), "like", like)], hit_tiles(hits)))

    sheet = folder / "edits.png"
    write_contact_sheet(sheet, strips, columns=_HITS)
    return Tour(path, sheet, len(collection), edits)
