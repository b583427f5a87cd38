"""Edits to try on labelled images, searched with the very queries and methods that users get."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError, listing, unknown
from pliant._base.text import fold_header, fold_label
from pliant._base.vectors import Ints
from pliant._compose.design import Combination, Design
from pliant._compose.model import Model
from pliant._estimator.fitting import fit_labelled
from pliant._estimator.labelled import LabelledImages
from pliant._io.datasets.registry import in_words
from pliant._io.tables.matching import IdMatcher
from pliant._io.tables.table import read_table
from pliant._learn.vocabulary import MAX_WORDS, Vocabulary
from pliant._search.methods.base import Method, Scorer
from pliant._search.methods.registry import choose_method, find_method, usable_methods
from pliant._search.options import with_templates
from pliant._search.query import ALPHA, Part, Query
from pliant._search.ranking import top_indices
from pliant._studies.running import cached_in_memory

_COLUMNS = ("image", "factor", "subtract", "add")
_ENOUGH_IMAGES = 5  # of a combination, for an edit toward it to be worth measuring


@dataclass(frozen=True)
class Edit:
    """One query and its right answer.

    Attributes
    ----------
    image, factor
        The example's index among the labelled images, and the number of the factor to change.
    wanted
        The labels of a right hit.
    words
        The words to take away and to add, if they are not the labels themselves.
    """

    image: int
    factor: int
    wanted: Combination
    words: tuple[str, str] | None = None

    @classmethod
    def toward(cls, pool: LabelledImages, image: int, factor: int, value: str) -> "Edit":
        """Return the edit that gives one factor of an image a new value, and keeps its other labels."""
        return cls(image, factor, _with_value(pool.rows[image], factor, value))


def read_edits(path: Path, pool: LabelledImages) -> list[Edit]:
    """Read a table of edits, and check each against the images' labels."""
    table = read_table(path, _COLUMNS)
    match = IdMatcher(pool.ids)
    index_of = {key: index for index, key in enumerate(pool.ids)}
    values = [set(column) for column in zip(*pool.rows, strict=True)]

    edits = []
    for row, (image, factor, old, new) in enumerate(zip(*table.require(*_COLUMNS), strict=True)):
        matches = match(image)
        if not matches:
            raise table.error(row, f"{image!r} is not among the labelled images that are searched.")
        if len(matches) > 1:
            raise table.error(row, f"{image!r} could be {listing(matches, 3)}.")
        if fold_header(factor) not in pool.factors:
            raise table.error(row, str(unknown("factor", factor, pool.factors)))

        index = index_of[matches[0]]
        column = pool.factors.index(fold_header(factor))
        label = pool.rows[index][column]
        if fold_label(old) != label:
            raise table.error(row, f"{image} has {factor} {label!r}, not {old!r}.")
        if fold_label(new) not in values[column]:
            raise table.error(row, str(unknown(factor, new, sorted(values[column]))))
        if fold_label(new) == label:
            raise table.error(row, f"{new!r} is both subtracted and added.")
        edits.append(Edit.toward(pool, index, column, fold_label(new)))
    return edits


def draw_edits(pool: LabelledImages, count: int, seed: int) -> list[Edit]:
    """Draw up to `count` edits, shared equally among the factors. Those of one factor have distinct examples."""
    rng = np.random.default_rng(seed)
    sizes = Counter(pool.rows)
    edits = []
    for factor in range(len(pool.factors)):
        targets = _targets(sizes, factor, _ENOUGH_IMAGES)
        if not any(targets.values()):
            targets = _targets(sizes, factor, 1)
        images = [image for image in rng.permutation(pool.by_id).tolist() if targets[pool.rows[image]]]
        share = len(range(factor, count, len(pool.factors)))
        for image in images[:share]:
            choices = targets[pool.rows[image]]
            edits.append(Edit(image, factor, choices[rng.integers(len(choices))]))
    if not edits:
        raise PliantError("No two combinations differ in exactly one factor, so there is no edit to try.")
    return edits


def _targets(sizes: Counter[Combination], factor: int, min_images: int) -> dict[Combination, list[Combination]]:
    """Return, for each combination, those with enough images that differ from it in `factor` alone."""
    by_other_labels: dict[Combination, list[Combination]] = {}
    for labels in sorted(sizes):
        if sizes[labels] >= min_images:
            by_other_labels.setdefault(_with_value(labels, factor, ""), []).append(labels)

    targets = {}
    for labels in sizes:
        siblings = by_other_labels.get(_with_value(labels, factor, ""), [])
        targets[labels] = [sibling for sibling in siblings if sibling != labels]
    return targets


def _with_value(labels: Combination, factor: int, value: str) -> Combination:
    return (*labels[:factor], value, *labels[factor + 1 :])


# Labelled images, searched with the very queries and methods that `Collection.search` uses

