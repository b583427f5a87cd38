"""A calibration: for each method, the two logistic regressions that turn an edit's features into a confidence."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from pliant._base.errors import PliantError, gist
from pliant._base.files import StrPath
from pliant._base.model import ModelCard
from pliant._store.migrations import CALIBRATION

SHIPPED = files("pliant._search.confidence") / "calibration.json"  # the default model's

_KIND = "pliant calibration"
_COEFFICIENTS_KEY = "signs"  # what the file calls a regression's coefficients


class Coefficient(NamedTuple):
    """One feature's mean in the data that was fitted, and its weight."""

    mean: float
    weight: float


@dataclass(frozen=True)
class Regression:
    """p = σ(intercept + Σ weight · (feature − mean)). A feature that is missing counts as its mean."""

    intercept: float
    coefficients: dict[str, Coefficient]

    def probability(self, features: Mapping[str, float]) -> float:
        terms = [weight * (features.get(name, mean) - mean) for name, (mean, weight) in self.coefficients.items()]
        logit = self.intercept + sum(terms)
        return (1 + math.tanh(logit / 2)) / 2  # σ, in a form that cannot overflow


class MethodCalibration(NamedTuple):
    """The chance that most of the top hits have the change; and the chance that, if so, they kept the rest."""

    change: Regression
    keep: Regression

    def confidence(self, features: Mapping[str, float]) -> float:
        return self.change.probability(features) * self.keep.probability(features)


@dataclass(frozen=True)
class Calibration:
    """The regressions of some methods, by name, for the embedding model that `card` describes."""

    card: ModelCard
    methods: dict[str, MethodCalibration]

    @classmethod
    def load(cls, path: StrPath) -> "Calibration":
        try:
            return cls.from_bytes(Path(path).read_bytes(), str(path))
        except OSError as error:
            raise PliantError(f"Cannot read the calibration {path}: {gist(error)}.") from error

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> "Calibration":
        """Read a calibration of any released format. `name` stands for it in errors."""
        try:
            content = json.loads(data)
            if content["kind"] != _KIND:
                raise KeyError("kind")
            CALIBRATION.migrate(content, content["format"], name)
            methods = {
                method: MethodCalibration(_read_regression(change), _read_regression(keep))
                for method, (change, keep) in content["methods"].items()
            }
            return cls(ModelCard.from_dict(content["model"]), methods)
        except PliantError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise PliantError(f"{name} is not a calibration. Make one with 'pliant study confidence'.") from error

    def to_bytes(self) -> bytes:
        methods = {
            name: [{"intercept": one.intercept, _COEFFICIENTS_KEY: one.coefficients} for one in regressions]
            for name, regressions in self.methods.items()
        }
        content = {"kind": _KIND, "format": CALIBRATION.current, "methods": methods, "model": self.card.to_dict()}
        return json.dumps(content).encode()


def calibration_for(method: str, remembered: Calibration | None) -> Calibration | None:
    """Return the collection's own calibration if it covers a method, or else the shipped one if that does."""
    if remembered is not None and method in remembered.methods:
        return remembered
    shipped = _load_shipped()
    return shipped if method in shipped.methods else None


@cache
def _load_shipped() -> Calibration:
    return Calibration.from_bytes(SHIPPED.read_bytes(), "that ships with Pliant")


def _read_regression(content: dict[str, Any]) -> Regression:
    coefficients = {
        name: Coefficient(_finite(mean), _finite(weight)) for name, (mean, weight) in content[_COEFFICIENTS_KEY].items()
    }
    return Regression(_finite(content["intercept"]), coefficients)


def _finite(value: float) -> float:
    if not math.isfinite(value):
        raise ValueError(value)
    return float(value)
