"""Embedding on a Ray cluster. Workers get paths and windows, run the same code as a local run, and send back vectors.

The driver stays the one writer. It commits a job's vector under the job's id, so doing any part again is harmless.
"""

import logging
import os
import pickle
import sys
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import partial
from typing import Any

from pliant._base.errors import PliantError, gist
from pliant._base.installs import import_extra
from pliant._cells.blocks import Arrays, Block, Compute
from pliant._encoders.encoder import Encoder
from pliant._indexing.pipeline import Embed, Job, batches
from pliant._indexing.ray_worker import JOBS_PER_TASK, Ask, Ledger, Worker, blocks_on_worker

JOBS_PER_ROUND = 250_000  # are held by the driver at once; the workers live for one round

_BLOCKS_PER_TASK = 16
_MAX_WORKER_CORES = 16  # one task has this many batches of the model, so more cores would idle
_MIN_USED_SHARE = 0.9  # of a cluster's cores

_QUIET_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_PROMPT_ENABLED": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
}
_LOCAL_CLUSTER_OPTIONS = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}


@contextmanager
def ray_workers(address: str | None, encoder: Encoder) -> Iterator[Embed | None]:
    """Yield a function that embeds jobs on the cluster at `address`, or None if there is no address.

    The cluster is not contacted until there is something to embed.
    """
    if address is None:
        yield None
        return

    def embed(jobs: Iterable[Job], count: int) -> Generator[Job, None, None]:
        for round_jobs in batches(jobs, JOBS_PER_ROUND):
            if not ray.is_initialized():
                _connect(ray, address)
            yield from _run_round(ray, list(batches(round_jobs, JOBS_PER_TASK)), encoder)

    with _using_ray(address) as ray:
        yield embed


@contextmanager
def ray_blocks(address: str | None) -> Iterator[Compute | None]:
    """Do as `ray_workers`, for a function that computes the features of blocks. Those need CPUs alone."""
    if address is None:
        yield None
        return
    with _using_ray(address) as ray:

        def compute(blocks: Sequence[Block], kind: str) -> Iterator[tuple[int, Arrays]]:
            if not ray.is_initialized():
                _connect(ray, address)
            task = ray.remote(num_cpus=1)(blocks_on_worker)
            waiting: dict[Any, int] = {}  # how many blocks each task has

            def finished() -> tuple[int, Arrays]:
                (done,), _ = ray.wait(list(waiting))
                if isinstance(arrays := ray.get(done), PliantError):
                    raise PliantError(f"On a Ray worker: {arrays}")
                return waiting.pop(done), arrays

            with _as_own_errors(ray):
                for some in batches(blocks, _BLOCKS_PER_TASK):
                    waiting[task.remote(some, kind)] = len(some)
                    if len(waiting) > 2 * ray.cluster_resources().get("CPU", 1):
                        yield finished()
                while waiting:
                    yield finished()

        yield compute


@contextmanager
def _using_ray(address: str) -> Iterator[Any]:
    """Yield Ray's module. If the caller had started Ray, it stays running."""
    ray = _import_ray(local=address == "local")
    was_running = ray.is_initialized()
    with redirect_stdout(sys.stderr):  # Ray prints, even as it shuts down, and standard output is for results
        try:
            yield ray
        finally:
            if not was_running:
                ray.shutdown()


@contextmanager
def _as_own_errors(ray: Any) -> Iterator[None]:
    try:
        yield
    except ray.exceptions.RayError as error:
        last_line = str(error).strip().splitlines()[-1]  # the lines before it are a remote traceback
        cause = gist(ValueError(last_line))
        raise PliantError(f"Ray failed: {cause}. What was finished is saved; run this again to go on.") from error


