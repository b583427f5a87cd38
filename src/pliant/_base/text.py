"""Canonical forms of names, so that spellings which people treat as equal compare equal."""

import re
import unicodedata

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def tidy(text: str) -> str:
    """Composed accents, single spaces, and no invisible marks."""
    return " ".join(unicodedata.normalize("NFC", text.translate(_INVISIBLE)).split())


def fold_label(text: str) -> str:
    """The form in which a label is stored and compared."""
    return tidy(text).lower()


def fold_header(text: str) -> str:
    """The form of a column or factor name: 'Base Colour' and 'base-colour' are 'base_colour'."""
    return re.sub(r"[ _-]+", "_", fold_label(text)).strip("_")


def printable(text: str) -> str:
    """Text that cannot steer a terminal or fail to encode: other characters appear as escapes."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def guard_cell(text: str) -> str:
    """Keep a spreadsheet from running a cell as a formula, by the usual leading apostrophe."""
    return "'" + text if text.lstrip("'").startswith(_FORMULA_STARTS) else text


def unguard_cell(text: str) -> str:
    """The inverse of `guard_cell`."""
    return text[1:] if text.startswith("'") and text.lstrip("'").startswith(_FORMULA_STARTS) else text
