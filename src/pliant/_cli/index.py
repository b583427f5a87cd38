"""`pliant index` and `pliant forget`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from pliant._base.errors import listing
from pliant._cli.console import progress_display, say, show_json, tell
from pliant._cli.options import AsJson, CollectionPath, Model, RuntimeName, opened_or_created
from pliant._collection.facade import Collection
from pliant._indexing.report import IndexReport
from pliant._sources.tables.labels import LabelReport

_SKIPS_SHOWN = 20


def index(
    collection: CollectionPath,
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE...", help="Folders, files or COG addresses. With none, all that the collection knows."
        ),
    ] = None,
    model: Model = None,
    labels: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="A table with a column of images and one for each factor."),
    ] = None,
    replaces: Annotated[
        str | None, typer.Option(metavar="NAME", help="The source whose new place the given folder is.")
    ] = None,
    tile: Annotated[
        str | None,
        typer.Option(
            metavar="PIXELS", help="A scene's tiles: pixels, or metres as in 500m. The model's size unless told."
        ),
    ] = None,
    overlap: Annotated[str | None, typer.Option(metavar="SHARE", help="Of tiles: 0.25, 25%, or pixels.")] = None,
    bands: Annotated[str | None, typer.Option(metavar="R,G,B", help="Three bands or one, by number or name.")] = None,
    stretch: Annotated[
        str | None, typer.Option(metavar="HOW", help="For deep scenes: source (the default), scene, or LOW,HIGH.")
    ] = None,
    min_valid: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Leave out tiles with fewer valid pixels; 0.5 unless told.")
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Embed on this Ray cluster, or on a local one: local.")
    ] = None,
    runtime: RuntimeName = None,
    as_json: AsJson = False,
) -> None:
    """Embed images and scenes, or bring a collection up to date."""
    with opened_or_created(collection, model, runtime) as opened, progress_display() as progress:
        report = opened.index(
            sources or [],
            labels=labels,
            replaces=replaces,
            tile=tile,
            overlap=overlap,
            bands=bands,
            stretch=stretch,
            min_valid=min_valid,
            ray=ray,
            progress=progress,
        )
    show_report(report, opened, as_json)


def forget(
    collection: CollectionPath,
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A source's name or folder; see `pliant info`.")],
) -> None:
    """Drop a source's vectors and labels. Its images are not touched."""
    say(f"Forgot {Collection.open(collection).forget(source):,} files.")


def show_report(report: IndexReport, collection: Collection, as_json: bool) -> None:
    for skip in report.skipped[:_SKIPS_SHOWN]:
        tell(f"Skipped {skip['path']}: {skip['reason']}.")
    if len(report.skipped) > _SKIPS_SHOWN:
        tell(f"Skipped {len(report.skipped) - _SKIPS_SHOWN:,} more; --json lists all.")
    noted: dict[str, list[str]] = {}
    for note in report.notes:
        noted.setdefault(note["note"], []).append(note["path"])
    for text, paths in noted.items():
        tell(f"{paths[0]}{f', like {len(paths) - 1:,} more,' * (len(paths) > 1)} {text}.")
    if report.labels:
        _warn_of_gaps(report.labels)
    if as_json:
        show_json(asdict(report))
        return
    counts = [f"{getattr(report, name):,} {name}" for name in ("added", "changed", "moved", "removed", "unchanged")]
    say(f"{', '.join(counts)}, {len(report.skipped):,} skipped. The collection holds {len(collection):,}.")
    if report.tiles_added or report.tiles_left_out:
        say(f"Tiles: {report.tiles_added:,} added, {report.tiles_left_out:,} left out for too few valid pixels.")
    if report.labels:
        say(f"Labelled {report.labels.labelled:,} by {listing(report.labels.factors)}.")


def _warn_of_gaps(labels: LabelReport) -> None:
    if rows := [f"row {row['row']} ({row['image']})" for row in labels.unmatched_rows]:
        tell(f"Rows that match no image: {len(rows):,}: {listing(rows, 5)}.")
    if labels.unlabelled_ids:
        tell(f"Images with no row: {len(labels.unlabelled_ids):,}: {listing(labels.unlabelled_ids, 5)}.")