def _import_ray(*, local: bool) -> Any:
    """Import Ray and Ray Data with their usage reports and progress bars switched off."""
    os.environ.update(_QUIET_ENVIRONMENT)
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # Ray's core logs Ray Data's normal behaviour as errors
    if local:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this keeps Ray to loopback
        os.environ.setdefault("RAY_AUTH_MODE", "token")  # and this keeps the machine's other users out
    ray = import_extra("ray", "ray", "Indexing on Ray")
    import_extra("ray.data", "ray", "Indexing on Ray")
    return ray


def _connect(ray: Any, address: str) -> None:
    options = _LOCAL_CLUSTER_OPTIONS if address == "local" else {}
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise PliantError(f"Cannot join the Ray cluster {address}: {gist(error)}.") from error
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)


def _run_round(ray: Any, tasks: list[list[Job]], encoder: Encoder) -> Iterator[Job]:
    """Run some tasks on a new pool of workers, and yield their jobs as they finish, in any order."""
    # With the fingerprint in the card, a worker that finds other weights refuses to work.
    card = encoder.card if encoder.card.fingerprint else encoder.load()
    rows = []
    for number, jobs in enumerate(tasks):
        pictures = [job.picture for job in jobs]
        rows.append({"task": pickle.dumps((number, pictures))})
    worker_count, worker_resources = _plan_workers([node["Resources"] for node in ray.nodes() if node["Alive"]])
    unfinished = dict(enumerate(tasks))
    with _as_own_errors(ray):
        results = ray.data.from_items(rows, override_num_blocks=len(rows)).map_batches(
            Worker,
            fn_constructor_args=(card, encoder.requested_runtime, worker_resources.get("num_cpus"), _start_ledger(ray)),
            compute=ray.data.ActorPoolStrategy(size=min(worker_count, len(rows))),
            batch_size=1,  # task; with a GPU, Ray wants a number
            **worker_resources,
        )
        for batch in results.iter_batches(batch_size=None, prefetch_batches=0):
            for result in batch["result"]:
                yield from _finish_task(result, unfinished)


def _finish_task(result: bytes, unfinished: dict[int, list[Job]]) -> Iterator[Job]:
    """Yield the jobs of the task that a worker's result is for, each with its outcome filled in."""
    number, outcomes = pickle.loads(result)
    if isinstance(outcomes, PliantError):
        raise PliantError(f"On a Ray worker: {outcomes}")
    if number not in unfinished:  # Ray ran this task twice
        return
    for job, outcome in zip(unfinished.pop(number), outcomes, strict=True):
        job.sha256 = outcome.sha256
        job.miniature = outcome.miniature
        job.vector = outcome.vector
        job.error = outcome.error
        yield job


def _start_ledger(ray: Any) -> Ask:
    """Start a `Ledger` on this machine, which must live as long as the run anyway. It ends with its last user."""
    here = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), True)
    options = {"num_cpus": 0, "max_restarts": -1, "max_task_retries": -1, "scheduling_strategy": here}
    return partial(_ask, ray.remote(Ledger).options(**options).remote())


def _ask(ledger: Any, method: str, *arguments: Any) -> Any:
    import ray

    return ray.get(getattr(ledger, method).remote(*arguments))


def _plan_workers(machines: list[dict[str, float]]) -> tuple[int, dict[str, int]]:
    """Return how many workers to start on machines with these resources, and what each one reserves.

    There is a worker for each GPU, if there are any. Otherwise the workers are as large as they can be while they
    use nearly all cores, since each holds a copy of the model.
    """
    gpu_count = int(sum(machine.get("GPU", 0) for machine in machines))
    if gpu_count:
        return gpu_count, {"num_gpus": 1}
    core_counts = [int(machine.get("CPU", 0)) for machine in machines]
    if not any(core_counts):
        raise PliantError("The Ray cluster has no CPU to work on. Add a node.")
    worker_counts = {size: sum(cores // size for cores in core_counts) for size in range(1, _MAX_WORKER_CORES + 1)}
    size = max(size for size, count in worker_counts.items() if size * count >= _MIN_USED_SHARE * sum(core_counts))
    return worker_counts[size], {"num_cpus": size}
