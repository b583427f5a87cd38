"""A least-recently-used cache that threads can share."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from cachetools import LRUCache

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class SharedCache(Generic[Key, Value]):
    """A `cachetools.LRUCache` behind a lock.

    The lock is held while a value is made, so threads that want the same value wait for the first
    one, and do not each compute it.
    """

    def __init__(self, max_size: int) -> None:
        self._values: LRUCache[Key, Value] = LRUCache(max_size)
        self._lock = threading.RLock()

    def get(self, key: Key) -> Value | None:
        with self._lock:
            return self._values.get(key)

    def get_or_make(self, key: Key, make: Callable[[], Value]) -> Value:
        """Return the value of `key`, and call `make` for it if it is not cached."""
        with self._lock:
            if key not in self._values:
                self._values[key] = make()
            return self._values[key]

    def to_dict(self) -> dict[Key, Value]:
        """Return a copy of all that is cached."""
        with self._lock:
            return dict(self._values)
