"""What is recorded of a scene: enough to place any window of it, and to draw it the same way every time."""

import json
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, NamedTuple


class Window(NamedTuple):
    """In pixels from the top left."""

    column: int
    row: int
    width: int
    height: int

    @property
    def part(self) -> str:
        """What ends the id of a square tile."""
        return f"#{self.column},{self.row},{self.width}"


@dataclass(frozen=True)
class Layer:
    """One band. `file` is relative to the scene's own file's folder, and empty for that file itself."""

    file: str
    band: int
    scale: float = 1
    offset: float = 0
    nodata: float | None = None


@dataclass(frozen=True)
class Look:
    """All that decides a tile's pixels, and whether it is indexed."""

    layers: tuple[Layer, ...]  # grey, or red, green and blue
    kind: str  # like scenes have the same, and share a stretch
    stretch: tuple[float, float] | None = None  # the values, after scale and offset, that are black and white
    palette: bool = False
    alpha: int | None = None  # a band
    masked: bool = False
    black: int | None = None  # raw values up to this in every layer are border
    quality: tuple[str, str] | None = None  # a file that marks clouds, and its scheme
    extras: str = ""  # a digest of any files beside the usual ones that it draws on
    min_valid: float = 0  # the share of a tile's pixels that must count

    @property
    def deep(self) -> bool:
        return not self.kind.startswith("uint8") and not self.palette


@dataclass(frozen=True)
class Scene:
    width: int
    height: int
    look: Look
    crs: str | None  # WKT
    transform: tuple[float, ...]  # a to f of the affine map from pixels
    date: str | None  # YYYY-MM-DD

    @property
    def whole(self) -> Window:
        return Window(0, 0, self.width, self.height)

    def window(self, part: str) -> Window:
        if not part:
            return self.whole
        column, row, size = map(int, part[1:].split(","))
        return Window(column, row, size, size)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @staticmethod
    @lru_cache(64)
    def from_json(text: str) -> "Scene":
        fields = json.loads(text)
        look: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in fields["look"].items()
        }
        look["layers"] = tuple(Layer(**layer) for layer in look["layers"])
        return Scene(**fields | {"look": Look(**look), "transform": tuple(fields["transform"])})


@dataclass(frozen=True)
class Picture:
    """Where an item's pixels are: an image file, or a window of a scene in a file or at a web address."""

    location: str
    scene: Scene | None = None
    window: Window | None = None


def is_address(location: object) -> bool:
    return isinstance(location, str) and location.lower().startswith(("http://", "https://"))
