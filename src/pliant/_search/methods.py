"""The search methods. Each scores every vector of a collection for a query; higher is better."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pliant._base.errors import PliantError, unknown
from pliant._base.vectors import Floats
from pliant._search.query import Query, direction


def _arithmetic_vector(query: Query) -> Floats:
    """normalize(image − α·subtracted + α·added), eq. 1 of Hong and Yu. Any term may be absent."""
    terms = ((1.0, query.image), (query.alpha, query.added), (-query.alpha, query.subtracted))
    return direction(np.sum([weight * term for weight, term in terms if term is not None], axis=0))


def _image_vector(query: Query) -> Floats:
    return direction(query.image)


def _text_vector(query: Query) -> Floats:
    return direction(query.added)


def _weicom(query: Query, vectors: Floats) -> Floats:
    """Φ(z_image) + Φ(z_text), each similarity standardised over the collection (Psomas et al., 2024)."""
    from scipy.special import ndtr

    similarities = np.stack([_cosines(vectors, point(query)) for point in (_image_vector, _text_vector)]).astype(
        np.float64
    )
    centred = similarities - similarities.mean(axis=1, keepdims=True)
    return ndtr(centred / np.maximum(centred.std(axis=1, keepdims=True), 1e-12)).sum(axis=0)


def _cosines(vectors: Floats, point: Floats) -> Floats:
    return vectors @ point.astype(vectors.dtype)  # a wider query would make NumPy copy the whole matrix


@dataclass(frozen=True)
class Method:
    name: str
    score: Callable[[Query, Floats], Floats]
    needs: tuple[str, ...]
    ignores: tuple[str, ...] = ()
    point: Callable[[Query], Floats] | None = None  # where the score is the cosine with one point

    @classmethod
    def by_cosine(
        cls, name: str, point: Callable[[Query], Floats], needs: tuple[str, ...] = (), ignores: tuple[str, ...] = ()
    ) -> "Method":
        return cls(name, lambda query, vectors: _cosines(vectors, point(query)), needs, ignores, point)


METHODS = {
    method.name: method
    for method in (
        Method.by_cosine("arithmetic", _arithmetic_vector),
        Method("weicom", _weicom, needs=("like", "plus"), ignores=("minus",)),
        Method.by_cosine("image", _image_vector, needs=("like",), ignores=("plus", "minus")),
        Method.by_cosine("text", _text_vector, needs=("plus",), ignores=("like", "unlike", "minus")),
    )
}
METHOD_NAMES = ("auto", *METHODS)


def choose_method(name: str, query: Query) -> tuple[Method, list[str]]:
    """The method for a name, and notes on the parts of the query that it will not use."""
    given = {part for part in ("like", "unlike", "plus", "minus") if len(getattr(query, part))}
    if not given:
        raise PliantError("The query is empty. Give an example image (like), some words (plus), or both.")
    if name == "auto":
        name = "image" if given - {"unlike"} == {"like"} else "text" if given == {"plus"} else "arithmetic"
    if name not in METHODS:
        raise unknown("search method", name, METHOD_NAMES)
    method = METHODS[name]
    if missing := [part for part in method.needs if part not in given]:
        raise PliantError(f"The method {name} needs {' and '.join(missing)}. Add that, or use the method auto.")
    unused = [part for part in method.ignores if part in given]
    return method, [f"The method {name} does not rank by {' or '.join(unused)}."] if unused else []
