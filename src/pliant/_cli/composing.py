"""`pliant fit`, `pliant classify` and `pliant evaluate`. Their imports wait, so that other commands start fast."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pliant._base.errors import PliantError
from pliant._cli.console import progress_display, require_one_printer, save_csv, say, show_json, show_table, tell
from pliant._cli.options import (
    AsJson,
    CollectionPath,
    ComposerPath,
    Factors,
    Labels,
    PromptSet,
    PromptTemplate,
    Resamples,
    RuntimeName,
    Seed,
)
from pliant._collection.facade import Collection
from pliant._output.tables import Cell

SettingList = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A setting of Composer, such as shrinkage=0.3. Repeatable."),
]
Modality = Annotated[
    str,
    typer.Option(
        metavar="NAME", help="Fit on: image, text (prompts alone), or both (images, with prompts as a prior)."
    ),
]
CsvPath = Annotated[Path | None, typer.Option(metavar="FILE", help="Write CSV; - prints it.")]
_METHODS = "joint, e, lde, gde, pe, plde, pde or prompts"


def fit(
    collection: CollectionPath,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Also save it to a file.")
    ] = None,
    remember: Annotated[bool, typer.Option(help="Keep it in the collection, in place of any earlier one.")] = True,
    method: Annotated[str, typer.Option(metavar="NAME", help=f"One of {_METHODS}.")] = "joint",
    labels: Labels = None,
    factor: Factors = None,
    split: Annotated[
        str, typer.Option(metavar="NAME", help="The images to use, if the labels have a split; or all.")
    ] = "train",
    modality: Modality = "image",
    template: PromptTemplate = None,
    prompts: PromptSet = "auto",
    setting: SettingList = None,
) -> None:
    """Learn the factors of labelled images, as a composer for edits and labelling."""
    from pliant._estimator.labelled import LabelledImages
    from pliant._estimator.workflows import fit_labelled

    if not (output or remember):
        raise PliantError("With --no-remember the composer would be lost. Give it a file (-o).")
    labelled = LabelledImages.of(Collection.open(collection), labels, factor, template)
    composer = fit_labelled(labelled, method, _settings(setting), modality, prompts, split)
    if output:
        composer.save(output)
    if remember:
        labelled.collection.remember(composer=composer)
    design = composer._fitted.design
    shape = " × ".join(f"{len(names)} {name}" for name, names in zip(design.factors, design.primitives, strict=True))
    which = "" if labelled.splits is None else f" (split {split})"
    source = (
        "prompts" if modality == "text" or method == "prompts" else f"{len(labelled.part(split)[1]):,} images{which}"
    )
    seen = f"{len(composer.combinations_):,} of {design.size:,} combinations"
    say(f"Fitted {method} on {source}: {shape}, with images of {seen}.")
    if composer.temperature == "search":
        say(f"The validation images chose the temperature {composer.temperature_}.")
    say(
        " ".join(
            [f"Saved {output}."] * bool(output) + ["The collection remembers it, for edits and labelling."] * remember
        )
    )


def classify(
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", help="Images, or folders of them.")] = None,
    composer: ComposerPath = None,
    collection: Annotated[
        Path | None,
        typer.Option(
            "--collection", "-c", metavar="DIR", help="Label this collection's images; with files, use its model."
        ),
    ] = None,
    k: Annotated[int, typer.Option("-k", metavar="N", help="The best combinations to show for each image.")] = 1,
    candidates: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="The combinations to choose from, a column for each factor.")
    ] = None,
    csv: CsvPath = None,
    runtime: RuntimeName = None,
    as_json: AsJson = False,
) -> None:
    """Label images with combinations, including those that had no example."""
    from pliant._estimator.estimator import Composer
    from pliant._estimator.workflows import classify_images

    require_one_printer(as_json, csv)
    opened = None if collection is None else Collection.open(collection, runtime=runtime)
    if composer:
        model = Composer.load(composer)
    elif opened is not None and (saved := opened._remembered("composer")):
        model = Composer._restored(saved)
    else:
        raise PliantError("There is no composer. Give one (--composer), or a collection that 'pliant fit' has seen.")
    with progress_display() as progress:
        results, skipped = classify_images(model, files or [], opened, k, candidates, runtime, progress)
    for skip in skipped:
        tell(f"Skipped {skip['path']}: {skip['reason']}.")
    own = ("image", "rank", "score", "seen")
    header = [*own[:2], *(f"label:{name}" if name in own else name for name in model.factors_), *own[2:]]
    rows: list[list[Cell]] = [
        [result["id"], rank, *guess["labels"].values(), round(guess["score"], 6), "yes" if guess["seen"] else "no"]
        for result in results
        for rank, guess in enumerate(result["top"], 1)
    ]
    if csv:
        save_csv(csv, header, rows)
    if as_json:
        show_json({"method": model.method, "images": results, "skipped": skipped})
    elif csv is None:
        show_table(header, rows)
    elif str(csv) != "-":
        say(f"Labelled {len(results):,} images in {csv}.")


def evaluate(
    collection: CollectionPath,
    method: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help=f"Fit on the training images: {_METHODS}. Repeatable.")
    ] = None,
    composer: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="A saved composer. Repeatable.")] = None,
    labels: Labels = None,
    factor: Factors = None,
    split: Annotated[str, typer.Option(metavar="NAME", help="The images to evaluate on.")] = "test",
    world: Annotated[list[str] | None, typer.Option(metavar="NAME", help="closed or open; both unless told.")] = None,
    k: Annotated[int, typer.Option("-k", metavar="N", help="Count an image as right within this many best.")] = 1,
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
    """Measure seen and unseen accuracy. Several methods or composers are compared with the first."""
    from pliant._estimator.estimator import Composer
    from pliant._estimator.labelled import LabelledImages
    from pliant._estimator.workflows import compare, fit_labelled

    require_one_printer(as_json, csv)
    composers = {str(path): Composer.load(path) for path in composer or []}
    factors = factor or next((loaded.factors_ for loaded in composers.values()), None)
    labelled = LabelledImages.of(Collection.open(collection), labels, factors, template)
    if not composers:
        labelled = labelled.with_splits(seed)
    elif method and labelled.splits is None:
        raise PliantError("Comparing a saved composer with a method fitted now needs labels with a split column.")
    for name in method or ([] if composers else ["joint"]):
        composers[name] = fit_labelled(labelled, name, _settings(setting), modality, prompts, "train")
    records = compare(composers, labelled, split, world or [], top=k, exact=exact, resamples=resamples, seed=seed)
    header = ["method", "world", *records[0]["figures"], *["auc 95%"] * bool(resamples)]
    header += [f"auc − {records[0]['method']}"] * any("difference" in record for record in records)
    rows = [_evaluation_row(record, len(header)) for record in records]
    if csv:
        save_csv(csv, header, rows)
    if as_json:
        show_json(records)
    elif str(csv) != "-":
        show_table([name.removeprefix("accuracy:") for name in header], rows, decimals=1)
        say()
        say(
            f"Percent of {records[0]['images']:,} images; {records[0]['left_out']:,} left out for an unknown primitive."
        )


def _evaluation_row(record: dict[str, Any], width: int) -> list[Cell]:
    row: list[Cell] = [record["method"], record["world"], *record["figures"].values()]
    if record["intervals"]:
        row.append("{:.1f} to {:.1f}".format(*record["intervals"]["auc"]))
    if "difference" in record:
        row.append("{:.1f} ({:.1f} to {:.1f})".format(*record["difference"]["auc"]))
    return row + [None] * (width - len(row))


def _settings(pairs: list[str] | None) -> dict[str, Any]:
    words: dict[str, Any] = {"true": True, "false": False, "none": None}
    settings = {}
    for pair in pairs or []:
        name, equals, text = pair.partition("=")
        if not equals:
            raise PliantError(f"--set takes NAME=VALUE, as in shrinkage=0.3, not {pair!r}.")
        try:
            settings[name.replace("-", "_")] = float(text)
        except ValueError:
            settings[name.replace("-", "_")] = words.get(text.lower(), text)
    return settings
