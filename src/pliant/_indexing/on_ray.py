"""Embedding on a Ray cluster. Workers get paths and windows, run the same code as a local run, and send back vectors.

The driver stays the one writer. It commits a job's vector under the job's id, so doing any part again is harmless.
"""

import logging
import os
import pickle
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, redirect_stdout
from typing import Any

import numpy as np

from pliant._base.errors import PliantError, gist, import_extra
from pliant._base.model import ModelCard
from pliant._encoders.encoder import Encoder
from pliant._indexing.pipeline import Embed, Job, batches, embed_jobs

TASK = 64  # jobs that go to a worker together; a scene's neighbouring tiles share decoded blocks
ROUND = 250_000  # jobs that the driver holds at once; the workers live for a round

_QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_PROMPT_ENABLED": "0", "RAY_DATA_DISABLE_PROGRESS_BARS": "1"}


class Worker:
    """Holds the model from its first task on."""

    def __init__(self) -> None:
        self._encoder: Encoder | None = None

    def __call__(self, batch: dict[str, Any], card: ModelCard, runtime: str) -> dict[str, Any]:
        """A model that will not load is told as a result, which Ray would otherwise bury in its own report."""
        self._encoder, results = self._encoder or Encoder(card, runtime), []
        for task in batch["task"]:
            number, pictures = pickle.loads(task)
            try:
                with closing(embed_jobs(self._encoder, map(Job, pictures), TASK)) as jobs:
                    results.append(pickle.dumps((number, [(job.sha256, job.vector, job.error) for job in jobs])))
            except PliantError as error:
                results.append(pickle.dumps((number, error)))
        return {"result": np.array(results, object)}


@contextmanager
def ray_workers(address: str | None, encoder: Encoder) -> Iterator[Embed | None]:
    """None for no address. The cluster is not contacted until there is something to embed."""
    if address is None:
        yield None
        return
    os.environ.update(_QUIET)
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # its core logs, as errors, warnings on Ray Data's own ways
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this keeps Ray to loopback
    ray = import_extra("ray", "ray", "Indexing on Ray")
    import_extra("ray.data", "ray", "Indexing on Ray")
    borrowed = ray.is_initialized()

    def embed(waiting: Iterable[Job], count: int) -> Generator[Job, None, None]:
        for jobs in batches(waiting, ROUND):
            if not ray.is_initialized():
                _connect(ray, address)
            yield from _run_round(ray, list(batches(jobs, TASK)), encoder)

    with redirect_stdout(sys.stderr):  # Ray prints, even as it shuts down, and standard output is for results
        try:
            yield embed
        finally:
            if not borrowed:
                ray.shutdown()


def _connect(ray: Any, address: str) -> None:
    own = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"} if address == "local" else {}
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise PliantError(f"Cannot join the Ray cluster {address}: {gist(error)}.") from error
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)


def _run_round(ray: Any, tasks: list[list[Job]], encoder: Encoder) -> Iterator[Job]:
    card = encoder.card if encoder.card.fingerprint else encoder.load()  # so that a worker with other weights refuses
    rows = [{"task": pickle.dumps((number, [job.picture for job in task]))} for number, task in enumerate(tasks)]
    count, needs = _pool(ray)
    try:
        results = ray.data.from_items(rows, override_num_blocks=len(rows)).map_batches(
            Worker,
            fn_args=(card, encoder.choice),
            compute=ray.data.ActorPoolStrategy(size=min(count, len(rows))),
            batch_size=None,
            **needs,
        )
        for batch in results.iter_batches(batch_size=None, prefetch_batches=0):
            for number, outcomes in map(pickle.loads, batch["result"]):
                if isinstance(outcomes, PliantError):
                    raise PliantError(f"On a Ray worker: {outcomes}")
                task, tasks[number] = tasks[number], []  # one that Ray ran twice counts once
                for job, outcome in zip(task, outcomes, strict=False):
                    job.sha256, job.vector, job.error = outcome
                    yield job
    except ray.exceptions.RayError as error:
        cause = gist(ValueError(str(error).strip().splitlines()[-1]))
        raise PliantError(f"Ray failed: {cause}. What was finished is saved; run this again to go on.") from error


def _pool(ray: Any) -> tuple[int, dict[str, float]]:
    """A worker for each GPU, if there are any; else for each machine's worth of cores, since the model uses all."""
    machines = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    if gpus := int(sum(machine.get("GPU", 0) for machine in machines)):
        return gpus, {"num_gpus": 1}
    if not (cores := [machine["CPU"] for machine in machines if machine.get("CPU", 0) >= 1]):
        raise PliantError("The Ray cluster has no CPU to work on. Add a node.")
    return int(sum(own // min(cores) for own in cores)), {"num_cpus": min(cores)}
