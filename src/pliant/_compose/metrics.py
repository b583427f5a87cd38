"""Seen, unseen, HM and AUC: the generalised zero-shot protocol, as the GDE authors' code computes it.

A bias is added to the scores of unseen candidates and swept. Each image is right on one side of a
threshold of that bias, so its threshold is all that the curve, and any resample of it, needs.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats, Ints
from pliant._compose.design import distinct, places_in
from pliant._compose.model import Model
from pliant._compose.ranking import TopK, top_k

WORLDS = ("closed", "open")
SUMMARY = ("seen", "unseen", "hm", "auc")

_STEPS = 20
_NUDGE = 1e-4


@dataclass(frozen=True)
class Task:
    """Images to label, and the candidates to choose from. No model is involved yet."""

    vectors: Floats
    candidates: Ints
    truth: Ints  # each image's place among the candidates
    seen: NDArray[np.bool_]  # for each candidate

    @classmethod
    def of(cls, vectors: Floats, codes: Ints, seen: Ints, candidates: Ints | None = None) -> "Task":
        """The closed world, unless told: the seen combinations and those of these images."""
        if candidates is None:
            candidates = distinct(np.concatenate([seen, codes]))[0]
        task = cls(vectors, candidates, places_in(candidates, codes), places_in(seen, candidates) >= 0)
        familiar = task.seen[task.truth]
        if familiar.all() or not familiar.any():
            kind = "an unseen" if familiar.all() else "a seen"
            raise PliantError(
                f"No image of this split has {kind} combination, so seen and unseen accuracy cannot be traded off. "
                "Hold some combinations out of training and keep others in, as compositional_split does."
            )
        return task


@dataclass(frozen=True)
class Outcomes:
    """What a model made of each image of a task."""

    seen: NDArray[np.bool_]
    threshold: Floats  # a seen image is right below this bias, an unseen one above it; ∓∞ if never
    factor_right: NDArray[np.bool_]  # (n, factors), at bias 0

    def curve(self, *, exact: bool = False) -> tuple[Floats, Floats]:
        """Seen and unseen accuracy, from 0 to 1, as the bias rises."""
        return _curve(self.threshold[self.seen], self.threshold[~self.seen], exact)

    def figures(self, seen_rows: Ints, unseen_rows: Ints, *, exact: bool = False) -> Floats:
        """Each factor's accuracy and then `SUMMARY`, in percent, over these images."""
        seen, unseen = _curve(self.threshold[seen_rows], self.threshold[unseen_rows], exact)
        harmonic = 2 * seen * unseen / np.maximum(seen + unseen, 1e-300)
        factors = self.factor_right[np.concatenate([seen_rows, unseen_rows])].mean(axis=0)
        return 100 * np.array([*factors, seen.max(), unseen.max(), harmonic.max(), np.trapezoid(seen, unseen)])

    @property
    def strata(self) -> tuple[Ints, Ints]:
        return np.flatnonzero(self.seen), np.flatnonzero(~self.seen)

    @property
    def auc(self) -> float:
        return float(self.figures(*self.strata)[-1])

    def resampled(self, resamples: int, seed: int, *, exact: bool = False) -> Floats:
        """(figures, resamples). Images are drawn within the seen and the unseen ones, and one seed draws
        the same images for every model, so differences between two models' results are paired.
        """
        from scipy import stats

        rows = [np.repeat(rows, 2) if len(rows) == 1 else rows for rows in self.strata]
        return stats.bootstrap(
            rows,
            lambda seen, unseen: self.figures(seen.astype(int), unseen.astype(int), exact=exact),
            n_resamples=resamples,
            batch=50,
            vectorized=False,
            method="percentile",
            rng=np.random.default_rng(seed),
        ).bootstrap_distribution


def judge(model: Model, task: Task, k: int = 1) -> Outcomes:
    """An image is right when its combination is among the k best."""
    among_seen, among_unseen = top_k(model, task.vectors, task.candidates, k, task.seen, ~task.seen)
    seen = task.seen[task.truth]
    threshold = np.where(
        seen, _lead(task.truth, among_seen, among_unseen), -_lead(task.truth, among_unseen, among_seen)
    )
    best = among_seen.merged(among_unseen).indices
    matches = (task.candidates[best] == task.candidates[task.truth][:, None]) & (best >= 0)[..., None]
    return Outcomes(seen, threshold, matches.any(axis=1))


def interval(resampled: Floats) -> Floats:
    """The 95% percentile interval along the last axis, as (..., 2)."""
    return np.moveaxis(np.percentile(resampled, [2.5, 97.5], axis=-1), 0, -1)


def _lead(truth: Ints, own: TopK, other: TopK) -> Floats:
    """How far the true candidate is ahead of the rival that would push it out of the top k; −∞ if it is out."""
    found, each = own.indices == truth[:, None], np.arange(len(truth))
    rank = found.argmax(axis=1)
    rival = np.maximum(other.scores[each, -1 - rank].astype(np.float64), -1e9)
    return np.where(found.any(axis=1), own.scores[each, rank] - rival, -np.inf)


def _curve(seen: Floats, unseen: Floats, exact: bool) -> tuple[Floats, Floats]:
    seen, unseen = np.sort(seen), np.sort(unseen)
    reachable = unseen[np.isfinite(unseen)]
    if exact:
        biases = np.concatenate([[-1e300], np.unique(np.concatenate([reachable, seen[np.isfinite(seen)]]))])
    else:
        biases = np.append(reachable[:: max(len(reachable) // _STEPS, 1)] - _NUDGE, 1e300)
    return 1 - np.searchsorted(seen, biases, "right") / len(seen), np.searchsorted(unseen, biases, "right") / len(
        unseen
    )
