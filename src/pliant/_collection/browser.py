"""Looking through a collection without a query, as the page, the command line and the estimators do."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from pliant._base.errors import PliantError
from pliant._base.vectors import Floats
from pliant._cells.views import marked_item
from pliant._review.opening import list_reviews
from pliant._search.filters import Filters
from pliant._search.ranking import highest
from pliant._search.workspace import Workspace
from pliant._store.reader import Item
from pliant._store.schema import SPLIT_FACTOR

LabelColumns = dict[str, list[str | None]]  # for each factor, every item's label or None

_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Page(NamedTuple):
    """Some of the items that pass a filter, and how many pass it in all."""

    items: list[Item]
    total: int


class Snapshot(NamedTuple):
    """Ids, vectors (n, d) and labels of one moment, so that they line up even while another process writes.

    The labels are people's alone: a model that learnt from its own guesses would seem better than it is.
    """

    ids: list[str]
    vectors: Floats
    labels: LabelColumns


class Browser:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._database = workspace.database

    def page(self, filters: Filters, offset: int, limit: int, *, varied: bool = False) -> Page:
        """Return the items that pass some filters, from `offset` on: in the order of indexing, or else `varied`."""
        with self._workspace.viewing(may_be_empty=True) as (reader, cache, context):
            items = cache.items[filters.mask(reader, cache, context)] if len(cache) else cache.items
            total = len(items)
            end = min(offset + limit, total)
            if varied and end:
                # Fibonacci hashing: the first few are spread evenly over all, and keep their order as others come.
                items = items[highest(items * _GOLDEN_RATIO % 1, end)]
            return Page(reader.describe(items[min(offset, end) : end].tolist()), total)

    def item(self, number: int) -> Item:
        with self._database.reading() as reader:
            return reader.describe([number])[0]

    def filter_problem(self, filters: Filters) -> str | None:
        """Return why some filters cannot be applied, if they cannot."""
        with self._workspace.viewing(may_be_empty=True) as state:
            try:
                filters.mask(*state)
            except PliantError as error:
                return str(error)
        return None

    def snapshot(self) -> Snapshot:
        with self._database.reading() as reader:
            vectors = self._workspace.vector_files.matrix(reader)
            return Snapshot(reader.keys(), vectors, reader.label_columns(with_guesses=False))

    def status(self) -> dict[str, Any]:
        """Return the number of items, and a version that changes with every change to the collection."""
        with self._database.reading() as reader:
            return {"items": reader.count(), "version": reader.meta("version")}

    def items(self, ids: Iterable[str]) -> list[Item]:
        """Return the records of those of `ids` that the collection has."""
        with self._database.reading() as reader:
            numbers = [reader.find(key) for key in ids]
            return reader.describe(number for number in numbers if number is not None)

    def item_or_cell(self, key: str) -> Item | None:
        """Return the record of an item, or else of a cell among its surroundings."""
        with self._database.reading() as reader:
            number = reader.find(key)
            return marked_item(reader, key) if number is None else reader.describe([number])[0]

    def has_splits(self) -> bool:
        """Whether its images are in two splits or more."""
        with self._database.reading() as reader:
            return len(reader.label_counts().get(SPLIT_FACTOR, ())) > 1

    def id_prefixes(self) -> dict[Path, str]:
        """Return, for each source's folder, what its items' ids begin with."""
        with self._database.reading() as reader:
            return reader.prefixes()

    def reviews(self, *, deleted: bool = False) -> list[dict[str, Any]]:
        with self._database.reading() as reader:
            return list_reviews(reader, deleted=deleted)
