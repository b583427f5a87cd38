"""A review's result at one moment: its predictions, its estimate, and its summary."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from pliant._base.cache import FittedCache
from pliant._base.tags import as_label
from pliant._base.text import count_of
from pliant._base.vectors import Floats, Ints
from pliant._cells.inputs import STILL_WIDTH
from pliant._geo.areas import Ground
from pliant._geo.footprints import are_points, geometries
from pliant._io.tables.own_columns import LABEL, MODEL, NONE_OF_THESE, PERSON
from pliant._learn.classifiers import UNKNOWN
from pliant._learn.detection import count_matches
from pliant._learn.yes_or_no import YES
from pliant._review.counts import Tallies, object_figures
from pliant._review.estimates import AREA, NO_INTERVAL, Interval, Sample, confusion, estimate, figure_names
from pliant._review.model import BLOCK_SIZE, Predictions, ReviewModel
from pliant._review.objects import NO_PEAKS, Objects, clicked, counted, distinct
from pliant._review.question import HAS_TAG, Question
from pliant._review.state import ReviewState
from pliant._store.audits import EARLIER, LATEST, StoredAudit, audit_of
from pliant._store.cells import CELL, ITEM, OBJECT, items_of
from pliant._store.places import Footprints, all_footprints
from pliant._store.review_file import count_taught, start_version
from pliant._store.reviews import count_absent, count_adopted
from pliant._store.scenes import has_only_tiles, has_scenes
from pliant._store.vector_cache import digest

NO_AUDIT = "No audit has been answered, so there is no estimate and no interval."

_COUNT_DECIMALS = 1


class Result:
    """A review's result. It reads the database on demand, so use it while its model's reader is open."""

    def __init__(self, name: str, model: ReviewModel, fitted: FittedCache, dates: Any = None) -> None:
        """With `dates`, it is of those dates' images alone. The model still learns from all answers."""
        self.name = name
        self.state = model.state if dates is None else model.state.on(dates)
        self.predictions = _predictions(model, np.flatnonzero(self.state.in_scope), fitted)
        self.items = self.state.units.items[self.predictions.indices]
        self._model = model
        self._fitted = fitted

    @cached_property
    def ids(self) -> list[str]:
        return self.state.keys_of(self.predictions.indices)

    @cached_property
    def _audit(self) -> StoredAudit | None:
        return audit_of(self.state.view.reader, self.state.id, LATEST if self.state.successor is None else EARLIER)

    @cached_property
    def sample(self) -> Sample:
        return Sample.of(self._audit, self.state)

    @cached_property
    def _samples(self) -> list[Sample]:
        """That of each factor."""
        rows = self.state.question.rows.values()
        if len(rows) == 1:
            return [self.sample]
        return [Sample.of(self._audit, self.state, slice(own[0], own[-1] + 1)) for own in rows]

    @property
    def has_estimate(self) -> bool:
        return any(sample.can_estimate for sample in self._samples)

    @cached_property
    def figures(self) -> dict[str, Interval]:
        if self.state.question.unit == OBJECT:
            names = figure_names(self.state.question, has_ground=False)
            return (
                object_figures(self.sample, self._tallies()) if self.has_estimate else dict.fromkeys(names, NO_INTERVAL)
            )
        return estimate(self.state.question, self.sample, self._samples, self.predictions, self.ground)

    @cached_property
    def objects(self) -> Objects:
        """Each object of a review of those, once."""
        return distinct(self.state, self.predictions.indices, Objects.listed(self.predictions.objects(self.state)))

    def _tallies(self) -> Tallies:
        state, indices, peaks = self.state, self.predictions.indices, self.predictions.peaks
        assert peaks is not None and self._model.objects is not None
        answers = [clicked(state, index) if index in state.points else NO_PEAKS for index in indices.tolist()]
        found, true = (counted(state, indices, Objects.listed(own)) for own in ([one.found for one in peaks], answers))
        matched = np.zeros(len(indices), np.int64)
        rows = np.intersect1d(found.rows, true.rows)
        for row, radius in zip(rows, self._model.objects.radius(state.view.reader, self.items[rows]), strict=True):
            matched[row] = count_matches(found.places[found.rows == row], true.places[true.rows == row], radius)
        return Tallies(
            np.bincount(found.rows, minlength=len(indices)), np.bincount(true.rows, minlength=len(indices)), matched
        )

    @cached_property
    def dates(self) -> list[str]:
        """The dates of its images, in rising order."""
        return _dates_of(self.footprints)

    @cached_property
    def footprints(self) -> Footprints:
        """Those of its images that have one, or of its cells' tiles."""
        everything = all_footprints(self.state.view.reader)
        return everything.only(np.isin(everything.items, items_of(self.items)))

    @property
    def model_name(self) -> str:
        return self.state.view.reader.card().name.rpartition("/")[2]

    def summary(self) -> dict[str, Any]:
        """Return the content of `Review.summary`."""
        return progress_of(self.name, self.state) | {
            "total": len(self.predictions.indices),
            "predicted": self._predicted_counts(),
            "audited": max(int(np.count_nonzero(sample.is_sampled)) for sample in self._samples),
            "dates": self.dates,
            "estimate": {name: list(interval) for name, interval in self.figures.items()},
            "confusion": self._confusion(),
            "from_to": self._from_to(),
            "notes": self._notes(),
        }

    def _confusion(self) -> list[dict[str, Any]]:
        """Return the cells of each factor's confusion matrix that are not empty. Without an audit there are none."""
        if self.state.question.is_yes_or_no:
            return []
        question, predictions = self.state.question, self.predictions
        cells = []
        for (factor, (own, *_)), sample in zip(question.rows.items(), self._samples, strict=True):
            if factor in question.tagged or not sample.can_estimate:
                continue
            words = question.choices.words[own]
            blind, classes = predictions.blind[own], predictions.classes[own]
            matrix = confusion(sample, blind, classes, len(words)).round(_COUNT_DECIMALS)
            cells += [
                {"factor": factor, "predicted": words[row], "true": words[column], "count": float(matrix[row, column])}
                for row, column in np.argwhere(matrix)
            ]
        return cells

    def _from_to(self) -> list[dict[str, Any]]:
        """Return, for a vocabulary between two dates, how many tiles and how much ground went from each word to each.

        Only later tiles are answered and audited, so the earlier word is the model's alone.
        """
        state, pairs = self.state, self.state.pairs
        if state.question.is_yes_or_no or pairs is None:
            return []
        earlier = []
        for start in range(0, len(self.items), BLOCK_SIZE):
            items = self.items[start : start + BLOCK_SIZE]
            if state.cells is None:
                inputs, _ = pairs.vectors(state.view.cache, pairs.find(items)[0])
            else:
                inputs = state.cells.scope.paired_reader.inputs(items)[:, -STILL_WIDTH:]
            earlier.append([table.argmax(axis=0) for table in self._model.learner.probabilities(inputs)])

        choices = state.question.choices
        areas = None if self.ground is None else self.ground.own_areas
        cells = []
        for factor, words, was, now in zip(
            choices.factors, choices.words, np.concatenate(earlier, axis=1), self.predictions.classes, strict=True
        ):
            for before, after in () if factor in state.question.tagged else np.unique([was, now], axis=1).T:
                is_member = (was == before) & (now == after)
                cell = {"factor": factor, "from": words[before], "to": words[after], "count": int(is_member.sum())}
                cells.append(cell | {AREA: None if areas is None else float(areas[is_member].sum())})
        return cells

    @cached_property
    def ground(self) -> Ground | None:
        """The ground under the images, or None if none has an area."""
        footprints = self.footprints.only(~are_points(self.footprints.corners))
        if not len(footprints.items) or self.state.question.unit == OBJECT:
            return None
        if (cells := self.state.cells) is not None:
            return Ground.apart(cells.scope.cell_areas[cells.reader.grid.indices_of(items_of(self.items))])

        def cut_up() -> Ground:
            shapes = np.full(len(self.items), None, object)
            shapes[np.searchsorted(self.items, footprints.items)] = geometries(footprints.corners, footprints.shapes)
            return Ground.under(shapes)

        key = (digest(self.items, footprints.items, footprints.corners), hash(tuple(footprints.shapes)))
        return self._fitted.get("ground", cut_up, key)

    def _predicted_counts(self) -> dict[str, Any]:
        if self.state.question.unit == OBJECT:
            return {"objects": len(self.objects.rows), "images": len(np.unique(self.objects.rows))}
        choices = self.state.question.choices
        counts: dict[str, dict[str, int]] = {}
        for row, (factor, classes) in enumerate(zip(choices.factors, self.predictions.classes, strict=True)):
            of_classes = np.bincount(classes, minlength=len(choices.words[row])).tolist()
            counts.setdefault(factor, {}).update(zip(self.state.question.reported_words(row), of_classes, strict=False))
        return next(iter(counts.values())) if self.state.question.is_yes_or_no else counts

    def _notes(self) -> list[str]:
        state = self.state
        sample = self.sample
        notes = []
        if taught := count_taught(state.view.reader, state.id):
            what = {ITEM: "images", CELL: "cells", OBJECT: "patches"}[state.question.unit]
            notes.append(
                f"It was taught with {taught:,} {what} elsewhere. Only an audit shows how well that holds here."
            )
        elif self._model.objects is not None and self._model.objects.detector is None:
            notes.append("The words found no object to start from. Mark a few, and it will look for their like.")
        elif state.question.unit == OBJECT and not len(state.labels.indices):
            notes.append("With no answers to learn from, the marks are guesses.")
        elif state.question.is_yes_or_no and not len(state.labels.indices):
            notes.append("With no answers to learn from, the line between yes and no is a guess.")
        if not self.has_estimate:
            notes.append(NO_AUDIT)
        elif not sample.can_estimate:
            notes.append("The audit has no answers for some factor, which so has no estimate. Audit again.")
        elif sample.is_open.any():
            if gaps := np.count_nonzero(sample.is_gap):
                notes.append(
                    f"The audit lacks the answers for {count_of(gaps, 'image')}, so the intervals allow for any answer."
                )
            if new := np.count_nonzero(sample.is_open & sample.is_outside):
                notes.append(
                    f"The audit could not draw {count_of(new, 'newer image')}, which widens the intervals. Audit again."
                )
            if np.any(sample.is_known_rest & ~sample.is_outside):
                notes.append("There are answers from after the audit. A new audit would show what they have improved.")
        if state.successor is not None:
            notes.append("The estimate is that of the last audit, until the new one has about as many answers.")
        if stale := np.count_nonzero(state.in_scope & state.is_stale.any(axis=0)):
            notes.append(
                f"The words have changed since you answered {count_of(stale, 'image')}. Such an answer counts as "
                f"{NONE_OF_THESE!r}, until the image is asked about again."
            )
        if state.question.is_yes_or_no and state.question.unit == ITEM and has_scenes(state.view.reader):
            notes.append("The count is of tiles, not of objects. Ground under several tiles of yes counts once.")
        if len(self.dates) > 1:
            notes.append(f"These figures cover {len(self.dates):,} dates together. Each date has figures of its own.")
        if absent := count_absent(state.view.reader, state.id):
            notes.append(f"The answers for {absent:,} images wait for those images to return to the collection.")
        return notes


