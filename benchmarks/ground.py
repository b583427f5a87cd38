"""Reviews of cells and of objects on real ground, when the true labels answer, beside the plainest baselines."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, jaccard_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pliant
from benchmarks.common import show
from benchmarks.ground_sets import (
    CHANGE_SETS,
    COVER_SETS,
    DATES,
    OBJECT_SETS,
    SLACK,
    GroundSet,
    centres,
    in_a_row,
    under,
)
from pliant._learn.lexicon import otsu_cut

ROUNDS = 10
CHANGE_ANSWERS, COVER_ANSWERS = 100, 200  # cells
OBJECT_ANSWERS, OBJECT_ROUNDS = 10, 5  # images
FIRST_SCREEN = 10  # images


def teach(review: pliant.Review, answer: Callable[[str], Any], count: int, rounds: int = ROUNDS) -> None:
    for _ in range(rounds):
        review.answer({key: answer(key) for key in review.next(count // rounds)})


def measure_change(source: GroundSet) -> list[float]:
    """Return the F1 over pixels of the pixel difference at Otsu's cut, and of a review before and after its answers."""
    review = source.collection.review("change", **DATES, unit="cell")
    untaught = review.predict()
    teach(review, source.answer, CHANGE_ANSWERS)

    differences = {scene: source.pixel_difference(scene) for scene in source.masks}
    means = np.array([under(differences, cell).mean() for cell in untaught])
    baseline = dict(zip(untaught, means - means.mean() > otsu_cut(means - means.mean())[0], strict=True))
    is_changed = in_a_row(source.masks) > 0
    return [f1_score(is_changed, source.painted(own, bool)) for own in (baseline, untaught, review.predict())]


def measure_cover(source: GroundSet) -> list[list[float]]:
    """Return the accuracy and the mIoU over labelled pixels: of colour alone, and before and after the answers."""
    classes = source.about["classes"]
    review = source.collection.review("cover", vocabulary={"cover": classes}, unit="cell")
    untaught = review.predict()
    teach(review, source.answer, COVER_ANSWERS)

    def numbers(answers: dict[str, Any]) -> dict[str, int]:
        return {cell: [None, *classes].index(answer["cover"]) for cell, answer in answers.items()}

    # The baseline is a logistic regression on each cell's mean and deviation of colour, with as many random answers.
    pixels = {scene: source.pixels("images", scene.removesuffix(".tif")) for scene in source.masks}
    cells = list(untaught)
    colours = np.array(
        [[*own.mean(axis=(0, 1)), *own.std(axis=(0, 1))] for own in (under(pixels, one) for one in cells)]
    )
    asked = np.random.default_rng(0).choice(len(cells), COVER_ANSWERS, replace=False)
    answers = numbers({cells[row]: source.answer(cells[row]) for row in asked})
    probe = make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)).fit(
        colours[asked], list(answers.values())
    )

    truth = in_a_row(source.masks)
    figures = []
    for own in (dict(zip(cells, probe.predict(colours), strict=True)), numbers(untaught), numbers(review.predict())):
        true, said = truth[truth > 0], source.painted(own)[truth > 0]
        figures.append([np.mean(true == said), jaccard_score(true, said, labels=np.unique(true), average="macro")])
    return figures


def object_f1(points: dict[str, Any], boxes: dict[str, np.ndarray]) -> float:
    """A point is right if it lies on an object of its own."""
    right = total = 0
    for key, own in points.items():
        places = np.reshape(own, (-1, 1, 2))
        is_on = np.all((places >= boxes[key][:, :2] - SLACK) & (places <= boxes[key][:, 2:] + SLACK), axis=-1)
        right += is_on[linear_sum_assignment(is_on, maximize=True)].sum()
        total += sum(is_on.shape)
    return 2 * right / max(total, 1)


def measure_objects(source: GroundSet, thing: str) -> list[float]:
    """Return the F1 of the first guesses, on the first screen and on all images; and that on the rest once taught."""
    boxes = source.boxes(thing)
    review = source.collection.review(thing, plus=thing, unit="object")
    guesses = review.predict()
    untaught = [object_f1({key: guesses[key] for key in keys}, boxes) for keys in (review.next(FIRST_SCREEN), guesses)]
    teach(review, lambda key: centres(boxes[key]), OBJECT_ANSWERS, OBJECT_ROUNDS)
    answered = review.answers
    return [*untaught, object_f1({key: own for key, own in review.predict().items() if key not in answered}, boxes)]


def percents(figures: list[float]) -> list[str]:
    return [f"{100 * figure:.1f}" for figure in figures]


def main() -> None:
    rows = [[name, *percents(measure_change(GroundSet(name)))] for name in CHANGE_SETS]
    show("Change, F1 over pixels", ["Set", "Pixel difference", "Untaught", f"{CHANGE_ANSWERS} cells"], rows)

    rows = [[name, *(", ".join(percents(own)) for own in measure_cover(GroundSet(name)))] for name in COVER_SETS]
    show("Cover, accuracy and mIoU", ["Set", "Colour alone", "Untaught", f"{COVER_ANSWERS} cells"], rows)

    rows = []
    for source in map(GroundSet, OBJECT_SETS):
        rows += [[source.name, thing, *percents(measure_objects(source, thing))] for thing in source.things]
    show("Objects, F1", ["Set", "Thing", "Untaught, first screen", "Untaught", f"{OBJECT_ANSWERS} images"], rows)


if __name__ == "__main__":
    main()
