"""Searching for change in real pairs, beside the pixel difference: python -m benchmarks.real_change [--fit]

`--fit` fits the confidence to both sets, and writes it. Its figures are of each set under a fit to the other.
"""

import json
import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.common import show
from benchmarks.ground_sets import CHANGE_SETS, DATES, GroundSet, in_a_row, under
from pliant._search.change import search
from pliant._search.methods.base import TOP
from pliant._studies.statistics import calibration_error

RELEVANT_SHARE = 0.02  # of a tile's pixels, from which it has changed
SEARCHES = 400  # of each set, for the confidence
KEPT_SHARES = (0.4, 1)  # of the chosen scenes' tiles


def relevant_tiles(source: GroundSet) -> dict[str, bool]:
    later = [key for key in source.collection.ids if key.partition("#")[0] in source.masks]
    return {key: bool(np.mean(under(source.masks, key) > 0) >= RELEVANT_SHARE) for key in later}


def rankings(source: GroundSet) -> list[list[str]]:
    """Return, for each way to rank, the average precision over tiles, and over pixels that take their tile's score."""
    is_relevant = relevant_tiles(source)
    is_changed = in_a_row(source.masks) > 0

    def scores(**arguments: str) -> dict[str, float]:
        hits = source.collection.search(**DATES, **arguments, k=len(is_relevant), max_overlap=1)
        return dict(zip(hits.ids, hits.scores.tolist(), strict=True))

    differences = {scene: source.pixel_difference(scene) for scene in source.masks}
    ways = {
        "Chance": dict.fromkeys(is_relevant, 1.0),
        "Distance of the vectors": scores(method="arithmetic"),
        "Pixel difference": {key: float(under(differences, key).mean()) for key in is_relevant},
        "Pliant": scores(),
    }
    rows = []
    for way, own in ways.items():
        of_tiles = average_precision_score(list(is_relevant.values()), [own[key] for key in is_relevant])
        of_pixels = average_precision_score(is_changed, source.painted(own, np.float32))
        rows.append([source.name, way, f"{100 * of_tiles:.1f}", f"{100 * of_pixels:.1f}"])
    return rows


def confidence_trials(source: GroundSet) -> np.ndarray:
    """Return (m, 2) the feature and the success of searches, each among some random tiles of some random scenes."""
    rng = np.random.default_rng(0)
    is_relevant = relevant_tiles(source)
    hits = source.collection.search(**DATES, k=len(is_relevant), max_overlap=1)
    pairs, _ = hits.search.pairs.find(
        np.array([hits.search.state.cache.items[source.collection.ids.index(key)] for key in hits.ids])
    )
    relevant = np.array([is_relevant[key] for key in hits.ids])
    scene_of = np.array([key.partition("#")[0] for key in hits.ids])

    trials = []
    while len(trials) < SEARCHES:
        scenes = rng.choice(list(source.masks), rng.integers(1, len(source.masks) + 1), replace=False)
        top = np.flatnonzero(np.isin(scene_of, scenes) & (rng.random(len(pairs)) < rng.uniform(*KEPT_SHARES)))[:TOP]
        if len(top) == TOP:
            features = search.measure_features(hits.search.scorer, pairs[top], hits.scores[top])
            trials.append((features["amount"], relevant[top].sum() > TOP // 2))
    return np.array(trials)


def fit(trials: np.ndarray) -> LogisticRegression:
    return LogisticRegression(C=10).fit(trials[:, :1], trials[:, 1])


def main(arguments: list[str]) -> None:
    sources = list(map(GroundSet, CHANGE_SETS))
    trials = list(map(confidence_trials, sources))
    if "--fit" in arguments:
        model = fit(np.concatenate(trials))
        stored = json.loads(search.SHIPPED.read_bytes())
        slope, intercept = (round(float(number), 4) for number in (model.coef_[0, 0], model.intercept_[0]))
        stored[search.INSIDE] = {"intercept": intercept, "coefficients": {"amount": [0, slope]}}
        Path(str(search.SHIPPED)).write_text(json.dumps(stored, indent=1) + "\n")

    rows = []
    for source, own, other in zip(sources, trials, trials[::-1], strict=True):
        chances, right = fit(other).predict_proba(own[:, :1])[:, 1], own[:, 1]
        figures = (right.mean(), calibration_error(chances, right), roc_auc_score(right, chances))
        rows.append([source.name, len(own), *(f"{100 * figure:.1f}" for figure in figures)])
    show("The confidence of real change", ["Set", "Searches", "Succeeded", "Calibration error", "AUC"], rows)
    rows = [row for source in sources for row in rankings(source)]
    show("Real change, average precision", ["Set", "Way", "Tiles", "Pixels"], rows)


if __name__ == "__main__":
    main(sys.argv[1:])
