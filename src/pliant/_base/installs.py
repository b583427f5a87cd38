"""Importing libraries that an install may lack, or that do not get on with one another."""

import importlib
import importlib.util
import os
import platform
import sys
from functools import cache
from types import ModuleType
from typing import Any

from pliant._base.errors import PliantError

_FULL = "pliant"
_SLIM = "pliant-slim"  # the same code, without torch and transformers
_EXTRAS_WITH_TORCH = ("torch", "open-clip")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or raise an error that says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        if extra in _EXTRAS_WITH_TORCH and _is_macos() and platform.machine() == "x86_64":
            raise PliantError(f"{purpose} needs torch, which has no release for Intel Macs.") from error
        raise PliantError(f"{purpose} needs {how_to_install(extra)}.") from error


def how_to_install(extra: str) -> str:
    """Return the end of a sentence that names an extra and its command. Every shell takes the double quotes."""
    return f"""the '{extra}' extra: run pip install "{distribution_name()}[{extra}]" where Pliant is installed"""


def distribution_name() -> str:
    """Return the name under which Pliant is installed. pip then finds it there, and asks no index for that name."""
    from importlib import metadata

    is_slim = any(metadata.distributions(name=_SLIM)) and not any(metadata.distributions(name=_FULL))
    return _SLIM if is_slim else _FULL


@cache
def has_torch() -> bool:
    """Return whether torch and transformers are installed, without the seconds that importing them takes."""
    return all(importlib.util.find_spec(module) for module in ("torch", "transformers"))


def import_torch(purpose: str, extra: str = "torch") -> Any:
    _allow_two_openmps()
    torch = import_extra("torch", extra, purpose)
    _keep_openmps_apart()
    return torch


def import_faiss() -> Any:
    """Import FAISS. Call this in each thread that uses it, since OpenMP's limit is set for one thread at a time."""
    _allow_two_openmps()
    faiss = importlib.import_module("faiss")
    _keep_openmps_apart()
    return faiss


def _allow_two_openmps() -> None:
    """On macOS, torch and FAISS each bring a copy of OpenMP, and the second would abort the process as it loads."""
    if _is_macos():
        os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")


def _keep_openmps_apart() -> None:
    """Two copies of OpenMP crash on macOS when they start threads, so with FAISS loaded, neither library may."""
    faiss = sys.modules.get("faiss")
    if not _is_macos() or faiss is None:
        return
    faiss.omp_set_num_threads(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


def _is_macos() -> bool:
    return platform.system() == "Darwin"
