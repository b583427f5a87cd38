"""`pliant concepts` and `pliant remember`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pliant._base.errors import PliantError, listing, unknown
from pliant._cli.console import is_standard_output, require_one_printer, save_csv, say, show_json, show_table, tell
from pliant._cli.options import AsJson, CollectionPath, ComposerPath, CsvPath, VocabularyPath, Writes
from pliant._collection.collection import Collection
from pliant._output.contact_sheet import Strip, Tile, sheet_outputs, write_contact_sheet
from pliant._search.workspace import KNOWLEDGE_NAMES

_HEADER = ("factor", "word", "share", "examples")
_SHARE_DECIMALS = 3
_MAX_SHEET_WORDS = 64  # a WebP picture has room for no more


def concepts(
    collection: CollectionPath,
    csv: CsvPath = None,
    sheet: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw each word's examples, as .png, .jpg or .webp."),
        Writes(sheet_outputs),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Propose a vocabulary: the factors and words that Pliant finds in a collection, with examples of each."""
    require_one_printer(as_json, csv)
    opened = Collection.open(collection)

    words = opened.concepts()
    if sheet and words:
        write_contact_sheet(sheet, [_strip(opened, word) for word in words[:_MAX_SHEET_WORDS]])
        is_cut = len(words) > _MAX_SHEET_WORDS
        tell(f"Drew {sheet}, with the first {_MAX_SHEET_WORDS} words." if is_cut else f"Drew {sheet}.")
    if csv:
        save_csv(csv, _HEADER, [[*_cells(word), " | ".join(word["examples"])] for word in words])
    if as_json:
        show_json(words)
    elif not is_standard_output(csv):
        rows = [[*_cells(word), word["examples"][0]] for word in words]
        show_table([*_HEADER[:-1], "clearest example"], rows, _SHARE_DECIMALS)

    if words:
        tell("These are guesses. Correct the table that --csv writes, and give it to 'pliant remember --vocabulary'.")
    else:
        tell("No listed words tell these images apart. Write a vocabulary of your own.")


def _cells(word: dict[str, Any]) -> list[Any]:
    return [word["factor"], word["word"], round(word["share"], _SHARE_DECIMALS)]


def _strip(collection: Collection, word: dict[str, Any]) -> Strip:
    tiles = [Tile(item.picture, word["word"], item.id) for item in collection.browser.items(word["examples"])]
    return Strip(f"{word['factor']}: {word['word']} ({word['share']:.0%} of the images)", [], tiles)


# `pliant remember`


def remember(
    collection: CollectionPath,
    vocabulary: VocabularyPath = None,
    composer: ComposerPath = None,
    calibration: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A calibration written by `pliant study confidence`.")
    ] = None,
    texts: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="For an external model: texts and their vectors, to add to those it has."),
    ] = None,
    forget: Annotated[
        list[str] | None,
        typer.Option(metavar="WHAT", help="What to forget: vocabulary, composer, calibration or texts. Repeatable."),
    ] = None,
) -> None:
    """Keep a vocabulary, a composer, a calibration or the vectors of texts in a collection, for every later search."""
    given: dict[str, Any] = {"vocabulary": vocabulary, "composer": composer, "calibration": calibration, "texts": texts}
    for name in forget or []:
        if name not in KNOWLEDGE_NAMES:
            raise unknown("thing to forget", name, KNOWLEDGE_NAMES)
        if given[name]:
            raise PliantError(f"Give --{name} or forget that, not both.")
        given[name] = False
    opened = Collection.open(collection)
    opened.remember(**given)
    say(f"The collection remembers: {listing(opened.info()['remembers']) or 'nothing'}.")
