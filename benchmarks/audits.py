"""Whether a review's 95% intervals hold the truth, and how wide the count's is beside a simple random sample's."""

import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import binomtest

import pliant
from benchmarks.common import show
from benchmarks.review_sets import FACTOR_SETS, TAG_SETS, LabelledSet, teach

RUNS = 200  # of each situation
AUDIT_SIZE = 100
TAUGHT = 50  # answers before the audit, where the model is taught at all
RARE_SHARE = 0.01
FIGURES = ("count", "precision", "recall", "accuracy")
UNRELATED_WORD = "tuesday"

_SEED = 10
_RARE_TAGS = ("airplane", "court", "mobile home", "tanks", "sand")
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Case:
    """A question, the right answers, and the answers that were given before any audit."""

    collection: pliant.Collection
    question: dict[str, Any]
    truth: dict[str, Any]
    taught: dict[str, Any]

    @classmethod
    def of(cls, collection: pliant.Collection, question: dict[str, Any], truth: dict[str, Any], answers: int) -> "Case":
        review = collection.review("teaching", **question)
        teach(review, truth, 0, answers)
        taught = review.answers
        review.delete()
        return cls(collection, question, truth, taught)


Afterwards = Callable[[pliant.Review, Case, int], None]  # what the user does after an audit, given a seed


def audit(review: pliant.Review, case: Case, seed: int) -> None:
    review.answer({key: case.truth[key] for key in review.audit(AUDIT_SIZE, seed=seed)})


def answer_more(review: pliant.Review, case: Case, seed: int) -> None:
    for _ in range(2):
        review.answer({key: case.truth[key] for key in review.next(TAUGHT // 2)})


def answer_and_audit(review: pliant.Review, case: Case, seed: int) -> None:
    answer_more(review, case, seed)
    audit(review, case, seed)


def true_figures(predictions: dict[str, Any], truth: dict[str, Any]) -> dict[str, float]:
    figures = {"accuracy": float(np.mean([predictions[key] == answer for key, answer in truth.items()]))}
    if isinstance(next(iter(truth.values())), bool):
        count = sum(truth.values())
        found = sum(predictions[key] and answer for key, answer in truth.items())
        precision = found / max(sum(predictions.values()), 1)
        figures |= {"count": count, "precision": precision, "recall": found / count if count else 1}
    else:
        counts = Counter(f"count:{factor}={word}" for words in truth.values() for factor, word in words.items())
        figures |= counts
    return figures


def simple_sample_width(truth: dict[str, bool], size: int, rng: np.random.Generator) -> float:
    """Return the width of Wilson's interval for the count from a simple random sample, with the finite correction."""
    total = len(truth)
    count = sum(truth.values())
    interval = binomtest(int(rng.hypergeometric(count, total - count, size)), size).proportion_ci(method="wilson")
    return (interval.high - interval.low) * total * ((total - size) / (total - 1)) ** 0.5


def simulate(cases: list[Case], afterwards: Afterwards | None = None) -> list[str]:
    """Return the percent of runs in which each figure's interval holds, and the count's mean relative width."""
    rng = np.random.default_rng(_SEED)
    holds: dict[str, list[bool]] = {name: [] for name in FIGURES}
    widths = []
    for run in range(RUNS):
        case = cases[run * len(cases) // RUNS]
        review = case.collection.review("run", **case.question)
        review.answer(case.taught)
        audit(review, case, int(rng.integers(2**32)))
        if afterwards is not None:
            afterwards(review, case, int(rng.integers(2**32)))

        estimate = review.estimate()
        for name, value in true_figures(review.predict(), case.truth).items():
            _, low, high = estimate[name]
            if low is not None:
                holds[name.partition(":")[0]].append(low - _ROUNDING <= value <= high + _ROUNDING)
        if "count" in estimate:
            size = AUDIT_SIZE * (2 if afterwards in (audit, answer_and_audit) else 1)
            widths.append((estimate["count"][2] - estimate["count"][1]) / simple_sample_width(case.truth, size, rng))
        while review.undo():  # which takes back any labels too
            pass
        review.delete()
    shares = [f"{100 * np.mean(holds[name]):.1f}" if holds[name] else "" for name in FIGURES]
    return [*shares, f"{np.mean(widths):.2f}" if widths else ""]


def with_rare_tag(source: LabelledSet, tag: str, share: float) -> LabelledSet:
    """Return a set without so many of a tag's images that they are left as a `share` of it."""
    has_tag = np.array(list(source.truth(tag).values()))
    kept = round(share / (1 - share) * np.count_nonzero(~has_tag))
    return source.only([*np.flatnonzero(~has_tag), *np.flatnonzero(has_tag)[:kept]])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:

        def stored(source: LabelledSet) -> pliant.Collection:
            return source.collection(Path(tempfile.mkdtemp(dir=folder)))

        sources = [LabelledSet.of_suite(name, _SEED) for name in TAG_SETS]
        collections = [stored(source) for source in sources]
        common = [(own, tag, one.truth(tag)) for one, own in zip(sources, collections, strict=True) for tag in one.tags]

        def thinned(share: float) -> list[tuple[pliant.Collection, str, dict[str, Any]]]:
            sets = [with_rare_tag(sources[0], tag, share) for tag in _RARE_TAGS]
            return [(stored(one), tag, one.truth(tag)) for one, tag in zip(sets, _RARE_TAGS, strict=True)]

        def cases(tags: list[Any], answers: int, word: str | None = None) -> list[Case]:
            return [Case.of(own, {"plus": word or tag}, truth, answers) for own, tag, truth in tags]

        rare = thinned(RARE_SHARE)
        taught = cases(common, TAUGHT)
        labelling = []
        for name in FACTOR_SETS:
            source = LabelledSet.of_suite(name, _SEED)
            answers = Case.of(stored(source), {"vocabulary": source.vocabulary}, source.truth(), TAUGHT).taught
            labelling.append(Case(stored(source), {"vocabulary": source.vocabulary}, source.truth(), answers))

        rows = [
            ["After 50 answers", *simulate(taught)],
            ["With no answers", *simulate(cases(common, 0))],
            ["A class of 1%, after 50 answers", *simulate(cases(rare, TAUGHT))],
            ["An absent class, after 50 answers", *simulate(cases(thinned(0), TAUGHT))],
            ["A bad model", *simulate(cases(common, 0, UNRELATED_WORD))],
            ["A class of 1% and a bad model", *simulate(cases(rare, 0, UNRELATED_WORD))],
            ["50 more answers after the audit", *simulate(taught, answer_more)],
            ["A second audit", *simulate(taught, audit)],
            ["50 more answers, and a second audit", *simulate(taught, answer_and_audit)],
            ["A vocabulary, after 50 answers", *simulate(labelling)],
        ]
    header = ["Situation", *(f"Holds the {name}, %" for name in FIGURES), "Count's width ÷ a simple sample's"]
    show(f"Audits of {AUDIT_SIZE} images, {RUNS} runs each", header, rows)


if __name__ == "__main__":
    main()
