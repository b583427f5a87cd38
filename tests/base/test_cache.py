import time
from concurrent.futures import ThreadPoolExecutor

from pliant._base.cache import SharedCache


def test_threads_that_want_one_value_make_it_once():
    cache = SharedCache(1)

    def make():
        time.sleep(0.01)
        return object()

    with ThreadPoolExecutor(4) as pool:
        values = list(pool.map(lambda _: cache.get_or_make("key", make), range(4)))
    assert len(set(values)) == 1


def test_the_least_recently_used_value_goes_first():
    cache = SharedCache(2)
    for key in "abac":
        cache.get_or_make(key, key.upper)
    assert cache.to_dict() == {"a": "A", "c": "C"}
