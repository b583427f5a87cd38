"""A review's counts, areas, precisions, recalls and accuracies, each with a 95% interval, from its audit.

Answered images are known. The audit only has to tell what is true of the others, which are called open.
"""

from dataclasses import dataclass

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._geo.areas import Ground
from pliant._learn.classifiers import UNKNOWN
from pliant._learn.intervals import Counts, Simulated, hits_in_rest
from pliant._learn.yes_or_no import YES
from pliant._review.audit import frame
from pliant._review.model import Predictions
from pliant._review.question import Question
from pliant._review.state import Mask, ReviewState
from pliant._store.audits import StoredAudit
from pliant._store.cells import OBJECT

Interval = tuple[float, float, float] | tuple[None, None, None]  # the value, its lower bound and its upper bound

NO_INTERVAL: Interval = (None, None, None)
AREA = "area_km2"

_TINY = 1e-30  # keeps a ratio defined for an empty stratum


@dataclass(frozen=True)
class Sample:
    """An audit as it stands, for the m images in a review's scope. Each array is (m,).

    Attributes
    ----------
    strata
        Each image's stratum. The last is of those that could not be drawn: new ones, and ones that had an answer.
    is_sampled, is_gap
        Whether it was drawn and answered; and whether it was drawn, and then skipped or passed over.
        Draws after the last that was dealt with count as not made, so a person may stop at any point.
    is_held_out
        Whether it was drawn first, and answered afterwards.
    """

    strata: Ints
    stratum_count: int
    is_open: Mask
    is_sampled: Mask
    is_gap: Mask
    is_held_out: Mask

    @classmethod
    def of(cls, audit: StoredAudit | None, state: ReviewState, factors: slice = slice(None)) -> "Sample":
        """Return the sample for some factors. An outdated answer is a gap, since it may now be any word."""
        units = state.units
        last_stratum = 0 if audit is None else len(audit.shares)
        strata = np.full(len(units), last_stratum)
        if audit is not None:
            indices, own_strata = frame(audit, units)
            strata[indices] = own_strata

        is_known = np.all(state.is_known[factors], axis=0)
        is_held_out = state.held_out[factors].any(axis=0) & np.all(state.answered[factors] != UNKNOWN, axis=0)
        drawn = units.find([draw.item for draw in state.draws])
        dealt_with = np.flatnonzero(is_held_out[drawn] | state.declined[drawn])
        reached = np.zeros(len(units), bool)
        reached[drawn[: dealt_with.max(initial=-1) + 1]] = True

        scope = state.in_scope
        is_open = ~is_known[scope]
        return cls(
            strata[scope],
            last_stratum + 1,
            is_open,
            reached[scope] & ~is_open,
            reached[scope] & is_open,
            is_held_out[scope] & ~is_open,
        )

    @property
    def can_estimate(self) -> bool:
        return bool(self.is_sampled.any() or not self.is_open.any())

    @property
    def is_outside(self) -> Mask:
        """Whether an image could not be drawn."""
        return self.strata == self.stratum_count - 1

    @property
    def is_known_rest(self) -> Mask:
        """Whether an image has an answer, but is not in the sample."""
        return ~self.is_open & ~self.is_sampled

    def tally(self, values: Floats | Ints | Mask) -> Floats:
        """Return the sum of some values (m,) in each stratum."""
        return np.bincount(self.strata, values, self.stratum_count).astype(np.float64)

    def counts(self, is_hit: Mask, sizes: Floats | None = None) -> Counts:
        """Return the sample's counts. With sizes (m,), they are weighted, and shrunk to Kish's effective number."""
        weights = self.is_sampled * (1.0 if sizes is None else sizes)
        scales = self.tally(weights) / (self.tally(weights**2) + _TINY)
        return Counts(
            hits=scales * self.tally(weights * is_hit),
            misses=scales * self.tally(weights * ~is_hit),
            gaps=self.tally(self.is_gap),
            rest=self.tally(~self.is_sampled).astype(np.int64),
        )


