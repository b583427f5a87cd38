"""The list of search methods, and the choice of one for a query."""

from collections.abc import Set
from typing import NamedTuple

from pliant._base.errors import PliantError, unknown
from pliant._learn.context import SearchContext
from pliant._search.methods import known_factors, lexicon, simple, vocabulary
from pliant._search.methods.base import Method
from pliant._search.query import TERMS, Part, Query

AUTO = "auto"

METHODS: dict[str, Method] = {
    method.name: method
    for method in (
        simple.Arithmetic(),
        simple.WeiCom(),
        simple.ImageOnly(),
        simple.TextOnly(),
        lexicon.LexiconMethod(),
        vocabulary.VocabularyMethod(),
        known_factors.ComposerMethod(),
    )
}

_PARTS_IN_WORDS = {
    Part.LIKE: "an example image",
    Part.PLUS: "words to add",
    Part.WORDS: "words to add or take away",
    Part.VOCABULARY: "a vocabulary",
    Part.COMPOSER: "a composer",
}


class Choice(NamedTuple):
    """A method, with notes on any fallback and on the parts of the query that it ignores."""

    method: Method
    notes: list[str]


def method_names() -> list[str]:
    """Return every name that a search accepts as its method."""
    return [AUTO, *METHODS]


def usable_methods(knowledge: Set[Part]) -> list[str]:
    """Return the names of the methods that can run an edit, given which of a vocabulary and a composer there are."""
    return [name for name, method in METHODS.items() if method.knowledge <= knowledge]


def choose_method(name: str, query: Query, context: SearchContext) -> Choice:
    """Return the method that a name stands for. One that cannot express the query gives way to the next best."""
    if not query.parts & TERMS:
        raise PliantError("The query is empty. Give an example image (like), some words (plus), or both.")
    if name not in method_names():
        raise unknown("search method", name, method_names())

    candidates = []
    if name != AUTO:
        _require_needs(METHODS[name], query)
        candidates.append(METHODS[name])
    candidates += [method for method in _auto_methods(query, context) if method.name != name]

    obstacles = []
    for method in candidates:
        obstacle = method.obstacle(query)
        if obstacle is None:
            break
        obstacles.append(obstacle)

    if method.needs_text_model and Part.WORDS in query.parts and not context.has_text_model:
        if obstacles:
            raise PliantError(
                f"{obstacles[0]}, and Pliant cannot embed text for this collection's model. Use its words."
            )
        query.embed(list(query.plus or query.minus))  # raises the error that names the model

    notes = [f"{obstacle}, so the method {method.name} was used." for obstacle in obstacles]
    if ignored := [part for part in method.ignores if part in query.parts]:
        notes.append(f"The method {method.name} does not rank by {' or '.join(ignored)}.")
    return Choice(method, notes)


def _require_needs(method: Method, query: Query) -> None:
    if missing := [part for part in method.needs if part not in query.parts]:
        needs = " and ".join(_PARTS_IN_WORDS.get(part, part) for part in missing)
        raise PliantError(f"The method {method.name} needs {needs}. Add that, or use the method auto.")


def _auto_methods(query: Query, context: SearchContext) -> list[Method]:
    """Return the methods that ``auto`` may use, best first. The last has no obstacles."""
    simplest = _simplest_method(query)
    # Templates, and a minimum score that was chosen for cosines, mean something only to the simple methods.
    wants_cosines = not query.is_edit and (query.has_templates or query.has_min_score)
    if Part.WORDS not in query.parts or wants_cosines:
        return [simplest]
    better = [
        method
        for method in METHODS.values()
        if method.priority is not None and query.parts.issuperset(method.needs) and method.suits(context)
    ]
    return [*sorted(better, key=lambda method: method.priority or 0, reverse=True), simplest]


def _simplest_method(query: Query) -> Method:
    """Return the simplest method that uses all of a query."""
    if Part.LIKE in query.parts and Part.WORDS not in query.parts:
        return METHODS[simple.ImageOnly.name]
    if query.parts & TERMS == {Part.PLUS}:
        return METHODS[simple.TextOnly.name]
    return METHODS[simple.Arithmetic.name]
