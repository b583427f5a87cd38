"""The first guesses of a review of cells or of objects, which the words or the example give.

The features of cells know no words. So a few varied places are cut out with their surroundings, embedded by the
collection's model, and judged by the question. Those guesses are frozen with the review, and teach it as answers do.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pliant._base.scene import Picture
from pliant._base.vectors import Floats, Ints, unit
from pliant._cells.inputs import CHANGE_WIDTH, STILL_WIDTH
from pliant._cells.patches import PATCH_WIDTH, PatchMap
from pliant._cells.views import describe_cells
from pliant._indexing.loose import embed_all
from pliant._io.pictures import read_picture
from pliant._learn.detection import Detector, Examples, strongest_blobs
from pliant._learn.kernel import Kernel, Scaling, squared_distances
from pliant._learn.lexicon import otsu_cut
from pliant._review.cell_learner import DOUBTED, IS, WAS, still_scaling
from pliant._review.cells import CellScope, Pool
from pliant._review.model import is_scarce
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
_MIN_DISTANCE = 1e-6
_MAX_BETTER_WORDS = 25  # of the built-in list, that may suit a place better than a thing which it shows
_TILE_WEIGHT = 1.5  # of a tile's vector, beside that of a place in it
_TEMPLATES = ("an aerial view of {}.", "a satellite photo of {}.")


@dataclass(frozen=True)
class GuessParameters:
    """The tuned numbers of the first guesses of objects.

    Attributes
    ----------
    images, blobs, strongest, embedded
        In so many of the best images, so many blobs may be objects. Of the strongest, a few typical ones are embedded.
    sharpness, ridge
        Of the kernel regression that spreads their scores over all patches. Distances count as shares of the median.
    yes_share, no_share
        The share of the best spread score above which a blob is a yes, and that below which a patch is a no.
    surroundings
        The patches along each side of what is embedded.
    """

    images: int = 6
    blobs: int = 300
    strongest: int = 100
    embedded: int = 36
    sharpness: float = 2.0
    ridge: float = 1.0
    yes_share: float = 0.5
    no_share: float = 0.3
    surroundings: int = 6


PARAMETERS = GuessParameters()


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
    close_ups = _embedded(workspace, [item.picture for item in describe_cells(scope.reader, pool.numbers[chosen])])
    cache = scope.view.cache  # a bare patch of sand looks like water, until its tile is seen too
    vectors = unit(close_ups + _TILE_WEIGHT * cache.rows(cache.indices_of(items_of(pool.numbers[chosen]))))
    words: list[dict[str, Value]] = [{} for _ in chosen]
    if isinstance(search, ImageSearch):
        kind = DOUBTED if _seems_absent(search, close_ups) else YES_OR_NO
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
    ranked = np.argsort(-search.scorer.score(context.collection), kind="stable")
    frames = frames_of(workspace.blocks, reader, cache.items[ranked[in_scope[ranked]][: PARAMETERS.images]])
    maps = [frame.read(workspace.blocks) for frame in frames]
    patches = np.concatenate([own.inputs[own.is_valid] for own in maps])
    sample = np.random.default_rng(0).permutation(patches)[:_SAMPLE_SIZE]
    start = Start(sample=Lessons(sample, [{}] * len(sample)))

    def judge(blobs: Ints) -> Floats:
        side = PARAMETERS.surroundings
        images = []
        for number, column, row in blobs.tolist():
            corner = maps[number].to_pixels(np.array([column, row]) - side / 2)
            images.append(frames[number].cut_out(corner, side * maps[number].step))
        vectors = embed_all(images, workspace.encoder, ())
        return np.zeros(len(blobs)) if _seems_absent(search, vectors) else search.scorer.score_vectors(vectors)

    examples = _guessed_examples(maps, scaling_of(sample), judge)
    return start if examples is None else replace(start, for_query=as_lessons(examples, zoom=1, spacing=1))


def _seems_absent(search: ImageSearch, close_ups: Floats) -> bool:
    """Whether a thing shows neither in the whole images, nor in two of the vectors (m, d) of their parts.

    The search alone cannot tell. It misses what is small, and what every image of a collection has.
    """
    if not is_scarce(search):
        return False
    words = search.state.context.words
    own = (words.embedder.embed(list(search.query.plus)) @ close_ups.T).max(axis=0)
    better_words = np.sum(words.texts @ close_ups.T > own, axis=0)
    return bool(np.count_nonzero(better_words <= _MAX_BETTER_WORDS) < 2)


def _guessed_examples(maps: list[PatchMap], scaling: Scaling, judge: Callable[[Ints], Floats]) -> Examples | None:
    """Return the examples of a detector, as if the blobs that suit the query had been clicked; or None if none do.

    `judge` scores blobs (m, 3), each of which is the number of a map, and a column and a row in it.
    """
    scaled = [scaling.apply(own.inputs.reshape(-1, PATCH_WIDTH)).reshape(*own.is_valid.shape, -1) for own in maps]
    blobs = strongest_blobs(scaled, [own.is_inside for own in maps])[: PARAMETERS.blobs]
    if len(blobs) < 2:
        return None
    X = np.array([scaled[number][row, column] for number, column, row in blobs.tolist()])
    judged = _typical(X[: PARAMETERS.strongest], PARAMETERS.embedded, np.random.default_rng(0))
    spread = _spreading(X[judged], judge(blobs[judged]))
    scores = spread(X)
    if scores.max() <= 0:
        return None

    yeses = blobs[scores > PARAMETERS.yes_share * scores.max()]
    parts = []
    for number, (patches, own) in enumerate(zip(maps, scaled, strict=True)):
        is_no = spread(own.reshape(-1, X.shape[1])).reshape(own.shape[:2]) < PARAMETERS.no_share * scores.max()
        parts.append(Examples.of(patches.inputs, patches.is_inside & is_no, yeses[yeses[:, 0] == number, 1:]))
    return Detector.fit(scaling, Examples.joined(parts, np.random.default_rng(0))).examples


def _spreading(known: Floats, scores: Floats) -> Callable[[Floats], Floats]:
    """Return the kernel ridge regression of some scores (m,), less their median, on their inputs (m, k)."""
    usual_distance = max(float(np.median(squared_distances(known, known))), _MIN_DISTANCE)
    kernel = Kernel(linear=0, local=1, sharpness=PARAMETERS.sharpness / usual_distance, bias=0)
    gram = kernel.between(known, known) + PARAMETERS.ridge * np.eye(len(known))
    weights = np.linalg.solve(gram, scores - np.median(scores))
    return lambda X: kernel.between(X, known) @ weights


def _typical(X: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Return the indices of the rows of X (m, k) that are nearest to the means of up to `count` clusters."""
    means = X[rng.permutation(len(X))[:count]]
    for _ in range(_KMEANS_ROUNDS):
        members = np.eye(len(means), dtype=np.float32)[squared_distances(X, means).argmin(axis=1)]
        means = (members.T @ X + means) / (members.sum(axis=0)[:, None] + 1)
    return np.unique(squared_distances(X, means).argmin(axis=0))


def _embedded(workspace: Workspace, pictures: Sequence[Picture | None]) -> Floats:
    size = workspace.encoder.preprocess.decode_size
    return embed_all([read_picture(picture, size) for picture in pictures if picture], workspace.encoder, ())


def _upper_side(scores: Floats) -> list[bool]:
    """Return whether each score lies above the cut that best divides them in two."""
    centred = scores - scores.mean()
    return (centred > otsu_cut(centred)[0]).tolist()
