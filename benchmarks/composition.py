"""PDE at the size of MIT-States and C-GQA, against one float64 solve for each combination."""

import itertools
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import pliant
from benchmarks.common import data, show, timed
from pliant._base.vectors import Floats, unit
from pliant._compose import sphere
from pliant._compose.design import Combination
from pliant._sources.datasets.layouts import read_layout

DIM = 1152
SOLVES = 50


def synthetic(rows: list[Combination], noise: float, seed: int = 0) -> Floats:
    """A context, a word for each primitive and noise, all with the falling spectrum of real embeddings.

    That makes the primitives' subspaces overlap, which is the hard case for the solver.
    """
    spectrum = unit((np.arange(DIM) + 10.0) ** -0.75).astype(np.float32)

    def draw(count: int, stream: int) -> Floats:
        values = np.random.default_rng(stream).standard_normal((count, DIM), np.float32)
        values *= spectrum
        return values

    vectors = draw(len(rows), 100 + seed)
    vectors *= noise
    vectors += 1.2 * unit(draw(1, 0))
    for factor, column in enumerate(zip(*rows, strict=True), 1):
        names, codes = np.unique(column, return_inverse=True)
        words = 0.5 * draw(len(names), factor)
        for start in range(0, len(rows), 1024):
            vectors[start : start + 1024] += words[codes[start : start + 1024]]
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return vectors


def best_time(work: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    times = []
    for _ in range(repeats):
        result, start = None, time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def split(name: str) -> list[Combination]:
    return [example.labels for example in read_layout(data("layouts/mit-states")).examples if example.split == name]


def against_solves(modality: str, rows: list[Combination], noise: float) -> list[str]:
    """The baseline is given its precision matrices for nothing: only its sums and solves are timed."""
    vectors, pairs = synthetic(rows, noise), list(itertools.product(*(sorted(set(c)) for c in zip(*rows, strict=True))))

    def fit_and_compose() -> tuple[Any, Floats]:
        composer = pliant.Composer("pde").fit(vectors, rows)
        return composer._fitted, composer.compose(pairs)

    ours, (model, composed) = best_time(fit_and_compose)
    solving, errors, eye = [], [], np.eye(DIM)
    for place in np.linspace(0, len(pairs) - 1, SOLVES).astype(int):
        codes = model.design.encode([pairs[place]])
        samples = [np.atleast_2d(model.samples[(model.sample_codes == code).any(axis=1)]) for code in codes[0]]
        spreads = [np.cov(each.T) if len(each) > 1 else 0 * eye for each in samples]
        first, second = (np.linalg.inv(0.85 * c + (0.15 * np.trace(c) / DIM + 1e-6) * eye) for c in spreads)
        means, prior, start = model.words[codes[0]], 0.15 * eye, time.perf_counter()
        carrier = np.linalg.solve(first + second + prior, first @ means[0] + second @ means[1])
        solving.append(time.perf_counter() - start)
        eta = model.eta(codes)[0]
        expected = sphere.exp(model.context, 2 * (eta * carrier + (1 - eta) * means.mean(axis=0)))
        errors.append(np.linalg.norm(composed[place] - expected))
    theirs = float(np.median(solving)) * len(pairs)
    return [modality, f"{theirs:,.0f}", f"{ours:.2f}", f"{theirs / ours:,.0f}×", f"{max(errors):.0e}"]


def open_world(size: str, labels: str) -> None:
    """Run as a process of its own, so that its peak memory is its own. Prints two times."""
    with np.load(labels) as arrays:
        train, test = (list(map(tuple, arrays[name].tolist())) for name in ("train", "test"))
    composer = pliant.Composer("pde").fit(synthetic(train, 0.8), train)
    vectors = synthetic(train + test, 0.8, seed=1)[len(train) :].copy()
    count, out = composer._fitted.design.size, np.empty((len(vectors), 4096), np.float32)

    def product() -> None:
        """All the scores, into one reused block so that no time goes on memory."""
        for start in range(0, count, 4096):
            np.matmul(vectors, vectors[: min(4096, count - start)].T, out=out[:, : count - start])

    ways = (lambda: pliant.evaluate(composer, vectors, test, world="open", resamples=0), product)
    times = [[best_time(way, 1)[0] for way in ways] for _ in range(3 if size == "mit" else 1)]
    print(count, len(vectors), *np.min(times, axis=0))


def like_cgqa(attributes: int) -> tuple[list[Combination], list[Combination]]:
    """Long-tailed labels in C-GQA's proportions: with 413 attributes, 5,592 pairs and 26,920 images to train on."""
    rng, objects = np.random.default_rng(0), 674
    odds = np.outer(1 / (np.arange(attributes) + 3), 1 / (np.arange(objects) + 10)).ravel()
    cover = {(n % attributes) * objects + n for n in range(objects)}
    drawn = [
        pair for pair in rng.choice(odds.size, 6515 * attributes // 413, False, odds / odds.sum()) if pair not in cover
    ]
    pairs = [(f"a{pair // objects}", f"o{pair % objects}") for pair in [*sorted(cover), *drawn]]
    seen = pairs[: 5592 * attributes // 413]
    train = seen + [seen[n] for n in rng.integers(len(seen), size=26_920 * attributes // 413 - len(seen))]
    return train, [pairs[n] for n in rng.integers(len(pairs), size=5098)]


def main() -> None:
    train = split("train")
    prompts = list(itertools.product(*(sorted(set(column)) for column in zip(*train, strict=True))))
    rows = [against_solves("image", train, 0.8), against_solves("text", prompts, 0.4)]
    header = ["Modality", "A solve each, s (extrapolated)", "Pliant, s", "Speed-up", "Worst error"]
    show(f"PDE: fit, and compose {len(prompts):,} combinations", header, rows)

    rows = []
    sizes = {"mit": ("MIT-States", train, split("test"))}
    sizes |= {"half": ("Half of C-GQA", *like_cgqa(206)), "cgqa": ("C-GQA", *like_cgqa(413))}
    with tempfile.TemporaryDirectory() as work:
        for size, (name, train, test) in sizes.items():
            np.savez(f"{work}/labels.npz", train=train, test=test)
            run = timed(sys.executable, "-m", "benchmarks.composition", size, f"{work}/labels.npz")
            count, images, ours, bare = map(float, run.output.split())
            figures = [
                f"{count:,.0f}",
                f"{images:,.0f}",
                f"{ours:.1f}",
                f"{ours / bare:.2f}×",
                f"{1e6 * ours / count:.0f}",
            ]
            rows.append([name, *figures, f"{run.peak_mb:,.0f}"])
    header = ["Size", "Combinations", "Images", "Seconds", "Against the bare product", "µs a combination", "Peak MB"]
    show("PDE (image): compose and evaluate in the open world", header, rows)


if __name__ == "__main__":
    open_world(*sys.argv[1:]) if sys.argv[1:] else main()
