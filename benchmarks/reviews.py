"""How fast a review learns when the true labels answer, beside zero-shot and a logistic probe."""

import tempfile
import warnings
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import pliant
from benchmarks.common import show
from benchmarks.review_sets import FACTOR_SETS, TAG_SETS, LabelledSet, rounds, teach
from pliant._base.vectors import Floats, Ints

SEEDS = (10, 11, 12)  # the settings were chosen with others
FACTOR_STEPS = (0, 25, 50, 100, 200)
TAG_STEPS = (0, 20, 50)
FEW_TYPES = ["jeans", "shirts", "tshirts"]

_TAG_WAYS = ("Pliant", "Probe", "Pliant, one review of all tags")
_PROBE_STRENGTH = 100  # scikit-learn's C, for unit vectors


def review_curve(review: pliant.Review, truth: dict[str, Any], steps: tuple[int, ...]) -> list[list[Any]]:
    """Return a review's predictions, in the order of `truth`, after each number of answers."""
    curve = []
    for start, stop in pairwise((0, *steps)):
        teach(review, truth, start, stop)
        predictions = review.predict()
        curve.append([predictions[key] for key in truth])
    return curve


def probe_curve(vectors: Floats, truth: Ints, zero_shot: list[Floats], steps: tuple[int, ...], *, is_tag: bool) -> Ints:
    """Return the classes (steps, factors, n) from a logistic probe for each factor, with margin sampling.

    `truth` is (factors, n), and `zero_shot` has each factor's cosines (n, classes). They stand in for a probe until
    the answers hold two classes. For a tag, the first questions are its best and its worst images.
    """
    answered: list[int] = []

    def probabilities(factor: int) -> Floats:
        if len(set(truth[factor, answered])) < 2:
            return zero_shot[factor]
        probe = LogisticRegression(C=_PROBE_STRENGTH, class_weight="balanced" if is_tag else None, max_iter=300)
        probe.fit(vectors[answered], truth[factor, answered])
        table = np.zeros_like(zero_shot[factor])
        table[:, probe.classes_] = probe.predict_proba(vectors)
        return table

    curve = []
    for start, stop in pairwise((0, *steps)):
        for count in rounds(start, stop):
            tables = [np.sort(probabilities(factor), axis=1) for factor in range(len(truth))]
            order = np.argsort(np.sum([table[:, -1] - table[:, -2] for table in tables], axis=0))
            if is_tag and len(set(truth[0, answered])) < 2:
                best_first = np.argsort(-zero_shot[0][:, 1])
                order = np.column_stack([best_first, best_first[::-1]]).ravel()
            answered += order[~np.isin(order, answered)][:count].tolist()
        classes = np.array([probabilities(factor).argmax(axis=1) for factor in range(len(truth))])
        classes[:, answered] = truth[:, answered]
        curve.append(classes)
    return np.array(curve)


def measure_factors(source: LabelledSet, collection: pliant.Collection) -> Floats:
    """Return the percent of images with every factor right, as (Pliant, zero-shot, probe) × steps."""
    vocabulary = source.vocabulary
    curve = review_curve(collection.review("all", vocabulary=vocabulary), source.truth(), FACTOR_STEPS)
    pliant_figures = [np.mean([own == true for own, true in zip(step, source.labels, strict=True)]) for step in curve]

    truth = np.array([[words.index(row[factor]) for row in source.labels] for factor, words in vocabulary.items()])
    cosines = [source.vectors @ collection.embed_texts(words).T for words in vocabulary.values()]
    probe = np.all(probe_curve(source.vectors, truth, cosines, FACTOR_STEPS, is_tag=False) == truth, axis=1).mean(
        axis=1
    )
    return 100 * np.array([pliant_figures, np.full(len(probe), probe[0]), probe])


