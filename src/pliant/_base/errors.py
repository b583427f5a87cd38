"""The one exception that users see, and helpers that word its message."""

import difflib
import importlib
from collections.abc import Iterable
from itertools import islice
from types import ModuleType


class PliantError(ValueError):
    """A problem that the user can mend. The message is one line: the cause, then the remedy."""


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few names, comma-separated, with a count of the rest."""
    rest = iter(names)
    shown = ", ".join(str(name) for name in islice(rest, most))
    more = sum(1 for _ in rest)
    return f"{shown} and {more:,} more" if more else shown


def nearest(name: str, choices: Iterable[str], most: int = 3, likeness: float = 0.6) -> list[str]:
    """The choices that look most like a mistyped `name`, ignoring case."""
    folded = {choice.casefold(): choice for choice in choices}
    return [folded[match] for match in difflib.get_close_matches(name.casefold()[:200], folded, most, likeness)]


def unknown(kind: str, name: object, choices: Iterable[str]) -> PliantError:
    """An error for a name outside a known set, which offers the nearest ones or else the set."""
    choices = list(choices)
    if near := nearest(str(name), choices):
        advice = f"Did you mean {' or '.join(map(repr, near))}?"
    else:
        advice = f"Choose from: {listing(choices, 12)}." if choices else "There is none to choose from."
    return PliantError(f"Unknown {kind} {name!r}. {advice}")


def gist(error: BaseException) -> str:
    """Another library's exception as a short clause."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    text = " ".join(str(error).split()).rstrip(".") or type(error).__name__
    return text if len(text) <= 200 else text[:200] + "…"


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise PliantError(
            f"{purpose} needs the '{extra}' extra: run pip install 'pliant[{extra}]' where Pliant is installed."
        ) from error
