"""Fits what mkdocstrings reads from the source to the readers of docs/python.md. mkdocs.yml loads this file."""

import inspect
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import griffe

import pliant

# Users are handed these, and cannot import them.
RESULT_CLASSES = ("Hit", "IndexReport", "LabelReport", "Duplicates", "ExportReport", "Study", "QueryArrays")
DOCUMENTED_NAMES = (*pliant.__all__, *RESULT_CLASSES)

# The members of public classes that only Pliant's own command line, page and studies use.
INTERNAL_MEMBERS = {
    "Collection": {"import_batches"},
    "Review": {
        "question",
        "propose",
        "proposals",
        "browse",
        "awaiting_audit",
        "layer",
        "report",
        "to_bytes",
        "rasters",
    },
    "Hits": {
        *("records", "ranks", "examples", "passed_over", "is_cut_by_default"),
        *("model", "arguments", "check_outputs", "search"),
    },
}


class PublicInterface(griffe.Extension):
    """Shows the public interface without the names of private modules, types and constants."""

    def on_package(self, *, pkg: griffe.Module, **kwargs: Any) -> None:
        """Put the classes of results beside the public names, and rewrite the parameters of them all."""
        for cls in list(_classes(pkg)):
            if cls.name in RESULT_CLASSES:
                pkg.set_member(cls.name, griffe.Alias(cls.name, cls))
        for name in DOCUMENTED_NAMES:
            public = pkg[name].final_target
            for member in INTERNAL_MEMBERS.get(name, ()):
                public.del_member(member)
            parts = [public, *public.members.values()]
            for part in parts:
                if part.is_function:
                    _show_declared_options(part)
                    _show_defaults_as_values(part)
            for part in parts:
                if part.docstring is not None:
                    _join_parameters(part.docstring)


def _classes(module: griffe.Module) -> Iterator[griffe.Class]:
    for member in module.members.values():
        if isinstance(member, griffe.Class):
            yield member
        elif isinstance(member, griffe.Module):
            yield from _classes(member)


def _show_declared_options(function: griffe.Function) -> None:
    """`Collection.search` gets its parameters and their descriptions when it is imported."""
    imported = griffe.dynamic_import(function.path)
    if function.docstring is None or not hasattr(imported, "__signature__"):
        return
    function.docstring.value = imported.__doc__
    function.parameters = griffe.Parameters()
    for parameter in imported.__signature__.parameters.values():
        default = None if parameter.default is parameter.empty else repr(parameter.default)
        kind = griffe.ParameterKind[parameter.kind.name.lower()]
        function.parameters.add(griffe.Parameter(parameter.name, kind=kind, default=default))


def _show_defaults_as_values(function: griffe.Function) -> None:
    """Write a default such as DEFAULT_MODEL as its value, since a reader cannot look the constant up."""
    signature = inspect.signature(griffe.dynamic_import(function.path))
    for parameter in function.parameters:
        if isinstance(parameter.default, griffe.Expr):
            parameter.default = repr(signature.parameters[parameter.name].default)


def _join_parameters(docstring: griffe.Docstring) -> None:
    """Give parameters that share a description, such as "like, unlike", one entry.

    griffe repeats the description, and gives them all the first one's type and default. The entries here have neither:
    many types are private, and the signature shows the defaults.
    """
    for section in docstring.parsed:
        if isinstance(section, griffe.DocstringSectionParameters):
            section.value = [
                griffe.DocstringParameter(", ".join(parameter.name for parameter in group), description=description)
                for description, group in groupby(section.value, key=lambda parameter: parameter.description)
            ]
