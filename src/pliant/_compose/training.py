"""The data that a method is fitted on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats, Ints
from pliant._compose.design import Design, group_indices, row_indices, unique_rows, weighted_sums_by_key


@dataclass(frozen=True)
class Prompts:
    """A unit text vector for each of some combinations."""

    codes: Ints  # (prompts, factors)
    vectors: Floats  # (prompts, d)

    def vectors_for(self, codes: Ints, design: Design) -> Floats:
        """Return the vector of each combination in `codes`. `design` names a missing one in the error."""
        indices = row_indices(self.codes, codes)
        missing = indices < 0
        if missing.any():
            (combination,) = design.decode(codes[missing][:1])
            raise PliantError(f"There is no prompt for {combination!r}. Give one for each combination in use.")
        return self.vectors[indices]


@dataclass(frozen=True)
class Training:
    """Labelled vectors, and optionally prompts. What no setting changes is computed once and shared between fits."""

    design: Design
    vectors: Floats  # (n, d), of unit length
    codes: Ints  # (n, factors)
    prompts: Prompts | None = None
    image_combinations: Ints | None = None  # where `vectors` are of text, the combinations with training images

    def as_text(self) -> "Training":
        """Return the data of the text modality, in which the prompts replace the images."""
        assert self.prompts is not None
        return Training(self.design, self.prompts.vectors, self.prompts.codes, image_combinations=self.observed)

    @property
    def seen(self) -> Ints:
        """The combinations that count as seen: those with training images, even in the text modality."""
        return self.observed if self.image_combinations is None else self.image_combinations

    @property
    def observed(self) -> Ints:
        """The distinct combinations of `vectors`, sorted."""
        return self._distinct[0]

    @property
    def combination_indices(self) -> Ints:
        """For each vector, the index of its combination in `observed`."""
        return self._distinct[1]

    @cached_property
    def counts(self) -> Ints:
        """The number of vectors of each observed combination."""
        return np.bincount(self.combination_indices)

    def shares(self, temperature: float | None) -> Floats:
        """Return each vector's weight within its combination, where the weights add up to one.

        With no temperature they are equal. Otherwise they are the softmax of the vectors' cosines with the
        combination's prompt, divided by the temperature (eq. 17).
        """
        if temperature is None:
            return 1 / self.counts[self.combination_indices]
        weights = np.exp(self._shifted_prompt_cosines / temperature)
        totals = np.bincount(self.combination_indices, weights)
        return weights / totals[self.combination_indices]

    def combination_means(self) -> Floats:
        """Return the (observed, d) mean vector of each combination, in float64."""
        return weighted_sums_by_key(self.combination_indices, len(self.observed), self.shares(None), self.vectors)

    @cached_property
    def _distinct(self) -> tuple[Ints, Ints]:
        return unique_rows(self.codes)

    @cached_property
    def _shifted_prompt_cosines(self) -> Floats:
        """Each vector's cosine with its prompt, less the highest in its combination so that exp cannot overflow."""
        if self.prompts is None:
            raise PliantError("A temperature weights images by their prompts. Give prompts, or no temperature.")
        prompts = self.prompts.vectors_for(self.observed, self.design)
        shifted = np.empty(len(self.vectors))
        for combination, rows in group_indices(self.combination_indices):
            cosines = self.vectors[rows] @ prompts[combination].astype(np.float64)
            shifted[rows] = cosines - cosines.max()
        return shifted
