"""The search methods. Each turns a query into a plan for scoring vectors."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from pliant._base.errors import PliantError, unknown
from pliant._base.vectors import Floats
from pliant._search.context import Space, View
from pliant._search.methods.known_factors import by_composer, by_vocabulary, outside
from pliant._search.methods.lexicon import by_lexicon
from pliant._search.query import Query, direction
from pliant._search.scorer import Plan

FEW_IMAGES = 50  # with fewer, a collection says too little about its words for `auto` to choose `lexicon`


def _arithmetic_vector(query: Query) -> Floats:
    """normalize(image − α·subtracted + α·added), eq. 1 of Hong and Yu. Any term may be absent."""
    terms = ((1.0, query.image), (query.alpha, query.added), (-query.alpha, query.subtracted))
    return direction(np.sum([weight * term for weight, term in terms if term is not None], axis=0))


def _image_vector(query: Query) -> Floats:
    return direction(query.image)


def _text_vector(query: Query) -> Floats:
    return direction(query.added)


def _weicom(query: Query, space: Space) -> Plan:
    """Φ(z_image) + Φ(z_text), each similarity standardised over the collection (Psomas et al., 2024)."""
    from scipy.special import ndtr

    points = _image_vector(query), _text_vector(query)

    def score(view: View) -> Floats:
        if view.partial:
            return ndtr(view.along(np.array([*map(space.spread.axis, points)]), space.spread.mean)).sum(axis=0)
        similarities = np.stack([view.cosines(point) for point in points]).astype(np.float64)
        centred = similarities - similarities.mean(axis=1, keepdims=True)
        return ndtr(centred / np.maximum(centred.std(axis=1, keepdims=True), 1e-12)).sum(axis=0)

    return Plan(score, plain=True)


@dataclass(frozen=True)
class Method:
    name: str
    plan: Callable[[Query, Space], Plan]
    needs: tuple[str, ...] = ()
    ignores: tuple[str, ...] = ()

    @classmethod
    def by_cosine(
        cls, name: str, point: Callable[[Query], Floats], needs: tuple[str, ...] = (), ignores: tuple[str, ...] = ()
    ) -> "Method":
        return cls(name, lambda query, space: Plan.by_cosine(point(query)), needs, ignores)


_EDIT = ("like", "plus or minus")
METHODS = {
    method.name: method
    for method in (
        Method.by_cosine("arithmetic", _arithmetic_vector),
        Method("weicom", _weicom, needs=("like", "plus"), ignores=("minus",)),
        Method.by_cosine("image", _image_vector, needs=("like",), ignores=("plus", "minus")),
        Method.by_cosine("text", _text_vector, needs=("plus",), ignores=("like", "unlike", "minus")),
        Method("lexicon", by_lexicon, needs=_EDIT, ignores=("templates",)),
        Method("vocabulary", by_vocabulary, needs=(*_EDIT, "vocabulary"), ignores=("templates",)),
        Method("composer", by_composer, needs=(*_EDIT, "composer"), ignores=("templates",)),
    )
}
METHOD_NAMES = ("auto", *METHODS)


def usable(known: Collection[str]) -> list[str]:
    """The methods that can run an edit, given which of 'vocabulary' and 'composer' there are."""
    return [name for name, method in METHODS.items() if {"vocabulary", "composer"} & {*method.needs} <= {*known}]


def choose_method(name: str, query: Query, space: Space) -> tuple[Method, list[str]]:
    """The method for a name, and notes on any fallback and on the parts of the query that it will not use."""
    given = {part for part in ("like", "unlike", "plus", "minus") if len(getattr(query, part))}
    if not given:
        raise PliantError("The query is empty. Give an example image (like), some words (plus), or both.")
    if name not in METHOD_NAMES:
        raise unknown("search method", name, METHOD_NAMES)
    has = {*given, *query.known, *["plus or minus"] * bool(query.plus or query.minus), *["templates"] * query.templated}
    if missing := [part for part in (METHODS[name].needs if name in METHODS else ()) if part not in has]:
        raise PliantError(f"The method {name} needs {' and '.join(missing)}. Add that, or use the method auto.")
    notes: list[str] = []
    if query.is_edit and name in ("auto", *query.known):
        name, notes = _best_edit(name, query, space)
    elif name == "auto":
        name = "image" if given - {"unlike"} == {"like"} else "text" if given == {"plus"} else "arithmetic"
    if name in ("lexicon", "vocabulary") and not space.has_text:
        query.embed(list(query.plus or query.minus))  # raises the error that names the model
    if unused := [part for part in METHODS[name].ignores if part in has]:
        notes.append(f"The method {name} does not rank by {' or '.join(unused)}.")
    return METHODS[name], notes


def _best_edit(asked: str, query: Query, space: Space) -> tuple[str, list[str]]:
    reasons = []
    chosen = "lexicon" if len(space.whole) >= FEW_IMAGES else "arithmetic"
    for owner in sorted(query.known, key=lambda owner: owner != asked):
        if not (reason := outside(query, query.known[owner], owner)):
            chosen = owner
            break
        reasons.append(reason)
    if reasons and not space.has_text and chosen != "composer":
        raise PliantError(f"{reasons[0]}, and Pliant cannot embed text for this collection's model. Use its words.")
    return chosen, [f"{reason}, so the method {chosen} was used." for reason in reasons]
