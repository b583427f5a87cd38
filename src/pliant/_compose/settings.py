"""The settings of a composition method, and their validation."""

from dataclasses import dataclass
from numbers import Real

from pliant._base.errors import PliantError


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
