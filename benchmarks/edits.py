"""The quality of composition, edits and confidence on the test sets, against their targets."""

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
from pliant._estimator.labelled import LabelledImages
from pliant._search.concepts import lexicon, word_list
from pliant._search.concepts.vocabulary import stem
from pliant._search.confidence.calibration import Calibration
from pliant._studies.arithmetic import prediction
from pliant._studies.arithmetic.run import Protocol, Run, rates
from pliant._studies.composition.bench import Bench
from pliant._studies.composition.few_images import shot_rows
from pliant._studies.edits.confidence import fit_methods, outcomes
from pliant._studies.edits.study import edit_study
from pliant._studies.statistics import calibration_error

TARGETS = {
    "Apparel closed-world AUC": 58,
    "Apparel open-world AUC": 48,
    "Apparel mAP, composer": 60,
    "Apparel mAP, vocabulary": 52,
    "Apparel mAP, lexicon": 35,
    "Aerial mAP, vocabulary": 60,
    "Aerial mAP, lexicon": 45,
    "ucm failure AUC, arithmetic": 0.86,
    "eurosat failure AUC, arithmetic": 0.76,
}


def measure(work: Path) -> tuple[dict[str, float], list[dict]]:
    development, aerial = sets.development(work), sets.aerial()
    apparel = development[0]
    shots = shot_rows(Bench(LabelledImages.of(apparel), "apparel", apparel.model, "auto", 0))
    best = next(row for row in shots if (row["images"], row["method"]) == ("all", "joint"))
    figures = {f"Apparel {world}-world AUC": best[f"{world} auc"] for world in ("closed", "open")}
    for name, collection, queries in (("Apparel", apparel, [data("apparel/edits.csv")]), ("Aerial", aerial, [])):
        figures |= {f"{name} mAP, {method}": value for method, value in _maps(collection, queries).items()}
        with _without_words_of(collection):
            figures[f"{name} mAP, lexicon without the set's words"] = _maps(collection, queries)["lexicon"]
    both = zip(development, sets.development_probes(development, work), strict=True)
    seen = [o for c, probes in both for o in outcomes(LabelledImages.of(c), c.path.stem, ["val"], 400, 0, probes)]
    for collection in development[1:3]:  # calibrated without that data set's images, in mosaics too
        name = collection.path.stem
        others = [o for o in seen if o.dataset not in (name, "town-mosaics" if name == "ucm" else "eurosat-mosaics")]
        (work / "held-out").write_bytes(Calibration(collection._card(), fit_methods(others)).to_bytes())
        collection.remember(calibration=work / "held-out")
        run = Run(LabelledImages.of(collection), data(name) / "probes.csv", (name, ""), Protocol(samples=None))
        for row in prediction.confidence([run]).blocks[1].rows:
            figures[f"{name} success, {row['method']}"] = 100 * rates(run.trials(row["method"])).mean()
            figures[f"{name} failure AUC, {row['method']}"] = row["auc of confidence"]
            figures[f"{name} calibration error, {row['method']}"] = row["calibration error"]
    fits, tried = (
        fit_methods([o for o in seen if o.dataset != "ucm"]),
        outcomes(LabelledImages.of(aerial), "", [], 400, 0),
    )
    for method in ("arithmetic", "lexicon", "vocabulary", "composer"):
        said, worked = np.transpose(
            [(fits[method][0](o.signs) * fits[method][1](o.signs), o.worked) for o in tried if o.method == method]
        )
        figures[f"Aerial calibration error, {method}"] = calibration_error(said, worked)
    return figures, shots


def _maps(collection: pliant.Collection, queries: list[Path]) -> dict[str, float]:
    rows = edit_study([collection], queries, resamples=0).tables()["edits"]
    return {row["method"]: row["mAP"] for row in rows if row["factor changed"] == "any"}


@contextmanager
def _without_words_of(collection: pliant.Collection) -> Iterator[None]:
    """Takes each word of the built-in list that shares a word with a label out of it, as if the data were foreign."""
    own = {stem(part) for values in collection.info()["labels"].values() for label in values for part in label.split()}
    fewer = [
        replace(kind, words=tuple(word for word in kind.words if not own & {*map(stem, word.split())}))
        for kind in word_list.kinds()
    ]
    with mock.patch.object(lexicon, "kinds", lambda: fewer):
        yield


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        found, curve = measure(Path(folder))
    show("Quality", ["Measure", "Result", "Target"], [[k, f"{v:.3g}", TARGETS.get(k, "")] for k, v in found.items()])
    header = ["images", "method", "closed auc", "open auc", "calibration error"]
    show(
        "Few images",
        header,
        [[f"{v:.3g}" if isinstance(v := row.get(h, ""), float) else v for h in header] for row in curve],
    )
