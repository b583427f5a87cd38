"""What every fitted composition method offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

from pliant._base.vectors import Floats, Ints
from pliant._compose.design import Design
from pliant._compose.settings import Settings
from pliant._compose.training import Training


@dataclass(frozen=True)
class Model(ABC):
    """A subclass's fields are all arrays. They are what a saved composer holds; the rest is derived."""

    design: Design
    settings: Settings
    seen: Ints  # the combinations that count as seen
    context: Floats  # (d,), the origin of the ideal words

    @classmethod
    @abstractmethod
    def fit(cls, data: Training, settings: Settings) -> Self: ...

    @abstractmethod
    def compose(self, codes: Ints) -> Floats:
        """The float32 embedding of each combination."""

    def scorer(self, codes: Ints) -> tuple[Floats, Floats | None]:
        """Weights (m, d) and offsets (m,) that score a unit vector x as x·weights + offset."""
        return self.compose(codes), None
