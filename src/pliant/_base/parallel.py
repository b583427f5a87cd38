"""Many small matrix jobs, a core each. BLAS gains little from spreading one small product over cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

Map = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]

_controller = cache(ThreadpoolController)


@contextmanager
def job_for_each_core() -> Iterator[Map]:
    """Gives a `map` over as many threads as BLAS would use, and holds BLAS to one meanwhile."""
    blas = _controller().select(user_api="blas")
    threads = max((library["num_threads"] for library in blas.info()), default=1)
    with blas.limit(limits=1), ThreadPoolExecutor(threads) as pool:
        yield lambda work, jobs: list(pool.map(work, jobs))