def estimate(
    question: Question, whole: Sample, of_factors: list[Sample], predictions: Predictions, ground: Ground | None
) -> dict[str, Interval]:
    """Return a review's figures by name. `ground` is that under the m images, if they are tiles.

    Each factor has its own sample, so a factor that is added or changed leaves the figures of the others as they are.
    """
    rng = np.random.default_rng(0)
    classes = predictions.classes
    is_wrong = predictions.blind != classes
    figures = {}
    if whole.can_estimate:
        figures["accuracy"] = _accuracy(whole, is_wrong.any(axis=0), rng)
        if question.is_yes_or_no:
            figures |= yes_or_no_figures(whole, classes[0] == YES, is_wrong[0], ground, rng)

    areas = None if ground is None else ground.own_areas
    for (factor, rows), sample in zip(question.rows.items(), of_factors, strict=True):
        if question.is_yes_or_no or not sample.can_estimate:
            continue
        is_alone = len(of_factors) == 1
        is_any_wrong = is_wrong[rows].any(axis=0)
        figures[f"accuracy:{factor}"] = figures["accuracy"] if is_alone else _accuracy(sample, is_any_wrong, rng)
        for row in rows:
            blind = predictions.blind[row]
            matrix = confusion(sample, blind, classes[row], len(question.choices.words[row]))
            false, missed = (matrix.sum(axis=axis) - matrix.diagonal() for axis in (1, 0))
            for own, word in enumerate(question.reported_words(row)):
                errors = (false[own], missed[own])
                of_word = _word_figures(sample, classes[row] == own, blind == own, errors, areas, rng)
                figures |= {f"{name}:{factor}={word}": interval for name, interval in of_word.items()}
    return {name: figures.get(name, NO_INTERVAL) for name in figure_names(question, has_ground=ground is not None)}


def figure_names(question: Question, *, has_ground: bool) -> list[str]:
    area = [AREA] if has_ground else []
    if question.unit == OBJECT:
        return ["count", "precision", "recall"]
    if question.is_yes_or_no:
        return ["count", "precision", "recall", "accuracy", *area]
    names = ["accuracy"]
    for factor, rows in question.rows.items():
        words = [word for row in rows for word in question.reported_words(row)]
        names.append(f"accuracy:{factor}")
        names += [f"{name}:{factor}={word}" for word in words for name in ("count", *area, "precision", "recall")]
    return names


def _accuracy(sample: Sample, is_wrong: Mask, rng: np.random.Generator) -> Interval:
    anything = np.ones(len(is_wrong), bool)
    return _share_right(_open_errors(sample, is_wrong, anything, anything, rng), len(is_wrong))


def _word_figures(
    sample: Sample,
    is_word: Mask,
    was_word: Mask,
    errors: tuple[float, float],
    areas: Floats | None,
    rng: np.random.Generator,
) -> dict[str, Interval]:
    """Return one word's count, precision, recall and area, as Olofsson et al. (2014) adjust a map's by its errors.

    `is_word` (m,) is the prediction for an open image, and the truth for an answered one. `was_word` (m,) is the
    prediction that the audit tests. The count is the predicted one, less the false members and plus the missed ones.
    `errors` has those two from the confusion matrix, so that what one word loses the others gain.
    """
    is_false = was_word & ~is_word
    false_by_stratum = _errors_by_stratum(sample, is_false, is_word, ~is_word, rng)
    missed = _errors_by_stratum(sample, is_word & ~was_word, ~is_word, is_word, rng, (is_false, false_by_stratum))
    false = false_by_stratum.total()._replace(value=np.array(errors[0]))
    missed = missed.total()._replace(value=np.array(errors[1]))

    def total(sizes: Floats) -> Interval:
        """An error may be of the largest image or of the smallest, and each bound assumes the worse."""
        open_sizes = sizes[sample.is_open] if sample.is_open.any() else np.zeros(1)
        least, mean, most = open_sizes.min(), open_sizes.mean(), open_sizes.max()
        predicted = sizes[is_word].sum()
        bounds = sizes[is_word & ~sample.is_open].sum(), sizes[is_word | sample.is_open].sum()
        return Simulated(
            value=np.clip(predicted + mean * (missed.value - false.value), *bounds),
            low=np.clip(predicted + least * missed.low - most * false.high, *bounds),
            high=np.clip(predicted + most * missed.high - least * false.low, *bounds),
        ).interval()

    possible = (
        false.at_most(np.count_nonzero(is_word & sample.is_open)),
        missed.at_most(np.count_nonzero(~is_word & sample.is_open)),
    )
    figures = {"count": total(np.ones(len(is_word))), **precision_and_recall(int(is_word.sum()), *possible)}
    return figures if areas is None else {**figures, AREA: total(areas)}


