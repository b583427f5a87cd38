"""Outliers: images that are unlike the rest in what they show, or poor pictures beside the rest.

Each kind has a score, which is 1 where an image begins to stand out. All are relative to the collection, so night
photos or thumbnails are no outliers among their like.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from pliant._base.errors import unknown
from pliant._base.miniatures import LUMA
from pliant._base.scene import Picture
from pliant._base.vectors import Floats
from pliant._indexing.pipeline import READER_THREADS, in_threads
from pliant._io.images import image_size
from pliant._io.pictures import thumbnail
from pliant._search.copies import Photo, Photos
from pliant._search.ranking import highest
from pliant._search.workspace import CollectionState

UNLIKE = "unlike the rest"
OUTLIER_COLUMNS = ("id", "kind", "score", "is_spared")

_NEIGHBOURS = 20  # more than the few strays that come from one place, and so are one another's nearest
_MAX_COMPARED = 20_000  # images, among which the neighbours are found
_BLOCK_SIZE = 1_024
_MIN_IMAGES = 10  # for any to be unlike the rest
_FAR_DEVIATIONS = 4  # robust standard deviations of the distance to the neighbours, from which an image is listed
_DEVIATIONS_PER_MAD = 1.4826
_MIN_DEVIATION = 1e-3

_SIDE = 256  # pixels, at which a photo is measured
_EXTREME = 99.5  # the percentile that stands for a picture's brightest pixels, or its sharpest edges
_FLOOR = 2  # levels, that are added to a measure so that ratios stay finite


class _Qualities(NamedTuple):
    """A photo's measures. More of each is better."""

    brightness: float
    depth: float  # how dark its darkest pixels are
    contrast: float
    sharpness: float  # the strength of its finest edges, for each level of its contrast
    side: float  # the shorter one, in pixels


# For each kind of poor picture: its measure, and by what factor that must fall short of the collection's median.
_POOR = {
    "dark": ("brightness", 3),
    "washed out": ("depth", 2.5),
    "blank": ("contrast", 10),
    "blurred": ("sharpness", 5),
    "small": ("side", 4),
}
KINDS = (UNLIKE, *_POOR)

_SURELY_BLANK = 5  # the score from which a picture is called blank, although black is dark too, and white washed out


def outlier_scores(view: CollectionState, kinds: Iterable[str]) -> dict[str, Floats]:
    """Return each image's score (n,) for each of some kinds. Only photos can be poor pictures."""
    kinds = list(kinds)
    for kind in kinds:
        if kind not in KINDS:
            raise unknown("kind of outlier", kind, KINDS)
    scores = {UNLIKE: _unlikeness(view)} if UNLIKE in kinds else {}
    if poor := [kind for kind in kinds if kind in _POOR]:
        photos = Photos(view.reader).all()
        measured = zip(photos, in_threads(_qualities, photos, READER_THREADS), strict=True)
        qualities = {photo.item: own for photo, own in measured if own}
        for kind in poor if qualities else ():
            measure, factor = _POOR[kind]
            values = np.array([getattr(own, measure) for own in qualities.values()])
            scores[kind] = np.zeros(len(view.cache))
            scores[kind][view.cache.find(list(qualities))] = np.median(values) / values / factor
    return scores


def worst_outliers(
    view: CollectionState, scores: Mapping[str, Floats], count: int, min_score: float
) -> list[dict[str, Any]]:
    """Return the images with the highest scores, each under its worst kind. A poor picture is unlike the rest too."""
    if not scores:
        return []
    table = np.array(list(scores.values()))
    is_unlike = np.array([kind == UNLIKE for kind in scores])
    table[np.ix_(is_unlike, np.any(table[~is_unlike] >= max(min_score, 1), axis=0))] = 0
    worst = table.max(axis=0)
    ranked = highest(worst, count)
    ranked = ranked[worst[ranked] >= min_score]
    kinds = np.array(list(scores))[table[:, ranked].argmax(axis=0)]
    if "blank" in scores:
        kinds[scores["blank"][ranked] >= _SURELY_BLANK] = "blank"
    keys, spared = view.reader.keys_of(view.cache.items[ranked]), view.reader.spared()
    rows = zip(keys, kinds.tolist(), worst[ranked].tolist(), [key in spared for key in keys], strict=True)
    return [dict(zip(OUTLIER_COLUMNS, row, strict=True)) for row in rows]


def _unlikeness(view: CollectionState) -> Floats:
    """Return (n,) how far each image is from its nearest neighbours, beyond the distance that is usual here."""
    count = len(view.cache)
    if count < _MIN_IMAGES:
        return np.zeros(count)
    others = view.cache.rows(np.sort(np.random.default_rng(0).permutation(count)[:_MAX_COMPARED]))
    nearest = 1 + min(_NEIGHBOURS, count // 2)  # an image may be among the others itself, so the first is left out
    distances = np.empty(count)
    for start in range(0, count, _BLOCK_SIZE):
        block = np.arange(start, min(start + _BLOCK_SIZE, count))
        cosines = np.sort(np.partition(view.cache.rows(block) @ others.T, -nearest)[:, -nearest:])
        distances[block] = 1 - cosines[:, :-1].mean(axis=1)
    excess = distances - np.median(distances)
    deviation = max(_DEVIATIONS_PER_MAD * float(np.median(np.abs(excess))), _MIN_DEVIATION)
    return np.maximum(excess / deviation / _FAR_DEVIATIONS, 0)


def _qualities(photo: Photo) -> _Qualities | None:
    from scipy.ndimage import laplace

    image = thumbnail(Picture(str(photo.path)), _SIDE, enlarge=False)
    if image is None:
        return None
    pixels = np.asarray(image, np.float32)
    grey = pixels @ LUMA
    darkest, brightest = np.percentile(grey, [100 - _EXTREME, _EXTREME])
    edges = np.percentile(np.abs(laplace(grey)), _EXTREME)
    return _Qualities(
        brightness=np.percentile(pixels.max(axis=2), _EXTREME) + _FLOOR,
        depth=255 - np.percentile(pixels.min(axis=2), 100 - _EXTREME) + _FLOOR,
        contrast=np.ptp(grey) + _FLOOR,
        sharpness=(edges + _FLOOR) / (brightest - darkest + _FLOOR),
        side=min(image_size(photo.path)),
    )
