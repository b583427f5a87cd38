"""The cache of models converted for OpenVINO: a folder each, which appears whole or not at all."""

import hashlib
import json
import logging
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import xxhash
from filelock import FileLock

from pliant._base.errors import PliantError, gist
from pliant._base.files import cache_folder
from pliant._base.model import ModelCard
from pliant._encoders.registry import ModelSpec
from pliant._encoders.runtime import RuntimeUnavailableError, require_openvino, require_torch
from pliant._store.migrations import migrated_card

_CONVERSION_VERSION = 1  # raise it when the conversion changes, so that old folders are not used
_NAME_LENGTH = 40  # characters from the end of a model's name that begin the name of its folder
_DIGEST_LENGTH = 12  # hexadecimal digits that end it
_WEIGHTS_SUFFIX = ".bin"

Write = Callable[[Path], tuple[ModelCard, int]]  # fills a folder, and returns the model's card and context

_log = logging.getLogger("pliant")


@dataclass(frozen=True)
class Converted:
    """A folder of graphs, with the model's card and the most tokens that it reads."""

    folder: Path
    card: ModelCard
    context: int
    hashes: dict[str, str]  # of each file, by its name

    def require_sound(self, *names: str) -> None:
        """Raise an `OSError` unless these files, or with none named all the small ones, are as they were written."""
        for name in names or [name for name in self.hashes if not name.endswith(_WEIGHTS_SUFFIX)]:
            if _hash_of(self.folder / name) != self.hashes.get(name):
                _log.warning("The cached file %s is damaged, and is made again.", self.folder / name)
                raise OSError(f"its cached file {name} is damaged")

    def stamp_of(self, name: str) -> tuple[int, ...] | None:
        """Return what changes when anything writes to a file, or None if it is gone."""
        try:
            status = (self.folder / name).stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def _hash_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()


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
    return cached_graph(spec, lambda folder: _convert(spec, folder), again=again)


def fast_model(spec: ModelSpec, exact: Converted, *, again: bool = False) -> Converted:
    """Do as `converted_model`, for a folder that holds only the image tower of fast mode."""

    def write(folder: Path) -> tuple[ModelCard, int]:
        from pliant._encoders.graphs.build import build_fast
        from pliant._encoders.graphs.checkpoint import UnsupportedModelError

        _log.info("Preparing the fast mode of %s. That happens once.", spec.name)
        try:
            build_fast(spec, folder)
        except UnsupportedModelError as reason:
            raise PliantError(f"The model {spec.name} has no fast mode: {reason}.") from reason
        return exact.card, exact.context

    return _cached(f"{_folder_name(spec)}-fast", write, again=again)


def cached_graph(spec: ModelSpec, write: Write, *, again: bool = False) -> Converted:
    """Do as `converted_model`, for a model whose folder `write` fills."""

    def announced(folder: Path) -> tuple[ModelCard, int]:
        _log.info("Preparing %s for this CPU. That happens once, and downloads the model if need be.", spec.name)
        return write(folder)

    return _cached(_folder_name(spec), announced, again=again)


def _convert(spec: ModelSpec, folder: Path) -> tuple[ModelCard, int]:
    """Build a model's graphs from its weights, or else have torch load it and trace it."""
    from pliant._encoders.graphs.build import build
    from pliant._encoders.graphs.checkpoint import UnsupportedModelError

    try:
        return build(spec, folder)
    except UnsupportedModelError as reason:
        require_torch(spec, f"Pliant cannot run {spec.name} by itself, since {reason}. It")
    from pliant._encoders.convert import convert
    from pliant._encoders.load import load_towers

    towers = load_towers(spec)
    convert(towers, folder)
    return towers.card, towers.context


def _cached(name: str, write: Write, *, again: bool) -> Converted:
    folder = cache_folder() / "openvino" / name
    cached = None if again else _read_folder(folder)
    if cached:
        return cached
    require_openvino()
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            cached = None if again else _read_folder(folder)  # another process may have made it meanwhile
            return cached or _write_folder(folder, write)
    except OSError as error:
        raise RuntimeUnavailableError(f"cannot write to the cache {folder.parent}: {gist(error)}") from error


def _read_folder(folder: Path) -> Converted | None:
    """Return the conversion in a folder, or None unless every file has the size that its manifest lists.

    One whose manifest has no hashes cannot be checked, so it does not count either.
    """
    try:
        manifest = json.loads((folder / "manifest.json").read_text())
        if all((folder / name).stat().st_size == size for name, size in manifest["sizes"].items()):
            return Converted(
                folder, ModelCard.from_dict(migrated_card(manifest["card"])), manifest["context"], manifest["hashes"]
            )
    except (OSError, ValueError, KeyError, TypeError):
        pass
    return None


def _write_folder(folder: Path, write: Write) -> Converted:
    """Write into a temporary folder, and rename that when it is whole. The caller holds the lock."""
    partial = Path(f"{folder}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        partial.mkdir()
        card, context = write(partial)
        sizes = {file.name: file.stat().st_size for file in partial.iterdir()}
        hashes = {name: _hash_of(partial / name) for name in sizes}
        manifest = {"card": card.to_dict(), "context": context, "sizes": sizes, "hashes": hashes}
        (partial / "manifest.json").write_text(json.dumps(manifest))
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return Converted(folder, card, context, hashes)
