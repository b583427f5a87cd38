"""Whether one photo is cut from another, or is that photo with a mark on it.

Miniatures propose where the part lies in the whole. That place is then refined on the files, to a fraction of a pixel,
so that they can be compared as strictly as plain copies are.
"""

import itertools
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from pliant._base.miniatures import LUMA, SIDE, crop_weights, is_retouch, miniature_of, plain_ground
from pliant._base.vectors import Floats
from pliant._search.copies import Photo, have_same_pixels

Edit = Literal["cropped", "nearly the same"]

_CUTS = (0, 0.05, 0.1, 0.15, 0.2, 0.25)  # the shares of a side that are tried at each edge
_PROPOSED_SIDE = 8  # pixels, at which the miniatures are compared
_MIN_PROPOSED_CORRELATION = 0.95
_NOISE = 2.0  # levels. It keeps a flat picture from correlating with anything

# Each is the longer side in pixels at which the place is refined, and the correlation that it must then reach.
_LEVELS = ((24, 0.965), (64, 0.97), (320, 0))
_STEPS = 5  # of Gauss and Newton, at each level
_MAX_STEP = 0.05  # of a side
_SETTLED = 0.05  # pixels. A shorter step is the last of its level
_MIN_KEPT = 0.4  # of a side
_LEAST_CUT = 0.004  # of a side, from which a picture counts as cropped
_MAX_ASPECT_CHANGE = 1.04

_DETAIL_SIDE = 128  # pixels
_DETAIL_RADII = (1, 3)  # of two blurs, between which the detail lies
_MIN_DETAIL_CORRELATION = 0.6
_MARK_LEVELS = 30  # by which a mark on a plain ground differs from that
_MIN_MARK_ON_GROUND = 0.98
_MAX_MARKED_SHARE = 0.08  # of all pixels


class Place(NamedTuple):
    """Where a part lies: the shares (4,) that are cut from the left, right, top and bottom, after any mirroring."""

    cuts: Floats
    is_mirrored: bool


def likely_places(whole: Photo, parts: Sequence[Photo]) -> list[Place | None]:
    """Return where in one photo each of some others may lie, by their miniatures alone."""
    weights = crop_weights(_CUTS, _PROPOSED_SIDE)  # (pairs of cuts, side, SIDE)
    rows = weights.reshape(-1, SIDE)
    grid = (rows @ _channels(whole) @ rows.T).reshape(3, len(weights), _PROPOSED_SIDE, len(weights), _PROPOSED_SIDE)
    crops = _standardised(grid.transpose(1, 3, 0, 2, 4).reshape(len(weights) ** 2, 3, -1))
    pairs = list(itertools.product(_CUTS, repeat=2))

    places: list[Place | None] = []
    for part in parts:
        uncut = weights[0] @ _channels(part) @ weights[0].T
        correlations = _standardised(np.array([uncut, uncut[..., ::-1]]).reshape(2, 3, -1)) @ crops.T
        is_mirrored, crop = divmod(int(correlations.argmax()), len(crops))
        down, across = divmod(crop, len(pairs))
        place = Place(np.array([*pairs[across], *pairs[down]]), bool(is_mirrored))
        places.append(place if correlations.max() >= _MIN_PROPOSED_CORRELATION else None)
    return places


def _channels(photo: Photo) -> Floats:
    """Return its miniature as (3, SIDE, SIDE)."""
    return np.frombuffer(photo.miniature, np.uint8).reshape(SIDE, SIDE, 3).transpose(2, 0, 1).astype(np.float32)


def _standardised(pictures: Floats) -> Floats:
    """Return pictures (n, channels, pixels) as rows whose products are their correlations."""
    centred = (pictures - pictures.mean(axis=2, keepdims=True)).reshape(len(pictures), -1)
    return centred / np.sqrt(np.einsum("np,np->n", centred, centred) + _NOISE**2 * centred.shape[1])[:, None]


def edit_between(whole: Photo, part: Photo, place: Place) -> Edit | None:
    """Return how a photo was made from another, if the files bear out that it lies about at some place in that."""
    if whole.planes is None or part.planes is None:
        return None
    first, second = whole.planes[0], part.planes[0]
    second = ImageOps.mirror(second) if place.is_mirrored else second
    cuts = _refined(first, second, place.cuts)
    if cuts is None:
        return None

    left, top, right, bottom = _box(first, cuts)
    scale = min((right - left) / second.width, 1)  # the two are compared at the size of the smaller
    size = (max(round(second.width * scale), 1), max(round(second.height * scale), 1))
    cut, second = _cut(first, cuts, size), second.resize(size, Image.Resampling.LANCZOS)
    aspect_change = (right - left) / (bottom - top) * second.height / second.width
    is_plain_crop = cuts.max() >= _LEAST_CUT and 1 / _MAX_ASPECT_CHANGE <= aspect_change <= _MAX_ASPECT_CHANGE
    is_opaque = len(whole.planes) == len(part.planes) == 1
    if is_plain_crop and is_opaque and have_same_pixels(cut, second):
        return "cropped"
    return "nearly the same" if is_opaque and _is_nearly_same(cut, second) else None


