"""The small second model that describes each patch of a picture. It is the same whatever a collection's model is."""

import threading
from pathlib import Path

from pliant._base.errors import PliantError, gist
from pliant._base.model import ModelCard, Preprocess
from pliant._encoders.converted import cached_graph
from pliant._encoders.registry import ModelSpec
from pliant._encoders.runtime import ImageRunner, RuntimeUnavailableError

PATCHES_A_SIDE = 16
PREPROCESS = Preprocess(224, "squash", 224, "bicubic", mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
SPEC = ModelSpec("dinov2-small", "transformers", "facebook/dinov2-small")

_lock = threading.Lock()
_runners: list[ImageRunner] = []  # the one that has been loaded


def patch_runner() -> ImageRunner:
    """Return what maps (n, 224, 224, 3) bytes to the tokens (n, 256, 768) of their patches, row by row."""
    with _lock:
        if not _runners:
            try:
                _runners.append(_load())
            except RuntimeUnavailableError as reason:
                raise PliantError(f"Cells and objects need OpenVINO, which cannot run here: {reason}.") from reason
        return _runners[0]


def _load() -> ImageRunner:
    from pliant._encoders.run_openvino import OpenVinoImages, new_core

    converted = cached_graph(SPEC, _write)
    try:
        converted.require_sound(*converted.hashes)
    except OSError:
        converted = cached_graph(SPEC, _write, again=True)
    core = new_core()
    return OpenVinoImages(core, core.read_model(converted.folder / "image.xml"), "f32")


def _write(folder: Path) -> tuple[ModelCard, int]:
    from pliant._encoders.graphs.build import save_graph
    from pliant._encoders.graphs.checkpoint import Checkpoint, UnsupportedModelError
    from pliant._encoders.graphs.dino import patch_graph

    try:
        save_graph(patch_graph(Checkpoint(SPEC), PREPROCESS), folder / "image.xml")
    except UnsupportedModelError as reason:
        raise PliantError(f"Cannot load {SPEC.weights}, which cells and objects need: {gist(reason)}.") from reason
    return SPEC.card, 0
