"""The list of search methods, and the choice of one for a query."""

from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from pliant._base.errors import MissingTextsError, PliantError, unknown
from pliant._learn.context import SearchContext
from pliant._search.methods import known_factors, lexicon, simple, vocabulary
from pliant._search.methods.base import Method
from pliant._search.methods.own import OwnMethod, SearchMethod, installed_methods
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

_studied: ContextVar[dict[str, Method]] = ContextVar("studied methods")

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


def all_methods() -> dict[str, Method]:
    """Return Pliant's own methods, and then the installed ones and those that a study was given."""
    others = installed_methods() | _studied.get({})
    return METHODS | {name: method for name, method in others.items() if name not in (AUTO, *METHODS)}


@contextmanager
def studying(own_methods: Iterable[Any]) -> Iterator[None]:
    """Count some of a user's methods among `all_methods` for a while, so that every part of a study runs them."""
    methods = [_as_method(own) for own in own_methods]
    by_name = {method.name: method for method in methods}
    if len(by_name) < len(methods):
        raise PliantError("Two of the methods have one name. Give each its own, as in method.name = 'mine-2'.")
    token = _studied.set(by_name)
    try:
        yield
    finally:
        _studied.reset(token)


def find_method(given: Any) -> Method:
    """Return the method of a name, or that of an instance of `SearchMethod`."""
    if not isinstance(given, str):
        return _as_method(given)
    methods = METHODS if given in METHODS else all_methods()  # to look for installed ones takes a while
    if given not in methods:
        raise unknown("search method", given, [AUTO, *methods])
    return methods[given]


def _as_method(own: Any) -> Method:
    if not isinstance(own, SearchMethod):
        raise PliantError(f"A method is a name, or an instance of pliant.SearchMethod, and not {own!r}.")
    method = OwnMethod(own)
    if method.name in (AUTO, *METHODS):
        raise PliantError(f"Pliant has a method called {method.name}. Give yours another name.")
    return method


def usable_methods(knowledge: Set[Part], *, has_text_model: bool) -> list[str]:
    """Return the names of the methods that can run an edit, given which of a vocabulary and a composer there are."""
    names = [name for name, method in all_methods().items() if method.knowledge <= knowledge]
    return [name for name in names if has_text_model or name != lexicon.LexiconMethod.name]


def choose_method(given: Any, query: Query, context: SearchContext) -> Choice:
    """Return the method that was asked for. One that cannot express the query gives way to the next best."""
    if not query.parts & TERMS:
        raise PliantError("The query is empty. Give an example image (like), some words (plus), or both.")

    candidates = []
    if given != AUTO:
        candidates.append(find_method(given))
        _require_needs(candidates[0], query)
    candidates += [method for method in _auto_methods(query, context) if method not in candidates]

    obstacles = []
    for method in candidates:
        obstacle = method.obstacle(query)
        if obstacle is None:
            break
        obstacles.append(obstacle)

    if method.needs_text_model and Part.WORDS in query.parts and not context.has_text_model:
        _require_vectors_of_words(method, query, obstacles)

    notes = [f"{obstacle}, so the method {method.name} was used." for obstacle in obstacles]
    if ignored := [part for part in method.ignores if part in query.parts]:
        notes.append(f"The method {method.name} does not rank by {' or '.join(ignored)}.")
    return Choice(method, notes)


def _require_vectors_of_words(method: Method, query: Query, obstacles: list[str]) -> None:
    """Without the model itself, a table must have all the words that a method embeds."""
    words = [*query.plus, *query.minus]
    if query.vocabulary is not None and Part.VOCABULARY in method.needs:
        words = [word for own in query.vocabulary.words for word in own]
    try:
        query.embed([query.without_factor(word) for word in words])
    except MissingTextsError as error:
        if not obstacles:
            raise
        message = f"{obstacles[0]}, and Pliant cannot embed text for this collection's model. Use its words."
        raise PliantError(message) from error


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
