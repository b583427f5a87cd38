"""A researcher's own method: the public class, which sees only arrays, and what runs it among Pliant's methods."""

import copy
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from pliant._base.errors import PliantError, gist
from pliant._base.vectors import Floats
from pliant._learn.context import EmbeddingBatch, SearchContext
from pliant._search.methods.base import Method, Scorer
from pliant._search.query import Query

ENTRY_POINTS = "pliant.methods"

_CACHED_FITS = 4  # for each collection
_log = logging.getLogger("pliant")


class QueryArrays(NamedTuple):
    """A query as a `SearchMethod` gets it. Each array has a unit vector in each row, and may have no rows.

    Attributes
    ----------
    like, unlike
        (examples, d) The examples, and the counter-examples.
    plus, minus
        (words, d) The words to add, and those to take away.
    plus_words, minus_words
        Those words themselves in the same order, each with its weight.
    alpha
        How much the words should count against the example.
    """

    like: Floats
    unlike: Floats
    plus: Floats
    minus: Floats
    plus_words: dict[str, float]
    minus_words: dict[str, float]
    alpha: float


class SearchMethod(ABC):
    """A way to rank images. Subclass it, and give an instance as the `method` of a search or the `methods` of a study.

    Attributes
    ----------
    name : str
        What hits and reports call it. The default is the name of its class, in lower case.
    purpose : str
        What it does, in a few words for the page's menu.
    """

    name: str = ""
    purpose: str = ""

    def fit(self, vectors: Floats, embed_texts: Callable[[Sequence[str]], Floats]) -> None:  # noqa: B027
        """Learn what it needs of a collection's unit vectors (n, d). `embed_texts` gives (m, d) for m texts.

        It is called on a copy of the instance, once for each state of a collection. By default it does nothing.
        """

    @abstractmethod
    def score(self, query: QueryArrays, vectors: Floats) -> Any:
        """Return a score (m,) for each of some unit vectors (m, d). Higher is better.

        They may be the whole collection or only a few, so a score must not depend on the other rows.
        """


class OwnMethod(Method):
    """Runs a `SearchMethod`. Nothing is known of its scores, so it always scores every image."""

    is_always_exact = True

    def __init__(self, own: SearchMethod, name: str | None = None) -> None:
        self._own = own
        self.name = name or own.name or type(own).__name__.lower()
        self.purpose = own.purpose

    def scorer(self, query: Query, context: SearchContext) -> Scorer:
        def fit() -> SearchMethod:
            fitted = copy.copy(self._own)
            fitted.fit(_read_only(context.collection.vectors), context.embed_texts)
            return fitted

        # A setting that changes needs a new fit. A large array's repr leaves out its middle, so ids count too.
        # The instance and its settings are kept with the fit, so that nothing else gets their ids.
        held = (self._own, *vars(self._own).values())
        key = (tuple(map(id, held)), repr(vars(self._own)), len(context.collection))
        _, fitted = context.fitted.get("own method", lambda: (held, fit()), key, _CACHED_FITS)
        return _OwnScorer(self.name, partial(fitted.score, _as_arrays(query, len(context.stats.mean))))


class _OwnScorer(Scorer):
    def __init__(self, name: str, score: Callable[[Floats], Any]) -> None:
        self._name = name
        self._score = score

    def score(self, batch: EmbeddingBatch) -> Floats:
        scores = np.asarray(self._score(_read_only(batch.vectors)), np.float32)
        if scores.shape != (len(batch),):
            raise PliantError(
                f"The method {self._name} gave scores of shape {scores.shape} for {len(batch):,} vectors."
            )
        if np.isnan(scores).any():
            raise PliantError(f"The method {self._name} gave a score of NaN.")
        return scores


def _as_arrays(query: Query, dim: int) -> QueryArrays:
    plus, minus = (
        {query.without_factor(word): weight for word, weight in side.items()} for side in (query.plus, query.minus)
    )
    words = [query.embed(list(side)) if side else np.empty((0, dim)) for side in (plus, minus)]
    like, unlike, added, subtracted = (
        np.array(rows, np.float32).reshape(-1, dim) for rows in (query.like, query.unlike, *words)
    )
    return QueryArrays(like, unlike, added, subtracted, plus, minus, query.alpha)


def _read_only(vectors: Floats) -> Floats:
    view = vectors.view()
    view.flags.writeable = False
    return view


@cache
def installed_methods() -> dict[str, Method]:
    """Return the methods that installed packages offer, by the names of their entry points.

    Each is an instance, or a class that needs no arguments. One that does not load must not stop the others.
    """
    from importlib.metadata import entry_points

    methods: dict[str, Method] = {}
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            loaded = entry.load()
            own = loaded() if isinstance(loaded, type) else loaded
            if not isinstance(own, SearchMethod):
                raise TypeError("it is no pliant.SearchMethod")
        except Exception as error:  # a stranger's code may raise anything
            _log.warning("The installed method %s cannot be loaded: %s.", entry.name, gist(error))
        else:
            methods[entry.name] = OwnMethod(own, entry.name)
    return methods
