"""`pliant index`, `forget`, `import` and `export`: the commands that fill a collection and empty it."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from pliant._base.errors import PliantError, listing
from pliant._base.text import count_of
from pliant._cli.console import progress_display, say, show_json, tell
from pliant._cli.options import AsJson, CollectionPath, Model, RuntimeName, Writes
from pliant._collection.collection import Collection
from pliant._collection.opening import import_into, opened_or_created
from pliant._indexing.report import IndexReport
from pliant._io.datasets.writers import IMAGE_FOLDER, WRITERS
from pliant._io.folders import count_by_extension
from pliant._io.tables.labels import LabelReport
from pliant._io.vectors.files import vector_paths
from pliant._search.options import parse_place

_SKIPS_SHOWN = 20


def index(
    collection: CollectionPath,
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE...",
            help="Folders, files, addresses of cloud-optimised GeoTIFFs, or STAC items, catalogues and APIs. "
            "With none, every known source is updated.",
        ),
    ] = None,
    model: Model = None,
    fast: Annotated[
        bool,
        typer.Option(
            "--fast",
            help="Embed about twice as fast on a CPU, and a little less exactly. A new collection keeps this choice.",
        ),
    ] = False,
    labels: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="TABLE",
            help="A table with a column that names the images, and a column for each factor. Repeatable.",
        ),
    ] = None,
    clear_blanks: Annotated[
        bool, typer.Option("--clear-blanks", help="Let the blank cells of a table clear stored labels.")
    ] = False,
    replaces: Annotated[
        str | None, typer.Option(metavar="NAME", help="The name of a source that has moved to the given folder.")
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN",
            help="Leave out the files and folders that match, as in thumbnails or '*_small.jpg'. Repeatable. "
            "The source remembers them; '' clears them.",
        ),
    ] = None,
    tile: Annotated[
        str | None,
        typer.Option(
            metavar="PIXELS",
            help="The size of a scene's tiles, in pixels or in metres (500m). The default is the model's input size.",
        ),
    ] = None,
    overlap: Annotated[
        str | None, typer.Option(metavar="SHARE", help="How far tiles overlap: a share (0.25 or 25%), or pixels.")
    ] = None,
    bands: Annotated[
        str | None,
        typer.Option(
            metavar="R,G,B", help="The bands to draw, by number or name: red, green and blue, or one for grey."
        ),
    ] = None,
    stretch: Annotated[
        str | None,
        typer.Option(
            metavar="HOW",
            help="The values drawn as black and white, as LOW,HIGH. With source (the default) or scene, they are "
            "found from the data of each source or each scene.",
        ),
    ] = None,
    min_valid: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Leave out tiles with a smaller share of valid pixels. The default is 0.5."),
    ] = None,
    max_tiles: Annotated[
        int | None, typer.Option(metavar="N", help="Skip a scene with more tiles than this. The default is a million.")
    ] = None,
    stac_collection: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Take the STAC items of this collection. It may be repeated.")
    ] = None,
    within: Annotated[
        str | None,
        typer.Option(
            metavar="PLACE", help="Take the STAC items in W,S,E,N or a file's shapes, and cut only that area."
        ),
    ] = None,
    dates: Annotated[
        str | None, typer.Option(metavar="FROM/TO", help="Take the STAC items of these dates, such as 2024-06/2024-08.")
    ] = None,
    max_cloud: Annotated[
        float | None, typer.Option(metavar="PERCENT", help="Take the STAC items with at most this much cloud.")
    ] = None,
    max_items: Annotated[
        int | None, typer.Option(metavar="N", help="Refuse a STAC search that finds more items. The default is 1,000.")
    ] = None,
    ray: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", help="Embed on the Ray cluster at this address. With local, one is started here."
        ),
    ] = None,
    runtime: RuntimeName = None,
    as_json: AsJson = False,
) -> None:
    """Embed images and scenes, or bring a collection up to date."""
    with opened_or_created(collection, model, runtime, fast=fast) as opened, progress_display() as progress:
        report = opened.index(
            sources or [],
            labels=labels[0] if labels else None,
            clear_blanks=clear_blanks,
            replaces=replaces,
            exclude=exclude or None,
            tile=tile,
            overlap=overlap,
            bands=bands,
            stretch=stretch,
            min_valid=min_valid,
            max_tiles=max_tiles,
            stac_collection=stac_collection,
            within=parse_place(within),
            dates=dates,
            max_cloud=max_cloud,
            max_items=max_items,
            ray=ray,
            progress=progress,
        )
        for table in (labels or [])[1:]:
            assert report.labels is not None
            report.labels = _joined(report.labels, opened.add_labels(table, clear_blanks=clear_blanks))
    show_report(report, opened, as_json)
    if report.skipped and not len(opened):
        raise PliantError("Nothing was indexed, for the reasons above.")


def _joined(first: LabelReport, second: LabelReport) -> LabelReport:
    unlabelled = set(second.unlabelled_ids)
    return LabelReport(
        factors=list(dict.fromkeys([*first.factors, *second.factors])),
        labelled=first.labelled + second.labelled,
        cleared=first.cleared + second.cleared,
        unmatched_rows=first.unmatched_rows + second.unmatched_rows,
        unlabelled_ids=[key for key in first.unlabelled_ids if key in unlabelled],
    )


def forget(
    collection: CollectionPath,
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A source's name or folder; see `pliant info`.")],
) -> None:
    """Drop a source's vectors. Its images are not touched, and its labels and answers wait for them."""
    count = Collection.open(collection).forget(source)
    say(f"Forgot {count_of(count, 'file')}.")


