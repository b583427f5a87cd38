"""A collection by the combinations of two factors, as a composer or a vocabulary reads it."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pliant._base.errors import PliantError, unknown
from pliant._base.vectors import Floats, Ints
from pliant._search.concepts.classifiers import Reading
from pliant._search.context import Space
from pliant._search.ranking import best

if TYPE_CHECKING:
    from pliant._compose.ideal_words import IdealWords
    from pliant._compose.model import Model

MOST_WORDS = 40  # of a factor; the commonest are kept
MOST_READ = 200_000  # images; of a larger collection, an even sample


class Combinations:
    def __init__(self, space: Space, reading: Reading, composer: "Model | None", factors: tuple[str, str]) -> None:
        known = reading.vocabulary.factors
        for factor in factors:
            if factor not in known:
                raise unknown("factor", factor, known)
        if factors[0] == factors[1]:
            raise PliantError("A grid needs two different factors.")
        self.factors, self._composer, self._numbers = factors, composer, [known.index(factor) for factor in factors]
        self._step = -(-len(space.whole) // MOST_READ)
        self._vectors = (
            space.rows(np.arange(0, len(space.whole), self._step)) if self._step > 1 else space.whole.vectors
        )
        table = space.whole.table(reading) if self._step == 1 else reading.probabilities(self._vectors)
        self.words: list[list[str]] = []
        self._chances: list[Floats] = []
        read: list[Ints] = []
        for number in self._numbers:
            chances = table[reading.rows[number]]
            kept = np.sort(np.argsort(-chances.sum(axis=1), kind="stable")[:MOST_WORDS])
            self.words.append([reading.vocabulary.words[number][word] for word in kept])
            self._chances.append(chances[kept])
            read.append(np.where(chances[kept].max(axis=0) >= chances.max(axis=0), chances[kept].argmax(axis=0), -1))
        self._read = np.transpose(read)  # each image's row and column, or −1

    @cached_property
    def cells(self) -> list[list[dict[str, Any]]]:
        """For each combination: how many images are read as it, whether the composer saw it, and its best image."""
        (rows, columns), counts = self._chances, np.zeros([*map(len, self.words)], np.int64)
        np.add.at(counts, tuple(self._read[(self._read >= 0).all(axis=1)].T), self._step)
        seen = self._composer and {
            tuple(names[n] for n in self._numbers) for names in self._composer.design.decode(self._composer.seen)
        }
        cells = []
        for first, chances, numbers in zip(self.words[0], rows, counts.tolist(), strict=True):
            both = chances * columns
            tops = zip(self.words[1], numbers, both.argmax(axis=1).tolist(), both.max(axis=1).tolist(), strict=True)
            cells.append(
                [
                    {"count": count, "seen": (first, second) in seen if seen else count > 0}
                    | {"place": place * self._step, "probability": chance}
                    for second, count, place, chance in tops
                ]
            )
        return cells

    def best(self, pair: tuple[str, str], k: int) -> tuple[Ints, Floats]:
        """Places in the collection, and their probabilities."""
        row, column = self._cell(pair)
        both = self._chances[0][row] * self._chances[1][column]
        places = best(both, np.ones(len(both), bool), k)
        return places * self._step, both[places]

    def tilt(self, pair: tuple[str, str]) -> dict[str, Any] | None:
        """The PDE paper's plot for a pair, from the images as they are read. None if no image has one of the words."""
        from pliant._compose import analysis

        self._cell(pair)
        if (model := self._pde) is None or not model.design.knows(pair):
            return None
        codes = model.design.encode([pair])
        plane, (certificate, position) = analysis.plane(model, codes[0]), analysis.tilt(model, codes)
        drawn = {name: values.tolist() for name, values in vars(plane).items()}
        return drawn | {"s_e": float(certificate[0]), "t": float(position[0])}

    @cached_property
    def _pde(self) -> "IdealWords | None":
        from pliant._compose.design import Design
        from pliant._compose.ideal_words import IdealWords
        from pliant._compose.settings import Settings
        from pliant._compose.training import Training

        places = np.flatnonzero((self._read >= 0).all(axis=1))
        places = places[:: len(places) // 20_000 + 1]
        if not (rows := [(self.words[0][row], self.words[1][column]) for row, column in self._read[places].tolist()]):
            return None
        design = Design.of(self.factors, rows)
        return IdealWords.fit(Training(design, self._vectors[places], design.encode(rows)), Settings(method="pde"))

    def _cell(self, pair: tuple[str, str]) -> tuple[int, int]:
        for word, factor, words in zip(pair, self.factors, self.words, strict=True):
            if word not in words:
                raise unknown(factor, word, words)
        return self.words[0].index(pair[0]), self.words[1].index(pair[1])
