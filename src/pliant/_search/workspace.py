"""What searches and reviews share from one call to the next: a collection's vectors, and what it knows of them.

The composer's code imports SciPy, so it is imported only when there is a composer.
"""

import io
import json
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from pliant._base.cache import FittedCache
from pliant._base.errors import PliantError
from pliant._base.model import ModelCard
from pliant._base.vectors import Floats
from pliant._cells.blocks import Blocks
from pliant._encoders.encoder import Encoder
from pliant._encoders.external import ExternalEncoder, OwnModel, TextTable
from pliant._encoders.registry import EXTERNAL, same_model
from pliant._io.tables.own_columns import NONE_OF_THESE
from pliant._io.vectors.texts import decode_text_vectors, encode_text_vectors
from pliant._learn.classifiers import UNKNOWN, Labels
from pliant._learn.context import SearchContext
from pliant._learn.vocabulary import SpellingIndex, Vocabulary
from pliant._search.confidence.calibration import Calibration
from pliant._store.database import Database
from pliant._store.pq_index import PQIndexFiles
from pliant._store.reader import Reader
from pliant._store.reviews import (
    Value,
    answers_about_factors,
    count_answered_without_label,
    has_adopted,
    reviews_with_factor_answers,
)
from pliant._store.vector_cache import VectorCache, VectorCacheFiles, is_large

if TYPE_CHECKING:
    from pliant._store.composer_file import FittedComposer

Knowledge = TypeVar("Knowledge")

_REMEMBERED = "of this collection"  # stands for a file's name in errors


@dataclass(frozen=True)
class KnowledgeKind(Generic[Knowledge]):
    """How one kind of knowledge is stored in a collection, under its `name`."""

    name: str
    encode: Callable[[Knowledge], bytes]
    decode: Callable[[bytes], Knowledge]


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
TEXTS = KnowledgeKind[TextTable]("texts", encode_text_vectors, decode_text_vectors)
KNOWLEDGE_NAMES = (VOCABULARY.name, COMPOSER.name, CALIBRATION.name, TEXTS.name)


# From answers and labels to classes, for searches and reviews alike


class FactorClasses:
    """The classes of one factor by number: its words, and then "none of these"."""

    def __init__(self, words: Sequence[str]) -> None:
        self.none = len(words)
        self._spellings = SpellingIndex((word, number) for number, word in enumerate([*words, NONE_OF_THESE]))

    def find(self, word: str) -> int | None:
        """Return the class that a word names, in its closest spelling."""
        found = self._spellings.find(word)
        return found[0] if found else None

    def of_label(self, label: str | None) -> int:
        """A label that is not among the words means "none of these"."""
        if label is None:
            return UNKNOWN
        found = self.find(label)
        return self.none if found is None else found

    def of_answer(self, value: Value) -> int:
        """An answer of "none of these" is stored as the number of words that were offered.

        It says nothing of another number of words, among which may be the missing one.
        """
        if isinstance(value, str):
            return self.of_label(value)
        return self.none if value == self.none else UNKNOWN


def reviewed_vocabularies(reader: Reader) -> Iterator[Vocabulary]:
    """Yield the vocabulary of each review that has had answers, from the one that was answered last.

    A factor of tags is left out, since its words do not exclude one another.
    """
    for _, _, question in reviews_with_factor_answers(reader):
        lists = {
            name: words
            for name, words in (question["vocabulary"] or {}).items()
            if name not in question.get("tagged", ())
        }
        if lists and not question.get("is_lost"):
            yield Vocabulary.of(lists)


def unadopted_notes(reader: Reader, factors: Iterable[str]) -> list[str]:
    """Say of each of some factors that a review has, if that review's result is not among the labels."""
    if not (factors := set(factors)):
        return []
    notes = {}
    for review in reversed(reviews_with_factor_answers(reader)):
        for factor in factors.intersection(review.question["vocabulary"] or ()):
            labelled = sum(reader.label_counts().get(factor, {}).values())
            if labelled == reader.count() or has_adopted(reader, factor):
                continue
            if labelled + count_answered_without_label(reader, factor) < reader.count():
                notes[factor] = (
                    f"Only {labelled:,} of {reader.count():,} images have a label of {factor}. To give the others the "
                    f"result of the review {review.name!r}, adopt it ('pliant review adopt')."
                )
    return [notes[factor] for factor in sorted(notes)]


def answered_labels(
    reader: Reader, cache: VectorCache, vocabulary: Vocabulary, *, with_none: bool = False
) -> Labels | None:
    """Return each image's latest answers in a vocabulary's factors, the latest image first; or None if there are none.

    An answer that is none of a factor's words is left out, or `with_none` gets the number after the last word's.
    """
    answers = answers_about_factors(reader)
    if not answers:
        return None
    classes_of_factor = dict(zip(vocabulary.factors, map(FactorClasses, vocabulary.words), strict=True))
    numbers_of_item: dict[int, dict[str, int]] = {}
    for answer in reversed(answers):
        if answer.factor in classes_of_factor:
            classes = classes_of_factor[answer.factor]
            number = classes.of_answer(answer.value)
            if number == classes.none and not with_none:
                number = UNKNOWN
            numbers_of_item.setdefault(answer.item, {}).setdefault(answer.factor, number)

    known = {item: own for item, own in numbers_of_item.items() if set(own.values()) != {UNKNOWN}}
    rows = [[own.get(factor, UNKNOWN) for own in known.values()] for factor in vocabulary.factors]
    return Labels(cache.find(list(known)), np.array(rows, np.int64)) if known else None


# The workspace


class CollectionState(NamedTuple):
    """One state of a collection: its database, its vectors, and what has been fitted to them."""

    reader: Reader
    cache: VectorCache
    context: SearchContext


