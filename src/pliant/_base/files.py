"""Where Pliant caches things, and how it writes a file without ever leaving half of one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import platformdirs

from pliant._base.errors import PliantError, gist

StrPath = str | os.PathLike[str]

_OPEN_FILES = Path("/proc/self/fd")


def cache_folder() -> Path:
    """Return the folder of converted models and text vectors. Anything in it may be deleted at any time."""
    return Path(os.environ.get("PLIANT_CACHE") or platformdirs.user_cache_dir("pliant")).expanduser()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file that atomically replaces `path` if the block ends without an error.

    Where the system allows it, the file has no name until it is whole, so that a killed process leaves nothing.
    """
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    nameless = _open_nameless(path.parent)
    try:
        with nameless or partial.open("wb") as file:
            yield file
            if nameless:
                file.flush()
                # The unused `src_dir_fd` makes Python call linkat, which follows the link in /proc.
                os.link(_OPEN_FILES / str(file.fileno()), partial, src_dir_fd=file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _open_nameless(folder: Path) -> BinaryIO | None:
    """Return a new file in a folder that has no name yet, or None if this system or its disk cannot make one."""
    if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
        with suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


@contextmanager
def writing(path: StrPath) -> Iterator[BinaryIO]:
    """Like `replacing`, for a file that the user named: create its folder, and turn a failure into a PliantError."""
    target = Path(path)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as file:
            yield file
    except OSError as error:
        raise PliantError(f"Cannot write {target}: {gist(error)}.") from error
