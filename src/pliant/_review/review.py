"""`Review`: a question about every image of a collection. It keeps nothing between calls, so threads can share it."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError, listing, unknown
from pliant._base.files import StrPath, writing
from pliant._base.vectors import Ints
from pliant._io.layers import Layer, export_layer
from pliant._learn.classifiers import UNKNOWN
from pliant._learn.yes_or_no import YES
from pliant._review.answers import checked_answers, read_answers
from pliant._review.asking import asks_nothing, new_review
from pliant._review.audit import draw_more, is_outdated, new_audit
from pliant._review.estimates import NO_INTERVAL
from pliant._review.export import REVIEW_LAYER, is_report, result_layer, result_report
from pliant._review.model import Predictions, ReviewModel, choose, fit_model
from pliant._review.question import Question, checked_name
from pliant._review.result import NO_AUDIT, Result, as_values, deciders, reported_probabilities, review_html
from pliant._review.state import ReviewState
from pliant._search.request import Request, in_one_line, input_files
from pliant._search.workspace import Workspace
from pliant._store import reviews as store
from pliant._store.reader import Item, Reader

MAX_NEXT = 1_000  # images
MAX_AUDIT = 10_000

_SHOWN_QUESTIONS = 10  # in a notebook; as many as `next` gives by default
_log = logging.getLogger("pliant")


class Proposal(NamedTuple):
    """An image with its prediction in Python's form, and for each factor its probability and who decided it."""

    item: Item
    value: Any
    probabilities: list[float]
    deciders: list[str]
    content: bytes | None  # the SHA-256 of its file


class Batch(NamedTuple):
    """Answers that were stored together: the number by which to undo them, and how many images they are of."""

    number: int | None
    images: int


class Members(NamedTuple):
    """The item numbers (m,) of the images of one class, in rising order, and whether a person has said so of each."""

    items: Ints
    is_answered: NDArray[np.bool_]


