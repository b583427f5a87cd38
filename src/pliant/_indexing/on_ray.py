"""Embedding on a Ray cluster. Workers get paths and windows, run the same code as a local run, and send back vectors.

The driver stays the one writer. It commits a job's vector under the job's id, so doing any part again is harmless.
"""

import logging
import os
import pickle
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, redirect_stdout
from typing import Any, NamedTuple

import numpy as np

from pliant._base.errors import PliantError, gist, import_extra
from pliant._base.model import ModelCard
from pliant._base.scene import Picture
from pliant._base.vectors import Floats
from pliant._encoders.encoder import Encoder
from pliant._indexing.pipeline import Embed, Job, batches, embed_jobs

JOBS_PER_TASK = 64  # go to a worker together; a scene's neighbouring tiles share decoded blocks
JOBS_PER_ROUND = 250_000  # are held by the driver at once; the workers live for one round

_QUIET_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_PROMPT_ENABLED": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
}
_LOCAL_CLUSTER_OPTIONS = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}


class Outcome(NamedTuple):
    """The fields of a finished `Job` that a worker sends back."""

    sha256: bytes
    vector: Floats | None
    error: Exception | None


class Worker:
    """A Ray actor that embeds pictures. It holds the model from its first task on.

    A task is a pickled pair of its number and its pictures. A result is a pickled pair of that number
    and either an `Outcome` for each picture or one PliantError.
    """

    def __init__(self) -> None:
        self._encoder: Encoder | None = None

    def __call__(self, batch: dict[str, Any], card: ModelCard, runtime: str) -> dict[str, Any]:
        if self._encoder is None:
            self._encoder = Encoder(card, runtime)
        results = []
        for task in batch["task"]:
            number, pictures = pickle.loads(task)
            outcomes = _embed_pictures(self._encoder, pictures)
            results.append(pickle.dumps((number, outcomes)))
        return {"result": np.array(results, object)}


def _embed_pictures(encoder: Encoder, pictures: list[Picture]) -> list[Outcome] | PliantError:
    """Return each picture's outcome, or the error if the model does not load, which Ray would bury if it was raised."""
    try:
        with closing(embed_jobs(encoder, map(Job, pictures), JOBS_PER_TASK)) as jobs:
            return [Outcome(job.sha256, job.vector, job.error) for job in jobs]
    except PliantError as error:
        return error


@contextmanager
def ray_workers(address: str | None, encoder: Encoder) -> Iterator[Embed | None]:
    """Yield a function that embeds jobs on the cluster at `address`, or None if there is no address.

    The cluster is not contacted until there is something to embed. If the caller had started Ray, it stays running.
    """
    if address is None:
        yield None
        return
    ray = _import_ray(local=address == "local")
    was_running = ray.is_initialized()

    def embed(jobs: Iterable[Job], count: int) -> Generator[Job, None, None]:
        for round_jobs in batches(jobs, JOBS_PER_ROUND):
            if not ray.is_initialized():
                _connect(ray, address)
            yield from _run_round(ray, list(batches(round_jobs, JOBS_PER_TASK)), encoder)

    with redirect_stdout(sys.stderr):  # Ray prints, even as it shuts down, and standard output is for results
        try:
            yield embed
        finally:
            if not was_running:
                ray.shutdown()


def _import_ray(*, local: bool) -> Any:
    """Import Ray and Ray Data with their usage reports and progress bars switched off."""
    os.environ.update(_QUIET_ENVIRONMENT)
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # Ray's core logs Ray Data's normal behaviour as errors
    if local:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this keeps Ray to loopback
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
    worker_count, worker_resources = _plan_workers(ray)
    unfinished = dict(enumerate(tasks))
    try:
        results = ray.data.from_items(rows, override_num_blocks=len(rows)).map_batches(
            Worker,
            fn_args=(card, encoder.requested_runtime),
            compute=ray.data.ActorPoolStrategy(size=min(worker_count, len(rows))),
            batch_size=None,
            **worker_resources,
        )
        for batch in results.iter_batches(batch_size=None, prefetch_batches=0):
            for result in batch["result"]:
                yield from _finish_task(result, unfinished)
    except ray.exceptions.RayError as error:
        last_line = str(error).strip().splitlines()[-1]  # the lines before it are a remote traceback
        cause = gist(ValueError(last_line))
        raise PliantError(f"Ray failed: {cause}. What was finished is saved; run this again to go on.") from error


def _finish_task(result: bytes, unfinished: dict[int, list[Job]]) -> Iterator[Job]:
    """Yield the jobs of the task that a worker's result is for, each with its outcome filled in."""
    number, outcomes = pickle.loads(result)
    if isinstance(outcomes, PliantError):
        raise PliantError(f"On a Ray worker: {outcomes}")
    if number not in unfinished:  # Ray ran this task twice
        return
    for job, outcome in zip(unfinished.pop(number), outcomes, strict=True):
        job.sha256 = outcome.sha256
        job.vector = outcome.vector
        job.error = outcome.error
        yield job


def _plan_workers(ray: Any) -> tuple[int, dict[str, float]]:
    """Return how many workers to start, and the resources that each one reserves.

    There is a worker for each GPU, if there are any. Otherwise each worker gets as many cores as the
    smallest machine has, since the model uses all the cores of its machine.
    """
    machines = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    gpu_count = int(sum(machine.get("GPU", 0) for machine in machines))
    if gpu_count:
        return gpu_count, {"num_gpus": 1}
    core_counts = [machine["CPU"] for machine in machines if machine.get("CPU", 0) >= 1]
    if not core_counts:
        raise PliantError("The Ray cluster has no CPU to work on. Add a node.")
    cores_per_worker = min(core_counts)
    worker_count = int(sum(cores // cores_per_worker for cores in core_counts))
    return worker_count, {"num_cpus": cores_per_worker}
