"""The method `prompts`: the baseline, in which each combination is its own prompt and nothing is composed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pliant._base.vectors import Floats, Ints, unit_rows
from pliant._compose.model import Model
from pliant._compose.settings import Settings
from pliant._compose.training import Prompts, Training


@dataclass(frozen=True)
class PlainPrompts(Model):
    """Zero-shot classification by the cosine with each combination's prompt."""

    prompt_codes: Ints  # (prompts, factors)
    prompt_vectors: Floats  # (prompts, d)

    @classmethod
    def fit(cls, data: Training, settings: Settings) -> Self:
        """Keep the prompts. If there are none, the vectors are taken as prompts and averaged by combination."""
        prompts = data.prompts
        if prompts is None:
            prompts = Prompts(data.observed, unit_rows(data.combination_means()))
        origin = np.zeros(data.vectors.shape[1])
        return cls(data.design, settings, data.seen, origin, prompts.codes, prompts.vectors.astype(np.float32))

    @property
    def limited_to(self) -> Ints | None:
        if 0 < len(self.prompt_codes) < self.design.size:
            return self.prompt_codes
        return None

    def compose(self, codes: Ints) -> Floats:
        return Prompts(self.prompt_codes, self.prompt_vectors).vectors_for(codes, self.design)