class Review:
    """A question about every image of a collection, with the answers so far and a model that learns from them.

    Get one from `Collection.review`. All that it knows is stored in the collection, so it needs no saving, and
    several programs may use it at once.

    Attributes
    ----------
    name : str
        The name by which `Collection.review` opens it.
    """

    def __init__(self, workspace: Workspace, name: str, request: Request) -> None:
        """Open the review of this name, or create it if a request asks a question."""
        self.name = checked_name(name)
        self._workspace = workspace
        self._database = workspace.database
        self._check_outputs = partial(workspace.check_outputs, inputs=input_files(request))
        if asks_nothing(request):
            with self._database.reading() as reader:
                self._find(reader)
        else:
            self._start(request)

    def _start(self, request: Request) -> None:
        """If the review exists, the request must agree with it, and may add words."""
        with self._workspace.viewing(check_all=True) as view:
            new = new_review(request, self._workspace, view)
            stored = store.find_review(view.reader, self.name)
        if stored is not None and _merged(stored, new.question) == Question(**stored.question):
            return  # nothing is written, so this works in a read-only folder

        with self._database.answering() as writer:
            if (stored := store.find_review(writer, self.name)) is not None:
                store.set_question(writer, stored.id, asdict(_merged(stored, new.question)))
            else:
                number = store.add_review(writer, self.name, asdict(new.question), new.composer)
                store.add_answers(writer, number, [mark for mark in new.marks if writer.vector(mark.item) is not None])

    def __repr__(self) -> str:
        return f"<Review {self.name!r}>"

    def _repr_html_(self) -> str:
        return review_html(self.summary(), [proposal.item for proposal in self.propose(_SHOWN_QUESTIONS)])

    # Its question

    @property
    def question(self) -> Question:
        with self._database.reading() as reader:
            return self._find(reader)[1]

    def add_words(self, words: Mapping[str, Any]) -> None:
        """Add words or factors to the vocabulary, as ``{factor: words}``.

        An image that was "none of these" in a factor that gets a word becomes unanswered in it.
        """
        self.question.require_known(self.name)
        widened = self.question.with_words(words)
        with self._workspace.viewing() as view:
            for factor_words in widened.choices.words:
                view.context.word_logits(factor_words[:-1])  # refuses a word that the model cannot embed
        with self._database.answering() as writer:
            number, question = self._find(writer)
            store.set_question(writer, number, asdict(question.with_words(words)))

    def delete(self) -> None:
        """Delete the review with its answers and audit, for good. The labels that it has set stay."""
        with self._database.answering() as writer:
            store.delete_review(writer, self._find(writer)[0])

    # Asking

    def next(self, n: int = 10) -> list[str]:
        """Return the ids of up to `n` images whose answers would teach most. Until you answer, they stay the same."""
        return [proposal.item.id for proposal in self.propose(n)]

    def propose(self, count: int) -> list[Proposal]:
        """Do as `next`, and give each image with the model's prediction."""
        _check_count(count, MAX_NEXT)
        with self._reviewing() as state:
            model = fit_model(self._workspace, state)
            return _proposals(model, choose(model, count))

    def audit(self, n: int = 100, *, seed: int | None = None) -> list[str]:
        """Return the ids of `n` images drawn at random with known chances. Answer them like the rest.

        Images that an earlier call drew, and that still have no answer, come first.
        """
        _check_count(n, MAX_AUDIT)
        if seed is not None and (not isinstance(seed, Integral) or seed < 0):
            raise PliantError(f"A seed is a whole number from 0 up, not {seed!r}.")
        rng = np.random.default_rng(seed)
        while not self._draw(n, rng):
            pass  # another client has drawn meanwhile, so its draws now wait
        with self._reviewing() as state:
            return state.view.reader.keys_of(state.view.cache.items[state.pending[:n]])

    def _draw(self, count: int, rng: np.random.Generator) -> bool:
        """Draw until `count` images wait. Return False if the audit has changed meanwhile, and nothing was stored."""
        with self._reviewing() as state:
            earlier_draws = state.draws
            is_open = state.in_scope & ~state.is_answered
            if len(state.pending) >= count or not is_open.any():
                return True
            audit = store.audit_of(state.view.reader, state.id)
            if audit is None or is_outdated(audit, state, count):
                if state.held_out.any():
                    _log.info("A new audit begins, and gives the estimate from now on. The last one now teaches.")
                state = ReviewState.read(state.id, state.question, state.view, [])
                predictions = Predictions.of(fit_model(self._workspace, state), np.flatnonzero(is_open))
                audit = new_audit(state, predictions, count)
            audit = draw_more(audit, state, count - len(state.pending), store.last_answer(state.view.reader), rng)

        with self._database.answering() as writer:
            if self._find(writer)[0] != state.id or store.draws_of(writer, state.id) != earlier_draws:
                return False
            store.set_audit(writer, state.id, audit)
        return True

    # Answers

    @property
    def answers(self) -> dict[str, Any]:
        """What people have answered, by id, in the form that `answer` takes. Skips are left out."""
        with self._workspace.viewing(check_all=True) as view:
            number, question = self._find(view.reader)
            state = ReviewState.read(number, question, view, [])
            indices = np.flatnonzero(np.any(state.answered != UNKNOWN, axis=0))
            ids = view.reader.keys_of(view.cache.items[indices])
        return dict(zip(ids, as_values(question, state.answered[:, indices]), strict=True))

    def answer(self, answers: Mapping[str, Any] | StrPath) -> Batch:
        """Store answers at once. If any is faulty, none is stored. A later answer replaces an earlier one.

        It returns a receipt, by which `undo` can take them back.

        Parameters
        ----------
        answers
            ``{id: True or False}``, or ``{id: {factor: word}}`` with any of the factors. The word None means
            "none of these". It may also be the path of a filled table.
        """
        parts: list[Any] = [answers]
        if isinstance(answers, str | os.PathLike):
            with self._database.reading() as reader:
                parts = read_answers(answers, self.name, self._find(reader)[1], reader)
        outside = self._items_outside()
        with self._database.answering() as writer:
            number, question = self._find(writer)
            question.require_known(self.name)
            checked = [answer for part in parts for answer in checked_answers(part, question, writer)]
            if len(strays := np.intersect1d(outside, [answer.item for answer in checked])):
                raise PliantError(
                    f"The review {self.name!r} is only of the images that pass its filters "
                    f"({in_one_line(question.filters)}), and not of {listing(map(repr, writer.keys_of(strays)), 3)}. "
                    "No answer was stored."
                )
            batch = store.add_answers(writer, number, checked) if checked else None
        return Batch(batch, len({answer.item for answer in checked}))

    def _items_outside(self) -> Ints:
        """Return the numbers of the items that the review's filters leave out."""
        if not self.question.filters:
            return np.empty(0, np.int64)
        with self._workspace.viewing(check_all=True, may_be_empty=True) as view:
            state = ReviewState.read(*self._find(view.reader), view, [])
            return view.cache.items[~state.in_scope]

    def skip(self, ids: str | Iterable[str]) -> Batch:
        """Pass over images that you cannot judge. `next` does not offer them again, but you can still answer them."""
        listed = ids if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
        return self.answer(dict.fromkeys(listed))

    def undo(self, batch: Batch | int | None = None) -> list[str]:
        """Take back the latest call of `answer` or `skip`, with the labels that it set, and return its ids.

        To take back an earlier call, give what it returned as `batch`. One that is undone already has no ids.
        """
        number = batch.number if isinstance(batch, Batch) else batch
        if batch is not None and number is None:
            return []  # that call stored nothing
        if not isinstance(number, int | None):
            raise PliantError(f"Give what answer or skip returned, not {batch!r}.")
        with self._database.answering() as writer:
            return store.undo_batch(writer, self._find(writer)[0], number)

    # Results

    def predict(self) -> dict[str, Any]:
        """Return the result for every image, by id, in the form that `answer` takes. An answer overrules the model."""
        with self._result() as result:
            return dict(zip(result.ids, as_values(result.state.question, result.predictions.classes), strict=True))

    def proposals(self, ids: list[str]) -> list[Proposal]:
        """Return the predictions for those of some ids that are in the review."""
        with self._reviewing() as state:
            items = [item for item in map(state.view.reader.find, ids) if item is not None]
            indices = state.view.cache.find(items)
            return _proposals(fit_model(self._workspace, state), indices[state.in_scope[indices]])

    def members(self, factor: str | None, word: str | None) -> Members:
        """Return the images that are called yes, or in a review with a vocabulary those called a factor's word."""
        with self._result() as result:
            question = result.state.question
            predictions = result.predictions
            items = result.state.view.cache.items[predictions.indices]
        number = 0 if question.is_yes_or_no else question.factor_number(factor)
        wanted = YES if question.is_yes_or_no else question.classes[number].find(word or "")
        if wanted is None:
            raise unknown(question.choices.factors[number], word, question.choices.words[number])
        is_member = predictions.classes[number] == wanted
        return Members(items[is_member], predictions.answered[number, is_member] != UNKNOWN)

    def estimate(self, *, dates: Any = None) -> dict[str, Any]:
        """Return what the audit shows, as ``{name: (value, low, high)}`` with 95% intervals.

        Every review has the ``accuracy`` of `predict`, from 0 to 1. With a vocabulary, an image is right only if every
        factor is. A review of yes or no also has the ``precision`` and ``recall`` of `predict`, the ``count`` of the
        images that are truly yes, and for tiles their ``area_km2``. One with a vocabulary has those four for each
        word, as in ``count:colour=red``, and each factor's accuracy, as in ``accuracy:colour``.

        With no audit, all three numbers are None, and a warning is logged. So are those of a precision if
        nothing is predicted to have the class. With `dates`, as for `Collection.search`, only their images count.
        """
        with self._result(dates) as result:
            figures = result.figures
        if figures["accuracy"] == NO_INTERVAL:
            _log.warning(NO_AUDIT)
        return figures

    def summary(self, *, dates: Any = None) -> dict[str, Any]:
        """Return the question, the progress, the estimate and any notes, as ``pliant review show --json`` does."""
        with self._result(dates) as result:
            return result.summary()

    def export(self, path: StrPath, *, only_yes: bool = False, merge: bool = False, dates: Any = None) -> None:
        """Write a row for every image to a .csv, .parquet, .geojson or .gpkg file, or a report to an .html file.

        A GeoPackage keeps its other layers. The new one is called ``review``, unless you name it as in
        ``areas.gpkg#tanks``.

        Parameters
        ----------
        only_yes
            Write only the rows that are yes.
        merge
            Write a polygon with its area for each patch of neighbouring tiles that have one date, and are yes or have
            the same words.
        dates
            Write only the images of these dates, with their own estimate.
        """
        path = Path(path)
        if is_report(path):
            self._check_outputs([path])
            content = self.report(dates)
            with writing(path) as file:
                file.write(content)
        else:
            layer_for = partial(self.layer, only_yes=only_yes, merge=merge, dates=dates, with_paths=True)
            export_layer(path, REVIEW_LAYER, self._check_outputs, layer_for)

    def layer(self, file_format: str, *, only_yes: bool, merge: bool, dates: Any, with_paths: bool) -> Layer:
        """Return what `export` writes to a table or a layer of some format."""
        with self._result(dates) as result:
            return result_layer(result, file_format, only_yes=only_yes, merge=merge, with_paths=with_paths)

    def report(self, dates: Any = None) -> bytes:
        """Return what `export` writes to an .html file."""
        with self._result(dates) as result:
            return result_report(result)

    def _find(self, reader: Reader) -> tuple[int, Question]:
        stored = store.find_review(reader, self.name)
        if stored is None:
            error = unknown("review", self.name, store.review_names(reader))
            raise PliantError(f"{error} To start one, give it a question.")
        return stored.id, Question(**stored.question)

    @contextmanager
    def _reviewing(self) -> Iterator[ReviewState]:
        with self._workspace.viewing(check_all=True) as view:
            number, question = self._find(view.reader)
            question.require_known(self.name)
            state = ReviewState.read(number, question, view, store.draws_of(view.reader, number))
            if not state.in_scope.any():
                raise PliantError(f"No image passes the filters of the review {self.name!r} now. Its answers are kept.")
            yield state

    @contextmanager
    def _result(self, dates: Any = None) -> Iterator[Result]:
        with self._reviewing() as state:
            yield Result(self.name, fit_model(self._workspace, state), self._workspace.fitted, dates)


