"""The runtimes of one model: which is tried first, and which takes over when that one fails."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from pliant._base.errors import PliantError, gist
from pliant._base.installs import has_torch, how_to_install
from pliant._base.model import ModelCard
from pliant._base.vectors import Floats, Pixels
from pliant._encoders.registry import resolve
from pliant._encoders.runtime import ImageRunner, Runtime, RuntimeUnavailableError, accelerator, require_torch

Result = TypeVar("Result")

_GPU_RUNTIMES = ("cuda", "mps")

_log = logging.getLogger("pliant")


@dataclass
class _GpuRunner:
    """An `ImageRunner` that chooses its runtime for each batch, since a GPU can fail in the middle of a run."""

    label: str
    batch_size: int
    embed: Callable[[Pixels], Floats]
    streams: int = 1

    def __call__(self, pixels: Pixels) -> Floats:
        return self.embed(pixels)


class RuntimePool:
    """Starts runtimes for the model that `card` describes as they are needed, and refuses any other weights.

    `card` is completed when the first one starts. A pool is safe to share between threads.
    """

    def __init__(self, card: ModelCard, requested: str) -> None:
        self.card = card
        self.requested = requested  # the name of a runtime, or "auto"
        self._started: dict[str, Runtime] = {}  # by name
        self._failed: set[str] = set()
        self._image_runners: dict[tuple[str, bool], ImageRunner] = {}  # by the runtime's name and `bulk`
        self._lock = threading.RLock()  # held while a model loads, and during the work of `run`

    def pin(self, card: ModelCard) -> None:
        """Adopt another card, and unload any weights that contradict it."""
        with self._lock:
            if card.contradicts(self.card):
                self._started.clear()
                self._image_runners.clear()
            self.card = card

    def image_runner(self, *, bulk: bool) -> ImageRunner:
        """Return the image tower, set up for throughput if `bulk` is set and otherwise for latency."""

        def runner_of(name: str, runtime: Runtime) -> ImageRunner:
            if (name, bulk) not in self._image_runners:
                self._image_runners[name, bulk] = runtime.image_runner(bulk=bulk, fast=self.card.fast)
            return self._image_runners[name, bulk]

        def embed(pixels: Pixels) -> Floats:
            with suppress(RuntimeUnavailableError):  # outside the lock, so that texts need not wait
                return in_batches(self.run(runner_of, bulk=bulk), pixels)
            return self.run(lambda name, runtime: in_batches(runner_of(name, runtime), pixels), bulk=bulk)

        with self._lock:
            runner = self.run(runner_of, bulk=bulk)
            is_on_gpu = self._candidates(bulk=bulk)[0] in _GPU_RUNTIMES
        return _GpuRunner(runner.label, runner.batch_size, embed) if is_on_gpu else runner

    def run(self, work: Callable[[str, Runtime], Result], *, bulk: bool) -> Result:
        """Call `work` with the name and the object of the best runtime, and fall back on the next if that fails."""
        names = self._candidates(bulk=bulk)
        with self._lock:
            while True:
                name = names.pop(0)
                try:
                    return work(name, self._runtime(name))
                except RuntimeUnavailableError as reason:
                    cause = f"The runtime {name} cannot run {self.card.name}: {reason}."
                    if not names:
                        remedy = "Choose another runtime" if has_torch() else f"Others need {how_to_install('torch')}"
                        if self.card.fast and name.startswith("openvino"):
                            remedy = "If fast mode is the cause, index into a new collection without it"
                        raise PliantError(f"{cause} {remedy}.") from reason
                    _log.warning("%s Falling back on %s, which is slower.", cause, names[0])
                    self._failed.add(name)

    def _candidates(self, *, bulk: bool) -> list[str]:
        """Return the names of the runtimes to try, best first. A GPU repays its start-up only on `bulk` work."""
        if self.requested != "auto":
            return [self.requested]
        if self.card.fast or not has_torch():
            return ["openvino"]
        names = ["openvino", "torch-cpu"]
        gpu_is_started = any(name in self._started for name in _GPU_RUNTIMES)
        gpu = accelerator() if bulk or gpu_is_started else None
        if gpu:
            names.insert(0, gpu)
        return [name for name in names if name not in self._failed]

    def _runtime(self, name: str) -> Runtime:
        """Return a runtime, starting it and checking its weights on first use. The caller holds the lock."""
        if name not in self._started:
            runtime = _start_runtime(self.card.name, name, self.requested == "auto" and name in _GPU_RUNTIMES)
            if runtime.card.contradicts(self.card):
                raise PliantError(
                    f"The weights now found for {self.card.name} are not those that this collection was "
                    "made with. Restore them, or index into a new collection."
                )
            self._started[name] = runtime
            if self.card.fingerprint is None:
                self.card = replace(runtime.card, fast=self.card.fast)
        return self._started[name]


def in_batches(runner: ImageRunner, pixels: Pixels) -> Floats:
    """Return the features of any number of pictures."""
    batches = [pixels[start : start + runner.batch_size] for start in range(0, len(pixels), runner.batch_size)]
    with ThreadPoolExecutor(runner.streams) as pool:
        return np.concatenate(list(pool.map(runner, batches)))


def _start_runtime(model: str, runtime: str, is_optional: bool) -> Runtime:
    """Load a model on a runtime. Each runtime's libraries are imported only here, because they are slow to import.

    If an optional runtime cannot load the model, as with a release of transformers that is too old, another may try.
    """
    spec = resolve(model)
    if spec.library == "external":
        raise PliantError(f"Pliant does not load {model}, so it runs only in the process that has the model.")
    if spec.local and not spec.local.exists():
        raise PliantError(f"The model {spec.local} does not exist. If it has moved, give its new path as the model.")
    if runtime.startswith("openvino"):
        from pliant._encoders.run_openvino import OpenVinoRuntime

        return OpenVinoRuntime(spec, float32=runtime.endswith("float32"))
    try:
        require_torch(spec, f"The runtime {runtime}")
        from pliant._encoders.run_torch import TorchRuntime

        return TorchRuntime(spec, device=runtime.removeprefix("torch-"))
    except PliantError as error:
        if is_optional:
            raise RuntimeUnavailableError(gist(error)) from error
        raise
