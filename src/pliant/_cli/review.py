"""`pliant review` and its commands."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from pliant._base.errors import PliantError, listing
from pliant._base.text import count_of
from pliant._cli.console import is_standard_output, save_csv, say, show_json, show_table, tell
from pliant._cli.options import AsJson, CollectionPath, CsvPath, RuntimeName, SheetPath, Writes
from pliant._cli.query import search_arguments, with_search_options
from pliant._collection.collection import Collection
from pliant._io.layers import with_layer
from pliant._output.contact_sheet import MAX_HITS
from pliant._output.sheets import NO_LAYER, QUESTIONS_LAYER, question_layer, question_rows, write_question_sheet
from pliant._review.export import REVIEW_LAYER
from pliant._review.proposals import CORRECTION_COLUMNS, Proposal, Selection
from pliant._review.rasters import is_raster
from pliant._review.report import is_report
from pliant._review.review import Review
from pliant._review.teaching import load_review
from pliant._review.wording import describe_estimate, summary_tables
from pliant._search.request import OPTIONS
from pliant._store.cells import CELL, ITEM

app = typer.Typer(help="Label everything, or find all of something, with measured accuracy.", rich_markup_mode=None)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The review's name.")]
Count = Annotated[int, typer.Option("-n", metavar="N", help="How many images.")]
Dates = Annotated[
    str | None, typer.Option("--dates", metavar="DATES", help="Only the images of a year, month, day or range.")
]
OnlyYes = Annotated[bool, typer.Option("--only-yes", help="Write only the images that are yes.")]

LayerPath = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="For cells or objects, also write the table as a .gpkg or .geojson layer."),
    Writes(lambda path: [with_layer(path, QUESTIONS_LAYER)]),
]

_RESULT_HELP = "A .csv, .parquet, .geojson or .gpkg file, FILE.gpkg#LAYER, .html, or for cells .tif."
_WRITES_RESULT = Writes(lambda path: [path if is_report(path) or is_raster(path) else with_layer(path, REVIEW_LAYER)])


@app.command()
@with_search_options([option for option in OPTIONS.values() if not option.only_cuts])
def start(
    collection: CollectionPath,
    name: Name,
    unit: Annotated[
        str | None,
        typer.Option("--unit", metavar="UNIT", help="What is answered: item (an image or a tile), cell or object."),
    ] = None,
    taught: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Start from a saved review, which brings its question.")
    ] = None,
    runtime: RuntimeName = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Start a review: of yes or no to a query, or of a word for each factor of a vocabulary."""
    opened = Collection.open(collection, runtime=runtime)
    review = opened.review(name, unit=unit, taught=taught, **search_arguments(opened, options))
    _show_summary(review.progress(), as_json)
    tell("Teach it with 'pliant review next', and measure it with 'pliant review audit'.")


@app.command("next")
def next_images(
    collection: CollectionPath,
    name: Name,
    n: Count = 20,
    csv: CsvPath = None,
    sheet: SheetPath = None,
    layer: LayerPath = None,
) -> None:
    """Write the images whose answers would teach most, as a table to fill in and a contact sheet."""
    review = _open_for_questions(collection, name, n, sheet, layer)
    _write_questions(review, review.propose(n), csv, sheet, layer, with_proposals=True)


@app.command()
def audit(
    collection: CollectionPath,
    name: Name,
    n: Count = 100,
    csv: CsvPath = None,
    sheet: SheetPath = None,
    layer: LayerPath = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="The seed of the draw. By default it is random.")
    ] = None,
) -> None:
    """Write images drawn at random, as `next` does. Their answers give the estimate, so no proposal is shown."""
    review = _open_for_questions(collection, name, n, sheet, layer)
    _write_questions(review, review.proposals(review.audit(n, seed=seed)), csv, sheet, layer, with_proposals=False)


