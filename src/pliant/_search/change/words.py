"""Whether tiles show a query's words, and not one of the other things that are seen from above."""

from collections.abc import Mapping

import numpy as np

from pliant._base.vectors import Floats
from pliant._search.concepts.classifier import log_sum_exp
from pliant._search.concepts.word_list import categories
from pliant._search.context import SearchContext
from pliant._search.query import Query

_TEMPLATE = "a satellite photo of {}."
_OVERHEAD_CATEGORIES = ("structure", "land cover")  # of the built-in word list
_SAME_WORD = 0.97  # the cosine from which a listed word is one of the query's, and no rival


class WordDetector:
    """A zero-shot classifier of the query's words against rivals: the listed overhead words, and any vocabulary's."""

    def __init__(self, query: Query, context: SearchContext) -> None:
        rivals = [word for category in categories() if category.name in _OVERHEAD_CATEGORIES for word in category.words]
        if query.vocabulary is not None:
            rivals += [word for words in query.vocabulary.words for word in words]
        own = [query.without_factor(word) for word in (*query.minus, *query.plus)]
        prompts = [word if query.has_templates else _TEMPLATE.format(word) for word in own + rivals]
        own_texts, rival_texts = np.split(query.embed(prompts), [len(own)])
        is_rival = (rival_texts @ own_texts.T).max(axis=1) < _SAME_WORD

        self.texts = np.concatenate([own_texts, rival_texts[is_rival]])
        self._context = context
        self._sides = (_weights(query.minus, 0, len(own)), _weights(query.plus, len(query.minus), len(own)))

    def log_odds(self, vectors: Floats) -> Floats:
        """Return (m, 2) the log-odds that vectors (m, d) show the minus words, and the plus words.

        Several words of a side give their weighted mean, and none gives zero.
        """
        logits = self._context.logit_scale * self.texts @ (vectors - self._context.stats.mean).T
        own, rivals = np.split(logits, [len(self._sides[0])])
        columns = []
        for weights in self._sides:
            others = np.concatenate([own[weights == 0], rivals])
            columns.append(weights @ (own - log_sum_exp(others)) if len(others) else weights @ own)
        return np.column_stack(columns)


def _weights(words: Mapping[str, float], start: int, count: int) -> Floats:
    """Return the weights (count,) of all the query's words for one side, whose own begin at `start` and sum to one."""
    weights = np.zeros(count, np.float32)
    weights[start : start + len(words)] = [weight / sum(words.values()) for weight in words.values()]
    return weights
