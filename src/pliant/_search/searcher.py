"""One search from start to finish, and what is kept from one to the next."""

import threading
from collections.abc import Callable
from numbers import Real
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats, Ints
from pliant._encoders.encoder import Encoder
from pliant._encoders.registry import EXTERNAL, same_model
from pliant._search.concepts.vocabulary import Vocabulary
from pliant._search.confidence.calibration import for_method
from pliant._search.confidence.features import TOP, read_signs
from pliant._search.confidence.verdict import Verdict, judge
from pliant._search.context import Space, View
from pliant._search.examples import resolve_examples
from pliant._search.filters import allowed
from pliant._search.geography import items_at
from pliant._search.hits import Hits
from pliant._search.knowledge import Knowledge
from pliant._search.methods.registry import choose_method
from pliant._search.query import Query, positive, weighted_words, with_templates
from pliant._search.ranking import best, check_limits
from pliant._search.request import Request
from pliant._search.shortlist import MOST_HITS, shortlist
from pliant._search.tile_nms import Places
from pliant._store.pq_index import CodeFiles
from pliant._store.reader import Item, Reader
from pliant._store.scenes import has_scenes
from pliant._store.vector_cache import DamagedScanError, Scan, ScanFiles, is_large


def new_space(vectors: Floats, encoder: Encoder, rows: Callable[[Ints], Floats] | None = None) -> Space:
    return Space(vectors, None if encoder.card.name.startswith(EXTERNAL) else encoder, rows)


class Searcher:
    def __init__(self, folder: Path, encoder: Encoder) -> None:
        self.scans, self._codes = ScanFiles(folder / "scan"), CodeFiles(folder / "codes")
        self._encoder, self.knowledge = encoder, Knowledge()
        self._held: tuple[Scan, Space] | None = None
        self._lock = threading.Lock()

    def space(self, scan: Scan) -> Space:
        with self._lock:
            if self._held is None or self._held[0] is not scan:
                space = new_space(scan.vectors, self._encoder, scan.rows)
                if self._held and scan.begins_with(self._held[0]):
                    space.continue_from(self._held[1])
                self._held = scan, space
            return self._held[1]

    def prepare(self, reader: Reader) -> None:
        """After a large collection has changed, spare its next search the wait."""
        if is_large(reader.count() * (reader.card().dim or 0)):
            self._codes.renew(reader, self.scans.current(reader, whole=False))

    def search(self, reader: Reader, request: Request) -> Hits:
        k = check_limits(request.k, request.min_score)
        exact = bool(request.exact) or k is None or k > MOST_HITS
        try:
            return self._search(reader, self.scans.current(reader, whole=exact), request, k, exact)
        except DamagedScanError:
            return self._search(reader, self.scans.current(reader), request, k, exact)

    def _search(self, reader: Reader, scan: Scan, request: Request, k: int | None, exact: bool) -> Hits:
        space = self.space(scan)
        if not isinstance(request.max_overlap, Real) or not 0 <= request.max_overlap <= 1:
            raise PliantError(f"The most overlap must be a share from 0 to 1, not {request.max_overlap!r}.")
        mask = allowed(reader, scan, request.where, request.path, request.within, request.dates)
        query, liked, unliked = self._query(reader, request)
        mask[scan.places(np.array(liked + unliked, np.int64))] = False
        method, notes = choose_method(request.method, query, space)
        plan = method.plan(query, space)
        if exact or not scan.large:
            scores, places = plan.score(space.whole), None
        else:
            places, scores = shortlist(plan, space, self._codes.current(reader, scan), mask, max(k or 0, TOP))
            mask = mask[places]

        examples = reader.describe(liked[:100])
        apart = request.max_overlap < 1 and has_scenes(reader)
        floor = -np.inf if request.min_score is None else request.min_score
        count = max(TOP, min(k or len(scores), len(scores) if floor == -np.inf else int(np.sum(scores >= floor))))
        taken = Places(examples, request.max_overlap) if apart else None
        picked, items = _pick(reader, scan.items if places is None else scan.items[places], scores, mask, count, taken)

        verdict: Callable[[], Verdict] = Verdict
        calibrated = None
        if query.is_edit and len(picked) and (space.has_text or method.name == "composer"):
            calibration = for_method(method.name, self.knowledge.remembered(reader, "calibration"))
            top = scan.rows(picked[:TOP] if places is None else places[picked[:TOP]])

            def verdict() -> Verdict:
                signs = read_signs(method.name, query, plan, space, top)
                return judge(method.name, query, plan, signs, len(top), calibration)

            if not (calibrated := same_model(calibration.card, self._encoder.card)):
                notes.append(
                    f"This model has no calibration of its own for {method.name}, so the confidence borrows the "
                    "default model's. 'pliant study confidence' fits one."
                )

        def score_items(numbers: Ints) -> Floats:
            known = numbers <= scan.last
            found = np.full(len(numbers), np.nan, np.float32)
            found[known] = plan.score(View(scan.rows(scan.places(numbers[known])), partial=True))
            return found

        shown = len(picked[scores[picked] >= floor][:k])
        return Hits(
            scores=scores[picked[:shown]],
            method=method.name,
            explanation=plan.explanation,
            entanglement=query.entanglement if space.has_text else None,
            notes=notes + plan.notes,
            calibrated=calibrated,
            _items=items[:shown],
            _examples=examples,
            _judge=verdict,
            _score=score_items,
        )

    def _query(self, reader: Reader, request: Request) -> tuple[Query, list[int], list[int]]:
        """And the items that are its examples, and its counter-examples."""
        alpha = positive(request.alpha, "alpha", or_zero=True)
        plus, minus = weighted_words(request.plus, "plus"), weighted_words(request.minus, "minus")
        embed = with_templates(self._encoder.embed_texts, request.templates)
        like, liked = resolve_examples(request.like, reader, self._encoder)
        if request.at is not None:
            there = items_at(reader, request.at)
            like, liked = np.array([*like, *map(reader.vector, there)]), liked + there
        unlike, unliked = resolve_examples(request.unlike, reader, self._encoder)
        given, composer = request.vocabulary is not None, request.composer
        vocabulary = Vocabulary.of(request.vocabulary) if given else self.knowledge.remembered(reader, "vocabulary")
        if not composer and (
            request.method == "composer" or (request.method == "auto" and not given and (plus or minus))
        ):
            composer = self.knowledge.remembered(reader, "composer")
        model, templated = composer.model if composer else None, bool(request.templates)
        return Query(like, unlike, plus, minus, embed, alpha, vocabulary, model, templated), liked, unliked


def _pick(
    reader: Reader, numbers: Ints, scores: Floats, mask: NDArray[np.bool_], count: int, taken: Places | None
) -> tuple[Ints, list[Item]]:
    """The best `count`, passing over those that overlap a better one."""
    places: list[int] = []
    items: list[Item] = []
    seen = 0
    while len(items) < count:
        more = best(scores, mask, 2 * seen + count)[seen:]
        for place, item in zip(more.tolist(), reader.describe(numbers[more].tolist()), strict=True):
            if len(items) < count and (taken is None or taken.take(item)):
                places.append(place)
                items.append(item)
        if len(more) < seen + count:
            break
        seen += len(more)
    return np.array(places, np.int64), items
