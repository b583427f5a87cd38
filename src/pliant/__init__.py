"""Find and label images by composing concepts in a vision-language model's embedding space.

The names in ``__all__`` are the whole public interface. They load on first use, so that
``import pliant`` costs nothing.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _TYPE_CHECKING:
    from pliant._base.errors import PliantError
    from pliant._collection.collection import Collection
    from pliant._encoders.external import EmbeddingModel
    from pliant._estimator.composer import Composer
    from pliant._estimator.evaluation import Evaluation, compositional_split, evaluate
    from pliant._review.review import Review
    from pliant._search.hits import Hits
    from pliant._search.methods.own import QueryArrays, SearchMethod
    from pliant._studies.public import arithmetic_study, composition_study, confidence_study, edit_study

__all__ = [
    "Collection",
    "Composer",
    "EmbeddingModel",
    "Evaluation",
    "Hits",
    "PliantError",
    "QueryArrays",
    "Review",
    "SearchMethod",
    "arithmetic_study",
    "composition_study",
    "compositional_split",
    "confidence_study",
    "edit_study",
    "evaluate",
]

_HOMES = {
    "Collection": "pliant._collection.collection",
    "Composer": "pliant._estimator.composer",
    "EmbeddingModel": "pliant._encoders.external",
    "Evaluation": "pliant._estimator.evaluation",
    "compositional_split": "pliant._estimator.evaluation",
    "evaluate": "pliant._estimator.evaluation",
    "Review": "pliant._review.review",
    "Hits": "pliant._search.hits",
    "QueryArrays": "pliant._search.methods.own",
    "SearchMethod": "pliant._search.methods.own",
    "PliantError": "pliant._base.errors",
    "arithmetic_study": "pliant._studies.public",
    "composition_study": "pliant._studies.public",
    "confidence_study": "pliant._studies.public",
    "edit_study": "pliant._studies.public",
}


def __getattr__(name: str) -> object:
    if name == "__version__":
        distribution = _import_module("pliant._base.installs").distribution_name()
        return _import_module("importlib.metadata").version(distribution)
    if name not in _HOMES:
        raise AttributeError(f"module 'pliant' has no attribute {name!r}")
    return getattr(_import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
