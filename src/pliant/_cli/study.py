"""`pliant study`. Its imports wait, so that other commands start fast."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from pliant._base.errors import PliantError
from pliant._base.files import writing
from pliant._cli.console import say
from pliant._cli.options import Factors, PromptSet, PromptTemplate, Resamples, Seed
from pliant._collection.facade import Collection
from pliant._output.report import Report, report_paths, write_report
from pliant._search.query import ALPHA, positive

app = typer.Typer(help="Run a paper's experiments on your data and models.", rich_markup_mode=None)

Collections = Annotated[
    list[Path], typer.Option("--collection", "-c", metavar="DIR", help="A data set under one model. Repeatable.")
]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The report. JSON and CSV go beside it.")]
LabelSets = Annotated[
    list[Path] | None,
    typer.Option(metavar="TABLE_OR_DIR", help="A table or a benchmark's folder: one for all collections, or one each."),
]
Splits = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="The images to search: all but train unless told; or all. Repeatable."),
]
Alpha = Annotated[float, typer.Option(metavar="NUMBER", help="How strongly the words move the example.")]


@app.command()
def arithmetic(
    collection: Collections,
    probes: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="TABLE_OR_NAME",
            help="Probes: one table for all collections, or one each. Known data sets have their own.",
        ),
    ] = None,
    output: Output = Path("arithmetic.html"),
    labels: LabelSets = None,
    factor: Annotated[str, typer.Option(metavar="NAME", help="The label that holds the classes.")] = "class",
    alpha: Alpha = ALPHA,
    samples: Annotated[str, typer.Option(metavar="N", help="Images to try for each probe, or all.")] = "50",
    k: Annotated[int, typer.Option("-k", metavar="N", min=1, max=100, help="The neighbours that vote.")] = 10,
    engine: Annotated[str, typer.Option(metavar="NAME", help="numpy or faiss; the answers are the same.")] = "numpy",
    semantic: Annotated[
        float | None, typer.Option(metavar="COSINE", min=-1, max=1, help="Above this, two class names are related.")
    ] = None,
    visual: Annotated[
        float | None, typer.Option(metavar="COSINE", min=-1, max=1, help="Above this, two classes look alike.")
    ] = None,
    cell: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MODEL=small,general", help="A model's capacity (small, large) and domain (general, specialised)."
        ),
    ] = None,
    tirg: Annotated[bool, typer.Option(help="Train and test the learned baseline.")] = True,
    resamples: Resamples = 1000,
    seed: Seed = 0,
) -> None:
    """Every table and figure of the paper on when embedding arithmetic fails."""
    from pliant._studies.arithmetic.run import Protocol
    from pliant._studies.arithmetic.study import arithmetic_study

    report_paths(output)
    if samples != "all" and not (samples.isdecimal() and int(samples)):
        raise PliantError(f"--samples takes a number from 1 up, or all, not {samples!r}.")
    count = None if samples == "all" else int(samples)
    report = arithmetic_study(
        [Collection.open(path) for path in collection],
        probes or [],
        labels or [],
        factor=factor,
        protocol=Protocol(positive(alpha, "alpha", or_zero=True), count, k, engine, resamples, seed),
        semantic=semantic,
        visual=visual,
        cells=cell or [],
        with_tirg=tirg,
    )
    _deliver(report, output)


@app.command()
def edits(
    collection: Collections,
    queries: Annotated[
        list[Path] | None,
        typer.Option(metavar="TABLE", help="Columns image, factor, subtract, add. Drawn at random unless given."),
    ] = None,
    output: Output = Path("edits.html"),
    labels: LabelSets = None,
    factor: Factors = None,
    split: Splits = None,
    count: Annotated[int, typer.Option(metavar="N", min=1, max=100_000, help="Queries to draw.")] = 600,
    alpha: Alpha = ALPHA,
    template: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A prompt such as 'a photo of {}'.")
    ] = None,
    resamples: Resamples = 1000,
    seed: Seed = 0,
) -> None:
    """Measure how well each search method changes one factor and keeps the others."""
    from pliant._studies.edits.study import edit_study

    report_paths(output)
    report = edit_study(
        [Collection.open(path) for path in collection],
        queries or [],
        labels or [],
        factors=factor,
        splits=split or [],
        count=count,
        alpha=positive(alpha, "alpha", or_zero=True),
        templates=template,
        resamples=resamples,
        seed=seed,
    )
    _deliver(report, output)


@app.command()
def confidence(
    collection: Collections,
    output: Output = Path("confidence.html"),
    labels: LabelSets = None,
    factor: Factors = None,
    probes: Annotated[
        list[Path] | None,
        typer.Option(metavar="TABLE_OR_NAME", help="Edits in free words to try too: one table for all, or one each."),
    ] = None,
    split: Splits = None,
    count: Annotated[int, typer.Option(metavar="N", min=30, max=100_000, help="Edits for each collection.")] = 400,
    seed: Seed = 0,
) -> None:
    """Calibrate the confidence of edits for your model, from labelled collections."""
    from pliant._studies.edits.confidence import confidence_study

    report_paths(output)
    opened = [Collection.open(path) for path in collection]
    report, calibration = confidence_study(
        opened, labels or [], probes or [], factors=factor, splits=split or [], count=count, seed=seed
    )
    _deliver(report, output)
    with writing(target := output.with_suffix(".calibration")) as file:
        file.write(calibration.to_bytes())
    say(f"Wrote {target}. To use it: pliant remember -c DIR --calibration {shlex.quote(str(target))}")


@app.command()
def composition(
    collection: Collections,
    output: Output = Path("composition.html"),
    labels: LabelSets = None,
    factor: Factors = None,
    template: PromptTemplate = None,
    prompts: PromptSet = "auto",
    sweeps: Annotated[
        bool, typer.Option(help="Sweep PDE's settings and joint's images, which takes most of the time.")
    ] = True,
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
