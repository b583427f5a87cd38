"""Many small matrix jobs, a core each. BLAS gains little from spreading one small product over cores."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

# Applies a function to each job, and returns the results in order.
Map = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]

_LIMIT_LOCK = threading.Lock()  # limits are global, so two threads must not set and restore them in turn


@cache
def _controller() -> ThreadpoolController:
    """Return one shared controller, since making one scans every loaded library."""
    import scipy.linalg  # noqa: F401 (so that SciPy's own BLAS is among them)

    return ThreadpoolController()


@contextmanager
def core_pool() -> Iterator[Map]:
    """Yield a `map` that runs on as many threads as BLAS would use, and limit BLAS to one thread meanwhile."""
    blas = _controller().select(user_api="blas")
    threads = max((library["num_threads"] for library in blas.info()), default=1)
    with blas.limit(limits=1), ThreadPoolExecutor(threads) as pool:
        yield lambda work, jobs: list(pool.map(work, jobs))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Run a block with one thread in each BLAS library.

    NumPy and SciPy each bring their own. A loop that calls the two in turn on small arrays is several times slower
    with more threads, because each library's idle threads keep spinning while the other works.
    """
    with _LIMIT_LOCK, _controller().limit(limits=1, user_api="blas"):
        yield
