"""The arguments of a search, as the user gave them. `Collection.search` documents each."""

import math
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from pliant._base.errors import PliantError
from pliant._search.filters import Filters
from pliant._search.methods.registry import AUTO
from pliant._search.query import ALPHA
from pliant._search.terms import Templates, Words
from pliant._search.tile_nms import MAX_OVERLAP

if TYPE_CHECKING:
    from pliant._store.composer_file import FittedComposer

DEFAULT_K = 10
MAX_DISTINCT_HITS = 5_000  # each is compared with all the better ones


@dataclass(frozen=True, kw_only=True)
class Request:
    text: Words = None
    like: Any = None
    unlike: Any = None
    at: Any = None
    plus: Words = None
    minus: Words = None
    templates: Templates = None
    alpha: float = ALPHA
    method: str = AUTO
    vocabulary: Any = None
    composer: "FittedComposer | None" = None
    filters: Filters = field(default_factory=Filters)
    k: int | None = None
    min_score: float | None = None
    max_overlap: float = MAX_OVERLAP
    exact: bool = False
    distinct: bool = False

    def __post_init__(self) -> None:
        if self.k is not None and (not isinstance(self.k, Integral) or self.k < 1):
            raise PliantError(f"k must be a whole number from 1 up, not {self.k!r}.")
        if self.min_score is not None and (not isinstance(self.min_score, Real) or math.isnan(self.min_score)):
            raise PliantError(f"The minimum score must be a number, not {self.min_score!r}.")
        if not isinstance(self.max_overlap, Real) or not 0 <= self.max_overlap <= 1:
            raise PliantError(f"The maximum overlap must be a share from 0 to 1, not {self.max_overlap!r}.")
        if self.distinct and (self.max_hits is None or self.max_hits > MAX_DISTINCT_HITS):
            raise PliantError(f"A search that passes over copies needs a k of at most {MAX_DISTINCT_HITS:,}.")

    @property
    def max_hits(self) -> int | None:
        """`k` if it is given. Otherwise there is no limit with a `min_score`, and a limit of ten without."""
        if self.k is None and self.min_score is None:
            return DEFAULT_K
        return self.k
