"""Loads a model with torch. Any failure is an error: a model never runs on random weights."""

import math

from pliant._base.errors import PliantError, gist, import_extra
from pliant._encoders.registry import ModelSpec
from pliant._encoders.towers import Towers


def load_towers(spec: ModelSpec) -> Towers:
    """Load a model on the CPU for inference, and check that its weights are sound and are that model's."""
    try:
        if spec.library == "open_clip":
            import_extra("open_clip", "open-clip", f"The model {spec.name}")
            from pliant._encoders.load_open_clip import load
        else:
            from pliant._encoders.load_transformers import load
        towers = load(spec)
        towers.image.eval().requires_grad_(False)
        towers.text.eval()
        card = towers.card
    except PliantError:
        raise
    except Exception as error:  # hubs, unpicklers and model classes each raise their own kinds
        raise PliantError(f"Cannot load the model {spec.name}: {_explain(error, spec)}") from error
    if not all(math.isfinite(value) for value in card.fingerprint or ()):
        raise PliantError(f"The model {spec.name} gives NaN: its weights are damaged. Fetch them again.")
    if card.contradicts(spec.card):
        raise PliantError(f"The weights found for {spec.name} are not that model's. Fetch them again.")
    return towers


def _explain(error: Exception, spec: ModelSpec) -> str:
    """Return the cause of a failure to load, with a remedy where there is one, as the end of a message."""
    if "weights_only" in str(error):
        return "its checkpoint is damaged or holds more than weights, and Pliant runs no code from a pickle."
    if spec.local:
        return f"{gist(error)}."
    return f"{gist(error)}. Check the name and the network, or give a local copy of the model."
