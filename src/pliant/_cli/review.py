"""`pliant review` and its commands."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pliant._base.errors import PliantError, listing
from pliant._cli.console import is_standard_output, save_csv, say, show_json, show_table, tell
from pliant._cli.options import AsJson, CollectionPath, CsvPath, RuntimeName, SheetPath, Writes
from pliant._cli.query import search_arguments, with_search_options
from pliant._collection.collection import Collection
from pliant._io.layers import with_layer
from pliant._output.contact_sheet import MAX_HITS
from pliant._output.sheets import question_rows, write_question_sheet
from pliant._review.export import REVIEW_LAYER, is_report
from pliant._review.result import describe_estimate, summary_tables
from pliant._review.review import Proposal, Review
from pliant._search.request import OPTIONS

app = typer.Typer(help="Label everything, or find all of something, with measured accuracy.", rich_markup_mode=None)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The review's name.")]
Count = Annotated[int, typer.Option("-n", metavar="N", help="How many images.")]
Dates = Annotated[
    str | None, typer.Option("--dates", metavar="DATES", help="Only the images of a year, month, day or range.")
]


@app.command()
@with_search_options([option for option in OPTIONS.values() if not option.only_cuts])
def start(
    collection: CollectionPath, name: Name, runtime: RuntimeName = None, as_json: AsJson = False, **options: Any
) -> None:
    """Start a review: of yes or no to a query, or of a word for each factor of a vocabulary."""
    opened = Collection.open(collection, runtime=runtime)
    review = opened.review(name, **search_arguments(opened, options))
    _show_summary(review.summary(), as_json)
    tell("Teach it with 'pliant review next', and measure it with 'pliant review audit'.")


@app.command("next")
def next_images(
    collection: CollectionPath, name: Name, n: Count = 20, csv: CsvPath = None, sheet: SheetPath = None
) -> None:
    """Write the images whose answers would teach most, as a table to fill in and a contact sheet."""
    review = _open_for_questions(collection, name, n, sheet)
    _write_questions(review, review.propose(n), csv, sheet, with_proposals=True)


@app.command()
def audit(
    collection: CollectionPath,
    name: Name,
    n: Count = 100,
    csv: CsvPath = None,
    sheet: SheetPath = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="The seed of the draw. By default it is random.")
    ] = None,
) -> None:
    """Write images drawn at random, as `next` does. Their answers give the estimate, so no proposal is shown."""
    review = _open_for_questions(collection, name, n, sheet)
    _write_questions(review, review.proposals(review.audit(n, seed=seed)), csv, sheet, with_proposals=False)


@app.command()
def answer(
    collection: CollectionPath,
    name: Name,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A table from `next` or `audit`, filled in.")],
    as_json: AsJson = False,
) -> None:
    """Store the answers in a table. A cell may also say ok (as proposed), none or skip, or stay empty."""
    review = Collection.open(collection).review(name)
    tell(f"Stored the answers for {review.answer(table).images:,} images.")
    _show_summary(review.summary(), as_json)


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
    review.add_words({factor: words})
    say(review.question.describe())


@app.command("list")
def list_reviews(collection: CollectionPath, as_json: AsJson = False) -> None:
    """List a collection's reviews."""
    records = Collection.open(collection).browser.reviews()
    if as_json:
        show_json(records)
    elif records:
        show_table(
            ["name", "answered", "question"], [[one["name"], one["answered"], one["question"]] for one in records]
        )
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
    output: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="A .csv, .parquet, .geojson or .gpkg file, FILE.gpkg#LAYER, or .html."),
        Writes(lambda path: [path if is_report(path) else with_layer(path, REVIEW_LAYER)]),
    ],
    only_yes: Annotated[bool, typer.Option("--only-yes", help="Write only the images that are yes.")] = False,
    merge: Annotated[
        bool, typer.Option("--merge", help="Write neighbouring tiles of one class as one polygon, with its area.")
    ] = False,
    dates: Dates = None,
) -> None:
    """Write the result for every image, with its probability and who decided it; or a report to hand over."""
    Collection.open(collection).review(name).export(output, only_yes=only_yes, merge=merge, dates=dates)
    say(f"Wrote {output}.")


@app.command()
def delete(
    collection: CollectionPath,
    name: Name,
    force: Annotated[bool, typer.Option("--force", help="Delete it even though it has answers.")] = False,
) -> None:
    """Delete a review with its answers. The labels that it has set stay."""
    opened = Collection.open(collection)
    review = opened.review(name)
    answered = {one["name"]: one["answered"] for one in opened.browser.reviews()}.get(review.name)
    if answered and not force:
        raise PliantError(
            f"The review {review.name!r} has answers for {answered:,} images. To delete them, add --force."
        )
    review.delete()
    say(f"Deleted the review {review.name!r}.")


def _open_for_questions(collection: Path, name: str, count: int, sheet: Path | None) -> Review:
    """Open a review, and refuse a sheet that cannot hold the images before any is drawn."""
    if sheet and count > MAX_HITS:
        raise PliantError(f"A contact sheet holds up to {MAX_HITS} images. Ask for fewer at a time (-n).")
    return Collection.open(collection).review(name)


def _write_questions(
    review: Review,
    proposals: list[Proposal],
    csv: Path | None,
    sheet: Path | None,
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
        (summary["audited"], "in the audit"),
        (summary["skipped"], "skipped"),
        (len(summary["awaiting_audit"]), "awaiting the audit"),
    ):
        progress += f"; {count:,} {what}" if count else ""
    say(f"{progress}.")

    predicted = summary["predicted"] if summary["vocabulary"] else {"answer": summary["predicted"]}
    for factor, counts in predicted.items():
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
