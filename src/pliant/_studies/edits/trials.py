"""LabelledImages images, searched with the very queries and methods that `Collection.search` uses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats, Ints
from pliant._compose.design import Design
from pliant._compose.methods import fit_model
from pliant._compose.model import Model
from pliant._compose.settings import Settings
from pliant._estimator.labelled import LabelledImages
from pliant._search.concepts.vocabulary import MAX_WORDS, Vocabulary
from pliant._search.methods.registry import METHODS, choose_method, usable
from pliant._search.query import ALPHA, Query, with_templates
from pliant._search.ranking import best
from pliant._search.scorer import Plan
from pliant._search.searcher import new_space
from pliant._sources.datasets.registry import in_words
from pliant._studies.edits.queries import Edit
from pliant._studies.running import remembering

_MOST_PROMPTS = 2_000


@dataclass(frozen=True)
class Trial:
    query: Query
    plan: Plan
    places: Ints  # best first
    relevant: NDArray[np.bool_]  # for each of `places`
    changed: NDArray[np.bool_]  # whether it has the new value, whatever its other labels


def train_composer(labelled: LabelledImages, pool: LabelledImages) -> Model | None:
    """`joint` with prompts on the training images, unless some of those are searched too."""
    if (
        labelled.splits is None
        or "train" not in labelled.splits
        or "train" in (() if pool.splits is None else pool.splits)
    ):
        return None
    data = labelled.training()
    if data.design.size <= _MOST_PROMPTS:
        data = replace(data, prompts=labelled.prompts(data.design))
    model = fit_model(data, Settings())
    spoken = tuple(tuple(map(in_words, names)) for names in model.design.primitives)
    return replace(model, design=Design(model.design.factors, spoken))


class Trials:
    """The vocabulary is the labels' words, with no image's label. `words` are those of a larger pool, if any."""

    def __init__(
        self,
        pool: LabelledImages,
        composer: Model | None,
        alpha: float = ALPHA,
        templates: Sequence[str] | None = None,
        words: LabelledImages | None = None,
    ) -> None:
        self._pool, self._composer, self._alpha = pool, composer, alpha
        self.space = new_space(pool.vectors, pool.collection._encoder)
        self._embed = remembering(with_templates(pool.collection.embed_texts, templates))
        self._design = Design.of(pool.factors, (words or pool).rows)
        self._codes = self._design.encode(pool.rows)
        self._spoken = {name: in_words(name) for name in self._design.names}
        if not self.space.has_text:
            raise PliantError(f"{pool.collection.path} has vectors made elsewhere, and this study needs to embed text.")
        self._embed(list(self._spoken.values()))

    @cached_property
    def _vocabulary(self) -> Vocabulary | None:
        lists = {
            f: [*map(in_words, names)]
            for f, names in zip(self._design.factors, self._design.primitives, strict=True)
            if len(names) > 1
        }
        return Vocabulary.of(lists) if lists and len(self._design.names) <= MAX_WORDS else None

    @property
    def methods(self) -> list[str]:
        return usable([*["vocabulary"] * bool(self._vocabulary), *["composer"] * bool(self._composer)])

    def run(self, edit: Edit, k: int | None = None) -> Iterator[tuple[str, str, Trial]]:
        """For each method: its name, that of the one that ran after any fallback, and what it found."""
        example, factor = self._pool.vectors[[edit.image]], self._pool.factors[edit.factor]
        old, new = edit.words or (self._spoken[row[edit.factor]] for row in (self._pool.rows[edit.image], edit.wanted))
        matches = self._codes == self._design.encode([edit.wanted])
        relevant = matches.all(axis=1)
        others = np.arange(len(relevant)) != edit.image
        for name in usable([]) if edit.words else self.methods:
            needs = METHODS[name].needs
            known = self._vocabulary if "vocabulary" in needs else None, self._composer if "composer" in needs else None
            prefix = f"{factor}=" if any(known) else ""
            query = Query(example, example[:0], {prefix + new: 1}, {prefix + old: 1}, self._embed, self._alpha, *known)
            method = choose_method(name, query, self.space)[0]
            plan = method.plan(query, self.space)
            places = best(plan.score(self.space.whole), others, k)
            yield name, method.name, Trial(query, plan, places, relevant[places], matches[places, edit.factor])

    def top(self, trial: Trial) -> Floats:
        return self._pool.vectors[trial.places]
