"""The features of imagery in square blocks, which are computed when they are first needed, and then kept on disk.

A block has two arrays. Its *colours* are its pixels, averaged over 4 × 4. Its *tokens* describe each patch of 16 × 16
pixels, and take a model to compute.
"""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray
from PIL import Image

from pliant._base.progress import PROGRESS_DISPLAY, Progress
from pliant._base.scene import Window
from pliant._base.vectors import Floats, Pixels
from pliant._cells.imagery import Imagery
from pliant._encoders.patches import PATCHES_A_SIDE, PREPROCESS, patch_runner
from pliant._encoders.runtime_pool import in_batches
from pliant._store.arrays import ArrayFile, ArrayKey

PATCH = 16  # working pixels a side
DOT = 4  # likewise, of one of a block's colours
BLOCK = PATCH * PATCHES_A_SIDE
LAST_DIMENSIONS, EARLY_DIMENSIONS = 96, 32  # of a token: from the model's last layer, and then from an early one
BASIS = files("pliant._cells") / "basis.npz"  # `python -m benchmarks.cell_basis` writes it
COLOURS, TOKENS = "colours", "tokens"

_REVISION = 1  # raise it when blocks come to be computed differently
_CACHE_BYTES = 32 * 2**20
_BLOCKS_A_COMMIT = 8
_MAX_SILENT_BLOCKS = 32  # more take long enough to tell the user

_log = logging.getLogger("pliant")


class Block(NamedTuple):
    """A square of `BLOCK` working pixels, by its column and row among such squares."""

    imagery: Imagery
    column: int
    row: int

    def key(self, kind: str) -> ArrayKey:
        return ArrayKey(self.imagery.content, f"{self.imagery.identity} {self.column} {self.row} {kind} {_REVISION}")


Arrays = dict[ArrayKey, NDArray[Any]]
Compute = Callable[[Sequence[Block], str], Iterable[tuple[int, Arrays]]]  # yields a count of blocks and their arrays


class Blocks:
    """Those of one collection. Threads may share it.

    Attributes
    ----------
    under_way
        The blocks that are done and those in all, while some are being computed.
    """

    def __init__(self, folder: Path) -> None:
        self.file = ArrayFile(folder)
        self.under_way: tuple[int, int] | None = None
        self._recent: LRUCache[ArrayKey, NDArray[Any]] = LRUCache(_CACHE_BYTES, lambda array: array.nbytes)
        self._lock = threading.Lock()

    def read(self, block: Block, kind: str) -> NDArray[Any]:
        """Return a block's colours as (64, 64, 4) RGBA bytes, or its tokens as (16, 16, 128) int8."""
        return self.kept(block.key(kind), lambda: compute_arrays([block], kind))

    def own_size(self, imagery: Imagery) -> tuple[int, int]:
        """Do as `Imagery.own_size`, and decode no photo twice."""
        if imagery.picture.scene is not None:
            return imagery.own_size()
        key = ArrayKey(imagery.content, f"{imagery.content.hex()} size")
        width, height = self.kept(key, lambda: {key: np.array(imagery.own_size())}).tolist()
        return width, height

    def kept(self, key: ArrayKey, compute: Callable[[], Arrays]) -> NDArray[Any]:
        """Return an array from memory or from disk, or else from those that `compute` gives, which are then stored."""
        with self._lock:
            array = self._recent.get(key)
        if array is None:
            if (array := self.file.get(key)) is None:
                self.file.put(arrays := compute())
                array = arrays[key]
            with self._lock:
                self._recent[key] = array
        return array

    def missing(self, blocks: Iterable[Block], kind: str) -> list[Block]:
        by_key = {block.key(kind): block for block in blocks}
        return [by_key[key] for key in self.file.missing(list(by_key))]

    def require(
        self, blocks: Iterable[Block], kind: str, compute: Compute | None = None, progress: Progress | None = None
    ) -> None:
        """Compute the blocks that are missing. Each few are committed, so a run that is killed loses little."""
        missing = self.missing(blocks, kind)
        if not missing:
            return
        display = nullcontext(progress) if progress else PROGRESS_DISPLAY.get()()
        stage = "Computing cells" if kind == TOKENS else "Reading pixels"
        if len(missing) > _MAX_SILENT_BLOCKS:
            _log.info("%s for %s blocks. They are kept for next time.", stage, f"{len(missing):,}")
        done = 0
        try:
            with display as show:
                for count, arrays in (compute or self._compute_here)(missing, kind):
                    self.file.put(arrays)
                    done += count
                    self.under_way = (done, len(missing))
                    if show:
                        show(stage, done, len(missing))
        finally:
            self.under_way = None

    def _compute_here(self, blocks: Sequence[Block], kind: str) -> Iterator[tuple[int, Arrays]]:
        for start in range(0, len(blocks), _BLOCKS_A_COMMIT):
            some = blocks[start : start + _BLOCKS_A_COMMIT]
            yield len(some), compute_arrays(self.missing(some, kind), kind)  # another client may have done some


