"""What a detector sees of a photo or a tile: a map of its patches, which goes on a little beyond a tile's edges."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pliant._base.scene import Window
from pliant._base.vectors import Floats
from pliant._cells.blocks import (
    BLOCK,
    COLOURS,
    DOT,
    EARLY_DIMENSIONS,
    LAST_DIMENSIONS,
    PATCH,
    TOKENS,
    Block,
    Blocks,
    blocks_under,
)
from pliant._cells.change import VALID_ALPHA
from pliant._cells.imagery import Imagery
from pliant._cells.inputs import OPPONENTS, smoothed

# The widths of the groups of a patch's inputs. The same again follow, as means over 3 × 3 patches.
PATCH_GROUPS = {"last": LAST_DIMENSIONS, "early": EARLY_DIMENSIONS, "colour": 3}
PATCH_WIDTH = 2 * sum(PATCH_GROUPS.values())

_MARGIN = 2 * PATCH  # working pixels, so that an object on a tile's edge is seen whole


class PatchMap(NamedTuple):
    """The inputs (rows, columns, k) of some patches, and whether each is valid and has its centre in the window.

    The patch at [row, column] has its centre at the file's pixel `origin` + `step` · (column, row).
    """

    inputs: Floats
    is_valid: NDArray[np.bool_]
    is_inside: NDArray[np.bool_]
    origin: Floats
    step: float

    def to_pixels(self, places: Floats) -> Floats:
        """Return columns and rows (m, 2) of this map as those of its file."""
        return self.origin + self.step * places

    def from_pixels(self, pixels: Floats) -> Floats:
        return (pixels - self.origin) / self.step


class Frame(NamedTuple):
    """A window of some imagery, in its file's own pixels, and that file's size."""

    imagery: Imagery
    window: Window
    own_size: tuple[int, int]

    @property
    def working_window(self) -> Window:
        """The whole patches that hold the window and its margin."""
        scale, size = self.imagery.scale(self.own_size), self.imagery.working_size(self.own_size)
        start = np.maximum(np.array(self.window[:2]) * scale - _MARGIN, 0) // PATCH * PATCH
        end = np.minimum(np.add(self.window[:2], self.window[2:]) * scale + _MARGIN, size)
        return Window(*start.astype(int).tolist(), *(PATCH * math.ceil(side / PATCH) for side in end - start))

    @property
    def blocks(self) -> list[Block]:
        return blocks_under(self.imagery, self.working_window)

    def holds(self, pixels: Floats) -> NDArray[np.bool_]:
        """Return whether each of some columns and rows (..., 2) lies in the window."""
        return np.all((pixels >= self.window[:2]) & (pixels < np.add(self.window[:2], self.window[2:])), axis=-1)

    def cut_out(self, corner: Floats, side: float) -> Image.Image:
        """Return a square of the file's pixels as RGB, moved inside if it would stick out."""
        scale, size = self.imagery.scale(self.own_size), np.array(self.imagery.working_size(self.own_size))
        sides = np.minimum(round(side * scale), size)
        start = np.clip(np.rint(corner * scale).astype(int), 0, size - sides)
        return Image.fromarray(self.imagery.read(Window(*start.tolist(), *sides.tolist()))[..., :3])

    def read(self, blocks: Blocks) -> PatchMap:
        window, own = self.working_window, self.blocks
        across = len({block.column for block in own})

        def joined(kind: str, step: int) -> NDArray[np.generic]:
            arrays = [blocks.read(block, kind) for block in own]
            whole = np.vstack([np.hstack(arrays[start : start + across]) for start in range(0, len(own), across)])
            left, top = window.column % BLOCK // step, window.row % BLOCK // step
            return whole[top : top + window.height // step, left : left + window.width // step]

        blocks.require(own, TOKENS)
        colours = np.asarray(Image.fromarray(joined(COLOURS, DOT)).reduce(PATCH // DOT))
        inputs = np.dstack([joined(TOKENS, PATCH), colours[..., :3] @ OPPONENTS]).astype(np.float32)

        step = PATCH / self.imagery.scale(self.own_size)
        origin = step * (np.array(window[:2]) / PATCH + 0.5)
        centres = origin + step * np.dstack(np.meshgrid(range(inputs.shape[1]), range(inputs.shape[0])))
        is_valid = colours[..., 3] >= VALID_ALPHA
        return PatchMap(np.dstack([inputs, smoothed(inputs)]), is_valid, is_valid & self.holds(centres), origin, step)
