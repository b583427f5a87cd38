"""`pliant search`, for one query or for a table of them."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pliant._base.errors import PliantError, listing
from pliant._base.text import count_of, tidy
from pliant._cli.console import is_standard_output, require_one_printer, save_csv, say, show_json, show_table, tell
from pliant._cli.options import AsJson, CollectionPath, CsvPath, RuntimeName, SheetPath, Writes
from pliant._cli.query import search_arguments, with_example_files, with_search_options
from pliant._collection.collection import Collection
from pliant._io.layers import with_layer
from pliant._output.contact_sheet import MAX_HITS, Strip, Tile, hit_tiles, write_contact_sheet
from pliant._output.score_maps import score_outputs, write_scores
from pliant._output.sheets import summary_line, write_search_sheet
from pliant._output.tables import many_hit_rows
from pliant._search.hits import HITS_LAYER, Hits, hit_rows, require_mergeable
from pliant._search.query_tables import read_queries
from pliant._search.request import OPTIONS, in_one_line
from pliant._search.running import search_rows
from pliant._search.sentences import describe, was_split

_MAX_SHEET_QUERIES = 30
_MIN_SHEET_COLUMNS = 4  # so that the headings fit
_MAX_SHEET_HITS = 10  # of each query


def search_table(
    collection: Collection, table: Path, shared: dict[str, Any], *, csv: Path | None, sheet: Path | None, as_json: bool
) -> None:
    """Search for each row of a table, with the `shared` arguments where it gives none, and show the results."""
    rows = [
        row._replace(arguments=with_example_files(collection, row.arguments))
        if isinstance(row.arguments, dict)
        else row
        for row in read_queries(table)
    ]
    named_files = [file for _, arguments in rows if isinstance(arguments, dict) for file in _files_in(arguments)]
    outputs = [output for output in (csv, sheet) if output and not is_standard_output(output)]
    collection.workspace.check_outputs(outputs, named_files)
    results = list(zip((row.name for row in rows), search_rows(collection.workspace, rows, shared), strict=True))

    found = [(name, result) for name, result in results if isinstance(result, Hits)]
    for note in dict.fromkeys(note for _, hits in found for note in hits.notes):
        tell(note)
    for name, result in results:
        if isinstance(result, PliantError):
            tell(f"Skipped {name}: {result}")
        elif not len(result):
            tell(f"There is no hit for {name}.")
    if not found:
        raise PliantError(f"No query of {table} could be run.")

    if sheet:
        strips = [_strip(name, hits) for name, hits in found[:_MAX_SHEET_QUERIES]]
        write_contact_sheet(sheet, strips, columns=max(_MIN_SHEET_COLUMNS, *(len(strip.hits) for strip in strips)))
        tell(f"Drew {sheet}, with {len(strips)} queries.")
    if csv:
        save_csv(csv, *many_hit_rows(found))
    if as_json:
        show_json([_record(name, result) for name, result in results])
    elif csv is None:
        show_table(*many_hit_rows(found))
    if not is_standard_output(csv):
        tell(f"Ran {len(found):,} of {len(results):,} queries.")


def _files_in(arguments: dict[str, Any]) -> list[Path]:
    """Return the files that a row's cells name."""
    values = [*arguments.get("like", ()), *arguments.get("unlike", ()), arguments.get("at"), arguments.get("within")]
    return [value for value in values if isinstance(value, Path)]


def _record(name: str, result: Hits | PliantError) -> dict[str, Any]:
    if isinstance(result, Hits):
        return {"query": name, "error": None, **result.to_dict()}
    return {"query": name, "error": str(result), "hits": []}


def _strip(name: str, hits: Hits) -> Strip:
    examples = [Tile.of(item, "like") for item in hits.examples[:1]]
    heading = f"{name}: {in_one_line(hits.arguments)}    ({summary_line(hits)})"
    return Strip(heading, examples, hit_tiles(hits)[:_MAX_SHEET_HITS])


# `pliant search`


@with_search_options(OPTIONS.values())
def search(
    collection: CollectionPath,
    csv: CsvPath = None,
    sheet: SheetPath = None,
    layer: Annotated[
        Path | None,
        typer.Option(
            "--layer",
            metavar="FILE",
            help="Write the hits' footprints to a .gpkg, .geojson or .parquet file, or to FILE.gpkg#LAYER.",
        ),
        Writes(lambda path: [with_layer(path, HITS_LAYER)]),
    ] = None,
    merge: Annotated[
        bool,
        typer.Option(
            "--merge", help="In that file, merge neighbours into polygons with their area. It needs -k or --min-score."
        ),
    ] = False,
    scores: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE_OR_DIR",
            help="Write scores as GeoTIFF. A .tif gets the best hit's scene, and a folder gets every scene.",
        ),
        Writes(score_outputs),
    ] = None,
    queries: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE",
            help="Run a search for each row of a table, whose columns are options such as like, plus and minus. "
            "Options that are given here apply where a cell is empty.",
        ),
    ] = None,
    runtime: RuntimeName = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Find images by example, by words, or by an example edited with words."""
    require_one_printer(as_json, csv)
    if merge and not layer:
        raise PliantError("--merge applies to a layer. Name its file with --layer.")
    opened = Collection.open(collection, runtime=runtime)
    arguments = search_arguments(opened, options)
    if queries:
        if layer or scores:
            raise PliantError("--layer and --scores take the hits of one search, so they cannot go with --queries.")
        search_table(opened, queries, arguments, csv=csv, sheet=sheet, as_json=as_json)
        return

    hits = opened.search(**arguments)
    if merge:
        require_mergeable(hits)
    for note in hits.notes:
        tell(note)

    if sheet:
        write_search_sheet(sheet, opened, hits, arguments)
        tell(f"Drew {sheet}, with the first {MAX_HITS} hits." if len(hits) > MAX_HITS else f"Drew {sheet}.")
    if layer:
        if lacking := hits.footprints.count(None):
            outcome = "they are left out" if merge else "their geometry is null"
            tell(f"{lacking:,} of the hits have no footprint, so {outcome}.")
        hits.export(layer, merge=merge)
    if scores:
        tell(f"Wrote {listing(write_scores(opened.scenes, hits, scores), 3)}.")
    if csv:
        save_csv(csv, *hit_rows(hits))
    if as_json:
        show_json(hits.to_dict())
    elif not is_standard_output(csv):
        _show_hits(hits, text=next(iter(arguments.get("text", {})), ""))


def _show_hits(hits: Hits, text: str) -> None:
    """Print the table and what there is to say of it. `text` is the search's text, without its weight."""
    if len(hits):
        show_table(*hit_rows(hits))
        say()
    say(f"{count_of(len(hits), 'hit')}; {summary_line(hits)}")
    if hits.parsed is not None and was_split(tidy(text), hits.parsed):
        say(f"The text was read as {describe(hits.parsed)}.")
    if hits.explanation:
        say(hits.explanation["text"])
    if hits.reason:
        say(f"{hits.reason} {hits.suggestion}")