def confusion(sample: Sample, blind: Ints, classes: Ints, class_count: int) -> Floats:
    """Return how many images are estimated to have each predicted class (rows) and true class (columns).

    `blind` and `classes` (m,) are one factor's, as `Predictions` has them. The open images of a predicted class are
    shared out as its audited ones are, each of which weighs as many open images as its stratum has for each answer.
    The answered images are right, and so are those of a class of which none was audited.
    """
    weights = sample.tally(sample.is_open) / (sample.tally(sample.is_held_out) + _TINY)
    audited = np.zeros((class_count, class_count))
    is_audited = sample.is_held_out
    np.add.at(audited, (blind[is_audited], classes[is_audited]), weights[sample.strata[is_audited]])

    open_counts = np.bincount(classes[sample.is_open], minlength=class_count)
    matrix = open_counts[:, None] * audited / (audited.sum(axis=1, keepdims=True) + _TINY)
    return matrix + np.diag(np.bincount(classes, minlength=class_count) - matrix.sum(axis=1))


def yes_or_no_figures(
    sample: Sample, is_yes: Mask, is_wrong: Mask, ground: Ground | None, rng: np.random.Generator
) -> dict[str, Interval]:
    """`is_yes` (m,) is the prediction for an open image, and the truth for an answered one."""
    figures: dict[str, Interval] = {"count": _total_of_yes(sample, is_yes, np.ones(len(is_yes)), rng).interval()}
    false_yes = _open_errors(sample, is_wrong & ~is_yes, can_be=is_yes, could_have_been=~is_yes, rng=rng)
    false_no = _open_errors(sample, is_wrong & is_yes, can_be=~is_yes, could_have_been=is_yes, rng=rng)
    figures |= precision_and_recall(int(is_yes.sum()), false_yes, false_no)
    if ground is not None:
        figures[AREA] = _area_of_yes(sample, is_yes, ground, false_yes, false_no, rng)
    return figures


def _total_of_yes(sample: Sample, is_yes: Mask, sizes: Floats, rng: np.random.Generator) -> Simulated:
    """Return the total size of the images that are truly yes. It rests on the strata alone, not on today's model."""
    counts = sample.counts(is_yes, sizes)
    open_size = sample.tally(sizes * sample.is_open)
    rest_size = sample.tally(sizes * ~sample.is_sampled)
    found_in_rest = sample.tally(sizes * (is_yes & sample.is_known_rest))
    found = sample.tally(sizes * (is_yes & ~sample.is_open))

    def with_open(yes_in_rest: Floats) -> Floats:
        return found + np.clip(yes_in_rest - found_in_rest, 0, open_size)

    sampled = counts.hits + counts.misses
    guessed = sample.tally(sizes * is_yes)  # for a stratum with no sample
    value = np.where(sampled > 0, with_open(rest_size * counts.hits / (sampled + _TINY)), guessed)
    low, high = hits_in_rest(counts, open_size > 0, rng)
    mean_size = rest_size / np.maximum(counts.rest, 1)
    return Simulated(value, with_open(mean_size * low), with_open(mean_size * high)).total()


