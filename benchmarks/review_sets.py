"""The suite's sets as collections without labels, and their true labels as a user who answers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import pliant
from benchmarks.common import data, read_csv
from pliant._base.vectors import Floats, unit

FACTOR_SETS = ("apparel", "leaves", "pacs", "set-cards")
TAG_SETS = ("ucm-tags", "scenes-tags")

_KEPT_SHARE = 0.9  # the learners are deterministic, so a seed chooses which of a set's images there are


@dataclass(frozen=True)
class LabelledSet:
    """Some images' ids, their unit vectors (n, d), and each one's labels by column."""

    ids: list[str]
    vectors: Floats
    labels: list[dict[str, str]]

    @classmethod
    def read(cls, folder: str) -> "LabelledSet":
        rows = read_csv(data(folder) / "labels.csv")
        ids = [row.pop("image") for row in rows]
        return cls(ids, unit(np.load(data(folder) / "vectors.npy").astype(np.float32)), rows)

    @classmethod
    def of_suite(cls, name: str, seed: int) -> "LabelledSet":
        whole = cls.read(f"suite/{name}")
        order = np.random.default_rng(seed).permutation(len(whole.ids))
        return whole.only(order[: int(_KEPT_SHARE * len(order))].tolist())

    def only(self, rows: list[int]) -> "LabelledSet":
        return LabelledSet([self.ids[row] for row in rows], self.vectors[rows], [self.labels[row] for row in rows])

    @property
    def vocabulary(self) -> dict[str, list[str]]:
        return {factor: sorted({row[factor] for row in self.labels}) for factor in self.labels[0]}

    @property
    def tags(self) -> list[str]:
        return sorted({tag for row in self.labels for tag in row["tags"].split("|") if tag})

    def truth(self, tag: str | None = None) -> dict[str, Any]:
        """Return the right answer for each id: its labels, or whether it has a tag."""
        answers = self.labels if tag is None else [tag in row["tags"].split("|") for row in self.labels]
        return dict(zip(self.ids, answers, strict=True))

    def collection(self, path: Path) -> pliant.Collection:
        collection = pliant.Collection.create(path)
        collection.add_vectors(self.vectors, self.ids)
        return collection


def rounds(start: int, stop: int) -> Iterator[int]:
    """Yield how many images are asked about at a time, from one number of answers to another."""
    while start < stop:
        count = min(5 if start < 25 else 10, stop - start)
        yield count
        start += count


def teach(review: pliant.Review, truth: Mapping[str, Any], start: int, stop: int) -> None:
    """Answer what a review asks, until it has gone from `start` answers to `stop`."""
    for count in rounds(start, stop):
        review.answer({key: truth[key] for key in review.next(count)})
