"""Fitted arrays on disk, so that a new process need not fit them again. Files that fail only make it slower."""

import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from pliant._base.files import replacing

Arrays = Sequence[NDArray[Any]]

# What reading a missing or damaged .npz file raises. Its own checksums show any damage.
ARCHIVE_ERRORS = (OSError, ValueError, KeyError, EOFError, RuntimeError, SyntaxError, zipfile.BadZipFile)


@dataclass(frozen=True)
class FitFiles:
    """Keeps the latest fit of each name in a folder. With no folder, nothing is kept.

    Attributes
    ----------
    recipe
        Stands for the code that fits. What other code has fitted is not used.
    """

    folder: Path | None = None
    recipe: str = ""

    def get(self, name: str, inputs: Sequence[NDArray[Any] | str], fit: Callable[[], Arrays]) -> Arrays:
        """Return the arrays that `fit` makes. `inputs` holds all that they depend on."""
        if self.folder is None:
            return fit()
        hasher = xxhash.xxh3_128()
        for part in (self.recipe, *inputs):
            hasher.update(part.encode() if isinstance(part, str) else np.ascontiguousarray(part).data)
        key = hasher.hexdigest()

        path = self.folder / f"{name}.npz"
        with suppress(*ARCHIVE_ERRORS), path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            if stored["key"] == key:
                return [stored[f"arr_{number}"] for number in range(stored["count"])]

        arrays = fit()
        with suppress(OSError):  # a read-only or full disk
            self.folder.mkdir(exist_ok=True)
            with replacing(path) as target:
                np.savez(target, *arrays, key=key, count=len(arrays))
        return arrays