def show_report(report: IndexReport, collection: Collection, as_json: bool) -> None:
    _warn_of_skipped(report.skipped)
    _show_notes(report.notes)
    if report.labels:
        _warn_of_gaps(report.labels)
    if as_json:
        show_json(asdict(report))
        return
    counts = [f"{getattr(report, name):,} {name}" for name in ("added", "changed", "moved", "removed", "unchanged")]
    say(f"{', '.join(counts)}, {len(report.skipped):,} skipped. The collection holds {len(collection):,}.")
    if report.passed_over:
        say(f"Passed over: {count_by_extension(report.passed_over)}.")
    if report.tiles_added or report.tiles_left_out:
        say(f"Tiles: {report.tiles_added:,} added, {report.tiles_left_out:,} left out for too few valid pixels.")
    if report.labels:
        cleared = f" Cleared {count_of(report.labels.cleared, 'label')}." if report.labels.cleared else ""
        say(f"Labelled {report.labels.labelled:,} by {listing(report.labels.factors)}.{cleared}")


def _warn_of_skipped(skipped: list[dict[str, str]]) -> None:
    for skip in skipped[:_SKIPS_SHOWN]:
        tell(f"Skipped {skip['path']}: {skip['reason']}.")
    if len(skipped) > _SKIPS_SHOWN:
        tell(f"Skipped {len(skipped) - _SKIPS_SHOWN:,} more; --json lists them all.")


def _show_notes(notes: list[dict[str, str]]) -> None:
    """Print each distinct note once, with the first file that it applies to."""
    paths_by_note: dict[str, list[str]] = {}
    for note in notes:
        paths_by_note.setdefault(note["note"], []).append(note["path"])
    for text, (first, *others) in paths_by_note.items():
        subject = f"{first}, like {len(others):,} more," if others else first
        tell(f"{subject} {text}.")


def _warn_of_gaps(labels: LabelReport) -> None:
    if rows := [f"row {row['row']} ({row['image']})" for row in labels.unmatched_rows]:
        tell(f"Rows that match no image: {len(rows):,}: {listing(rows, 5)}.")
    if labels.unlabelled_ids:
        tell(f"Images with no row: {len(labels.unlabelled_ids):,}: {listing(labels.unlabelled_ids, 5)}.")


# `pliant import`, `export` and `export-dataset`

VectorPath = Annotated[
    Path, typer.Argument(metavar="FILE", help="A .npy, .npz or .parquet file."), Writes(vector_paths)
]


def import_vectors(
    collection: CollectionPath,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A .npy, .npz or .parquet file, or a folder of Parquet files.")
    ],
    ids: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE", help="A table or .txt file with a row for each vector. Other columns are labels."
        ),
    ] = None,
    model: Model = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite the vectors of ids that the collection already has.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Add vectors that the collection's model made elsewhere."""
    opened, report = import_into(collection, file, ids=ids, model=model, replace=replace)
    show_report(report, opened, as_json)


def export(collection: CollectionPath, file: VectorPath) -> None:
    """Write the vectors, ids and labels to a file."""
    opened = Collection.open(collection)
    opened.export(file)
    say(f"Wrote {count_of(len(opened), 'vector')} to {file}.")


def export_dataset(
    collection: CollectionPath,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    layout: Annotated[
        str, typer.Option("--format", metavar="NAME", help=f"One of: {', '.join(WRITERS)}.")
    ] = IMAGE_FOLDER,
    boxes: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="For coco: a file of COCO whose boxes are carried over. Repeatable."),
    ] = None,
) -> None:
    """Copy the images that are kept into a new folder, with their labels in the format of the next tool."""
    report = Collection.open(collection).export_dataset(folder, layout, boxes=boxes or [])
    written = count_of(len(report.files), "image")
    say(f"Wrote {written} to {folder}, and left out {len(report.left_out):,}. See its files.csv.")
