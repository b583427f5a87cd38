"""The cache of models converted for OpenVINO: a folder each, which appears whole or not at all."""

import hashlib
import json
import logging
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from pliant._base.errors import gist
from pliant._base.files import cache_folder
from pliant._base.model import ModelCard
from pliant._encoders.registry import ModelSpec
from pliant._encoders.runtime import RuntimeUnavailableError

_LAYOUT = 1  # raise it when the conversion changes, so that old folders are not used
_log = logging.getLogger("pliant")


@dataclass(frozen=True)
class Converted:
    folder: Path
    card: ModelCard
    context: int


def _folder_name(spec: ModelSpec) -> str:
    """It changes when a local model's files do."""
    parts: list[object] = [_LAYOUT, spec.name]
    if spec.local:
        files = sorted(spec.local.iterdir()) if spec.local.is_dir() else [spec.local]
        parts += [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]
    readable = re.sub(r"[^\w.-]+", "-", spec.name, flags=re.ASCII)[-40:].strip("-.")
    return f"{readable}-{hashlib.sha256(repr(parts).encode()).hexdigest()[:12]}"


def converted_model(spec: ModelSpec, *, again: bool = False) -> Converted:
    """The cached conversion, made now if it is missing, incomplete or wanted `again`."""
    folder = cache_folder() / "openvino" / _folder_name(spec)
    if not again and (found := _read(folder)):
        return found
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not again and (found := _read(folder)):  # another process made it while this one waited
                return found
            return _make(spec, folder)
    except OSError as error:
        raise RuntimeUnavailableError(f"cannot write to the cache {folder.parent}: {gist(error)}") from error


def _read(folder: Path) -> Converted | None:
    try:
        manifest = json.loads((folder / "manifest.json").read_text())
        if all((folder / name).stat().st_size == size for name, size in manifest["sizes"].items()):
            return Converted(folder, ModelCard.from_dict(manifest["card"]), manifest["context"])
    except (OSError, ValueError, KeyError, TypeError):
        pass
    return None


def _make(spec: ModelSpec, folder: Path) -> Converted:
    _log.info("Preparing %s for this CPU. That happens once, and downloads the model if need be.", spec.name)
    from pliant._encoders.convert import convert
    from pliant._encoders.load import load_towers

    towers = load_towers(spec)
    partial = Path(f"{folder}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        partial.mkdir()
        convert(towers, partial)
        sizes = {file.name: file.stat().st_size for file in partial.iterdir()}
        manifest = {"card": towers.card.to_dict(), "context": towers.context, "sizes": sizes}
        (partial / "manifest.json").write_text(json.dumps(manifest))
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return Converted(folder, towers.card, towers.context)
