"""The interface of a fitted composition method."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

from pliant._base.vectors import Floats, Ints
from pliant._compose.design import Design
from pliant._compose.settings import Settings
from pliant._compose.training import Training


@dataclass(frozen=True)
class Model(ABC):
    """A fitted method, which composes an embedding for any combination and scores images against it.

    Every field that a subclass adds must be an array. A saved composer holds exactly the fields, and their names
    are its keys. Everything else is derived from them.
    """

    design: Design
    settings: Settings
    seen: Ints  # (combinations, factors), the combinations that count as seen
    context: Floats  # (d,), the origin of the ideal words

    @classmethod
    @abstractmethod
    def fit(cls, data: Training, settings: Settings) -> Self:
        """Return the method fitted on `data`."""

    @abstractmethod
    def compose(self, codes: Ints) -> Floats:
        """Return the (m, d) float32 embeddings of m combinations."""

    @property
    def limited_to(self) -> Ints | None:
        """The only combinations that the model can score, or None if it can score them all.

        A model is limited if it scores with prompts and has none for some combinations.
        """
        return None

    def scorer(self, codes: Ints) -> tuple[Floats, Floats | None]:
        """Return the weights (m, d) and offsets (m,) that score a unit vector x as weights·x + offsets.

        The offsets are None if there are none. By default, the score is the dot product with the composed embedding.
        """
        return self.compose(codes), None
