"""How a source's scenes are to be cut and drawn, and the windows that result."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from pliant._base.errors import PliantError
from pliant._base.scene import Scene, Window
from pliant._sources.images import SceneError

SMALLEST, LARGEST = 8, 8192  # pixels
CHIP = 1.5  # a scene of at most so many tiles each way is one item


@dataclass(frozen=True)
class Tiling:
    tile: float | None = None  # the model's input size
    metres: bool = False
    overlap: float = 0  # a share of a tile; from 1 up, pixels
    bands: tuple[str, ...] | None = None
    stretch: str | tuple[float, float] = "source"
    min_valid: float = 0.5

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "Tiling":
        frozen: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
        return cls(**frozen)

    def size(self, usual: int, metres_a_pixel: float | None) -> int:
        if not self.metres:
            return int(self.tile or usual)
        if metres_a_pixel is None:
            raise SceneError("it has no CRS, so a tile cannot be measured in metres; give pixels")
        size = round((self.tile or 0) / metres_a_pixel)
        if not SMALLEST <= size <= LARGEST:
            raise SceneError(
                f"{self.tile:g} m is {size:,} of its pixels, and a tile may have {SMALLEST} to {LARGEST:,}"
            )
        return size


@dataclass(frozen=True)
class Grid:
    """Full-size tiles: the last of each row and column is moved in to end at the edge."""

    scene: Scene
    size: int | None  # None for a chip
    step: int

    @classmethod
    def over(cls, scene: Scene, size: int, overlap: float) -> "Grid":
        if max(scene.width, scene.height) <= CHIP * size:
            return cls(scene, None, 1)
        if overlap > 0.9 * size:
            raise SceneError(f"an overlap of {overlap:g} pixels is over nine tenths of a tile of {size}")
        fitted = min(size, scene.width, scene.height)
        return cls(scene, fitted, max(1, round(fitted * (1 - (overlap if overlap < 1 else overlap / size)))))

    def __len__(self) -> int:
        return len(self._starts(self.scene.width)) * len(self._starts(self.scene.height))

    def __iter__(self) -> Iterator[tuple[str, Window]]:
        """Each tile's part of an id, and its window, row by row."""
        if self.size is None:
            yield "", self.scene.whole
            return
        for row in self._starts(self.scene.height):
            for column in self._starts(self.scene.width):
                yield (window := Window(column, row, self.size, self.size)).part, window

    def has(self, part: str) -> bool:
        if not part or self.size is None:
            return not part and self.size is None
        column, row, size, _ = self.scene.window(part)
        ends = (column, self.scene.width - size), (row, self.scene.height - size)
        return size == self.size and all(at == end or (at < end and at % self.step == 0) for at, end in ends)

    def _starts(self, length: int) -> list[int]:
        return [0] if self.size is None else [*range(0, length - self.size, self.step), length - self.size]


def changes(tile: Any, overlap: Any, bands: Any, stretch: Any, min_valid: Any) -> dict[str, Any]:
    """The fields of `Tiling` that these arguments set. None leaves one as it is, and 'auto' resets it."""
    fields: dict[str, Any] = {}
    if tile is not None:
        fields |= {"tile": None, "metres": False} if tile == "auto" else _tile(tile)
    if overlap is not None:
        fields["overlap"] = share = _number(str(overlap).removesuffix("%")) / (100 if str(overlap).endswith("%") else 1)
        if not (0 <= share <= 0.9 or (share.is_integer() and 1 <= share < LARGEST and "%" not in str(overlap))):
            raise PliantError(f"overlap must be a share of a tile from 0 to 0.9, or whole pixels, not {overlap!r}.")
    if bands is not None:
        fields["bands"] = None if (names := _listed(bands)) == ["auto"] else tuple(names)
        if len(names) not in (1, 3) or not all(names):
            raise PliantError(f"bands must be one band, or three as in 4,3,2 for red, green and blue, not {bands!r}.")
    if stretch is not None:
        fields["stretch"] = _stretch(stretch)
    if min_valid is not None:
        fields["min_valid"] = _number(min_valid)
        if not 0 <= fields["min_valid"] <= 1:
            raise PliantError(f"The least share of valid pixels must be from 0 to 1, not {min_valid!r}.")
    return fields


def changed(tiling: Tiling, fields: dict[str, Any]) -> Tiling:
    new = replace(tiling, **fields)
    if new.tile and not new.metres and new.overlap > 0.9 * new.tile:
        raise PliantError(f"An overlap of {new.overlap:g} pixels is over nine tenths of a tile of {new.tile:g}.")
    return new


def _tile(tile: Any) -> dict[str, Any]:
    match = re.fullmatch(r"([\d.]+) ?(px|m|km)?", str(tile).strip().lower())
    length, unit = (_number(match[1]), match[2]) if match else (math.nan, None)
    if unit in ("m", "km") and length > 0:
        return {"tile": length * (1000 if unit == "km" else 1), "metres": True}
    if not (SMALLEST <= length <= LARGEST and length.is_integer()):
        raise PliantError(f"tile must be from {SMALLEST} to {LARGEST:,} pixels, or metres as in 500m, not {tile!r}.")
    return {"tile": length, "metres": False}


def _stretch(stretch: Any) -> str | tuple[float, ...]:
    if (words := _listed(stretch)) in (["auto"], ["source"], ["scene"]):
        return "scene" if words == ["scene"] else "source"
    ends = tuple(map(_number, words))
    if len(ends) != 2 or not -math.inf < ends[0] < ends[1] < math.inf:
        raise PliantError(f"stretch must be source, scene, or a rising range as in 0,3000, not {stretch!r}.")
    return ends


def _listed(value: Any) -> list[str]:
    values = value.split(",") if isinstance(value, str) else [value] if isinstance(value, Real) else value
    return [str(one).strip() for one in values]


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan
