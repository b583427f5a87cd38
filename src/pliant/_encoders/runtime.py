"""The interface of a runtime, and how one is chosen without importing torch."""

import ctypes
import os
import platform
import sys
from functools import cache
from typing import Protocol

from pliant._base.errors import unknown
from pliant._base.model import ModelCard
from pliant._base.vectors import Floats, Ints, Pixels
from pliant._encoders.tokenizer import Tokenize

RUNTIMES = ("auto", "openvino", "openvino-float32", "cuda", "mps", "torch-cpu")


class RuntimeUnavailableError(Exception):
    """This runtime cannot run this model on this machine, though another may."""


class ImageRunner(Protocol):
    label: str  # such as "OpenVINO, bfloat16"
    batch_size: int
    streams: int  # how many calls it can usefully serve at once, from as many threads

    def __call__(self, pixels: Pixels) -> Floats: ...


class Runtime(Protocol):
    card: ModelCard
    context: int
    tokenize: Tokenize

    def image_runner(self, bulk: bool) -> ImageRunner: ...

    def embed_tokens(self, tokens: Ints) -> Floats: ...


def requested_runtime(name: str | None) -> str:
    name = name or os.environ.get("PLIANT_RUNTIME") or "auto"
    if name not in RUNTIMES:
        raise unknown("runtime", name, RUNTIMES)
    return name


@cache
def accelerator() -> str | None:
    """The torch device that this machine seems to have. Asks the driver, since importing torch is slow."""
    if sys.platform == "darwin":
        return "mps" if platform.machine() == "arm64" else None
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    count = ctypes.c_int()
    found = driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0
    return "cuda" if found else None
