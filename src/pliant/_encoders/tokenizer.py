"""A model's tokenizer, in a form that loads without torch or transformers."""

import html
import json
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.installs import import_extra
from pliant._base.text import printable
from pliant._base.vectors import Ints

Tokenize = Callable[[str], list[int]]

PADDING = -1  # each text tower puts its own padding token, and mask, at these positions
MAX_CHARACTERS = 2_000  # a longer text is refused before any model loads

_QUOTED_CHARACTERS = 40  # of a text that is too long, in the message
_DELETE_PUNCTUATION = str.maketrans("", "", string.punctuation)


def _repair(text: str) -> str:
    """Mend wrongly decoded text and HTML escapes, as open_clip's tokenizers do."""
    fixed = import_extra("ftfy", "open-clip", "This model's tokenizer").fix_text(text)
    return html.unescape(html.unescape(fixed))


# These names are stored in the tokenizer.json of converted models.
_CLEANING_STEPS: dict[str, Callable[[str], str]] = {
    "repair": _repair,
    "lower": str.lower,
    "underscores": lambda text: text.replace("_", " "),
    "punctuation": lambda text: text.translate(_DELETE_PUNCTUATION),
    "spaces": lambda text: " ".join(text.split()),
}
SIGLIP_CLEANING = ("lower", "punctuation", "spaces")


@dataclass(frozen=True)
class PortableTokenizer:
    """Cleaning steps, then a `tokenizers` or SentencePiece model, then the tokens in `suffix`."""

    engine: str  # "tokenizers" or "sentencepiece"
    model: bytes  # in that library's own format
    cleaning: Sequence[str] = ()  # keys of `_CLEANING_STEPS`, in order
    suffix: Sequence[int] = ()

    def __call__(self, text: str) -> list[int]:
        for step in self.cleaning:
            text = _CLEANING_STEPS[step](text)
        return [*self._encode(text), *self.suffix]

    @cached_property
    def _encode(self) -> Tokenize:
        """The engine's own tokenizer, built on first use."""
        if self.engine == "sentencepiece":
            from sentencepiece import SentencePieceProcessor

            return SentencePieceProcessor(model_proto=self.model).encode
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_buffer(self.model)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return lambda text: tokenizer.encode(text).ids

    def save(self, folder: Path) -> None:
        """Write tokenizer.model and tokenizer.json into a folder."""
        (folder / "tokenizer.model").write_bytes(self.model)
        settings = {"engine": self.engine, "cleaning": self.cleaning, "suffix": self.suffix}
        (folder / "tokenizer.json").write_text(json.dumps(settings))

    @classmethod
    def load(cls, folder: Path) -> "PortableTokenizer":
        """Read what `save` wrote."""
        settings = json.loads((folder / "tokenizer.json").read_text())
        return cls(model=(folder / "tokenizer.model").read_bytes(), **settings)


def require_embeddable(text: object) -> None:
    """Raise an error for what no model can embed: anything but a valid Unicode string of a sensible length."""
    if not isinstance(text, str):
        raise PliantError(f"Only text can be embedded as text, not {text!r}.")
    if len(text) > MAX_CHARACTERS:
        raise PliantError(
            f"The text {_quote_start(text)} is too long: {len(text):,} characters, "
            f"and the limit is {MAX_CHARACTERS:,}. Shorten it."
        )
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise PliantError(f"The text '{printable(text)}' is not valid Unicode. Type it again.") from error


def token_matrix(texts: Sequence[str], tokenize: Tokenize, context: int, *, truncate: bool = False) -> Ints:
    """Return n texts as (n, context) tokens, filled with `PADDING`.

    A text that does not fit is an error. With `truncate` it is cut instead, and keeps its end token, as in open_clip.
    """
    matrix = np.full((len(texts), context), PADDING, dtype=np.int64)
    special_tokens_only = tokenize("")
    for row, text in enumerate(texts):
        tokens = tokenize(text)
        if tokens == special_tokens_only:
            raise PliantError(f"The model finds no word in {text!r}. Describe the concept in words.")
        if len(tokens) > context and truncate:
            tokens = [*tokens[: context - 1], tokens[-1]]
        if len(tokens) > context:
            raise PliantError(
                f"The text {_quote_start(text)} is too long: {len(tokens)} tokens, "
                f"and this model reads {context}. Shorten it."
            )
        matrix[row, : len(tokens)] = tokens
    return matrix


def _quote_start(text: str) -> str:
    return repr(text[:_QUOTED_CHARACTERS] + "…")
