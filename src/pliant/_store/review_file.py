"""What a review starts from, in a collection and in a saved review: a NumPy .npz with a description as JSON."""

import json
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.model import ModelCard
from pliant._base.vectors import Floats
from pliant._store.fit_files import ARCHIVE_ERRORS
from pliant._store.migrations import SAVED_REVIEW
from pliant._store.reader import VECTOR_TYPE, Reader
from pliant._store.reviews import Value
from pliant._store.writer import Writer

_KIND = "pliant review"
_ROLES = ("for_query", "taught", "sample")
_MAX_UNPACKED_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Lessons:
    """Images that need be in no collection: a learner's inputs (m, k), and each image's answers by factor."""

    inputs: Floats = field(default_factory=lambda: np.empty((0, 0), np.float32))
    words: list[dict[str, Value]] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.words)


@dataclass(frozen=True)
class Start:
    """All that a review's result depends on, beside its question, its answers and the images.

    Attributes
    ----------
    composer
        The one with which its query ranks, in the form of its file.
    for_query
        The answers of other reviews with which its query ranks, as they were when it began. In a review of cells or
        of objects, it is the first guesses that the query or the words gave.
    taught
        What it was taught in other collections.
    sample
        Some vectors of those collections, with no words. They keep a few new images from setting all statistics.
        In a review of cells or of objects, it is some inputs of where it began, by which all inputs are scaled.
    """

    composer: bytes | None = None
    for_query: Lessons = field(default_factory=Lessons)
    taught: Lessons = field(default_factory=Lessons)
    sample: Lessons = field(default_factory=Lessons)


# In a collection


def start_of(reader: Reader, review: int) -> Start:
    lessons = {}
    for role in _ROLES:
        sql = "SELECT inputs, words FROM lessons WHERE review = ? AND role = ? ORDER BY id"
        if rows := reader.db.execute(sql, (review, role)).fetchall():
            inputs = np.array([np.frombuffer(data, VECTOR_TYPE) for data, _ in rows])
            lessons[role] = Lessons(inputs, [json.loads(words) for _, words in rows])
    return Start(composer_of(reader, review), **lessons)


def composer_of(reader: Reader, review: int) -> bytes | None:
    return reader.value("SELECT composer FROM reviews WHERE id = ?", review)


def start_version(reader: Reader, review: int) -> int | None:
    """Return a number that changes whenever a review's lessons do."""
    return reader.value("SELECT max(id) FROM lessons WHERE review = ?", review)


def count_taught(reader: Reader, review: int) -> int:
    """Return how many images a review was taught with in other collections."""
    return reader.value("SELECT count(*) FROM lessons WHERE review = ? AND role = 'taught'", review)


def set_start(writer: Writer, review: int, start: Start) -> None:
    writer.db.execute("UPDATE reviews SET composer = ? WHERE id = ?", (start.composer, review))
    writer.db.execute("DELETE FROM lessons WHERE review = ?", (review,))
    for role in _ROLES:
        lessons: Lessons = getattr(start, role)
        for inputs, words in zip(lessons.inputs, lessons.words, strict=True):
            row = (review, role, inputs.astype(VECTOR_TYPE).tobytes(), json.dumps(words))
            writer.db.execute("INSERT INTO lessons (review, role, inputs, words) VALUES (?, ?, ?, ?)", row)


# In a file


class SavedReview(NamedTuple):
    name: str
    question: dict[str, Any]
    card: ModelCard
    start: Start


def write(file: BinaryIO, saved: SavedReview) -> None:
    """Inputs are written in half precision, which halves the file."""
    about = {
        "kind": _KIND,
        "format": SAVED_REVIEW.current,
        "name": saved.name,
        "question": saved.question,
        "model": saved.card.to_dict(),
        "words": {role: getattr(saved.start, role).words for role in _ROLES},
    }
    arrays: dict[str, Any] = {role: getattr(saved.start, role).inputs.astype(np.float16) for role in _ROLES}
    arrays["composer"] = np.frombuffer(saved.start.composer or b"", np.uint8)
    np.savez(file, about=np.array(json.dumps(about).encode()), **arrays)


def read(file: BinaryIO, name: str) -> SavedReview:
    """Read a saved review of any released format. `name` stands for it in errors."""
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            assert archive.zip is not None
            if sum(entry.file_size for entry in archive.zip.infolist()) > _MAX_UNPACKED_BYTES:
                raise ValueError("it is too large")
            about = json.loads(archive["about"].item())
            if about["kind"] != _KIND:
                raise KeyError("kind")
            content = {**archive, "about": about}
        SAVED_REVIEW.migrate(content, about["format"], name)
        lessons = {role: _checked_lessons(content[role], about["words"][role]) for role in _ROLES}
        start = Start(content["composer"].tobytes() or None, **lessons)
        return SavedReview(str(about["name"]), dict(about["question"]), ModelCard.from_dict(about["model"]), start)
    except PliantError:
        raise
    except (*ARCHIVE_ERRORS, TypeError, AttributeError, LookupError) as error:
        raise damaged(name) from error


def damaged(name: str) -> PliantError:
    return PliantError(f"{name} is not a saved review, or is damaged. Make one with 'pliant review save'.")


def _checked_lessons(inputs: Floats, words: list[dict[str, Value]]) -> Lessons:
    are_values = all(isinstance(word, str | int) for own in words for word in own.values())
    if not (are_values and inputs.ndim == 2 and len(inputs) == len(words) and np.isfinite(inputs).all()):
        raise ValueError("its vectors do not fit its words")
    return Lessons(inputs.astype(np.float32), words)
