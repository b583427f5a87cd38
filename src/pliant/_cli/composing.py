"""`pliant fit`, `pliant classify` and `pliant evaluate`. Each imports SciPy only when it runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pliant._base.errors import PliantError
from pliant._base.text import count_of
from pliant._cli.console import (
    is_standard_output,
    progress_display,
    require_one_printer,
    save_csv,
    say,
    show_json,
    show_table,
    tell,
)
from pliant._cli.options import (
    AsJson,
    CollectionPath,
    ComposerPath,
    CsvPath,
    Factors,
    Labels,
    PromptSet,
    PromptTemplate,
    Resamples,
    RuntimeName,
    Seed,
    VocabularyPath,
    Writes,
)
from pliant._collection.collection import Collection
from pliant._output.tables import evaluation_rows, guess_rows

if TYPE_CHECKING:
    from pliant._store.composer_file import FittedComposer

SettingList = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A setting of Composer, such as shrinkage=0.3. Repeatable."),
]
Modality = Annotated[
    str,
    typer.Option(
        metavar="NAME", help="What to fit on: image, text (prompts alone), or both (images, with prompts as a prior)."
    ),
]

_METHODS = "joint, e, lde, gde, pe, plde, pde or prompts"
_CONSTANTS = {"true": True, "false": False, "none": None}


def fit(
    collection: CollectionPath,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Also save the composer to a file."), Writes()
    ] = None,
    remember: Annotated[
        bool, typer.Option(help="Keep the composer in the collection, in place of any earlier one.")
    ] = True,
    method: Annotated[str, typer.Option(metavar="NAME", help=f"The composition method: {_METHODS}.")] = "joint",
    labels: Labels = None,
    factor: Factors = None,
    split: Annotated[
        str, typer.Option(metavar="NAME", help="The split to fit on, or all. Labels with no split are all used.")
    ] = "train",
    modality: Modality = "image",
    template: PromptTemplate = None,
    prompts: PromptSet = "auto",
    setting: SettingList = None,
) -> None:
    """Fit a composer on labelled images, for edits and for labelling."""
    from pliant._estimator.fitting import Recipe
    from pliant._estimator.labelled import LabelledImages
    from pliant._store import composer_file

    if not (output or remember):
        raise PliantError("With --no-remember the composer would be lost. Give it a file (-o).")
    opened = Collection.open(collection)
    labelled = LabelledImages.of(opened, labels, factor, template)
    recipe = Recipe(modality, prompts, _parse_settings(setting))
    composer = recipe.fit(method, labelled, split)

    kept = []
    if output:
        composer_file.save(output, composer)
        kept.append(f"Saved {output}.")
    if remember:
        opened.remember(composer=composer)
        kept.append("The collection remembers it, for edits and labelling.")

    if recipe.ignores_images(method):
        source = "prompts"
    else:
        _, rows = labelled.part(split)
        source = count_of(len(rows), "image") + ("" if labelled.splits is None else f" (split {split})")
    _describe_fit(composer, source)
    say(" ".join(kept))


def classify(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="The images to label, or folders of them.")
    ] = None,
    composer: ComposerPath = None,
    vocabulary: VocabularyPath = None,
    collection: Annotated[
        Path | None,
        typer.Option(
            "--collection",
            "-c",
            metavar="DIR",
            help="A collection whose model and knowledge are used. With no files, its own images are labelled.",
        ),
    ] = None,
    k: Annotated[int, typer.Option("-k", metavar="N", help="How many combinations to show for each image.")] = 1,
    candidates: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE", help="A table of the combinations to choose from, with a column for each factor."
        ),
    ] = None,
    csv: CsvPath = None,
    runtime: RuntimeName = None,
    as_json: AsJson = False,
) -> None:
    """Label images by a composer or a vocabulary, even with combinations that had no example."""
    from pliant._estimator.classification import classify_images

    require_one_printer(as_json, csv)
    opened = None if collection is None else Collection.open(collection, runtime=runtime)
    with progress_display() as progress:
        result = classify_images(
            files or [],
            opened,
            composer_path=composer,
            vocabulary_path=vocabulary,
            candidates_path=candidates,
            top=k,
            runtime=runtime,
            progress=progress,
        )
    for skip in result.skipped:
        tell(f"Skipped {skip['path']}: {skip['reason']}.")

    header, rows = guess_rows(result.factors, result.images)
    if csv:
        save_csv(csv, header, rows)
    if as_json:
        show_json({"method": result.method, "images": result.images, "skipped": result.skipped})
    elif csv is None:
        show_table(header, rows)
    elif not is_standard_output(csv):
        say(f"Labelled {count_of(len(result.images), 'image')} in {csv}.")


def evaluate(
    collection: CollectionPath,
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"A method to fit on the training images: {_METHODS}. Repeatable."),
    ] = None,
    composer: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="A saved composer. Repeatable.")] = None,
    labels: Labels = None,
    factor: Factors = None,
    split: Annotated[str, typer.Option(metavar="NAME", help="The split to evaluate on.")] = "test",
    world: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="The candidates: closed or open. The default is both.")
    ] = None,
    k: Annotated[
        int, typer.Option("-k", metavar="N", help="An image is right if its combination is among this many best.")
    ] = 1,
    exact: Annotated[bool, typer.Option("--exact", help="Use the whole curve, not the customary 20 points.")] = False,
    modality: Modality = "image",
    template: PromptTemplate = None,
    prompts: PromptSet = "auto",
    setting: SettingList = None,
    resamples: Resamples = 1000,
    seed: Seed = 0,
    csv: CsvPath = None,
    as_json: AsJson = False,
) -> None:
    """Measure accuracy on seen and unseen combinations. Several methods or composers are compared with the first."""
    from pliant._estimator.comparison import Comparison
    from pliant._estimator.fitting import Recipe

    require_one_printer(as_json, csv)
    comparison = Comparison(split=split, worlds=world or [], top=k, exact=exact, resamples=resamples, seed=seed)
    records = comparison.run(
        Collection.open(collection),
        files=composer or [],
        methods=method or [],
        recipe=Recipe(modality, prompts, _parse_settings(setting)),
        labels=labels,
        factors=factor,
        template=template,
    )

    header, rows = evaluation_rows(records)
    if csv:
        save_csv(csv, header, rows)
    if as_json:
        show_json(records)
    elif not is_standard_output(csv):
        show_table([name.removeprefix("accuracy:") for name in header], rows, decimals=1)
        say()
        say(f"The figures are in percent, over {count_of(records[0]['images'], 'image')}.")
        if left_out := records[0]["left_out"]:
            say(f"Another {left_out:,} were left out, because they have a label that fitting never saw.")


def _describe_fit(composer: "FittedComposer", source: str) -> None:
    model = composer.model
    design = model.design
    sizes = [f"{len(words)} {factor}" for factor, words in zip(design.factors, design.primitives, strict=True)]
    seen = f"{len(model.seen):,} of {design.size:,} combinations"
    say(f"Fitted {model.settings.method} on {source}: {' × '.join(sizes)}, with images of {seen}.")
    if composer.parameters["temperature"] == "search":
        say(f"The validation images chose the temperature {model.settings.temperature}.")


def _parse_settings(assignments: list[str] | None) -> dict[str, Any]:
    """Return NAME=VALUE texts as a dictionary. A value is a number, true, false or none, or else stays text."""
    settings = {}
    for assignment in assignments or []:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise PliantError(f"--set takes NAME=VALUE, as in shrinkage=0.3, not {assignment!r}.")
        value: Any
        try:
            value = float(text)
        except ValueError:
            value = _CONSTANTS.get(text.lower(), text)
        settings[name.replace("-", "_")] = value
    return settings
