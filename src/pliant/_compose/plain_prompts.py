"""The baseline: each combination is its own prompt, with no composition."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pliant._base.vectors import Floats, Ints, unit_rows
from pliant._compose.design import sums_by
from pliant._compose.model import Model
from pliant._compose.settings import Settings
from pliant._compose.training import Prompts, Training


@dataclass(frozen=True)
class PlainPrompts(Model):
    prompt_codes: Ints
    prompt_vectors: Floats

    @classmethod
    def fit(cls, data: Training, settings: Settings) -> Self:
        """Takes the prompts if there are any. Otherwise the vectors are the prompts, averaged by combination."""
        prompts = data.prompts or Prompts(
            data.observed, unit_rows(sums_by(data.group, len(data.observed), data.shares(None), data.vectors))
        )
        origin = np.zeros(data.vectors.shape[1])
        return cls(data.design, settings, data.seen, origin, prompts.codes, prompts.vectors.astype(np.float32))

    def compose(self, codes: Ints) -> Floats:
        return Prompts(self.prompt_codes, self.prompt_vectors).of(codes, self.design)
