"""Many small matrix jobs, a core each. BLAS gains little from spreading one small product over cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

# Applies a function to each job, and returns the results in order.
Map = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]


@cache
def _controller() -> ThreadpoolController:
    """Return one shared controller, since making one scans every loaded library."""
    return ThreadpoolController()


@contextmanager
def core_pool() -> Iterator[Map]:
    """Yield a `map` that runs on as many threads as BLAS would use, and limit BLAS to one thread meanwhile."""
    blas = _controller().select(user_api="blas")
    threads = max((library["num_threads"] for library in blas.info()), default=1)
    with blas.limit(limits=1), ThreadPoolExecutor(threads) as pool:
        yield lambda work, jobs: list(pool.map(work, jobs))
