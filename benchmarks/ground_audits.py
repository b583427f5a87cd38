"""How often the intervals of cells and of objects hold on real ground, and how wide they are.

Each review is taught as in `ground`, and its audit is then simulated. The bad model is the taught one with its
predictions shuffled, so it is as sure as before and knows nothing.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import pliant
from benchmarks import ground
from benchmarks.common import show
from benchmarks.ground_sets import CHANGE_SETS, COVER_SETS, DATES, OBJECT_SETS, GroundSet, centres
from pliant._review import estimates
from pliant._review.audit import design_of, furthest_behind
from pliant._review.counts import Tallies, object_figures
from pliant._review.model import Predictions

RUNS = 500
CELL_DRAWS, IMAGE_DRAWS = 200, 30
CELLS = 20_000  # of a set, at random, which makes a run quick


class Case(NamedTuple):
    """A review's predictions for its m unanswered units, their true classes (m,), and those of the answered ones."""

    question: Any
    predictions: Predictions
    truth: np.ndarray
    answered: np.ndarray


def case_of(review: pliant.Review, true_class: Callable[[str], int]) -> Case:
    with review._result() as result:  # noqa: SLF001
        whole, ids = result.predictions, result.ids
    is_open = whole.answered[0] < 0
    rows = np.random.default_rng(0).permutation(np.flatnonzero(is_open))[:CELLS]
    arrays = (whole.blind, whole.blind_chances, whole.answered, whole.is_labelled)
    truth = np.array([true_class(ids[row]) for row in rows])
    return Case(
        review.question, Predictions(rows, *(array[:, rows] for array in arrays)), truth, whole.answered[0, ~is_open]
    )


def shuffled(case: Case) -> Case:
    return case._replace(truth=np.random.default_rng(0).permutation(case.truth))


def samples(case: Case, count: int, rng: np.random.Generator) -> Iterator[estimates.Sample]:
    strata, shares = design_of(case.question, case.predictions, count)
    members = [np.flatnonzero(strata == stratum) for stratum in range(len(shares))]
    draws = np.zeros(len(shares), np.int64)
    for _ in range(count):
        draws[furthest_behind(shares * (draws < list(map(len, members))), draws)] += 1
    for _ in range(RUNS):
        is_sampled = np.zeros(len(strata), bool)
        for own, drawn in zip(members, draws, strict=True):
            is_sampled[rng.choice(own, drawn, replace=False)] = True
        yield estimates.Sample(strata, len(shares) + 1, ~is_sampled, is_sampled, np.zeros_like(is_sampled), is_sampled)


def audit_cells(case: Case) -> list[float]:
    """Return how often the count of the worst class is held, and the width over Wilson's of a simple sample."""
    rng = np.random.default_rng(0)
    question, size = case.question, len(case.truth)
    counts = np.bincount(case.truth)
    names = (
        {1: "count"}
        if question.is_yes_or_no
        else {
            number: f"count:cover={word}" for number, word in enumerate(question.vocabulary["cover"]) if counts[number]
        }
    )
    outcomes = []
    for sample in samples(case, CELL_DRAWS, rng):
        answered = np.where(sample.is_sampled, case.truth, -1).astype(np.int16)[None]
        figures = estimates.estimate(question, sample, [sample], replace(case.predictions, answered=answered), None)
        simple = rng.choice(case.truth, CELL_DRAWS, replace=False)
        outcomes.append([])
        for number, name in names.items():
            _, low, high = figures[name]
            plain = stats.binomtest(int(np.sum(simple == number)), CELL_DRAWS).proportion_ci(method="wilson")
            outcomes[-1].append((low <= counts[number] <= high, high - low, size * (plain.high - plain.low)))
    holds, widths, plain_widths = np.mean(outcomes, axis=0).T
    return [holds.min(), widths.sum() / plain_widths.sum()]


def audit_objects(case: Case) -> list[float]:
    """Return how often the count is held, the width over Student's of a simple sample, and how often that holds."""
    rng = np.random.default_rng(0)
    size, total = len(case.truth), case.truth.sum()
    found = np.concatenate([case.predictions.blind[0], case.answered])
    truth = np.concatenate([case.truth, case.answered])
    taught = np.ones(len(case.answered), bool)
    outcomes = []
    for drawn in samples(case, IMAGE_DRAWS, rng):
        masks = [
            np.concatenate([mask, ~taught])
            for mask in (drawn.is_open, drawn.is_sampled, drawn.is_gap, drawn.is_held_out)
        ]
        strata = np.concatenate([drawn.strata, taught * (drawn.stratum_count - 1)])
        sample = estimates.Sample(strata, drawn.stratum_count, *masks)
        clicked = truth * ~sample.is_open
        _, low, high = object_figures(sample, Tallies(found, clicked, np.minimum(found, clicked)))["count"]

        simple = rng.choice(case.truth, IMAGE_DRAWS, replace=False)
        half = stats.t.ppf(0.975, IMAGE_DRAWS - 1) * size * stats.sem(simple) * np.sqrt(1 - IMAGE_DRAWS / size)
        outcomes.append((low <= truth.sum() <= high, high - low, 2 * half, abs(size * simple.mean() - total) <= half))
    holds, width, plain_width, plain_holds = np.mean(outcomes, axis=0)
    return [holds, width / plain_width, plain_holds]


def cases_of_cells() -> Iterator[tuple[str, Case]]:
    for source in map(GroundSet, CHANGE_SETS):
        review = source.collection.review("change", **DATES, unit="cell")
        ground.teach(review, source.answer, ground.CHANGE_ANSWERS)
        yield source.name, case_of(review, lambda key, source=source: int(source.answer(key)))
    for source in map(GroundSet, COVER_SETS):
        words = [*source.about["classes"], None]
        review = source.collection.review("cover", vocabulary={"cover": words[:-1]}, unit="cell")
        ground.teach(review, source.answer, ground.COVER_ANSWERS)
        yield source.name, case_of(review, lambda key, own=source, words=words: words.index(own.answer(key)["cover"]))


def cases_of_objects() -> Iterator[tuple[str, Case]]:
    for source in map(GroundSet, OBJECT_SETS):
        for thing in source.about["things"]:
            boxes = source.boxes(thing)
            review = source.collection.review(thing, plus=thing, unit="object")
            ground.teach(
                review, lambda key, boxes=boxes: centres(boxes[key]), ground.OBJECT_ANSWERS, ground.OBJECT_ROUNDS
            )
            yield thing, case_of(review, lambda key, boxes=boxes: len(boxes[key]))


def table_rows(cases: Iterator[tuple[str, Case]], audit: Callable[[Case], list[float]]) -> list[list[str]]:
    rows = []
    for name, case in cases:
        for model, own in (("taught", case), ("bad", shuffled(case))):
            holds, width, *plain = audit(own)
            rows.append([name, model, f"{100 * holds:.1f}", f"{width:.2f}", *(f"{100 * one:.1f}" for one in plain)])
    return rows


def main() -> None:
    header = ["Review", "Model", "Holds, %", "Width ÷ a simple sample's"]
    show(
        f"{RUNS} audits of {CELL_DRAWS} cells; the class that is held least",
        header,
        table_rows(cases_of_cells(), audit_cells),
    )
    rows = table_rows(cases_of_objects(), audit_objects)
    show(f"{RUNS} audits of {IMAGE_DRAWS} images", [*header, "The simple sample's holds, %"], rows)


if __name__ == "__main__":
    main()