@app.command()
def answer(
    collection: CollectionPath,
    name: Name,
    table: Annotated[
        Path, typer.Argument(metavar="TABLE", help="A table from `next` or `audit`, filled in; a GIS layer; or boxes.")
    ],
    category: Annotated[
        str | None, typer.Option(metavar="NAME", help="The class of the boxes, if the review's words do not name it.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Store the answers in a table. A cell may also say ok (as proposed), none or skip, or stay empty."""
    review = Collection.open(collection).review(name)
    batch = review.answer(table, category=category)
    units = "cells" if review.question.unit == CELL else "images"
    tell(f"Stored the answers for {batch.images:,} {units}." if batch.images else "The table has no new answer.")
    if batch.passed_over:
        tell(f"Its answers for {batch.passed_over:,} {units} were stored before and changed since. The changes stay.")
    _show_summary(review.progress(), as_json)


@app.command()
def answers(
    collection: CollectionPath,
    name: Name,
    results: Annotated[
        bool, typer.Option("--results", help="List the results instead, from the least sure on.")
    ] = False,
    only: Annotated[
        str | None, typer.Option(metavar="WORD", help="Only the images with yes, no, a word, or FACTOR=WORD.")
    ] = None,
    dates: Dates = None,
    n: Count = 100,
    csv: CsvPath = None,
    sheet: SheetPath = None,
) -> None:
    """Write the answers so far, from the latest on, as `next` writes its proposals. Fill in those that you change."""
    review = _open_for_questions(collection, name, n, sheet)
    factor, _, word = (only or "").partition("=") if "=" in (only or "") else ("", "", only)
    proposals, total = review.browse(Selection(not results, factor, word, dates), 0, n)
    tell(f"These are {len(proposals):,} of {total:,}.")
    if proposals:
        _write_questions(review, proposals, csv, sheet, None, with_proposals=True)


@app.command()
def corrections(collection: CollectionPath, name: Name, csv: CsvPath = None) -> None:
    """List the labels that a review's answers have changed."""
    rows = [list(record.values()) for record in Collection.open(collection).review(name).corrections()]
    if csv is None:
        show_table(CORRECTION_COLUMNS, rows)
    else:
        save_csv(csv, CORRECTION_COLUMNS, rows)


@app.command()
def undo(collection: CollectionPath, name: Name) -> None:
    """Take back the answers that were stored last."""
    ids = Collection.open(collection).review(name).undo()
    say(f"Took back the answers for {listing(ids, 3)}." if ids else "There is no answer to take back.")


@app.command("add-words")
def add_words(
    collection: CollectionPath,
    name: Name,
    factor: Annotated[str, typer.Argument(metavar="FACTOR", help="A factor of the review, or a new one.")],
    words: Annotated[list[str], typer.Argument(metavar="WORD...", help="The words to add to it.")],
) -> None:
    """Add words to a review's vocabulary."""
    review = Collection.open(collection).review(name)
    review.add_words({factor: _split_at_commas(words)})
    say(review.question.describe())


@app.command("remove-words")
def remove_words(
    collection: CollectionPath,
    name: Name,
    factor: Annotated[str, typer.Argument(metavar="FACTOR", help="A factor of the review.")],
    words: Annotated[list[str], typer.Argument(metavar="WORD...", help="The words to remove from it.")],
) -> None:
    """Remove words from a review's vocabulary. The images that were answered with them are asked about again."""
    review = Collection.open(collection).review(name)
    review.remove_words({factor: _split_at_commas(words)})
    say(review.question.describe())


@app.command("list")
def list_reviews(
    collection: CollectionPath,
    deleted: Annotated[bool, typer.Option("--deleted", help="List those that can be restored instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """List a collection's reviews."""
    records = Collection.open(collection).browser.reviews(deleted=deleted)
    if as_json:
        show_json(records)
    elif records:
        show_table(
            ["name", "answered", "question"], [[one["name"], one["answered"], one["question"]] for one in records]
        )
    elif deleted:
        tell("No review has been deleted.")
    else:
        tell("The collection has no review. Start one with 'pliant review start'.")


@app.command()
def show(collection: CollectionPath, name: Name, dates: Dates = None, as_json: AsJson = False) -> None:
    """Show a review's progress and its estimate."""
    _show_summary(Collection.open(collection).review(name).summary(dates=dates), as_json)


@app.command()
def export(
    collection: CollectionPath,
    name: Name,
    output: Annotated[Path, typer.Argument(metavar="FILE", help=_RESULT_HELP), _WRITES_RESULT],
    only_yes: OnlyYes = False,
    merge: Annotated[
        bool, typer.Option("--merge", help="Write neighbouring tiles of one class as one polygon, with its area.")
    ] = False,
    dates: Dates = None,
) -> None:
    """Write the result for every image, with its probability and who decided it; or a report to hand over."""
    Collection.open(collection).review(name).export(output, only_yes=only_yes, merge=merge, dates=dates)
    if output.exists() or not is_raster(output):  # else the export has named its several rasters
        say(f"Wrote {output}.")


@app.command()
def prepare(
    collection: CollectionPath,
    name: Name,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Compute on the Ray cluster at this address. With local, one is started."),
    ] = None,
) -> None:
    """Compute the features of all of a review's cells or objects now, and not when its result is first needed."""
    Collection.open(collection).review(name).prepare(ray=ray)
    say("All features are computed.")


@app.command()
def adopt(
    collection: CollectionPath,
    name: Name,
    undo: Annotated[bool, typer.Option("--undo", help="Take those labels away again.")] = False,
) -> None:
    """Make the result the labels of the images that have none, marked as the model's."""
    count = Collection.open(collection).review(name).adopt(undo=undo)
    say("Took the adopted labels away." if undo else f"This review's result has labelled {count_of(count, 'image')}.")


@app.command()
def save(
    collection: CollectionPath,
    name: Name,
    output: Annotated[Path, typer.Argument(metavar="FILE", help="The file to write, such as tanks.review."), Writes()],
) -> None:
    """Write a review's question and all that it was taught, for `start --taught` and `label`."""
    Collection.open(collection).review(name).save(output)
    say(f"Wrote {output}.")


@app.command()
def label(
    saved: Annotated[Path, typer.Argument(metavar="SAVED", help="A file from `save`.")],
    images: Annotated[list[Path], typer.Argument(metavar="IMAGES...", help="Folders or files.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help=_RESULT_HELP), _WRITES_RESULT],
    only_yes: OnlyYes = False,
    tile: Annotated[
        str | None, typer.Option(metavar="SIZE", help="The size of a scene's tiles. Use the one that was taught.")
    ] = None,
    model: Annotated[
        str | None, typer.Option("--model", metavar="MODEL", help="Where the review's model is, if it has moved.")
    ] = None,
    runtime: RuntimeName = None,
) -> None:
    """Label new files with a saved review, and keep no collection of them. The result has no estimate."""
    taught = load_review(saved)
    if "before" in taught.question.get("query", {}):
        raise PliantError("This review is of change. Index both dates, and use 'pliant review start --taught'.")
    with TemporaryDirectory() as folder:
        opened = Collection.create(folder, model or taught.card.name, runtime=runtime, fast=taught.card.fast)
        opened.workspace.require_model(taught.card)
        for skipped in opened.index(*images, tile=tile).skipped:
            tell(f"Skipped {skipped['path']}: {skipped['reason']}")
        opened.review(taught.name, taught=taught).export(output, only_yes=only_yes)
        say(f"Wrote {output}, for {count_of(len(opened), 'image')}. Nobody has checked them, so there is no estimate.")


@app.command()
def restore(
    collection: CollectionPath,
    name: Name,
    new_name: Annotated[str | None, typer.Option("--as", metavar="NAME", help="Another name to give it.")] = None,
) -> None:
    """Bring back a deleted review, with its answers and its audit."""
    say(f"Restored the review {Collection.open(collection).restore_review(name, new_name).name!r}.")


@app.command()
def delete(
    collection: CollectionPath,
    name: Name,
    force: Annotated[bool, typer.Option("--force", help="Delete it even though it has answers.")] = False,
) -> None:
    """Delete a review with its answers. The labels that it has set stay, and `restore` brings it back."""
    opened = Collection.open(collection)
    review = opened.review(name)
    answered = {one["name"]: one["answered"] for one in opened.browser.reviews()}.get(review.name)
    if answered and not force:
        raise PliantError(
            f"The review {review.name!r} has answers for {count_of(answered, 'image')}. To delete them, add --force."
        )
    review.delete()
    say(f"Deleted the review {review.name!r}. 'pliant review restore' brings it back.")


def _split_at_commas(words: list[str]) -> list[str]:
    return [part for word in words for part in word.split(",") if part.strip()]


def _open_for_questions(
    collection: Path, name: str, count: int, sheet: Path | None, layer: Path | None = None
) -> Review:
    """Open a review, and refuse a sheet or a layer that cannot hold the images before any is drawn."""
    if sheet and count > MAX_HITS:
        raise PliantError(f"A contact sheet holds up to {MAX_HITS} images. Ask for fewer at a time (-n).")
    opened = Collection.open(collection)
    review = opened.review(name)
    if layer and (review.question.unit == ITEM or not opened.info()["scenes"]):
        raise PliantError(NO_LAYER)
    return review


def _write_questions(
    review: Review,
    proposals: list[Proposal],
    csv: Path | None,
    sheet: Path | None,
    layer: Path | None,
    *,
    with_proposals: bool,
) -> None:
    if not proposals:
        tell("No image is left to ask about.")
        return
    question = review.question
    header, rows = question_rows(review.name, question, proposals, with_proposals=with_proposals)
    if sheet:
        write_question_sheet(
            sheet, f"{review.name}    ({question.describe()})", proposals, with_proposals=with_proposals
        )
        tell(f"Drew {sheet}.")
    if layer:
        question_layer(question, header, rows, proposals).write(layer)
        tell(f"Wrote {layer}. Fill it in, and give it to 'pliant review answer'.")
    if csv is None:
        show_table(header, rows)
        return
    save_csv(csv, header, rows)
    if not is_standard_output(csv):
        tell(f"Wrote {csv}. Fill in its empty columns, and give it to 'pliant review answer'.")


def _show_summary(summary: dict[str, Any], as_json: bool) -> None:
    if as_json:
        show_json(summary)
        return
    say(f"{summary['name']} ({summary['question']})")
    progress = f"Answered {summary['answered']:,} of {summary['total']:,} {summary['unit']}"
    for count, what in (
        (summary["partly_answered"], "of them only in some factors"),
        (summary["audited"], "in the audit"),
        (summary["skipped"], "skipped"),
        (len(summary["awaiting_audit"]), "awaiting the audit"),
    ):
        progress += f"; {count:,} {what}" if count else ""
    say(f"{progress}.")

    predicted = summary["predicted"] if summary["vocabulary"] else {"answer": summary["predicted"]}
    if summary["predicted"] is None:
        say("The result and any estimate take longer. 'pliant review show' computes them.")
        return
    if summary["counts_objects"]:
        say("Marked {objects:,} objects, in {images:,} {unit}.".format(**summary["predicted"], unit=summary["unit"]))
    for factor, counts in () if summary["counts_objects"] else predicted.items():
        commonest = sorted(counts.items(), key=lambda pair: -pair[1])
        say(f"Predicted {factor}: {listing(f'{word} {count:,}' for word, count in commonest if count)}.")
    if phrases := describe_estimate(summary["estimate"]):
        say("Estimates, with 95% intervals:")
        for phrase in phrases:
            say(f"  {phrase}")
    for caption, header, rows in summary_tables(summary):
        say("")
        say(f"{caption}:")
        show_table(header, rows)
    for note in summary["notes"]:
        say(note)
