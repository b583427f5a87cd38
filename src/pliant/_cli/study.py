"""`pliant study`. Its imports wait, so that other commands start fast."""

from pathlib import Path
from typing import Annotated

import typer

from pliant._cli.console import say
from pliant._cli.options import Factors, PromptSet, PromptTemplate, Resamples, Seed
from pliant._collection import Collection
from pliant._output.report import Report, report_paths, write_report

app = typer.Typer(help="Run a paper's experiments on your data and models.", rich_markup_mode=None)

Collections = Annotated[
    list[Path], typer.Option("--collection", "-c", metavar="DIR", help="A data set under one model. Repeatable.")
]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The report. JSON and CSV go beside it.")]


@app.command()
def composition(
    collection: Collections,
    output: Output = Path("composition.html"),
    labels: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="TABLE_OR_DIR", help="A table or a benchmark's folder: one for all collections, or one each."
        ),
    ] = None,
    factor: Factors = None,
    template: PromptTemplate = None,
    prompts: PromptSet = "auto",
    sweeps: Annotated[bool, typer.Option(help="Sweep PDE's settings, which takes most of the time.")] = True,
    best_of: Annotated[
        int, typer.Option(metavar="N", min=1, max=1000, help="Settings to try on the validation images.")
    ] = 22,
    wordnet: Annotated[
        Path | None, typer.Option(metavar="DIR", help="WordNet's data, if not in a usual place.")
    ] = None,
    resamples: Resamples = 1000,
    seed: Seed = 0,
) -> None:
    """Every table and figure of the ideal-words (PDE) paper."""
    from pliant._studies.composition.study import composition_study

    report_paths(output)
    report = composition_study(
        [Collection.open(path) for path in collection],
        labels or [],
        factors=factor,
        template=template,
        prompts=prompts,
        best_of=best_of,
        with_sweeps=sweeps,
        resamples=resamples,
        wordnet=wordnet,
        seed=seed,
    )
    _deliver(report, output)


def _deliver(report: Report, output: Path) -> None:
    write_report(report, output)
    say("Wrote {}, with {} and {}/.".format(output, *report_paths(output)))
