"""The objects of a review: a detector that is fitted to the clicks at the zoom that suits them, and what it finds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError
from pliant._base.scene import Window
from pliant._base.vectors import Floats, Ints
from pliant._cells.blocks import PATCH, TOKENS, Block, Blocks
from pliant._cells.imagery import Imagery
from pliant._cells.overlaps import are_repeats
from pliant._cells.patches import PATCH_GROUPS, PATCH_WIDTH, Frame, PatchMap
from pliant._learn import detection
from pliant._learn.classifiers import UNKNOWN
from pliant._learn.detection import Detector, Examples, Peaks, count_matches
from pliant._learn.kernel import Scaling
from pliant._review.state import ReviewState
from pliant._store.cells import tile_grid
from pliant._store.reader import Reader
from pliant._store.review_file import Lessons, Start
from pliant._store.reviews import Value
from pliant._store.schema import YES_OR_NO

Mask = NDArray[np.bool_]

LESSON_WIDTH = PATCH_WIDTH + 2

_MAX_TEACHING_IMAGES = 60  # the latest
_GROUP_WEIGHTS = (1, 0.6, 0.3, 0.6, 0.3, 0.2)  # of `PATCH_GROUPS`, and then of their means
_ZOOMS = (1, 1 / 2, 1 / 4, 1 / 8, 2)
_SPACINGS = (1, 0.7, 1.45)
_MAX_ZOOMED_SIDE = 1_024  # working pixels; only small images are enlarged
_MIN_ZOOMED_SIDE = 6 * PATCH
_ZOOM_IMAGES = 12  # with objects, on which the zooms are compared
_ZOOM_FOLDS = 3
_ZOOM_PENALTY = 0.15  # of F1, for each doubling or halving, since a coarser zoom is judged by a wider radius
_GOOD_ENOUGH = 0.7  # an F1 at which no other zoom is tried
_SAME_OBJECT = 12  # pixels; clicks in two tiles that are closer are of one object
NO_PEAKS = Peaks(np.empty((0, 2)), np.empty(0))


def frames_of(blocks: Blocks, reader: Reader, items: Ints, zoom: float = 1) -> list[Frame]:
    frames = []
    for item in reader.describe(items.tolist()):
        content = reader.content_of(item.id)
        assert item.picture is not None and content is not None
        imagery = Imagery(replace(item.picture, window=None), content, zoom)
        size = blocks.own_size(imagery)
        frames.append(Frame(imagery, item.picture.window or Window(0, 0, *size), size))
    return frames


def require_pixels(reader: Reader, items: Ints) -> None:
    if count := np.count_nonzero(np.isin(items, reader.imported_items())):
        raise PliantError(
            f"Objects are found in pixels, and {count:,} of these images are imported vectors, which have none. "
            "Index the images themselves, or leave those out with a filter."
        )


def scaling_of(sample: Floats) -> Scaling:
    return Scaling.fit(sample, list(zip([*PATCH_GROUPS.values()] * 2, _GROUP_WEIGHTS, strict=True)))


def as_lessons(examples: Examples, zoom: float, spacing: float) -> Lessons:
    """Each row of inputs ends in the zoom and the spacing."""
    inputs = np.concatenate(examples)
    words: list[dict[str, Value]] = [{YES_OR_NO: row < len(examples.yeses)} for row in range(len(inputs))]
    return Lessons(np.column_stack([inputs, np.tile([zoom, spacing], (len(inputs), 1))]).astype(np.float32), words)


def _as_examples(lessons: Lessons) -> tuple[Examples, float, float]:
    """Undo `as_lessons`."""
    is_yes = np.array([words.get(YES_OR_NO) is True for words in lessons.words], bool)
    inputs = lessons.inputs.reshape(-1, LESSON_WIDTH)
    stored = inputs[0, PATCH_WIDTH:] if len(inputs) else np.ones(2)
    zoom, spacing = (
        own[np.abs(np.subtract(own, one)).argmin()] for own, one in zip((_ZOOMS, _SPACINGS), stored, strict=True)
    )
    return Examples(inputs[is_yes, :PATCH_WIDTH], inputs[~is_yes, :PATCH_WIDTH]), zoom, spacing


@dataclass(frozen=True)
class ObjectModel:
    """A detector, or None if nothing shows what to look for, with the zoom at which it sees the images."""

    blocks: Blocks
    detector: Detector | None
    zoom: float
    _peaks: dict[int, Peaks] = field(default_factory=dict)  # by item, in the pixels of its file

    @classmethod
    def fit(cls, blocks: Blocks, state: ReviewState, start: Start) -> "ObjectModel":
        """The first guesses teach only until an object has been clicked, here or where the review was taught."""
        indices = state.labels.indices[:_MAX_TEACHING_IMAGES]
        clicks = [np.reshape(state.points[index], (-1, 2)) for index in indices.tolist()]
        frames = frames_of(blocks, state.view.reader, state.units.items[indices])
        scaling = scaling_of(start.sample.inputs)

        known, zoom, spacing = _as_examples(start.taught)
        if not len(known.yeses) and any(map(len, clicks)):
            zoom = _best_zoom(blocks, scaling, frames, clicks)
        elif not len(known.yeses):
            known, zoom, spacing = _as_examples(start.for_query)
        frames = [_zoomed(frame, zoom) for frame in frames]
        maps = [frame.read(blocks) for frame in frames]
        detector = _fit_detector(scaling, [known, *map(_examples, maps, clicks)])
        return cls(blocks, detector and _spaced(replace(detector, spacing=spacing), frames, maps, clicks), zoom)

    def blocks_of(self, reader: Reader, items: Ints) -> list[Block]:
        """Return the blocks that `peaks` would read."""
        new = np.array([item for item in items.tolist() if item not in self._peaks], np.int64)
        frames = [] if self.detector is None else frames_of(self.blocks, reader, new, self.zoom)
        return [block for frame in frames for block in frame.blocks]

    def peaks(self, reader: Reader, items: Ints) -> list[Peaks]:
        """Return the possible objects in each of some images, in the pixels of its file."""
        if self.detector is None:
            return [NO_PEAKS] * len(items)
        new = np.array([item for item in items.tolist() if item not in self._peaks], np.int64)
        frames = frames_of(self.blocks, reader, new, self.zoom)
        self.blocks.require([block for frame in frames for block in frame.blocks], TOKENS)
        for item, frame in zip(new.tolist(), frames, strict=True):
            self._peaks[item] = _peaks_in(self.detector, frame, frame.read(self.blocks))
        return [self._peaks[item] for item in items.tolist()]

    def radius(self, reader: Reader, items: Ints) -> Floats:
        """Return (m,) for each image the pixels within which a peak and a click are of the same object."""
        frames = frames_of(self.blocks, reader, items, self.zoom)
        return np.array([detection.PARAMETERS.radius * PATCH / frame.imagery.scale(frame.own_size) for frame in frames])


def _zoomed(frame: Frame, zoom: float) -> Frame:
    return frame._replace(imagery=replace(frame.imagery, zoom=zoom))


def _examples(patches: PatchMap, clicks: Floats) -> Examples:
    return Examples.of(patches.inputs, patches.is_inside, patches.from_pixels(clicks))


def _fit_detector(scaling: Scaling, parts: Sequence[Examples]) -> Detector | None:
    examples = Examples.joined(parts, np.random.default_rng(0))
    return Detector.fit(scaling, examples) if len(examples.yeses) else None


def _peaks_in(detector: Detector, frame: Frame, patches: PatchMap) -> Peaks:
    places, chances = detector.peaks(patches.inputs, patches.is_valid)
    peaks = Peaks(np.minimum(patches.to_pixels(places), np.subtract(frame.own_size, 0.5)).round(1), chances)
    return peaks.only(frame.holds(peaks.places))


def _tally(detector: Detector, frames: Sequence[Frame], maps: Sequence[PatchMap], clicks: Sequence[Floats]) -> Ints:
    """Return twice the objects that are found rightly in some images, and the found and the true ones together."""
    tally = np.zeros(2, np.int64)
    for frame, patches, true in zip(frames, maps, clicks, strict=True):
        found = _peaks_in(detector, frame, patches).found.places
        tally += 2 * count_matches(found, true, detection.PARAMETERS.radius * patches.step), len(found) + len(true)
    return tally


def _spaced(detector: Detector, frames: list[Frame], maps: list[PatchMap], clicks: list[Floats]) -> Detector:
    """Return the detector with the spacing that best tells neighbours apart, and finds no object twice.

    Of those that are equally good on the answered images, it keeps its own.
    """
    chosen = [index for index, own in enumerate(clicks) if len(own)][:_ZOOM_IMAGES]
    images: list[Any] = [[own[index] for index in chosen] for own in (frames, maps, clicks)]

    def errors(candidate: Detector) -> int:
        right, total = _tally(candidate, *images)
        return int(total - right)

    return min(
        [detector, *(replace(detector, spacing=own) for own in _SPACINGS if own != detector.spacing)], key=errors
    )


def _best_zoom(blocks: Blocks, scaling: Scaling, frames: list[Frame], clicks: list[Floats]) -> float:
    """Return the zoom at which the objects of each answered image are best found from the others."""
    chosen = [index for index, own in enumerate(clicks) if len(own)][-_ZOOM_IMAGES:]
    if len(chosen) < 2:
        return 1
    frames, clicks = [frames[index] for index in chosen], [clicks[index] for index in chosen]
    side = np.median([max(frame.window[2:]) * frame.imagery.scale(frame.own_size) for frame in frames])
    merits: dict[float, float] = {}
    for zoom in _ZOOMS:
        is_scene = all(frame.imagery.picture.scene for frame in frames)
        fits = (is_scene or zoom * side >= _MIN_ZOOMED_SIDE) and (zoom <= 1 or zoom * side <= _MAX_ZOOMED_SIDE)
        if zoom == 1 or (fits and max(merits.values()) < _GOOD_ENOUGH):
            f1 = _left_out_f1(blocks, scaling, [_zoomed(frame, zoom) for frame in frames], clicks)
            merits[zoom] = f1 - _ZOOM_PENALTY * abs(np.log2(zoom))
    return max(merits, key=merits.__getitem__)


def _left_out_f1(blocks: Blocks, scaling: Scaling, frames: list[Frame], clicks: list[Floats]) -> float:
    maps = [frame.read(blocks) for frame in frames]
    parts = list(map(_examples, maps, clicks))
    folds = min(_ZOOM_FOLDS, len(frames))
    tally = np.zeros(2, np.int64)
    for fold in range(folds):
        detector = _fit_detector(scaling, [part for index, part in enumerate(parts) if index % folds != fold])
        assert detector is not None
        tally += _tally(detector, frames[fold::folds], maps[fold::folds], clicks[fold::folds])
    return float(tally[0] / tally[1])


# Counting each object once, however many tiles show it


class Objects(NamedTuple):
    """Objects by image: the row of each one's image in a result, its column and row (m, 2), and its probability."""

    rows: Ints
    places: Floats
    chances: Floats

    @classmethod
    def listed(cls, by_image: Sequence[Peaks]) -> "Objects":
        rows = np.repeat(np.arange(len(by_image)), [len(peaks.chances) for peaks in by_image])
        places, chances = (np.concatenate(parts) for parts in zip(NO_PEAKS, *by_image, strict=True))
        return cls(rows, places, chances)

    def only(self, selection: Mask) -> "Objects":
        return Objects(self.rows[selection], self.places[selection], self.chances[selection])


