"""Files of the Hugging Face Hub. The Hub is asked about each only once."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

Loaded = TypeVar("Loaded")

_offline_switch = threading.Lock()  # the Hub's client has one switch for the whole process


def is_cached(repository: str, name: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    return isinstance(try_to_load_from_cache(repository, name), str)


def hub_file(repository: str, name: str) -> Path | None:
    """Return the path of a repository's file, downloading it if need be, or None if the repository has none."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    cached = try_to_load_from_cache(repository, name)
    if isinstance(cached, str):
        return Path(cached)
    if cached is not None:  # the cache also remembers that a file does not exist
        return None
    try:
        with _offline_switch:
            return Path(hf_hub_download(repository, name))
    except RemoteEntryNotFoundError:
        return None


def offline_first(load: Callable[[], Loaded]) -> Loaded:
    """Call `load` with the Hub's client offline, and only if that fails, again with the network.

    It is for libraries that have no such option, and would ask the Hub for newer files on every load.
    """
    from huggingface_hub import constants

    with _offline_switch:
        if not constants.HF_HUB_OFFLINE:
            constants.HF_HUB_OFFLINE = True
            try:
                with suppress(Exception):  # a missing file fails in many ways, and any other fault will come again
                    return load()
            finally:
                constants.HF_HUB_OFFLINE = False
        return load()
