"""`pliant suspects` and `pliant duplicates`: two lists of what is probably wrong with a catalogue."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from pliant._base.errors import listing
from pliant._cli.console import is_standard_output, require_one_printer, save_csv, show_json, show_table, tell
from pliant._cli.options import AsJson, CollectionPath, CsvPath, Factors, SheetPath
from pliant._collection.collection import Collection
from pliant._io.tables.csv_output import Cell
from pliant._output.contact_sheet import MAX_HITS, Strip, Tile, write_contact_sheet
from pliant._output.tables import group_rows

_SUSPECT_COLUMNS = ("id", "factor", "label", "probability", "suggestion", "suggestion_probability")
_PROBABILITY_DECIMALS = 6
_MAX_SHEET_GROUPS = 30
_MAX_SHEET_COPIES = 5  # of each group


def suspects(
    collection: CollectionPath,
    factor: Factors = None,
    k: Annotated[int, typer.Option("-k", metavar="N", help="The most labels to list.")] = 20,
    csv: CsvPath = None,
    sheet: SheetPath = None,
    as_json: AsJson = False,
) -> None:
    """List the labels that are probably wrong, the least likely first."""
    require_one_printer(as_json, csv)
    opened = Collection.open(collection)
    records = opened.suspect_labels(k, factors=factor)
    if sheet and records:
        tiles = []
        for record in records[:MAX_HITS]:
            (item,) = opened.browser.items([record["id"]])
            tiles.append(Tile(item.picture, f"{record['label']} → {record['suggestion']}?", item.id))
        write_contact_sheet(sheet, [Strip("Labels that are probably wrong", [], tiles)])
        tell(f"Drew {sheet}, with {len(tiles)} images.")

    rows = [[_rounded(record[name]) for name in _SUSPECT_COLUMNS] for record in records]
    _show(_SUSPECT_COLUMNS, rows, records if as_json else None, csv)
    if not records:
        tell("The model agrees with every label.")


def duplicates(
    collection: CollectionPath,
    min_similarity: Annotated[
        float | None,
        typer.Option(metavar="COSINE", help="Judge by the vectors alone, from this cosine on, and read no file."),
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Store that you want to keep this copy. Repeatable.")
    ] = None,
    spare: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Store that you can do without this copy. Repeatable.")
    ] = None,
    csv: CsvPath = None,
    sheet: SheetPath = None,
    as_json: AsJson = False,
) -> None:
    """List the groups of files that are identical or the same picture, each with its largest picture first."""
    require_one_printer(as_json, csv)
    opened = Collection.open(collection)
    if keep or spare:
        opened.keep_copies(dict.fromkeys(spare or [], False) | dict.fromkeys(keep or [], True))
    groups = opened.duplicates(min_similarity)
    if sheet and groups:
        strips = []
        for number, group in enumerate(groups[:_MAX_SHEET_GROUPS], 1):
            tiles = [Tile(item.picture, "", item.id) for item in opened.browser.items(group[:_MAX_SHEET_COPIES])]
            strips.append(Strip(f"Group {number}, of {len(group):,} images: {group.kind}", [], tiles))
        write_contact_sheet(sheet, strips)
        tell(f"Drew {sheet}, with {len(strips)} groups.")

    header, rows = group_rows(groups)
    _show(header, rows, groups if as_json else None, csv)
    kinds = Counter(group.kind for group in groups)
    of_each = f" ({listing(f'{count:,} {kind}' for kind, count in kinds.items())})" if groups else ""
    tell(f"Groups: {len(groups):,}{of_each}. Images in them: {len(rows):,}.")
    if kinds["similar"]:
        tell("Similar images were compared only by their vectors. They may show different things, so keep them all.")


def _show(header: Sequence[str], rows: list[list[Cell]], json_value: object, csv: Path | None) -> None:
    if csv:
        save_csv(csv, header, rows)
    if json_value is not None:
        show_json(json_value)
    elif rows and not is_standard_output(csv):
        show_table(header, rows)


def _rounded(cell: Cell) -> Cell:
    return round(cell, _PROBABILITY_DECIMALS) if isinstance(cell, float) else cell