def _area_of_yes(
    sample: Sample, is_yes: Mask, ground: Ground, false_yes: Simulated, false_no: Simulated, rng: np.random.Generator
) -> Interval:
    """Return the area of the union of the tiles that are truly yes.

    Tiles overlap, so that is no sum over tiles, which is what a sample can estimate. Three things bound it:

    1. Each wrong prediction takes at most one tile's area from the predicted union, or adds that much.
    2. It lies between the sum of the tiles' own shares of the ground and the sum of their whole areas.
       Where nothing overlaps, those are equal, and they alone decide.
    3. It holds the tiles that are answered yes, and no more than those and the open ones.
    """
    own_areas, whole_areas = ground.own_areas, ground.whole_areas
    predicted = ground.area_under(is_yes)
    largest = whole_areas[sample.is_open].max(initial=0)
    by_errors = Simulated(
        value=np.array(predicted), low=predicted - largest * false_yes.high, high=predicted + largest * false_no.high
    )
    _, low, high = by_errors.interval()

    by_shares = _total_of_yes(sample, is_yes, own_areas, rng).interval()
    by_wholes = _total_of_yes(sample, is_yes, whole_areas, rng).interval()
    union_for_each_share = predicted / own_areas[is_yes].sum() if predicted else 1
    figures = np.clip([union_for_each_share * by_shares[0], low, high], by_shares, np.maximum(by_shares, by_wholes))

    least, most = ground.area_under(is_yes & ~sample.is_open), ground.area_under(is_yes | sample.is_open)
    return Simulated(*figures.clip(least, most)).interval()


def _open_errors(
    sample: Sample, is_error: Mask, can_be: Mask, could_have_been: Mask, rng: np.random.Generator
) -> Simulated:
    """Return the total of `_errors_by_stratum`."""
    errors = _errors_by_stratum(sample, is_error, can_be, could_have_been, rng)
    return errors.total().at_most(np.count_nonzero(can_be & sample.is_open))


def _errors_by_stratum(
    sample: Sample,
    is_error: Mask,
    can_be: Mask,
    could_have_been: Mask,
    rng: np.random.Generator,
    others: tuple[Mask, Simulated] | None = None,
) -> Simulated:
    """Return the numbers of open images whose predictions are errors of some kind.

    `can_be` says which open images could be such errors. The sample tells how many errors a stratum would have if no
    one had answered the rest of it. People do not answer at random, so the answers since the audit may have mended
    no error, or one for each image that `could_have_been` one. The two bounds assume those two extremes.

    `others` are errors of the opposite kind, with their numbers. No image is both, so more of those leave room for
    fewer of these. To take the two as independent would make the interval of their difference too narrow.
    """
    mended = sample.tally(could_have_been & sample.is_known_rest)
    counts = sample.counts(is_error)

    # A sample overstates the errors of some strata, and understates those of others. To cut each down to what can be
    # would keep only the understatements, so a stratum with a sample is bounded by all of its open images.
    most = sample.tally(can_be & sample.is_open)
    most = np.where((most > 0) & (counts.hits + counts.misses > 0), sample.tally(sample.is_open), most)
    if others is None:
        low, high = hits_in_rest(counts, most > 0, rng)
    else:
        is_other, other = others
        counts = counts._replace(misses=np.maximum(counts.misses - sample.counts(is_other).hits, 0))
        low, high = hits_in_rest(counts, most > 0, rng, taken=(other.high, other.low))
    rates = sample.tally(is_error & sample.is_held_out) / (sample.tally(sample.is_held_out) + _TINY)
    value = np.minimum(rates * sample.tally(sample.is_open), most)
    return Simulated(value, np.clip(low - mended, 0, most), np.minimum(high, most))


def precision_and_recall(predicted: int, false_yes: Simulated, false_no: Simulated) -> dict[str, Interval]:
    """Return those of so many `predicted` yeses."""

    def recall(wrong: Floats, missed: Floats) -> Floats:
        """If nothing is there to be found, nothing has been missed."""
        found = predicted - wrong
        return np.where(found + missed > 0, found / np.maximum(found + missed, _TINY), 1)

    recalls = Simulated(
        value=recall(false_yes.value, false_no.value),
        low=recall(false_yes.high, false_no.high),
        high=recall(false_yes.low, false_no.low),
    )
    return {"precision": _share_right(false_yes, predicted), "recall": recalls.interval()}


def _share_right(errors: Simulated, count: int) -> Interval:
    """Return the share of `count` images that are no errors. Of no images there is no share."""
    if not count:
        return NO_INTERVAL
    return Simulated(1 - errors.value / count, 1 - errors.high / count, 1 - errors.low / count).interval()
