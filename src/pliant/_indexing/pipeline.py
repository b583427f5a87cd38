"""Files to vectors, with decoding and inference running at once in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.model import Preprocess
from pliant._base.vectors import Floats, Pixels, unit_rows
from pliant._encoders.encoder import Encoder
from pliant._encoders.runtime import ImageRunner
from pliant._sources.images import read_and_hash
from pliant._store.writer import Entry

A = TypeVar("A")
B = TypeVar("B")

READERS = min(16, os.cpu_count() or 1)


@dataclass
class Job:
    """A file on its way. It ends with a `vector` or an `error`, so results cannot slip between files."""

    entry: Entry
    sha256: bytes = b""
    pixels: Pixels | None = None
    vector: Floats | None = None
    error: Exception | None = None


def in_threads(work: Callable[[A], B], inputs: Iterable[A], threads: int) -> Generator[B, None, None]:
    """`map`, in order, with at most two inputs for each thread in hand."""
    pool = ThreadPoolExecutor(threads, "pliant")
    started: deque[Future[B]] = deque()
    try:
        for value in inputs:
            started.append(pool.submit(work, value))
            if len(started) >= 2 * threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def batches(values: Iterable[A], size: int) -> Iterator[list[A]]:
    rest = iter(values)
    while batch := list(islice(rest, size)):
        yield batch


def embed_files(entries: Iterable[Entry], count: int, encoder: Encoder) -> Generator[Job, None, None]:
    """A finished job for each entry, in order. The model loads only when some file has decoded."""
    steps = encoder.preprocess
    with closing(in_threads(lambda entry: _read(entry, steps), entries, READERS)) as jobs:
        for job in jobs:
            if job.error:
                yield job
                continue
            runner = encoder.image_runner(bulk=count > 4)
            yield from _embed_all(chain([job], jobs), runner)


def _embed_all(jobs: Iterable[Job], runner: ImageRunner) -> Iterator[Job]:
    groups = batches(jobs, runner.batch_size)
    with closing(in_threads(lambda group: _embed(group, runner), groups, runner.streams)) as finished:
        for group in finished:
            yield from group


def _read(entry: Entry, steps: Preprocess) -> Job:
    try:
        image, sha256 = read_and_hash(entry.location, steps.decode_size)
    except (PliantError, OSError) as error:
        return Job(entry, error=error.with_traceback(None))
    return Job(entry, sha256, steps.pixels(image))


def _embed(jobs: list[Job], runner: ImageRunner) -> list[Job]:
    ready = [(job, job.pixels) for job in jobs if job.pixels is not None]
    if ready:
        features = runner(np.stack([pixels for _, pixels in ready]))
        for (job, _), vector in zip(ready, unit_rows(features, [job.entry.key for job, _ in ready]), strict=True):
            job.pixels, job.vector = None, vector
    return jobs
