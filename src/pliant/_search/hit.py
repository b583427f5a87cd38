"""One hit of a search."""

from pathlib import Path
from typing import Any

from pliant._io import markup
from pliant._io.tables.own_columns import LABEL_PREFIX
from pliant._io.thumbnails import thumbnail_grid
from pliant._store.reader import Item


class Hit(dict[str, Any]):
    """One of `Hits`: a dictionary with ``rank``, ``id``, ``score``, ``path``, any dates, and a key for each label.

    In a search for change, ``changed`` has the column, row, width and height in its scene of each changed part.

    It can be given to `Collection.search` as an example.
    """

    def __init__(self, item: Item, rank: int, score: float) -> None:
        super().__init__(rank=rank, id=item.id, score=score, path=None if item.path is None else str(item.path))
        self._item = item
        if item.date:
            self["date"] = item.date
        if item.earlier:
            self.update(before_id=item.earlier.id, before_date=item.earlier.date)
        if item.changed:
            self["changed"] = list(map(list, item.changed))
        for factor, label in item.labels.items():
            self[LABEL_PREFIX + factor if factor in self else factor] = label

    @property
    def rank(self) -> int:
        """Its place among the hits, from 1."""
        return self["rank"]

    @property
    def id(self) -> str:
        """The image's id."""
        return self["id"]

    @property
    def score(self) -> float:
        """Its score, which compares only with those of the same search."""
        return self["score"]

    @property
    def path(self) -> Path | None:
        """Its file, if it has one on a local disk."""
        return self._item.path

    @property
    def labels(self) -> dict[str, str]:
        """Its labels, by factor."""
        return self._item.labels

    def _repr_html_(self) -> str:
        return markup.panel(self.id, thumbnail_grid([self._item], [f"rank {self.rank}, score {self.score:.3f}"]))
