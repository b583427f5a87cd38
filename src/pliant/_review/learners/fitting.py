"""Fitting a review's learner, with what takes long and does not depend on the answers kept between calls."""

from collections.abc import Hashable

from pliant._base.cache import SharedCache
from pliant._review.asking import as_request
from pliant._review.learners.base import Learner
from pliant._review.learners.factors import FactorLearner, FactorPrior
from pliant._review.learners.yes_or_no import Prior, YesOrNoLearner
from pliant._review.state import ReviewState
from pliant._search.context import SearchContext
from pliant._search.searcher import Searcher
from pliant._store.reviews import composer_of
from pliant._store.vector_cache import digest

_CACHED_QUERIES = 2
_CACHED_FACTORS = 16


class Fitter:
    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher
        self._query_priors = SharedCache[Hashable, Prior](_CACHED_QUERIES)

    def fit(self, state: ReviewState) -> Learner:
        if state.question.is_yes_or_no:
            return YesOrNoLearner(state, self._query_prior(state))
        context = state.view.context
        return FactorLearner(state, [factor_prior(words[:-1], context) for words in state.question.choices.words])

    def _query_prior(self, state: ReviewState) -> Prior:
        reader, cache, _ = state.view

        def score() -> Prior:
            request = as_request(state.question, composer_of(reader, state.id))
            return Prior.of(self._searcher.score_all(state.view, request), state.in_scope)

        knowledge = self._searcher.knowledge.version(reader)
        return self._query_priors.get_or_make((state.id, cache, knowledge, digest(state.in_scope)), score)


def factor_prior(words: tuple[str, ...], context: SearchContext) -> FactorPrior:
    """Return the prior of a factor's words, which is kept for as long as the collection's sample is."""
    return context.stats.fitted(_factor_cache).get_or_make(words, lambda: FactorPrior.of(words, context))


def _factor_cache(_: object) -> SharedCache[tuple[str, ...], FactorPrior]:
    return SharedCache(_CACHED_FACTORS)