_MAX_PROMPTS = 2_000  # with more combinations, the composer is fitted on the images alone


@dataclass(frozen=True)
class Trial:
    """One edit under one method.

    Attributes
    ----------
    asked, method
        The name of the method that was asked for, and the method that ran after any fallback.
    hits
        The hits' indices, best first.
    relevant, changed
        For each hit, whether it has all the wanted labels; and whether it has the new value, whatever else it has.
    """

    asked: str
    method: Method
    query: Query
    scorer: Scorer
    hits: Ints
    relevant: NDArray[np.bool_]
    changed: NDArray[np.bool_]


def train_composer(labelled: LabelledImages, pool: LabelledImages) -> Model | None:
    """Fit the default composer on the training images. Return None if there are none, or if `pool` holds some."""
    has_training_images = labelled.splits is not None and "train" in labelled.splits
    searches_training_images = pool.splits is not None and "train" in pool.splits
    if not has_training_images or searches_training_images:
        return None
    prompt_set = "product" if labelled.training().design.size <= _MAX_PROMPTS else "none"
    model = fit_labelled({}, labelled, prompt_set=prompt_set).model
    # Queries say "golf course" where a label says "golfcourse".
    words = tuple(tuple(in_words(name) for name in names) for names in model.design.primitives)
    return replace(model, design=Design(model.design.factors, words))


class Trials:
    """Runs edits on a pool of images under every method. The vocabulary is the labels' words, with no image's label.

    Attributes
    ----------
    context
        The pool as the search methods see it.
    methods
        The names of the methods that can run.
    """

    def __init__(
        self,
        pool: LabelledImages,
        composer: Model | None,
        alpha: float = ALPHA,
        templates: Sequence[str] | None = None,
        words_of: LabelledImages | None = None,
    ) -> None:
        """`words_of` is a larger pool whose labels give the vocabulary, where that should have words with no image."""
        self.context = pool.collection.workspace.new_context(pool.vectors)
        self._pool = pool
        self._composer = composer
        self._alpha = alpha
        self._embed = cached_in_memory(with_templates(pool.collection.embed_texts, templates))
        self._design = Design.of(pool.factors, (words_of or pool).rows)
        self._codes = self._design.encode(pool.rows)
        self._words = {label: in_words(label) for label in self._design.names}
        self._embed(list(self._words.values()))  # in one batch, rather than a pair at a time

        self._vocabulary = _vocabulary_of(self._design)
        knowledge = {Part.VOCABULARY: self._vocabulary, Part.COMPOSER: composer}
        known_parts = {part for part, known in knowledge.items() if known is not None}
        self.methods = usable_methods(known_parts, has_text_model=self.context.has_text_model)

    def run(self, edit: Edit, k: int | None = None) -> Iterator[Trial]:
        """Yield the best `k` hits of each method. An edit in its own words is run without vocabulary and composer."""
        matches = self._codes == self._design.encode([edit.wanted])  # (images, factors)
        relevant = matches.all(axis=1)
        others = np.arange(len(relevant)) != edit.image
        for name in self.methods:
            if edit.words is not None and find_method(name).knowledge:
                continue
            query = self._query(edit, find_method(name))
            method = choose_method(name, query, self.context).method
            scorer = method.scorer(query, self.context)
            hits = top_indices(scorer.score(self.context.collection), others, k)
            yield Trial(name, method, query, scorer, hits, relevant[hits], matches[hits, edit.factor])

    def count_label(self, factor: int, label: str) -> int:
        """Return how many images of the pool have a label."""
        return int(np.count_nonzero(self._codes[:, factor] == self._design.codes[factor][label]))

    def _query(self, edit: Edit, method: Method) -> Query:
        """Return an edit as a query, with only the knowledge that the method needs."""
        if edit.words is None:
            old = self._words[self._pool.rows[edit.image][edit.factor]]
            new = self._words[edit.wanted[edit.factor]]
        else:
            old, new = edit.words
        prefix = f"{self._pool.factors[edit.factor]}=" if method.knowledge else ""
        example = self._pool.vectors[[edit.image]]
        return Query(
            like=example,
            unlike=example[:0],
            plus={prefix + new: 1},
            minus={prefix + old: 1},
            embed=self._embed,
            alpha=self._alpha,
            vocabulary=self._vocabulary if Part.VOCABULARY in method.knowledge else None,
            composer=self._composer if Part.COMPOSER in method.knowledge else None,
        )


def _vocabulary_of(design: Design) -> Vocabulary | None:
    """Return the labels as a vocabulary, or None if they are too many, or if no factor has two."""
    lists = {}
    for factor, labels in zip(design.factors, design.primitives, strict=True):
        if len(labels) > 1:
            lists[factor] = [in_words(label) for label in labels]
    return Vocabulary.of(lists) if lists and len(design.names) <= MAX_WORDS else None
