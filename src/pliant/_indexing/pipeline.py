"""Files to vectors, with decoding and inference running at once in bounded memory."""

import os
import threading
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pliant._base.errors import PliantError, gist
from pliant._base.model import Preprocess
from pliant._base.scene import Picture, Scene
from pliant._base.vectors import Floats, Pixels, unit_rows
from pliant._encoders.encoder import Encoder
from pliant._encoders.runtime import ImageRunner
from pliant._sources.images import BadImageError, read_and_hash

if TYPE_CHECKING:
    from pliant._sources.scenes.render import SceneReader

A = TypeVar("A")
B = TypeVar("B")

READERS = min(16, os.cpu_count() or 1)


@dataclass
class Job:
    """A file or a tile on its way. It ends with a `vector` or an `error`, so results cannot slip between files.

    A tile with too few valid pixels ends with neither.
    """

    picture: Picture
    ticket: Any = None  # the caller's own, to know it by
    sha256: bytes = b""  # of an image file
    pixels: Pixels | None = None
    vector: Floats | None = None
    error: Exception | None = None


Embed = Callable[[Iterable[Job], int], Generator[Job, None, None]]  # takes jobs and their count, and finishes them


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


def embed_jobs(encoder: Encoder, waiting: Iterable[Job], count: int) -> Generator[Job, None, None]:
    """Each job finished, in order. The model loads only when some picture has decoded."""
    steps = encoder.preprocess
    with (
        closing(_OpenScenes()) as scenes,
        closing(in_threads(lambda job: _read(job, steps, scenes), waiting, READERS)) as jobs,
    ):
        for job in jobs:
            if job.pixels is None:
                yield job
                continue
            runner = encoder.image_runner(bulk=count > 4)
            yield from _embed_all(chain([job], jobs), runner)


class _OpenScenes:
    """A reader for each scene that is being read, and for the latest one between its tiles."""

    def __init__(self) -> None:
        self._readers: dict[str, SceneReader] = {}
        self._users: Counter[str] = Counter()
        self._lock = threading.Lock()

    @contextmanager
    def reader(self, location: str, scene: Scene) -> Iterator["SceneReader"]:
        from pliant._sources.scenes.render import SceneReader

        with self._lock:
            if location not in self._readers:
                self.close()
                self._readers[location] = SceneReader(location, scene)
            self._users[location] += 1
        try:
            yield self._readers[location]
        finally:
            with self._lock:
                self._users[location] -= 1

    def close(self) -> None:
        """Closes those that are not in use."""
        for location in [location for location in self._readers if not self._users[location]]:
            self._readers.pop(location).close()
            del self._users[location]


def _embed_all(jobs: Iterable[Job], runner: ImageRunner) -> Iterator[Job]:
    groups = _full_batches(jobs, runner.batch_size)
    with closing(in_threads(lambda group: _embed(group, runner), groups, runner.streams)) as finished:
        for group in finished:
            yield from group


def _full_batches(jobs: Iterable[Job], size: int) -> Iterator[list[Job]]:
    """Jobs with no pixels ride along, and take no place in the model's batch."""
    group: list[Job] = []
    for job in jobs:
        group.append(job)
        if len(group) >= size + 64 or sum(job.pixels is not None for job in group) == size:
            yield group
            group = []
    if group:
        yield group


def _read(job: Job, steps: Preprocess, scenes: _OpenScenes) -> Job:
    location, scene = job.picture.location, job.picture.scene
    try:
        if scene is None:
            image, job.sha256 = read_and_hash(Path(location), steps.decode_size)
        else:
            with scenes.reader(location, scene) as reader:
                image, valid = reader.picture(job.picture.window or scene.whole, steps.decode_size)
            if valid < scene.look.min_valid:
                return job
    except (PliantError, OSError) as error:
        job.error = (BadImageError if isinstance(error, BadImageError) else PliantError)(gist(error))
        return job
    job.pixels = steps.pixels(image)
    return job


def _embed(jobs: list[Job], runner: ImageRunner) -> list[Job]:
    ready = [(job, job.pixels) for job in jobs if job.pixels is not None]
    if ready:
        features = runner(np.stack([pixels for _, pixels in ready]))
        for (job, _), vector in zip(
            ready, unit_rows(features, [job.picture.location for job, _ in ready]), strict=True
        ):
            job.pixels, job.vector = None, vector
    return jobs
