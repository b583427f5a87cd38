"""What is drawn and written for one search's hits, and for the images that a review asks about."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pliant._base.errors import PliantError
from pliant._base.tags import as_label
from pliant._cells.views import with_objects
from pliant._collection.collection import Collection
from pliant._geo.footprints import footprints_of
from pliant._io.layers import Layer
from pliant._io.tables.csv_output import Cell
from pliant._io.tables.own_columns import NONE_OF_THESE
from pliant._output.contact_sheet import MAX_EXAMPLES, Strip, Tile, hit_tiles, write_contact_sheet
from pliant._review.answers import points_text
from pliant._review.proposals import Proposal
from pliant._review.question import Question
from pliant._review.table_answers import ASKED_BY, NUMBER, PROPOSED, VERSION, answer_columns, asker_text, version_text
from pliant._search.hits import Hits
from pliant._store.cells import ITEM

QUESTIONS_LAYER = "questions"  # its name in a GeoPackage
NO_LAYER = "A layer of questions needs a review of cells or of objects, on scenes that have a CRS."

Example = str | Path  # an id, or a file


def summary_line(hits: Hits) -> str:
    """Return the method, and the confidence, the chance of keeping and the entanglement where there are any."""
    parts = [f"method {hits.method}"]
    if hits.confidence is not None:
        parts.append(f"confidence {hits.confidence:.2f}")
    if hits.kept is not None:
        parts.append(f"kept {hits.kept:.2f}")
    if hits.entanglement is not None:
        parts.append(f"entanglement {hits.entanglement:.2f}")
    return ", ".join(parts)


def write_search_sheet(path: Path, collection: Collection, hits: Hits, given: Mapping[str, Any]) -> None:
    """Draw the hits beside the query of the arguments `given`. The tiles that a place stood for count as examples."""
    like = given.get("like", [])
    examples = [_example_tile(collection, example, "like") for example in like]
    examples += [_example_tile(collection, example, "unlike") for example in given.get("unlike", [])]
    if given.get("at"):
        tiles = hits.examples[-MAX_EXAMPLES:]
        examples += [Tile(item.picture, "at", item.id) for item in tiles if item.id not in like]

    minus, plus = (
        [word if weight == 1 else f"{word}::{weight:g}" for word, weight in given.get(side, {}).items()]
        for side in ("minus", "plus")
    )
    if hits.parsed is not None:
        minus = [*hits.parsed["minus"], *minus]
        plus = [*hits.parsed["plus"], *plus]
    terms = [str(example) for example in like]
    terms += [f"keep {word}" for word in given.get("keep", {})]
    terms += [f"− {word}" for word in minus]
    terms += [f"+ {word}" for word in plus]
    arguments = hits.arguments
    if "before" in arguments:
        terms.append(f"from {arguments['before']} to {arguments['after']}")
    heading = f"{'  '.join(terms)}    ({summary_line(hits)})"
    write_contact_sheet(path, [Strip(heading, examples, hit_tiles(hits))])


def _example_tile(collection: Collection, example: Example, caption: str) -> Tile:
    if isinstance(example, Path):
        return Tile(collection.scenes.external_picture(example), caption, str(example))
    (item,) = collection.browser.items([example])
    return Tile(item.picture, caption, example)


# Images to answer without a browser: a numbered contact sheet, and a table to fill in


def question_rows(
    name: str, question: Question, proposals: Sequence[Proposal], *, with_proposals: bool
) -> tuple[list[str], list[list[Cell]]]:
    """Return the header and rows of a table with an empty column for each factor's answers."""
    columns = answer_columns(question)
    header = [
        NUMBER,
        "image",
        VERSION,
        ASKED_BY,
        *(PROPOSED + column for column in columns if with_proposals),
        *columns,
    ]
    rows: list[list[Cell]] = []
    for number, proposal in enumerate(proposals, 1):
        proposed = _words(proposal) if with_proposals else []
        about: list[Cell] = [number, proposal.item.id, version_text(proposal.content), asker_text(name)]
        rows.append([*about, *proposed, *[None] * len(columns)])
    return header, rows


def question_layer(
    question: Question, header: list[str], rows: list[list[Cell]], proposals: Sequence[Proposal]
) -> Layer:
    """Return the table of `question_rows` with the footprints, and the dates, of its cells or tiles."""
    items = [proposal.item for proposal in proposals]
    if question.unit == ITEM or any(item.corners is None for item in items):
        raise PliantError(NO_LAYER)
    columns = {name: list(cells) for name, cells in zip(header, zip(*rows, strict=True), strict=True)}
    return Layer(QUESTIONS_LAYER, {**columns, "date": [item.date for item in items]}, footprints_of(items), {})


def write_question_sheet(path: Path, heading: str, proposals: Sequence[Proposal], *, with_proposals: bool) -> None:
    """Draw the images with the numbers that they have in `question_rows`."""
    tiles = []
    for number, proposal in enumerate(proposals, 1):
        caption = f"{number}.  {', '.join(_words(proposal))}?" if with_proposals else f"{number}."
        item = proposal.item
        if isinstance(proposal.value, list) and with_proposals:
            item, caption = with_objects(item, proposal.value), f"{number}.  {len(proposal.value)} marked"
        tiles.append(Tile.of(item, caption))
    write_contact_sheet(path, [Strip(heading, [], tiles)])


def _words(proposal: Proposal) -> list[str]:
    if isinstance(proposal.value, list):
        return [points_text(proposal.value)]
    if isinstance(proposal.value, dict):
        return [
            (as_label(word) if isinstance(word, list) else word) or NONE_OF_THESE for word in proposal.value.values()
        ]
    return ["yes" if proposal.value else "no"]
