"""Chooses the settings and fits the term weights of the method `lexicon`, leaving out one set of the suite at a time.

It prints each set's mAP under what was chosen without that set, and then the choice from all six.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from benchmarks.common import show
from benchmarks.suite_sets import (
    KINDS,
    RARE,
    RARE_EDIT,
    SuiteSet,
    average_precision,
    leave_one_out,
    ranking,
    read_suite,
)
from benchmarks.term_weights import Case, fit_weights, mean_precision
from pliant._base.vectors import Floats
from pliant._encoders.encoder import Encoder
from pliant._encoders.registry import DEFAULT_MODEL
from pliant._learn.lexicon import LexiconParameters
from pliant._search.methods.lexicon import LexiconMethod

IMPORTANCE = dict.fromkeys(KINDS, 1.0) | {RARE: 2.5, RARE_EDIT: 0.3}
SHIPPED = asdict(LexiconMethod.weights)
RARE_WORDS = 14  # of each set

_DEFAULTS = LexiconParameters()
_WITHOUT_PRIOR = replace(_DEFAULTS.discovery.self_training, prior_weight=0)
# Each differs from the shipped settings in one way.
SETTINGS = {
    "as shipped": _DEFAULTS,
    "misfit_penalty 0.15": replace(_DEFAULTS, discovery=replace(_DEFAULTS.discovery, misfit_penalty=0.15)),
    "prior_weight 0": replace(_DEFAULTS, discovery=replace(_DEFAULTS.discovery, self_training=_WITHOUT_PRIOR)),
    "information_bonus 0": replace(_DEFAULTS, information_bonus=0),
    "synonym_cosine 0.75": replace(_DEFAULTS, synonym_cosine=0.75),
    "feedback_rounds 0": replace(_DEFAULTS, feedback_rounds=0),
    "diffusion 0.5": replace(_DEFAULTS, diffusion=0.5),
    "similarity_dimensions 20": replace(_DEFAULTS, similarity_dimensions=20),
}

_PENALTY = 2e-4


def cases_of(source: SuiteSet, settings: LexiconParameters, *, without_own_words: bool = False) -> list[Case]:
    context = source.context(without_own_words=without_own_words)
    context.lexicon_parameters = settings
    cases = []
    for query in source.answerable:
        scorer = LexiconMethod().scorer(source.as_query(query), context)
        terms = scorer.change_terms(context.collection)
        if query.example is not None:
            terms |= scorer.keep_terms(context.collection)
        cases.append(Case.of(source.name, query.kind, query, terms, SHIPPED))
    return cases


def rare_by_text(source: SuiteSet) -> float:
    """Return the mAP of the rare words' bare cosines, which is the plain way to search for them."""
    precisions = []
    for thinned in source.with_rare_words(RARE_WORDS):
        query = thinned.queries[0]
        cosines = thinned.vectors @ source.encoder.embed_texts(query.plus)[0]
        precisions.append(average_precision(query.relevant[ranking(cosines, query)]))
    return 100 * float(np.mean(precisions))


def main() -> None:
    encoder = Encoder.for_model(DEFAULT_MODEL)
    encoder.load()
    sets = read_suite(encoder)
    common = {name: {one.name: cases_of(one, settings) for one in sets} for name, settings in SETTINGS.items()}
    # Each rare word needs a lexicon of its own, so those are fitted under the shipped settings only.
    rare = {
        one.name: [case for thinned in one.with_rare_words(RARE_WORDS) for case in cases_of(thinned, _DEFAULTS)]
        for one in sets
    }

    def fit(settings: str, training: Sequence[SuiteSet]) -> Floats:
        cases = [case for one in training for case in (*common[settings][one.name], *rare[one.name])]
        return fit_weights(cases, IMPORTANCE, SHIPPED, _PENALTY)

    def choose(training: Sequence[SuiteSet]) -> tuple[str, Floats]:
        """Return the best settings under the shipped settings' weights, and the weights fitted again for them."""
        weights = fit("as shipped", training)
        best = max(
            common, key=lambda name: sum(mean_precision(common[name][one.name], weights, KINDS) for one in training)
        )
        return best, weights if best == "as shipped" else fit(best, training)

    rows = []
    figures = []
    for left_out, others in leave_one_out(sets):
        settings, weights = choose(others)
        stripped = cases_of(left_out, SETTINGS[settings], without_own_words=True)
        own = [mean_precision(cases, weights, KINDS) for cases in (common[settings][left_out.name], stripped)]
        own += [mean_precision(rare[left_out.name], weights, [kind]) for kind in (RARE, RARE_EDIT)]
        figures.append([*own, rare_by_text(left_out)])
        rows.append([left_out.name, settings, *(f"{figure:.1f}" for figure in figures[-1])])
    rows.append(["Mean", "", *(f"{figure:.1f}" for figure in np.mean(figures, axis=0))])
    header = ["Set", "Settings", "mAP", "Without the set's words in the list", "A rare word", "Added to an example"]
    header.append("A rare word by `text`")
    show("mAP of lexicon, each set left out", header, rows)

    settings, weights = choose(sets)
    rows = [[name, f"{weight:.2f}"] for name, weight in zip(SHIPPED, weights, strict=True)]
    show(f"From all sets: the settings {settings}", ["Term", "Weight"], rows)


if __name__ == "__main__":
    main()
