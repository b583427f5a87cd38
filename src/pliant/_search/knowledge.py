"""What a collection has been told about its images: a vocabulary, a composer, a calibration."""

import io
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pliant._base.errors import PliantError, gist
from pliant._search.concepts.vocabulary import Vocabulary
from pliant._search.confidence.calibration import Calibration
from pliant._store.reader import Reader

if TYPE_CHECKING:
    from pliant._store.composer_file import Saved

NAMES = ("vocabulary", "composer", "calibration")


class Knowledge:
    """Reads what is remembered, and keeps it until it changes."""

    def __init__(self) -> None:
        self._held: dict[str, tuple[Any, Any]] = {}

    def remembered(self, reader: Reader, name: str) -> Any:
        digest, held = reader.knowledge_digest(name), self._held.get(name)
        if digest is None:
            return None
        if held is None or held[0] != digest:
            held = self._held[name] = digest, _decode(name, reader.knowledge(name))
        return held[1]

    def composer(self, given: Any) -> "Saved":
        """From a fitted `Composer`, or the path of a saved one."""
        from pliant._store import composer_file

        if not isinstance(given, str | os.PathLike):
            if not hasattr(type(given), "_saved"):
                raise PliantError(f"composer must be a fitted Composer or its file, not a {type(given).__name__}.")
            return given._saved
        path = Path(given).absolute()
        stamp = (path, (facts := path.stat()).st_mtime_ns, facts.st_size) if path.is_file() else None
        if (held := self._held.get("file")) is None or held[0] != stamp:
            held = self._held["file"] = stamp, composer_file.load(Path(given))
        return held[1]


def read_calibration(path: Any) -> Calibration:
    try:
        return Calibration.from_bytes(Path(path).read_bytes(), str(path))
    except OSError as error:
        raise PliantError(f"Cannot read the calibration {path}: {gist(error)}.") from error


def encode(knowledge: "Vocabulary | Saved | Calibration") -> bytes:
    if isinstance(knowledge, Vocabulary):
        return json.dumps(knowledge.to_dict()).encode()
    if isinstance(knowledge, Calibration):
        return knowledge.to_bytes()
    from pliant._store import composer_file

    composer_file.write(file := io.BytesIO(), knowledge)
    return file.getvalue()


def _decode(name: str, data: bytes) -> Any:
    if name == "vocabulary":
        return Vocabulary.of(json.loads(data))
    if name == "calibration":
        return Calibration.from_bytes(data, "of this collection")
    from pliant._store import composer_file

    return composer_file.read(io.BytesIO(data), "of this collection")