def _predictions(model: ReviewModel, indices: Ints, fitted: FittedCache) -> Predictions:
    """Those of many cells take long, so they are kept until an answer changes them."""
    state = model.state
    if state.cells is None:
        return Predictions.of(model, indices)
    version = (state.id, start_version(state.view.reader, state.id), repr(state.question), state.cells.scope.key)
    key = (version, digest(state.units.items, indices, state.taught, state.answered, state.labels.indices))
    return fitted.get("predictions", partial(Predictions.of, model, indices), key)


def progress_of(name: str, state: ReviewState) -> dict[str, Any]:
    """Return a summary that lacks the result, and so needs no features. Its total counts invalid cells too."""
    reader, cells = state.view.reader, state.cells
    has_answer = state.in_scope & np.any(state.answered != UNKNOWN, axis=0)
    items = state.items_in_scope
    footprints = all_footprints(reader)
    return {
        "name": name,
        "question": state.question.describe(),
        "vocabulary": None if state.question.is_yes_or_no else state.question.vocabulary,
        "tagged": state.question.tagged,
        "model": reader.card().name.rpartition("/")[2],
        "unit": "cells" if cells is not None else "tiles" if has_only_tiles(reader) else "images",
        "counts_objects": state.question.unit == OBJECT,
        "total": len(items) if cells is None else cells.scope.cell_count,
        "answered": int(np.count_nonzero(has_answer)),
        "partly_answered": int(np.count_nonzero(has_answer & ~state.is_answered)),
        "taught": count_taught(reader, state.id),
        "adopted": count_adopted(reader, state.id),
        "skipped": int(np.count_nonzero(state.in_scope & state.skipped & ~has_answer)),
        "predicted": None,
        "audited": state.audited,
        "awaiting_audit": state.keys_of(state.latest.pending),
        "dates": _dates_of(footprints.only(np.isin(footprints.items, items))),
        "is_of_change": state.question.scope.is_change,
        "compared_dates": _compared_dates(state, footprints),
        "estimate": {},
        "confusion": [],
        "from_to": [],
        "notes": [],
    }


