"""Running the suite's queries under a search method, for their rankings and their confidence features."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

import pliant
from benchmarks.suite_sets import ABSENT, SuiteQuery, SuiteSet, average_precision, ranking
from pliant._compose.model import Model
from pliant._learn.context import SearchContext
from pliant._learn.vocabulary import Vocabulary
from pliant._search.confidence.features import measure_features
from pliant._search.methods.base import TOP
from pliant._search.methods.registry import METHODS, choose_method
from pliant._search.query import Part
from pliant._store.composer_file import unwrap
from pliant._studies.edits.outcomes import Outcome

MARKS = 5  # of the first hits, which a user marks as good or bad

_FILTERED_RATIO = 10  # one query in this many is also run with a filter
TRAINING_RATIO = 4  # one image in this many trains a composer, and is not searched


@dataclass(frozen=True)
class Result:
    """One query under one method.

    Attributes
    ----------
    outcome
        Its method is the one that ran, which for a word outside the vocabulary is a fallback.
    precision
        The average precision of the whole ranking.
    precision_before_marks
        With marks, that of the ranking without them. The marked images are left out of both.
    """

    query: SuiteQuery
    outcome: Outcome
    precision: float
    precision_before_marks: float | None = None


def run_method(
    source: SuiteSet,
    context: SearchContext,
    name: str,
    *,
    with_marks: bool = False,
    hide_change: bool = False,
    vocabulary: Vocabulary | None = None,
    depth: int | None = None,
) -> Iterator[Result]:
    """Yield the result of each query that a method can run. A set of tags has none for a vocabulary or a composer.

    With `hide_change`, some of the queries run as if a filter had left out every image that has the change.
    With a `depth`, only so many hits are ranked.
    """
    method = METHODS[name]
    if method.knowledge and source.vocabulary is None:
        return
    knowledge = {}
    if Part.VOCABULARY in method.knowledge:
        knowledge["vocabulary"] = vocabulary or source.vocabulary
    if Part.COMPOSER in method.knowledge:
        is_training = np.arange(len(source.vectors)) % TRAINING_RATIO == 0
        knowledge["composer"] = _fit_composer(source.only(is_training))
        source = source.only(~is_training)
        context = source.context()

    queries = source.answerable if with_marks or hide_change else source.queries
    for suite_query in queries[::_FILTERED_RATIO] if hide_change else queries:
        query = replace(source.as_query(suite_query), **knowledge)
        if not query.parts.issuperset(method.needs) or (vocabulary and method.obstacle(query)):
            continue
        chosen = choose_method(name, query, context).method
        scorer = chosen.scorer(query, context)
        hidden = np.flatnonzero(suite_query.changed) if hide_change else ()
        hits = ranking(scorer.score(context.collection), suite_query, hidden, depth)

        before = None
        if with_marks:
            marked = hits[:MARKS]
            is_good = suite_query.relevant[marked]
            before = average_precision(suite_query.relevant[hits[MARKS:]])
            query = replace(source.as_query(suite_query, marked[is_good], marked[~is_good]), **knowledge)
            scorer = chosen.scorer(query, context)
            hits = ranking(scorer.score(context.collection), suite_query, marked)

        top = hits[:TOP]
        image_counts = [source.images_with.get(word, suite_query.changed).sum() for word in suite_query.plus]
        outcome = Outcome(
            method=chosen.name,
            dataset=source.name,
            word=" ".join(suite_query.plus),
            features=measure_features(chosen.features, query, scorer, context, source.vectors[top]),
            images=int(min(image_counts, default=len(source.vectors))),
            changed=bool(suite_query.changed[top].sum() > TOP / 2),
            worked=bool(suite_query.relevant[top].sum() > TOP / 2),
        )
        yield Result(suite_query, outcome, average_precision(suite_query.relevant[hits]), before)


def run_with_absent_words_listed(source: SuiteSet, context: SearchContext) -> Iterator[Result]:
    """Yield the results of the absent queries under a vocabulary that wrongly lists their word in its first factor."""
    if source.vocabulary is None:
        return
    lists = source.vocabulary.to_dict()
    first = source.vocabulary.factors[0]
    for query in sorted((query for query in source.queries if query.kind == ABSENT), key=lambda query: query.plus):
        vocabulary = Vocabulary.of({**lists, first: [*lists[first], *query.plus]})
        yield from run_method(replace(source, queries=[query]), context, "vocabulary", vocabulary=vocabulary)


def _fit_composer(training: SuiteSet) -> Model:
    columns = {factor: [row[factor] for row in training.labels] for factor in training.labels[0]}
    return unwrap(pliant.Composer().fit(training.vectors, columns)).model