def list_reviews(reader: Reader) -> list[dict[str, Any]]:
    """Return each review's name, its question, and how many images have an answer. No model is fitted."""
    records = []
    for number, name, stored in store.all_reviews(reader):
        answered = {answer.item for answer in store.answers_of(reader, number) if answer.factor is not None}
        count = len(answered) + store.count_absent(reader, number)
        records.append({"name": name, "question": Question(**stored).describe(), "answered": count})
    return records


def _merged(stored: store.StoredReview, asked: Question) -> Question:
    question = Question(**stored.question)
    merged = question.merged_with(asked)
    if merged is None:
        question.require_known(stored.name)
        raise PliantError(
            f"The review {stored.name!r} asks another question ({question.describe()}). "
            "Open it by its name alone, or choose another name."
        )
    return merged


def _proposals(model: ReviewModel, indices: Ints) -> list[Proposal]:
    state = model.state
    predictions = Predictions.of(model, indices)
    items = state.describe(predictions.indices)
    values = as_values(state.question, predictions.classes)
    probabilities = reported_probabilities(state.question, predictions).T.tolist()
    contents = [state.view.reader.content_of(item.id) for item in items]
    return list(map(Proposal, items, values, probabilities, deciders(predictions).T.tolist(), contents))


def _check_count(count: object, limit: int) -> None:
    if not isinstance(count, Integral) or not 1 <= int(count) <= limit:
        raise PliantError(f"The number of images must be a whole number from 1 to {limit:,}, not {count!r}.")
