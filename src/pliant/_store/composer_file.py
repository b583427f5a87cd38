"""A fitted composer as a file: a NumPy .npz of plain arrays, with its description as JSON."""

import json
import zipfile
import zlib
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from pliant._base.errors import PliantError, gist
from pliant._base.files import writing
from pliant._base.model import ModelCard
from pliant._compose.design import Design
from pliant._compose.methods import model_class
from pliant._compose.model import Model
from pliant._compose.settings import Settings

FORMAT = 1

_KIND = "pliant composer"
_KEYS = {"term_weights": "trust"}


@dataclass(frozen=True)
class Saved:
    model: Model
    parameters: dict[str, Any]  # as the user gave them; the model's settings are as fitting resolved them
    card: ModelCard | None


def save(path: Path, saved: Saved) -> None:
    with writing(path) as file:
        write(file, saved)


def load(path: Path) -> Saved:
    try:
        with path.open("rb") as file:
            return read(file, str(path))
    except OSError as error:
        raise PliantError(f"Cannot read the composer {path}: {gist(error)}.") from error


def write(file: BinaryIO, saved: Saved) -> None:
    model = saved.model
    about = {
        "kind": _KIND,
        "format": FORMAT,
        "parameters": asdict(Settings(**saved.parameters)),
        "settings": asdict(model.settings),
        "factors": model.design.factors,
        "primitives": model.design.primitives,
        "model": saved.card and saved.card.to_dict(),
    }
    np.savez(
        file, about=json.dumps(about), **{_KEYS.get(name, name): getattr(model, name) for name in _arrays(type(model))}
    )


def read(file: BinaryIO, name: str) -> Saved:
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            about = json.loads(str(arrays["about"]))
            if about["kind"] != _KIND:
                raise KeyError("kind")
            if about["format"] > FORMAT:
                raise PliantError(
                    f"The composer {name} has format {about['format']}, and this Pliant reads up to format {FORMAT}. "
                    "Upgrade Pliant."
                )
            settings = Settings(**about["settings"])
            design = Design(tuple(about["factors"]), tuple(map(tuple, about["primitives"])))
            kind = model_class(settings.method)
            model = kind(design, settings, **{name: arrays[_KEYS.get(name, name)] for name in _arrays(kind)})
            return Saved(model, about["parameters"], about["model"] and ModelCard.from_dict(about["model"]))
    except PliantError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, KeyError, TypeError, EOFError) as error:
        raise PliantError(f"{name} is not a saved composer, or is damaged. Make one with 'pliant fit'.") from error


def _arrays(kind: type[Model]) -> list[str]:
    return [field.name for field in fields(kind) if field.name not in ("design", "settings")]
