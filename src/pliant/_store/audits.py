"""The audits of reviews. They name items by number, and an item that has gone and returned gets its new one."""

import json
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pliant._base.vectors import Floats, Ints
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
    items = np.frombuffer(stored_items, _ITEM_TYPE).copy()
    former, present = np.array(reader.db.execute(_RETURNED).fetchall(), np.int64).reshape(-1, 2).T
    _, in_audit, in_former = np.intersect1d(items, former, return_indices=True)
    items[in_audit] = present[in_former]

    items, order = np.unique(items, return_index=True)
    return StoredAudit(
        items=items,
        strata=np.frombuffer(strata, np.uint8).astype(np.int64)[order],
        shares=np.array(json.loads(shares)),
        draws=draws_of(reader, review, table),
    )


def draws_of(reader: Reader, review: int, table: str = LATEST) -> list[Draw]:
    """Return the `draws` of a review's audit, without reading the rest of it."""
    stored = reader.value(f"SELECT draws FROM {table} WHERE review = ?", review) or "[]"
    sql = f"{_RETURNED} WHERE item IN (SELECT json_extract(value, '$[0]') FROM json_each(?))"
    present = dict(reader.db.execute(sql, (stored,)))
    return [Draw(present.get(item, item), after_answer) for item, after_answer in json.loads(stored)]


def set_audit(writer: Writer, review: int, table: str, audit: StoredAudit | None) -> None:
    writer.db.execute(f"DELETE FROM {table} WHERE review = ?", (review,))
    if audit is not None:
        items = audit.items.astype(_ITEM_TYPE).tobytes()
        strata = audit.strata.astype(np.uint8).tobytes()
        row = (review, items, strata, json.dumps(audit.shares.tolist()), json.dumps(audit.draws))
        writer.db.execute(f"INSERT INTO {table} (review, items, strata, shares, draws) VALUES (?, ?, ?, ?, ?)", row)
