"""The built-in words, grouped by kind, and their text vectors."""

import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.model import agree
from pliant._base.vectors import Floats, unit

EmbedTexts = Callable[[Sequence[str]], Floats]

VIEWS = {
    "above": ("a satellite image", "an aerial image, seen from directly above"),
    "ground": ("a photo", "a product photo", "a drawing", "a landscape photo", "a photo of a person"),
}
STORED = files("pliant._search.concepts") / "word-vectors.npz"


@dataclass(frozen=True)
class Kind:
    name: str
    view: str
    prompt: str
    words: tuple[str, ...]

    def prompted(self, word: str) -> str:
        return self.prompt.replace("{}", word)


@cache
def kinds() -> tuple[Kind, ...]:
    listed = tomllib.loads((files("pliant._search.concepts") / "words.toml").read_text(encoding="utf-8"))
    return tuple(
        Kind(name, kind["view"], kind["prompt"], tuple(" ".join(word.split()) for word in kind["words"].split(",")))
        for name, kind in listed.items()
    )


def all_texts() -> list[str]:
    words = (text for kind in kinds() for word in kind.words for text in (word, kind.prompted(word)))
    return list(dict.fromkeys([*(text for texts in VIEWS.values() for text in texts), *words]))


class WordVectors:
    """Embeds text, from the vectors that ship with Pliant where they are of this model."""

    def __init__(self, embed: EmbedTexts, fingerprint: Sequence[float] | None) -> None:
        self._embed, self._held = embed, _stored(fingerprint)

    def bare(self, texts: Sequence[str]) -> Floats:
        new = [text for text in texts if text not in self._held]
        found = dict(zip(new, self._embed(new), strict=True)) if new else {}
        return np.array([found[text] if text in found else self._held[text] for text in texts], np.float32)

    def of_kind(self, kind: Kind, words: Sequence[str]) -> Floats:
        """The mean direction of each word alone and in its kind's prompt, where the model's context holds that."""
        bare = self.bare(words)
        try:
            return unit(bare + self.bare([kind.prompted(word) for word in words]))
        except PliantError:
            return bare


def _stored(fingerprint: Sequence[float] | None) -> dict[str, Floats]:
    with STORED.open("rb") as file, np.load(file) as stored:
        theirs = stored["witness"]
        if (
            fingerprint is None
            or len(fingerprint) != theirs.size
            or not agree(np.reshape(fingerprint, (2, -1)), theirs, 0.9999)
        ):
            return {}
        return dict(zip(stored["texts"].tolist(), unit(stored["vectors"].astype(np.float32)), strict=True))