def blocks_under(imagery: Imagery, window: Window) -> list[Block]:
    """Return the blocks that a window of working pixels meets."""
    columns = range(window.column // BLOCK, (window.column + window.width - 1) // BLOCK + 1)
    rows = range(window.row // BLOCK, (window.row + window.height - 1) // BLOCK + 1)
    return [Block(imagery, column, row) for row in rows for column in columns]


def compute_arrays(blocks: Sequence[Block], kind: str) -> Arrays:
    """Return the colours of some blocks, and if that is the kind their tokens too."""
    crops = [_crop(block) for block in blocks]
    arrays = {
        block.key(COLOURS): _shifted(_dots(rgba), shift // DOT)
        for block, (rgba, shift) in zip(blocks, crops, strict=True)
    }
    if kind == TOKENS and blocks:
        pixels = np.array([PREPROCESS.pixels(Image.fromarray(rgba[..., :3])) for rgba, _ in crops])
        for block, (_, shift), tokens in zip(blocks, crops, _tokens(pixels), strict=True):
            arrays[block.key(TOKENS)] = _shifted(tokens, shift // PATCH)
    return arrays


def _crop(block: Block) -> tuple[Pixels, NDArray[np.int64]]:
    """Return `BLOCK` pixels a side as RGBA, and the columns and rows by which they begin before the block.

    A block at the edge of its imagery is filled up from before it, so that the model sees its surroundings.
    """
    size = np.array(block.imagery.working_size(block.imagery.own_size()))
    wanted = BLOCK * np.array([block.column, block.row])
    start = np.clip(PATCH * np.ceil(size / PATCH).astype(int) - BLOCK, 0, wanted)
    width, height = np.minimum(size - start, BLOCK).tolist()
    rgba = block.imagery.read(Window(int(start[0]), int(start[1]), width, height))
    return np.pad(rgba, [(0, BLOCK - height), (0, BLOCK - width), (0, 0)], "symmetric"), wanted - start


def _shifted(array: NDArray[Any], shift: NDArray[np.int64]) -> NDArray[Any]:
    """Drop the first columns and rows of an array (rows, columns, k), and repeat its last ones in their place."""
    columns, rows = shift.tolist()
    return np.pad(array[rows:, columns:], [(0, rows), (0, columns), (0, 0)], "edge")


def _dots(rgba: Pixels) -> Pixels:
    """Return the mean colour of the valid pixels in each dot, and as its alpha their share."""
    return np.asarray(Image.fromarray(rgba).reduce(DOT))


def _tokens(pixels: Pixels) -> NDArray[np.int8]:
    """Return the tokens (n, 16, 16, k) of pictures (n, 224, 224, 3), on the shipped axes and rounded."""
    return reduced_tokens(in_batches(patch_runner(), pixels))


def reduced_tokens(tokens: Floats) -> NDArray[np.int8]:
    mean, last_axes, early_axes = _basis()
    last, early = np.split(tokens - mean, 2, axis=-1)
    reduced = np.concatenate([last @ last_axes, early @ early_axes], axis=-1)
    return np.rint(reduced).clip(-127, 127).astype(np.int8).reshape(len(tokens), PATCHES_A_SIDE, PATCHES_A_SIDE, -1)


@cache
def _basis() -> list[Floats]:
    with BASIS.open("rb") as file, np.load(file) as arrays:
        return [arrays[name].astype(np.float32) for name in ("mean", "last", "early")]
