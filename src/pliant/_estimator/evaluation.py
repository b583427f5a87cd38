"""Measuring a composer on seen and unseen combinations, and making a split to do so."""

import time
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats
from pliant._compose.design import Design
from pliant._compose.metrics import SUMMARY, Task, interval, judge
from pliant._compose.model import Model
from pliant._compose.splits import split_codes
from pliant._estimator.estimator import Composer, checked_top
from pliant._estimator.inputs import combinations, label_rows, require_pairs
from pliant._estimator.labelled import make_task

MAX_RESAMPLES = 100_000


@dataclass(frozen=True, eq=False)
class Evaluation:
    """All figures are in percent.

    Attributes
    ----------
    figures
        ``accuracy:FACTOR`` for each factor, then ``seen``, ``unseen``, ``hm`` and ``auc``.
    intervals
        A 95% bootstrap interval over images for each figure; empty with no resamples.
    curve
        Seen and unseen accuracy as the bias toward unseen combinations rises.
    images, left_out
        The images evaluated, and those left out for a primitive that fitting never saw.
    """

    figures: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    curve: tuple[Floats, Floats] = field(repr=False)
    images: int
    left_out: int
    _resampled: Floats = field(repr=False)
    _draws: tuple[object, ...] = field(repr=False)
    _seconds: float = field(repr=False)  # without the bootstrap

    def minus(self, other: "Evaluation") -> dict[str, tuple[float, float, float]]:
        """For each figure, this less the other's, and the paired 95% interval of that difference."""
        if self._draws != other._draws or not self._resampled.size:
            raise PliantError("Only evaluations of the same images, with the same seed and resamples, can be paired.")
        bounds = interval(self._resampled - other._resampled).tolist()
        return {
            name: (value - theirs, low, high)
            for (name, value), theirs, (low, high) in zip(
                self.figures.items(), other.figures.values(), bounds, strict=True
            )
        }


def evaluate(
    composer: Composer,
    X: Any,
    labels: Any,
    *,
    world: str = "closed",
    seen: Any = None,
    top: int = 1,
    exact: bool = False,
    resamples: int = 1000,
    seed: int = 0,
) -> Evaluation:
    """Generalised zero-shot evaluation of a fitted composer on vectors `X` with true `labels`.

    Parameters
    ----------
    world
        ``closed``: the candidates are the seen combinations and those in `labels`. ``open``: all combinations.
    seen
        The combinations that count as seen; by default those of fitting. Give the training images' labels
        when the composer was fitted on prompts.
    top
        An image is right when its combination is among this many best.
    exact
        Use every point of the curve, not the 20 or so at which published figures sample it.
    """
    model = composer._fitted
    vectors, rows = composer._vectors(X), combinations(labels, model.design)
    require_pairs(vectors, rows)
    familiar = model.seen if seen is None else composer._codes(seen)
    task = make_task(model.design, vectors, rows, familiar, world)
    return measure(model, task, len(rows), top=top, exact=exact, resamples=resamples, seed=seed)


def measure(
    model: Model, task: Task, offered: int, *, top: int = 1, exact: bool = False, resamples: int = 0, seed: int = 0
) -> Evaluation:
    """`offered` is the number of images before any were left out."""
    if not isinstance(resamples, Integral) or not (resamples == 0 or 20 <= resamples <= MAX_RESAMPLES):
        raise PliantError(f"resamples must be 0, or from 20 to {MAX_RESAMPLES:,}, not {resamples!r}.")
    start = time.perf_counter()
    outcomes = judge(model, task, checked_top(top))
    seconds = time.perf_counter() - start
    names = [*(f"accuracy:{factor}" for factor in model.design.factors), *SUMMARY]
    resampled = outcomes.resampled(resamples, seed, exact=exact) if resamples else np.empty((len(names), 0))
    bounds = interval(resampled).tolist() if resamples else []
    seen, unseen = outcomes.curve(exact=exact)
    return Evaluation(
        figures=dict(zip(names, outcomes.figures(*outcomes.strata, exact=exact).tolist(), strict=True)),
        intervals={name: (low, high) for name, (low, high) in zip(names, bounds, strict=False)},
        curve=(100 * seen, 100 * unseen),
        images=len(task.vectors),
        left_out=offered - len(task.vectors),
        _seconds=seconds,
        _resampled=resampled,
        _draws=(seed, resamples, outcomes.seen.tobytes(), task.candidates[task.truth].tobytes()),
    )


def compositional_split(labels: Any, *, unseen: float = 0.3, held_out: float = 0.4, seed: int = 0) -> NDArray[np.str_]:
    """``"train"``, ``"val"`` or ``"test"`` for each row of labels.

    The share `unseen` of the combinations is kept out of training, half of them for validation and half for
    testing, as far as every primitive stays in training. Of each other combination's images, the share
    `held_out` is divided between validation and testing.
    """
    rows = label_rows(labels)[1]
    return split_codes(Design.of([""] * len(rows[0]), rows).encode(rows), unseen, held_out, seed)
