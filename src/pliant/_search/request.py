"""The arguments of `Collection.search`, which documents them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pliant._search.filters import Paths, Where
from pliant._search.query import Words

if TYPE_CHECKING:
    from pliant._store.composer_file import Saved


@dataclass(frozen=True, kw_only=True)
class Request:
    like: Any
    unlike: Any
    at: Any
    plus: Words
    minus: Words
    k: int | None
    method: str
    vocabulary: Any
    composer: "Saved | None"
    alpha: float
    templates: str | Iterable[str] | None
    where: Where
    path: Paths
    within: Any
    dates: Any
    min_score: float | None
    max_overlap: float
    exact: bool
