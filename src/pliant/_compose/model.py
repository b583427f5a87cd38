"""What every fitted composition method offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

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

    @property
    def limited_to(self) -> Ints | None:
        """The only combinations that it can score, if it scores with prompts and lacks some."""
        codes = getattr(self, "prompt_codes", ())
        return np.asarray(codes) if 0 < len(codes) < self.design.size else None

    def scorer(self, codes: Ints) -> tuple[Floats, Floats | None]:
        """Weights (m, d) and offsets (m,) that score a unit vector x as x·weights + offset."""
        return self.compose(codes), None
