"""The list of commands, and the sections in which `pliant --help` shows them."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import pliant
from pliant._cli import (
    composing,
    demo,
    describe,
    faults,
    index,
    review,
    search,
    serve,
    study,
    vocabularies,
)
from pliant._cli.options import check_all_commands

_SECTIONS = {
    "Start": ("demo", "index", "serve"),
    "Search": ("search", "concepts", "remember"),
    "Label": ("review", "classify", "fit", "evaluate"),
    "Check a data set and hand it over": ("inspect", "suspects", "outliers", "duplicates", "leaks", "export-dataset"),
    "Look after a collection": ("info", "import", "export", "forget", "check"),
    "Models and studies": ("models", "study", "datasets", "download"),
}
_SUMMARY_LENGTH = 120  # characters; enough for the first sentence of any command's help


class _CommandsInSections(TyperGroup):
    """Lists the commands under headings. Typer does that itself only in the boxes of its rich help."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(len(name) for name in self.commands)
        for heading, names in _SECTIONS.items():
            rows = [(name.ljust(width), self.commands[name].get_short_help_str(_SUMMARY_LENGTH)) for name in names]
            with formatter.section(heading):
                formatter.write_dl(rows)


app = typer.Typer(cls=_CommandsInSections, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"pliant {pliant.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Find and label images by composing concepts."""


app.command()(demo.demo)
app.command()(index.index)
app.command()(search.search)
app.add_typer(review.app, name="review")
app.command()(serve.serve)
app.command()(vocabularies.concepts)
app.command()(vocabularies.remember)
app.command()(composing.fit)
app.command()(composing.classify)
app.command()(composing.evaluate)
app.command()(faults.inspect)
app.command()(faults.suspects)
app.command()(faults.outliers)
app.command()(faults.duplicates)
app.command()(faults.leaks)
app.command()(index.export_dataset)
app.add_typer(study.app, name="study")
app.command()(describe.info)
app.command("import")(index.import_vectors)
app.command()(index.export)
app.command()(index.forget)
app.command()(describe.check)
app.command()(describe.models)
app.command()(study.datasets)
app.command()(study.download)

check_all_commands(app)
