"""Searching for change in synthetic mosaics, beside two baselines: python -m benchmarks.change [--tuning | --fit]

`--tuning` scores the mosaics that are set aside for tuning. `--fit` fits the confidence to those, and writes it.
"""

import json
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import pliant
from benchmarks.change_sets import AFTER, BEFORE, SETS, Mosaic, Pool, cell_of
from benchmarks.common import show
from pliant._search.change import search
from pliant._search.methods.base import TOP
from pliant._studies.statistics import calibration_error

MOSAICS = 100  # of each data set, each with its own X and Y
SCENE_MOSAICS = 4  # of those, which are also written as GeoTIFFs and embedded
CONFIDENCE_MOSAICS = 120
WANTED_CELLS = (0, 3, 6, 10, 16)  # in turn, in the mosaics for the confidence
CHANGED_SHARES = (0, 0.05, 0.15, 0.4, 1)  # likewise, of the other changes

DATES = {"before": BEFORE, "after": AFTER}


def average_precision(hits: pliant.Hits, is_relevant: np.ndarray) -> float:
    """A relevant cell that is not among the hits counts as never found."""
    found = is_relevant[[cell_of(key) for key in hits.ids]]
    return float(np.sum(np.cumsum(found)[found] / (np.flatnonzero(found) + 1)) / is_relevant.sum())


def precisions(collection: pliant.Collection, mosaic: Mosaic) -> dict[str, float]:
    """Return each ranking's average precision: of "was X, is Y" for the first three, and of any change for the rest."""
    words = mosaic.words
    rankings = {
        "Pliant": (DATES | words, mosaic.is_wanted),
        "Later date alone": ({"plus": words["plus"], "dates": AFTER}, mosaic.is_wanted),
        "Arithmetic": (DATES | words | {"method": "arithmetic"}, mosaic.is_wanted),
        "No words": (DATES, mosaic.has_changed),
        "No words, plain distance": (DATES | {"method": "arithmetic"}, mosaic.has_changed),
    }
    return {
        name: average_precision(collection.search(**arguments, k=len(collection), max_overlap=1), is_relevant)
        for name, (arguments, is_relevant) in rankings.items()
    }


def report_rankings(pools: dict[str, Pool], *, for_tuning: bool) -> None:
    rows = []
    for grids, count in (("aligned", MOSAICS), ("two CRSs", 0 if for_tuning else SCENE_MOSAICS)):
        for name, pool in pools.items():
            results = []
            for seed in range(count):
                mosaic = Mosaic.draw(pool, seed, for_tuning=for_tuning)
                build = mosaic.from_vectors if grids == "aligned" else mosaic.from_scenes
                with tempfile.TemporaryDirectory() as work:
                    results.append(precisions(build(Path(work)), mosaic))
            if results:
                header = ["Set", "Grids", "Mosaics", *results[0]]
                means = [f"{100 * np.mean([result[ranking] for result in results]):.1f}" for ranking in results[0]]
                rows.append([name, grids, count, *means])
    show("Change in synthetic mosaics: mAP", header, rows)


def confidence_trials(pool: Pool, *, for_tuning: bool) -> Iterator[tuple[str, pliant.Hits, bool]]:
    """Yield searches with words and without, in mosaics of much change and of little, and whether each succeeded."""
    for seed in range(CONFIDENCE_MOSAICS):
        wanted = WANTED_CELLS[seed % len(WANTED_CELLS)]
        share = CHANGED_SHARES[seed // len(WANTED_CELLS) % len(CHANGED_SHARES)]
        mosaic = Mosaic.draw(pool, seed, for_tuning=for_tuning, wanted=wanted, other_changes=share)
        with tempfile.TemporaryDirectory() as work:
            collection = mosaic.from_vectors(Path(work))
            for kind, words, is_relevant in (
                (search.WITH_WORDS, mosaic.words, mosaic.is_wanted),
                (search.WITHOUT_WORDS, {}, mosaic.has_changed),
            ):
                hits = collection.search(**DATES, **words, k=TOP)
                yield kind, hits, bool(is_relevant[[cell_of(key) for key in hits.ids]].sum() > TOP // 2)


def report_confidence(pools: dict[str, Pool], *, for_tuning: bool) -> None:
    rows = []
    for name, pool in pools.items():
        trials = defaultdict(list)
        for kind, hits, succeeded in confidence_trials(pool, for_tuning=for_tuning):
            trials[kind].append((hits.confidence, succeeded))
        for kind, outcomes in trials.items():
            chances, right = np.transpose(outcomes)
            figures = (right.mean(), calibration_error(chances, right), roc_auc_score(right, chances))
            rows.append([name, kind, len(right), *(f"{100 * figure:.1f}" for figure in figures)])
    show("The confidence of change", ["Set", "Query", "Searches", "Succeeded", "Calibration error", "AUC"], rows)


def fit_confidence(pools: dict[str, Pool]) -> None:
    trials = defaultdict(list)
    for pool in pools.values():
        for kind, hits, succeeded in confidence_trials(pool, for_tuning=True):
            trials[kind].append((hits.search.features(), succeeded))

    stored = json.loads(search.SHIPPED.read_bytes())
    for kind, outcomes in trials.items():
        names = list(outcomes[0][0])
        values = np.array([[features[name] for name in names] for features, _ in outcomes])
        means, deviations = values.mean(axis=0), values.std(axis=0)
        model = LogisticRegression().fit((values - means) / deviations, [succeeded for _, succeeded in outcomes])
        coefficients = np.column_stack([means, model.coef_[0] / deviations]).round(4).tolist()
        stored[kind] = {
            "intercept": round(model.intercept_[0], 4),
            "coefficients": dict(zip(names, coefficients, strict=True)),
        }
    Path(str(search.SHIPPED)).write_text(json.dumps(stored, indent=1) + "\n")


def main(arguments: list[str]) -> None:
    pools = {name: Pool.of(name) for name in SETS}
    if "--fit" in arguments:
        fit_confidence(pools)
        return
    report_confidence(pools, for_tuning="--tuning" in arguments)
    report_rankings(pools, for_tuning="--tuning" in arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
