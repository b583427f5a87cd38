"""Scoring pairs of tiles by the change inside them, where both dates have pixels.

A tile's vector hardly moves when a house is built in one corner. Its cells' colours do, so a pair scores by the share
of its cells that have changed. Words are then asked of the changed part, and not of the whole tile.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from pliant._base.scene import Window
from pliant._base.vectors import Floats, Ints
from pliant._cells.blocks import COLOURS, Arrays
from pliant._cells.imagery import Imagery
from pliant._cells.inputs import CellReader
from pliant._encoders.encoder import Encoder
from pliant._learn.classifiers import sigmoid
from pliant._search.change import scoring
from pliant._search.change.scoring import PairScorer, WordDetector
from pliant._search.ranking import highest
from pliant._store.arrays import ArrayKey
from pliant._store.cells import CELL_SIDE

_TILES_AT_ONCE = 256
_MAX_MARKS = 5
_CLOSER_LOOKS = 24  # pairs whose changed parts are embedded: half with the best words, and then the most changed
_MIN_CROP = 64  # pixels


@dataclass(frozen=True)
class InsideParameters:
    """The numbers of `InsideScorer`.

    Attributes
    ----------
    changed_share
        The share of changed cells from which a pair counts as changed, for words.
    local_share
        The part of a tile's side up to which a change is cut out for the words. A larger one shows in its vector.
    tile_weight
        The share of a pair's log-odds that its whole tiles keep. A small cut-out is easily mistaken by itself.
    """

    changed_share: float = 0.03
    local_share: float = 0.7
    tile_weight: float = 0.3


PARAMETERS = InsideParameters()


def changed_shares(cells: CellReader, tiles: Ints) -> Floats:
    """Return for each of some tiles, by their indices in the grid, the expected share of its cells that has changed."""
    cells.blocks.require(cells.blocks_at(cells.places_of_tiles(tiles)), COLOURS)
    shares = []
    for some in np.split(tiles, range(_TILES_AT_ONCE, len(tiles), _TILES_AT_ONCE)):
        counts = cells.grid.cell_counts[some]
        chances = sigmoid(cells.change_logits(cells.grid.cells_of(some)))
        shares.append(np.bincount(np.repeat(np.arange(len(some)), counts), chances, len(some)) / np.maximum(counts, 1))
    return np.concatenate(shares).astype(np.float32)


def changed_windows(cells: CellReader, tile: int) -> tuple[Window, ...]:
    """Return the boxes of a tile's patches of changed cells, from the one with the most change down."""
    from scipy import ndimage

    grid = cells.grid
    left, top = -(-grid.starts[tile] // CELL_SIDE)
    right, bottom = -(-(grid.starts[tile] + grid.sizes[tile]) // CELL_SIDE)
    pixels = np.meshgrid(CELL_SIDE * np.arange(left, right), CELL_SIDE * np.arange(top, bottom))
    numbers = grid.cells_at(int(grid.files[tile]), *pixels)
    logits = np.full(numbers.shape, -np.inf)
    logits[numbers > 0] = cells.change_logits(numbers[numbers > 0])
    is_changed = logits > 0
    patches, count = ndimage.label(ndimage.binary_dilation(is_changed), np.ones((3, 3)))
    patches *= is_changed
    amounts = np.bincount(patches.ravel(), sigmoid(logits).ravel(), count + 1)[1:]
    boxes = ndimage.find_objects(patches) if count else []
    windows = []
    for number in np.argsort(-amounts, kind="stable")[:_MAX_MARKS]:
        rows, columns = boxes[number]
        edges = (left + columns.start, top + rows.start, columns.stop - columns.start, rows.stop - rows.start)
        windows.append(Window(*(CELL_SIDE * int(edge) for edge in edges)))
    return tuple(windows)


class InsideScorer(PairScorer):
    """`shares` (n,) is that of each pair's changed cells: NaN if it has no pixels, and 0 if it is filtered out."""

    def __init__(self, cells: CellReader, shares: Floats, encoder: Encoder, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.cells = cells
        self.shares = shares
        self.tiles = cells.grid.indices_of(self.pairs.later)
        self._encoder = encoder

    @cached_property
    def amounts(self) -> Floats:
        """(n,) On real pairs, to add the vectors' distance to the share only does harm.

        A pair without pixels gets the share that counts as much as its distance does in `change_ratios`.
        """
        if not np.isnan(self.shares).any():
            return self.shares
        by_vectors = PARAMETERS.changed_share * (self.distance_ratios / scoring.PARAMETERS.changed_ratio) ** 2
        return np.where(np.isnan(self.shares), by_vectors / (1 + by_vectors), self.shares)

    @cached_property
    def change_ratios(self) -> Floats:
        """(n,) A pair has changed if its vectors say so, or its cells."""
        by_cells = scoring.PARAMETERS.changed_ratio * np.sqrt(self.shares / PARAMETERS.changed_share)
        return np.fmax(self.distance_ratios, by_cells)

    def word_scores(self) -> Floats:
        scores = super().word_scores()
        changed = np.flatnonzero(self.shares >= PARAMETERS.changed_share / 2)
        by_words, by_share = (changed[highest(own[changed], _CLOSER_LOOKS)].tolist() for own in (scores, self.shares))
        chosen = list(dict.fromkeys(by_words[: _CLOSER_LOOKS // 2] + by_share))[:_CLOSER_LOOKS]
        crops = {pair: crop for pair in chosen if (crop := self._changed_part(pair))}
        if not crops:
            return scores

        pairs = np.array(list(crops))
        vectors = np.array([[self._embedded(one, crop) for one in self._imagery(pair)] for pair, crop in crops.items()])
        detector = WordDetector(self.query, self.context)
        odds = np.stack([detector.log_odds(vectors[:, date]) for date in (0, 1)], axis=1)
        odds += PARAMETERS.tile_weight * (self.log_odds[pairs] - odds)
        scores[pairs] = self.was_and_is(self.standardized(odds), self.change_ratios[pairs])
        self.log_odds[pairs] = odds
        return scores

    def _changed_part(self, pair: int) -> Window | None:
        """Return a square round a pair's greatest change, unless it has none or that fills most of the tile."""
        tile = self.tiles[pair]
        windows = changed_windows(self.cells, tile)
        size = int(self.cells.grid.sizes[tile].min())
        side = max(*windows[0][2:], _MIN_CROP) if windows else size
        if side > PARAMETERS.local_share * size:
            return None
        start = self.cells.grid.starts[tile]
        centre = np.array(windows[0][:2]) + np.array(windows[0][2:]) // 2
        column, row = np.clip(centre - side // 2, start, start + self.cells.grid.sizes[tile] - side).tolist()
        return Window(column, row, side, side)

    def _imagery(self, pair: int) -> list[Imagery]:
        """Return that of the earlier date, and of the later."""
        file, earlier = int(self.cells.grid.files[self.tiles[pair]]), int(self.cells.earlier_files[self.tiles[pair]])
        return [self.cells.imagery(earlier, file), self.cells.imagery(file)]

    def _embedded(self, imagery: Imagery, crop: Window) -> Floats:
        card = self._encoder.card
        key = ArrayKey(imagery.content, f"{imagery.identity} {crop.part} {card.name} {card.fast}")

        def embed() -> Arrays:
            return {key: self._encoder.embed_image(Image.fromarray(imagery.read(crop)[..., :3]))}

        return self.cells.blocks.kept(key, embed)
