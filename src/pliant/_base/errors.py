"""The one exception that users see, and helpers that word its message."""

import difflib
from collections.abc import Iterable, Sequence
from itertools import islice

from pliant._base.addresses import without_secrets

_MAX_COMPARED_CHARACTERS = 200  # of a mistyped name; difflib's time grows with the square of the length
_MAX_QUOTED_CHARACTERS = 200  # of another library's message
_MAX_LISTED_CHOICES = 12


class PliantError(ValueError):
    """A problem that the user can mend. The message is one line: the cause, then the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(without_secrets(message))


class BadImageError(PliantError):
    """A file could be read, but its content is not a usable image."""


class SceneError(PliantError):
    """A scene cannot be read as asked, although its content may be sound.

    The message is a clause about the scene, such as "it has no band 7", which the caller puts after its name.
    """


class MissingTextsError(PliantError):
    """A model that Pliant does not run has no vectors for some `texts`."""

    texts: Sequence[str] = ()

    @classmethod
    def of(cls, model: str, texts: Sequence[str]) -> "MissingTextsError":
        error = cls(
            f"The vectors of {model} were made elsewhere, so Pliant cannot embed {listing(map(repr, texts), 3)}. "
            "Give a table of these texts' vectors ('pliant remember --texts'), or the model itself."
        )
        error.texts = list(texts)
        return error


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Return the first `limit` names, separated by commas, with a count of the rest."""
    remaining = iter(names)
    shown = ", ".join(str(name) for name in islice(remaining, limit))
    omitted = sum(1 for _ in remaining)
    return f"{shown} and {omitted:,} more" if omitted else shown


def nearest(name: str, choices: Iterable[str], limit: int = 3, cutoff: float = 0.6) -> list[str]:
    """Return up to `limit` choices that look like a mistyped `name`, best first, ignoring case.

    `cutoff` is the lowest similarity that counts, from 0 to 1, as `difflib.SequenceMatcher.ratio` measures it.
    """
    by_folded = {choice.casefold(): choice for choice in choices}
    folded_name = name.casefold()[:_MAX_COMPARED_CHARACTERS]
    matches = difflib.get_close_matches(folded_name, by_folded, n=limit, cutoff=cutoff)
    return [by_folded[match] for match in matches]


def unknown(kind: str, name: object, choices: Iterable[str]) -> PliantError:
    """Return the error for a name that is not among `choices`. It suggests similar ones, or else lists them all."""
    choices = list(choices)
    if similar := nearest(str(name), choices):
        advice = f"Did you mean {' or '.join(map(repr, similar))}?"
    elif choices:
        advice = f"Choose from: {listing(choices, _MAX_LISTED_CHOICES)}."
    else:
        advice = "There is none to choose from."
    return PliantError(f"Unknown {kind} {name!r}. {advice}")


def gist(error: BaseException) -> str:
    """Return another library's exception as a short clause, with no final full stop."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    one_line = " ".join(without_secrets(str(error)).split())
    text = one_line.rstrip(".") or type(error).__name__
    if len(text) > _MAX_QUOTED_CHARACTERS:
        return text[:_MAX_QUOTED_CHARACTERS] + "…"
    return text
