"""A vocabulary found unasked: the built-in words that a collection responds to, and detectors for any others."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pliant._base.vectors import Floats, unit
from pliant._search.concepts.classifiers import CENTRING, TextReading, softmax, text_logits
from pliant._search.concepts.stats import Spread
from pliant._search.concepts.vocabulary import Vocabulary, stem
from pliant._search.concepts.word_list import VIEWS, Kind, WordVectors, kinds

TELLING = 0.4  # a kind describes the collection if it tells its images apart this well, against the best kind

_COMMON = 0.004  # a word is kept if it has this share of its kind, or is clearly what a few images show
_SHARPNESS = 0.35
_CONCEPTS_KEPT = 1024
_QUALITIES = ("colour", "material", "pattern")
_FEEDBACK = 3  # rounds


@dataclass(frozen=True)
class Concept:
    """A word or phrase, as this collection shows it. Its axes give z-scores."""

    word: str
    kind: int
    text: Floats
    axis: Floats  # of the text, less what all words of its kind share
    detector: Floats  # the axis, drawn toward what its best images have in common
    nearest: Floats  # how well each kept word of its kind stands for it; the best has 1
    presence: float  # the most logits by which a sampled image prefers it to the words of its kind


class Lexicon:
    def __init__(self, words: WordVectors, spread: Spread, scale: float) -> None:
        self._words, self._spread, self._scale = words, spread, scale
        above, ground = (text_logits(words.bare(VIEWS[view]), spread, 1, 0).max(axis=0) for view in VIEWS)
        self.view = "above" if np.mean(above > ground) > 0.5 else "ground"
        self.kinds: list[Kind] = [kind for kind in kinds() if kind.view == self.view]
        self._bare = [words.bare(kind.words) for kind in self.kinds]
        texts = [words.of_kind(kind, kind.words) for kind in self.kinds]
        self._centres = [vectors.mean(axis=0) for vectors in texts]
        shares = [softmax(text_logits(vectors, spread, scale)) for vectors in texts]
        information = np.array([np.mean(np.sum(p * np.log(p / p.mean(axis=1)[:, None]), axis=0)) for p in shares])
        self.weights: Floats = np.maximum(information, 1e-9) / max(information.max(), 1e-9)
        kept = [_responsive(p) for p in shares]
        self._texts = [vectors[chosen] for vectors, chosen in zip(texts, kept, strict=True)]
        self.vocabulary = Vocabulary(
            tuple(kind.name for kind in self.kinds),
            tuple(tuple(np.array(kind.words)[chosen].tolist()) for kind, chosen in zip(self.kinds, kept, strict=True)),
        )
        self._telling = np.concatenate(
            [t - centre for t, centre, w in zip(texts, self._centres, self.weights, strict=True) if w >= TELLING]
        )
        self._kept = np.concatenate(self._texts)
        self._best = [text_logits(vectors, spread, scale, 0).max(axis=0) for vectors in self._texts]
        self._stems = {stem(word): n for n, kind in reversed(list(enumerate(self.kinds))) for word in kind.words}
        self._qualities = {word for word, kind in self._stems.items() if self.kinds[kind].name in _QUALITIES}
        self._effects: dict[tuple[str, ...], tuple[Floats, Floats, Floats]] = {}
        self._concepts: dict[str, Concept] = {}

    @cached_property
    def reading(self) -> TextReading:
        return TextReading(self.vocabulary, self._texts, self._spread, self._scale, _SHARPNESS)

    def concept(self, word: str) -> Concept:
        if (found := self._concepts.get(word)) is None:
            if len(self._concepts) >= _CONCEPTS_KEPT:
                self._concepts = {}
            found = self._concepts[word] = self._concept(word)
        return found

    def split(self, words: Mapping[str, float]) -> dict[str, float]:
        """'red dress' as 'red' and 'dress': a listed quality before anything else is a word of its own."""
        parts: dict[str, float] = {}
        for phrase, weight in words.items():
            cuts = [(phrase[:at], phrase[at + 1 :]) for at in reversed(range(len(phrase))) if phrase[at] == " "]
            listed = (cut for cut in cuts if stem(cut[0]) in self._qualities and stem(cut[1]) not in self._qualities)
            parts |= dict.fromkeys([phrase] if stem(phrase) in self._stems else next(listed, [phrase]), weight)
        return parts

    def kind_of(self, words: tuple[str, ...]) -> int:
        """The kind with the nearest words."""
        if len(words) == 1 and stem(words[0]) in self._stems:
            return self._stems[stem(words[0])]
        vectors = self._words.bare(words)
        return int(np.argmax([(known @ vectors.T).max(axis=0).mean() for known in self._bare]))

    def texts_of(self, words: tuple[str, ...]) -> Floats:
        return self._words.of_kind(self.kinds[self.kind_of(words)], words)

    def rivalry(self, text: Floats, vectors: Floats) -> Floats:
        """By how many logits each vector prefers a text to the best of the collection's words."""
        return self._scale * (vectors @ text - (vectors @ self._kept.T).max(axis=1))

    def duel(self, first: Concept, second: Concept, vectors: Floats) -> Floats:
        """By how many logits each vector prefers one concept to another."""
        return self._scale * (vectors - CENTRING * self._spread.mean) @ (first.text - second.text)

    def rest(self, example: Floats, edited: list[Concept]) -> Floats:
        """The direction of the words for what a centred example shows, once the edited concepts are accounted for."""
        if (key := tuple(concept.word for concept in edited)) not in (known := self._effects):
            sample, detectors = self._spread.centred, np.array([concept.detector for concept in edited])
            shown = np.array([_shown(sample @ detector) for detector in detectors])
            shown -= (usual := shown.mean(axis=1))[:, None]
            sums = np.array([row @ sample for row in shown])
            effects = np.linalg.solve(shown @ shown.T + np.eye(len(shown), dtype=np.float32), sums)
            known = self._effects = (known if len(known) < _CONCEPTS_KEPT else {}) | {key: (detectors, usual, effects)}
        detectors, usual, effects = known[key]
        rest = example - (_shown(detectors @ example) - usual) @ effects
        return softmax(0.6 * self._scale * (self._telling @ rest)) @ self._telling

    def _concept(self, word: str) -> Concept:
        kind, spread = self.kind_of((word,)), self._spread
        text = self._words.of_kind(self.kinds[kind], [word])[0]
        own = text - self._centres[kind]
        axis = detector = spread.axis(own)
        for _ in range(_FEEDBACK):
            shared = spread.precision @ (_shown(spread.centred @ detector, 1.5) @ spread.centred)
            detector = spread.axis(axis + 1.5 * spread.axis(shared))
        likeness = unit(self._texts[kind] - self._centres[kind]) @ unit(own)
        presence = np.max(text_logits(text[None], spread, self._scale, 0)[0] - self._best[kind])
        return Concept(word, kind, text, axis, detector, np.exp(10 * (likeness - likeness.max())), float(presence))


def _shown(z: Floats, threshold: float = 1) -> Floats:
    """Softly, whether z-scores pass a threshold."""
    return (1 + np.tanh(1.5 * (z - threshold))) / 2


def _responsive(shares: Floats) -> NDArray[np.bool_]:
    mass = shares.mean(axis=1)
    return (mass >= min(_COMMON, np.sort(mass)[-2])) | (np.sum(shares > 0.8, axis=1) >= 3)
