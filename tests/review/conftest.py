import numpy as np
import pytest
from helpers import unit

import pliant

COLOURS = ["red", "green", "blue"]
SHAPES = ["star", "heart", "moon", "ring"]


class World:
    """Imported vectors that are the sum of a colour, a shape and noise, with no text model and no stored labels."""

    def __init__(self, path, count=600, noise=0.25):
        rng = np.random.default_rng(0)
        self._rng = rng
        self._noise = noise
        self._words = {word: rng.normal(size=24) / 24**0.5 for word in COLOURS + SHAPES}
        self.vocabulary = {"colour": COLOURS, "shape": SHAPES}
        self.collection = pliant.Collection.create(path, "external:toy")
        self.truth = {}
        self.add(count)

    def add(self, count):
        rng = self._rng
        labels = [{"colour": str(rng.choice(COLOURS)), "shape": str(rng.choice(SHAPES))} for _ in range(count)]
        sums = np.array([self._words[one["colour"]] + self._words[one["shape"]] for one in labels])
        ids = [str(len(self.truth) + number) for number in range(count)]
        self.collection.add_vectors(unit(sums + self._noise * rng.normal(size=sums.shape)), ids)
        self.truth |= dict(zip(ids, labels, strict=True))
        return ids

    @property
    def is_star(self):
        return {key: labels["shape"] == "star" for key, labels in self.truth.items()}

    def stars(self, name="stars", **filters):
        return self.collection.review(name, like=self._words["star"], **filters)

    def labelling(self, name="all"):
        return self.collection.review(name, vocabulary=self.vocabulary)


@pytest.fixture
def world(tmp_path):
    return World(tmp_path / "world.pliant")


@pytest.fixture
def make_world(tmp_path):
    return lambda **options: World(tmp_path / "other-world.pliant", **options)
