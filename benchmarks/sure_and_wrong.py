"""Whether an audit's intervals hold where the model is sure and wrong, in simulated audits of synthetic scores."""

from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest

from benchmarks.common import show
from pliant._learn.classifiers import sigmoid
from pliant._review import estimates
from pliant._review.audit import furthest_behind, stratify

RUNS = 1_500
IMAGES = 10_000
DRAWS = 100

_EASY_YESES = 300  # which the model ranks first
_YES_LOGITS = (6, 0)  # of the first and the last of those
_NO_LOGITS = (0, -4, -10)  # of the next image, of the one as far on again, and of the last


class Mistakes(NamedTuple):
    """How many images the model is wrong about, and the ranks among which they lie at random."""

    count: int
    first_rank: int
    last_rank: int


CASES = {
    "No mistake": Mistakes(0, 0, IMAGES),
    "60 near the line": Mistakes(60, 200, 500),
    "100 in the last quarter": Mistakes(100, 7_500, IMAGES),
    "400 in the last quarter": Mistakes(400, 7_500, IMAGES),
    "700 in the last quarter": Mistakes(700, 7_500, IMAGES),
    "300 in the last twentieth": Mistakes(300, 9_500, IMAGES),
    "300 in the second quarter": Mistakes(300, 2_500, 5_000),
    "500 among all the noes": Mistakes(500, _EASY_YESES, IMAGES),
    "30 of the surest 100 yeses": Mistakes(30, 0, 100),
}


def simulate(mistakes: Mistakes, runs: int) -> tuple[float, float, float]:
    """Return how often the intervals of the count and the recall hold, and the count's width over a simple sample's."""
    ranks = np.arange(IMAGES)
    knots = [0, _EASY_YESES - 0.5, _EASY_YESES - 0.5, 2 * _EASY_YESES, IMAGES]
    logits = np.interp(ranks, knots, [*_YES_LOGITS, *_NO_LOGITS])
    guesses = logits > 0
    strata, shares = stratify(sigmoid(np.abs(logits)), guesses, DRAWS)
    draws = np.zeros(len(shares), np.int64)
    for _ in range(DRAWS):
        draws[furthest_behind(shares, draws)] += 1

    rng = np.random.default_rng(0)
    outcomes = []
    for _ in range(runs):
        truth = guesses.copy()
        truth[rng.choice(ranks[mistakes.first_rank : mistakes.last_rank], mistakes.count, replace=False)] ^= True
        is_sampled = np.zeros(IMAGES, bool)
        for stratum, count in enumerate(draws):
            is_sampled[rng.choice(ranks[strata == stratum], count, replace=False)] = True

        sample = estimates.Sample(strata, len(shares) + 1, ~is_sampled, is_sampled, np.zeros_like(truth), is_sampled)
        is_yes = np.where(is_sampled, truth, guesses)
        figures = estimates.yes_or_no_figures(sample, is_yes, is_yes != guesses, None, rng)
        (_, low, high), (_, least_recall, most_recall) = figures["count"], figures["recall"]
        recall = round(np.mean(is_yes[truth]), 10)
        plain = binomtest(int(rng.permutation(truth)[:DRAWS].sum()), DRAWS).proportion_ci(method="wilson")
        outcomes.append(
            (low <= truth.sum() <= high, least_recall <= recall <= most_recall, high - low, plain.high - plain.low)
        )
    holds_count, holds_recall, width, plain_width = np.mean(outcomes, axis=0)
    return holds_count, holds_recall, width / (IMAGES * plain_width)


def main() -> None:
    rows = []
    for name, mistakes in CASES.items():
        holds_count, holds_recall, width = simulate(mistakes, RUNS)
        rows.append([name, f"{100 * holds_count:.1f}", f"{100 * holds_recall:.1f}", f"{width:.2f}"])
    header = ["Mistakes", "Holds the count, %", "Holds the recall, %", "Count's width ÷ a simple sample's"]
    show(f"Audits of {DRAWS} of {IMAGES:,} images, {RUNS:,} runs each", header, rows)


if __name__ == "__main__":
    main()
