"""A query in vectors and checked words, which is all that a search method sees, and how examples become vectors."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from numbers import Number
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from PIL import Image

from pliant._base.errors import BadImageError, PliantError, SceneError, gist, nearest
from pliant._base.files import content_hash
from pliant._base.vectors import Floats, as_matrix, unit, unit_rows
from pliant._encoders.encoder import Encoder
from pliant._io.images import to_rgb
from pliant._io.pictures import external_picture, read_picture
from pliant._io.tables.matching import IdMatcher
from pliant._learn.classifiers import Labels
from pliant._learn.vocabulary import Vocabulary
from pliant._learn.words import EmbedTexts
from pliant._search.hit import Hit
from pliant._search.options import MAX_TERMS
from pliant._store.reader import Reader

if TYPE_CHECKING:
    from pliant._compose.model import Model

ALPHA = 3.0  # how much the words count against the example, as in Hong and Yu
UNLIKE_WEIGHT = 0.5  # how much the counter-examples count against the examples

_MIN_LENGTH = 1e-6  # a shorter vector has no direction


class Part(StrEnum):
    """The parts that a query can have. A method says which it needs, and which it ignores."""

    LIKE = "like"
    UNLIKE = "unlike"
    PLUS = "plus"
    MINUS = "minus"
    KEEP = "keep"
    WORDS = "plus or minus"
    TEMPLATES = "templates"
    VOCABULARY = "vocabulary"
    COMPOSER = "composer"


TERMS = frozenset({Part.LIKE, Part.UNLIKE, Part.PLUS, Part.MINUS})  # the parts that say what is wanted
KNOWLEDGE = frozenset({Part.VOCABULARY, Part.COMPOSER})  # the parts that describe the collection


@dataclass(frozen=True)
class Query:
    """What to search for.

    Attributes
    ----------
    like, unlike
        (examples, d) Unit vectors. Either may have no rows.
    plus, minus
        Words, each with its weight.
    embed
        Turns words into unit vectors, with any templates applied.
    keep
        Words for what the example shows and the hits should keep, each with its weight. The change comes first.
    answers
        What people have answered in reviews about the vocabulary's factors.
    has_templates, has_min_score, is_filtered
        Whether the user gave templates, a minimum score, and any filter.
    liked, unliked
        The numbers of the collection's items that are among the examples, and among the counter-examples.
    parsed, notes
        The phrases of its text by their side, if it had a text; and what to know of how it was read.
    """

    like: Floats
    unlike: Floats
    plus: Mapping[str, float]
    minus: Mapping[str, float]
    embed: EmbedTexts
    keep: Mapping[str, float] = field(default_factory=dict)
    alpha: float = ALPHA
    vocabulary: Vocabulary | None = None
    composer: "Model | None" = None
    answers: Labels | None = None
    has_templates: bool = False
    has_min_score: bool = False
    is_filtered: bool = False
    liked: Sequence[int] = ()
    unliked: Sequence[int] = ()
    parsed: dict[str, list[str]] | None = None
    notes: Sequence[str] = ()

    @cached_property
    def parts(self) -> frozenset[Part]:
        """The parts that this query has."""
        present = {
            Part.LIKE: len(self.like) > 0,
            Part.UNLIKE: len(self.unlike) > 0,
            Part.PLUS: bool(self.plus),
            Part.MINUS: bool(self.minus),
            Part.KEEP: bool(self.keep),
            Part.WORDS: bool(self.plus or self.minus),
            Part.TEMPLATES: self.has_templates,
            Part.VOCABULARY: self.vocabulary is not None,
            Part.COMPOSER: self.composer is not None,
        }
        return frozenset(part for part, is_present in present.items() if is_present)

    @property
    def is_edit(self) -> bool:
        """Whether it is an example with words added or taken away."""
        return {Part.LIKE, Part.WORDS} <= self.parts

    @property
    def strength(self) -> float:
        """`alpha` as a multiple of its default, for the methods that do not add vectors."""
        return self.alpha / ALPHA

    @cached_property
    def composer_vocabulary(self) -> Vocabulary | None:
        """The factors and words that the composer knows."""
        if self.composer is None:
            return None
        return Vocabulary(self.composer.design.factors, self.composer.design.primitives)

    def without_factor(self, word: str) -> str:
        """Return "orange" for "colour=orange", if the vocabulary or the composer has the factor colour."""
        for vocabulary in (self.composer_vocabulary, self.vocabulary):
            if vocabulary is not None and (bare := vocabulary.without_factor(word)) != word:
                return bare
        return word

    @cached_property
    def image(self) -> Floats | None:
        """(d,) The direction of the examples' mean, less half that of the counter-examples' mean."""
        terms = []
        if len(self.like):
            terms.append(direction(self.like.mean(axis=0)))
        if len(self.unlike):
            terms.append(-UNLIKE_WEIGHT * direction(self.unlike.mean(axis=0)))
        return direction(np.sum(terms, axis=0)) if terms else None

    @property
    def added(self) -> Floats | None:
        """(d,) The weighted sum of the plus words' vectors."""
        return self._weighted_sum(self.plus)

    @property
    def subtracted(self) -> Floats | None:
        """(d,) The weighted sum of the minus words' vectors."""
        return self._weighted_sum(self.minus)

    @property
    def entanglement(self) -> float | None:
        """cos(added, subtracted): the score by which Hong and Yu predict failure before any search."""
        if not (self.plus and self.minus):
            return None
        return float(direction(self.added) @ direction(self.subtracted))

    @cached_property
    def _word_vectors(self) -> dict[str, Floats]:
        words = [*self.plus, *self.minus]
        vectors = self.embed([self.without_factor(word) for word in words])
        return dict(zip(words, vectors, strict=True))

    def _weighted_sum(self, words: Mapping[str, float]) -> Floats | None:
        if not words:
            return None
        return np.sum([weight * self._word_vectors[word] for word, weight in words.items()], axis=0)


