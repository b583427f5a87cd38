"""Files to vectors, with decoding and inference running at once in bounded memory."""

import os
import threading
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pliant._base.errors import BadImageError, PliantError, gist
from pliant._base.miniatures import miniature_of
from pliant._base.model import Preprocess
from pliant._base.scene import Picture, Scene
from pliant._base.vectors import Floats, Pixels, unit_rows
from pliant._encoders.encoder import Encoder
from pliant._encoders.runtime import ImageRunner
from pliant._io.images import read_and_hash

if TYPE_CHECKING:
    from pliant._geo.scenes.render import SceneReader

Input = TypeVar("Input")
Output = TypeVar("Output")

READER_THREADS = min(16, os.cpu_count() or 1)  # that read and decode files

_INPUTS_PER_THREAD = 2  # one in work and one waiting, so that a thread is never idle and memory stays bounded
_MAX_INTERACTIVE_JOBS = 4  # up to this many, the model is set up for latency and not for throughput
_MAX_EXTRA_JOBS = 64  # beyond the batch size in one group, so that a long run of bad files cannot hold up results


@dataclass
class Job:
    """An image or a tile on its way through the pipeline.

    A job carries its own result, so results cannot slip between files. It ends with a `vector` or
    an `error`, or with neither if it is a tile with too few valid pixels.
    """

    picture: Picture
    tag: Any = None  # whatever the caller needs to recognise the job when it comes back
    sha256: bytes = b""  # of an image file; empty for a tile
    miniature: bytes | None = None
    pixels: Pixels | None = None  # set between decoding and inference
    vector: Floats | None = None
    error: Exception | None = None


# Takes jobs and their expected count, and yields each job when it is finished.
Embed = Callable[[Iterable[Job], int], Generator[Job, None, None]]


def in_threads(work: Callable[[Input], Output], inputs: Iterable[Input], threads: int) -> Generator[Output, None, None]:
    """Like `map`, on a pool of threads. Results keep their order, and only a few inputs are read ahead."""
    pool = ThreadPoolExecutor(threads, thread_name_prefix="pliant")
    started: deque[Future[Output]] = deque()
    try:
        for value in inputs:
            started.append(pool.submit(work, value))
            if len(started) >= _INPUTS_PER_THREAD * threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def batches(values: Iterable[Input], size: int) -> Iterator[list[Input]]:
    """Yield the values in lists of `size`. The last list may be shorter."""
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch


def embed_jobs(encoder: Encoder, jobs: Iterable[Job], count: int) -> Generator[Job, None, None]:
    """Yield each of about `count` jobs when it is finished, in order. The model loads only once a picture decodes."""
    preprocess = encoder.preprocess
    with closing(_SceneReaders()) as readers:
        decode = partial(_decode, preprocess=preprocess, readers=readers)
        with closing(in_threads(decode, jobs, READER_THREADS)) as decoded:
            for job in decoded:
                if job.pixels is None:
                    yield job
                else:
                    runner = encoder.image_runner(bulk=count > _MAX_INTERACTIVE_JOBS)
                    yield from _run_model(chain([job], decoded), runner)
                    return


class _SceneReaders:
    """Shares one open reader for each scene among threads. An idle reader stays open until another scene is opened."""

    def __init__(self) -> None:
        self._readers: dict[str, SceneReader] = {}
        self._user_counts: Counter[str] = Counter()
        self._lock = threading.Lock()

    @contextmanager
    def borrow(self, location: str, scene: Scene) -> Iterator["SceneReader"]:
        """Yield the reader of a scene, opening it if need be."""
        from pliant._geo.scenes.render import SceneReader

        with self._lock:
            if location not in self._readers:
                self.close()
                self._readers[location] = SceneReader(location, scene)
            self._user_counts[location] += 1
        try:
            yield self._readers[location]
        finally:
            with self._lock:
                self._user_counts[location] -= 1

    def close(self) -> None:
        """Close the readers that no thread is using."""
        idle = [location for location in self._readers if not self._user_counts[location]]
        for location in idle:
            self._readers.pop(location).close()
            del self._user_counts[location]


def _decode(job: Job, preprocess: Preprocess, readers: _SceneReaders) -> Job:
    """Give a job its pixels or its error. A tile with too few valid pixels gets neither."""
    if job.pixels is not None:  # it was never a file
        return job
    location = job.picture.location
    scene = job.picture.scene
    try:
        if scene is None:
            image, job.sha256 = read_and_hash(Path(location), preprocess.decode_size)
        else:
            window = job.picture.window or scene.whole
            with readers.borrow(location, scene) as reader:
                image, valid_share = reader.picture(window, preprocess.decode_size)
            if valid_share < scene.look.min_valid:
                return job
    except (PliantError, OSError) as error:
        # A new exception holds no traceback, which would keep the file's data alive, and can be pickled for Ray.
        error_type = BadImageError if isinstance(error, BadImageError) else PliantError
        job.error = error_type(gist(error))
        return job
    job.miniature = miniature_of(image)
    job.pixels = preprocess.pixels(image)
    return job


def _run_model(jobs: Iterable[Job], runner: ImageRunner) -> Iterator[Job]:
    """Yield decoded jobs in order with their vectors, keeping all of the runner's streams busy."""
    groups = _group_for_model(jobs, runner.batch_size)
    with closing(in_threads(partial(_embed_group, runner=runner), groups, runner.streams)) as finished:
        for group in finished:
            yield from group


def _group_for_model(jobs: Iterable[Job], batch_size: int) -> Iterator[list[Job]]:
    """Yield groups with `batch_size` pictures each. Jobs without pixels stay in their group, but do not count."""
    group: list[Job] = []
    picture_count = 0
    for job in jobs:
        group.append(job)
        if job.pixels is not None:
            picture_count += 1
        if picture_count == batch_size or len(group) >= batch_size + _MAX_EXTRA_JOBS:
            yield group
            group = []
            picture_count = 0
    if group:
        yield group


def _embed_group(group: list[Job], runner: ImageRunner) -> list[Job]:
    """Run the model once, and replace the pixels of the group's jobs by their unit vectors."""
    decoded = [job for job in group if job.pixels is not None]
    if not decoded:
        return group
    pictures = [np.asarray(job.pixels) for job in decoded]
    are_alike = len({picture.shape for picture in pictures}) == 1  # those for a user's own model need not be
    features = runner(np.stack(pictures) if are_alike else np.fromiter(pictures, object))
    vectors = unit_rows(features, names=[job.picture.location for job in decoded])
    for job, vector in zip(decoded, vectors, strict=True):
        job.pixels = None
        job.vector = vector
    return group
