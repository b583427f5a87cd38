"""What a method is fitted on, with the parts that no setting changes worked out once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats, Ints
from pliant._compose.design import Design, distinct, groups, places_in


@dataclass(frozen=True)
class Prompts:
    """A unit text vector for each of some combinations."""

    codes: Ints
    vectors: Floats

    def of(self, codes: Ints, design: Design) -> Floats:
        places = places_in(self.codes, codes)
        if (places < 0).any():
            missing = design.decode(codes[places < 0][:1])[0]
            raise PliantError(f"There is no prompt for {missing!r}. Give one for each combination in use.")
        return self.vectors[places]


@dataclass(frozen=True)
class Training:
    design: Design
    vectors: Floats  # (n, d), unit
    codes: Ints  # (n, factors)
    prompts: Prompts | None = None
    pictured: Ints | None = None  # the combinations that have training images, where `vectors` are of text

    def as_text(self) -> "Training":
        """The text modality: the prompts in place of the images."""
        assert self.prompts is not None
        return Training(self.design, self.prompts.vectors, self.prompts.codes, pictured=self.observed)

    @property
    def seen(self) -> Ints:
        """The combinations that count as seen."""
        return self.observed if self.pictured is None else self.pictured

    @property
    def observed(self) -> Ints:
        """The distinct combinations."""
        return self._distinct[0]

    @property
    def group(self) -> Ints:
        """Each vector's place in `observed`."""
        return self._distinct[1]

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.group)

    def shares(self, temperature: float | None) -> Floats:
        """Each vector's share of its combination: equal, or the softmax of eq. 17."""
        if temperature is None:
            return 1 / self.counts[self.group]
        odds = np.exp(self._prompt_shortfall / temperature)
        return odds / np.bincount(self.group, odds)[self.group]

    @cached_property
    def _distinct(self) -> tuple[Ints, Ints]:
        return distinct(self.codes)

    @cached_property
    def _prompt_shortfall(self) -> Floats:
        """Each vector's cosine with its prompt, less the best in its combination."""
        if self.prompts is None:
            raise PliantError("A temperature weights images by their prompts. Give prompts, or no temperature.")
        prompts, shortfall = self.prompts.of(self.observed, self.design), np.empty(len(self.vectors))
        for place, rows in groups(self.group):
            cosines = self.vectors[rows] @ prompts[place].astype(np.float64)
            shortfall[rows] = cosines - cosines.max()
        return shortfall
