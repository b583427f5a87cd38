"""For each method, two logistic regressions on an edit's signs: that it changed, and if so that it kept the rest."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from pliant._base.errors import PliantError
from pliant._base.model import ModelCard

FORMAT = 1
SHIPPED = files("pliant._search.confidence") / "calibration.json"

_KIND = "pliant calibration"


@dataclass(frozen=True)
class Regression:
    intercept: float
    signs: dict[str, tuple[float, float]]  # the mean and the weight of each; a sign that is missing counts as its mean

    def __call__(self, signs: Mapping[str, float]) -> float:
        total = self.intercept + sum(w * (signs.get(name, mean) - mean) for name, (mean, w) in self.signs.items())
        return (1 + math.tanh(total / 2)) / 2


@dataclass(frozen=True)
class Calibration:
    card: ModelCard
    methods: dict[str, tuple[Regression, Regression]]

    def chances(self, method: str, signs: Mapping[str, float]) -> tuple[float, float]:
        changed, kept = self.methods[method]
        return changed(signs), kept(signs)

    def to_bytes(self) -> bytes:
        methods = {name: [*map(asdict, pair)] for name, pair in self.methods.items()}
        return json.dumps({"kind": _KIND, "format": FORMAT, "methods": methods, "model": self.card.to_dict()}).encode()

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> "Calibration":
        try:
            about = json.loads(data)
            if about["kind"] != _KIND:
                raise KeyError("kind")
            if about["format"] > FORMAT:
                raise PliantError(f"The calibration {name} has format {about['format']}, too new. Upgrade Pliant.")
            methods = {method: (_regression(a), _regression(b)) for method, (a, b) in about["methods"].items()}
            return cls(ModelCard.from_dict(about["model"]), methods)
        except PliantError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise PliantError(f"{name} is not a calibration. Make one with 'pliant study confidence'.") from error


def for_method(method: str, own: Calibration | None) -> Calibration:
    return own if own and method in own.methods else _shipped()


@cache
def _shipped() -> Calibration:
    """The default model's."""
    return Calibration.from_bytes(SHIPPED.read_bytes(), "that ships with Pliant")


def _regression(fields: dict[str, Any]) -> Regression:
    signs = {name: (_finite(mean), _finite(weight)) for name, (mean, weight) in fields["signs"].items()}
    return Regression(_finite(fields["intercept"]), signs)


def _finite(value: float) -> float:
    if not math.isfinite(value):
        raise ValueError(value)
    return float(value)
