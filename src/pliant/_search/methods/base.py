"""What a search method declares. To add one, subclass `Method` in a new file, and list it in `registry`."""

from abc import ABC, abstractmethod
from typing import ClassVar

from pliant._search.context import SearchContext
from pliant._search.feature_sets import WORD_FEATURES, FeatureSet
from pliant._search.query import KNOWLEDGE, Part, Query
from pliant._search.scorer import Scorer


class Method(ABC):
    """A way to rank images. The library, the command line, the page and the studies all read these declarations.

    Attributes
    ----------
    name
        What users call it. Calibrations are stored under this name.
    purpose
        What it does, in a few plain words for a menu.
    needs
        The parts that a query must have.
    ignores
        The parts that do not change the ranking. The user is told if the query has one.
    needs_text_model
        Whether it embeds the query's words.
    priority
        For a query with words, ``auto`` takes the usable method with the highest priority. None means never.
    features
        What its confidence is predicted from.
    advice
        What to try when ``auto`` would choose it, its confidence is low, and no more specific advice applies.
    advice_for_weak_edit
        What to try when its hits are still much like the example, if there is anything particular.
    """

    name: ClassVar[str]
    purpose: ClassVar[str] = ""
    needs: ClassVar[tuple[Part, ...]] = ()
    ignores: ClassVar[tuple[Part, ...]] = ()
    needs_text_model: ClassVar[bool] = True
    priority: ClassVar[int | None] = None
    features: ClassVar[FeatureSet] = WORD_FEATURES
    advice: ClassVar[str] = "Give a vocabulary of what this collection shows, or index more images."
    advice_for_weak_edit: ClassVar[str | None] = "Raise the strength (alpha)."

    @abstractmethod
    def scorer(self, query: Query, context: SearchContext) -> Scorer:
        """Return the scorer for a query that has all that the method `needs`."""

    def obstacle(self, query: Query) -> str | None:
        """Return why the method cannot express this query, if it cannot. The next best method then runs."""
        return None

    def suits(self, context: SearchContext) -> bool:
        """Whether ``auto`` may choose the method for this collection."""
        return True

    @property
    def knowledge(self) -> frozenset[Part]:
        """Which of a vocabulary and a composer it needs."""
        return KNOWLEDGE.intersection(self.needs)
