"""Draws the sample, indexes it with the real model, and edits a few of its pictures."""

import logging
from dataclasses import dataclass
from pathlib import Path

from pliant._base.errors import PliantError
from pliant._base.scene import Picture
from pliant._collection.facade import Collection
from pliant._demo.drawings import draw_sample
from pliant._indexing.report import Progress
from pliant._output.contact_sheet import Strip, Tile, hit_tiles, write_contact_sheet
from pliant._search.hits import Hits
from pliant._store.database import is_collection

_EDITS = (  # the example's colour and object, then the word to take away and the one to add
    ("blue", "star", "blue", "red"),
    ("green", "heart", "green", "yellow"),
    ("red", "airplane", "airplane", "telephone"),
    ("blue", "snowflake", "snowflake", "scissors"),
)
_MARK = ".pliant-demo"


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
    if folder.exists() and not (folder / _MARK).exists() and (folder.is_file() or any(folder.iterdir())):
        raise PliantError(f"{folder} holds other things. Give the demo a new or empty folder.")
    logging.getLogger("pliant").info("Drawing coloured symbols and indexing them. The model is a 0.8 GB download.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    images, labels = draw_sample(folder)
    place = folder / "demo.pliant"
    collection = Collection.open(place) if is_collection(place) else Collection.create(place)
    collection.index(images, labels=labels, progress=progress)
    edits, strips = [], []
    for colour, thing, minus, plus in _EDITS:
        like = f"{colour}-{thing}-1.png"
        wanted = {"colour": plus if minus == colour else colour, "object": plus if minus == thing else thing}
        edits.append(Edit(like, minus, plus, wanted, collection.search(like=like, minus=minus, plus=plus, k=6)))
        heading = f"{colour} {thing}  − {minus}  + {plus}    (confidence {edits[-1].hits.confidence:.2f})"
        strips.append(Strip(heading, [Tile(Picture(str(images / like)), "like", like)], hit_tiles(edits[-1].hits)))
    write_contact_sheet(folder / "edits.png", strips, columns=6)
    return Tour(place, folder / "edits.png", len(collection), edits)