def clicked(state: ReviewState, index: int) -> Peaks:
    places = np.reshape(state.points[index], (-1, 2)).astype(np.float64)
    return Peaks(places, np.ones(len(places)))


def counted(state: ReviewState, indices: Ints, objects: Objects) -> Objects:
    """Return those of some objects, of the images `indices`, that count for their own image.

    In a scene, each counts for the tile that owns its ground. Of two that were found across an edge, the first does.
    """
    reader = state.view.reader
    grid = tile_grid(reader)
    items = state.units.items[indices[objects.rows]]
    is_counted = np.ones(len(items), bool)
    in_scenes = np.flatnonzero(np.isin(items, grid.items))
    tiles, places = grid.indices_of(items[in_scenes]), objects.places[in_scenes]

    is_in_scope = state.in_scope[state.units.indices_of(grid.items)]
    is_own = ~are_repeats(reader, grid, is_in_scope, grid.files[tiles], places.T)
    for file in np.unique(grid.files[tiles]).tolist():
        own = np.flatnonzero(grid.files[tiles] == file)
        is_own[own] &= grid.owners(file, *places[own].T) == tiles[own]
        own = own[is_own[own]]
        is_own[own] = ~_are_doubles(places[own], tiles[own])
    is_counted[in_scenes] = is_own
    return objects.only(is_counted)


