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

_CONVERSION_VERSION = 1  # raise it when the conversion changes, so that old folders are not used
_NAME_LENGTH = 40  # characters from the end of a model's name that begin the name of its folder
_DIGEST_LENGTH = 12  # hexadecimal digits that end it

_log = logging.getLogger("pliant")


@dataclass(frozen=True)
class Converted:
    """A folder that `convert` has written, with the model's card and the most tokens that it reads."""

    folder: Path
    card: ModelCard
    context: int


def _folder_name(spec: ModelSpec) -> str:
    """Return the name of a model's folder in the cache. For a local model, it changes when the files do."""
    identity: list[object] = [_CONVERSION_VERSION, spec.name]
    if spec.local:
        files = sorted(spec.local.iterdir()) if spec.local.is_dir() else [spec.local]
        for file in files:
            if file.is_file():
                status = file.stat()
                identity.append((file.name, status.st_size, status.st_mtime_ns))
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()
    safe_name = re.sub(r"[^\w.-]+", "-", spec.name, flags=re.ASCII)
    short_name = safe_name[-_NAME_LENGTH:].strip("-.")
    return f"{short_name}-{digest[:_DIGEST_LENGTH]}"


def converted_model(spec: ModelSpec, *, again: bool = False) -> Converted:
    """Return a model's cached conversion. Make it first if it is missing or incomplete, or if `again` is set."""
    folder = cache_folder() / "openvino" / _folder_name(spec)
    cached = None if again else _read_folder(folder)
    if cached:
        return cached
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            cached = None if again else _read_folder(folder)  # another process may have made it meanwhile
            return cached or _write_folder(spec, folder)
    except OSError as error:
        raise RuntimeUnavailableError(f"cannot write to the cache {folder.parent}: {gist(error)}") from error


def _read_folder(folder: Path) -> Converted | None:
    """Return the conversion in a folder, or None unless every file has the size that its manifest lists."""
    try:
        manifest = json.loads((folder / "manifest.json").read_text())
        if all((folder / name).stat().st_size == size for name, size in manifest["sizes"].items()):
            return Converted(folder, ModelCard.from_dict(manifest["card"]), manifest["context"])
    except (OSError, ValueError, KeyError, TypeError):
        pass
    return None


def _write_folder(spec: ModelSpec, folder: Path) -> Converted:
    """Convert a model into a temporary folder, and rename that when it is whole. The caller holds the lock."""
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
