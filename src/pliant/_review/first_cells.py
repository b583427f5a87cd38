"""The first guesses of a review of cells: a few typical cells, cut out with their surroundings and judged by words."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pliant._base.scene import Picture
from pliant._base.vectors import Floats, unit
from pliant._cells.inputs import CHANGE_WIDTH, STILL_WIDTH
from pliant._cells.views import describe_cells
from pliant._indexing.loose import embed_all
from pliant._io.pictures import read_picture
from pliant._learn.lexicon import otsu_cut
from pliant._review.cell_learner import DOUBTED, IS, WAS, still_scaling
from pliant._review.cells import CellScope, Pool
from pliant._review.guessing import SAMPLE_SIZE, seems_absent, typical
from pliant._review.question import Question
from pliant._search.change.scoring import WordDetector
from pliant._search.options import with_templates
from pliant._search.search import ImageSearch, Search
from pliant._search.workspace import Workspace
from pliant._store.cells import items_of
from pliant._store.review_file import Lessons, Start
from pliant._store.reviews import Value
from pliant._store.schema import YES_OR_NO

_CANDIDATES = 4_000  # among which places are chosen
_PLACES = 48  # that are embedded
_TILE_WEIGHT = 1.5  # of a tile's vector, beside that of a place in it
_TEMPLATES = ("an aerial view of {}.", "a satellite photo of {}.")


def start_of_cells(
    workspace: Workspace, scope: CellScope, pool: Pool, question: Question, search: Search | None
) -> Start:
    """Return the sample and the first guesses of a review of cells. A vocabulary has no `search`."""
    rng = np.random.default_rng(0)
    sample = pool.inputs[rng.permutation(len(pool.numbers))[:SAMPLE_SIZE]]
    start = Start(sample=Lessons(sample, [{}] * len(sample)))
    if scope.reader.pairs is not None:
        assert search is not None
        has_words = search.query.plus or search.query.minus
        return (
            replace(start, for_query=_guesses_of_change(workspace, scope, pool, search, sample)) if has_words else start
        )

    candidates = rng.permutation(len(pool.numbers))[:_CANDIDATES]
    chosen = candidates[typical(still_scaling(sample).apply(pool.inputs[candidates]), _PLACES, rng)]
    close_ups = _embedded(workspace, [item.picture for item in describe_cells(scope.reader, pool.numbers[chosen])])
    cache = scope.view.cache  # a bare patch of sand looks like water, until its tile is seen too
    vectors = unit(close_ups + _TILE_WEIGHT * cache.rows(cache.indices_of(items_of(pool.numbers[chosen]))))
    words: list[dict[str, Value]] = [{} for _ in chosen]
    if isinstance(search, ImageSearch):
        kind = DOUBTED if seems_absent(search, close_ups) else YES_OR_NO
        words = [{kind: is_yes} for is_yes in _upper_side(search.scorer.score_vectors(vectors))]
    for factor, offered in ({} if search else question.vocabulary or {}).items():
        texts = with_templates(workspace.encoder.embed_texts, _TEMPLATES)(offered)
        for own, number in zip(words, (vectors @ texts.T).argmax(axis=1).tolist(), strict=True):
            own[factor] = offered[number]
    return replace(start, for_query=Lessons(pool.inputs[chosen], words))


def _guesses_of_change(workspace: Workspace, scope: CellScope, pool: Pool, search: Search, sample: Floats) -> Lessons:
    """Guess, of both dates of some changed cells, whether each shows the minus words, and whether the plus words."""
    candidates = np.argsort(-pool.inputs[:, 0])[:_CANDIDATES]
    later, earlier = (
        pool.inputs[candidates, at : at + STILL_WIDTH] for at in (CHANGE_WIDTH, CHANGE_WIDTH + STILL_WIDTH)
    )
    scaling = still_scaling(sample)
    chosen = typical(np.hstack([scaling.apply(later), scaling.apply(earlier)]), _PLACES // 2, np.random.default_rng(0))
    items = describe_cells(scope.reader, pool.numbers[candidates[chosen]])
    pictures = [*(item.picture for item in items), *(item.earlier.picture for item in items if item.earlier)]
    odds = WordDetector(search.query, scope.view.context).log_odds(_embedded(workspace, pictures))

    sides = {WAS: search.query.minus, IS: search.query.plus}
    guesses = {side: _upper_side(own) for side, own in zip(sides, odds.T, strict=True) if sides[side]}
    words: list[dict[str, Value]] = [{side: own[row] for side, own in guesses.items()} for row in range(len(pictures))]
    return Lessons(np.concatenate([later[chosen], earlier[chosen]]), words)


def _embedded(workspace: Workspace, pictures: Sequence[Picture | None]) -> Floats:
    size = workspace.encoder.preprocess.decode_size
    return embed_all([read_picture(picture, size) for picture in pictures if picture], workspace.encoder, ())


def _upper_side(scores: Floats) -> list[bool]:
    """Return whether each score lies above the cut that best divides them in two."""
    centred = scores - scores.mean()
    return (centred > otsu_cut(centred)[0]).tolist()
