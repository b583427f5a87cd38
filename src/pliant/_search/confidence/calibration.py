"""A calibration: the logistic regressions that turn a search's features into a confidence."""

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
from pliant._encoders.registry import DEFAULT_MODEL, FITTED_MODELS, same_model
from pliant._search.methods.base import Feature
from pliant._store.migrations import CALIBRATION

SHIPPED = {model: files("pliant._search.confidence") / f"{model}.json" for model in FITTED_MODELS}

_KIND = "pliant calibration"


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


class Chances(NamedTuple):
    """Four probabilities, each given those before it.

    Attributes
    ----------
    presence, plenty
        That the plus words are in the collection at all; and in enough images to fill most of the top ten.
    change, keep
        That most of the top ten have what the words ask; and that they keep the example's other factors too.
    """

    presence: float
    plenty: float
    change: float
    keep: float

    @property
    def confidence(self) -> float:
        return self.presence * self.plenty * self.change


@dataclass(frozen=True)
class Calibration:
    """The regressions for the embedding model that `card` describes.

    Attributes
    ----------
    methods
        Those of some methods, by name.
    presence, plenty
        Those of a word, for all methods. Without one, the shipped one is used.
    """

    card: ModelCard
    methods: dict[str, MethodCalibration]
    presence: Regression | None
    plenty: Regression | None

    @property
    def presence_or_shipped(self) -> Regression:
        presence = self.presence or shipped_calibration(self.card).presence
        assert presence is not None
        return presence

    @property
    def plenty_or_shipped(self) -> Regression:
        plenty = self.plenty or shipped_calibration(self.card).plenty
        assert plenty is not None
        return plenty

    def chances(self, method: str, features: Mapping[str, float]) -> Chances:
        """Return the chances of a search.

        Presence and plenty count as certain if there is no plus word, or if the chance of the change covers them.
        Keeping is certain if there is no example.
        """
        change, keep = self.methods[method]
        asks_presence = Feature.PRESENCE_LIFT in features and Feature.PRESENCE_LIFT not in change.coefficients
        return Chances(
            presence=self.presence_or_shipped.probability(features) if asks_presence else 1,
            plenty=self.plenty_or_shipped.probability(features) if asks_presence else 1,
            change=change.probability(features),
            keep=keep.probability(features) if Feature.EXAMPLE_SIMILARITY in features else 1,
        )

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
            presence, plenty = (content[name] and _read_regression(content[name]) for name in ("presence", "plenty"))
            return cls(ModelCard.from_dict(content["model"]), methods, presence, plenty)
        except PliantError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise PliantError(f"{name} is not a calibration. Make one with 'pliant study confidence'.") from error

    def to_bytes(self) -> bytes:
        content = {
            "kind": _KIND,
            "format": CALIBRATION.current,
            "presence": None if self.presence is None else _regression_content(self.presence),
            "plenty": None if self.plenty is None else _regression_content(self.plenty),
            "methods": {name: [_regression_content(one) for one in pair] for name, pair in self.methods.items()},
            "model": self.card.to_dict(),
        }
        return json.dumps(content).encode()


def calibration_for(method: str, remembered: Calibration | None, card: ModelCard) -> Calibration | None:
    """Return the collection's own calibration if it covers a method, or else the shipped one if that does."""
    if remembered is not None and method in remembered.methods:
        return remembered
    shipped = shipped_calibration(card)
    return shipped if method in shipped.methods else None


def shipped_calibration(card: ModelCard) -> Calibration:
    """Return the calibration that ships for a model. A model that has none borrows the default model's."""
    own = (one for one in map(_load_shipped, FITTED_MODELS) if same_model(one.card, card))
    return next(own, None) or _load_shipped(DEFAULT_MODEL)


@cache
def _load_shipped(model: str) -> Calibration:
    return Calibration.from_bytes(SHIPPED[model].read_bytes(), "that ships with Pliant")


def _regression_content(regression: Regression) -> dict[str, Any]:
    return {"intercept": regression.intercept, "coefficients": regression.coefficients}


def _read_regression(content: dict[str, Any]) -> Regression:
    coefficients = {
        name: Coefficient(_finite(mean), _finite(weight)) for name, (mean, weight) in content["coefficients"].items()
    }
    return Regression(_finite(content["intercept"]), coefficients)


def _finite(value: float) -> float:
    if not math.isfinite(value):
        raise ValueError(value)
    return float(value)
