"""PDE at the size of MIT-States and C-GQA.

Composing is compared with one float64 solve for each combination, and evaluating in the open world with the bare
matrix product of the same size.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np

import pliant
from benchmarks.common import show, time_process
from benchmarks.composition_sets import (
    CGQA_ATTRIBUTES,
    DIM,
    IMAGE_NOISE,
    TEXT_NOISE,
    SplitLabels,
    all_combinations,
    cgqa_like_labels,
    mit_states_labels,
    synthetic_vectors,
)
from pliant._base.vectors import Floats
from pliant._compose import sphere
from pliant._compose.design import Combination
from pliant._compose.ideal_words import IdealWords
from pliant._store.composer_file import unwrap

T = TypeVar("T")

TIMED_SOLVES = 50  # the baseline's time for all combinations is extrapolated from the median of these
COMBINATIONS_PER_BLOCK = 4096  # in the bare product

# PDE's default settings, written out so that the baseline checks Pliant independently.
SHRINKAGE = 0.15  # the share of each covariance that is replaced by a multiple of the identity
EPSILON = 1e-6  # added to each covariance's diagonal
PRIOR_PRECISION = 0.15


def best_time(function: Callable[[], T], repeats: int) -> tuple[float, T]:
    """Return the fewest seconds that the function took in several calls, and its last result."""
    seconds = []
    for _ in range(repeats):
        result = None  # frees the previous result, so that two are never in memory at once
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def precision_matrix(model: IdealWords, word_code: int) -> np.ndarray:
    """Return the (d, d) inverse of the shrunk covariance of the samples that have a word.

    The shrunk covariance is (1 − γ) C + (γ tr(C) / d + ε) I, where γ is SHRINKAGE and ε is EPSILON.
    """
    has_word = (model.sample_codes == word_code).any(axis=1)
    samples = np.atleast_2d(model.samples[has_word])
    covariance = np.cov(samples.T) if len(samples) > 1 else np.zeros((DIM, DIM))
    diagonal = SHRINKAGE * np.trace(covariance) / DIM + EPSILON
    return np.linalg.inv((1 - SHRINKAGE) * covariance + diagonal * np.eye(DIM))


def compose_by_solve(model: IdealWords, pair: Combination) -> tuple[float, np.ndarray]:
    """Compose one pair with a dense float64 solve. Return the seconds of the solve, and the (d,) vector.

    For ideal words u₁ and u₂ with precision matrices P₁ and P₂, and the prior precision λ:

        fused = (P₁ + P₂ + λI)⁻¹ (P₁u₁ + P₂u₂)
        vector = Exp_context(2 (η fused + (1 − η) (u₁ + u₂) / 2))

    Only the first line is timed, so the baseline gets its precision matrices for nothing.
    """
    codes = model.design.encode([pair])
    first_precision, second_precision = (precision_matrix(model, code) for code in codes[0])
    words = model.words[codes[0]]
    prior = PRIOR_PRECISION * np.eye(DIM)

    start = time.perf_counter()
    fused = np.linalg.solve(
        first_precision + second_precision + prior,
        first_precision @ words[0] + second_precision @ words[1],
    )
    seconds = time.perf_counter() - start

    eta = model.eta(codes)[0]
    tangent = 2 * (eta * fused + (1 - eta) * words.mean(axis=0))
    return seconds, sphere.exp(model.context, tangent)


def compare_with_solves(modality: str, labels: list[Combination], noise_length: float) -> list[str]:
    """Return a table row that compares fitting and composing all combinations with one solve for each."""
    vectors = synthetic_vectors(labels, noise_length)
    pairs = all_combinations(labels)

    def fit_and_compose() -> tuple[IdealWords, Floats]:
        composer = pliant.Composer("pde").fit(vectors, labels)
        return unwrap(composer).model, composer.compose(pairs)

    pliant_seconds, (model, composed) = best_time(fit_and_compose, repeats=3)

    solve_seconds = []
    errors = []
    for index in np.linspace(0, len(pairs) - 1, TIMED_SOLVES).astype(int):
        seconds, expected = compose_by_solve(model, pairs[index])
        solve_seconds.append(seconds)
        errors.append(np.linalg.norm(composed[index] - expected))
    baseline_seconds = float(np.median(solve_seconds)) * len(pairs)
    return [
        modality,
        f"{baseline_seconds:,.0f}",
        f"{pliant_seconds:.2f}",
        f"{baseline_seconds / pliant_seconds:,.0f}×",
        f"{max(errors):.0e}",
    ]


def report_composing(train: list[Combination]) -> None:
    """Print the comparison for images, which have the training labels, and for texts, which have every label once."""
    prompts = all_combinations(train)
    rows = [
        compare_with_solves("image", train, IMAGE_NOISE),
        compare_with_solves("text", prompts, TEXT_NOISE),
    ]
    header = ["Modality", "A solve each, s (extrapolated)", "Pliant, s", "Speed-up", "Worst error"]
    show(f"PDE: fit, and compose {len(prompts):,} combinations", header, rows)


def open_world_worker(labels_file: Path, repeats: int) -> None:
    """Time an open-world evaluation and the bare product, in turns. This runs as a process, for its peak memory.

    It prints the numbers of combinations and of test images, and the best seconds of the evaluation and the product.
    """
    with np.load(labels_file) as arrays:
        train = [tuple(row) for row in arrays["train"].tolist()]
        test = [tuple(row) for row in arrays["test"].tolist()]
    composer = pliant.Composer("pde").fit(synthetic_vectors(train, IMAGE_NOISE), train)
    # With the training labels included, each word gets the vector that it had in training.
    test_vectors = synthetic_vectors(train + test, IMAGE_NOISE, seed=1)[len(train) :].copy()
    combination_count = unwrap(composer).model.design.size
    scores = np.empty((len(test_vectors), COMBINATIONS_PER_BLOCK), np.float32)

    def evaluate() -> None:
        pliant.evaluate(composer, test_vectors, test, world="open", resamples=0)

    def bare_product() -> None:
        """Compute as many scores as the evaluation does, into one reused block so that no time goes on memory."""
        for start in range(0, combination_count, COMBINATIONS_PER_BLOCK):
            width = min(COMBINATIONS_PER_BLOCK, combination_count - start)
            np.matmul(test_vectors, test_vectors[:width].T, out=scores[:, :width])

    evaluation_seconds = []
    product_seconds = []
    for _ in range(repeats):
        evaluation_seconds.append(best_time(evaluate, repeats=1)[0])
        product_seconds.append(best_time(bare_product, repeats=1)[0])
    print(combination_count, len(test_vectors), min(evaluation_seconds), min(product_seconds))


def measure_open_world(name: str, labels: SplitLabels, repeats: int) -> list[str]:
    """Run `open_world_worker` on the labels in a new process, and return its table row."""
    with tempfile.TemporaryDirectory() as folder:
        labels_file = Path(folder, "labels.npz")
        np.savez(labels_file, train=labels.train, test=labels.test)
        run = time_process(sys.executable, "-m", "benchmarks.composition", labels_file, repeats)
    combination_count, image_count, evaluation_seconds, product_seconds = map(float, run.output.split())
    return [
        name,
        f"{combination_count:,.0f}",
        f"{image_count:,.0f}",
        f"{evaluation_seconds:.1f}",
        f"{evaluation_seconds / product_seconds:.2f}×",
        f"{1e6 * evaluation_seconds / combination_count:.0f}",
        f"{run.peak_mb:,.0f}",
    ]


def report_open_world(mit_states: SplitLabels) -> None:
    rows = [
        measure_open_world("MIT-States", mit_states, repeats=3),
        measure_open_world("Half of C-GQA", cgqa_like_labels(CGQA_ATTRIBUTES // 2), repeats=1),
        measure_open_world("C-GQA", cgqa_like_labels(CGQA_ATTRIBUTES), repeats=1),
    ]
    header = ["Size", "Combinations", "Images", "Seconds", "Against the bare product", "µs a combination", "Peak MB"]
    show("PDE (image): compose and evaluate in the open world", header, rows)


def main() -> None:
    mit_states = mit_states_labels()
    report_composing(mit_states.train)
    report_open_world(mit_states)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        open_world_worker(Path(sys.argv[1]), int(sys.argv[2]))
    else:
        main()
