"""The first guesses of a review of cells or of objects, which the words or the example give.

The features of cells know no words. So a few varied places are cut out with their surroundings, embedded by the
collection's model, and judged by the question. Those guesses are frozen with the review, and teach it as answers do.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pliant._base.scene import Picture
from pliant._base.vectors import Floats, Ints, unit
from pliant._cells.inputs import CHANGE_WIDTH, STILL_WIDTH
from pliant._cells.views import describe_cells
from pliant._indexing.loose import embed_all
from pliant._io.pictures import read_picture
from pliant._learn.detection import Examples
from pliant._learn.lexicon import otsu_cut
from pliant._review.cell_learner import IS, WAS, still_scaling
from pliant._review.cells import CellScope, Pool
from pliant._review.objects import as_lessons, frames_of, scaling_of
from pliant._review.question import Question
from pliant._review.state import Mask
from pliant._search.change.scoring import WordDetector
from pliant._search.options import with_templates
from pliant._search.search import ImageSearch, Search
from pliant._search.workspace import Workspace
from pliant._store.cells import items_of
from pliant._store.review_file import Lessons, Start
from pliant._store.reviews import YES_OR_NO, Value

_SAMPLE_SIZE = 1_024  # cells or patches, by which the inputs are scaled
_CANDIDATES = 4_000  # among which places are chosen
_PLACES = 48  # that are embedded
_KMEANS_ROUNDS = 5
_TILE_WEIGHT = 1.5
_TEMPLATES = ("an aerial view of {}.", "a satellite photo of {}.")

_BEST_IMAGES = 4  # in which the first objects are looked for
_CLOSER_LOOKS = 16  # of the places, which are like the best of the others
_BEST_PLACES = 4
_PRESUMED_NOES = 300
_OBJECT_SURROUNDINGS = 6  # patches a side


def start_of_cells(
    workspace: Workspace, scope: CellScope, pool: Pool, question: Question, search: Search | None
) -> Start:
    """Return the sample and the first guesses of a review of cells. A vocabulary has no `search`."""
    rng = np.random.default_rng(0)
    sample = pool.inputs[rng.permutation(len(pool.numbers))[:_SAMPLE_SIZE]]
    start = Start(sample=Lessons(sample, [{}] * len(sample)))
    if scope.reader.pairs is not None:
        assert search is not None
        has_words = search.query.plus or search.query.minus
        return (
            replace(start, for_query=_guesses_of_change(workspace, scope, pool, search, sample)) if has_words else start
        )

    candidates = rng.permutation(len(pool.numbers))[:_CANDIDATES]
    chosen = candidates[_typical(still_scaling(sample).apply(pool.inputs[candidates]), _PLACES, rng)]
    vectors = _embedded(workspace, [item.picture for item in describe_cells(scope.reader, pool.numbers[chosen])])
    cache = scope.view.cache  # a bare patch of sand looks like water, until its tile is seen too
    vectors = unit(vectors + _TILE_WEIGHT * cache.rows(cache.indices_of(items_of(pool.numbers[chosen]))))
    words: list[dict[str, Value]] = [{} for _ in chosen]
    if isinstance(search, ImageSearch):
        words = [{YES_OR_NO: is_yes} for is_yes in _upper_side(search.scorer.score_vectors(vectors))]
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
    chosen = _typical(np.hstack([scaling.apply(later), scaling.apply(earlier)]), _PLACES // 2, np.random.default_rng(0))
    items = describe_cells(scope.reader, pool.numbers[candidates[chosen]])
    pictures = [*(item.picture for item in items), *(item.earlier.picture for item in items if item.earlier)]
    odds = WordDetector(search.query, scope.view.context).log_odds(_embedded(workspace, pictures))

    sides = {WAS: search.query.minus, IS: search.query.plus}
    guesses = {side: _upper_side(own) for side, own in zip(sides, odds.T, strict=True) if sides[side]}
    words: list[dict[str, Value]] = [{side: own[row] for side, own in guesses.items()} for row in range(len(pictures))]
    return Lessons(np.concatenate([later[chosen], earlier[chosen]]), words)


def start_of_objects(workspace: Workspace, search: ImageSearch, in_scope: Mask) -> Start:
    """Return the sample and the first guesses of a review of objects, from the images that its query finds best."""
    reader, cache, context = search.state
    rng = np.random.default_rng(0)
    scores = np.where(in_scope, search.scorer.score(context.collection), -np.inf)
    best = np.argsort(-scores, kind="stable")[: min(_BEST_IMAGES, np.count_nonzero(in_scope))]
    frames = frames_of(workspace.blocks, reader, cache.items[best])
    maps = [frame.read(workspace.blocks) for frame in frames]
    places = np.array([(number, *place) for number, own in enumerate(maps) for place in np.argwhere(own.is_valid)])
    places = rng.permutation(places.reshape(-1, 3))[: 3 * _CANDIDATES]
    inputs = np.array([maps[number].inputs[row, column] for number, row, column in places.tolist()])
    X = scaling_of(inputs[:_SAMPLE_SIZE]).apply(inputs)

    def judge(chosen: Ints) -> Floats:
        images = []
        for number, row, column in places[chosen].tolist():
            corner = maps[number].to_pixels(np.array([column, row])) - _OBJECT_SURROUNDINGS / 2 * maps[number].step
            images.append(frames[number].cut_out(corner, _OBJECT_SURROUNDINGS * maps[number].step))
        return search.scorer.score_vectors(embed_all(images, workspace.encoder, ()))

    chosen, judged = _closer_and_closer(X, judge, rng)
    yeses = chosen[np.argsort(-judged)[:_BEST_PLACES]]
    distances = np.linalg.norm(X[:, None] - X[yeses], axis=-1).min(axis=1)
    presumed = np.flatnonzero(distances > np.quantile(distances, 0.05))[:_PRESUMED_NOES]
    noes = np.concatenate([chosen[judged < np.median(judged)], presumed])
    examples = Examples(np.repeat(inputs[yeses], 5, axis=0), inputs[noes])
    sample = inputs[:_SAMPLE_SIZE]
    return Start(for_query=as_lessons(examples, zoom=1, spacing=1), sample=Lessons(sample, [{}] * len(sample)))


def _closer_and_closer(X: Floats, judge: Callable[[Ints], Floats], rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Return some of the places X (m, k) with their scores: first varied ones, and then some like the best of those."""
    chosen = _typical(X, _PLACES - _CLOSER_LOOKS, rng, favours_odd=True)
    scores = judge(chosen)
    nearest = np.argsort(np.linalg.norm(X[:, None] - X[chosen[np.argsort(-scores)[:2]]], axis=-1), axis=0)
    more = np.setdiff1d(nearest[1 : 4 * _CLOSER_LOOKS // 2 : 4], chosen)
    return np.concatenate([chosen, more]), np.concatenate([scores, judge(more)])


def _typical(X: Floats, count: int, rng: np.random.Generator, *, favours_odd: bool = False) -> Ints:
    """Return the indices of the rows of X (m, k) that are nearest to the means of up to `count` clusters.

    Objects are few among the patches, and unlike most. With `favours_odd`, the clusters are of the oddest quarter.
    """
    rows = np.arange(len(X))
    if favours_odd and len(X) > 4 * count:
        rows = np.argsort(-_squared_distances(X, X[_typical(X, count // 2, rng)]).min(axis=1))[: len(X) // 4]
    means = X[rng.permutation(rows)[:count]]
    for _ in range(_KMEANS_ROUNDS):
        members = np.eye(len(means), dtype=np.float32)[_squared_distances(X[rows], means).argmin(axis=1)]
        means = (members.T @ X[rows] + means) / (members.sum(axis=0)[:, None] + 1)
    return np.unique(rows[_squared_distances(X[rows], means).argmin(axis=0)])


def _squared_distances(X: Floats, Y: Floats) -> Floats:
    return np.sum(X**2, axis=1)[:, None] + np.sum(Y**2, axis=1) - 2 * X @ Y.T


def _embedded(workspace: Workspace, pictures: Sequence[Picture | None]) -> Floats:
    size = workspace.encoder.preprocess.decode_size
    return embed_all([read_picture(picture, size) for picture in pictures if picture], workspace.encoder, ())


def _upper_side(scores: Floats) -> list[bool]:
    """Return whether each score lies above the cut that best divides them in two."""
    centred = scores - scores.mean()
    return (centred > otsu_cut(centred)[0]).tolist()