def _box(image: Image.Image, cuts: Floats) -> tuple[float, float, float, float]:
    left, right, top, bottom = cuts.tolist()
    return left * image.width, top * image.height, (1 - right) * image.width, (1 - bottom) * image.height


def _cut(image: Image.Image, cuts: Floats, size: tuple[int, int]) -> Image.Image:
    return image.resize(size, Image.Resampling.LANCZOS, _box(image, cuts))


def _fitted_size(image: Image.Image, side: int) -> tuple[int, int]:
    scale = min(side / max(image.size), 1)
    return max(round(image.width * scale), 2), max(round(image.height * scale), 2)


def _refined(whole: Image.Image, part: Image.Image, cuts: Floats) -> Floats | None:
    """Return the cuts (4,) under which one picture best matches another, from coarse to fine; or None if none does."""
    whole, part = whole.convert("F"), part.convert("F")
    for side, min_correlation in _LEVELS:
        size = _fitted_size(part, side)
        target = np.asarray(part.resize(size, Image.Resampling.LANCZOS))
        for _ in range(_STEPS):
            earlier = cuts
            cuts = np.maximum(cuts + _step(np.asarray(_cut(whole, cuts, size)), target, cuts), 0)
            if max(cuts[:2].sum(), cuts[2:].sum()) > 1 - _MIN_KEPT:
                return None
            if np.abs(cuts - earlier).max() * max(size) < _SETTLED:
                break
        if _correlation(np.asarray(_cut(whole, cuts, size)), target) < min_correlation:
            return None
    return cuts


def _step(seen: Floats, target: Floats, cuts: Floats) -> Floats:
    """Return the change of the cuts (4,) that brings one picture nearest to another, as Lucas and Kanade (1981) do.

    To move an edge shifts each pixel by as much as it is near that edge. A gain and an offset are fitted beside that.
    """
    height, width = seen.shape
    down, across = np.gradient(seen)
    across, down = across * width / (1 - cuts[:2].sum()), down * height / (1 - cuts[2:].sum())  # for a share of a side
    x, y = (np.arange(width) + 0.5) / width, (np.arange(height)[:, None] + 0.5) / height
    effects = np.array([across * (1 - x), -across * x, down * (1 - y), -down * y, seen, np.ones_like(seen)])
    effects = effects.reshape(len(effects), -1)
    change = np.linalg.lstsq(effects @ effects.T, effects @ (target - seen).ravel())[0]
    return np.clip(change[:4], -_MAX_STEP, _MAX_STEP)


def _correlation(first: Floats, second: Floats) -> float:
    first, second = _standardised(np.array([first, second]).reshape(2, 1, -1))
    return float(first @ second)


def _is_nearly_same(first: Image.Image, second: Image.Image) -> bool:
    """Whether two aligned pictures have the same detail, and differ by no more than a retouch.

    Two products or pages on a plain ground share most of their detail. So there, one may only add a mark on the ground.
    """
    from scipy.ndimage import gaussian_filter

    size = _fitted_size(first, _DETAIL_SIDE)
    reduced = [np.asarray(image.resize(size, Image.Resampling.LANCZOS), np.float32) for image in (first, second)]
    if any(plain_ground(part) is not None for pixels in reduced for part in (pixels, _rim(pixels))):
        pixels = [gaussian_filter(np.asarray(image, np.float32), (1, 1, 0)) for image in (first, second)]
        return _adds_mark(*pixels) or _adds_mark(*pixels[::-1])

    fine, coarse = _DETAIL_RADII
    details = [gaussian_filter(one @ LUMA, fine) - gaussian_filter(one @ LUMA, coarse) for one in reduced]
    return _correlation(*details) >= _MIN_DETAIL_CORRELATION and is_retouch(miniature_of(first), miniature_of(second))


def _rim(pixels: Floats) -> Floats:
    """Return (1, n, 3) a picture's outermost pixels, which show its ground even where a product fills most of it."""
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])[None]


def _adds_mark(plain: Floats, marked: Floats) -> bool:
    """Whether a picture (height, width, 3) is another with something small drawn on its ground, and no other change."""
    is_ground = plain_ground(plain)
    differences = np.abs(marked - plain).max(axis=2)
    is_mark = differences > _MARK_LEVELS
    if is_ground is None or is_ground.all() or not 0 < is_mark.mean() <= _MAX_MARKED_SHARE:
        return False
    return bool(is_ground[is_mark].mean() >= _MIN_MARK_ON_GROUND and differences[~is_ground].mean() < 2 * _NOISE)
