"""What a review needs of its model, and the predictions that follow from it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._review.state import Classes, Mask, ReviewState
from pliant._search.concepts.zero_shot import UNKNOWN

_BLOCK_SIZE = 2_048  # images that are classified at once


class Learner(ABC):
    """A model fitted to one state of a review. The same answers always give the same model."""

    def __init__(self, state: ReviewState) -> None:
        self.state = state

    @abstractmethod
    def probabilities(self, indices: Ints, vectors: Floats) -> list[Floats]:
        """Return, for each factor, the probabilities (classes, m) of m images, whose vectors are (m, d)."""

    @abstractmethod
    def uncertainty(self, indices: Ints, vectors: Floats) -> Floats:
        """Return how unsure the model is of each of m images, from 0 to 1."""

    def promising(self, askable: Mask, count: int) -> Ints:
        """Return up to `count` of the `askable` images (n,) that a small random sample might lack."""
        indices = np.flatnonzero(askable)
        rng = np.random.default_rng(len(self.state.labels.indices))
        return rng.choice(indices, min(count, len(indices)), replace=False)


@dataclass(frozen=True)
class Predictions:
    """A review's result for m images and f factors.

    Attributes
    ----------
    indices
        (m,) The images.
    blind
        (f, m) Their classes as they would be without the answers to the audit, which is what the audit tests.
    blind_chances
        (f, m) The probability that each of those is right.
    answered
        (f, m) The classes that a person has given, or `UNKNOWN`.
    is_labelled
        (f, m) Whether a class in `blind` is an answer or a label, and not the model's guess.
    """

    indices: Ints
    blind: Classes
    blind_chances: Floats
    answered: Classes
    is_labelled: Mask

    @classmethod
    def of(cls, learner: Learner, indices: Ints) -> "Predictions":
        state = learner.state
        blind = state.taught[:, indices]
        is_labelled = blind != UNKNOWN
        chances = np.empty(blind.shape, np.float32)
        for start in range(0, len(indices), _BLOCK_SIZE):
            block = slice(start, start + _BLOCK_SIZE)
            vectors = state.view.cache.rows(indices[block])
            for factor, table in enumerate(learner.probabilities(indices[block], vectors)):
                classes = np.where(is_labelled[factor, block], blind[factor, block], table.argmax(axis=0))
                blind[factor, block] = classes
                chances[factor, block] = table[classes, np.arange(len(classes))]

        answered = state.answered[:, indices]
        chances[(answered != UNKNOWN) & ~state.held_out[:, indices]] = 1
        return cls(indices, blind, chances, answered, is_labelled)

    @property
    def classes(self) -> Classes:
        """(f, m) The final classes, in which every answer overrules the model."""
        return np.where(self.answered == UNKNOWN, self.blind, self.answered)

    @property
    def chances(self) -> Floats:
        """(f, m) The probability that each of the final classes is right."""
        return np.where(self.answered == UNKNOWN, self.blind_chances, 1)