def measure_tag(source: LabelledSet, collection: pliant.Collection, tag: str) -> Floats:
    """Return the F1 in percent, as (Pliant, probe) × steps."""
    truth = source.truth(tag)
    classes = np.array(list(truth.values()), np.int64)
    cosines = source.vectors @ collection.embed_texts(tag)[0]
    zero_shot = np.column_stack([np.full(len(cosines), cosines.mean() + cosines.std()), cosines])
    probe = probe_curve(source.vectors, classes[None], [zero_shot], TAG_STEPS, is_tag=True)[:, 0]
    curve = review_curve(collection.review(tag, plus=tag), truth, TAG_STEPS)
    return 100 * np.array([[f1_score(classes, step) for step in steps] for steps in (curve, probe)])


def measure_all_tags(source: LabelledSet, collection: pliant.Collection) -> Floats:
    """Return the mean F1 over the tags in percent at each step, of one review that asks about them all."""
    truth = {key: {"tags": row["tags"].split("|") if row["tags"] else []} for key, row in source.truth().items()}
    curve = review_curve(collection.review("all tags", vocabulary={"tags": source.tags}), truth, TAG_STEPS)

    def as_table(answers: Any) -> list[list[bool]]:
        return [[tag in answer["tags"] for tag in source.tags] for answer in answers]

    return 100 * np.array([f1_score(as_table(truth.values()), as_table(step), average="macro") for step in curve])


def measure_none(source: LabelledSet, collection: pliant.Collection) -> Floats:
    """Return, for a vocabulary of only `FEW_TYPES`, the percent of the other images and of those types called right."""
    truth = {key: {"type": row["type"] if row["type"] in FEW_TYPES else None} for key, row in source.truth().items()}
    is_other = np.array([answer["type"] is None for answer in truth.values()])
    curve = review_curve(collection.review("few", vocabulary={"type": FEW_TYPES}), truth, FACTOR_STEPS)
    is_right = np.array([[own == true for own, true in zip(step, truth.values(), strict=True)] for step in curve])
    return 100 * np.array([is_right[:, is_other].mean(axis=1), is_right[:, ~is_other].mean(axis=1)])


def table_rows(name: str, ways: tuple[str, ...], figures: Floats) -> list[list[str]]:
    return [[name, way, *(f"{figure:.1f}" for figure in row)] for way, row in zip(ways, figures, strict=True)]


def main() -> None:
    warnings.filterwarnings("ignore", "The number of unique classes")  # so it is, with few answers
    with tempfile.TemporaryDirectory() as folder:

        def prepared(name: str, seed: int) -> tuple[LabelledSet, pliant.Collection]:
            source = LabelledSet.of_suite(name, seed)
            return source, source.collection(Path(tempfile.mkdtemp(dir=folder)))

        figures = np.array([[measure_factors(*prepared(name, seed)) for seed in SEEDS] for name in FACTOR_SETS]).mean(1)
        rows = []
        for name, own in zip(FACTOR_SETS, figures, strict=True):
            rows += table_rows(name, ("Pliant", "Zero-shot", "Probe"), own)
        show("Images with every factor right, %", ["Set", "Way", *map(str, FACTOR_STEPS)], rows)
        print(
            f"Means: {figures[:, 0].mean():.1f}, and {figures[:, 1:].max(axis=1).mean():.1f} for the better baseline."
        )

        rows = []
        means = []
        for name in TAG_SETS:
            sets = [prepared(name, seed) for seed in SEEDS]
            apart = np.mean([measure_tag(source, own, tag) for source, own in sets for tag in source.tags], axis=0)
            means.append(np.vstack([apart, np.mean([measure_all_tags(*pair) for pair in sets], axis=0)]))
            rows += table_rows(name, _TAG_WAYS, means[-1])
        rows += table_rows("Mean", _TAG_WAYS, np.mean(means, axis=0))
        show("Finding all of one tag, F1", ["Set", "Way", *map(str, TAG_STEPS)], rows)

        none = np.mean([measure_none(*prepared("apparel", seed)) for seed in SEEDS], axis=0)
        rows = table_rows("apparel", ("Other types called none of these", "The three types called right"), none)
        show("A vocabulary of three types, %", ["Set", "Images", *map(str, FACTOR_STEPS)], rows)


if __name__ == "__main__":
    main()
