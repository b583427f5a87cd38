"""The interface of a runtime, and how one is chosen without importing torch."""

import ctypes
import os
import platform
import sys
from functools import cache
from typing import Any, Protocol

from pliant._base.errors import PliantError, gist, unknown
from pliant._base.installs import import_extra, import_torch
from pliant._base.model import ModelCard
from pliant._base.vectors import Floats, Ints, Pixels
from pliant._encoders.privacy import import_openvino
from pliant._encoders.registry import ModelSpec

RUNTIMES = ("auto", "openvino", "openvino-float32", "cuda", "mps", "torch-cpu")
THREADS_VARIABLE = "PLIANT_THREADS"

_CUDA_SUCCESS = 0


class RuntimeUnavailableError(Exception):
    """This runtime cannot run this model on this machine, though another may."""


class ImageRunner(Protocol):
    """A model's image tower, ready to run."""

    label: str  # such as "OpenVINO, bfloat16"
    batch_size: int
    streams: int  # how many calls it can usefully serve at once, from as many threads

    def __call__(self, pixels: Pixels) -> Floats:
        """Return the (n, d) features, not normalised, of (n, size, size, 3) bytes. n is at most `batch_size`."""


class Runtime(Protocol):
    """A model that is loaded by one library on one device."""

    card: ModelCard
    context: int  # the most tokens that a text may have

    def image_runner(self, *, bulk: bool, fast: bool) -> ImageRunner:
        """Return the image tower, exact or `fast`, set up for throughput if `bulk` is set and otherwise for latency."""

    def tokenize(self, text: str) -> list[int]:
        """Return a text's tokens, with the model's special tokens and without padding."""

    def embed_tokens(self, tokens: Ints) -> Floats:
        """Return the (n, d) features, not normalised, of the (n, context) result of `token_matrix`."""


def requested_runtime(name: str | None) -> str:
    """Return the runtime that the caller names, else the one in PLIANT_RUNTIME, else "auto"."""
    name = name or os.environ.get("PLIANT_RUNTIME") or "auto"
    if name not in RUNTIMES:
        raise unknown("runtime", name, RUNTIMES)
    return name


def require_torch(spec: ModelSpec, purpose: str) -> None:
    """Import the libraries that load a model with torch, or raise an error that says how `purpose` gets them."""
    extra = "open-clip" if spec.library == "open_clip" else "torch"
    import_torch(purpose, extra)
    import_extra("transformers", extra, purpose)


def require_openvino() -> Any:
    """Return OpenVINO's module, or give up the runtimes that need it."""
    try:
        return import_openvino()
    except (ImportError, RuntimeError) as error:
        raise RuntimeUnavailableError(f"it does not load: {gist(error)}") from error


def thread_limit() -> int | None:
    """Return the most threads on which the model may run, or None for all the cores."""
    limit = os.environ.get(THREADS_VARIABLE)
    if limit and not (limit.isdecimal() and int(limit) > 0):
        raise PliantError(f"{THREADS_VARIABLE} must be a whole number from 1 up, not {limit!r}.")
    return int(limit) if limit else None


@cache
def accelerator() -> str | None:
    """Return the torch device of this machine's GPU, or None. This asks the driver, since torch is slow to import."""
    if sys.platform == "darwin":
        return "mps" if platform.machine() == "arm64" else None
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    if driver.cuInit(0) != _CUDA_SUCCESS:
        return None
    device_count = ctypes.c_int()
    if driver.cuDeviceGetCount(ctypes.byref(device_count)) != _CUDA_SUCCESS:
        return None
    return "cuda" if device_count.value > 0 else None
