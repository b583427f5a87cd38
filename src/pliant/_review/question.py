"""What a review asks of each image: yes or no to a query, or a word for each factor of a vocabulary."""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from pliant._base.errors import PliantError, unknown
from pliant._base.tags import is_of_tags, tags_of
from pliant._base.text import YES_AND_NO, fold_header, fold_label, printable, tidy
from pliant._io.tables.own_columns import NONE_OF_THESE
from pliant._learn.classifiers import UNKNOWN
from pliant._learn.vocabulary import Vocabulary
from pliant._learn.yes_or_no import YES
from pliant._search.filters import Filters
from pliant._search.request import in_one_line
from pliant._search.workspace import FactorClasses
from pliant._store.cells import CELL, ITEM, OBJECT
from pliant._store.reviews import Tags, Value
from pliant._store.schema import YES_OR_NO

MAX_NAME_LENGTH = 100
MAX_TAGS = 100  # each has a learner of its own
HAS_TAG, LACKS_TAG = 0, 1  # the classes of a tag's row

LabelsByFactor = Mapping[str, Iterable[str]]  # the distinct labels of each factor

_SAME_EXAMPLE = 0.999  # the cosine from which two vectors are of one example; machines differ in their last digits


@dataclass(frozen=True)
class Question:
    """A review's question as plain data, which needs no file and no example to stay where it was.

    A review's arrays have a row for each factor, with classes by number. They are `NO` and `YES`, or else its words and
    then "none of these". A factor of tags has a row for each tag instead, as if that were its only word.

    Attributes
    ----------
    query
        The arguments of a search, apart from its filters, but with the dates of a change.
        It is empty if the question is a vocabulary's.
    examples
        The vectors of its examples under "like" and "unlike". The query holds only their names.
    vocabulary
        The words to choose from. With a query, it only helps to rank.
    tagged
        Its factors of tags, of whose words an image may have several.
    remembered_vocabulary
        What the collection knew when the review began, if its query was given no vocabulary. It helps to rank.
    filters
        Which images the review is of.
    unit
        What is answered: each item, each cell of the scenes, or the objects in each item.
    is_lost
        Whether damage has destroyed the question. Only the words that were answered are then known.
    """

    query: dict[str, Any] = field(default_factory=dict)
    examples: dict[str, list[list[float]]] = field(default_factory=dict)
    vocabulary: dict[str, list[str]] | None = None
    tagged: list[str] = field(default_factory=list)
    remembered_vocabulary: dict[str, list[str]] | None = None
    filters: dict[str, Any] = field(default_factory=dict)
    unit: str = ITEM
    is_lost: bool = False

    @property
    def is_yes_or_no(self) -> bool:
        return bool(self.query) or self.vocabulary is None

    @cached_property
    def choices(self) -> Vocabulary:
        """The factor of each row, and the name of each of its classes."""
        if self.is_yes_or_no:
            return Vocabulary((YES_OR_NO,), (("no", "yes"),))
        factors: list[str] = []
        classes: list[tuple[str, ...]] = []
        for factor, words in (self.vocabulary or {}).items():
            for offered in [[word] for word in words] if factor in self.tagged else [words]:
                factors.append(factor)
                classes.append((*offered, NONE_OF_THESE))
        return Vocabulary(tuple(factors), tuple(classes))

    @cached_property
    def rows(self) -> dict[str, list[int]]:
        """The rows of each factor."""
        factors = self.choices.factors
        return {factor: [row for row, own in enumerate(factors) if own == factor] for factor in dict.fromkeys(factors)}

    @cached_property
    def tags(self) -> dict[int, str]:
        """The tag of each row that is of one."""
        return {row: self.choices.words[row][0] for factor in self.tagged for row in self.rows.get(factor, ())}

    @cached_property
    def row_names(self) -> list[str]:
        """A name for each row, under which its lessons are saved: its factor, or as in "tags=sea"."""
        factors = self.choices.factors
        return [f"{factor}={self.tags[row]}" if row in self.tags else factor for row, factor in enumerate(factors)]

    @cached_property
    def words_of(self) -> dict[str, FactorClasses]:
        """Finds any of each factor's words, by its place in the vocabulary."""
        return {factor: FactorClasses(words) for factor, words in (self.vocabulary or {}).items()}

    @property
    def scope(self) -> Filters:
        return Filters(**self.filters)

    @cached_property
    def classes(self) -> list[FactorClasses]:
        """Those of each row of a vocabulary."""
        return [FactorClasses(words[:-1]) for words in self.choices.words]

    def factor_number(self, name: object) -> int:
        """Return a factor's first row."""
        if not isinstance(name, str) or fold_header(name) not in self.choices.factors:
            raise unknown("factor", name, self.rows)
        return self.choices.factors.index(fold_header(name))

    def reported_words(self, row: int) -> tuple[str, ...]:
        """Return the names of a row's first classes, which results speak of. To lack one tag is no such class."""
        return self.choices.words[row][: 1 if row in self.tags else None]

    def row_of_word(self, name: object, word: str | None) -> int:
        """Return the row of a factor that has a word among its classes."""
        first = self.factor_number(name)
        if first not in self.tags:
            return first
        factor = self.choices.factors[first]
        number = self.words_of[factor].find(word or "")
        if number is None or number == self.words_of[factor].none:
            raise unknown(factor, word, [self.tags[row] for row in self.rows[factor]])
        return first + number

    def values(self, factor: int) -> list[Any]:
        """Return each class of a factor as Python gives it: False and True, or the words and None."""
        return [False, True] if self.is_yes_or_no else [*self.choices.words[factor][:-1], None]

    def class_of(self, factor: int, value: Value) -> int:
        """Return the class of a stored answer, or `UNKNOWN` if it is "none" of other words than today's.

        That of some objects is their number.
        """
        if isinstance(value, tuple):
            return len(value)
        if isinstance(value, Tags):
            tag = self.tags.get(factor)
            return HAS_TAG if tag in value.shown else LACKS_TAG if tag in value.absent else UNKNOWN
        return int(value) if isinstance(value, bool) else self.classes[factor].of_answer(value)

    def class_named(self, factor: int, word: str) -> int | None:
        """Return the class that a word names, as a user may spell it."""
        if not self.is_yes_or_no:
            return self.classes[factor].find(word)
        value = YES_AND_NO.get(fold_label(word))
        return None if value is None else int(value)

    def class_to_show(self, factor: int, word: str | None) -> int:
        """Return the class that a map or a list is of: yes, or that of a word."""
        number = YES if self.is_yes_or_no else self.classes[factor].find(word or "")
        if number is None:
            raise unknown(self.choices.factors[factor], word, self.choices.words[factor])
        return number

    def stored_value(self, factor: int, number: int) -> Value:
        """Return a class in the form in which an answer is stored."""
        value = self.values(factor)[number]
        return number if value is None else value

    def describe(self) -> str:
        """Return the question in one line, for people."""
        if self.is_lost:
            return "its question was lost"
        lists = {f"{name} (any)" if name in self.tagged else name: own for name, own in (self.vocabulary or {}).items()}
        parts = [self.query | self.filters] if self.is_yes_or_no else [lists, self.filters]
        unit = {} if self.unit == ITEM else {"unit": self.unit}
        return "; ".join(in_one_line(part) for part in (*parts, unit) if part)

    def require_known(self, name: str) -> None:
        """Refuse to work with a lost question, whose filters and words would only be guessed."""
        if self.is_lost:
            needed = (
                "its query" if self.is_yes_or_no else f"its vocabulary, which had {in_one_line(self.vocabulary or {})}"
            )
            raise PliantError(
                f"Damage has destroyed the question of the review {name!r}, and its answers are kept. "
                f"Start it again under this name, with any filters and {needed}."
            )

    def with_words(self, added: Mapping[str, Any], labels: LabelsByFactor) -> "Question":
        """Return the question with more words or factors. Its words keep their order, so classes keep their numbers.

        The collection's `labels`, by factor, tell whether a new factor is of tags.
        """
        merged: dict[Any, list[Any]] = {factor: list(words) for factor, words in (self.vocabulary or {}).items()}
        for factor, words in self._by_factor(added):
            if len(words) < 2:  # too few for a new factor
                self.factor_number(factor)
            merged.setdefault(fold_header(factor) if isinstance(factor, str) else factor, []).extend(words)
        return replace(self, vocabulary=checked_vocabulary(merged)).with_tags(labels, self.vocabulary or ())

    def with_tags(self, labels: LabelsByFactor, decided: Container[str] = ()) -> "Question":
        """Return the question with those factors `tagged` that are of tags. The `decided` ones stay as they are."""
        if self.is_yes_or_no or self.unit != ITEM:
            return self
        lists = self.vocabulary or {}
        new = [name for name in lists if name not in decided and is_of_tags(name, labels.get(name, ()))]
        tagged = [name for name in lists if name in new or (name in decided and name in self.tagged)]
        tags = [tag for name in tagged for tag in lists[name]]
        if len(tags) > MAX_TAGS:
            raise PliantError(f"A review can ask about {MAX_TAGS} tags, and these are {len(tags):,}. Start several.")
        if joined := [tag for tag in tags if tags_of(tag) != [tag]]:
            raise PliantError(f"A comma, semicolon or bar separates tags, so {joined[0]!r} cannot be one. Split it.")
        return replace(self, tagged=tagged)

    def without_words(self, removed: Mapping[str, Any]) -> "Question":
        """Return the question without some words. A factor that loses all of its words goes too."""
        left = {factor: list(words) for factor, words in (self.vocabulary or {}).items()}
        for name, words in self._by_factor(removed):
            name = self.choices.factors[self.factor_number(name)]
            offered = (self.vocabulary or {})[name]
            for word in words:
                number = self.words_of[name].find(str(word))
                if number is None or number == len(offered):
                    raise unknown(name, word, offered)
                left[name] = [kept for kept in left[name] if kept != offered[number]]
        if not any(left.values()):
            raise PliantError("A review needs some words. Add others before you remove the last, or delete the review.")
        vocabulary = checked_vocabulary({name: words for name, words in left.items() if words})
        return replace(self, vocabulary=vocabulary, tagged=[name for name in self.tagged if name in vocabulary])

    def _by_factor(self, given: Mapping[str, Any]) -> Iterator[tuple[Any, list[Any]]]:
        if self.is_yes_or_no:
            raise PliantError("This review asks yes or no, so it has no words to add to or remove from.")
        if not isinstance(given, Mapping):
            raise PliantError(f"Give the words by factor, as in {{'colour': ['teal']}}, not as {given!r}.")
        for factor, words in given.items():
            yield factor, list(words) if isinstance(words, Iterable) and not isinstance(words, str) else [words]

    def merged_with(self, other: "Question", labels: LabelsByFactor) -> "Question | None":
        """Return this question with any words that only `other` has, or None if the two ask different things."""
        if self.is_lost:
            tagged = [name for name in other.vocabulary or () if name in (self if name in self.rows else other).tagged]
            return replace(other, tagged=tagged) if self._answers_suit(other) else None
        is_alike = (self.query, self.filters, self.unit) == (other.query, other.filters, other.unit)
        if not (is_alike and self._has_examples_of(other)):
            return None
        if self.is_yes_or_no:
            return self if self.vocabulary == other.vocabulary else None
        return self.with_words(other.vocabulary or {}, labels)

    def _answers_suit(self, other: "Question") -> bool:
        """Whether another question is of the same kind, and has all of this one's words."""
        if (self.unit == OBJECT) != (other.unit == OBJECT):
            return False
        if self.is_yes_or_no or other.is_yes_or_no:
            return self.is_yes_or_no == other.is_yes_or_no
        offered = other.vocabulary or {}
        return all(
            name in offered and set(words) <= set(offered[name]) for name, words in (self.vocabulary or {}).items()
        )

    def _has_examples_of(self, other: "Question") -> bool:
        for side, vectors in self.examples.items():
            own = np.array(vectors)
            given = np.array(other.examples.get(side, []))
            if own.shape != given.shape or np.any(np.sum(own * given, axis=-1) < _SAME_EXAMPLE):
                return False
        return True