def distinct(state: ReviewState, indices: Ints, objects: Objects) -> Objects:
    """Return each object once: all that were clicked, and those that the model found outside the answered tiles."""
    grid = tile_grid(state.view.reader)
    is_clicked = state.answered[0, indices[objects.rows]] != UNKNOWN
    parts: list[Any] = [objects.only(is_clicked), counted(state, indices, objects.only(~is_clicked))]
    objects = Objects(*map(np.concatenate, zip(*parts, strict=True)))
    items = state.units.items[indices[objects.rows]]
    in_scenes = np.flatnonzero(np.isin(items, grid.items))
    tiles = grid.indices_of(items[in_scenes])

    answered = grid.indices_of(np.intersect1d(state.units.items[state.is_answered & state.in_scope], grid.items))
    is_kept = np.ones(len(items), bool)
    for file in np.unique(grid.files[tiles]).tolist():
        is_of_file = grid.files[tiles] == file
        own, places = in_scenes[is_of_file], objects.places[in_scenes[is_of_file]]
        is_searched = np.zeros(len(own), bool)
        for tile in answered[grid.files[answered] == file]:
            is_searched |= np.all(
                (places >= grid.starts[tile]) & (places < grid.starts[tile] + grid.sizes[tile]), axis=1
            )
        is_overruled = is_searched & (own >= len(parts[0].rows))
        is_kept[own] = ~(is_overruled | _are_doubles(places, tiles[is_of_file]))
    return objects.only(is_kept)


def _are_doubles(places: Floats, tiles: Ints) -> Mask:
    """Return whether each of some places (m, 2) in one scene is close to an earlier one of another tile."""
    from scipy.spatial import KDTree

    first, second = KDTree(places).query_pairs(_SAME_OBJECT, output_type="ndarray").T
    return np.isin(np.arange(len(places)), second[tiles[first] != tiles[second]])
