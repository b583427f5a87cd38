"""The audits of reviews. They name items or cells by number, and one that has gone and returned gets its new one."""

import json
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pliant._base.vectors import Floats, Ints
from pliant._store.cells import items_of, with_items
from pliant._store.reader import Reader
from pliant._store.writer import Writer

LATEST, EARLIER = "audits", "earlier_audits"  # the tables of the two that a review can have
MAX_STRATA = 255  # each is stored in a byte

_ITEM_TYPE = np.dtype("<i8")
_RETURNED = "SELECT item, items.id FROM former_items CROSS JOIN items USING (key)"


class Draw(NamedTuple):
    """An item that an audit has drawn, and the id of the last answer that had been given by then."""

    item: int
    after_answer: int


@dataclass(frozen=True)
class StoredAudit:
    """A stratified random sample.

    Attributes
    ----------
    items, strata
        (n,) The items that could be drawn, in rising order, and the stratum of each.
    shares
        (strata,) Each stratum's share of the draws.
    """

    items: Ints
    strata: Ints
    shares: Floats
    draws: list[Draw]


def audit_of(reader: Reader, review: int, table: str = LATEST) -> StoredAudit | None:
    row = reader.db.execute(f"SELECT items, strata, shares FROM {table} WHERE review = ?", (review,)).fetchone()
    if row is None:
        return None
    stored_items, strata, shares = row
    returned = reader.db.execute(_RETURNED).fetchall()
    items, order = np.unique(_renumbered(np.frombuffer(stored_items, _ITEM_TYPE), returned), return_index=True)
    return StoredAudit(
        items=items,
        strata=np.frombuffer(strata, np.uint8).astype(np.int64)[order],
        shares=np.array(json.loads(shares)),
        draws=draws_of(reader, review, table),
    )


def draws_of(reader: Reader, review: int, table: str = LATEST) -> list[Draw]:
    """Return the `draws` of a review's audit, without reading the rest of it."""
    stored = json.loads(reader.value(f"SELECT draws FROM {table} WHERE review = ?", review) or "[]")
    numbers, after_answers = np.array(stored, np.int64).reshape(-1, 2).T
    sql = f"{_RETURNED} WHERE item IN (SELECT value FROM json_each(?))"
    returned = reader.db.execute(sql, (json.dumps(items_of(numbers).tolist()),)).fetchall()
    return list(map(Draw, _renumbered(numbers, returned).tolist(), after_answers.tolist()))


def _renumbered(numbers: Ints, returned: list[tuple[int, int]]) -> Ints:
    """Return the present numbers of some items or cells, given the former and the present one of some items."""
    if not returned:
        return numbers
    former, present = np.transpose(sorted(returned))
    items = items_of(numbers)
    found = np.minimum(np.searchsorted(former, items), len(former) - 1)
    return with_items(numbers, np.where(former[found] == items, present[found], items))


def set_audit(writer: Writer, review: int, table: str, audit: StoredAudit | None) -> None:
    writer.db.execute(f"DELETE FROM {table} WHERE review = ?", (review,))
    if audit is not None:
        items = audit.items.astype(_ITEM_TYPE).tobytes()
        strata = audit.strata.astype(np.uint8).tobytes()
        row = (review, items, strata, json.dumps(audit.shares.tolist()), json.dumps(audit.draws))
        writer.db.execute(f"INSERT INTO {table} (review, items, strata, shares, draws) VALUES (?, ?, ?, ?, ?)", row)
