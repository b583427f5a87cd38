"""A model's tokenizer, in a form that loads without torch or transformers."""

import html
import json
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from pliant._base.errors import PliantError, import_extra
from pliant._base.vectors import Ints

Tokenize = Callable[[str], list[int]]

PADDING = -1  # each text tower puts its own padding token, and mask, in these places
MAX_CHARACTERS = 2_000


def _repair(text: str) -> str:
    fixed = import_extra("ftfy", "open-clip", "This model's tokenizer").fix_text(text)
    return html.unescape(html.unescape(fixed))


_CLEANING: dict[str, Callable[[str], str]] = {
    "repair": _repair,
    "lower": str.lower,
    "underscores": lambda text: text.replace("_", " "),
    "punctuation": lambda text: text.translate(dict.fromkeys(map(ord, string.punctuation))),
    "spaces": lambda text: " ".join(text.split()),
}


@dataclass(frozen=True)
class PortableTokenizer:
    """Cleaning steps, then a `tokenizers` or SentencePiece model, then the tokens in `suffix`."""

    engine: str
    model: bytes
    cleaning: Sequence[str] = ()
    suffix: Sequence[int] = ()

    def __call__(self, text: str) -> list[int]:
        for step in self.cleaning:
            text = _CLEANING[step](text)
        return [*self._split(text), *self.suffix]

    @cached_property
    def _split(self) -> Tokenize:
        if self.engine == "sentencepiece":
            from sentencepiece import SentencePieceProcessor

            return SentencePieceProcessor(model_proto=self.model).encode
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_buffer(self.model)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return lambda text: tokenizer.encode(text).ids

    def save(self, folder: Path) -> None:
        (folder / "tokenizer.model").write_bytes(self.model)
        settings = {"engine": self.engine, "cleaning": self.cleaning, "suffix": self.suffix}
        (folder / "tokenizer.json").write_text(json.dumps(settings))

    @classmethod
    def load(cls, folder: Path) -> "PortableTokenizer":
        settings = json.loads((folder / "tokenizer.json").read_text())
        return cls(model=(folder / "tokenizer.model").read_bytes(), **settings)


def token_matrix(texts: Sequence[str], tokenize: Tokenize, context: int) -> Ints:
    """Tokens as an (n, context) array. Text is never cut short: what does not fit is an error."""
    matrix = np.full((len(texts), context), PADDING, dtype=np.int64)
    nothing = tokenize("")
    for row, text in enumerate(texts):
        tokens = tokenize(text)
        if tokens == nothing:
            raise PliantError(f"The model finds no word in {text!r}. Describe the concept in words.")
        if len(tokens) > context:
            raise PliantError(
                f"The text {text[:40] + '…'!r} is too long: {len(tokens)} tokens, "
                f"and this model reads {context}. Shorten it."
            )
        matrix[row, : len(tokens)] = tokens
    return matrix
