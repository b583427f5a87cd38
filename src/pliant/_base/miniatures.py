"""Miniatures: a picture in 16 × 16 pixels, by which it is recognised when its file has changed.

Embeddings cannot do that. A re-encoded photo often lies further from its original than another photo of the same
thing does.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pliant._base.vectors import Floats, Ints, unit

SIDE = 16  # pixels
MINIATURE_BYTES = 3 * SIDE * SIDE
ORIENTATIONS = (None, *Image.Transpose)  # a picture as it is, and the seven ways to turn or mirror it
LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # the weights of red, green and blue in brightness (ITU-R BT.601)

# What a retouch may do. Levels are of 255.
_CROPS = (0, 0.03, 0.06, 0.09)  # the shares that it may cut from each edge
_PAINTED_SHARE = 0.08  # of the pixels, which a watermark or a caption may cover
_MIN_CORRELATION = 0.985  # of the other pixels
_MAX_GAIN = 1.6  # by which it may multiply or divide the brightness, or the saturation
_MAX_TINT = 1.3  # the ratio between the gains of two channels
_MAX_BRIGHTENING = 60  # levels, of any further change of a pixel's brightness
_MAX_RECOLOURING = 10  # levels, of any further change of a grey pixel's colour
_RECOLOURED_SHARE = 0.3  # of a pixel's own colourfulness, which is allowed on top of that

# Products and pages lie on a plain ground, and differ from their like by very little.
_PLAIN_SHARE = 0.5  # of the pixels, from which a ground is plain
_GROUND_LEVELS = 12  # within which a pixel has the ground's colour
_MAX_SUBJECT_SHIFT = 3.5  # levels, of the mean colour of the other pixels
_MAX_LOCAL_CHANGE = 5  # levels, of any pixel's brightness,
_LOCAL_CONTRAST_SHARE = 0.14  # or this share of the deviation of all brightnesses

_FREQUENCIES = 6  # each way, in a signature
_BLACK = 10  # levels that are added to every pixel, so that the ratio of two dark ones is near 1
_WHITE = 255
_NOISE = 2.0  # levels. Two flat pictures have only this, and count as correlated
_COMPARED_SIDE = 12  # pixels. The miniatures are smoothed to this, since a crop shifts their pixels' edges


def miniature_of(image: Image.Image) -> bytes:
    """Return the miniature of an RGB image, whatever its aspect ratio."""
    return image.resize((SIDE, SIDE), Image.Resampling.BOX).tobytes()


def signature(miniature: bytes) -> Floats:
    """Return a unit vector that is nearly the same for all copies of a picture, however they are turned or mirrored.

    It holds the lowest frequencies of the cosine transform of the brightness and of two colour differences.
    Mirroring changes only their signs, and a quarter turn swaps them about the diagonal, so both are dropped.
    """
    pixels = _in_all_orientations(miniature)[0]
    brightness = pixels @ LUMA
    channels = np.stack([brightness - brightness.mean(), pixels[..., 0] - brightness, pixels[..., 2] - brightness])
    waves = np.cos(np.pi * np.outer(np.arange(_FREQUENCIES), np.arange(SIDE) + 0.5) / SIDE) / SIDE
    strengths = np.abs(waves @ channels @ waves.T)  # (3, frequencies, frequencies)
    swapped = strengths.transpose(0, 2, 1)
    is_upper = np.tri(_FREQUENCIES, dtype=bool).T
    ordered = np.where(is_upper, np.maximum(strengths, swapped), np.minimum(strengths, swapped))
    return unit(np.append(ordered, _NOISE)).astype(np.float32)


def correlations_by_orientation(first: bytes, second: bytes) -> Floats:
    """Return (8,) the correlation of one miniature with another, when that is put into each of the `ORIENTATIONS`."""
    turned = _in_all_orientations(second).reshape(len(ORIENTATIONS), -1, 3)
    return _correlations(_in_all_orientations(first)[:1].reshape(1, -1, 3), turned)


def oriented(image: Image.Image, orientation: Image.Transpose | None) -> Image.Image:
    return image if orientation is None else image.transpose(orientation)


def is_retouch(old: bytes, new: bytes) -> bool:
    """Whether two miniatures are of one picture, which may have been retouched.

    That allows it to be re-encoded, resized, turned or mirrored, changed in tone, cropped a little, or watermarked.
    A picture on a plain ground must be as good as unchanged: there, another tone is another product.
    """
    likeliest = int(correlations_by_orientation(old, new).argmax())
    original, turned = _in_all_orientations(old)[0], _in_all_orientations(new)[sorted({0, likeliest})]
    if (is_ground := plain_ground(original)) is not None:
        return any(_is_unchanged(original, second, is_ground) for second in turned)

    first = _crops(original)
    for second in map(_crops, turned):
        whole_first, whole_second = first[:1], second[:1]
        trials = ((whole_first, whole_second), (first, whole_second), (whole_first, second))
        if any(_is_any_match(*trial) for trial in trials):
            return True
    return False


def plain_ground(pixels: Floats) -> NDArray[np.bool_] | None:
    """Return which pixels of a picture (height, width, 3) are of a plain ground, or None if it has no such ground."""
    is_ground = np.abs(pixels - np.median(pixels, axis=(0, 1))).max(axis=2) <= _GROUND_LEVELS
    return is_ground if is_ground.mean() >= _PLAIN_SHARE else None


def _is_unchanged(first: Floats, second: Floats, is_ground: NDArray[np.bool_]) -> bool:
    """Whether two pictures (SIDE, SIDE, 3) differ only by noise, and by an exposure that shows in their ground."""
    gain = np.median((second[is_ground] + _BLACK) / (first[is_ground] + _BLACK))
    if not 1 / _MAX_GAIN <= gain <= _MAX_GAIN:
        return False
    differences = second - np.minimum((first + _BLACK) * gain - _BLACK, _WHITE)
    for region in (is_ground, ~is_ground):
        if region.any() and np.abs(differences[region].mean(axis=0)).max() > _MAX_SUBJECT_SHIFT:
            return False
    allowed = max(_MAX_LOCAL_CHANGE, _LOCAL_CONTRAST_SHARE * float(np.std(first @ LUMA)))
    return bool(np.abs(differences @ LUMA).max() <= allowed)


def _in_all_orientations(miniature: bytes) -> Floats:
    """Return a miniature's levels (8, SIDE, SIDE, 3) in each of the `ORIENTATIONS`."""
    return np.frombuffer(miniature, np.uint8).reshape(-1, 3)[_pixel_orders()].astype(np.float32)