class Workspace:
    """A collection's database, its model, its derived files, and what has been fitted to it. Threads may share it.

    Attributes
    ----------
    check_outputs
        Refuses outputs that would replace any of the collection's files, or any of some `inputs`.
    fitted
        Keeps what depends on more than the collection's sample. Its keys say on what.
    """

    def __init__(
        self, folder: Path, runtime: str | None, check_outputs: Callable[..., None], own: OwnModel | None = None
    ) -> None:
        """`own` is the user's model, for a collection of an external one."""
        self.database = Database(folder)
        self.check_outputs = partial(check_outputs, collections=[self.database.folder])
        with self.database.reading() as reader:
            card = reader.card()
        self.encoder: Encoder
        if card.name.startswith(EXTERNAL):
            self.encoder = ExternalEncoder(card, own, partial(self.remembered, TEXTS))
        elif own is None:
            self.encoder = Encoder(card, runtime)
        else:
            raise PliantError(f"{folder} holds vectors of {card.name}. Make another collection for your own model.")
        self.vector_files = VectorCacheFiles(self.database.folder / "scan")
        self.index_files = PQIndexFiles(self.database.folder / "codes")
        self.blocks = Blocks(self.database.folder / "cells")
        self.fitted = FittedCache()
        self._lock = threading.Lock()
        self._latest: tuple[VectorCache, SearchContext] | None = None
        self._texts_digest: bytes | None = None  # of the table of texts with which that context was fitted

    # Its vectors

    @contextmanager
    def viewing(self, *, check_all: bool = False, may_be_empty: bool = False) -> Iterator[CollectionState]:
        """Give the collection's present state. With `check_all`, the hashes of all its vectors are checked first."""
        with self.database.reading() as reader:
            if reader.is_empty() and not may_be_empty:
                raise PliantError(f"The collection {self.database.folder} is empty. Index some images first.")
            self.encoder.pin(reader.card())
            cache = self.vector_files.current(reader, check_all=check_all)
            yield CollectionState(reader, cache, self._context_of(cache, reader.knowledge_digest(TEXTS.name)))

    def _context_of(self, cache: VectorCache, texts_digest: bytes | None) -> SearchContext:
        """A context is kept for as long as the vectors stay the same, and those of any table of texts."""
        with self._lock:
            if texts_digest != self._texts_digest:
                self._latest, self._texts_digest = None, texts_digest
            if self._latest is None or self._latest[0] is not cache:
                context = self.new_context(cache)
                if self._latest is not None:
                    earlier_cache, earlier_context = self._latest
                    if cache.extends(earlier_cache):
                        context.inherit_from(earlier_context)
                self._latest = (cache, context)
            return self._latest[1]

    def new_context(self, vectors: Floats | VectorCache) -> SearchContext:
        """Return a context for any vectors (n, d) of this collection's model."""
        folder = self.database.folder / "fitted" if isinstance(vectors, VectorCache) else None
        return SearchContext(vectors, self.encoder, folder)

    def update_derived(self) -> None:
        """After a change, drop the features of files that are gone, and update a large collection's index.

        The features include small pictures, which must not outlast their files. The next search need not wait then.
        """
        with self.database.reading() as reader:
            self.blocks.file.keep_only(lambda: reader.contents().values())
            if is_large(reader.count() * (reader.card().dim or 0)):
                self.index_files.update(reader, self.vector_files.current(reader, check_all=False))

    # Its model

    def card(self) -> ModelCard:
        """Return all that is known of the model: from the database, or from the encoder if only that has loaded it."""
        with self.database.reading() as reader:
            stored = reader.card()
        self.encoder.pin(stored)
        only_encoder_knows = self.encoder.card.fingerprint and not stored.fingerprint
        return self.encoder.card if only_encoder_knows else stored

    def require_model(self, other: ModelCard) -> None:
        """Refuse a model whose vectors do not compare with the collection's."""
        card = self.card()
        if not same_model(card, other):
            which = "other weights of that name" if card.name == other.name else other.name
            raise PliantError(
                f"The collection {self.database.folder} holds vectors of {card.name}, which do not compare with those "
                f"of {which}. Use a collection for each model."
            )

    # What it knows

    def remembered(self, kind: KnowledgeKind[Knowledge], reader: Reader | None = None) -> Knowledge | None:
        """Return what the collection remembers of one kind, as the same object until it changes."""
        if reader is None:
            with self.database.reading() as own_reader:
                return self.remembered(kind, own_reader)
        digest = reader.knowledge_digest(kind.name)
        if digest is None:
            return None
        return self.fitted.get(kind.name, lambda: kind.decode(reader.knowledge(kind.name)), digest)

    def vocabulary(self, reader: Reader) -> Vocabulary | None:
        """Return the vocabulary that the collection remembers, or else that of its latest answers in a review."""
        return self.remembered(VOCABULARY, reader) or next(reviewed_vocabularies(reader), None)

    def checked_composer(self, given: Any) -> "FittedComposer":
        """Return a composer in any form that users give, after checking that it is of the collection's model."""
        composer = self._read_composer(given)
        card = self.card()
        folder = self.database.folder
        if composer.card is not None and not same_model(composer.card, card):
            raise PliantError(
                f"This composer was fitted on vectors of {composer.card.name}, and {folder} holds those of "
                f"{card.name}. Fit one on that collection."
            )
        dim = len(composer.model.context)
        if card.dim is not None and card.dim != dim:
            raise PliantError(
                f"This composer was fitted on vectors of {dim} dimensions, and those of {folder} have {card.dim}."
            )
        return composer

    def _read_composer(self, given: Any) -> "FittedComposer":
        from pliant._store import composer_file  # it imports SciPy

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
        return self.fitted.get("composer's file", partial(composer_file.load, path), version)
