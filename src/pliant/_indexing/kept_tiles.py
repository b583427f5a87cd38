"""Which of a scene's stored tiles are still right, now that the scene is read in another way."""

from contextlib import suppress
from dataclasses import replace

from pliant._base.scene import Look, Scene
from pliant._sources.images import BadImageError


def is_drawn_alike(old: Look, new: Look) -> bool:
    """Whether two looks give a tile the same pixels. They may differ in which tiles are worth indexing."""
    validity = {name: getattr(new, name) for name in ("min_valid", "quality", "white", "revision")}
    return replace(old, **validity) == new


def was_misread(old: Look, new: Look) -> bool:
    """Whether an earlier release found other values in a scene, which then spoiled the stretch that it shares."""
    return old.revision < new.revision and (old.layers != new.layers or old.white != new.white)


def tiles_to_drop(location: str, old: Look, scene: Scene, parts: list[str], max_side: int) -> set[str]:
    """Return those of some stored tiles, which are drawn alike, that a scene's new look leaves out or mends.

    That takes reading them, which is far quicker than embedding them.
    """
    from pliant._sources.scenes.render import SceneReader  # which imports rasterio

    new = scene.look
    is_stricter = new.min_valid > old.min_valid or (new.quality, new.white) != (old.quality, old.white)
    may_have_spread_gaps = old.revision < new.revision and not new.kind.startswith("uint")
    if not (is_stricter or may_have_spread_gaps):
        return set()

    dropped = set()
    with SceneReader(location, scene) as reader:
        for part in parts:
            with suppress(BadImageError):  # a block that has become corrupt does not make its vector wrong
                reading = reader.inspect(scene.window(part), max_side)
                if reading.valid_share < new.min_valid or (may_have_spread_gaps and reading.has_undeclared_gaps):
                    dropped.add(part)
    return dropped
