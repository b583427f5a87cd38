"""Any item's or query's picture, whether it is an image file or part of a scene."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image

from pliant._base.errors import PliantError
from pliant._base.scene import Picture, Scene
from pliant._sources.images import SceneError, image_size, read_image
from pliant._sources.scenes.headers import is_scene
from pliant._sources.scenes.tiling import Tiling

# For each source: the fields of its tiling, and its stretch for each kind of scene.
Looks = Sequence[tuple[Mapping[str, Any], Mapping[str, Any]]]


def read_picture(picture: Picture, size: int) -> Image.Image:
    """A large one may be read smaller, down to `size` pixels."""
    if picture.scene is None:
        return read_image(Path(picture.location), size)
    from pliant._sources.scenes.render import SceneReader

    with SceneReader(picture.location, picture.scene) as reader:
        return reader.picture(picture.window or picture.scene.whole, size)[0]


def thumbnail(picture: Picture | None, side: int, *, enlarge: bool = True) -> Image.Image | None:
    """None where the original is missing or damaged."""
    try:
        image = read_picture(picture, side) if picture else None
    except (ValueError, OSError):
        return None
    return image if image is None or (max(image.size) <= side and not enlarge) else fitted(image, side)


def fitted(image: Image.Image, side: int) -> Image.Image:
    return image.resize(
        [max(1, round(length * side / max(image.size))) for length in image.size], Image.Resampling.BICUBIC
    )


def loose_picture(path: Path, known: Looks = (), most_pixels: float = math.inf) -> Picture:
    """A file outside the collection. A scene is taken whole, and drawn as the first source with its like draws them."""
    if not is_scene(path):
        if most_pixels < math.inf:
            _require_within(image_size(path), most_pixels)
        return Picture(str(path))
    from pliant._sources.scenes.describe import describe
    from pliant._sources.scenes.render import find_stretch

    for tiling, stretches in known:
        with suppress(PliantError):  # it lacks this source's bands
            scene = describe(str(path), Tiling.from_dict(tiling).bands)[0]
            if scene.look.kind in stretches:
                stretch = stretches[scene.look.kind]
                break
    else:
        scene, stretch = describe(str(path))[0], None
    _require_within((scene.width, scene.height), most_pixels)
    if scene.look.deep and stretch is None:
        stretch = find_stretch([(str(path), scene)]) or (0, 1)
    return Picture(str(path), with_stretch(scene, stretch))


def _require_within(size: tuple[int, int], most_pixels: float) -> None:
    if size[0] * size[1] > most_pixels:
        raise SceneError(f"it is over the limit of {most_pixels:,} pixels")


def with_stretch(scene: Scene, stretch: tuple[float, float] | None) -> Scene:
    return replace(scene, look=replace(scene.look, stretch=stretch))
