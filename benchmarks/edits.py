"""The quality of composition, edits and confidence on the test sets."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np

import pliant
from benchmarks import sets
from benchmarks.common import data, show
from pliant._collection.facade import core_of
from pliant._estimator.labelled import LabelledImages
from pliant._search.concepts import lexicon, word_list
from pliant._search.concepts.spelling import stem
from pliant._search.confidence.calibration import Calibration
from pliant._studies.arithmetic import prediction
from pliant._studies.arithmetic.run import Protocol, Run, success_rates
from pliant._studies.composition.bench import Bench
from pliant._studies.composition.few_images import shot_rows
from pliant._studies.edits.calibrating import fit_methods
from pliant._studies.edits.outcomes import Outcome, collect_outcomes
from pliant._studies.edits.study import edit_study
from pliant._studies.statistics import calibration_error

Figures = dict[str, float]

EDITS_FOR_CALIBRATION = 400  # on each data set
MOSAICS_OF = {"ucm": "town-mosaics", "eurosat": "eurosat-mosaics"}  # the development sets made of a data set's images


def measure(work: Path) -> tuple[Figures, list[dict]]:
    """Return the figures by name, and the rows of the composer's curve over the number of training images."""
    development = sets.development(work)
    by_name = {collection.path.stem: collection for collection in development}
    apparel = by_name["apparel"]
    aerial = sets.aerial()

    curve = shot_rows(Bench(LabelledImages.of(apparel), "apparel", apparel.model, "auto", 0))
    with_all_images = next(row for row in curve if row["images"] == "all" and row["method"] == "joint")
    figures = {f"Apparel {world}-world AUC": with_all_images[f"{world} auc"] for world in ("closed", "open")}
    figures.update(_edit_figures("Apparel", apparel, [data("apparel/edits.csv")]))
    figures.update(_edit_figures("Aerial", aerial, []))

    outcomes = []
    for collection, probes in zip(development, sets.development_probes(development, work), strict=True):
        labelled = LabelledImages.of(collection)
        outcomes += collect_outcomes(labelled, collection.path.stem, ["val"], EDITS_FOR_CALIBRATION, 0, probes)
    for name in MOSAICS_OF:
        figures.update(_probe_figures(by_name[name], outcomes, work))
    figures.update(_aerial_calibration_figures(aerial, outcomes))
    return figures, curve


def _edit_figures(name: str, collection: pliant.Collection, queries: list[Path]) -> Figures:
    figures = {f"{name} mAP, {method}": value for method, value in _mean_precisions(collection, queries).items()}
    with _without_words_of(collection):
        figures[f"{name} mAP, lexicon without the set's words"] = _mean_precisions(collection, queries)["lexicon"]
    return figures


def _mean_precisions(collection: pliant.Collection, queries: list[Path]) -> Figures:
    rows = edit_study([collection], queries, resamples=0).tables()["edits"]
    return {row["method"]: row["mAP"] for row in rows if row["factor changed"] == "any"}


def _probe_figures(collection: pliant.Collection, outcomes: list[Outcome], work: Path) -> Figures:
    """Run a data set's probes, under a calibration that has seen none of its images, not even in mosaics."""
    name = collection.path.stem
    others = [outcome for outcome in outcomes if outcome.dataset not in (name, MOSAICS_OF[name])]
    file = work / "held-out.calibration"
    file.write_bytes(Calibration(core_of(collection).card(), fit_methods(others)).to_bytes())
    collection.remember(calibration=file)

    run = Run(LabelledImages.of(collection), data(name) / "probes.csv", (name, ""), Protocol(samples=None))
    figures = {}
    for row in prediction.confidence([run]).blocks[1].rows:
        method = row["method"]
        figures[f"{name} success, {method}"] = 100 * success_rates(run.trials(method)).mean()
        figures[f"{name} failure AUC, {method}"] = row["auc of confidence"]
        figures[f"{name} calibration error, {method}"] = row["calibration error"]
    return figures


def _aerial_calibration_figures(aerial: pliant.Collection, outcomes: list[Outcome]) -> Figures:
    """Measure the calibration on the aerial mosaics, after fitting it without UC Merced, which they are made of."""
    calibrations = fit_methods([outcome for outcome in outcomes if outcome.dataset != "ucm"])
    tried = collect_outcomes(LabelledImages.of(aerial), "aerial", [], EDITS_FOR_CALIBRATION, 0)
    figures = {}
    for method in ("arithmetic", "lexicon", "vocabulary", "composer"):
        chosen = [outcome for outcome in tried if outcome.method == method]
        confidence = np.array([calibrations[method].confidence(outcome.features) for outcome in chosen])
        worked = np.array([outcome.worked for outcome in chosen], float)
        figures[f"Aerial calibration error, {method}"] = calibration_error(confidence, worked)
    return figures


@contextmanager
def _without_words_of(collection: pliant.Collection) -> Iterator[None]:
    """Take every entry that shares a word with a label out of the built-in list, as if the data were foreign."""
    labels = [label for counts in collection.info()["labels"].values() for label in counts]
    label_stems = {stem(word) for label in labels for word in label.split()}

    def is_foreign(entry: str) -> bool:
        return label_stems.isdisjoint(stem(word) for word in entry.split())

    reduced = [replace(one, words=tuple(filter(is_foreign, one.words))) for one in word_list.categories()]
    with mock.patch.object(lexicon, "categories", lambda: reduced):
        yield


def _formatted(value: object) -> object:
    return f"{value:.3g}" if isinstance(value, float) else value


def main() -> None:
    with tempfile.TemporaryDirectory() as work:
        figures, curve = measure(Path(work))
    show("Quality", ["Measure", "Result"], [[name, f"{value:.3g}"] for name, value in figures.items()])
    header = ["images", "method", "closed auc", "open auc", "calibration error"]
    show("Few images", header, [[_formatted(row.get(column, "")) for column in header] for row in curve])


if __name__ == "__main__":
    main()
