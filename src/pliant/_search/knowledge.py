"""What a collection can be told about its images: a vocabulary, a composer and a calibration.

The composer's code imports SciPy, so it is imported only when there is a composer.
"""

import io
import json
import os
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pliant._base.cache import SharedCache
from pliant._base.errors import PliantError
from pliant._search.answered import reviewed_vocabulary
from pliant._search.concepts.vocabulary import Vocabulary
from pliant._search.confidence.calibration import Calibration
from pliant._store.reader import Reader
from pliant._store.reviews import factor_answers_version

if TYPE_CHECKING:
    from pliant._store.composer_file import FittedComposer

Value = TypeVar("Value")

_REMEMBERED = "of this collection"  # stands for a file's name in errors


@dataclass(frozen=True)
class KnowledgeKind(Generic[Value]):
    """How one kind of knowledge is stored in a collection, under its `name`."""

    name: str
    encode: Callable[[Value], bytes]
    decode: Callable[[bytes], Value]


def _encode_vocabulary(vocabulary: Vocabulary) -> bytes:
    return json.dumps(vocabulary.to_dict()).encode()


def _decode_vocabulary(data: bytes) -> Vocabulary:
    return Vocabulary.of(json.loads(data))


def _encode_composer(composer: "FittedComposer") -> bytes:
    from pliant._store import composer_file

    file = io.BytesIO()
    composer_file.write(file, composer)
    return file.getvalue()


def _decode_composer(data: bytes) -> "FittedComposer":
    from pliant._store import composer_file

    return composer_file.read(io.BytesIO(data), _REMEMBERED)


def _decode_calibration(data: bytes) -> Calibration:
    return Calibration.from_bytes(data, _REMEMBERED)


VOCABULARY = KnowledgeKind("vocabulary", _encode_vocabulary, _decode_vocabulary)
COMPOSER = KnowledgeKind("composer", _encode_composer, _decode_composer)
CALIBRATION = KnowledgeKind("calibration", Calibration.to_bytes, _decode_calibration)
KNOWLEDGE_NAMES = (VOCABULARY.name, COMPOSER.name, CALIBRATION.name)


class KnowledgeCache:
    """Decodes knowledge once, and gives the same object until it changes. Classifiers are cached by that object."""

    def __init__(self) -> None:
        self._remembered = {name: SharedCache[bytes, Any](1) for name in KNOWLEDGE_NAMES}
        self._composer_files = SharedCache[Hashable, "FittedComposer"](1)

    def remembered(self, reader: Reader, kind: KnowledgeKind[Value]) -> Value | None:
        """Return what the collection remembers of one kind, if anything."""
        digest = reader.knowledge_digest(kind.name)
        if digest is None:
            return None
        return self._remembered[kind.name].get_or_make(digest, lambda: kind.decode(reader.knowledge(kind.name)))

    def vocabulary(self, reader: Reader) -> Vocabulary | None:
        """Return the vocabulary that the collection remembers, or else that of its latest answers in a review."""
        return self.remembered(reader, VOCABULARY) or reviewed_vocabulary(reader)

    def version(self, reader: Reader) -> Hashable:
        """Return something that changes whenever a ranking may change, though the vectors and the query do not."""
        digests = tuple(reader.knowledge_digest(name) for name in KNOWLEDGE_NAMES)
        return digests, factor_answers_version(reader)

    def read_composer(self, given: Any) -> "FittedComposer":
        """Return the composer that a user gave: a fitted `Composer`, or the path of a saved one."""
        from pliant._store import composer_file

        if isinstance(given, composer_file.FittedComposer):
            return given
        if isinstance(given, composer_file.HoldsComposer):
            return composer_file.unwrap(given)
        if not isinstance(given, str | os.PathLike):
            raise PliantError(f"composer must be a fitted Composer or its file, not a {type(given).__name__}.")

        path = Path(given)
        if not path.is_file():
            return composer_file.load(path)  # which explains what is wrong
        stat = path.stat()
        version = (path.absolute(), stat.st_mtime_ns, stat.st_size)
        return self._composer_files.get_or_make(version, lambda: composer_file.load(path))
