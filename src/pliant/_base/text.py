"""Canonical forms of names, so that spellings which people treat as equal compare equal."""

import re
import unicodedata
from typing import SupportsInt

# The byte-order mark, the zero-width space, the two direction marks and the word joiner.
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet may run a cell that begins with one of these
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")  # control characters and lone surrogates

YES_AND_NO = {
    **dict.fromkeys(["yes", "y", "true", "1", "1.0"], True),
    **dict.fromkeys(["no", "n", "false", "0", "0.0"], False),
}


def tidy(text: str) -> str:
    """Return the text with composed accents (NFC), single spaces and no invisible marks."""
    visible = text.translate(_INVISIBLE)
    composed = unicodedata.normalize("NFC", visible)
    return " ".join(composed.split())


def fold_label(text: str) -> str:
    """Return the form in which a label is stored and compared."""
    return tidy(text).lower()


def fold_header(text: str) -> str:
    """Return the form of a column or factor name: 'Base Colour' and 'base-colour' both become 'base_colour'."""
    return re.sub(r"[ _-]+", "_", fold_label(text)).strip("_")


def printable(text: str) -> str:
    """Return the text with an escape for each character that could steer a terminal or fail to encode."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0]).strip("'"), text)


def count_of(count: SupportsInt, noun: str) -> str:
    """Return "1 image" or "1,200 images", for a noun whose plural ends in s."""
    return f"{int(count):,} {noun}{'' if count == 1 else 's'}"


def guard_cell(text: str) -> str:
    """Keep a spreadsheet from running a cell as a formula, by the usual leading apostrophe."""
    return "'" + text if _looks_like_formula(text) else text


def unguard_cell(text: str) -> str:
    """Undo `guard_cell`."""
    return text[1:] if text.startswith("'") and _looks_like_formula(text) else text


def _looks_like_formula(text: str) -> bool:
    """Leading apostrophes are ignored, so that guarding can be undone for a text that begins with one."""
    return text.lstrip("'").startswith(_FORMULA_STARTS)