def direction(vector: Floats | None) -> Floats:
    """Return a vector scaled to length one, or explain that the query points nowhere."""
    if vector is None or not np.linalg.norm(vector) > _MIN_LENGTH:
        raise PliantError("The parts of this query cancel out, so it points nowhere. Change or remove one.")
    return unit(vector)


# Example images, in whatever form they come, as vectors

_MAX_COMPARED_IDS = 2_000  # to compare a mistyped id with every id of a large collection would take minutes
_MAX_ID_LENGTH = 200  # characters of a mistyped id that are compared and shown
_MAX_TRIGRAM_LENGTH = 60  # characters of it that choose the ids to compare with


class Examples(NamedTuple):
    """Some examples' unit vectors (m, d), and the collection's items that are among them and so cannot be hits."""

    vectors: Floats
    items: list[int]


def resolve_examples(given: Any, reader: Reader, encoder: Encoder) -> Examples:
    """Look up or embed an example, or a list of them: ids, files, Pillow images or vectors."""
    listed = listed_examples(given)
    if len(listed) > MAX_TERMS:
        raise PliantError(f"There are {len(listed):,} example images, and the limit is {MAX_TERMS:,}.")
    vectors = []
    items = []
    for example in listed:
        vector, own_items = _resolve(example, reader, encoder)
        vectors.append(vector)
        items += own_items
    return Examples(np.array(vectors), items)


def listed_examples(given: Any) -> list[Any]:
    """Return one example, or several, as a list."""
    if given is None:
        return []
    if isinstance(given, Hit):
        return [given.id]
    if isinstance(given, str | bytes | os.PathLike | Image.Image | Number) or not isinstance(given, Iterable):
        return [given]
    listed = list(given)
    is_one_vector = len(listed) > 0 and _is_number(listed[0])
    return [given] if is_one_vector else [one.id if isinstance(one, Hit) else one for one in listed]


def _is_number(value: Any) -> bool:
    """Whether a value is a number of Python, NumPy or torch. NumPy's strings have no dimensions either."""
    return isinstance(value, Number) or (getattr(value, "ndim", None) == 0 and not isinstance(value, str))


def _resolve(example: Any, reader: Reader, encoder: Encoder) -> tuple[Any, list[int]]:
    """Return one example's vector, and the items that it is."""
    if isinstance(example, str):
        item = reader.find(example)
        if item is None:
            raise unknown_id(example, reader.keys())
        return reader.vector(item), [item]
    try:
        if isinstance(example, os.PathLike):
            return _resolve_file(Path(example), reader, encoder)
        if isinstance(example, Image.Image):
            return encoder.embed_image(to_rgb(example)), []
    except (BadImageError, SceneError, OSError) as error:
        name = example if isinstance(example, os.PathLike) else "the example image"
        raise PliantError(f"Cannot read {name}: {gist(error)}.") from error
    return _checked_vector(example, reader.card().dim), []


def _checked_vector(example: Any, dim: int | None) -> Floats:
    is_tensor = hasattr(example, "detach")
    if (example.ndim if is_tensor else np.ndim(example)) != 1:
        raise PliantError("An example must be an id (str), a file (Path), a Pillow image or a vector.")
    matrix = as_matrix(example[None] if is_tensor else [example], dim)
    return unit_rows(matrix, ["the example"])[0]


def _resolve_file(path: Path, reader: Reader, encoder: Encoder) -> tuple[Any, list[int]]:
    """Return a file's vector and its own items, but not those of its copies. Known content needs no model."""
    size = path.stat().st_size
    if not path.is_file():
        raise BadImageError("it is not a file")
    items = reader.items_at(path)

    copies = reader.items_with_content(size, content_hash(path)) if reader.has_file_of_size(size) else []
    if not copies:
        picture = external_picture(path, reader.tilings_and_stretches())
        return encoder.embed_image(read_picture(picture, encoder.preprocess.decode_size)), items

    for copy, record in zip(copies, reader.describe(copies), strict=True):
        if record.path is not None and record.path.resolve() == path.resolve():  # the same file, through a link
            items.append(copy)
    return reader.vector(copies[0]), items


def unknown_id(key: str, keys: Sequence[str]) -> PliantError:
    """Return the error for an id that is not among `keys`, with those that it may have meant."""
    key = key[:_MAX_ID_LENGTH]
    if len(keys) > _MAX_COMPARED_IDS:
        keys = _sharing_most_trigrams(key[:_MAX_TRIGRAM_LENGTH], keys)
    similar = IdMatcher(keys)(key)[:3] or nearest(key, keys)
    if similar:
        advice = f"Did you mean {' or '.join(repr(other) for other in similar)}?"
    else:
        advice = f"Its ids look like {keys[0]!r}."
    return PliantError(f"The collection has no image with the id {key!r}. {advice}")


def _sharing_most_trigrams(key: str, keys: Sequence[str]) -> list[str]:
    trigrams = {key[start : start + 3].lower() for start in range(len(key) - 2)}

    def shared_trigrams(other: str) -> int:
        return sum(map(other.lower().__contains__, trigrams))  # map is several times faster than a loop here

    return sorted(keys, key=shared_trigrams, reverse=True)[:_MAX_COMPARED_IDS]
