"""`Review`: a question about every image of a collection. It keeps nothing between calls, so threads can share it."""

import io
import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pliant._base.errors import PliantError, listing
from pliant._base.files import StrPath, writing
from pliant._base.progress import Progress
from pliant._base.vectors import Ints
from pliant._cells.blocks import TOKENS
from pliant._indexing.loose import embed_all
from pliant._indexing.on_ray import ray_blocks
from pliant._io.layers import Layer, export_layer
from pliant._learn.classifiers import UNKNOWN
from pliant._review.adopting import adopted_labels
from pliant._review.answers import checked_answers, uncontested
from pliant._review.asking import asks_nothing
from pliant._review.audit import drawn_audits
from pliant._review.box_answers import read_box_answers
from pliant._review.choosing import choose
from pliant._review.export import REVIEW_LAYER, result_layer
from pliant._review.model import blocks_of_result, cell_pool, fit_model, is_result_quick
from pliant._review.opening import current_state, find_review, reviewing, whole_result
from pliant._review.placed_answers import is_layer, read_placed_answers
from pliant._review.proposals import Proposal, Selection, corrections, proposals_for
from pliant._review.question import Question, checked_name
from pliant._review.rasters import is_raster, result_rasters
from pliant._review.report import is_report, result_report
from pliant._review.result import NO_AUDIT, as_values, progress_of, values_of
from pliant._review.starting import require_unit, start_review
from pliant._review.table_answers import new_in_table, read_answers
from pliant._review.teaching import load_review, saved_review
from pliant._review.wording import review_html
from pliant._search.request import Request, in_one_line, input_files
from pliant._search.workspace import Workspace
from pliant._store import audits, review_file
from pliant._store import reviews as store
from pliant._store.cells import ITEM, OBJECT, find_cells, items_of, unit_keys
from pliant._store.review_file import Start

MAX_NEXT = 1_000  # images
MAX_AUDIT = 10_000

_SHOWN_QUESTIONS = 10  # in a notebook; as many as `next` gives by default
_log = logging.getLogger("pliant")


class Batch(NamedTuple):
    """Answers that were stored together: the number by which to undo them, and how many images they are of.

    `passed_over` counts the images of which a confirmed proposal, or a cell of a table that was handed in before, was
    not stored, since a person had said otherwise.
    """

    number: int | None
    images: int
    passed_over: int = 0


