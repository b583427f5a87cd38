"""The checks of a data set: `pliant suspects`, `outliers`, `duplicates` and `leaks`, and `inspect` for all of them."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from pliant._base.errors import listing
from pliant._base.text import count_of
from pliant._cli.console import is_standard_output, require_one_printer, save_csv, say, show_json, show_table, tell
from pliant._cli.options import AsJson, CollectionPath, CsvPath, Factors, SheetPath, Writes
from pliant._collection.collection import Collection
from pliant._curation.leaks import LEAK_COLUMNS
from pliant._curation.outliers import KINDS, OUTLIER_COLUMNS
from pliant._curation.suspects import SUSPECT_COLUMNS
from pliant._io.tables.csv_output import Cell
from pliant._output.checks_report import (
    checks_report,
    group_strips,
    leak_strips,
    mended_text,
    outlier_strips,
    suspect_strips,
)
from pliant._output.contact_sheet import MAX_HITS, write_contact_sheet
from pliant._output.report import report_outputs, report_paths, write_report
from pliant._output.tables import group_rows, in_words

_PROBABILITY_DECIMALS = 6
_MAX_SHEET_GROUPS = 30

Keep = Annotated[list[str] | None, typer.Option(metavar="ID", help="Store that you want this image. Repeatable.")]
Spare = Annotated[
    list[str] | None, typer.Option(metavar="ID", help="Store that you can do without this image. Repeatable.")
]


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
        write_contact_sheet(sheet, suspect_strips(opened, records[:MAX_HITS]))
        tell(f"Drew {sheet}, with {count_of(len(records[:MAX_HITS]), 'image')}.")
    _show_records(SUSPECT_COLUMNS, records, as_json, csv)
    if not records:
        tell("The model agrees with every label.")


def outliers(
    collection: CollectionPath,
    kind: Annotated[
        list[str] | None, typer.Option("--kind", metavar="KIND", help=f"Only one of: {', '.join(KINDS)}. Repeatable.")
    ] = None,
    k: Annotated[int, typer.Option("-k", metavar="N", help="The most images to list.")] = 20,
    min_score: Annotated[float, typer.Option(metavar="NUMBER", help="An image begins to stand out at 1.")] = 1,
    keep: Keep = None,
    spare: Spare = None,
    csv: CsvPath = None,
    sheet: SheetPath = None,
    as_json: AsJson = False,
) -> None:
    """List the images that are unlike the rest, or poor pictures, the worst first."""
    require_one_printer(as_json, csv)
    opened = _opened_with_decisions(collection, keep, spare)
    records = opened.outliers(k, kinds=kind, min_score=min_score)
    if sheet and records:
        write_contact_sheet(sheet, outlier_strips(opened, records[:MAX_HITS]))
        tell(f"Drew {sheet}, with {count_of(len(records[:MAX_HITS]), 'image')}.")
    _show_records(OUTLIER_COLUMNS, records, as_json, csv)
    if not records:
        tell("No image stands out.")


def duplicates(
    collection: CollectionPath,
    min_similarity: Annotated[
        float | None,
        typer.Option(metavar="COSINE", help="Judge by the vectors alone, from this cosine on, and read no file."),
    ] = None,
    keep: Keep = None,
    spare: Spare = None,
    csv: CsvPath = None,
    sheet: SheetPath = None,
    as_json: AsJson = False,
) -> None:
    """List the groups of copies, with which of each to keep, and why."""
    require_one_printer(as_json, csv)
    opened = _opened_with_decisions(collection, keep, spare)
    groups = opened.duplicates(min_similarity)
    if sheet and groups:
        write_contact_sheet(sheet, group_strips(opened, groups[:_MAX_SHEET_GROUPS]))
        tell(f"Drew {sheet}, with {count_of(len(groups[:_MAX_SHEET_GROUPS]), 'group')}.")

    header, rows = group_rows(groups)
    _show(header, rows, groups if as_json else None, csv)
    kinds = Counter(group.kind for group in groups)
    of_each = f" ({listing(f'{count:,} {kind}' for kind, count in kinds.items())})" if groups else ""
    tell(f"Groups: {len(groups):,}{of_each}. Images in them: {len(rows):,}.")
    if kinds["similar"]:
        tell("Similar images were compared only by their vectors. They may show different things, so keep them all.")


def leaks(
    collection: CollectionPath,
    against: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Another collection to compare with, in place of the splits.")
    ] = None,
    csv: CsvPath = None,
    sheet: SheetPath = None,
    as_json: AsJson = False,
) -> None:
    """List the same or nearly the same picture in two splits, or in two collections."""
    require_one_printer(as_json, csv)
    opened = Collection.open(collection)
    other = None if against is None else Collection.open(against)
    records = opened.leaks(other)
    if sheet and records:
        write_contact_sheet(sheet, leak_strips(opened, opened if other is None else other, records[:_MAX_SHEET_GROUPS]))
        tell(f"Drew {sheet}, with {count_of(len(records[:_MAX_SHEET_GROUPS]), 'pair')}.")
    _show_records(LEAK_COLUMNS, records, as_json, csv)
    tell(f"Leaks: {len(records):,}. {mended_text(records)}" if records else "Leaks: 0.")


def inspect(
    collection: CollectionPath,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The HTML report to write."), Writes(report_outputs)
    ] = Path("checks.html"),
    against: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="Another collection to look for leaks into. Repeatable.")
    ] = None,
) -> None:
    """Write a report with pictures of all checks: doubtful labels, outliers, duplicates and leaks."""
    report = checks_report(Collection.open(collection), [Collection.open(path) for path in against or []])
    write_report(report, output)
    for section in report.sections:
        first = section.blocks[0]
        say(f"{section.title}. {first if isinstance(first, str) else getattr(first, 'text', '')}")
    json_file, csv_folder = report_paths(output)
    say(f"Wrote {output}, with its tables in {json_file} and {csv_folder}/.")


def _opened_with_decisions(collection: Path, keep: list[str] | None, spare: list[str] | None) -> Collection:
    opened = Collection.open(collection)
    if keep or spare:
        opened.keep_copies(dict.fromkeys(spare or [], False) | dict.fromkeys(keep or [], True))
        tell(f"Stored: {len(keep or []):,} to keep, and {len(spare or []):,} that an export leaves out.")
    return opened


def _show_records(header: Sequence[str], records: list[dict[str, Any]], as_json: bool, csv: Path | None) -> None:
    rows = [[in_words(_rounded(record[name])) for name in header] for record in records]
    _show(header, rows, records if as_json else None, csv)


def _show(header: Sequence[str], rows: list[list[Cell]], json_value: object, csv: Path | None) -> None:
    if csv:
        save_csv(csv, header, rows)
    if json_value is not None:
        show_json(json_value)
    elif rows and not is_standard_output(csv):
        show_table(header, rows)


def _rounded(cell: Cell) -> Cell:
    return round(cell, _PROBABILITY_DECIMALS) if isinstance(cell, float) else cell
