"""Giving each of the people who answer one review their own images."""

import threading
from collections.abc import Callable, Iterable

from cachetools import TTLCache

_LEASE_SECONDS = 30 * 60
_MAX_LEASES = 256


class Leases:
    """The ids that each client of each review was last shown. They lapse, since a closed page says nothing."""

    def __init__(self) -> None:
        self._held: TTLCache[tuple[str, str], frozenset[str]] = TTLCache(_MAX_LEASES, _LEASE_SECONDS)
        self._lock = threading.RLock()

    def take(self, review: str, client: str | None, count: int, first: Callable[[int], list[str]]) -> list[str]:
        """Return up to `count` ids that no other client holds, and hold them. `first` gives the best so many ids.

        If others hold all that are left, those are shared. With no client, nothing is held or passed over.
        """
        if client is None:
            return first(count)
        with self._lock:
            others = [ids for key, ids in self._held.items() if key[0] == review and key[1] != client]
            taken = frozenset[str]().union(*others)
            offered = first(count + len(taken))
            own = ([key for key in offered if key not in taken] or offered)[:count]
            self.hold(review, client, own)
            return own

    def hold(self, review: str, client: str, ids: Iterable[str]) -> None:
        with self._lock:
            self._held[review, client] = frozenset(ids)