def _dates_of(footprints: Footprints) -> list[str]:
    return [date for date in np.unique(footprints.dates).tolist() if date]


def _compared_dates(state: ReviewState, footprints: Footprints) -> list[str] | None:
    """Return the latest of the earlier dates of a review of change, and the latest of its later ones."""
    if state.pairs is None:
        return None
    sides = (state.pairs.earlier[:, 0], state.pairs.later)
    return [str(np.unique(footprints.dates[np.isin(footprints.items, items)])[-1]) for items in sides]


def values_of(state: ReviewState, predictions: Predictions) -> list[Any]:
    """Return each image's result as an answer in Python's form."""
    if predictions.peaks is None:
        return as_values(state.question, predictions.classes)
    return [list(map(tuple, peaks.places.tolist())) for peaks in predictions.objects(state)]


def as_values(question: Question, classes: Any) -> list[Any]:
    """Return classes (f, m) as m answers in Python's form. A factor whose class is `UNKNOWN` is left out."""
    values = [question.values(factor) for factor in range(len(classes))]
    if question.is_yes_or_no:
        return [values[0][number] for number in classes[0].tolist()]

    def value_of(factor: str, column: list[int]) -> Any:
        words = [values[row][column[row]] for row in question.rows[factor]]
        return list(filter(None, words)) if factor in question.tagged else words[0]

    return [
        {factor: value_of(factor, column) for factor, rows in question.rows.items() if column[rows[0]] != UNKNOWN}
        for column in classes.T.tolist()
    ]


