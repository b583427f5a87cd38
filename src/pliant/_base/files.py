"""Where Pliant caches things, and how it writes a file without ever leaving half of one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import platformdirs

from pliant._base.errors import PliantError, gist

StrPath = str | os.PathLike[str]


def cache_folder() -> Path:
    """Return the folder of converted models and text vectors. Anything in it may be deleted at any time."""
    return Path(os.environ.get("PLIANT_CACHE") or platformdirs.user_cache_dir("pliant")).expanduser()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file that atomically replaces `path` if the block ends without an error."""
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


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