@cache
def _pixel_orders() -> Ints:
    """Return (8, SIDE, SIDE) the number of the pixel that each orientation brings to each place."""
    numbers = Image.fromarray(np.arange(SIDE**2, dtype=np.int32).reshape(SIDE, SIDE))
    return np.array([oriented(numbers, orientation) for orientation in ORIENTATIONS], np.int64)


def _crops(pixels: Floats) -> Floats:
    """Return every crop of a miniature as (crops, pixels, 3), beginning with the whole."""
    weights = crop_weights(_CROPS, _COMPARED_SIDE)
    cropped = np.einsum("ary,bcx,yxk->abrck", weights, weights, pixels, optimize=True)
    return cropped.reshape(-1, _COMPARED_SIDE**2, 3)


@cache
def crop_weights(shares: tuple[float, ...], side: int) -> Floats:
    """Return (shares², side, SIDE) the weights that cut a share from each end of a row, and resample the rest."""
    impulses = Image.fromarray(np.eye(SIDE, dtype=np.float32))
    boxes = [(0, SIDE * start, SIDE, SIDE * (1 - end)) for start in shares for end in shares]
    return np.array([impulses.resize((SIDE, side), Image.Resampling.BILINEAR, box) for box in boxes])


def _is_any_match(first: Floats, second: Floats) -> bool:
    """Whether any of n pairs of pictures agree in their forms and in their colours. Each is (n or 1, pixels, 3)."""
    first, second = _without_painted(*np.broadcast_arrays(first, second))
    correlations = _correlations(first, second)
    best = correlations.argmax()
    return bool(correlations[best] >= _MIN_CORRELATION) and _has_same_colours(first[best], second[best])


def _without_painted(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Drop from each pair of pictures (n, pixels, 3) the pixels whose difference is furthest from the usual one."""
    differences = first - second
    oddness = np.linalg.norm(differences - np.median(differences, axis=1, keepdims=True), axis=2)
    kept = np.argsort(oddness, axis=1)[:, : round((1 - _PAINTED_SHARE) * oddness.shape[1]), None]
    return np.take_along_axis(first, kept, 1), np.take_along_axis(second, kept, 1)


def _correlations(first: Floats, second: Floats) -> Floats:
    """Return (n,) the correlations of pairs of pictures (n, pixels, 3), each less its mean colour.

    As in SSIM (Wang et al., 2004), it is (cov + c) / (√(var₁ · var₂) + c), where c keeps it stable for flat pictures.
    """
    first, second = (pixels - pixels.mean(axis=1, keepdims=True) for pixels in (first, second))
    covariances = np.mean(first * second, axis=(1, 2))
    deviations = first.std(axis=(1, 2)) * second.std(axis=(1, 2))
    return (covariances + _NOISE**2) / (deviations + _NOISE**2)


def _has_same_colours(first: Floats, second: Floats) -> bool:
    """Whether two pictures (pixels, 3) differ only in exposure, white balance and saturation.

    A red shirt and a blue one of the same cut are well correlated, and fail here.
    """
    gains = np.median((second + _BLACK) / (first + _BLACK), axis=0)
    if gains.max() / gains.min() > _MAX_TINT or not 1 / _MAX_GAIN <= gains.mean() <= _MAX_GAIN:
        return False
    first = np.minimum((first + _BLACK) * gains - _BLACK, _WHITE)
    if np.abs((second - first) @ LUMA).max() > _MAX_BRIGHTENING:
        return False
    old, new = (pixels - (pixels @ LUMA)[:, None] for pixels in (first, second))
    saturation = np.clip(np.sum(old * new) / (np.sum(old * old) + _NOISE), 1 / _MAX_GAIN, _MAX_GAIN)
    allowed = _MAX_RECOLOURING + _RECOLOURED_SHARE * np.abs(old).max(axis=1)
    return bool(np.all(np.abs(new - saturation * old).max(axis=1) <= allowed))
