"""Drawing an audit: a stratified random sample in which every unanswered image has a known chance."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._learn.yes_or_no import YES
from pliant._review.cells import Cells
from pliant._review.model import Predictions, fit_model
from pliant._review.question import Question
from pliant._review.state import Mask, ReviewState
from pliant._search.workspace import Workspace
from pliant._store.audits import EARLIER, LATEST, MAX_STRATA, Draw, StoredAudit, audit_of
from pliant._store.cells import OBJECT
from pliant._store.reviews import last_answer
from pliant._store.vector_cache import VectorCache


@dataclass(frozen=True)
class DesignParameters:
    """The tuned numbers of `new_audit` and `is_outdated`. They decide how narrow an interval is, not whether it holds.

    Attributes
    ----------
    max_strata, draws_per_stratum
        There are as many strata as the first draws can fill, up to this number.
    uniform_share
        The share of the draws that is spread evenly, whatever the model says. It keeps a wrong model from doing harm.
    min_side_share
        The least share of the draws for the images called yes, and for those called no.
    min_taught
        The images that must have been answered since an audit, for the model to be worth a new one.
    max_new_share
        The share of new images that an audit can bear. They widen its intervals, so more get strata of their own.
    """

    max_strata: int = 8
    draws_per_stratum: int = 10
    uniform_share: float = 0.5
    min_side_share: float = 0.15
    min_taught: int = 10
    max_new_share: float = 0.005


PARAMETERS = DesignParameters()

_MIN_WEIGHT = 1e-6  # keeps a ratio defined if the model is sure of everything

_log = logging.getLogger("pliant")


def drawn_audits(
    workspace: Workspace, state: ReviewState, count: int, rng: np.random.Generator
) -> dict[str, StoredAudit]:
    """Return the audits to store, by their table, so that `count` images wait for an answer."""
    reader = state.view.reader
    latest = state.latest
    is_open = state.in_scope & ~state.is_answered
    if len(latest.pending) >= count or not is_open.any():
        return {}

    def audit_over(basis: ReviewState, images: Mask) -> StoredAudit:
        return new_audit(basis, Predictions.of(fit_model(workspace, basis), np.flatnonzero(images)), count)

    audits = {}
    audit = audit_of(reader, state.id)
    if audit is None or is_outdated(audit, state, count):
        if audit is not None and latest.audited and state.successor is None:
            _log.info("A new audit begins. The last one gives the estimate until this one is answered.")
            audits[EARLIER] = audit
        latest = state.without_audit()
        audit = audit_over(latest, is_open)
    elif (is_new := _new_images(audit, latest)).any():
        audit = _joined(audit, audit_over(latest, is_new), np.count_nonzero(is_new) / np.count_nonzero(is_open))
    return audits | {LATEST: draw_more(audit, latest, count - len(latest.pending), last_answer(reader), rng)}


def new_audit(state: ReviewState, predictions: Predictions, count: int) -> StoredAudit:
    """Return an audit of the predicted images, with no draws yet, whose strata suit `count` draws."""
    return StoredAudit(state.units.items[predictions.indices], *design_of(state.question, predictions, count), [])


def design_of(question: Question, predictions: Predictions, count: int) -> tuple[Ints, Floats]:
    """Do as `stratify` for some predictions."""
    chances = predictions.blind_chances.prod(axis=0).astype(np.float64)
    is_yes = predictions.blind[0] >= YES if question.is_yes_or_no else np.ones(len(chances), bool)
    if question.unit == OBJECT:  # the less likely a number is right, the further it can be wrong
        chances = (1 + chances) / 2
    return stratify(chances, is_yes, count)


def stratify(chances: Floats, is_yes: Mask, count: int) -> tuple[Ints, Floats]:
    """Return the stratum (m,) of each of m images, and each stratum's share of `count` draws.

    An image's weight is √(p(1 − p)) for its chance p of being right, as in Neyman's allocation.
    Each stratum holds images of similar p and of one side, with about an equal share of the weight.
    """
    deviations = np.sqrt(chances * (1 - chances)) + _MIN_WEIGHT
    weights = (1 - PARAMETERS.uniform_share) * deviations / deviations.sum() + PARAMETERS.uniform_share / len(chances)

    sides = [members for members in (np.flatnonzero(is_yes), np.flatnonzero(~is_yes)) if len(members)]
    stratum_count = min(count // PARAMETERS.draws_per_stratum, PARAMETERS.max_strata)

    strata = np.zeros(len(chances), np.int64)
    shares: list[float] = []
    for members in sides:
        share = max(weights[members].sum(), PARAMETERS.min_side_share)
        parts = max(round(share * stratum_count), 1)
        ordered = members[np.argsort(chances[members], kind="stable")]
        weight_before = (np.cumsum(weights[ordered]) - weights[ordered]) / weights[ordered].sum()
        strata[ordered] = len(shares) + (weight_before * parts).astype(np.int64)
        shares += [share / parts] * parts
    return strata, np.array(shares) / sum(shares)


def frame(audit: StoredAudit, units: VectorCache | Cells) -> tuple[Ints, Ints]:
    """Return the indices of the images that an audit can draw and that are still there, and their strata."""
    return units.find(audit.items), audit.strata[np.isin(audit.items, units.items)]


def is_outdated(audit: StoredAudit, state: ReviewState, count: int) -> bool:
    """Whether `count` more draws are better spent on a new audit. The decision never looks at what the audit found.

    They are if the model has learnt much since, and they can replace the old draws; or if only skipped images are left.
    An audit that has been begun is finished first, and one that lacks new images is extended.
    """
    latest = state.latest
    if _new_images(audit, latest).any():
        return len(audit.shares) + 2 * PARAMETERS.max_strata > MAX_STRATA
    if latest.audited and len(latest.pending):
        return False
    if not np.any(state.in_scope & ~state.is_answered & ~latest.drawn):
        return not len(latest.pending)
    taught_since = np.count_nonzero(state.recency[~latest.drawn] > audit.draws[0].after_answer)
    return bool(taught_since >= PARAMETERS.min_taught and count >= latest.audited)


def _new_images(audit: StoredAudit, state: ReviewState) -> Mask:
    """Return the unanswered images (n,) that an audit cannot draw, unless it can bear them and has others to draw."""
    is_open = state.in_scope & ~state.is_answered
    is_new = is_open & ~np.isin(state.units.items, audit.items)
    are_few = np.count_nonzero(is_new) <= PARAMETERS.max_new_share * np.count_nonzero(is_open)
    return np.zeros_like(is_new) if are_few and np.any(is_open & ~is_new & ~state.drawn) else is_new


def _joined(audit: StoredAudit, added: StoredAudit, added_share: float) -> StoredAudit:
    """Return an audit with the strata of another, of other images. Those get the next draws, until they catch up."""
    items = np.concatenate([audit.items, added.items])
    strata = np.concatenate([audit.strata, len(audit.shares) + added.strata])
    added_share = min(added_share, 1 - PARAMETERS.min_side_share)  # the old images may only be absent for now
    shares = np.concatenate([(1 - added_share) * audit.shares, added_share * added.shares])
    order = np.argsort(items)
    return StoredAudit(items[order], strata[order], shares, audit.draws)


def draw_more(
    audit: StoredAudit, state: ReviewState, count: int, after_answer: int, rng: np.random.Generator
) -> StoredAudit:
    """Return an audit with draws of `count` more unanswered images, or of all that are left.

    Images that have been answered since the audit began are drawn too, at no cost to the user: without them,
    the sample of a stratum would not be random. Any first part of the draws is itself a stratified sample.
    """
    indices, strata = frame(audit, state.units)
    is_left = state.in_scope[indices] & ~state.drawn[indices]
    most = count + np.count_nonzero(state.is_answered)  # that one stratum can be asked for
    queues = [rng.permutation(indices[is_left & (strata == one)])[-most:].tolist() for one in range(len(audit.shares))]
    drawn_counts = np.bincount(strata[state.drawn[indices]], minlength=len(queues))

    draws = list(audit.draws)
    while count and any(queues):
        stratum = furthest_behind(audit.shares * [bool(queue) for queue in queues], drawn_counts)
        index = queues[stratum].pop()
        drawn_counts[stratum] += 1
        draws.append(Draw(int(state.units.items[index]), after_answer))
        count -= not state.is_answered[index]
    return replace(audit, draws=draws)


def furthest_behind(shares: Floats, counts: Ints) -> int:
    """Return the stratum that gets the next draw by Sainte-Laguë's rule, once each has had one."""
    return int(np.argmax(shares / np.where(counts, counts + 0.5, _MIN_WEIGHT)))