def checked_unit(unit: object) -> str:
    """Return a unit in the singular. A tile and an image are items."""
    name = fold_label(unit).removesuffix("s") if isinstance(unit, str) else unit
    if name not in (ITEM, CELL, OBJECT, "tile", "image", None):
        raise unknown("unit", unit, (ITEM, CELL, OBJECT))
    return name if name in (CELL, OBJECT) else ITEM


def checked_name(name: object) -> str:
    """Return a review's name in tidy form. It must suit a terminal and a web address."""
    text = tidy(name) if isinstance(name, str) else ""
    has_bad_character = "/" in text or "\\" in text or printable(text) != text
    if not text.strip(".") or len(text) > MAX_NAME_LENGTH or has_bad_character:
        raise PliantError(
            f"A review's name is a text of up to {MAX_NAME_LENGTH} characters with no slash, "
            f"not {repr(name)[:MAX_NAME_LENGTH]}."
        )
    return text


def checked_vocabulary(given: Any) -> dict[str, list[str]]:
    """Return a vocabulary in any form that users give, as the words to choose from."""
    lists = Vocabulary.of(given).to_dict()
    for factor, words in lists.items():
        if not factor or printable(factor) != factor or any(printable(word) != word for word in words):
            raise PliantError(f"The factor {factor!r} has no name, or holds a character that cannot be shown.")
        if NONE_OF_THESE in words:
            raise PliantError(f"Every factor has {NONE_OF_THESE!r} already. Remove it from {factor!r}.")
    return lists
