"""Loads a model with torch. Any failure is an error: a model never runs on random weights."""

from pliant._base.errors import PliantError, gist
from pliant._base.installs import import_extra
from pliant._encoders.fingerprint import require_sound
from pliant._encoders.registry import ModelSpec, cannot_load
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
        if "weights_only" in str(error):
            raise PliantError(
                f"Cannot load the model {spec.name}: its checkpoint is damaged or holds more than weights, "
                "and Pliant runs no code from a pickle."
            ) from error
        raise cannot_load(spec, gist(error)) from error
    require_sound(card, spec)
    return towers
