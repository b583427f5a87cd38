"""What every composition method has: its settings, its training data, and the interface of its fitted model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Self

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats, Ints
from pliant._compose.design import Design, group_indices, row_indices, unique_rows, weighted_sums_by_key


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Validated settings. `Composer` documents them in full, and a saved composer stores them by these names."""

    method: str = "joint"

    # For the probabilistic methods pe, plde and pde. The defaults are the paper's (appendix A.1).
    shrinkage: float = 0.15  # α
    prior_precision: float = 0.15  # λ
    epsilon: float = 1e-6  # ε; also the least variance that `joint` adds to its covariance
    covariance: str = "full"
    eta: str | float = "auto"  # η
    scale: str | float = "count"  # s
    samples: str = "combination"

    # For the equal-weight methods too.
    temperature: str | float | None = None
    normalize: bool = True

    # For `joint`.
    ridge: float = 2.0
    prompt_weight: str | float = "auto"

    def __post_init__(self) -> None:
        self._validate("shrinkage", bounds=(0, 1))
        self._validate("prior_precision", bounds=(0, 1e12))
        self._validate("epsilon", bounds=(1e-10, 1e6))
        self._validate("covariance", choices=("full", "diagonal"))
        self._validate("eta", choices=("auto", "no-root"), bounds=(0, 1))
        self._validate("scale", choices=("count", "all", "median"), bounds=(1e-6, 1e6))
        self._validate("samples", choices=("combination", "image"))
        self._validate("temperature", choices=(None, "search"), bounds=(1e-6, 1e6))
        self._validate("normalize", choices=(True, False))
        self._validate("ridge", bounds=(1e-6, 1e12))
        self._validate("prompt_weight", choices=("auto",), bounds=(0, 1e6))

    def _validate(self, name: str, choices: tuple[object, ...] = (), bounds: tuple[float, float] | None = None) -> None:
        """Require a field to be one of `choices` or a number within `bounds`.

        The field is then set to the equal plain Python value, so that a NumPy scalar can be saved as JSON.
        """
        value = getattr(self, name)
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        if bounds is not None and is_number and bounds[0] <= value <= bounds[1]:
            object.__setattr__(self, name, float(value))
        elif value in choices:
            object.__setattr__(self, name, choices[choices.index(value)])
        else:
            allowed = [repr(choice) for choice in choices]
            if bounds is not None:
                allowed.append(f"a number from {bounds[0]:g} to {bounds[1]:g}")
            raise PliantError(f"{name} must be {' or '.join(allowed)}, not {value!r}.")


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
