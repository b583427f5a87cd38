"""Fits the term weights of the method `vocabulary`, to whole vocabularies and to parts of them.

It prints each set's mAP under the weights that were fitted without that set, and then the weights from all of them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

import numpy as np

from benchmarks.common import show
from benchmarks.suite_sets import KINDS, SuiteSet, average_precision, leave_one_out, ranking, read_suite
from benchmarks.term_weights import Case, fit_weights, mean_precision
from pliant._base.vectors import Floats
from pliant._encoders.encoder import Encoder
from pliant._encoders.registry import DEFAULT_MODEL
from pliant._learn.vocabulary import Vocabulary
from pliant._search.methods.lexicon import LexiconMethod
from pliant._search.methods.vocabulary import VocabularyMethod, VocabularyScorer

HALF, MOST, ONE_FACTOR = "half", "most", "one factor"
ONLY_FACTOR = "only factor"  # one factor's words, from a user to whom no other factor matters
IMPORTANCE = dict.fromkeys(KINDS, 1.2) | {HALF: 2.0, MOST: 0.5, ONE_FACTOR: 0.7, ONLY_FACTOR: 0.1}
SHIPPED = {
    f"{name}, {end}": weight
    for end, weights in VocabularyMethod.weights._asdict().items()
    for name, weight in asdict(weights).items()
}
HALVES = 12  # that are drawn for each set

_PENALTY = 5e-5


def vocabularies(source: SuiteSet) -> Iterator[tuple[str | None, Vocabulary]]:
    """Yield the whole vocabulary, and then each part of it after the name of its group."""
    whole = source.vocabulary
    rng = np.random.default_rng(1)
    yield None, whole
    yield from ((HALF, source.part_of_vocabulary(0.5, rng)) for _ in range(HALVES))
    yield MOST, source.part_of_vocabulary(0.8, rng)
    yield from ((ONE_FACTOR, Vocabulary.of({name: words})) for name, words in list(whole.to_dict().items())[:2])


def cases_of(source: SuiteSet) -> tuple[list[Case], float]:
    """Return the cases of the queries whose words are given, and the mAP of the halves' queries with no vocabulary."""
    context = source.context()
    method = VocabularyMethod()
    cases = []
    with_none = []
    for group, vocabulary in vocabularies(source):
        for query in source.answerable:
            if not all(map(vocabulary.find, [*query.plus, *query.minus])):
                continue
            asked = replace(source.as_query(query), vocabulary=vocabulary)
            scorer = VocabularyScorer(asked, context, method.parameters, method.weights)
            terms = scorer.change_terms(context.collection)
            if query.example is not None:
                terms |= scorer.keep_terms(context.collection)
            shares = {"complete": 1 - scorer.incompleteness, "partial": scorer.incompleteness}
            terms = {
                f"{name}, {end}": share * values for end, share in shares.items() for name, values in terms.items()
            }
            cases.append(Case.of(source.name, group or query.kind, query, terms, SHIPPED))
            if group == ONE_FACTOR and query.plus:
                cases.append(Case.of(source.name, ONLY_FACTOR, replace(query, relevant=query.changed), terms, SHIPPED))
            if group == HALF:
                scores = LexiconMethod().scorer(asked, context).score(context.collection)
                with_none.append(average_precision(query.relevant[ranking(scores, query)]))
    return cases, 100 * float(np.mean(with_none))


def main() -> None:
    encoder = Encoder.for_model(DEFAULT_MODEL)
    encoder.load()
    sets = [source for source in read_suite(encoder) if source.vocabulary is not None]
    found = {source.name: cases_of(source) for source in sets}

    def fit(training: Sequence[SuiteSet]) -> Floats:
        cases = [case for source in training for case in found[source.name][0]]
        return fit_weights(cases, IMPORTANCE, SHIPPED, _PENALTY)

    figures = {}
    for left_out, others in leave_one_out(sets):
        weights = fit(others)
        cases, with_none = found[left_out.name]
        groups = (KINDS, [MOST], [ONE_FACTOR], [HALF])
        figures[left_out.name] = [*(mean_precision(cases, weights, own) for own in groups), with_none]
    figures["Mean"] = list(np.mean(list(figures.values()), axis=0))
    rows = [[name, *(f"{figure:.1f}" for figure in own)] for name, own in figures.items()]
    header = ["Set", "All words", "Four fifths", "One factor", "Half", "The same queries with no vocabulary"]
    show("mAP of vocabulary, each set left out", header, rows)

    rows = [[name, f"{weight:.2f}"] for name, weight in zip(SHIPPED, fit(sets), strict=True)]
    show("From all sets", ["Term", "Weight"], rows)


if __name__ == "__main__":
    main()
