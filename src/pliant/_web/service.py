"""What the routes of one server share."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from pliant._collection.core import CollectionCore
from pliant._search.hits import Hits
from pliant._search.request import Request
from pliant._web import forms
from pliant._web.basemap import Basemap
from pliant._web.uploads import Uploads

Result = TypeVar("Result")

_WORKERS = 3


class Service:
    """A collection, the images uploaded as examples, and the threads that do slow work."""

    def __init__(self, core: CollectionCore, *, read_only: bool, basemap: Basemap | None) -> None:
        self.core = core
        self.read_only = read_only
        self.basemap = basemap
        self.uploads = Uploads(core)
        self._workers = ThreadPoolExecutor(_WORKERS, "pliant-search")

    async def in_turn(self, work: Callable[[], Result]) -> Result:
        """Queue slow work for a few threads. With one, a slow request would hold up all; with many, memory grows."""
        return await asyncio.wrap_future(self._workers.submit(work))

    def examples(self, form: forms.Examples) -> list[Any]:
        """Return a form's examples as the library takes them: ids, and the vectors of uploads."""
        return [*form.like, *(self.uploads[key].vector for key in form.uploads)]

    def search(self, form: forms.Search) -> Hits:
        limits = {"k": form.k, "max_overlap": form.max_overlap, "exact": form.exact, "distinct": form.distinct}
        return self.core.search(self.request(form, **limits))

    def request(self, form: forms.Query, **more: Any) -> Request:
        """Return a form's query as the library takes it, with any more of a request's fields."""
        return Request(
            text=form.text,
            like=self.examples(form),
            unlike=form.unlike,
            at=form.at,
            plus=form.plus,
            minus=form.minus,
            alpha=form.alpha,
            method=form.method,
            vocabulary=form.vocabulary,
            filters=form.to_filters(),
            **more,
        )
