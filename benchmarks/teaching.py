"""A review that was taught on one half of a set, in a collection of the other half, before any answer there."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import f1_score

import pliant
from benchmarks.common import show
from benchmarks.review_sets import FACTOR_SETS, TAG_SETS, LabelledSet, teach

SEEDS = (10, 11, 12)
ANSWERS = 50
COLUMNS = ("Its own half", "The other half", "Likewise, with both in one collection", "Likewise, untaught")


def score(predictions: Mapping[str, Any], truth: Mapping[str, Any]) -> float:
    """Return the F1 of yes or no, or else the share of images with every factor right, in percent."""
    predicted, true = list(predictions.values()), [truth[key] for key in predictions]
    if isinstance(true[0], bool):
        return 100 * f1_score(true, predicted, zero_division=1)
    return 100 * float(np.mean([one == other for one, other in zip(predicted, true, strict=True)]))


def measure(collections: list[pliant.Collection], truth: dict[str, Any], **question: Any) -> list[float]:
    """Return the figures of `COLUMNS` for one question, in collections of one half, of the other, and of both.

    With the same answers in a collection of both halves, nothing is carried over, so that shows what carrying loses.
    """
    home, away, both = collections
    name = f"question {len(home.reviews)}"
    review = home.review(name, **question)
    teach(review, truth, 0, ANSWERS)
    saved = home.path.with_suffix(".review")
    review.save(saved)

    taught = away.review(name, taught=saved).predict()
    together = both.review(name, **question)
    together.answer(review.answers)
    in_one = {key: value for key, value in together.predict().items() if key in taught}
    untaught = away.review(f"{name}, untaught", **question).predict()
    return [score(predictions, truth) for predictions in (review.predict(), taught, in_one, untaught)]


def measure_set(name: str, seed: int, folder: Path) -> list[list[float]]:
    source = LabelledSet.of_suite(name, seed)  # in random order
    rows = list(range(len(source.ids)))
    parts = [source.only(rows[0::2]), source.only(rows[1::2]), source]
    collections = [part.collection(folder / f"{name} {seed} {number}") for number, part in enumerate(parts)]
    if name in FACTOR_SETS:
        return [measure(collections, source.truth(), vocabulary=source.vocabulary)]
    return [measure(collections, source.truth(tag), plus=tag) for tag in source.tags]


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name in (*FACTOR_SETS, *TAG_SETS):
            means = np.mean([figures for seed in SEEDS for figures in measure_set(name, seed, Path(folder))], axis=0)
            rows.append([name, *(f"{mean:.1f}" for mean in means)])
    show(f"After {ANSWERS} answers: images with every factor right, or the mean F1 of tags, %", ["Set", *COLUMNS], rows)


if __name__ == "__main__":
    main()
