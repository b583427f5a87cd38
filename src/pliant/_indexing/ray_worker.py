"""What runs on a Ray cluster: workers that embed pictures, and a ledger that finds the pictures which kill them.

Ray restarts a worker that dies, and gives it its task again, for ever. So each attempt is first entered in the ledger.
A task that has been begun too often is done one picture at a time, and a picture that has been is given up.
"""

import os
import pickle
from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.model import ModelCard
from pliant._base.scene import Picture
from pliant._base.vectors import Floats
from pliant._cells.blocks import Arrays, Block, compute_arrays
from pliant._encoders.encoder import Encoder
from pliant._encoders.runtime import THREADS_VARIABLE
from pliant._indexing.pipeline import Job, embed_jobs

JOBS_PER_TASK = 64  # go to a worker together; a scene's neighbouring tiles share decoded blocks
MAX_ATTEMPTS = 2  # at a whole task, and then at each of its pictures

Ask = Callable[..., Any]  # calls a method of the `Ledger`, given its name and its arguments


class Outcome(NamedTuple):
    """The fields of a finished `Job` that a worker sends back."""

    sha256: bytes
    miniature: bytes | None
    vector: Floats | None
    error: Exception | None


class Ledger:
    """A Ray actor that outlives the workers. It counts attempts, and keeps the results of single steps."""

    def __init__(self) -> None:
        self._attempts: Counter[Hashable] = Counter()
        self._results: dict[Hashable, Any] = {}

    def begin(self, step: Hashable) -> tuple[int, Any]:
        """Return which attempt at a step this is, and the result of any earlier one that was finished."""
        self._attempts[step] += 1
        return self._attempts[step], self._results.get(step)

    def finish(self, step: Hashable, result: Any) -> None:
        self._attempts[step] = 0
        self._results[step] = result


class Worker:
    """A Ray actor that embeds pictures on some `threads`. It holds the model from its first task on.

    A task is a pickled pair of its number and its pictures. A result is a pickled pair of that number
    and either an `Outcome` for each picture or one PliantError, which Ray would bury if it was raised.
    """

    def __init__(self, card: ModelCard, runtime: str, threads: int | None, ask: Ask) -> None:
        if threads is not None:
            os.environ[THREADS_VARIABLE] = str(threads)
        self._encoder = Encoder(card, runtime)
        self._ask = ask

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        results = []
        for task in batch["task"]:
            number, pictures = pickle.loads(task)
            attempt, _ = self._ask("begin", number)
            outcomes: list[Outcome] | PliantError
            try:
                outcomes = self._embed(pictures) if attempt <= MAX_ATTEMPTS else self._embed_singly(number, pictures)
            except PliantError as error:
                outcomes = error
            results.append(pickle.dumps((number, outcomes)))
        return {"result": np.array(results, object)}

    def _embed(self, pictures: list[Picture]) -> list[Outcome]:
        with closing(embed_jobs(self._encoder, map(Job, pictures), JOBS_PER_TASK)) as jobs:
            return [Outcome(job.sha256, job.miniature, job.vector, job.error) for job in jobs]

    def _embed_singly(self, number: int, pictures: list[Picture]) -> list[Outcome]:
        """The model loads in a step of its own, so that no picture is blamed for it."""
        attempt, _ = self._ask("begin", (number, "model"))
        if attempt > MAX_ATTEMPTS:
            raise PliantError("It dies while it loads the model. It may need more memory.")
        self._encoder.image_runner(bulk=True)
        self._ask("finish", (number, "model"), None)

        outcomes = []
        for index, picture in enumerate(pictures):
            attempt, outcome = self._ask("begin", (number, index))
            if outcome is None and attempt > MAX_ATTEMPTS:
                outcome = Outcome(b"", None, None, PliantError("it killed its Ray worker each time that it was read"))
            elif outcome is None:
                (outcome,) = self._embed([picture])
                self._ask("finish", (number, index), outcome)
            outcomes.append(outcome)
        return outcomes


def blocks_on_worker(blocks: list[Block], kind: str) -> Arrays | PliantError:
    """Return the arrays of some blocks, computed on one core; or the error, which Ray would bury if it was raised."""
    os.environ[THREADS_VARIABLE] = "1"
    try:
        return compute_arrays(blocks, kind)
    except PliantError as error:
        return error