class Review:
    """A question about every image of a collection, with the answers so far and a model that learns from them.

    Get one from `Collection.review`. All that it knows is stored in the collection, so it needs no saving, and
    several programs may use it at once.

    Attributes
    ----------
    name : str
        The name by which `Collection.review` opens it.
    """

    def __init__(self, workspace: Workspace, name: str, request: Request, taught: Any = None, unit: Any = None) -> None:
        """Open the review of this name, or create it if a request asks a question or a saved review is `taught`."""
        self.name = checked_name(name)
        self._workspace = workspace
        self._database = workspace.database
        self._check_outputs = partial(workspace.check_outputs, inputs=input_files(request))
        self._find = partial(find_review, self.name)
        self._reviewing = partial(reviewing, workspace, self.name)
        self._result = partial(whole_result, workspace, self.name)
        if taught is None and asks_nothing(request):
            require_unit(self.question, unit, f"The review {self.name!r}")
        else:
            start_review(workspace, self.name, request, None if taught is None else load_review(taught), unit)

    def __repr__(self) -> str:
        return f"<Review {self.name!r}>"

    def _repr_html_(self) -> str:
        return review_html(self.progress(), [proposal.item for proposal in self.propose(_SHOWN_QUESTIONS)])

    # Its question

    @property
    def question(self) -> Question:
        with self._database.reading() as reader:
            return self._find(reader)[1]

    def add_words(self, words: Mapping[str, Any]) -> None:
        """Add words or factors to the vocabulary, as ``{factor: words}``.

        An answer of "none of these" in a factor that gets a word stays, and `next` asks for it again.
        """
        self.question.require_known(self.name)
        with self._workspace.viewing() as view:
            labels = view.reader.label_counts()
            for factor_words in (self.question.with_words(words, labels).vocabulary or {}).values():
                view.context.word_logits(factor_words)  # refuses a word that the model cannot embed
        with self._database.answering() as writer:
            number, question = self._find(writer)
            store.set_question(writer, number, asdict(question.with_words(words, labels)))

    def remove_words(self, words: Mapping[str, Any]) -> None:
        """Remove words from the vocabulary, as ``{factor: words}``. A factor that loses all of them goes too.

        An answer with such a word counts as "none of these", and `next` asks for it again. Add the word to get it back.
        """
        with self._database.answering() as writer:
            number, question = self._find(writer)
            question.require_known(self.name)
            narrowed = question.without_words(words)
            for factor, offered in (question.vocabulary or {}).items():
                left = (narrowed.vocabulary or {}).get(factor, offered)
                for position in reversed(range(len(offered))):
                    if offered[position] not in left:
                        store.forget_word(writer, number, factor, position)
            store.set_question(writer, number, asdict(narrowed))

    def save(self, path: StrPath) -> None:
        """Write the question and all that was taught to a file, for the `taught` of `Collection.review`.

        It holds the vectors or the features of what was answered, and of a sample of the rest. It has no picture,
        filter or audit.
        """
        self._check_outputs([Path(path)])
        _write(Path(path), self.to_bytes())

    def to_bytes(self) -> bytes:
        """Return what `save` writes."""
        file = io.BytesIO()
        with self._reviewing() as state:
            review_file.write(file, saved_review(self.name, self._workspace, state.without_audit()))
        return file.getvalue()

    def delete(self) -> None:
        """Delete the review. The labels that it has set stay, and `Collection.restore_review` brings it back."""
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
            pool = None
            if state.cells is not None:
                start = Start(review_file.composer_of(state.view.reader, state.id))
                pool = cell_pool(self._workspace, state.cells.scope, state.question, start, len(state.labels.indices))
                state = state.over(state.cells.scope.some(state.cells.items, pool.numbers))
            model = fit_model(self._workspace, state)
            return proposals_for(model, choose(model, count, pool))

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
        return self.awaiting_audit[:n]

    @property
    def awaiting_audit(self) -> list[str]:
        """The ids of the images that `audit` has drawn, and that have no answer yet."""
        with self._reviewing() as state:
            return state.keys_of(state.latest.pending)

    def _draw(self, count: int, rng: np.random.Generator) -> bool:
        """Draw until `count` images wait. Return False if the audit has changed meanwhile, and nothing was stored."""
        with self._reviewing(is_whole=True) as state:
            drawn = drawn_audits(self._workspace, state, count, rng)
        if not drawn:
            return True
        with self._database.answering() as writer:
            if self._find(writer)[0] != state.id or audits.draws_of(writer, state.id) != state.latest.draws:
                return False
            for table, audit in drawn.items():
                audits.set_audit(writer, state.id, table, audit)
        return True

    # Answers

    @property
    def answers(self) -> dict[str, Any]:
        """What people have answered, by id, in the form that `answer` takes. Skips are left out."""
        with self._workspace.viewing(check_all=True) as view:
            state = current_state(self._workspace, self.name, view)
            indices = np.flatnonzero(np.any(state.answered != UNKNOWN, axis=0))
            ids = state.keys_of(indices)
        if state.question.unit == OBJECT:
            return {key: list(state.points[index]) for key, index in zip(ids, indices.tolist(), strict=True)}
        return dict(zip(ids, as_values(state.question, state.answered[:, indices]), strict=True))

    def corrections(self) -> list[dict[str, Any]]:
        """Return the labels that its answers have changed, each with the ``id``, ``factor``, ``was`` and ``now``."""
        with self._workspace.viewing(check_all=True) as view:
            return corrections(current_state(self._workspace, self.name, view))

    def answer(
        self,
        answers: Mapping[str, Any] | StrPath,
        *,
        confirmed: Mapping[str, Any] | None = None,
        receipt: str | None = None,
        category: str | None = None,
    ) -> Batch:
        """Store answers at once. If any is faulty, none is stored. A later answer replaces an earlier one.

        It returns a `Batch`, by which `undo` can take them back.

        Parameters
        ----------
        answers
            ``{id: True or False}``, or ``{id: {factor: word}}`` with any of the factors. The word None means
            "none of these". A factor of tags takes a list of all that the image shows. In a review of objects, it is
            ``{id: [(column, row), ...]}`` with all that an image has, in the pixels of its file.

            It may also be the path of a filled table, or of a layer of points or polygons. A review of objects also
            takes a data set's boxes: a file of COCO, or YOLO's file of names.
        confirmed
            More answers, which are the model's proposals as a person let them stand. One is passed over if someone
            has answered or labelled that image otherwise.
        receipt
            A text of your own for this call. If you must send it again, what is stored already is not stored twice.
        category
            The class of a data set's boxes that this review looks for. By default it is the one that its words name.
            Boxes never overrule an answer.
        """
        parts: list[Any] = [answers]
        table_name = None
        outside = self._items_outside()
        if (of_boxes := self._box_answers(answers, category, outside)) is not None:
            parts, confirmed = [], {**of_boxes, **(confirmed or {})}
        elif isinstance(answers, str | os.PathLike) and is_layer(Path(answers)):
            with self._workspace.viewing(check_all=True) as view:
                state = current_state(self._workspace, self.name, view)
                parts, table_name = read_placed_answers(Path(answers), self.name, state)
        elif isinstance(answers, str | os.PathLike):
            with self._database.reading() as reader:
                parts, table_name = read_answers(answers, self.name, self._find(reader)[1], reader)
        with self._database.answering() as writer:
            number, question = self._find(writer)
            question.require_known(self.name)
            if receipt is not None and (sent := store.batch_with_receipt(writer, number, receipt))[0] is not None:
                return Batch(*sent)
            proposed = checked_answers({} if confirmed is None else confirmed, question, writer)
            checked = uncontested(proposed, number, question, writer)
            passed_over = {answer.item for answer in set(proposed) - set(checked)}
            given = [answer for part in parts for answer in checked_answers(part, question, writer)]
            if table_name is not None:
                receipt = receipt or table_name
                given, overruled = new_in_table(given, number, table_name, writer)
                passed_over |= overruled
            checked += given
            numbers = np.unique(np.array([answer.item for answer in checked], np.int64))
            if len(strays := numbers[np.isin(items_of(numbers), outside)]):
                named = listing(map(repr, unit_keys(writer, strays)), 3)
                raise PliantError(
                    f"The review {self.name!r} is only of the images that pass its filters "
                    f"({in_one_line(question.filters)}), and not of {named}. No answer was stored."
                )
            batch = store.add_answers(writer, number, checked, receipt) if checked else None
        return Batch(batch, len({answer.item for answer in checked}), len(passed_over))

    def _box_answers(self, given: Any, category: str | None, outside: Ints) -> dict[str, Any] | None:
        """Return the answers that a file of boxes gives, or None for anything else."""
        answers = None
        if isinstance(given, str | os.PathLike) and (question := self.question).unit == OBJECT:
            with self._database.reading() as reader:
                answers = read_box_answers(Path(given), question, reader, category, set(reader.keys_of(outside)))
        if answers is None and category is not None:
            raise PliantError("A category is for a review of objects, with a file of COCO or YOLO's file of names.")
        return answers

    def _items_outside(self) -> Ints:
        """Return the numbers of the items that the review's filters leave out."""
        if not self.question.filters:
            return np.empty(0, np.int64)
        with self._workspace.viewing(check_all=True, may_be_empty=True) as view:
            state = current_state(self._workspace, self.name, view)
            if state.cells is not None:
                return state.cells.reader.grid.items[~state.cells.scope.is_in_scope]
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
            review, question = self._find(writer)
            ids = store.undo_batch(writer, review, number)
            is_adopted = question.is_yes_or_no and store.count_adopted(writer, review) > 0
        if ids and is_adopted:
            self._adopt_again(ids)
        return ids

    def _adopt_again(self, ids: list[str]) -> None:
        """Put the result in the place of adopted answers of yes or no that have been taken back."""
        with self._result() as result:
            items = set(map(result.state.view.reader.find, ids))
            labels = [label for label in adopted_labels(result) if label[0] in items]
        with self._database.answering() as writer:
            store.add_adopted(writer, self._find(writer)[0], labels)

    # Results

    def predict(self) -> dict[str, Any]:
        """Return the result for every image, by id, in the form that `answer` takes. An answer overrules the model."""
        with self._result() as result:
            return dict(zip(result.ids, values_of(result.state, result.predictions), strict=True))

    def proposals(self, ids: list[str]) -> list[Proposal]:
        """Return the predictions for those of some ids that are in the review."""
        with self._reviewing() as state:
            if state.cells is None:
                numbers: Ints = np.array([state.view.reader.find(key) or 0 for key in ids], np.int64)
            else:
                numbers = find_cells(state.view.reader, ids)
                state = state.over(state.cells.scope.some(state.cells.items, numbers[numbers > 0]))
            indices = state.units.find(numbers)
            return proposals_for(fit_model(self._workspace, state), indices[state.in_scope[indices]])

    def browse(self, selection: Selection, offset: int, count: int) -> tuple[list[Proposal], int]:
        """Return some of its answers or results from `offset` on, and how many are selected in all."""
        _check_count(count, MAX_AUDIT)
        with self._reviewing(is_whole=not selection.only_answered) as state:
            model = fit_model(self._workspace, state)
            indices = selection.indices(model)
            return proposals_for(model, indices[offset : offset + count]), len(indices)

    def label(self, images: Any) -> list[Any]:
        """Return the result for each of some files or Pillow images, which are not added to the collection.

        The estimate says nothing of them. To measure them, or to cut scenes into tiles, index them and use `save`.
        """
        with self._reviewing() as state:
            if state.question.unit != ITEM:
                raise PliantError(
                    "A review of cells or objects labels no whole image. Save it, and use 'pliant review label'."
                )
            if state.question.is_yes_or_no and state.pairs is not None:
                raise PliantError("A review of change needs two dates of a place, so it cannot label single images.")
            vectors = embed_all(images, self._workspace.encoder, state.view.reader.tilings_and_stretches())
            tables = fit_model(self._workspace, state).learner.probabilities(vectors)
            return as_values(state.question, np.array([table.argmax(axis=0) for table in tables]))

    def adopt(self, *, undo: bool = False) -> int:
        """Make the result the labels of the images that have none, marked as the model's, and return their number.

        Filters and exports then use them, but no review or composer learns from them. A review of yes or no gives
        the labels "yes" and "no", of a factor with its name. Call it again to bring them up to date.

        Parameters
        ----------
        undo
            Take them all away again.
        """
        if self.question.unit != ITEM:
            raise PliantError("Labels are of whole images, and this review is of their parts. Export its result.")
        labels = []
        if not undo:
            with self._result() as result:
                labels = adopted_labels(result)
        with self._database.answering() as writer:
            number, _ = self._find(writer)
            store.set_adopted(writer, number, labels)
            return store.count_adopted(writer, number)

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
            if not result.has_estimate:
                _log.warning(NO_AUDIT)
            return result.figures

    def progress(self, *, dates: Any = None) -> dict[str, Any]:
        """Do as `summary`. If the result would take long, leave it out: ``predicted`` is then None."""
        with self._reviewing() as state:
            if not is_result_quick(self._workspace, state):
                return progress_of(self.name, state)
        return self.summary(dates=dates)

    def prepare(self, *, ray: str | None = None, progress: Progress | None = None) -> None:
        """Compute the features of all its cells or objects now, which the result would otherwise do when it is needed.

        Parameters
        ----------
        ray
            The address of a Ray cluster to compute on, as for `Collection.index`.
        progress
            Is called with the stage, the blocks that are done, and the blocks in all.
        """
        with self._reviewing() as state:
            needed = blocks_of_result(self._workspace, state)
        with ray_blocks(ray) as compute:
            self._workspace.blocks.require(needed, TOKENS, compute, progress)

    def summary(self, *, dates: Any = None) -> dict[str, Any]:
        """Return the question, the progress, the estimate and any notes, as ``pliant review show --json`` does."""
        with self._result(dates) as result:
            return result.summary()

    def export(self, path: StrPath, *, only_yes: bool = False, merge: bool = False, dates: Any = None) -> None:
        """Write a row for every image to a .csv, .parquet, .geojson or .gpkg file, or a report to an .html file.

        A review of objects has a row or a point for each. One of cells has dissolved polygons in a .geojson or .gpkg
        file. To a .tif file it writes a raster of classes and probabilities, and one for each scene and factor if there
        are several, with their names added.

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
            _write(path, self.report(dates))
        elif is_raster(path):
            rasters = {path.with_name(name): content for name, content in self.rasters(path.name, dates).items()}
            self._check_outputs(list(rasters))
            for target, content in rasters.items():
                _write(target, content)
            if path not in rasters:
                _log.info("Wrote a raster for each scene and factor: %s.", listing(rasters, 3))
        else:
            layer_for = partial(self.layer, only_yes=only_yes, merge=merge, dates=dates, with_paths=True)
            export_layer(path, REVIEW_LAYER, self._check_outputs, layer_for)

    def layer(self, file_format: str, *, only_yes: bool, merge: bool, dates: Any, with_paths: bool) -> Layer:
        """Return what `export` writes to a table or a layer of some format."""
        with self._result(dates) as result:
            return result_layer(result, file_format, only_yes=only_yes, merge=merge, with_paths=with_paths)

    def rasters(self, name: str, dates: Any = None) -> dict[str, bytes]:
        """Return what `export` writes for a .tif file of some name, by the name of each file."""
        with self._result(dates) as result:
            return result_rasters(result, name)

    def report(self, dates: Any = None) -> bytes:
        """Return what `export` writes to an .html file."""
        with self._result(dates) as result:
            return result_report(result)


def _write(path: Path, content: bytes) -> None:
    with writing(path) as file:
        file.write(content)


def _check_count(count: object, limit: int) -> None:
    if not isinstance(count, Integral) or not 1 <= int(count) <= limit:
        raise PliantError(f"The number of images must be a whole number from 1 to {limit:,}, not {count!r}.")