def result_words(question: Question, factor: str, classes: Any) -> Any:
    """Return (m,) each image's word or tags of one factor as a table has them, from all classes (f, m)."""
    rows = question.rows[factor]
    if factor not in question.tagged:
        return np.array(question.choices.words[rows[0]])[classes[rows[0]]]
    tags = np.array([question.tags[row] for row in rows])
    return np.array([as_label(tags[has_tag]) or NONE_OF_THESE for has_tag in (classes[rows] == HAS_TAG).T])


def reported_probabilities(question: Question, predictions: Predictions) -> Floats:
    """Return (factors, m) the probability of yes, or else that of each factor's predicted class, or set of tags."""
    chances = np.array([predictions.chances[rows].prod(axis=0, dtype=np.float64) for rows in question.rows.values()])
    is_of_yes = question.is_yes_or_no and question.unit != OBJECT
    return np.where(predictions.classes == YES, chances, 1 - chances) if is_of_yes else chances


def deciders(question: Question, predictions: Predictions) -> Any:
    """Return (factors, m) who has decided each factor. It is the model if that has decided any of its tags."""
    is_answered, is_labelled = (
        np.array([mask[rows].all(axis=0) for rows in question.rows.values()])
        for mask in (predictions.answered != UNKNOWN, predictions.is_labelled)
    )
    return np.select([is_answered, is_labelled], [PERSON, LABEL], MODEL)
