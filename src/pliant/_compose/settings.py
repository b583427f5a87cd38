"""The settings of a composition method, checked once. `Composer` documents them."""

import math
from dataclasses import dataclass
from numbers import Real

from pliant._base.errors import PliantError


@dataclass(frozen=True, kw_only=True)
class Settings:
    method: str = "joint"
    shrinkage: float = 0.15
    prior_precision: float = 0.15
    epsilon: float = 1e-6
    covariance: str = "full"
    eta: str | float = "auto"
    scale: str | float = "count"
    samples: str = "combination"
    temperature: str | float | None = None
    normalize: bool = True
    ridge: float = 2.0
    prompt_weight: str | float = "auto"

    def __post_init__(self) -> None:
        self._require("shrinkage", numbers=(0, 1))
        self._require("prior_precision", numbers=(0, 1e12))
        self._require("epsilon", numbers=(1e-10, 1e6))
        self._require("covariance", "full", "diagonal")
        self._require("eta", "auto", "no-root", numbers=(0, 1))
        self._require("scale", "count", "all", "median", numbers=(1e-6, 1e6))
        self._require("samples", "combination", "image")
        self._require("temperature", None, "search", numbers=(1e-6, 1e6))
        self._require("normalize", True, False)
        self._require("ridge", numbers=(1e-6, 1e12))
        self._require("prompt_weight", "auto", numbers=(0, 1e6))

    def _require(self, name: str, *choices: object, numbers: tuple[float, float] | None = None) -> None:
        value = getattr(self, name)
        number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
        if numbers and numbers[0] <= number <= numbers[1]:
            object.__setattr__(self, name, number)
        elif value in choices:
            object.__setattr__(self, name, choices[choices.index(value)])
        else:
            valid = [*map(repr, choices), *([f"a number from {numbers[0]:g} to {numbers[1]:g}"] if numbers else [])]
            raise PliantError(f"{name} must be {' or '.join(valid)}, not {value!r}.")
